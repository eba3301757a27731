use soapbox_contract::{Assignment, Bundle, Contract, Limits, XPath};

const WARNING: &str = r#"<w:Warning xmlns:w="urn:sea" xmlns:x="urn:other" x:lang='ja' note="a > b"><w:coast>Sanriku</w:coast>
  <w:magnitude>10.0</w:magnitude><w:div/><x:coast kind="far">Chile<!-- so far --></x:coast></w:Warning>"#;

fn path(text: &str) -> XPath {
    XPath::new(text, [("sea".to_owned(), "urn:sea".to_owned())].into())
}

#[test]
fn a_name_without_a_prefix_matches_in_any_namespace() {
    let cases = [
        ("/Warning[magnitude >= 8 and coast = 'Sanriku']", true),
        ("/Warning[magnitude < 9]", false),
        ("count(//coast) = 2 and count(//sea:coast) = 1", true),
        ("/Warning/coast[2] = 'Chile' and /Warning/@lang = 'ja'", true),
        ("/Warning/div", true),
        ("//magnitude div 2 = 5", true),
        ("//*[local-name() = 'coast'][starts-with(., 'San')]", true),
        ("//coast[. = 'coast']", false),
        ("/warning", false),
    ];
    for (text, expected) in cases {
        assert_eq!(path(text).is_true_of(WARNING).unwrap(), expected, "{text}");
    }
    assert!(path("/Body/b").is_true_of("<a/><b/>").unwrap());
}

#[test]
fn what_cannot_be_evaluated_is_refused_with_the_reason() {
    let deep = format!("{}1{}", "(".repeat(2_000), ")".repeat(2_000));
    let cases = [
        ("/Warning[", "XPath 1.0"),
        ("", "XPath 1.0"),
        ("/s:Warning", "--namespace s="),
        ("sin(1)", "sin"),
        ("$a", "a"),
        (&deep, "XPath"),
    ];
    for (text, part) in cases {
        let check = std::thread::Builder::new().stack_size(64 << 20).spawn({
            let path = path(text);
            move || path.check()
        });
        let reason = check.unwrap().join().unwrap().unwrap_err().to_string();
        assert!(reason.contains(part) && reason.len() < 300, "{text}: {reason}");
    }
    for document in ["<a>".repeat(30_000), "<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>".to_owned(), "{}".to_owned()] {
        assert!(path("/a").is_true_of(&document).is_err());
    }
}

#[test]
fn an_assignment_changes_its_places_and_no_other_byte() {
    let set = |text: &str, xml: &str| Assignment::apply(&[Assignment::new(path(text), "<\"&")], xml);
    let cases = [
        ("//sea:coast", ">Sanriku<", ">&lt;\"&amp;<"),
        ("//sea:coast/text()", ">Sanriku<", ">&lt;\"&amp;<"),
        ("//coast[@kind]", "Chile<!-- so far -->", "&lt;\"&amp;"),
        ("//div", "<w:div/>", "<w:div>&lt;\"&amp;</w:div>"),
        ("/Warning/@lang", "'ja'", "\"&lt;&quot;&amp;\""),
        ("//absent", "", ""),
    ];
    for (text, old, new) in cases {
        assert_eq!(set(text, WARNING).unwrap(), WARNING.replace(old, new), "{text}");
    }
    assert_eq!(set("//b", "<a/><b c='>'>d</b>").unwrap(), "<a/><b c='>'>&lt;\"&amp;</b>");
    assert!(set("/Warning", WARNING).unwrap_err().to_string().contains("holds elements"));
    assert!(set("count(//coast)", WARNING).is_err() && set("/", WARNING).is_err() && set("/Body", "").is_err());
}

#[test]
fn a_value_is_checked_against_the_schema_even_where_no_example_has_its_place() {
    let wsdl = r#"<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:xs="http://www.w3.org/2001/XMLSchema"
        xmlns:t="urn:t" targetNamespace="urn:t"><message name="M"><part name="metres" type="xs:decimal"/></message>
        <portType name="P"><operation name="Report"><input message="t:M"/></operation></portType></definitions>"#;
    let interface =
        Contract::read(Bundle::from_text("t.wsdl", wsdl), Limits::default()).unwrap().interface(None).unwrap();
    let mut schema = interface.compile().unwrap();
    let mut check = |value| Assignment::new(path("//metres[. > 99]"), value).check(&mut schema, &[]);
    assert!(check("4.2").is_ok());
    assert_eq!(check("deep").unwrap_err().to_string(), "metres must be a decimal, found \"deep\"");
    assert_eq!(path("//meters | //metres").unknown_names(&interface).unwrap(), ["meters"]);
}

#[test]
fn a_path_that_begins_below_the_root_is_a_false_start() {
    let starts = |text| Vec::from_iter(path(text).false_starts(WARNING).unwrap()).join(" ");
    assert_eq!(starts("magnitude > 1 and not(/coast) and Warning[/div]"), "coast div magnitude");
    assert_eq!(starts("//magnitude > 1 and Warning[coast/text() or div]/coast and /*/coast and (//a)[1]/b"), "");
}

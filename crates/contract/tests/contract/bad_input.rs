//! Files as people save them, and input that must be refused.

use soapbox_contract::{Bundle, Contract, Limits, SoapVersion, decode};

use crate::fixtures::*;

/// The same text in each way that it may be saved.
fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let text = text.trim_start_matches(r#"<?xml version="1.0" encoding="UTF-8"?>"#);
    let declared = |encoding| format!("<?xml version='1.0' encoding='{encoding}'?>{text}");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{FEFF}{}", declared("UTF-16")).encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    vec![
        format!("\u{FEFF}{text}").into(),
        format!("\n \n{}", declared("utf-8")).into(),
        declared("UTF-8").replace('\n', "\r\n").into(),
        declared("ISO-8859-1").chars().map(|c| u8::try_from(c).unwrap()).collect(),
        // A program that wrote to a string declares UTF-16, and is then saved as UTF-8.
        declared("utf-16").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ]
}

#[test]
fn a_message_is_the_same_however_it_is_saved() {
    let mut harbour = schema(HARBOUR);
    for bytes in as_saved(ARRIVAL) {
        let checked = harbour.check(&decode(&bytes, None).unwrap(), &[]).unwrap();
        assert_eq!(checked.problems, []);
        assert_eq!(checked.message.body.replace("\r\n", "\n"), ARRIVAL.trim_end());
    }
}

#[test]
fn a_contract_is_the_same_however_it_is_saved() {
    let wsdl = HARBOUR.replace("scheduled", "prévu");
    for bytes in as_saved(&wsdl) {
        let saved = gather(&[("harbour.wsdl", bytes)]).unwrap().interface(None).unwrap();
        assert_eq!(saved.document("", None), interface(&wsdl).document("", None));
    }
}

#[test]
fn bytes_that_are_not_what_they_claim_are_not_guessed_at() {
    assert_mentions(decode(b"<a>\nS\xE3o</a>", None).unwrap_err(), "line 2: the text is not valid UTF-8");
    assert_eq!(decode(b"S\xE3o", Some("latin1")).unwrap(), "São");
    assert_mentions(decode(b"", Some("klingon")).unwrap_err(), "the charset \"klingon\" is unknown");
}

#[test]
fn what_is_not_a_wsdl_is_called_what_it_is() {
    let cases = [
        ("<!DOCTYPE html><html><body>502<br></body></html>", "a.wsdl is an HTML page"),
        (r#"{"openapi": "3.1.0"}"#, "a.wsdl is JSON"),
        (ARRIVAL, "an XML document whose root is <Arrival>"),
        ("", "the file is empty"),
        (&HARBOUR[..HARBOUR.find("<portType").unwrap()], "is the text cut short?"),
        ("<!DOCTYPE d [<!ENTITY e 'x'>]><definitions>&e;</definitions>", "a DOCTYPE is not allowed"),
        ("<definitions/>", "declares no operations"),
    ];
    for (text, explanation) in cases {
        assert_mentions(gather(&[("a.wsdl", text)]).unwrap_err(), explanation);
    }
}

#[test]
fn a_message_that_cannot_be_read_is_refused_with_the_cause() {
    let attributes: String = (0..300).map(|at| format!(" a{at}=''")).collect();
    let cases = [
        (format!("<!DOCTYPE m [<!ENTITY e 'x'>]>{}", message("&e;")), "a DOCTYPE is not allowed"),
        (message(&"<v>".repeat(100_000)), "nest deeper than the limit of 128"),
        (format!("{}1{}", "{\"v\":".repeat(500), "}".repeat(500)), "nest deeper than the limit of 128"),
        (message(&format!("<v{attributes}/>")), "more than 256 attributes"),
        (message("\n<v>\n</w>"), "line 3: found </w>, but <v> of line 2 is still open"),
        (message("fish & chips"), "write & as &amp;"),
        (message("<p:v/>"), "the prefix \"p\" is not declared"),
        (message("\u{1b}[2J"), "not well-formed"),
        (message("").repeat(2), "send one at a time"),
        (SoapVersion::V11.envelope("", "").replace("Body", "Header"), "the Envelope has no Body"),
        (" \n".to_owned(), "the message is empty"),
        ("hello".to_owned(), "neither XML nor JSON"),
    ];
    let mut schema = schema(&wsdl("", ""));
    for (text, explanation) in cases {
        assert_mentions(schema.check(&text, &[]).unwrap_err(), explanation);
    }
}

#[test]
fn sizes_are_limited_also_after_references_are_followed() {
    let mut limits = Limits::default();
    limits.message_bytes = 2_000;
    let read = |limits| Contract::read(Bundle::from_text("ferry.wsdl", FERRY), limits);
    let mut board = read(limits).unwrap().interface(Some("Board")).unwrap().compile().unwrap();
    let doubling: String =
        (0..30).map(|at| format!("<r id='{at}'><a href='#{0}'/><a href='#{0}'/></r>", at + 1)).collect();
    let bomb = format!("<f:Board xmlns:f='urn:ferry'><party href='#0'/></f:Board>{doubling}<r id='30'/>");
    assert!(bomb.len() < limits.message_bytes);
    for text in [bomb, format!("<a>{:2000}</a>", ""), format!("\"{:2000}\"", "")] {
        assert!(board.check(&text, &[]).unwrap_err().is_too_large());
    }
    limits.contract_bytes = 100;
    assert_mentions(read(limits).unwrap_err(), "larger than the limit of 100 bytes");
}

#[test]
fn endless_imports_stop_at_the_limit() {
    let mut limits = Limits::default();
    limits.contract_files = 10;
    let deeper = |_: soapbox_contract::Source<'_>| Ok("<definitions><import location='d/a'/></definitions>".into());
    assert_mentions(Bundle::gather("a", &[], limits, deeper).unwrap_err(), "more than 10 files");
}

#[test]
fn a_schema_that_would_be_slow_or_endless_is_refused() {
    let group = |name: usize, content: &str| {
        format!("<xs:group name='g{name}'><xs:sequence>{content}</xs:sequence></xs:group>")
    };
    let doubling: String = (0..25).map(|at| group(at, &format!("<xs:group ref='t:g{}'/>", at + 1).repeat(2))).collect();
    let circle = "<xs:simpleType name='A'><xs:restriction base='t:A'/></xs:simpleType>";
    let nested = "<xs:sequence maxOccurs='9999'><xs:element name='v' minOccurs='0' maxOccurs='99999'/></xs:sequence>";
    let cases = [
        (wsdl(nested, ""), "would validate very slowly"),
        (wsdl("<xs:group ref='t:g0'/>", &(doubling + &group(25, "<xs:element name='v'/>"))), "over 20000 particles"),
        (wsdl("<xs:group ref='t:g0'/>", &group(0, "<xs:group ref='t:g0'/>")), "contains itself"),
        (wsdl("<xs:element name='v' type='t:A'/>", circle), "derives from itself"),
    ];
    for (wsdl, explanation) in cases {
        assert_mentions(interface(&wsdl).compile().unwrap_err(), explanation);
    }
}

#[test]
fn a_pattern_that_would_backtrack_for_ever_gives_its_verdict() {
    let mut schema = schema(&wsdl(&restricted("string", &[("pattern", "(a+)+b")]), ""));
    assert_mentions(problems(&mut schema, &message(&format!("<v>{}</v>", "a".repeat(200)))), "matching (a+)+b");
}

#[test]
fn a_number_has_at_most_a_thousand_digits_and_text_has_any() {
    let elements = "<xs:choice><xs:element name='text' type='xs:string'/><xs:element name='v' type='xs:integer'/>
        <xs:element name='w'><xs:complexType><xs:attribute name='a' type='xs:integer'/></xs:complexType></xs:element>
        </xs:choice>";
    let (mut schema, digits) = (schema(&wsdl(elements, "")), "7".repeat(1_000));
    for content in [format!("<v>{digits}</v>"), format!("<text>7{digits}</text>")] {
        assert_eq!(problems(&mut schema, &message(&content)), "");
    }
    for content in [format!("<v>7<!---->{digits}</v>"), format!("<w a='7{digits}'/>")] {
        assert_mentions(problems(&mut schema, &message(&content)), "more than 1000 digits");
    }
}

#[test]
fn a_reference_to_what_is_no_character_is_refused_wherever_it_stands() {
    let mut schema = schema(&wsdl("<xs:element name='v'/>", ""));
    let places = |reference: &str| {
        [
            message(&format!("\n<v>{reference}</v>")),
            message(&format!("\n<v a='{reference}'/>")),
            message(&format!("\n<v xmlns:p='urn:{reference}'/>")),
            SoapVersion::V11.envelope(&format!("\n<h>{reference}</h>"), &message("<v/>")),
        ]
    };
    let cases = [
        ("&#xD83D;&#xDE00;", "\"&#xD83D;\" is half of a surrogate pair"),
        ("&#57343;", "\"&#57343;\" is half of a surrogate pair"),
        ("&#x110000;", "\"&#x110000;\" refers to no character"),
        ("&#99999999999;", "\"&#99999999999;\" refers to no character"),
        ("&#xFFFE;", "\"&#xFFFE;\" refers to no character"),
        ("&#0;", "\"&#0;\" refers to no character"),
        ("&#+65;", "\"&#+65;\" is not a known reference"),
    ];
    for (reference, explanation) in cases {
        for text in places(reference) {
            let explanation = format!("line 2: {explanation}");
            assert_mentions(schema.check(&text, &[]).unwrap_err(), &explanation);
            assert_mentions(schema.interface().unwrap(&text, &[]).unwrap_err(), &explanation);
            assert_mentions(schema.to_json(&text).unwrap_err(), &explanation);
        }
    }
    for text in places("&#x1F600;&#xFFFD;&#065533;&#x10FFFF;&amp;") {
        assert_eq!(problems(&mut schema, &text), "");
    }
}

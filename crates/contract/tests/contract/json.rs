//! The JSON form, both ways.

use serde_json::{Value, json};

use crate::fixtures::*;

fn of_type(ty: &str) -> soapbox_contract::Schema {
    schema(&wsdl(&format!("<xs:element name='v' type='xs:{ty}'/>"), ""))
}

#[test]
fn every_kind_of_content_has_its_form() {
    let harbour = interface(HARBOUR);
    assert_eq!(harbour.to_indented_json(ARRIVAL).unwrap(), ARRIVAL_JSON.trim_end());
    let xml = harbour.to_xml(ARRIVAL_JSON).unwrap();
    assert_mentions(&xml, "</crate><grain>3</grain><remark>Needs <em>two</em> tugs</remark><radio xmlns=");
    assert_eq!(harbour.to_json(&xml).unwrap(), harbour.to_json(ARRIVAL).unwrap());
}

#[test]
fn keys_may_come_in_any_order() {
    let harbour = interface(HARBOUR);
    let json = r#"{"tugs": 1, "anchorage": 12, "vessel": {"name": "Ada"}, "@type": "24h"}"#;
    let content = "<vessel><name>Ada</name></vessel><anchorage>12</anchorage><tugs>1</tugs>";
    assert_eq!(
        harbour.to_xml(json).unwrap(),
        format!(r#"<Arrival xmlns="urn:harbour" type="24h">{content}</Arrival>"#)
    );
}

#[test]
fn a_repeated_group_is_dealt_out_in_rounds() {
    let pairs = "<xs:sequence maxOccurs='unbounded'><xs:element name='k' type='xs:string'/>\
                 <xs:element name='v' type='xs:int' minOccurs='0'/></xs:sequence>";
    let pairs = interface(&wsdl(pairs, ""));
    let cases = [
        ("<k>a</k><v>1</v><k>b</k><v>2</v>", r#"{"k":["a","b"],"v":[1,2]}"#),
        ("<k>a</k><k>b</k><v>2</v>", r##"{"k":["a","b"],"v":[2],"#order":["k","k","v"]}"##),
    ];
    for (content, json) in cases {
        assert_eq!(pairs.to_json(&message(content)).unwrap(), json);
        assert_mentions(pairs.to_xml(json).unwrap(), content);
    }
}

#[test]
fn a_value_has_the_json_type_of_its_schema_type_and_keeps_its_digits() {
    let cases = [
        ("string", " 007 ", r#"" 007 ""#),
        ("int", " +007 ", "7"),
        ("long", "9007199254740991", "9007199254740991"),
        ("long", "9007199254740992", r#""9007199254740992""#),
        ("decimal", "19.90", "19.90"),
        ("decimal", ".5", "0.5"),
        ("decimal", "0.1234567890123456", r#""0.1234567890123456""#),
        ("double", "1.5E3", "1.5e3"),
        ("double", "NaN", r#""NaN""#),
        ("boolean", "1", "true"),
        ("QName", "xsi:type", r#""{http://www.w3.org/2001/XMLSchema-instance}type""#),
    ];
    for (ty, xml, json) in cases {
        let (mut schema, json) = (of_type(ty), format!(r#"{{"v":{json}}}"#));
        assert_eq!(schema.to_json(&message(&format!("<v>{xml}</v>"))).unwrap(), json);
        assert_eq!(problems(&mut schema, &json), "");
    }
}

#[test]
fn a_json_number_is_spelled_as_its_type_allows() {
    let cases = [
        ("int", "700.0", "700"),
        ("int", "7e2", "700"),
        ("decimal", "1.25e-3", "0.00125"),
        ("decimal", "0.12345678901234567890123", "0.12345678901234567890123"),
    ];
    for (ty, json, xml) in cases {
        assert_mentions(of_type(ty).to_xml(&format!(r#"{{"v": {json}}}"#)).unwrap(), &format!("<v>{xml}</v>"));
    }
}

#[test]
fn an_empty_element_means_its_default_and_a_word_loses_its_padding() {
    let xml = ARRIVAL.replace("<draught>", "<tugs/><draught>").replace("in distress", " in   distress ");
    let json: Value = serde_json::from_str(&interface(HARBOUR).to_json(&xml).unwrap()).unwrap();
    assert_eq!((&json["tugs"], &json["@type"]), (&json!(2), &json!("in distress")));
}

#[test]
fn what_the_schema_does_not_expect_is_kept_and_reported() {
    let mut schema = of_type("int");
    let json = schema.to_json(&message("<v unit='m'>one</v><v>2</v><w>3</w>")).unwrap();
    assert_eq!(json, r##"{"v":[{"@unit":"m","#text":"one"},2],"w":"3"}"##);
    assert_mentions(problems(&mut schema, r#"{"v": 1, "w": 3}"#), "<w> is not expected");
}

#[test]
fn json_that_has_no_xml_form_is_refused() {
    let cases = [
        (r#"{"v": 1, "v": 2}"#, r#"the key "v" appears twice"#),
        (r#"{"v": [[1]]}"#, "<v> cannot be an array here"),
        (r#"{"a><b": 1}"#, "cannot be the name of an element"),
        (r#"{"@xmlns": "urn:x"}"#, "cannot be the name of an attribute"),
        (r#"{"v": "\u0000"}"#, "holds U+0000"),
        (r##"{"v": 1, "#order": ["v", "v"]}"##, "more often than it occurs"),
        (r#"{"v": {"@xsi:type": "Nothing"}}"#, "@xsi:type must be"),
        ("{\"v\":\n1,}", "line 2: the message is not valid JSON"),
    ];
    let mut schema = of_type("int");
    for (json, explanation) in cases {
        assert_mentions(schema.check(json, &[]).unwrap_err(), explanation);
    }
}

#[test]
fn seeded_samples_survive_the_round_trip() {
    for wsdl in [HARBOUR, SURVEY, FERRY] {
        let contract = contract(wsdl);
        for operation in contract.operations() {
            exercise(&contract.interface(Some(&operation.selector)).unwrap(), 100).unwrap();
        }
    }
}

/// Going round twice would miss what the first conversion drops, so this compares with the XML itself.
#[test]
fn seeded_xml_comes_back_the_same_whether_or_not_it_is_valid() {
    fn content(rng: &mut fastrand::Rng, depth: usize) -> String {
        let piece = |_| match (rng.u8(..6), ["vessel", "name", "remark", "em", "crate", "other"][rng.usize(..6)]) {
            (0, _) => ["x", "é &amp; &lt;b&gt;", "\"007\"", "a\\\nb"][rng.usize(..4)].to_owned(),
            (1, name) => format!("<{name} a=\"{}\"/>", rng.u8(..)),
            (_, name) if depth == 0 => format!("<{name}>text</{name}>"),
            (_, name) => format!("<{name}>{}</{name}>", content(rng, depth - 1)),
        };
        (0..=depth).map(piece).collect()
    }
    let harbour = interface(HARBOUR);
    for seed in 0..300 {
        let xml =
            format!(r#"<Arrival xmlns="urn:harbour">{}</Arrival>"#, content(&mut fastrand::Rng::with_seed(seed), 3));
        let json = harbour.to_json(&xml).unwrap();
        assert_eq!(harbour.to_xml(&json).unwrap(), xml, "seed {seed}: {json}");
    }
}

//! The JSON Schema, and the text of generated Rust. The integration tests compile and run that.

use serde_json::{Value, json};

use crate::fixtures::*;

fn fits(schema: &Value) -> impl Fn(&Value) -> Result<(), String> + use<> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:test", schema.clone()).unwrap();
    let index = compiler.compile("urn:test", &mut schemas).unwrap();
    move |json| schemas.validate(json, index).map_err(|error| format!("{error:#}"))
}

#[test]
fn every_seeded_sample_fits_the_json_schema() {
    for (wsdl, operation) in [(HARBOUR, "Arrive"), (SURVEY, "Report"), (FERRY, "Board")] {
        let interface = contract(wsdl).interface(Some(operation)).unwrap();
        let (fits, mut schema) = (fits(&interface.json_schema().unwrap()), interface.compile().unwrap());
        for seed in 0..100 {
            let json = interface.to_json(&schema.random_sample(seed).unwrap()).unwrap();
            assert_eq!(fits(&serde_json::from_str(&json).unwrap()), Ok(()), "seed {seed}: {json}");
        }
    }
}

#[test]
fn the_json_schema_refuses_what_it_can_tell_is_invalid() {
    let fits = fits(&interface(HARBOUR).json_schema().unwrap());
    let valid: Value = serde_json::from_str(ARRIVAL_JSON).unwrap();
    assert_eq!(fits(&valid), Ok(()));
    let wrong = [
        ("@type", json!("lost")),
        ("berth", json!("C7")),
        ("anchorage", json!(40)),
        ("tugs", json!(256)),
        ("tugs", json!(null)),
        ("grain", json!(["much"])),
        ("vessel", json!({"name": "Ada", "barrels": 1})),
        ("vessel", json!({"@xsi:type": "Tanker", "name": "Ada"})),
    ];
    for (key, value) in wrong {
        let mut invalid = valid.clone();
        invalid[key] = value;
        assert!(fits(&invalid).is_err(), "{invalid}");
    }
    assert!(fits(&json!({"@type": "24h", "vessel": {"name": "with no berth and no anchorage"}})).is_err());
}

#[test]
fn names_that_rust_cannot_take_are_changed() {
    let elements = "<xs:element name='self' type='t:String'/><xs:element name='a-b'/><xs:element name='aB'/>";
    let words = ["", "+", "Self", "a\"b"].map(|word| format!("<xs:enumeration value='{word}'/>")).concat();
    let string = format!(
        "<xs:simpleType name='String'><xs:restriction base='xs:string'>{words}</xs:restriction></xs:simpleType>"
    );
    let rust = interface(&wsdl(elements, &string)).rust_types().unwrap();
    for line in ["pub self_: String2,", "pub a_b: ", "pub a_b2: ", " Value,", " Value2,", " Self_,", r#""a\"b")]"#] {
        assert_mentions(&rust, line);
    }
    assert!(!rust.contains("soapbox_subscriber_sdk"));
}

#[test]
fn documentation_cannot_become_code() {
    let rust = interface(&HARBOUR.replace("A vessel asks", "```\npanic!()\n``` \u{202e}")).rust().unwrap();
    assert_mentions(rust, r"/// \`\`\` panic!() \`\`\` \u{202e} to enter.");
}

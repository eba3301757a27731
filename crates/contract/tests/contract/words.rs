//! The words that search takes from a contract.

use soapbox_contract::{Bundle, Limits, Place, Words};

const LOCKS: &str = r#"
    <w:definitions xmlns:w="http://schemas.xmlsoap.org/wsdl/" xmlns:xs="http://www.w3.org/2001/XMLSchema"
                   xmlns:s="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:t="urn:canal" targetNamespace="urn:canal">
      <w:documentation>Opens <b>lock</b> gates.</w:documentation>
      <w:types><xs:schema>
        <xs:import schemaLocation="gone.xsd"/>
        <xs:complexType name="Barge"><xs:attribute name="draught" type="undefined"/></xs:complexType>
      </xs:schema></w:types>
      <w:message name="OpenIn"><w:part name="body" element="t:GateOrder"/></w:message>
      <w:portType name="Keeper"><w:operation name="OpenGate"><w:input message="t:OpenIn"/></w:operation></w:portType>
      <w:binding name="KeeperSoap" type="t:Keeper"><w:operation name="OpenGate"/></w:binding>
      <w:service name="Locks">
        <w:port name="Upper" binding="t:KeeperSoap"><s:address location="http://locks.example/S%C3%B6der"/></w:port>
      </w:service>
    </w:definitions>"#;

fn words(wsdl: &str) -> Words {
    Bundle::from_text("locks.wsdl", wsdl).words(Limits::default()).unwrap()
}

#[test]
fn words_are_found_by_place_though_an_import_is_missing() {
    let expected = serde_json::json!({
        "service": ["Locks"],
        "operation": ["OpenGate"],
        "port": ["Keeper", "Upper"],
        "binding": ["KeeperSoap"],
        "message": ["OpenIn"],
        "element": ["GateOrder", "body", "draught"],
        "type": ["Barge"],
        "url": ["canal", "example", "gone", "http", "locks", "söder", "urn", "xsd"],
        "documentation": ["gates", "lock", "opens"],
    });
    assert_eq!(serde_json::json!(words(LOCKS)), expected);
}

#[test]
fn a_contract_with_too_many_words_keeps_those_that_say_most() {
    let many: String = (0..30_000).map(|n| format!("<xs:element name='field{n}\"'/>")).collect();
    let words = words(&LOCKS.replace("</xs:schema>", &format!("{many}</xs:schema>")));
    assert!((250_000..=256_000).contains(&serde_json::to_string(&words).unwrap().len()));
    assert!(words.iter().any(|word| word == (Place::Operation, "OpenGate")));
}

#[test]
fn what_is_no_wsdl_has_no_words() {
    for (text, why) in [("<schema/>", "is a schema"), ("<html/>", "an HTML page"), ("<definitions>", "never closed")] {
        let error = Bundle::from_text("x.wsdl", text).words(Limits::default()).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

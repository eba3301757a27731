//! What SOAP stacks tolerate in a contract, and what leaves a message uncheckable.

use crate::fixtures::*;

const COUNT: &str = "<xs:simpleType name='Count'><xs:restriction base='xs:int'/></xs:simpleType>";

#[test]
fn a_flaw_is_mended_with_a_warning_and_the_rest_is_checked() {
    let twice = format!("{COUNT}{}", COUNT.replace("xs:int", "xs:string"));
    let cases = [
        (wsdl("<xs:element name='v' type='t:Count'/>", &twice), "Count is defined again"),
        (wsdl("<xs:element name='v' type='o:Count'/>", COUNT), "{urn:t}Count is used for it"),
        (wsdl("<xs:element name='v' type='int'/>", ""), "xs:int is used for it"),
        (wsdl(&restricted("int", &[("maxLength", "0")]), ""), "maxLength \"0\" is not checked"),
        (wsdl(&restricted("int", &[("pattern", "(")]), ""), "is not a regular expression"),
    ];
    for (wsdl, warning) in cases {
        assert_mentions(contract(&wsdl).all_warnings().concat(), warning);
        let mut schema = schema(&wsdl);
        assert_eq!(problems(&mut schema, &message("<v>1</v>")), "");
        assert_mentions(problems(&mut schema, &message("<v>one</v>")), "<v> must be an int");
        exercise(schema.interface(), 1).unwrap();
    }
}

#[test]
fn a_namespace_needs_no_import_and_may_be_spread_over_schemas() {
    let mut schema = schema(&wsdl_with(&format!(
        "<xs:schema targetNamespace='urn:t'><xs:element name='m' type='o:Alias'/></xs:schema>
         <xs:schema targetNamespace='urn:o'>{COUNT}</xs:schema>
         <xs:schema targetNamespace='urn:o'>
           <xs:simpleType name='Alias'><xs:restriction base='o:Count'/></xs:simpleType>
         </xs:schema>"
    )));
    assert_eq!(problems(&mut schema, &message("1")), "");
    assert_mentions(problems(&mut schema, &message("one")), "must be an int");
}

#[test]
fn a_data_set_and_a_lone_wildcard_hold_anything() {
    let rows = "<rows xmlns='urn:rows'><row>1</row></rows>";
    let cases = [
        ("<xs:element ref='xs:schema'/><xs:any/>", format!("<xs:schema {XS}/>{rows}"), "DataSet"),
        ("<xs:any/>", rows.to_owned(), "a lone xs:any"),
    ];
    for (particles, content, warning) in cases {
        let mut schema = schema(&wsdl(particles, ""));
        assert_mentions(schema.warnings().concat(), warning);
        assert_eq!(problems(&mut schema, &message(&content)), "");
    }
    let mut strict = schema(&wsdl("<xs:any processContents='strict'/>", ""));
    assert_mentions(problems(&mut strict, &message(rows)), "rows");
}

#[test]
fn an_undefined_type_blocks_only_the_operation_that_uses_it() {
    let broken = "<xs:complexType name='Broken'><xs:attribute name='a' type='t:Nowhere'/></xs:complexType>";
    assert_eq!(problems(&mut schema(&wsdl("", broken)), &message("")), "");

    let blocked = interface(&wsdl("<xs:element name='v' type='t:Broken'/>", broken));
    let error = blocked.compile().unwrap_err();
    assert!(error.is_uncheckable());
    assert_mentions(error, "test.wsdl line 1: the type {urn:t}Nowhere is not defined");
    assert!(blocked.json_schema().is_err() && blocked.rust().is_err());
    assert_eq!(blocked.to_json(&message("<v a='1'/>")).unwrap(), r#"{"v":{"@a":"1"}}"#);
}

#[test]
fn an_element_that_can_never_end_is_named() {
    let endless =
        "<xs:complexType name='L'><xs:sequence><xs:element name='next' type='t:L'/></xs:sequence></xs:complexType>";
    let error = schema(&wsdl("<xs:element name='first' type='t:L'/>", endless)).sample().unwrap_err();
    assert_mentions(error, "<next> must always hold another of its type");
}

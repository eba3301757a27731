//! Contracts of several files.

use soapbox_contract::{Bundle, Contract, Limits};

use crate::fixtures::*;

const USES_DEPTH: &str = "<xs:element name='depth' type='o:Depth'/>";
const DEPTH: &str = "<xs:simpleType name='Depth'><xs:restriction base='xs:int'/></xs:simpleType>";

fn xsd(attributes: &str, content: &str) -> String {
    format!("<xs:schema {XS} xmlns:t='urn:t' xmlns:o='urn:o' {attributes}>{content}</xs:schema>")
}

fn importing(location: &str) -> String {
    wsdl(USES_DEPTH, &format!("<xs:import namespace='urn:o' schemaLocation='{location}'/>"))
}

#[track_caller]
fn assert_checks_depth(contract: &Contract) {
    let mut schema = contract.interface(None).unwrap().compile().unwrap();
    assert_eq!(problems(&mut schema, &message("<depth>3</depth>")), "");
    assert_mentions(problems(&mut schema, &message("<depth>deep</depth>")), "must be an int");
    assert_eq!(contract.all_warnings(), [""; 0]);
}

#[test]
fn circular_imports_are_read_once_each() {
    let back = "<xs:import namespace='urn:p' schemaLocation='../p.xsd'/>";
    let files = [
        ("a/main.wsdl", importing("types\\o%20o.xsd")),
        ("a/types/o o.xsd", xsd("targetNamespace='urn:o'", &format!("{back}{DEPTH}"))),
        ("a/p.xsd", xsd("targetNamespace='urn:p'", "<xs:import namespace='urn:o' schemaLocation='./types/o o.xsd'/>")),
    ];
    let contract = gather(&files).unwrap();
    assert_eq!(contract.bundle().files().len(), 3);
    assert_checks_depth(&contract);
}

#[test]
fn a_chameleon_takes_the_namespace_of_what_includes_it() {
    let alias = "<xs:simpleType name='Depth'><xs:restriction base='Metres'/></xs:simpleType>";
    let files = [
        ("main.wsdl", importing("o.xsd")),
        ("o.xsd", xsd("targetNamespace='urn:o'", "<xs:include schemaLocation='any.xsd'/>")),
        ("any.xsd", xsd("", &format!("{alias}{}", DEPTH.replace("Depth", "Metres")))),
    ];
    assert_checks_depth(&gather(&files).unwrap());
}

#[test]
fn a_wsdl_at_a_url_leads_to_other_wsdls_and_their_schemas() {
    let outer = "<definitions xmlns='http://schemas.xmlsoap.org/wsdl/'><import location='?wsdl=1'/></definitions>";
    let files = [
        ("http://a.example/s?wsdl", outer.to_owned()),
        ("http://a.example/s?wsdl=1", importing("/o.xsd")),
        ("http://a.example/o.xsd", xsd("targetNamespace='urn:o'", DEPTH)),
    ];
    assert_checks_depth(&gather(&files).unwrap());
}

#[test]
fn a_wsdl_from_the_web_cannot_import_a_local_file() {
    let files = [("http://a.example/s", importing("file:///o.xsd")), ("/o.xsd", xsd("targetNamespace='urn:o'", DEPTH))];
    assert_mentions(&gather(&files).unwrap().warnings()[0], "only http and https are fetched");
}

#[test]
fn a_missing_import_is_named_with_the_flag_that_supplies_it() {
    let url = "http://gone.example/o?xsd=1";
    let files = [("main.wsdl", importing(url)), ("copy.xsd", xsd("targetNamespace='urn:o'", DEPTH))];
    let error = gather(&files).unwrap().interface(None).unwrap().compile().unwrap_err();
    assert!(error.is_uncheckable());
    assert_mentions(error, &format!("supply it with --location {url}=FILE"));

    let bundle = Bundle::gather("main.wsdl", &[(url.into(), "copy.xsd".into())], Limits::default(), reader(&files));
    assert_checks_depth(&Contract::read(bundle.unwrap(), Limits::default()).unwrap());
}

#[test]
fn a_schema_alone_gets_a_wsdl() {
    let files = [("feed.xsd", xsd("targetNamespace='urn:t'", "<xs:element name='level' type='xs:int'/>"))];
    let around = |element| Bundle::gather_schema("feed.xsd", element, &[], Limits::default(), reader(&files));
    let interface = Contract::read(around("level").unwrap(), Limits::default()).unwrap().interface(None).unwrap();
    assert_eq!((interface.name(), interface.has_output()), ("level", false));
    assert_eq!(interface.to_xml("4").unwrap(), r#"<level xmlns="urn:t">4</level>"#);
    exercise(&interface, 1).unwrap();
    assert_mentions(around("Level").unwrap_err(), "give --element one of level");
    assert_mentions(gather(&files).unwrap_err(), "use --xsd feed.xsd --element NAME");
}

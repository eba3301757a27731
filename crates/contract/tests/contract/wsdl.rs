//! The styles and versions of WSDL, and the canonical WSDL that is served for each.

use soapbox_contract::{Schema, SoapVersion, Style};

use crate::fixtures::*;

fn ferry(operation: &str) -> Schema {
    contract(FERRY).interface(Some(operation)).unwrap().compile().unwrap()
}

#[test]
fn wsdl_2_is_read_with_its_binding() {
    let contract = contract(SURVEY);
    let [report] = contract.operations() else { panic!("{contract:?}") };
    assert_eq!((&*report.name, &*report.action, report.one_way), ("Report", "urn:survey/Report", true));
    assert_eq!(report.soap_version, SoapVersion::V12);
    assert_eq!(report.endpoint.as_deref(), Some("http://survey.example/soap"));
}

#[test]
fn an_http_twin_is_dropped_and_overloads_are_numbered() {
    let contract = contract(FERRY);
    let selectors: Vec<_> = contract.operations().iter().map(|operation| &*operation.selector).collect();
    assert_eq!(selectors, ["Delay", "Cancel:1", "Cancel:2", "Board"]);
    let choices = "give --operation Cancel:1 (Timetable: route) or Cancel:2 (Timetable: number)";
    assert_mentions(contract.interface(Some("Cancel")).unwrap_err(), choices);
    assert_mentions(contract.interface(Some("board")).unwrap_err(), "no operation board: give --operation Board");
    assert_mentions(contract.interface(None).unwrap_err(), "has 4 operations");
    assert_eq!(problems(&mut ferry("Cancel:2"), r#"{"number": 7}"#), "");
}

#[test]
fn rpc_literal_wraps_its_parts_in_the_bindings_namespace() {
    let mut delay = ferry("Delay");
    let operation = delay.interface().operation();
    assert_eq!((operation.style, operation.encoded, operation.soap_version), (Style::Rpc, false, SoapVersion::V12));
    let xml = r#"<ns0:Delay xmlns:ns0="urn:ferry:rpc"><route>Oban</route><minutes>20</minutes></ns0:Delay>"#;
    assert_eq!(delay.to_xml(r#"{"minutes": 20, "route": "Oban"}"#).unwrap(), xml);
    assert_eq!(problems(&mut delay, xml), "");
    assert_mentions(problems(&mut delay, &xml.replace(":rpc", "")), "must be in the namespace urn:ferry:rpc");
}

#[test]
fn rpc_encoded_follows_references_and_names_array_items() {
    let body = format!(
        "<f:Board xmlns:f='urn:ferry' {XSI}><party><a href='#p'/><b href='#p'/><c xsi:nil='true'/></party></f:Board>
         <multiRef id='p'><age>9</age><name>Ada</name></multiRef>"
    );
    let (mut board, envelope) = (ferry("Board"), SoapVersion::V11.envelope("", &body));
    assert_eq!(problems(&mut board, &envelope), "");
    let json = board.to_json(&envelope).unwrap();
    assert_eq!(json, r#"{"party":{"item":[{"name":"Ada","age":9},{"name":"Ada","age":9},null]}}"#);
    assert_mentions(board.to_xml(&json).unwrap(), r#":Passenger[3]""#);
    assert_mentions(problems(&mut board, &envelope.replace(">9<", ">nine<")), "<age> must be an int");
    assert_mentions(problems(&mut board, &envelope.replace("id='p'", "id='q'")), r#"no element has the id "p""#);
}

#[test]
fn a_document_may_have_several_parts_or_none() {
    let with_parts = |parts: &str| {
        let wsdl = wsdl("", "<xs:element name='n' type='xs:int'/>");
        schema(&wsdl.replace("<part name='body' element='t:m'/>", parts))
    };
    let mut two = with_parts("<part name='a' element='t:n'/><part name='b' element='t:m'/>");
    assert_eq!(two.to_xml(r#"{"m": {}, "n": 1}"#).unwrap(), r#"<n xmlns="urn:t">1</n><m xmlns="urn:t"/>"#);
    assert_mentions(problems(&mut two, r#"{"n": 1}"#), "the body lacks <m>");
    let mut none = with_parts("");
    assert_eq!(problems(&mut none, &SoapVersion::V11.envelope("", "")), "");
    assert_mentions(problems(&mut none, &message("")), "<m> is not expected");
}

#[test]
fn a_declared_header_is_no_part_of_the_body_and_is_served() {
    assert_eq!(problems(&mut schema(HARBOUR), ARRIVAL), "");
    let served = interface(HARBOUR).document("http://node.example/soap/t", None).unwrap();
    assert_mentions(&served, r#"<soap:header message="tns:ArriveInputHeaders" part="agent""#);
    assert_mentions(&served, r#"<soap:address location="http://node.example/soap/t"/>"#);
}

#[test]
fn the_canonical_wsdl_has_one_operation_and_refers_only_to_its_own_address() {
    let board = contract(FERRY).interface(Some("Board")).unwrap();
    let served = board.document("http://node.example/soap/t", None).unwrap();
    assert_eq!(contract(&served).operations().len(), 1);
    let locations: Vec<_> = served.split("schemaLocation=\"").skip(1).map(|rest| rest.split('"').next()).collect();
    assert_eq!(locations, [Some("http://node.example/soap/t?xsd=soapenc.xsd")]);
    assert_mentions(board.document("", Some("soapenc.xsd")).unwrap(), "arrayType");
    assert_eq!(board.document("", Some("../other.xsd")), None);
}

#[test]
fn the_smallest_reply_says_yes() {
    let mut harbour = schema(HARBOUR);
    let reply = harbour.smallest_reply().unwrap().unwrap();
    assert_eq!(reply, r#"<Clearance xmlns="urn:harbour"><granted>true</granted></Clearance>"#);
    assert_eq!(harbour.check_reply(&reply.replace("true", "yes")).unwrap().problems.len(), 1);
    assert_eq!(schema(SURVEY).smallest_reply().unwrap(), None);
}

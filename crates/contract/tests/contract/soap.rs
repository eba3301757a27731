//! Envelopes and Faults.

use soapbox_contract::{Blame, SoapVersion, fault_reason};

use crate::fixtures::*;

#[test]
fn a_body_keeps_the_prefixes_in_scope_and_only_named_headers_travel() {
    let envelope = "<e:Envelope xmlns:e='http://www.w3.org/2003/05/soap-envelope' xmlns:t='urn:t'>\
        <e:Header><t:Password>secret</t:Password><t:Trace>7</t:Trace></e:Header><e:Body><t:m/></e:Body></e:Envelope>";
    let checked = schema(&wsdl("", "")).check(envelope, &["{urn:t}Trace".into()]).unwrap();
    let prefixes = r#"xmlns:e="http://www.w3.org/2003/05/soap-envelope" xmlns:t="urn:t""#;
    assert_eq!(checked.problems, []);
    assert_eq!(checked.message.body, format!("<t:m {prefixes}/>"));
    assert_eq!(checked.message.headers, format!("<t:Trace {prefixes}>7</t:Trace>"));
    assert_eq!(SoapVersion::of_request(Some("text/xml"), envelope.as_bytes()), SoapVersion::V12);
}

#[test]
fn a_fault_is_recognised_however_it_comes() {
    for version in [SoapVersion::V11, SoapVersion::V12] {
        let fault = version.fault(Blame::Sender, "invalid", "a < b\n\u{1b}");
        let multipart = format!("--b\r\nContent-Type: text/xml\r\n\r\n{fault}\r\n--b--");
        for reply in [&fault, &multipart, &fault[..fault.find("urn:soapbox:fault").unwrap()]] {
            assert_eq!(fault_reason(None, reply.as_bytes()).as_deref(), Some("a < b \u{FFFD}"));
        }
        assert_eq!(fault_reason(None, version.envelope("", "<Report><Fault>1</Fault></Report>").as_bytes()), None);
    }
}

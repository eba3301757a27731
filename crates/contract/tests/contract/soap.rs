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

#[test]
fn a_fault_is_seen_after_a_doctype() {
    for doctype in ["<!DOCTYPE x>", "\n<!-- c --><!DOCTYPE soap:Envelope [<!ENTITY e '<a>'>]>\n"] {
        let with_doctype = |envelope: String| envelope.replacen("?>", &format!("?>{doctype}"), 1);
        let fault = with_doctype(SoapVersion::V11.fault(Blame::Receiver, "busy", "later"));
        assert_eq!(fault_reason(None, fault.as_bytes()).as_deref(), Some("later"));
        assert_eq!(fault_reason(None, with_doctype(SoapVersion::V11.envelope("", "")).as_bytes()), None);
    }
}

#[test]
fn a_reply_that_breaks_off_before_its_body_is_no_acknowledgement() {
    let reply = SoapVersion::V11.envelope("<Trace><Body>7</Body></Trace>", "<Done>yes</Done>");
    let content = reply.find("yes").unwrap();
    for cut in reply.find(" xmlns").unwrap()..content {
        assert_mentions(fault_reason(None, &reply.as_bytes()[..cut]).unwrap(), "whether a Fault follows");
    }
    for whole_enough in [&reply[..content], &reply, "<Envelope/>", "<Envelope><Body/>", "<p>Envelope taken"] {
        assert_eq!(fault_reason(None, whole_enough.as_bytes()), None, "{whole_enough}");
    }
}

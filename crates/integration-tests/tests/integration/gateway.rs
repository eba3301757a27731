//! Publishing over HTTP, and the WSDL that a topic serves.

use crate::lab::*;
use serde_json::json;
use soapbox_contract::fault_reason;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const SOAP: &str = "/soap/tsunami";
const REST: &str = "/api/v1/topics/tsunami/messages";

#[track_caller]
fn assert_refusal(response: Response, status: u16, code: &str, parts: &[&str]) {
    assert_mentions(response.problem(status, code)["detail"].as_str().unwrap(), parts);
}

/// Sends these very bytes, and gives back all that is answered.
async fn exchange(node: &Node, request: &str) -> String {
    let mut stream = TcpStream::connect(&node.http_address).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut answer = String::new();
    in_time("an answer", stream.read_to_string(&mut answer)).await.unwrap();
    answer
}

#[tokio::test]
async fn a_one_way_message_is_taken_in_either_version_of_soap() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    let versions = [(1, SOAP11, "text/xml"), (2, SOAP12, "application/soap+xml; action=urn:a/b; charset=UTF-8")];
    for (number, namespace, content_type) in versions {
        let request = node.post(SOAP, envelope(namespace, &warning(number))).header("Content-Type", content_type);
        let response = request.by("buoy").send().await.with_status(202);
        assert_eq!((response.text(), response.header("Soapbox-Sequence")), ("", Some(&*number.to_string())));
    }
    assert_eq!(coast.received(2).await[1].header("Soapbox-Publisher"), Some("buoy"));
    assert_eq!(coast.bulletins(), [1, 2]);
}

#[tokio::test]
async fn a_soap_refusal_is_a_fault_in_the_callers_version_and_nothing_is_stored() {
    let node = Node::tsunami().await;
    let refusals = [
        (SOAP, "buoy", warning(1).replace("7.4", "&lt;huge&gt;"), "invalid_message", &["magnitude", "<huge>"][..]),
        (SOAP, "buoy", warning(1).replace("</coast>", ""), "invalid_message", &["line 1", "coast"]),
        (SOAP, "stranger", warning(1), "not_publisher", &["stranger", "publisher add"]),
        ("/soap/tides", "buoy", warning(1), "unknown_topic", &["tides"]),
        ("/soap/a.%3E", "buoy", warning(1), "bad_request", &["\"a.>\" is not a name"]),
    ];
    let versions = [(SOAP11, 500, "text/xml", "soap:Client"), (SOAP12, 400, "application/soap+xml", "soap:Sender")];
    for (path, user, body, code, reason) in &refusals {
        for (namespace, status, content_type, blame) in versions {
            let response = node.post(path, envelope(namespace, body)).by(user).send().await.with_status(status);
            assert!(response.header("Content-Type").unwrap().starts_with(content_type));
            assert_mentions(response.text(), &[namespace, blame, code]);
            assert_mentions(&fault_reason(None, &response.body).unwrap(), reason);
        }
    }
    let mtom = node.post(SOAP, "--part").header("Content-Type", "multipart/related; boundary=part").send().await;
    assert_mentions(&fault_reason(None, &mtom.body).unwrap(), &["MTOM"]);
    assert_eq!(node.topic().await.last_sequence, 0);
}

#[tokio::test]
async fn an_operation_with_an_output_is_answered_with_the_fixed_reply() {
    let (node, files) = (Node::start().await, Files::new());
    node.command(&["topic", "create", "tides", &files.write("tides.wsdl", TIDES), "--operation", "Report"])
        .json()
        .await;
    let report = async |namespace| node.post("/soap/tides", envelope(namespace, READING)).send().await.with_status(200);
    assert_mentions(report(SOAP11).await.text(), &[SOAP11, "Receipt", ">true<"]);

    let reply = files.write("reply.xml", r#"<Receipt xmlns="urn:tides"><taken>1</taken></Receipt>"#);
    node.command(&["topic", "update", "tides", "--reply", &reply]).json().await;
    assert_mentions(report(SOAP12).await.text(), &[SOAP12, "<taken>1</taken>"]);
    let receipt = node.post("/api/v1/topics/tides/messages", READING).send().await.json();
    assert!(receipt["sequence"] == 3 && receipt.get("reply").is_none(), "{receipt}");
}

#[tokio::test]
async fn the_served_wsdl_points_at_the_node_and_makes_the_same_topic() {
    let node = Node::tsunami().await;
    let wsdl = node.get("/soap/tsunami?wsdl").send().await.with_status(200);
    assert_mentions(wsdl.text(), &[&format!("location=\"{}\"", node.url(SOAP)), "name=\"Warn\"", "waveHeight"]);
    assert_eq!(node.get("/soap/tsunami?WSDL").send().await.body, wsdl.body);
    assert_mentions(node.get(SOAP).header("Host", "localhost:99").send().await.text(), &["http://localhost:99/soap/"]);

    node.command(&["topic", "update", TOPIC, &node.url("/soap/tsunami?wsdl")]).json().await;
    node.publish([1]).await;
    assert_refusal(node.get("/soap/tides?wsdl").send().await, 404, "unknown_topic", &["tides"]);
    assert_refusal(node.get("/soap/tsunami?xsd=../x").send().await, 404, "not_found", &["../x"]);
}

#[tokio::test]
async fn a_schema_that_the_wsdl_refers_to_is_served_beside_it() {
    let (node, files) = (Node::start().await, Files::new());
    let import = r#"<xs:import namespace="http://www.w3.org/XML/1998/namespace"/><xs:element name="Reading">"#;
    let wsdl = TIDES.replace(r#"<xs:element name="Reading">"#, import);
    let wsdl = wsdl.replacen("</xs:sequence>", r#"</xs:sequence><xs:attribute ref="xml:lang"/>"#, 1);
    node.command(&["topic", "create", "tides", &files.write("tides.wsdl", wsdl), "--operation", "Report"]).json().await;
    let served = node.get("/soap/tides?wsdl").send().await;
    let path = between(served.text(), &format!("schemaLocation=\"{}", node.url("")), "\"");
    assert_mentions(node.get(path).send().await.with_status(200).text(), &["schema", "name=\"lang\""]);
}

#[tokio::test]
async fn rest_takes_xml_or_json_and_knows_a_repeat_by_its_key() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    let keyed = async || node.post(REST, warning(1)).by("buoy").header("Idempotency-Key", "b-1").send().await.json();
    assert_eq!(keyed().await, json!({"sequence": 1, "id": "b-1", "duplicate": false}));
    assert_eq!(keyed().await, json!({"sequence": 1, "id": "b-1", "duplicate": true}));

    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let request = node.post(REST, r#"{"magnitude": 6, "coast": "Chile", "bulletin": 2}"#).header("traceparent", trace);
    assert_eq!(request.header("Content-Type", "application/json").send().await.json()["sequence"], 2);
    let call = &coast.received(2).await[1];
    assert_eq!(call.header("Soapbox-Publisher"), Some("admin"));
    assert_mentions(call.header("traceparent").unwrap(), &["0af7651916cd43dd8448eb211c80319c"]);
    assert_eq!(coast.bulletins(), [1, 2]);
}

#[tokio::test]
async fn a_rest_refusal_is_json_on_a_4xx_and_nothing_is_stored() {
    let node = Node::tsunami().await;
    let valid = || node.post(REST, warning(1));
    let refusals = [
        (node.post(REST, warning(1).replace("7.4", "7,4")), 400, "invalid_message", "7,4"),
        (node.post(REST, "{\"bulletin\": "), 400, "invalid_message", "line 1"),
        (node.post(REST, ""), 400, "invalid_message", "empty"),
        (node.post(REST, format!("<!DOCTYPE Warning>{}", warning(1))), 400, "invalid_message", "DOCTYPE"),
        (valid().header("Content-Type", "text/xml; charset=morse"), 400, "invalid_message", "morse"),
        (valid().by("stranger"), 403, "not_publisher", "stranger"),
        (valid().by("a.*"), 400, "bad_request", "the user \"a.*\" is not a name"),
        (valid().header("Authorization", "Bearer buoy"), 400, "bad_request", "HTTP Basic"),
        (valid().header("Idempotency-Key", &"k".repeat(256)), 400, "bad_request", "Idempotency-Key"),
        (valid().header("Content-Encoding", "br"), 400, "bad_request", "send gzip"),
        (valid().header("Content-Encoding", "gzip"), 400, "bad_request", "says gzip"),
        (node.post("/api/v1/topics/tides/messages", warning(1)), 404, "unknown_topic", "tides"),
        (node.post("/api/v1/topics/%FF/messages", warning(1)), 400, "bad_request", "UTF-8"),
        (node.post("/publish", warning(1)), 404, "not_found", "/api/v1/openapi.json"),
        (Request::new("PUT", &node.url(REST), Vec::new()), 405, "bad_request", "PUT"),
    ];
    for (request, status, code, part) in refusals {
        assert_refusal(request.send().await, status, code, &[part]);
    }
    assert_eq!(node.topic().await.last_sequence, 0);
}

#[tokio::test]
async fn the_charset_of_a_request_decides_how_it_is_read() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    let latin1: Vec<_> = warning(1).replace("Andaman", "São Tomé").chars().map(|c| c as u8).collect();
    let request = node.post(SOAP, latin1).header("Content-Type", "text/xml; charset=\"ISO-8859-1\"");
    request.send().await.with_status(202);
    assert_mentions(coast.received(1).await[0].text(), &["São Tomé"]);
}

#[tokio::test]
async fn another_sites_page_is_refused() {
    let node = Node::tsunami().await;
    for (header, value) in [("Origin", "http://elsewhere.example"), ("Origin", "null"), ("Host", "elsewhere.example")] {
        for request in [node.post(REST, warning(1)), node.post(SOAP, warning(1)), node.get(SOAP)] {
            assert_refusal(request.header(header, value).send().await, 403, "forbidden", &[header]);
        }
    }
    assert_eq!(node.post(REST, warning(1)).header("Origin", &node.url("")).send().await.json()["sequence"], 1);
    assert!(exchange(&node, "GET /readyz HTTP/1.0\r\n\r\n").await.starts_with("HTTP/1.0 200"));
}

#[tokio::test]
async fn gzip_goes_in_and_comes_out() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &["--gzip"]).await;
    let packed = |body: &str| node.post(SOAP, gzip(envelope(SOAP12, body))).header("Content-Encoding", "GZIP");
    packed(&warning(1)).send().await.with_status(202);
    assert_mentions(packed("<Other/>").send().await.with_status(400).text(), &[SOAP12]);
    let call = &coast.received(1).await[0];
    assert_eq!((call.header("Content-Encoding"), bulletin(&gunzip(&call.body))), (Some("gzip"), 1));

    let wsdl = async |accepted| node.get(SOAP).header("Accept-Encoding", accepted).send().await;
    assert_eq!(gunzip(&wsdl("deflate, gzip").await.body), wsdl("gzip;q=0").await.text());
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_however_it_comes() {
    let node = Node::start_with(&["--max-message-size", "4KiB"]).await.with_tsunami().await;
    let of_length = |length: usize| format!("{:<length$}", warning(1));
    let limit = &["4096", "--max-message-size"];
    assert_refusal(node.post(REST, of_length(4_097)).send().await, 413, "too_large", limit);
    assert_refusal(node.post(REST, vec![b' '; 8 << 20]).send().await, 413, "too_large", limit);
    let fault = node.post(SOAP, of_length(4_097)).send().await.with_status(500);
    assert_mentions(&fault_reason(None, &fault.body).unwrap(), limit);

    let head = format!("POST {REST} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n");
    let chunked = format!("{head}Transfer-Encoding: chunked\r\n\r\n1001\r\n{}\r\n0\r\n\r\n", of_length(4_097));
    let announced = format!("{head}Expect: 100-continue\r\nContent-Length: 99999999999\r\n\r\n");
    for request in [chunked, announced] {
        assert!(exchange(&node, &request).await.starts_with("HTTP/1.1 413"), "{request}");
    }
    assert_eq!(node.post(REST, of_length(4_096)).send().await.json()["sequence"], 1);
}

#[tokio::test]
async fn a_gzip_bomb_is_not_unpacked_past_the_limit() {
    let node = Node::start_with(&["--max-message-size", "4MiB"]).await.with_tsunami().await;
    // Hundreds of megabytes, and then rubbish, which would be another error if it were reached.
    let member = gzip(vec![b' '; 1 << 20]);
    let bomb = [member.repeat((3 << 20) / member.len()), b"not gzip".to_vec()].concat();
    let response = node.post(REST, bomb).header("Content-Encoding", "gzip").send().await;
    assert_refusal(response, 413, "too_large", &["4194304"]);
    node.publish([1]).await;
}

#[tokio::test]
async fn a_message_larger_than_a_nats_payload_passes_whole() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &["--format", "xml"]).await;
    let large = warning(1).replace("Andaman", &"A long coast. ".repeat(200_000));
    node.post(SOAP, large.clone()).send().await.with_status(202);
    assert!(coast.received(1).await[0].text().ends_with(&large));
}

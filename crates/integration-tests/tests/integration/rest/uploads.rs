//! Files on their way in and out.

use super::{names, sample};
use crate::lab::*;
use serde_json::json;

#[tokio::test]
async fn an_uploaded_contract_is_the_one_that_the_command_line_sends_however_it_was_saved() {
    let node = Node::tsunami().await;
    let (expected, xsd) = (node.topic().await.contract, sample("tsunami/tsunami.xsd"));
    let wsdl = String::from_utf8(sample("tsunami/tsunami.wsdl")).unwrap();
    for (how, wsdl) in as_people_save(&wsdl) {
        let files = [("contract", Some("tsunami.wsdl"), &*wsdl), ("contract", Some("tsunami.xsd"), &xsd)];
        let topic = node.api_form("POST /topics?name=copy&dry_run", &files).send().await.with_status(200).json();
        assert_eq!(topic["operation"], "Warn", "{how}");
        assert!(topic["contract"] == expected || !["clean", "bom", "crlf"].contains(&how), "{how}");
    }
    for (how, json) in as_people_save("{\n\"fields\": {\"town\": \"São Tomé\"}}") {
        let service = node.api("PUT /services/inn", json).send().await.with_status(200).json();
        assert_eq!(service["fields"]["town"], "São Tomé", "{how}");
    }
    node.api("POST /topics?name=feed&element=Warning", xsd).send().await.with_status(201);
    node.api("POST /topics/feed/messages", warning(1)).send().await.with_status(200);
}

#[tokio::test]
async fn an_import_is_never_read_from_the_disk_or_fetched() {
    let (node, elsewhere) = (Node::start().await, Endpoint::start().await);
    let wsdl = String::from_utf8(sample("tsunami/tsunami.wsdl")).unwrap();
    let path = example("tsunami.xsd");
    for location in [path.clone(), format!("file://{path}"), elsewhere.url.clone()] {
        let request = node.api("POST /topics?name=t", wsdl.replace("\"tsunami.xsd\"", &format!("\"{location}\"")));
        let problem = request.send().await.problem(400, "invalid_contract");
        assert_mentions(problem["detail"].as_str().unwrap(), &["no file was uploaded"]);
    }
    assert!(elsewhere.received(0).await.is_empty());
}

#[tokio::test]
async fn attachments_and_contracts_come_back_whole_and_only_as_downloads() {
    let node = Node::start().await;
    let (wsdl, page) = (sample("travel/reservations.wsdl"), b"<html><h1>Rooms</h1></html>".as_slice());
    // More than a NATS payload, and every byte there is.
    let scan = Vec::from_iter((0..1_200_000u32).map(|number| (number % 257) as u8));
    let parts = [
        ("contract", Some("reservations.wsdl"), &*wsdl),
        ("attachments", Some("Tōhoku; 100%.html"), page),
        ("attachments", Some("empty"), b""),
    ];
    node.api_form("PUT /services/inn", &parts).send().await.with_status(200);
    let service = node.api_form("POST /services/inn/attachments", &[("file", Some("scan.bin"), &scan)]).send().await;
    assert_eq!(names(&service.with_status(200).json()["attachments"]), ["Tōhoku; 100%.html", "empty", "scan.bin"]);

    let encoded = "T%C5%8Dhoku%3B%20100%25.html";
    for (name, content) in [(encoded, page), ("empty", b""), ("scan.bin", &scan)] {
        let request = node.api(&format!("GET /services/inn/attachments/{name}"), "").header("Accept", "text/html");
        let file = request.send().await.with_status(200);
        assert!(file.body == content, "{name}");
        assert_eq!(file.header("Content-Type"), Some("application/octet-stream"));
        assert_eq!(file.header("X-Content-Type-Options"), Some("nosniff"));
        let how = file.header("Content-Disposition").unwrap();
        assert!(how.starts_with("attachment; filename=\"") && how.ends_with(&format!("UTF-8''{name}")), "{how}");
    }

    assert_eq!(node.ask("GET /services/inn/contract").await["files"], json!(["reservations.wsdl"]));
    let text = node.api("GET /services/inn/contract", "").header("Accept", "text/plain").send().await;
    assert_eq!((&*text.body, text.header("Content-Disposition")), (&*wsdl, Some("attachment")));
    node.ask("DELETE /services/inn/attachments/scan.bin").await;
    node.api("GET /services/inn/attachments/scan.bin", "").send().await.problem(404, "not_found");
}

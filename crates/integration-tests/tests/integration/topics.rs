//! `soapbox topic`: every way to make one, and changing it.

use crate::lab::*;
use serde_json::json;
use soapbox_protocol::ErrorCode;

fn read(file: &str) -> String {
    std::fs::read_to_string(example(file)).unwrap()
}

/// The example's WSDL, including its schema from `location`.
fn wsdl_including(location: &str) -> String {
    read("tsunami.wsdl").replace("tsunami.xsd", location)
}

#[tokio::test]
async fn a_topic_is_created_shown_and_removed() {
    let node = Node::start().await;
    let create = || node.command(&["topic", "create", TOPIC, &example("tsunami.wsdl")]);
    let flags = ["--mode", "pull", "--replay-window", "90m", "--keep-header", "Trace", "--keep-header", "{urn:a}B"];
    let created = create().args(&flags).json().await;
    let expected = json!({"name": TOPIC, "operation": "Warn", "version": 1, "mode": "pull", "validate": "strict",
        "replay_window": "1h 30m", "keep_headers": ["Trace", "{urn:a}B"]});
    expected.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&created[field], value, "{field}"));
    assert_mentions(&create().error().await.message, &["topic update"]);

    assert_eq!(node.command(&["topic", "list"]).json().await[0]["name"], TOPIC);
    assert_mentions(&node.command(&["topic", "list"]).text().await, &["OPERATION", "Warn", "pull"]);
    assert_mentions(&node.command(&["topic", "show", TOPIC]).text().await, &["1h 30m", "Trace, {urn:a}B"]);
    node.command(&["topic", "remove", TOPIC]).json().await;
    assert_eq!(node.command(&["topic", "show", TOPIC]).error().await.code, ErrorCode::UnknownTopic);
}

#[tokio::test]
async fn a_contract_that_will_not_do_is_explained_and_makes_no_topic() {
    let (node, files) = (Node::start().await, Files::new());
    let tides = files.write("tides.wsdl", TIDES);
    let reply = files.write("reply.xml", r#"<Receipt xmlns="urn:tides"><taken>maybe</taken></Receipt>"#);
    let refusals: [(&[&str], &[&str]); 7] = [
        (&[&tides], &["2 operations", "--operation Report or Withdraw"]),
        (&[&tides, "--operation", "Forecast"], &["no operation Forecast"]),
        (&[&tides, "--operation", "Report", "--reply", &reply], &["taken", "maybe"]),
        (&[&files.path("absent.wsdl")], &["absent.wsdl", "no such file"]),
        (&[&files.write("page.wsdl", "<!DOCTYPE html><html>Sign in</html>")], &["an HTML page"]),
        (&[&files.write("alone.wsdl", read("tsunami.wsdl"))], &["--location tsunami.xsd=FILE"]),
        (&["--xsd", &example("tsunami.xsd"), "--element", "Alert"], &["no element Alert", "Warning"]),
    ];
    for (args, advice) in refusals {
        assert_mentions(&node.command(&["topic", "create", "t"]).args(args).error().await.message, advice);
    }
    assert_eq!(node.command(&["topic", "list"]).json().await, json!([]));
}

#[tokio::test]
async fn a_contract_is_the_same_however_its_file_was_saved() {
    let (node, files) = (Node::start().await, Files::new());
    let mut served = Vec::new();
    for (variant, bytes) in as_people_save(TIDES) {
        node.command(&["topic", "create", "tides", &files.write(variant, bytes), "--operation", "Report"]).json().await;
        served.push(node.get("/soap/tides?wsdl").send().await.text().to_owned());
        assert_eq!(served.last(), served.first(), "{variant}");
        node.command(&["topic", "remove", "tides"]).json().await;
    }
    assert_mentions(&served[0], &["Höhe über Normalnull"]);
}

#[tokio::test]
async fn a_schema_with_no_wsdl_makes_a_topic() {
    let node = Node::start().await;
    let flags = ["--xsd", &example("tsunami.xsd"), "--element", "Warning"];
    assert_eq!(node.command(&["topic", "create", TOPIC]).args(&flags).json().await["operation"], "Warning");
    node.command(&["topic", "update", TOPIC]).args(&flags).json().await;
    node.command(&["publish", TOPIC, &example("warning.xml")]).json().await;
    assert_eq!(
        node.command(&["publish", TOPIC, &example("invalid.xml")]).error().await.code,
        ErrorCode::InvalidMessage
    );
    assert_mentions(node.get("/soap/tsunami?wsdl").send().await.text(), &["portType", "waveHeight"]);
}

#[tokio::test]
async fn a_wsdl_at_a_url_is_gathered_with_its_imports() {
    let (node, vendor) = (Node::start().await, Endpoint::start().await);
    vendor.answer(|call| match call.path.as_str() {
        "/feed/service?wsdl" => Reply::new(200, gzip(wsdl_including("types?v=1"))).header("Content-Encoding", "gzip"),
        "/feed/types?v=1" => Reply::new(302, "").header("Location", "/moved.xsd"),
        "/moved.xsd" => Reply::new(200, read("tsunami.xsd")),
        _ => Reply::new(404, "<html>Not here</html>"),
    });
    node.command(&["topic", "create", TOPIC, &format!("{}/feed/service?wsdl", vendor.url)]).json().await;
    assert_eq!(
        node.command(&["publish", TOPIC, &example("invalid.xml")]).error().await.code,
        ErrorCode::InvalidMessage
    );
    assert_eq!(vendor.calls().len(), 3, "the node itself fetches nothing");

    let gone = vendor.url.replace("//", "//ada:sesame@") + "/gone?wsdl";
    let error = node.command(&["topic", "create", "t", &gone]).error().await;
    assert_mentions(&error.message, &["/gone?wsdl", "status 404"]);
    assert!(!error.message.contains("sesame") && vendor.calls()[3].header("Authorization").is_some(), "{error}");
}

#[tokio::test]
async fn the_urls_in_a_local_file_are_fetched_only_on_request() {
    let (node, vendor) = (Node::start().await, Endpoint::start().await);
    vendor.answer(|_| Reply::new(200, read("tsunami.xsd")));
    let url = format!("{}/service?xsd=0", vendor.url);
    let create = |topic| node.command(&["topic", "create", topic, "-"]).stdin(wsdl_including(&url));
    assert_mentions(&create("a").error().await.message, &["--fetch-imports", &format!("--location {url}=FILE")]);
    create("a").args(&["--location", &format!("{url}={}", example("tsunami.xsd"))]).json().await;
    assert!(vendor.calls().is_empty());
    create("b").args(&["--fetch-imports"]).json().await;
    assert_eq!(vendor.calls().len(), 1);
}

#[tokio::test]
async fn validation_can_warn_or_be_off() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    let publish = || node.command(&["publish", TOPIC, &example("invalid.xml")]);
    node.command(&["topic", "update", TOPIC, "--validate", "warn"]).json().await;
    assert_mentions(&publish().output().await.with_status(0).stderr, &["warning: ", "invalid.xml", "line 4"]);
    assert_mentions(publish().json().await[0]["warnings"][0].as_str().unwrap(), &["magnitude"]);

    node.command(&["topic", "update", TOPIC, "--validate", "off"]).json().await;
    assert_eq!(publish().output().await.with_status(0).stderr, "");
    assert_eq!(node.command(&["publish", TOPIC, "-"]).stdin("<Warning>").error().await.code, ErrorCode::InvalidMessage);
    assert_mentions(coast.received(3).await[2].text(), &["very strong"]);
    assert_eq!(node.topic().await.invalid, 2);
}

#[tokio::test]
async fn a_schema_that_cannot_check_offers_validate_off() {
    let (node, files) = (Node::start().await, Files::new());
    let wsdl = files.write("tides.wsdl", TIDES.replace("xs:decimal", "tns:Undefined"));
    let create = || node.command(&["topic", "create", "tides", &wsdl, "--operation", "Report"]);
    assert_mentions(&create().error().await.message, &["Undefined", "--validate off"]);
    create().args(&["--validate", "off"]).json().await;
    assert_eq!(node.command(&["publish", "tides", "-"]).stdin(READING).json().await[0]["sequence"], 1);
}

#[tokio::test]
async fn a_breaking_update_needs_force_and_stored_messages_are_still_delivered() {
    let (node, files) = (Node::tsunami().await, Files::new());
    let coast = node.subscribe("coast", &["--format", "json", "--retry-delay", "50ms"]).await;
    coast.answer(|_| Reply::new(503, ""));
    node.publish([1]).await;
    let wsdl = files.write("tsunami.wsdl", read("tsunami.wsdl").replace("everyone", "all"));
    let update = || node.command(&["topic", "update", TOPIC, &wsdl]);

    files.write("tsunami.xsd", read("tsunami.xsd"));
    assert_mentions(&update().text().await, &["version 2"]);
    files.write("tsunami.xsd", read("tsunami.xsd").replace("\"magnitude\"", "\"richter\""));
    let error = update().error().await;
    assert_eq!(error.code, ErrorCode::BreakingChange);
    assert_mentions(&error.message, &["richter", "--force"]);
    assert_eq!(update().args(&["--force"]).json().await["version"], 3);

    let publish = |body: String| node.command(&["publish", TOPIC, "-"]).stdin(body);
    assert_eq!(publish(warning(2)).error().await.code, ErrorCode::InvalidMessage);
    publish(warning(3).replace("magnitude", "richter")).json().await;
    coast.answer(|_| Reply::new(204, ""));
    node.subscriber_when("coast", |coast| coast.acknowledged == 2).await;
    let calls = coast.calls();
    let bodies = calls[calls.len() - 2..].iter().map(|call| serde_json::from_slice(&call.body).unwrap());
    let expected = json!([
        {"bulletin": 1, "coast": "Andaman", "magnitude": 7.4},
        {"bulletin": 3, "coast": "Andaman", "richter": 7.4},
    ]);
    assert_eq!(serde_json::Value::Array(bodies.collect()), expected);
}

#[tokio::test]
async fn an_update_changes_only_what_it_names() {
    let node = Node::tsunami().await;
    let update = |flags: &[&str]| node.command(&["topic", "update", TOPIC]).args(flags);
    update(&["--keep-header", "Trace", "--validate", "warn"]).json().await;
    let topic = update(&["--replay-window", "1h"]).json().await;
    assert!(topic["keep_headers"] == json!(["Trace"]) && topic["validate"] == "warn", "{topic}");
    assert_eq!(update(&["--keep-no-headers"]).json().await["keep_headers"], json!([]));
    assert_mentions(&update(&[]).output().await.with_status(2).stderr, &["nothing to change"]);
    assert_mentions(&update(&["--element", "Warning"]).output().await.with_status(2).stderr, &["name the contract"]);
}

#[tokio::test]
async fn the_depth_limit_can_be_raised_and_holds_for_json_too() {
    let node = Node::start_with(&["--max-depth", "1000"]).await.with_tsunami().await;
    node.command(&["topic", "update", TOPIC, "--validate", "off"]).json().await;
    let coast = node.subscribe("coast", &["--format", "json"]).await;
    let nested =
        |depth| warning(1).replace("</Warning>", &format!("{}{}</Warning>", "<a>".repeat(depth), "</a>".repeat(depth)));
    let publish = |message: String| node.command(&["publish", TOPIC, "-"]).stdin(message);
    assert_mentions(&publish(nested(1_000)).error().await.message, &["1000"]);
    publish(nested(990)).json().await;
    assert_eq!(coast.received(1).await[0].text().matches("a\":").count(), 990);
}

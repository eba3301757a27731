use crate::lab::*;
use serde_json::Value;

fn feeds(url: &str) -> String {
    format!(
        r#"# The côte's feeds.
[topics.tsunami]
wsdl = "{}"
replay-window = "48h"
publishers = ["buoy"]

[topics.tsunami.subscribers.coast]
url = "{url}"
bearer = "${{COAST_TOKEN}}"
headers = {{ X-Desk = "night" }}
set = {{ "//coast" = "Java" }}

[topics.tsunami.subscribers.harbour]
"#,
        example("tsunami.wsdl")
    )
}

/// Each as `action kind name settings`.
fn changes(report: &Value) -> Vec<String> {
    let words = |it: &Value| format!("{} {} {} {}", it["action"], it["kind"], it["name"], it["settings"]);
    report["changes"].as_array().unwrap().iter().map(|it| words(it).replace('"', "").replace(" []", "")).collect()
}

#[tokio::test]
async fn a_file_is_applied_once_and_later_only_what_differs() {
    let (node, files, coast) = (Node::start().await, Files::new(), Endpoint::start().await);
    let apply =
        |content: &[u8], token| node.command(&["apply", &files.write("feeds.toml", content)]).env("COAST_TOKEN", token);
    let text = feeds(&coast.url);
    let all = ["add topic tsunami", "add publisher buoy", "add subscriber coast", "add subscriber harbour"];
    assert_eq!(changes(&apply(text.as_bytes(), "first").args(&["--dry-run"]).json().await), all);
    assert_eq!(node.command(&["topic", "list"]).json().await, serde_json::json!([]));
    assert_eq!(changes(&apply(text.as_bytes(), "first").json().await), all);
    for (how, saved) in as_people_save(&text) {
        assert_eq!(apply(&saved, "first").text().await.trim(), "nothing to change", "{how}");
    }

    let fewer = text.replace("[topics.tsunami.subscribers.harbour]", "").replace("48h", "1h");
    let changed =
        ["change topic tsunami [replay-window]", "change subscriber coast [bearer]", "keep subscriber harbour"];
    assert_eq!(changes(&apply(fewer.as_bytes(), "second").json().await), changed);
    assert_eq!(
        changes(&apply(fewer.as_bytes(), "second").args(&["--prune"]).json().await),
        ["remove subscriber harbour"]
    );
    node.publish([1]).await;
    let call = &coast.received(1).await[0];
    assert_eq!([call.header("authorization"), call.header("x-desk")], [Some("Bearer second"), Some("night")]);
    assert_mentions(call.text(), &["Java"]);
}

#[tokio::test]
async fn an_empty_file_prunes_nothing_and_an_empty_list_of_topics_prunes_all() {
    let (node, files) = (Node::start().await, Files::new());
    let prune = |content: &str| node.command(&["apply", &files.write("feeds.toml", content), "--prune"]);
    prune(&feeds("http://127.0.0.1:1/")).env("COAST_TOKEN", "hush").json().await;
    for empty in ["", "# Exported.\n\n"] {
        assert_mentions(&prune(empty).error().await.message, &["feeds.toml", "empty", "[topics]"]);
    }
    assert_eq!(changes(&prune("[topics]").json().await), ["remove topic tsunami"]);
}

#[tokio::test]
async fn a_fault_anywhere_in_the_file_is_named_and_nothing_is_changed() {
    let (node, files) = (Node::start().await, Files::new());
    let text = feeds("http://127.0.0.1:1/");
    let cases = [
        (text.replace("COAST_TOKEN", "NO_SUCH_TOKEN"), vec!["subscribers.coast.bearer", "NO_SUCH_TOKEN"]),
        (text.clone() + "filtre = 'x'", vec!["subscribers.harbour.filtre", "no such key"]),
        (text.clone() + "filter = '//['", vec!["subscribers.harbour"]),
        (text.clone() + "timeout = 'soon'", vec!["subscribers.harbour", "--timeout"]),
        (text.clone() + "url = 'ftp://127.0.0.1/'", vec!["subscribers.harbour", "http"]),
        (text.clone() + "set = ['//magnitude=strong']", vec!["subscribers.harbour", "invalid"]),
        (text.clone() + "bearer = hush", vec!["line 14"]),
        (text.clone() + "[topics.tides]", vec!["topics.tides", "wsdl"]),
    ];
    for (content, parts) in cases {
        let error =
            node.command(&["apply", &files.write("feeds.toml", content)]).env("COAST_TOKEN", "hush").error().await;
        assert_mentions(&error.message, &[&["feeds.toml"], &parts[..]].concat());
        assert!(!error.message.contains("hush"), "{error}");
        assert_eq!(node.command(&["topic", "list"]).json().await, serde_json::json!([]), "{error}");
    }
}

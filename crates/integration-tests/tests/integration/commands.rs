//! What all commands have in common, and `publisher`, `subscriber`, `publish` and `tail`.

use crate::lab::*;
use rustix::process::Signal;
use serde_json::{Value, json};
use soapbox_protocol::ErrorCode;

fn each<'a>(array: &'a Value, field: &str) -> Vec<&'a Value> {
    array.as_array().unwrap().iter().map(|item| &item[field]).collect()
}

/// The rows of a table, with single spaces.
fn rows(table: &str) -> Vec<String> {
    table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[tokio::test]
async fn wrong_usage_has_status_2_and_says_what_is_right() {
    let mistakes: [(&[&str], &str); 10] = [
        (&["topik"], "topic"),
        (&["topic", "create", "t"], "WSDL"),
        (&["topic", "create", "a.b", "x.wsdl"], "1-64 of"),
        (&["topic", "create", "t", "--xsd", "x.xsd"], "--element"),
        (&["topic", "create", "t", "x.wsdl", "--validate", "lax"], "strict, warn, off"),
        (&["subscriber", "add", "t", "u", "--timeout", "5"], "200ms, 5s or 2h"),
        (&["subscriber", "add", "t", "u", "--pull-above", "big"], "64KB"),
        (&["publish", "t", "a.xml", "b.xml", "--id", "1"], "--id names one message"),
        (&["serve", "--http", "8080"], "127.0.0.1:8080"),
        (&["serve", "--max-message-size", "1GB"], "128.0 MiB"),
    ];
    let nowhere = format!("127.0.0.1:{}", free_port());
    for (args, advice) in mistakes {
        let ended = soapbox(args).env("NATS_URL", &nowhere).output().await.with_status(2);
        assert_mentions(&ended.stderr, &["error:", advice]);
        assert_eq!(ended.stdout, "");
        let error = soapbox(args).env("NATS_URL", &nowhere).args(&["--json"]).output().await.with_status(2).json();
        assert_eq!(error["error"]["code"], "usage");
        assert_mentions(error["error"]["message"].as_str().unwrap(), &[advice]);
    }
    assert_mentions(&soapbox(&["--help"]).text().await, &["demo", "serve", "topic", "publish", "tail"]);
}

#[tokio::test]
async fn with_no_node_running_a_command_says_how_to_start_one() {
    let (nats, nowhere) = (Nats::start().await, format!("nats://127.0.0.1:{}", free_port()));
    for url in [&nats.url, &nowhere] {
        for args in [&["topic", "list"][..], &["publish", TOPIC, &example("warning.xml")], &["tail", TOPIC]] {
            let error = soapbox(args).args(&["--nats-url", url]).error().await;
            assert_eq!(error.code, ErrorCode::Unavailable);
            assert_mentions(&error.message, &["soapbox serve"]);
        }
    }
    let for_people = soapbox(&["topic", "list", "--nats-url", &nowhere]).output().await.with_status(1);
    assert!(for_people.stdout.is_empty() && for_people.stderr.starts_with("error: cannot reach"), "{for_people:?}");
}

#[tokio::test]
async fn the_token_is_the_callers_password_for_nats() {
    let (files, port) = (Files::new(), free_port().to_string());
    let users = "authorization { users = [{user: node, password: n}, {user: ada, password: sesame}] }";
    let settings = files.write("nats.conf", format!("{users}\nno_auth_user: node"));
    let _nats = bare_nats(&port, &["-js", "-sd", &files.path("store"), "-c", &settings]).await;
    let node = Node::on(&format!("nats://127.0.0.1:{port}")).await;
    let list = |token| node.command(&["topic", "list", "--as", "ada", "--token", token]);
    assert_eq!(list("sesame").json().await, json!([]));
    assert_mentions(&list("barley").error().await.message, &["refuses the sign-in", "--token"]);
}

#[tokio::test]
async fn publishers_come_and_go() {
    let node = Node::tsunami().await;
    let publish = || node.command(&["publish", TOPIC, &example("warning.xml")]).env("SOAPBOX_USER", "buoy");
    assert_eq!(rows(&node.command(&["publisher", "list", TOPIC]).text().await), ["NAME", "admin", "buoy"]);
    assert_eq!(node.command(&["publisher", "show", TOPIC, "buoy"]).json().await["name"], "buoy");
    publish().json().await;

    node.command(&["publisher", "remove", TOPIC, "buoy"]).json().await;
    assert_eq!(each(&node.command(&["publisher", "list", TOPIC]).json().await, "name"), ["admin"]);
    assert_eq!(node.command(&["publisher", "show", TOPIC, "buoy"]).error().await.code, ErrorCode::NotFound);
    let refusal = publish().error().await;
    assert_eq!(refusal.code, ErrorCode::NotPublisher);
    assert_mentions(&refusal.message, &["soapbox publisher add tsunami buoy"]);
}

#[tokio::test]
async fn a_subscribers_flags_reach_the_broker_and_its_counts_come_back() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &["--format", "JSON", "--timeout", "2s", "--retry-delay", "250ms"]).await;
    let plain = node.command(&["subscriber", "add", TOPIC, "plain", "--format", "xml"]).text().await;
    assert_mentions(&plain, &["soapbox.v1.push.plain.tsunami"]);
    let hybrid = node.command(&["subscriber", "add", TOPIC, "hybrid", "--pull-above", "64KiB"]).json().await;
    assert_eq!((&hybrid["target"], &hybrid["pull_above"]), (&json!("sdk"), &json!(65_536)));
    node.command(&["subscriber", "remove", TOPIC, "plain"]).json().await;

    node.publish([1, 2]).await;
    node.subscriber_when("coast", |coast| coast.acknowledged == 2).await;
    let listed = node.command(&["subscriber", "list", TOPIC]).json().await;
    assert_eq!(
        (each(&listed, "name"), each(&listed, "pending")),
        (vec![&json!("coast"), &json!("hybrid")], vec![&json!(0), &json!(2)])
    );
    assert_eq!(rows(&node.command(&["subscriber", "list", TOPIC]).text().await)[1], "coast http json 2 0 0 ok");
    let shown = rows(&node.command(&["subscriber", "show", TOPIC, "coast"]).text().await).join("\n");
    assert_mentions(&shown, &[&format!("called: json to {}", coast.url), "timeout: 2s", "retry delay: 250ms"]);

    let error = node.command(&["subscriber", "add", TOPIC, "x", "--url", "coast.example"]).error().await;
    assert_mentions(&error.message, &["http://"]);
}

#[tokio::test]
async fn files_are_published_in_order_up_to_the_first_refusal() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    let [xml, as_json, invalid, absent] = ["warning.xml", "warning.json", "invalid.xml", "absent.xml"].map(example);
    let receipts = node.command(&["publish", TOPIC, &xml, "-", &as_json]).stdin(warning(42)).json().await;
    assert_eq!(each(&receipts, "sequence"), [1, 2, 3]);

    assert_mentions(
        &node.command(&["publish", TOPIC, &xml, &absent]).error().await.message,
        &[&absent, "no such file"],
    );
    assert_eq!(node.command(&["publish", "tides", &xml]).error().await.code, ErrorCode::UnknownTopic);
    let error = node.command(&["publish", TOPIC, &xml, &invalid, &as_json]).error().await;
    assert_eq!(error.code, ErrorCode::InvalidMessage);
    assert_mentions(&error.message, &["1 of 3 files stored", "invalid.xml: ", "line 4", "magnitude"]);

    let once = async || rows(&node.command(&["publish", TOPIC, "-", "--id", "b7"]).stdin(warning(7)).text().await);
    assert_eq!(once().await, ["SEQUENCE ID OUTCOME FILE", "5 b7 stored standard input"]);
    assert_eq!(once().await[1], "5 b7 duplicate standard input");
    coast.received(5).await;
    assert_eq!(coast.bulletins(), [41, 42, 43, 41, 7]);
}

#[tokio::test]
async fn a_message_arrives_the_same_however_its_file_was_saved() {
    let (node, files) = (Node::tsunami().await, Files::new());
    let coast = node.subscribe("coast", &["--format", "json"]).await;
    let expected = json!({"bulletin": 1, "coast": "São Tomé", "magnitude": 7.4});
    let xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", warning(1).replace("Andaman", "São Tomé"));
    let saved = [as_people_save(&xml.replace("><", ">\n<")), as_people_save(&format!("{expected:#}\n"))].concat();
    for (index, (variant, bytes)) in saved.iter().enumerate() {
        node.command(&["publish", TOPIC, &files.write(variant, bytes)]).json().await;
        let arrived: Value = serde_json::from_slice(&coast.received(index + 1).await[index].body).unwrap();
        assert_eq!(arrived, expected, "{variant}");
    }
}

#[tokio::test]
async fn tail_prints_a_line_for_each_message() {
    let node = Node::tsunami().await;
    let tail = async |flags: &[&str]| node.command(&["tail", TOPIC, "--no-follow"]).args(flags).text().await;
    assert_eq!(tail(&[]).await, "");
    node.publish(1..=12).await;
    node.command(&["publish", TOPIC, &example("warning.xml")]).json().await;

    let bulletins = |text: String| text.lines().map(bulletin).collect::<Vec<_>>();
    assert_eq!(bulletins(tail(&[]).await), [4, 5, 6, 7, 8, 9, 10, 11, 12, 41]);
    assert_eq!(bulletins(tail(&["--from", "12"]).await), [12, 41]);
    let last: Value = serde_json::from_str(&tail(&["-n", "1", "--format", "json", "--json"]).await).unwrap();
    assert!(last["sequence"] == 13 && last["publisher"] == "admin", "{last}");
    assert_eq!(bulletin(last["body"].as_str().unwrap()), 41);
    assert_eq!(node.command(&["tail", "tides"]).error().await.code, ErrorCode::UnknownTopic);
}

#[tokio::test]
async fn tail_follows_through_a_restart_of_the_node() {
    let nats = Nats::start().await;
    let mut node = Node::on(&nats.url).await.with_tsunami().await;
    let mut tail = node.command(&["tail", TOPIC]).spawn();
    node.publish([1]).await;
    tail.printed("<bulletin>1<").await;
    node.terminate().await;
    eventually("tail says that it waits", async || tail.stderr().contains("waiting for the node")).await;
    node.restart().await;
    node.publish([2]).await;
    assert_eq!(tail.printed("<bulletin>2<").await.lines().map(bulletin).collect::<Vec<_>>(), [1, 2]);
    // Not INT, which a program started in a script's background ignores.
    tail.end_with(Signal::TERM).await;
}

#[tokio::test]
async fn other_peoples_text_cannot_steer_the_terminal() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    coast.answer(|_| Reply::new(500, fault("down\u{9b}2J\u{202e}")));
    node.command(&["publish", TOPIC, "-"]).stdin(warning(1).replace("Andaman", "down\u{9b}2J\u{202e}")).json().await;
    node.subscriber_when("coast", |coast| coast.failures > 0).await;

    let commands: [&[&str]; 5] = [
        &["tail", TOPIC, "--no-follow"],
        &["subscriber", "show", TOPIC, "coast"],
        &["subscriber", "list", TOPIC],
        &["publish", TOPIC, "down\u{1b}[2J\u{202e}.xml"],
        &["topic", "down\u{9b}2J\u{202e}"],
    ];
    for (args, flags) in commands.into_iter().flat_map(|args| [(args, &[][..]), (args, &["--json"])]) {
        let ended = node.command(args).args(flags).output().await;
        let printed = ended.stdout + &ended.stderr;
        assert!(printed.contains("down\\") && !printed.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{printed:?}");
    }
    assert!(!node.process.stderr().contains(['\u{9b}', '\u{202e}']), "{:?}", node.process.stderr());
}

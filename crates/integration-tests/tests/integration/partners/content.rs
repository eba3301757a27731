use super::IMPATIENT;
use crate::lab::*;
use soapbox_protocol::broker::Publication;

#[tokio::test]
async fn a_filter_passes_only_its_own_messages_to_every_kind_of_subscriber() {
    let node = Node::tsunami().await;
    let odd = node.subscribe("odd", &["--filter", "/Warning/bulletin mod 2 = 1", "--format", "json"]).await;
    let prefixed = ["--filter", "//t:bulletin > 3", "--namespace", "t=urn:soapbox:example:tsunami"];
    let late = node.subscribe("late", &prefixed).await;
    node.steer("add", "sdk").args(&["--filter", "//bulletin = 2 or //bulletin = 5"]).json().await;
    let (sdk, all) = (Inbox::start(&node, "sdk").await, Inbox::start(&node, "all").await);
    node.publish(1..=6).await;
    for (user, count) in [("odd", 3), ("late", 3), ("sdk", 2), ("all", 6)] {
        assert_eq!(node.subscriber_when(user, |it| it.pending == 0).await.acknowledged, count, "{user}");
    }
    assert_eq!((odd.bulletins(), late.bulletins()), (vec![1, 3, 5], vec![4, 5, 6]));
    assert_eq!((sdk.bulletins(), all.bulletins()), (vec![2, 5], Vec::from_iter(1..=6)));

    let slip = node.steer("update", "odd").args(&["--filter", "//buletin = 1"]).output().await.with_status(0);
    assert_mentions(&slip.stderr, &["buletin", "does not have"]);
}

#[tokio::test]
async fn ack_when_takes_a_success_that_says_no_for_a_refusal() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[&IMPATIENT[..], &["--ack-when", "//Ack = 'true'"]].concat()).await;
    coast.answer(|call| match bulletin(call.text()) {
        3 => Reply::new(200, ""),
        number => Reply::new(200, envelope(SOAP11, &format!("<x:Ack xmlns:x='urn:x'>{}</x:Ack>", number != 1))),
    });
    node.publish(1..=3).await;
    assert_eq!(node.subscriber_when("coast", |it| it.pending == 0).await.acknowledged, 1);
    assert_mentions(&node.letters("list", "coast").text().await, &["not true of the reply", "reply is empty"]);
}

#[tokio::test]
async fn set_changes_one_subscribers_copy_and_its_value_stays_text() {
    let node = Node::tsunami().await;
    let xml = node.subscribe("xml", &["--set", "//coast=<Bay & Cove>"]).await;
    let json = node.subscribe("json", &["--set", "//coast=Java", "--format", "json"]).await;
    node.steer("add", "sdk").args(&["--set", "/Warning/coast=Bali"]).json().await;
    let (sdk, plain) = (Inbox::start(&node, "sdk").await, node.subscribe("plain", &[]).await);
    node.client("buoy").await.publish(&name(TOPIC), Publication::new(warning(1))).await.unwrap();
    assert_mentions(xml.received(1).await[0].text(), &["<coast>&lt;Bay &amp; Cove"]);
    assert_mentions(json.received(1).await[0].text(), &[r#""coast":"Java""#]);
    assert_mentions(&sdk.received(1).await[0].body, &["<coast>Bali<"]);
    assert_mentions(plain.received(1).await[0].text(), &[&warning(1)]);
}

#[tokio::test]
async fn a_heartbeat_fills_a_quiet_and_is_no_message() {
    let (node, files) = (Node::tsunami().await, Files::new());
    for (how, beat) in as_people_save("<?xml version='1.0' encoding='UTF-8'?><Alive at='{now}'>Côte</Alive>") {
        let user = how.replace(' ', "-");
        let coast = node.subscribe(&user, &["--heartbeat", &files.write(how, beat), "--every", "50ms"]).await;
        let call = &coast.received(2).await[1];
        assert_mentions(call.text(), &["Body><Alive at=", "Z", "Côte"]);
        assert!(call.header("soapbox-heartbeat") == Some("true") && !call.text().contains("{now}"), "{how}");
        assert_eq!(node.subscriber_when(&user, |_| true).await.acknowledged, 0);
        node.steer("remove", &user).json().await;
    }
}

#[tokio::test]
async fn addressing_names_the_target_the_action_and_the_same_id_at_each_attempt() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &["--addressing", "--retry-delay", "1ms"]).await;
    coast.answer(|call| Reply::new(if call.header("soapbox-attempt") == Some("1") { 503 } else { 202 }, ""));
    node.publish([1, 2]).await;
    let calls = coast.received(4).await;
    assert_mentions(calls[0].text(), &[&format!("{}</To>", coast.url), "tsunami/Warn</Action>"]);
    let ids = Vec::from_iter(calls.iter().map(|call| between(call.text(), "urn:uuid:", "<")));
    assert!(ids[0] == ids[1] && ids[1] != ids[2], "{ids:?}");
}

#[tokio::test]
async fn bad_settings_are_refused_with_the_reason_and_change_nothing() {
    let (node, files) = (Node::tsunami().await, Files::new());
    let _coast = node.subscribe("coast", &["--filter", "true()"]).await;
    let before = node.steer("show", "coast").json().await;
    let (broken, invalid) = (files.write("broken", "<Alive>"), example("invalid.xml"));
    let cases: [(&[&str], &str); 11] = [
        (&["--filter", "//coast["], "--filter"),
        (&["--filter", "//x:coast"], "x"),
        (&["--ack-when", "nonsense("], "--ack-when"),
        (&["--url", "mailto:coast@example.org"], "http"),
        (&["--header", "X-Key: a\r\nX-Other: b"], "line break"),
        (&["--header", "Content-Length: 1"], "sets that header itself"),
        (&["--set", "//magnitude=strong"], "would make messages invalid"),
        (&["--secret", "whsec_c2hvcnQ="], "24 to 64 bytes"),
        (&["--heartbeat", &broken, "--every", "1s"], "--heartbeat"),
        (&["--heartbeat", &invalid, "--every", "1s"], "not a valid"),
        (&["--rate", "0"], "--rate"),
    ];
    for (flags, reason) in cases {
        assert_mentions(&node.steer("update", "coast").args(flags).error().await.message, &[reason]);
    }
    assert_eq!(node.steer("show", "coast").json().await, before);
}

#[tokio::test]
async fn a_filter_that_misses_the_root_gets_a_warning() {
    let node = Node::tsunami().await;
    let slip = node.run("subscriber add tsunami coast --filter magnitude>1").await;
    assert_mentions(slip["warnings"][0].as_str().unwrap(), &["write //magnitude"]);
    assert!(node.run("subscriber add tsunami coast --filter Warning[magnitude>1]").await["warnings"][0].is_null());
}

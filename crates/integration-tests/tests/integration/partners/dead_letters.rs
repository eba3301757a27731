use super::{IMPATIENT, refusing};
use crate::lab::*;
use soapbox_protocol::ErrorCode;
use soapbox_protocol::broker::Publication;
use soapbox_subscriber_sdk::Failure;
use std::time::Duration;

#[tokio::test]
async fn a_refused_message_is_set_aside_outlives_a_crash_and_can_be_sent_again() {
    let mut node = Node::tsunami().await;
    let coast = node.subscribe("coast", &IMPATIENT).await;
    coast.answer(refusing(&[2, 4]));
    node.publish(1..=5).await;
    let done = node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!((done.acknowledged, done.dead_letters, coast.bulletins()), (3, 2, vec![1, 2, 2, 3, 4, 4, 5]));

    node.crash().await;
    node.restart().await;
    node.subscriber_when("coast", |it| it.pending == 0 && it.dead_letters == 2).await;
    let list = node.letters("list", "coast").json().await;
    assert_eq!([&list[0]["sequence"], &list[1]["sequence"]], [2, 4]);
    assert_mentions(&node.letters("show", "coast").args(&["2"]).text().await, &["no such coast", "500", &warning(2)]);

    coast.answer(refusing(&[4]));
    assert_eq!(node.letters("redrive", "coast").json().await["count"], 2);
    node.subscriber_when("coast", |it| it.dead_letters == 1 && it.status == "up to date").await;
    let again = coast.calls().into_iter().filter(|call| call.header("soapbox-redrive").is_some());
    assert_eq!(Vec::from_iter(again.map(|call| bulletin(call.text()))), [2, 4]);

    assert_eq!(node.letters("discard", "coast").args(&["2"]).error().await.code, ErrorCode::NotFound);
    node.letters("discard", "coast").args(&["4"]).json().await;
    assert_eq!(node.letters("list", "coast").json().await, serde_json::json!([]));
}

#[tokio::test]
async fn a_subscriber_that_refuses_everything_loses_only_three_messages_to_dead_letters() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &IMPATIENT).await;
    coast.answer(refusing(&[1, 2, 3, 4, 5, 6]));
    node.publish(1..=6).await;
    let stuck = node.subscriber_when("coast", |it| it.cursor == 3 && it.failures > 4).await;
    assert_eq!((stuck.dead_letters, stuck.pending), (3, 3));
    assert_mentions(&stuck.status, &["refuses message 4", "no such coast", "subscriber skip"]);

    coast.answer(refusing(&[5]));
    node.steer("retry-now", "coast").json().await;
    let done = node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!((done.acknowledged, done.dead_letters), (2, 4));
}

#[tokio::test]
async fn an_outage_counts_nothing_against_the_message() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &IMPATIENT).await;
    let mut statuses = [401, 403, 404, 408, 429, 502, 503, 504].into_iter();
    coast.answer(move |_| statuses.next().map_or(Reply::new(202, ""), |status| Reply::new(status, fault("away"))));
    node.publish([1]).await;
    let done = node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!((done.acknowledged, done.dead_letters, coast.calls().len()), (1, 0, 9));
}

#[tokio::test]
async fn a_dead_letter_keeps_a_large_body_after_the_log_has_let_it_go() {
    let node = Node::tsunami().await;
    node.command(&["topic", "update", TOPIC, "--replay-window", "1s"]).json().await;
    let (coast, long) = (node.subscribe("coast", &IMPATIENT).await, long_warning(1, 2 << 20));
    coast.answer(refusing(&[1]));
    node.client("buoy").await.publish(&name(TOPIC), Publication::new(long.clone())).await.unwrap();
    until("the log is empty", async || node.topic().await, |topic| topic.messages == 0).await;
    assert!(node.letters("show", "coast").args(&["1"]).json().await["body"] == long);

    coast.answer(refusing(&[]));
    node.letters("redrive", "coast").args(&["1"]).json().await;
    node.subscriber_when("coast", |it| it.dead_letters == 0).await;
    assert!(coast.calls().last().unwrap().text().contains(&long));
}

#[tokio::test]
async fn the_sdk_refuses_into_a_dead_letter_and_is_told_of_a_redrive_and_of_a_test() {
    let node = Node::tsunami().await;
    node.steer("add", "coast").args(&IMPATIENT).json().await;
    let inbox = Inbox::start(&node, "coast").await;
    inbox.answer(|seen| match seen.sequence == 2 && !seen.is_redrive {
        true => (Duration::ZERO, Err(Failure::refuse("not our coast"))),
        false => ACKNOWLEDGE,
    });
    node.publish(1..=3).await;
    assert_eq!(node.subscriber_when("coast", |it| it.pending == 0).await.dead_letters, 1);
    assert_mentions(&node.letters("list", "coast").text().await, &["not our coast"]);
    node.letters("redrive", "coast").json().await;
    node.subscriber_when("coast", |it| it.dead_letters == 0).await;
    node.publish([4]).await;
    node.subscriber_when("coast", |it| it.cursor == 4).await;
    assert_eq!(inbox.bulletins(), [1, 2, 2, 3, 2, 4]);

    node.steer("test", "coast").json().await;
    assert_eq!(Vec::from_iter(inbox.calls().iter().map(|seen| seen.is_test))[5..], [false, true]);
}

#[tokio::test]
async fn a_dead_letter_shows_its_subscriber_no_more_than_a_call_would() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &["--max-attempts", "1", "--set", "//coast=Elsewhere"]).await;
    coast.answer(refusing(&[1]));
    node.publish([1]).await;
    node.subscriber_when("coast", |it| it.dead_letters == 1).await;
    let body = async |user| node.letters("show", "coast").args(&["1", "--as", user]).json().await["body"].take();
    assert_eq!(body("admin").await, warning(1));
    assert_eq!(body("coast").await, warning(1).replace("Andaman", "Elsewhere"));

    node.run("subscriber update tsunami coast --filter //bulletin>1").await;
    assert!(body("coast").await.is_null());
    node.letters("redrive", "coast").json().await;
    let error = async || node.letters("list", "coast").json().await[0]["error"].take();
    until("it is refused", error, |error| *error == "--filter leaves it out").await;
    assert_eq!(coast.bulletins(), [1]);
}

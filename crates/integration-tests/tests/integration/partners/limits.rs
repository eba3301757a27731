//! The bounds on a backlog and on a topic, and the events that tell of them.

use super::{IMPATIENT, down, refusing};
use crate::lab::*;
use soapbox_protocol::ErrorCode;
use soapbox_protocol::broker::{EventKind, Publication};

#[tokio::test]
async fn a_backlog_is_cut_by_count_or_by_age_and_the_skips_are_counted() {
    let node = Node::tsunami().await;
    let short = node.subscribe("short", &["--max-backlog", "3"]).await;
    let fresh = node.subscribe("fresh", &["--expire-after", "1s"]).await;
    short.answer(down);
    fresh.answer(down);
    node.publish(1..=10).await;
    assert_eq!(node.subscriber_when("short", |it| it.pending == 3).await.skipped, 7);
    assert_eq!(node.subscriber_when("fresh", |it| it.pending == 0).await.skipped, 10);
    short.answer(|_| Reply::new(202, ""));
    node.steer("retry-now", "short").json().await;
    assert_eq!(node.subscriber_when("short", |it| it.pending == 0).await.acknowledged, 3);
    assert!(short.bulletins().ends_with(&[8, 9, 10]));
}

#[tokio::test]
async fn a_full_topic_names_who_holds_it_drops_nothing_owed_and_frees_itself() {
    let node = Node::tsunami().await;
    let alerts = node.alerts().await;
    node.command(&["topic", "update", TOPIC, "--max-size", "1MiB"]).json().await;
    let (coast, buoy) = (node.subscribe("coast", &[]).await, node.client("buoy").await);
    coast.answer(down);
    let publish = async |number| buoy.publish(&name(TOPIC), Publication::new(long_warning(number, 50_000))).await;
    let mut accepted = 0;
    let refusal = loop {
        match publish(accepted + 1).await {
            Ok(_) => accepted += 1,
            Err(refusal) => break refusal,
        }
        assert!(accepted < 21, "the topic holds more than its limit");
    };
    assert!(refusal.code == ErrorCode::Full && accepted > 15, "{refusal} after {accepted}");
    assert_mentions(&refusal.message, &[&format!("coast has {accepted} messages pending")]);
    for kind in [EventKind::TopicFilling, EventKind::TopicFull] {
        assert_eq!(alerts.event(kind).await.subscriber, Some(name("coast")));
    }

    coast.answer(|_| Reply::new(202, ""));
    node.steer("retry-now", "coast").json().await;
    // Three times the limit: the replay window gives way.
    for number in accepted + 1..=60 {
        node.subscriber_when("coast", |it| it.pending == 0).await;
        until("there is room", async || publish(number).await, Result::is_ok).await.unwrap();
    }
    node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!(first_arrivals(coast.bulletins()), Vec::from_iter(1..=60));
}

#[tokio::test]
async fn stored_bodies_go_when_their_messages_do() {
    let node = Node::tsunami().await;
    node.command(&["topic", "update", TOPIC, "--replay-window", "1s"]).json().await;
    let coast = node.subscribe("coast", &[]).await;
    coast.answer(down);
    node.client("buoy").await.publish(&name(TOPIC), Publication::new(long_warning(1, 3 << 20))).await.unwrap();
    assert!(node.topic().await.bytes > 3 << 20);
    node.steer("skip", "coast").json().await;
    until("the body is gone", async || node.topic().await, |topic| topic.bytes < 1 << 20).await;
}

#[tokio::test]
async fn an_alert_is_an_ordinary_subscriber_of_the_events() {
    let node = Node::tsunami().await;
    let (alerts, coast) = (node.alerts().await, node.subscribe("coast", &IMPATIENT).await);
    coast.answer(|_| Reply::new(503, fault("<b>away</b>".replace('<', "&lt;").as_str())));
    node.publish(1..=3).await;
    let failing = alerts.event(EventKind::SubscriberFailing).await;
    assert_eq!((failing.topic, failing.subscriber), (Some(name(TOPIC)), Some(name("coast"))));
    assert_mentions(&failing.text, &["<b>away</b>"]);

    coast.answer(refusing(&[2]));
    node.steer("retry-now", "coast").json().await;
    alerts.event(EventKind::SubscriberRecovered).await;
    assert_eq!(alerts.event(EventKind::DeadLetter).await.sequence, Some(2));
    node.subscriber_when("coast", |it| it.pending == 0).await;
    node.steer("pause", "coast").json().await;
    alerts.event(EventKind::SubscriberPaused).await;
    node.publish([4, 5]).await;
    node.steer("skip", "coast").args(&["--through", "5"]).json().await;
    assert_eq!(alerts.event(EventKind::MessagesSkipped).await.count, Some(2));
    assert_eq!(alerts.calls().len(), 5);
}

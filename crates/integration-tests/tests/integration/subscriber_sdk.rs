//! Receiving with the subscriber SDK.

use crate::lab::*;
use soapbox_provider_sdk::{Message, Provider};
use soapbox_subscriber_sdk::{ErrorCode, Failure, Subscriber};
use std::time::Duration;

#[tokio::test]
async fn a_handler_gets_each_message_with_what_names_it_in_its_own_format() {
    let node = Node::tsunami().await;
    let (xml, own) = (Inbox::start(&node, "xml").await, Inbox::start(&node, "buoy").await);
    let json = Inbox::start_with::<true>(&node, Subscriber::builder("json", TOPIC)).await;
    let buoy = Provider::connect(&node.nats_url, "buoy", TOPIC).await.unwrap();
    buoy.publish(Message::new(envelope(SOAP12, &warning(7))).with_id("b7").with_traceparent("00-1-2-01"))
        .await
        .unwrap();

    let seen = &xml.received(1).await[0];
    assert_eq!((&*seen.id, seen.sequence, &*seen.publisher, seen.attempt), ("b7", 1, "buoy", 1));
    assert_eq!((seen.traceparent.as_deref(), bulletin(&seen.body)), (Some("00-1-2-01"), 7));
    assert!(seen.body.starts_with("<Warning"), "{}", seen.body);
    assert!(json.received(1).await[0].body.starts_with(r#"{"bulletin":7,"#));
    assert_eq!(node.subscriber_when("buoy", |it| it.pending == 0).await.acknowledged, 0);
    assert_eq!(own.calls().len(), 0);
}

#[tokio::test]
async fn a_failure_acknowledges_what_came_before_it_and_the_rest_comes_again_in_order() {
    let node = Node::tsunami().await;
    node.command(&["subscriber", "add", TOPIC, "coast", "--retry-delay", "10ms"]).json().await;
    node.publish(1..=5).await;
    assert_mentions(&node.subscriber_when("coast", |it| it.failures > 0).await.last_error.unwrap(), &["no instance"]);
    let coast = Inbox::start(&node, "coast").await;
    coast.answer(|seen| match (seen.sequence, seen.attempt) {
        (3, 1) => (Duration::ZERO, Err(Failure::unavailable("no database"))),
        (3, 2) => (Duration::ZERO, Err(Failure::refuse("unknown coast"))),
        _ => ACKNOWLEDGE,
    });
    let done = node.subscriber_when("coast", |it| it.pending == 0).await;
    let calls: Vec<_> = coast.calls().iter().map(|seen| (seen.sequence, seen.attempt)).collect();
    assert_eq!(calls, [(1, 1), (2, 1), (3, 1), (3, 2), (3, 3), (4, 1), (5, 1)]);
    assert_eq!((done.acknowledged, done.failures), (5, 0));
    assert_mentions(&done.last_error.unwrap(), &["refused", "unknown coast"]);
}

#[tokio::test]
async fn a_slow_handler_is_not_taken_for_dead_and_delays_nobody() {
    let node = Node::tsunami().await;
    node.command(&["subscriber", "add", TOPIC, "slow", "--timeout", "1500ms"]).json().await;
    let (slow, fast) = (Inbox::start(&node, "slow").await, Inbox::start(&node, "fast").await);
    let stuck = Inbox::start(&node, "stuck").await;
    slow.answer(|seen| (Duration::from_secs(if seen.sequence == 1 { 4 } else { 0 }), Ok(())));
    stuck.answer(|_| (Duration::MAX, Ok(())));
    // Enough to push both off the shared subject.
    let buoy = Provider::connect(&node.nats_url, "buoy", TOPIC).await.unwrap();
    assert!(buoy.publish_all((1..=400).map(|number| long_warning(number, 10_000))).await.iter().all(Result::is_ok));
    fast.received(400).await;
    node.subscriber_when("slow", |it| it.pending == 0).await;
    assert_eq!((slow.bulletins(), fast.bulletins()), (Vec::from_iter(1..=400), Vec::from_iter(1..=400)));
    assert_eq!(stuck.bulletins(), [1]);
}

#[tokio::test]
async fn one_instance_is_active_and_a_standby_takes_over_from_a_stop_or_a_crash() {
    let node = Node::tsunami().await;
    let mut first = Inbox::start(&node, "coast").await;
    first.answer(|seen| (Duration::from_millis(if seen.sequence == 2 { 500 } else { 0 }), Ok(())));
    node.publish([1]).await;
    first.received(1).await;
    let second = Inbox::start(&node, "coast").await;
    node.publish([2]).await;
    first.received(2).await;
    first.stop().await;
    node.publish([3]).await;
    node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!((first.bulletins(), second.bulletins()), (vec![1, 2], vec![3]), "a polite stop repeats nothing");

    let third = Inbox::start(&node, "coast").await;
    second.answer(|_| (Duration::MAX, Ok(())));
    node.publish([4]).await;
    second.received(2).await;
    drop(second);
    let seen = &third.received(1).await[0];
    assert_eq!((seen.sequence, seen.attempt), (4, 2));
}

#[tokio::test]
async fn it_rides_through_restarts_of_the_node() {
    let mut node = Node::tsunami().await;
    let coast = Inbox::start(&node, "coast").await;
    coast.answer(|_| (Duration::from_millis(10), Ok(())));
    node.publish(1..=100).await;
    coast.received(5).await;
    assert!(node.terminate().await.success());
    node.restart().await;
    assert_eq!(node.subscriber_when("coast", |it| it.pending == 0).await.acknowledged, 100);
    assert_eq!(coast.bulletins(), Vec::from_iter(1..=100), "a polite stop repeats nothing");

    node.publish(101..=200).await;
    node.crash().await;
    node.restart().await;
    assert_eq!(node.subscriber_when("coast", |it| it.pending == 0).await.acknowledged, 200);
    assert_eq!(first_arrivals(coast.bulletins()), Vec::from_iter(1..=200));
}

#[tokio::test]
async fn a_message_larger_than_a_frame_or_a_nats_payload_arrives_whole() {
    let node = Node::tsunami().await;
    let coast = Inbox::start(&node, "coast").await;
    let messages = [long_warning(1, 400 << 10), long_warning(2, 900 << 10), long_warning(3, 3 << 20), warning(4)];
    let buoy = Provider::connect(&node.nats_url, "buoy", TOPIC).await.unwrap();
    assert!(buoy.publish_all(&messages).await.iter().all(Result::is_ok));
    assert!(coast.received(4).await.iter().map(|seen| &seen.body).eq(&messages));
}

#[tokio::test]
async fn it_ends_with_the_reason_when_it_has_no_place() {
    let node = Node::tsunami().await;
    let _endpoint = node.subscribe("soap", &[]).await;
    let (mut soap, mut removed) = (Inbox::start(&node, "soap").await, Inbox::start(&node, "removed").await);
    let mut orphan = Inbox::start(&node, "orphan").await;
    assert_eq!(soap.ended().await.unwrap_err().code, ErrorCode::Conflict);
    node.command(&["subscriber", "remove", TOPIC, "removed"]).json().await;
    assert_eq!(removed.ended().await.unwrap_err().code, ErrorCode::NotFound);
    node.command(&["topic", "remove", TOPIC]).json().await;
    assert_eq!(orphan.ended().await.unwrap_err().code, ErrorCode::UnknownTopic);
}

//! The modes in which a subscriber fetches a body: from its provider, or from the broker.

use crate::lab::*;
use futures_util::{FutureExt, StreamExt};
use soapbox_provider_sdk::{ErrorCode, Provider};
use soapbox_subscriber_sdk::{Failure, Handler, Message, Subscriber};

async fn pull_topic() -> (Node, Provider) {
    let node = Node::start().await;
    node.command(&["topic", "create", TOPIC, &example("tsunami.wsdl"), "--mode", "pull"]).json().await;
    let buoy = Provider::connect(&node.nats_url, "buoy", TOPIC).await.unwrap();
    (node, buoy)
}

#[tokio::test]
async fn in_pull_mode_each_subscriber_fetches_from_the_provider_and_the_broker_has_no_body() {
    let (node, buoy) = pull_topic().await;
    let inboxes = [Inbox::start(&node, "north").await, Inbox::start(&node, "south").await];
    let messages = [warning(1), long_warning(2, 1_500_000)];
    assert!(buoy.publish_all(&messages).await.iter().all(Result::is_ok));
    in_time("all is fetched", buoy.drain()).await.unwrap();
    for inbox in &inboxes {
        assert!(inbox.calls().iter().map(|seen| &seen.body).eq(&messages));
    }
    assert_eq!((buoy.served().requests, buoy.served().bytes), (2 * 3, 2 * messages.concat().len() as u64));
    assert!(node.topic().await.bytes < 10_000);

    let refusal = node.command(&["subscriber", "add", TOPIC, "soap", "--url", "http://127.0.0.1:1/"]).error().await;
    assert_mentions(&refusal.message, &["SDK", "pull mode"]);
}

#[tokio::test]
async fn a_provider_that_is_gone_is_a_visible_failure() {
    let (node, buoy) = pull_topic().await;
    node.command(&["subscriber", "add", TOPIC, "coast"]).json().await;
    buoy.publish(warning(1)).await.unwrap();
    drop(buoy);
    let coast = Inbox::start(&node, "coast").await;
    let gone = "cannot fetch message 1 from buoy";
    let stuck = node.subscriber_when("coast", |it| it.last_error.as_ref().is_some_and(|e| e.contains(gone))).await;
    assert_eq!((stuck.acknowledged, stuck.pending, coast.calls().len()), (0, 1, 0));
}

#[tokio::test]
async fn a_provider_with_no_room_refuses_rather_than_drop_what_is_owed() {
    let (node, _) = pull_topic().await;
    node.command(&["subscriber", "add", TOPIC, "coast"]).json().await;
    let builder = Provider::builder("buoy", TOPIC).hold_bytes(15_000).patience(std::time::Duration::from_secs(2));
    let buoy = builder.connect(&node.nats_url).await.unwrap();
    buoy.publish(long_warning(1, 10_000)).await.unwrap();
    assert_eq!(buoy.publish(long_warning(2, 10_000)).await.unwrap_err().code, ErrorCode::Full);
    let coast = Inbox::start(&node, "coast").await;
    coast.received(1).await;
    buoy.publish(long_warning(3, 10_000)).await.unwrap();
    coast.received(2).await;
    assert_eq!(coast.bulletins(), [1, 3]);
}

/// Acknowledges without asking for the body.
struct Skimmer;

impl Handler for Skimmer {
    async fn handle(&mut self, message: &Message<'_>) -> Result<(), Failure> {
        if message.size() > 100 { Ok(()) } else { Err(Failure::refuse("no size")) }
    }
}

#[tokio::test]
async fn in_hybrid_mode_only_a_large_body_that_the_handler_asks_for_is_fetched() {
    let node = Node::tsunami().await;
    let watcher = node.client("admin").await;
    let mut fetches = watcher.nats().subscribe("soapbox.v1.api.*.broker.fetch.>").await.unwrap();
    let show = soapbox_protocol::broker::ShowTopic::new(name(TOPIC));
    watcher.call(&show).await.unwrap();

    node.command(&["subscriber", "add", TOPIC, "by-flag", "--pull-above", "5KB"]).json().await;
    let by_flag = Inbox::start(&node, "by-flag").await;
    let json = Inbox::start_with::<true>(&node, Subscriber::builder("json", TOPIC).pull_above(5_000)).await;
    let skimmer = Subscriber::builder("skimmer", TOPIC).pull_above(5_000).connect(&node.nats_url).await.unwrap();
    let _skimmer = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(skimmer.run(Skimmer)));
    let messages = [warning(1), long_warning(2, 10_000), warning(3)];
    Provider::connect(&node.nats_url, "buoy", TOPIC).await.unwrap().publish_all(&messages).await;

    assert!(by_flag.received(3).await.iter().map(|seen| &seen.body).eq(&messages));
    assert!(json.received(3).await[1].body.starts_with(r#"{"bulletin":2,"#));
    node.subscriber_when("skimmer", |it| it.acknowledged == 3).await;
    watcher.call(&show).await.unwrap();
    let mut fetchers: Vec<_> =
        std::iter::from_fn(|| fetches.next().now_or_never()?).map(|it| it.subject.to_string()).collect();
    fetchers.sort();
    assert_eq!(fetchers, ["by-flag", "json"].map(|user| format!("soapbox.v1.api.{user}.broker.fetch.tsunami")));
}

#[tokio::test]
async fn a_refused_repeat_does_not_make_a_provider_drop_what_is_owed() {
    let (node, buoy) = pull_topic().await;
    node.command(&["subscriber", "add", TOPIC, "coast"]).json().await;
    let publish = |bulletin| buoy.publish(soapbox_provider_sdk::Message::new(warning(bulletin)).with_id("a"));
    publish(1).await.unwrap();
    assert_eq!(publish(2).await.unwrap_err().code, ErrorCode::BadRequest);
    node.command(&["publisher", "remove", TOPIC, "buoy"]).json().await;
    assert_eq!(publish(1).await.unwrap_err().code, ErrorCode::NotPublisher);
    let (drained, coast) = in_time("a drain", async { tokio::join!(buoy.drain(), Inbox::start(&node, "coast")) }).await;
    assert_eq!((drained, coast.bulletins()), (Ok(()), vec![1]));
}

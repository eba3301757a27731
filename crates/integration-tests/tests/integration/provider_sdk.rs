//! Publishing with the provider SDK.

use crate::lab::*;
use soapbox_provider_sdk::{ErrorCode, Message, Provider};
use std::time::Duration;

async fn provider(node: &Node, user: &str) -> Provider {
    Provider::connect(&node.nats_url, user, TOPIC).await.unwrap()
}

#[tokio::test]
async fn it_registers_itself_and_an_id_is_its_own() {
    let node = Node::tsunami().await;
    let (gauge, buoy) = (provider(&node, "gauge").await, provider(&node, "buoy").await);
    let mut receipts = Vec::new();
    for provider in [&gauge, &gauge, &buoy] {
        let receipt = provider.publish(Message::new(warning(1)).with_id("a1")).await.unwrap();
        receipts.push((receipt.sequence, receipt.duplicate));
    }
    assert_eq!(receipts, [(1, false), (1, true), (2, false)]);
}

#[tokio::test]
async fn errors_are_typed() {
    let node = Node::start_with(&["--max-message-size", "2MiB"]).await.with_tsunami().await;
    assert_eq!(Provider::connect(&node.nats_url, "buoy", "tides").await.unwrap_err().code, ErrorCode::UnknownTopic);
    let buoy = provider(&node, "buoy").await;
    let messages = [
        Message::new(warning(1).replace("7.4", "7,4")),
        Message::new("<Warning"),
        Message::new(warning(1)).with_id("a\r\nb"),
        Message::new(long_warning(1, 3 << 20)),
        Message::new(warning(1)),
    ];
    let outcomes = buoy.publish_all(messages).await;
    assert_mentions(&outcomes[0].as_ref().unwrap_err().message, &["line 1", "magnitude", "7,4"]);
    let codes: Vec<_> = outcomes.into_iter().map(|outcome| outcome.map(|it| it.sequence).map_err(|e| e.code)).collect();
    use ErrorCode::{BadRequest, InvalidMessage, TooLarge};
    assert_eq!(codes, [Err(InvalidMessage), Err(InvalidMessage), Err(BadRequest), Err(TooLarge), Ok(1)]);

    node.command(&["publisher", "remove", TOPIC, "buoy"]).json().await;
    assert_eq!(buoy.publish(warning(2)).await.unwrap_err().code, ErrorCode::NotPublisher);
    assert_eq!(node.topic().await.messages, 1);
}

#[tokio::test]
async fn repeats_in_the_middle_of_a_batch_disturb_nothing() {
    let node = Node::tsunami().await;
    let (buoy, coast) = (provider(&node, "buoy").await, Inbox::start(&node, "coast").await);
    let messages = (0..600_u64).map(|index| Message::new(warning(index / 2)).with_id(format!("{}", index / 2)));
    for (index, outcome) in (0..).zip(buoy.publish_all(messages).await) {
        let receipt = outcome.unwrap();
        assert_eq!((receipt.sequence, receipt.duplicate), (index / 2 + 1, index % 2 == 1));
    }
    coast.received(300).await;
    assert_eq!(coast.bulletins(), Vec::from_iter(0..300));
}

#[tokio::test]
async fn pipelined_messages_keep_each_providers_order_on_two_nodes() {
    let first = Node::tsunami().await;
    let _second = Node::on(&first.nats_url).await;
    let coast = Inbox::start(&first, "coast").await;
    let users = ["p0", "p1", "p2", "p3"];
    let publish = users.map(async |user| {
        let outcomes = provider(&first, user).await.publish_all((0..2_000).map(warning)).await;
        assert!(outcomes.iter().all(|outcome| outcome.as_ref().is_ok_and(|receipt| !receipt.duplicate)));
    });
    futures_util::future::join_all(publish).await;
    let calls = coast.received(8_000).await;
    for user in users {
        let theirs = calls.iter().filter(|call| call.publisher == user).map(|call| bulletin(&call.body));
        assert_eq!(theirs.collect::<Vec<_>>(), Vec::from_iter(0..2_000), "{user}");
    }
}

#[tokio::test]
async fn through_a_crash_every_message_is_stored_once_and_in_order() {
    let mut node = Node::tsunami().await;
    let (buoy, coast) = (provider(&node, "buoy").await, Inbox::start(&node, "coast").await);
    let mut pending = Vec::new();
    for bulletin in 1..=6_000 {
        pending.push(buoy.send(warning(bulletin)).await.unwrap());
        if bulletin == 3_000 {
            coast.received(1).await;
            node.crash().await;
        }
    }
    node.restart().await;
    for (sequence, receipt) in (1..).zip(pending) {
        assert_eq!(in_time("a receipt", receipt).await.unwrap().sequence, sequence);
    }
    node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!(first_arrivals(coast.bulletins()), Vec::from_iter(1..=6_000));
}

#[tokio::test]
async fn with_no_node_it_gives_up_when_its_patience_ends() {
    let nats = Nats::start().await;
    let mut node = Node::on(&nats.url).await.with_tsunami().await;
    let buoy = Provider::builder("buoy", TOPIC).patience(Duration::from_millis(200)).connect(&nats.url).await.unwrap();
    node.terminate().await;
    let outcomes = in_time("the errors", buoy.publish_all([1, 2].map(warning))).await;
    assert!(outcomes.iter().all(|outcome| outcome.as_ref().unwrap_err().code == ErrorCode::Unavailable));
}

#[tokio::test]
async fn a_password_in_the_url_is_sent_and_never_shown() {
    let (files, port) = (Files::new(), free_port().to_string());
    let _nats = bare_nats(&port, &["-js", "-sd", &files.path("store"), "--user", "ada", "--pass", "open@sesame"]).await;
    let node = Node::on(&format!("nats://ada:open%40sesame@127.0.0.1:{port}")).await.with_tsunami().await;
    assert_eq!(provider(&node, "buoy").await.publish(warning(1)).await.unwrap().sequence, 1);
    let error = Provider::connect(&format!("nats://ada:barley@127.0.0.1:{port}"), "buoy", TOPIC).await.unwrap_err();
    assert!(error.code == ErrorCode::Unauthorized && !error.message.contains("barley"), "{error}");
}

#[tokio::test]
async fn sending_again_with_a_gap_filled_keeps_the_order_of_what_is_new() {
    let node = Node::tsunami().await;
    let same = provider(&node, "buoy").await;
    for (base, again) in [(0, same.clone()), (4, provider(&node, "buoy").await)] {
        let message = |number: u64| Message::new(warning(number)).with_id(format!("{}", base + number));
        same.publish_all([1, 3].map(message)).await;
        let outcomes = again.publish_all([1, 2, 3, 4].map(message)).await;
        let sequences: Vec<_> = outcomes.into_iter().map(|outcome| outcome.unwrap().sequence - base).collect();
        assert_eq!(sequences, [1, 3, 2, 4]);
    }
}

#[tokio::test]
async fn a_small_message_limit_is_for_each_message_and_not_for_a_batch() {
    let node = Node::start_with(&["--max-message-size", "4KiB"]).await.with_tsunami().await;
    let buoy = provider(&node, "buoy").await;
    for validate in ["strict", "off"] {
        node.command(&["topic", "update", TOPIC, "--validate", validate]).json().await;
        let outcomes =
            buoy.publish_all((0..400).map(|index| long_warning(index, if index == 7 { 5_000 } else { 1_000 }))).await;
        let refused = (0..).zip(outcomes).filter_map(|(index, outcome)| Some((index, outcome.err()?.code)));
        assert_eq!(refused.collect::<Vec<_>>(), [(7, ErrorCode::TooLarge)]);
    }
}

//! What a topic's owner does when it, or the log under it, changes.

use crate::lab::*;
use futures_util::TryStreamExt;
use rustix::process::Signal;
use soapbox_protocol::broker::{AddSubscriber, ListSubscribers, Publication};

async fn jetstream(node: &Node) -> async_nats::jetstream::Context {
    async_nats::jetstream::new(async_nats::connect(&node.nats_url).await.unwrap())
}

async fn streams_of_the_topic(node: &Node) -> Vec<String> {
    let names: Vec<_> = jetstream(node).await.stream_names().try_collect().await.unwrap();
    names.into_iter().filter(|name| name.contains(TOPIC)).collect()
}

async fn log(node: &Node) -> async_nats::jetstream::stream::Stream {
    let name = streams_of_the_topic(node).await.into_iter().find(|name| name.starts_with("soapbox_log_v1_")).unwrap();
    jetstream(node).await.get_stream(name).await.unwrap()
}

#[tokio::test]
async fn another_node_takes_over_from_one_that_freezes_and_the_old_owner_does_no_harm() {
    let nats = Nats::start().await;
    let first = Node::on(&nats.url).await.with_tsunami().await;
    let (soap, sdk) = (first.subscribe("soap", &[]).await, Inbox::start(&first, "sdk").await);
    let second = Node::on(&nats.url).await;
    first.publish(1..=20).await;
    first.process.signal(Signal::STOP);
    // A frozen node is still in the queue group, so a request may have to be sent again.
    let publish = async |bulletin| {
        let client = second.client("buoy").await.with_timeout(std::time::Duration::from_millis(500));
        let mut publication = Publication::new(warning(bulletin));
        publication.id = Some(format!("{bulletin}").parse().unwrap());
        eventually("a receipt", async || client.publish(&name(TOPIC), publication.clone()).await.is_ok()).await;
    };
    publish(21).await;
    eventually("a new owner", async || soap.bulletins().contains(&21) && sdk.bulletins().contains(&21)).await;
    first.process.signal(Signal::CONT);
    first.publish(22..=40).await;
    for (user, bulletins) in [("soap", &(|| soap.bulletins()) as &dyn Fn() -> _), ("sdk", &|| sdk.bulletins())] {
        assert_eq!(second.subscriber_when(user, |it| it.pending == 0).await.acknowledged, 40, "{user}");
        assert_eq!(first_arrivals(bulletins()), Vec::from_iter(1..=40), "{user}");
    }
}

#[tokio::test]
async fn hundreds_of_cursors_survive_a_restart() {
    let mut node = Node::tsunami().await;
    let (admin, endpoint) = (node.client("admin").await, Endpoint::start().await);
    for index in 0..300 {
        let mut request = AddSubscriber::new(name(TOPIC), name(&format!("s{index:03}")));
        request.settings.url = (index % 2 == 0).then(|| endpoint.url.clone());
        admin.call(&request).await.unwrap();
    }
    node.publish([1, 2]).await;
    endpoint.received(300).await;
    node.terminate().await;
    node.restart().await;
    let subscribers = node.client("admin").await.list(ListSubscribers::new(name(TOPIC))).await.unwrap();
    let counts: Vec<_> = subscribers.iter().map(|it| (it.acknowledged, it.pending)).collect();
    assert_eq!((counts, endpoint.calls().len()), ([(2, 0), (0, 2)].repeat(150), 300));
}

#[tokio::test]
async fn the_log_is_purged_after_the_replay_window_but_never_of_what_is_owed() {
    let node = Node::tsunami().await;
    node.command(&["topic", "update", TOPIC, "--replay-window", "1ms"]).json().await;
    let coast = node.subscribe("coast", &["--retry-delay", "10ms"]).await;
    coast.answer(|call| Reply::new(if bulletin(call.text()) <= 3 { 202 } else { 503 }, ""));
    node.publish(1..=5).await;
    until("a purge", async || node.topic().await.messages, |kept| *kept <= 2).await;
    coast.answer(|_| Reply::new(202, ""));
    until("another", async || node.topic().await.messages, |kept| *kept == 0).await;

    let late = node.subscribe("late", &[]).await;
    node.publish([6]).await;
    node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!(first_arrivals(coast.bulletins()), [1, 2, 3, 4, 5, 6]);
    assert_eq!(bulletin(late.received(1).await[0].text()), 6);
}

#[tokio::test]
async fn a_cursor_moves_back_when_the_log_has_lost_its_end() {
    let nats = Nats::start().await;
    let mut node = Node::on(&nats.url).await.with_tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    node.publish(1..=4).await;
    let log = log(&node).await;
    let mut kept = Vec::new();
    for sequence in [1, 2] {
        kept.push(log.get_raw_message(sequence).await.unwrap());
    }
    coast.received(4).await;
    node.terminate().await;

    // As after a power cut: the cursor at 4 reached the disk, and messages 3 and 4 did not.
    let (jetstream, config) = (jetstream(&node).await, log.cached_info().config.clone());
    jetstream.delete_stream(&config.name).await.unwrap();
    jetstream.create_stream(config).await.unwrap();
    for message in kept {
        jetstream.publish(message.subject, message.payload).await.unwrap().await.unwrap();
    }
    node.restart().await;
    node.publish(5..=9).await;
    coast.received(9).await;
    assert_eq!(coast.bulletins(), Vec::from_iter(1..=9));
}

#[tokio::test]
async fn messages_that_an_operator_deletes_do_not_block_the_rest() {
    let mut node = Node::tsunami().await;
    node.command(&["subscriber", "add", TOPIC, "coast"]).json().await;
    node.publish(1..=6).await;
    // So that they are in the log alone, and not in memory.
    node.terminate().await;
    node.restart().await;
    let log = log(&node).await;
    log.purge().sequence(3).await.unwrap();
    log.delete_message(5).await.unwrap();
    let coast = Inbox::start(&node, "coast").await;
    assert_eq!(node.subscriber_when("coast", |it| it.pending == 0).await.acknowledged, 3);
    assert_eq!(coast.bulletins(), [3, 4, 6]);
}

#[tokio::test]
async fn a_removed_topic_leaves_nothing_to_one_of_the_same_name() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    node.publish([1]).await;
    coast.received(1).await;
    node.command(&["topic", "remove", TOPIC]).json().await;
    assert_eq!(streams_of_the_topic(&node).await, [""; 0]);

    let node = node.with_tsunami().await;
    let siren = node.subscribe("siren", &[]).await;
    node.publish([2]).await;
    assert_eq!(siren.received(1).await[0].header("soapbox-sequence"), Some("1"));
    assert_eq!((node.topic().await.subscribers, coast.bulletins()), (1, vec![1]));
}

#[tokio::test]
async fn a_full_store_refuses_messages_until_a_topic_is_removed() {
    let (files, port) = (Files::new(), free_port().to_string());
    let settings =
        files.write("nats.conf", format!("jetstream {{ store_dir: {:?}, max_file_store: 16MB }}", files.path("store")));
    let _nats = bare_nats(&port, &["-c", &settings]).await;
    let node = Node::on(&format!("nats://127.0.0.1:{port}")).await.with_tsunami().await;
    let buoy = node.client("buoy").await;
    let publish = async || buoy.publish(&name(TOPIC), Publication::new(long_warning(1, 200_000))).await;
    let refusal = until("a refusal", publish, Result::is_err).await.unwrap_err();
    assert_eq!(refusal.code, soapbox_protocol::ErrorCode::Full, "{refusal}");

    node.command(&["topic", "remove", TOPIC]).json().await;
    let node = node.with_tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    let publish = async || buoy.publish(&name(TOPIC), Publication::new(warning(2))).await;
    until("there is room", publish, Result::is_ok).await.unwrap();
    assert_eq!(bulletin(coast.received(1).await[0].text()), 2);
}

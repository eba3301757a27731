//! What NATS and the node must keep a user from, tried on the embedded server.

use super::*;
use async_nats::{ConnectOptions, Event, HeaderMap, Request};
use futures_util::{FutureExt, StreamExt};
use soapbox_protocol::{Client, broker::ListTopics};
use std::sync::{Arc, Mutex};

/// A user's own connection, with the errors that the server has sent on it.
struct Connection {
    client: Client,
    errors: Arc<Mutex<String>>,
}

impl Connection {
    async fn of(node: &Node, user: &str) -> Self {
        let errors = Arc::new(Mutex::new(String::new()));
        let heard = Arc::clone(&errors);
        let options = ConnectOptions::with_user_and_password(user.to_owned(), node.token(user));
        let options = options.custom_inbox_prefix(format!("_INBOX.{user}")).event_callback(move |event: Event| {
            *heard.lock().unwrap() += &event.to_string().to_lowercase();
            async {}
        });
        Self { client: Client::new(options.connect(&node.nats_url).await.unwrap(), name(user)), errors }
    }

    async fn is_refused(&self, what: &str, subject: &str) {
        let refusal = format!("permissions violation for {what} to \"{subject}\"").to_lowercase();
        until(&refusal, async || self.errors.lock().unwrap().clone(), |errors| errors.contains(&refusal)).await;
    }

    /// Once this ends, the server has acted on all that was sent before it.
    async fn round_trip(&self) {
        self.client.call(&ListTopics::new()).await.unwrap();
    }
}

#[tokio::test]
async fn nobody_speaks_or_acknowledges_as_another_or_reaches_what_is_the_nodes() {
    let node = guarded(&[]).await;
    let subjects = [
        "soapbox.v1.api.buoy.broker.publish.tsunami",
        "soapbox.v1.api.buoy.report.tsunami.1",
        "soapbox.v1.api.buoy.reply.a.1",
        "soapbox.v1.api.buoy.answer.a.1",
        "soapbox.v1.api.buoy.chunk.a",
        "soapbox.v1.api.buoy.to.coast.reply.a.1",
        "soapbox.v1.api.coast.to.buoy.pull.other.1",
        "soapbox.v1.push.coast.tsunami",
        "soapbox.v1.frames.coast.tsunami.1",
        "soapbox.v1.shared.tsunami.1",
        "soapbox.v1.call.buoy.flights.perform",
        "soapbox.v1.owner.admin.1.subscriber-remove",
        "soapbox.v1.permissions",
        "soapbox.v1.runner.coast.a",
        "soapbox.v1.journal.run.a",
        "soapbox.v1.silent",
        "soapbox.v1.peer.1",
        "_INBOX.buoy.a",
        "_INBOX.~node.a",
        "$JS.API.STREAM.NAMES",
        "$KV.soapbox_users_v1.coast",
        "$SRV.INFO",
        "$SYS.REQ.ACCOUNT.PING.CONNZ",
    ];
    for user in ["coast", "admin"] {
        let connection = Connection::of(&node, user).await;
        for subject in subjects {
            connection.client.nats().publish(subject, warning(1).into()).await.unwrap();
            connection.is_refused("publish", subject).await;
        }
    }
    assert_eq!(node.topic().await.messages, 0);
}

#[tokio::test]
async fn nobody_hears_what_is_for_another_or_stands_in_for_a_node() {
    let node = guarded(&[]).await;
    let buoy = Connection::of(&node, "buoy").await;
    let subjects = [
        ">",
        "_INBOX.>",
        "_INBOX.*.>",
        "_INBOX.coast.>",
        "_INBOX.~node.>",
        "soapbox.v1.api.>",
        "soapbox.v1.api.*.broker.publish.*",
        "soapbox.v1.api.*.to.coast.>",
        "soapbox.v1.api.*.to.*.>",
        "soapbox.v1.push.coast.tsunami",
        "soapbox.v1.frames.*.tsunami.*",
        "soapbox.v1.call.coast.>",
        "soapbox.v1.shared.tsunami.*",
        "soapbox.v1.shared.*.*",
        "soapbox.v1.api.coast.answer.>",
        "soapbox.v1.runner.buoy.*",
        "soapbox.v1.journal.>",
        "soapbox.v1.peer.*",
        "$KV.>",
        "$JS.>",
    ];
    for subject in subjects {
        let _listening = buoy.client.nats().subscribe(subject).await.unwrap();
        buoy.is_refused("subscription", subject).await;
    }
    let subject = "soapbox.v1.api.*.broker.user-add";
    let _listening = buoy.client.nats().queue_subscribe(subject, "q".to_owned()).await.unwrap();
    buoy.is_refused("subscription", subject).await;
}

#[tokio::test]
async fn the_shared_subject_is_heard_only_while_the_subscription_lasts() {
    let node = guarded(&[]).await;
    let (coast, subject) = (Connection::of(&node, "coast").await, "soapbox.v1.shared.tsunami.*");
    for removal in [&["subscriber", "remove", TOPIC, "coast"][..], &["topic", "remove", TOPIC]] {
        node.command(&["subscriber", "add", TOPIC, "coast"]).json().await;
        coast.errors.lock().unwrap().clear();
        let mut frames = coast.client.nats().subscribe(subject).await.unwrap();
        coast.round_trip().await;
        let nodes = Client::connect(&nodes_url(&node), name("admin")).await.unwrap();
        nodes.nats().publish("soapbox.v1.shared.tsunami.1", "before".into()).await.unwrap();
        assert_eq!(in_time("a frame", frames.next()).await.unwrap().payload, "before");

        node.command(removal).json().await;
        nodes.nats().publish("soapbox.v1.shared.tsunami.1", "after".into()).await.unwrap();
        nodes.call(&ListTopics::new()).await.unwrap();
        coast.round_trip().await;
        assert!(frames.next().now_or_never().is_none());
    }
}

#[tokio::test]
async fn a_reply_cannot_be_steered_to_a_subject_that_is_not_the_askers() {
    let node = guarded(&[]).await;
    let (buoy, nodes) = (node.client("buoy").await, Client::connect(&nodes_url(&node), name("admin")).await.unwrap());
    let targets = ["_INBOX.coast.a", "_INBOX.buoys.a", "soapbox.v1.push.coast.tsunami", "$JS.API.STREAM.PURGE.none"];
    let mut watched = futures_util::stream::SelectAll::new();
    for target in targets {
        watched.push(nodes.nats().subscribe(target).await.unwrap());
    }
    nodes.call(&ListTopics::new()).await.unwrap();

    let publish = "soapbox.v1.api.buoy.broker.publish.tsunami";
    for target in targets {
        buoy.nats().publish_with_reply(publish, target, warning(1).into()).await.unwrap();
        // The same at the second chunk of a body, after a first that was in order.
        let (message, mut headers) = (bytes::Bytes::from(warning(2)), HeaderMap::new());
        headers.insert("Soapbox-Length", message.len().to_string());
        let first = buoy.nats().send_request(publish, Request::new().headers(headers).payload(message.slice(..9)));
        let rest = first.await.unwrap().headers.unwrap().get("Soapbox-Continue").unwrap().to_string();
        buoy.nats().publish_with_reply(rest, target, message.slice(9..)).await.unwrap();
    }
    node.publish([3]).await;
    assert_eq!(node.topic().await.messages, 1);
    nodes.call(&ListTopics::new()).await.unwrap();
    assert!(watched.next().now_or_never().is_none());
    assert_eq!(node.process.stderr().matches("its reply subject is not under _INBOX.buoy").count(), targets.len());
}

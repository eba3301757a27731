//! Every way of delivering, with each party signed in as themselves.

use super::*;
use futures_util::StreamExt;
use soapbox_protocol::broker::{ListTopics, ShowTopic};
use soapbox_protocol::{Client, ErrorCode, adaff::ListRuns, registry::ListServices};
use soapbox_provider_sdk::Provider;
use soapbox_subscriber_sdk::Subscriber;

async fn provider(node: &Node) -> Provider {
    Provider::builder("buoy", TOPIC).token(&node.token("buoy")).connect(&node.nats_url).await.unwrap()
}

#[tokio::test]
async fn frames_on_the_shared_subject_hybrid_and_plain_requests_all_arrive() {
    let node = guarded(&[]).await;
    enrol(&node, "north", &[]).await;
    enrol(&node, "hybrid", &["--pull-above", "1KB"]).await;
    enrol(&node, "plain", &["--format", "json"]).await;
    let inboxes =
        futures_util::future::join_all(["coast", "north", "hybrid"].map(|user| Inbox::start(&node, user))).await;
    let (plain, coast) = (node.client("plain").await, node.client("coast").await);
    let mut requests = plain.nats().subscribe("soapbox.v1.push.plain.tsunami").await.unwrap();
    let mut shared = coast.nats().subscribe("soapbox.v1.shared.tsunami.*").await.unwrap();
    for client in [&plain, &coast] {
        client.call(&ListTopics::new()).await.unwrap();
    }

    let buoy = provider(&node).await;
    let messages = [warning(1), warning(2), long_warning(3, 5_000), long_warning(4, 1_500_000)];
    for (index, message) in messages.iter().enumerate() {
        buoy.publish(message).await.unwrap();
        for inbox in &inboxes {
            assert!(inbox.received(index + 1).await[index].body == *message);
        }
    }
    in_time("a frame on the shared subject", shared.next()).await.unwrap();
    let request = in_time("a request", requests.next()).await.unwrap();
    plain.nats().publish(request.reply.unwrap(), "".into()).await.unwrap();
    node.subscriber_when("plain", |it| it.acknowledged == 1).await;
}

#[tokio::test]
async fn in_pull_mode_a_subscriber_fetches_from_the_provider() {
    let node = Node::start_with(&["--auth"]).await;
    node.command(&["topic", "create", TOPIC, &example("tsunami.wsdl"), "--mode", "pull"]).json().await;
    node.command(&["publisher", "add", TOPIC, "buoy"]).json().await;
    node.add_user("buoy").await;
    enrol(&node, "coast", &[]).await;
    let (coast, buoy) = (Inbox::start(&node, "coast").await, provider(&node).await);
    let messages = [warning(1), long_warning(2, 1_500_000)];
    let nodes = Client::connect(&nodes_url(&node), name("admin")).await.unwrap();
    let mut pulls = nodes.nats().subscribe("soapbox.v1.api.coast.to.buoy.pull.>").await.unwrap();
    nodes.call(&ListTopics::new()).await.unwrap();
    assert!(buoy.publish_all(&messages).await.iter().all(Result::is_ok));
    in_time("all is fetched", buoy.drain()).await.unwrap();
    assert!(coast.calls().iter().map(|seen| &seen.body).eq(&messages));

    // The provider will not be made to publish, with its own rights, where the asker likes.
    let (pull, asker) = (pulls.next().await.unwrap(), node.client("coast").await);
    let mut said = nodes.nats().subscribe("soapbox.v1.api.buoy.>").await.unwrap();
    nodes.call(&ListTopics::new()).await.unwrap();
    let proper = "soapbox.v1.api.buoy.to.coast.reply.a";
    for reply in ["soapbox.v1.api.buoy.broker.publish.tsunami", proper] {
        asker.nats().publish_with_reply(pull.subject.clone(), reply, pull.payload.clone()).await.unwrap();
    }
    assert_eq!(in_time("the provider answers", said.next()).await.unwrap().subject.as_str(), proper);
}

#[tokio::test]
async fn an_sdk_cannot_enrol_itself() {
    let node = guarded(&[]).await;
    let refusal =
        Provider::builder("coast", TOPIC).token(&node.token("coast")).connect(&node.nats_url).await.unwrap_err();
    assert_mentions(&refusal.message, &["soapbox publisher add tsunami coast"]);
    let builder = Subscriber::builder("buoy", TOPIC).token(&node.token("buoy"));
    assert!(!format!("{builder:?}").contains(&node.token("buoy")));
    assert_eq!(builder.connect(&node.nats_url).await.unwrap_err().code, ErrorCode::Forbidden);

    let mut coast = Inbox::start(&node, "coast").await;
    node.command(&["subscriber", "remove", TOPIC, "coast"]).json().await;
    assert_eq!(coast.ended().await.unwrap_err().code, ErrorCode::Forbidden);
}

#[tokio::test]
async fn adding_users_disturbs_no_delivery_and_no_request() {
    let node = guarded(&["--allow-network", "127.0.0.0/8"]).await;
    let (coast, endpoint, buoy) =
        (Inbox::start(&node, "coast").await, node.subscribe("port", &[]).await, provider(&node).await);
    let is_adding = std::cell::Cell::new(true);
    let add = async {
        for number in 0..40 {
            node.add_user(&format!("user{number}")).await;
        }
        is_adding.set(false);
    };
    let publish = async {
        let mut sent = 0;
        while is_adding.get() {
            sent += 1;
            buoy.publish(warning(sent)).await.unwrap();
        }
        sent
    };
    let (admin, buoy) = (node.client("admin").await, node.client("buoy").await);
    let ask = async {
        while is_adding.get() {
            admin.call(&ShowTopic::new(name(TOPIC))).await.unwrap();
            admin.call(&ListServices::new()).await.unwrap();
            buoy.call(&ListRuns::new()).await.unwrap();
        }
    };
    let create = async {
        while is_adding.get() {
            node.command(&["topic", "create", "other", &example("tsunami.wsdl")]).json().await;
            node.command(&["topic", "remove", "other"]).json().await;
        }
    };
    let ((), sent, (), ()) = tokio::join!(add, publish, ask, create);
    for user in ["coast", "port"] {
        assert_eq!(node.subscriber_when(user, |it| it.acknowledged == sent).await.last_error, None);
    }
    assert!(coast.bulletins().into_iter().eq(1..=sent) && endpoint.bulletins().into_iter().eq(1..=sent));
}

#[tokio::test]
async fn a_private_address_is_called_only_where_the_operator_allows() {
    let mut node = guarded(&[]).await;
    let endpoint = Endpoint::start().await;
    let refusal = node.command(&["subscriber", "add", TOPIC, "port", "--url", &endpoint.url]).error().await;
    assert_mentions(&refusal.message, &["127.0.0.1", "--allow-network"]);
    node.command(&["subscriber", "add", TOPIC, "port", "--url", &endpoint.url.replace("127.0.0.1", "localhost")])
        .json()
        .await;
    node.publish([1]).await;
    let failing = node.subscriber_when("port", |it| it.last_error.is_some()).await;
    assert_mentions(&failing.last_error.unwrap(), &["--allow-network"]);
    assert!(endpoint.calls().is_empty());

    node.terminate().await;
    node.restart_with("--allow-network=127.0.0.1").await;
    endpoint.received(1).await;
}

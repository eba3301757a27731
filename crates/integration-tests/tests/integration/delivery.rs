//! Calling subscribers over HTTP and with plain NATS requests.

use crate::lab::*;
use futures_util::StreamExt;
use soapbox_protocol::ErrorCode;
use soapbox_protocol::broker::{AddSubscriber, Publication};
use std::time::Duration;

const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

#[tokio::test]
async fn each_format_has_its_own_body_and_headers() {
    let node = Node::tsunami().await;
    let mut endpoints = Vec::new();
    for format in ["soap11", "soap12", "xml", "json"] {
        endpoints.push(node.subscribe(format, &["--format", format]).await);
    }
    let packed = node.subscribe("packed", &["--gzip"]).await;
    let mut publication = Publication::new(warning(7));
    (publication.id, publication.traceparent) = (Some("b 7".parse().unwrap()), Some(TRACEPARENT.to_owned()));
    node.client("buoy").await.publish(&name(TOPIC), publication).await.unwrap();

    let action = "\"urn:soapbox:example:tsunami/Warn\"";
    let expected = [
        ("text/xml; charset=utf-8".to_owned(), Some(action), SOAP11),
        (format!("application/soap+xml; charset=utf-8; action={action}"), None, SOAP12),
        ("application/xml; charset=utf-8".to_owned(), None, &warning(7)),
        ("application/json".to_owned(), None, r#"{"bulletin":7,"coast":"Andaman","magnitude":7.4"#),
    ];
    for (endpoint, (content_type, soap_action, part)) in endpoints.iter().zip(expected) {
        let call = &endpoint.received(1).await[0];
        assert_eq!((call.header("content-type"), call.header("soapaction")), (Some(&*content_type), soap_action));
        assert_mentions(call.text(), &[part]);
        let labels = ["soapbox-id", "soapbox-sequence", "soapbox-publisher", "soapbox-attempt", "traceparent"];
        assert_eq!(labels.map(|label| call.header(label).unwrap()), ["b 7", "1", "buoy", "1", TRACEPARENT]);
    }
    let call = &packed.received(1).await[0];
    assert_eq!(call.header("content-encoding"), Some("gzip"));
    assert_eq!(gunzip(&call.body), endpoints[0].calls()[0].text());
}

#[tokio::test]
async fn only_the_soap_headers_that_the_topic_names_travel_on() {
    let node = Node::tsunami().await;
    let keep = |header| node.command(&["topic", "update", TOPIC, "--keep-header", header]);
    assert_mentions(&keep("x:Drill").error().await.message, &["prefix"]);
    keep("{urn:x}Drill").json().await;
    let coast = node.subscribe("coast", &[]).await;
    let headers =
        "<s:Header><Drill xmlns='urn:x'>yes</Drill><Password xmlns='urn:x'>secret</Password></s:Header><s:Body>";
    let message = envelope(SOAP11, &warning(1)).replace("<s:Body>", headers);
    node.client("buoy").await.publish(&name(TOPIC), Publication::new(message)).await.unwrap();
    let call = &coast.received(1).await[0];
    assert!(call.text().contains(">yes</Drill>") && !call.text().contains("secret"), "{}", call.text());
}

#[tokio::test]
async fn a_subscriber_gets_what_others_publish_after_it_was_added() {
    let node = Node::tsunami().await;
    node.publish([1]).await;
    let (buoy, coast) = (node.subscribe("buoy", &[]).await, node.subscribe("coast", &[]).await);
    node.client("admin").await.publish(&name(TOPIC), Publication::new(warning(2))).await.unwrap();
    node.publish([3]).await;
    assert_eq!(node.subscriber_when("buoy", |it| it.pending == 0).await.acknowledged, 1);
    assert_eq!(node.subscriber_when("coast", |it| it.pending == 0).await.acknowledged, 2);
    assert_eq!((buoy.bulletins(), coast.bulletins()), (vec![2], vec![2, 3]));
}

#[tokio::test]
async fn dead_and_hanging_subscribers_delay_nobody_and_catch_up_in_order() {
    let (node, port) = (Node::tsunami().await, free_port());
    let url = format!("http://127.0.0.1:{port}");
    node.command(&["subscriber", "add", TOPIC, "dead", "--url", &url, "--retry-delay", "10ms"]).json().await;
    let (hanging, healthy) =
        (node.subscribe("hanging", &["--timeout", "1h"]).await, node.subscribe("healthy", &[]).await);
    hanging.answer(|_| Reply::new(202, "").after(Duration::MAX));
    node.publish(1..=100).await;
    healthy.received(100).await;
    assert_eq!((hanging.bulletins(), healthy.bulletins()), (vec![1], Vec::from_iter(1..=100)));

    let dead = node.subscriber_when("dead", |it| it.failures > 1).await;
    assert_eq!((dead.pending, dead.acknowledged), (100, 0));
    assert_mentions(&dead.last_error.unwrap(), &["refused"]);
    let back = Endpoint::at(port).await;
    assert_eq!(node.subscriber_when("dead", |it| it.pending == 0).await.failures, 0);
    assert_eq!(back.bulletins(), Vec::from_iter(1..=100));
}

#[tokio::test]
async fn nothing_but_a_plain_success_acknowledges() {
    let node = Node::tsunami().await;
    let (coast, elsewhere) =
        (node.subscribe("coast", &["--retry-delay", "1ms", "--timeout", "1s"]).await, Endpoint::start().await);
    let replies = [
        (Reply::new(200, fault("database\nlocked")), "database"),
        (Reply::new(500, ""), "HTTP 500"),
        (Reply::new(307, "").header("location", &elsewhere.url), "not followed"),
        (Reply::new(202, "").after(Duration::MAX), "within 1s"),
    ];
    for (done, (reply, reason)) in (0..).zip(replies) {
        coast.answer(move |_| reply.clone());
        node.publish([done]).await;
        let explained =
            |it: &soapbox_protocol::broker::Subscriber| it.last_error.as_ref().is_some_and(|e| e.contains(reason));
        let failing = node.subscriber_when("coast", explained).await;
        assert_eq!((failing.acknowledged, failing.pending), (done, 1));
        coast.answer(|_| Reply::new(200, "<html>thanks</html>"));
        node.subscriber_when("coast", |it| it.acknowledged == done + 1).await;
        assert_ne!(coast.calls().last().unwrap().header("soapbox-attempt"), Some("1"));
    }
    assert_eq!(elsewhere.calls().len(), 0);
}

#[tokio::test]
async fn adding_again_changes_the_url_and_keeps_the_backlog_but_removing_forgets_it() {
    let node = Node::tsunami().await;
    let old = node.subscribe("coast", &[]).await;
    old.answer(|_| Reply::new(503, "").header("retry-after", "3000"));
    node.publish([1, 2]).await;
    old.received(1).await;
    let new = node.subscribe("coast", &[]).await;
    node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!((old.bulletins(), new.bulletins()), (vec![1], vec![1, 2]));

    node.command(&["subscriber", "remove", TOPIC, "coast"]).json().await;
    node.publish([3]).await;
    let again = node.subscribe("coast", &[]).await;
    node.publish([4]).await;
    assert_eq!(node.subscriber_when("coast", |it| it.pending == 0).await.acknowledged, 1);
    assert_eq!((new.bulletins(), again.bulletins()), (vec![1, 2], vec![4]));
}

#[tokio::test]
async fn a_plain_nats_subscriber_acknowledges_with_any_reply_but_an_error() {
    let node = Node::tsunami().await;
    node.command(&["subscriber", "add", TOPIC, "coast", "--format", "json", "--retry-delay", "10ms"]).json().await;
    node.publish([1]).await;
    let silent = node.subscriber_when("coast", |it| it.failures > 0).await;
    assert_mentions(&silent.last_error.unwrap(), &["nobody listens on soapbox.v1.push.coast.tsunami"]);

    let nats = async_nats::connect(&node.nats_url).await.unwrap();
    let mut pushes = nats.subscribe("soapbox.v1.push.coast.tsunami").await.unwrap();
    let push = in_time("a push", pushes.next()).await.unwrap();
    assert_eq!(bulletin(str::from_utf8(&push.payload).unwrap()), 1);
    assert_eq!(push.headers.unwrap().get("Soapbox-Sequence").unwrap().as_str(), "1");
    let mut error = async_nats::HeaderMap::new();
    error.insert("Nats-Service-Error", "siren is busy");
    nats.publish_with_headers(push.reply.unwrap(), error, "".into()).await.unwrap();

    let reply = in_time("the push again", pushes.next()).await.unwrap().reply.unwrap();
    assert!(reply.starts_with("soapbox.v1.api.coast."), "it answers under its own name, not on {reply}");
    nats.publish(reply, "".into()).await.unwrap();
    assert_eq!(node.subscriber_when("coast", |it| it.acknowledged == 1).await.last_error.unwrap(), "siren is busy");

    node.client("buoy").await.publish(&name(TOPIC), Publication::new(long_warning(2, 2 << 20))).await.unwrap();
    let blocked = node.subscriber_when("coast", |it| it.failures > 0).await;
    assert_mentions(&blocked.last_error.unwrap(), &["message 2", "--url"]);
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused() {
    let node = Node::tsunami().await;
    let admin = node.client("admin").await;
    let cases: [(fn(&mut AddSubscriber), _); 5] = [
        (|it| it.settings.url = Some("ftp://127.0.0.1/".to_owned()), "http://"),
        (|it| it.settings.gzip = true, "--gzip"),
        (
            |it| (it.settings.url, it.settings.pull_above) = (Some("http://127.0.0.1:1/".to_owned()), Some(1)),
            "--pull-above",
        ),
        (|it| it.settings.timeout = Some(Duration::ZERO), "--timeout"),
        (|it| it.settings.retry_delay = Some(Duration::from_secs(1 << 40)), "--retry-delay"),
    ];
    for (edit, part) in cases {
        let mut request = AddSubscriber::new(name(TOPIC), name("coast"));
        edit(&mut request);
        let error = admin.call(&request).await.unwrap_err();
        assert_eq!(error.code, ErrorCode::BadRequest);
        assert_mentions(&error.message, &[part]);
    }
}

#[tokio::test]
async fn adding_again_with_the_same_settings_repeats_no_call() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    coast.answer(|_| Reply::new(202, "").after(Duration::from_secs(2)));
    node.publish([1]).await;
    coast.received(1).await;
    node.command(&["subscriber", "add", TOPIC, "coast", "--url", &coast.url]).json().await;
    node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!(coast.bulletins(), [1]);
}

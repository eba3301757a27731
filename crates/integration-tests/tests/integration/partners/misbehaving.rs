//! Endpoints that behave as badly as HTTP allows.

use super::IMPATIENT;
use crate::lab::*;
use axum::body::Body;
use futures_util::stream;
use std::{convert::Infallible, time::Duration};
use tokio_util::task::AbortOnDropHandle;

/// A body with no end: `piece` after each `pause`.
fn without_end(piece: &'static [u8], pause: Duration) -> Body {
    Body::from_stream(stream::unfold((), move |()| async move {
        tokio::time::sleep(pause).await;
        Some((Ok::<_, Infallible>(piece), ()))
    }))
}

#[tokio::test]
async fn those_that_hang_drip_never_end_or_often_fail_hold_up_nobody_else() {
    let (node, listener) = (Node::tsunami().await, tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let address = listener.local_addr().unwrap();
    let routes = axum::Router::new()
        .route("/hang", axum::routing::post(std::future::pending::<()>))
        .route("/drip", axum::routing::post(async || without_end(b" ", Duration::from_millis(50))))
        .route("/flood", axum::routing::post(async || without_end(&[b'x'; 16 << 10], Duration::ZERO)));
    let _server = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()));
    for (user, timeout) in [("hang", "500ms"), ("drip", "500ms"), ("flood", "30s")] {
        let url = format!("http://{address}/{user}");
        node.steer("add", user).args(&["--url", &url, "--timeout", timeout]).args(&IMPATIENT).json().await;
    }
    let (tenth, healthy) = (node.subscribe("tenth", &IMPATIENT).await, node.subscribe("healthy", &[]).await);
    tenth.answer(|call| Reply::new(if bulletin(call.text()).is_multiple_of(10) { 500 } else { 202 }, ""));
    node.publish(1..=100).await;

    node.subscriber_when("healthy", |it| it.acknowledged == 100).await;
    assert_eq!(healthy.bulletins(), Vec::from_iter(1..=100));
    for user in ["hang", "drip"] {
        let stuck = node.subscriber_when(user, |it| it.failures > 2).await;
        assert_eq!((stuck.pending, stuck.dead_letters), (100, 0), "{user}");
        assert_mentions(&stuck.last_error.unwrap(), &["within 500ms"]);
    }
    // What is read of its reply is a 200 with no Fault.
    node.subscriber_when("flood", |it| it.acknowledged == 100).await;
    let tenth = node.subscriber_when("tenth", |it| it.pending == 0).await;
    assert_eq!((tenth.acknowledged, tenth.dead_letters), (90, 10));
}

#[tokio::test]
async fn the_backlog_benchmark_is_whole() {
    let report = soapbox(&["bench", "backlog", "--quick", "--messages", "2000"]).json().await;
    let figure = |name| report["figures"][name].as_f64().unwrap();
    assert_eq!([figure("backlog"), figure("lost")], [2_000., 0.]);
    assert!(figure("memory_growth") >= 1. && figure("healthy_beside_bad_vs_alone") > 0.);
}

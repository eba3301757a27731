//! Nodes that start at the same moment, and so make the same streams at once.

use super::*;
use async_nats::jetstream::stream::Config;
use futures_util::future::join_all;
use soapbox_platform::Platform;

fn config(name: &str, subject: &str) -> Config {
    Config { name: name.into(), subjects: vec![subject.into()], ..Config::default() }
}

/// 2.9 refuses about one such request in 500, hence so many.
#[tokio::test]
async fn a_stream_that_many_nodes_make_at_once_is_there_for_each() {
    let nats = Nats::start().await;
    let nodes = join_all((0..8).map(async |_| Platform::connect(&nats.url, 1).await.unwrap())).await;
    for round in 0..400 {
        let name = format!("contested-{round}");
        for outcome in join_all(nodes.iter().map(|node| node.ensure_stream(config(&name, &name)))).await {
            outcome.unwrap();
        }
    }
}

#[tokio::test]
async fn a_strangers_stream_on_our_subjects_is_not_taken_for_ours() {
    let nats = Nats::start().await;
    jetstream(&nats.url).await.create_stream(config("theirs", "$KV.soapbox_leases_v1.>")).await.unwrap();
    assert_mentions(&serve_on(&nats.url).error().await.message, &["KV_soapbox_leases_v1", "subjects overlap"]);
}

/// While one node's request is making a stream, the server tells the others that it exists before it listens.
#[tokio::test]
async fn a_node_waits_for_a_stream_that_does_not_listen_yet() {
    let nats = Nats::start().await;
    let (jetstream, leases) = (jetstream(&nats.url).await, "KV_soapbox_leases_v1");
    let on = |subject| Config { max_messages_per_subject: 1, ..config(leases, subject) };
    jetstream.create_stream(on("elsewhere")).await.unwrap();
    let node = serve_on(&nats.url).spawn();
    until("the node has tried", async || node.stderr(), |log| log.contains("begins again")).await;

    jetstream.update_stream(on("$KV.soapbox_leases_v1.>")).await.unwrap();
    until("the node serves", async || node.stderr(), |log| log.contains("INFO ready")).await;
    assert_eq!(soapbox(&["status"]).env("NATS_URL", &nats.url).json().await["nodes"].as_array().unwrap().len(), 1);
}

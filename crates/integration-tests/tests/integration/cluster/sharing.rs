//! Nodes and servers as processes on loopback: who owns what, and what an operator is told.

use super::load::Load;
use super::*;
use rustix::process::Signal;
use std::collections::BTreeMap;

const TOPICS: usize = 24;

/// The node of each topic and of each group's link, by its HTTP address.
fn owners(status: &Status) -> BTreeMap<String, &str> {
    let owned = status.nodes.iter().flat_map(|node| node.topics.iter().chain(&node.groups).map(move |it| (it, node)));
    let ours = owned.filter(|(name, _)| name.as_str().starts_with("our-"));
    ours.map(|(name, node)| (name.to_string(), node.http.as_str())).collect()
}

/// Waits until all has an owner among that many nodes, and each of those has a share.
async fn shared_by(admin: &Client, nodes: usize) -> Status {
    status_when(admin, "the work is shared", |status| {
        let owners = owners(status);
        let has_a_share = |http: &str| owners.values().any(|owner| *owner == http);
        owners.len() == TOPICS + 1 && status.nodes.len() == nodes && status.nodes.iter().all(|it| has_a_share(&it.http))
    })
    .await
}

async fn three_and_three() -> (Vec<Operators>, Vec<Node>, String) {
    let servers = Operators::three("", "").await;
    let url = Vec::from_iter(servers.iter().map(|server| server.url.as_str())).join(",");
    let mut nodes = Vec::new();
    for _ in &servers {
        nodes.push(Node::on_with(&url, &["--replicas", "3"]).await);
    }
    (servers, nodes, url)
}

#[tokio::test]
async fn topics_and_links_move_when_a_node_joins_stops_or_dies() {
    let (nats, link) = (Nats::start().await, Nats::start().await);
    let mut first = Node::on(&nats.url).await;
    for number in 0..TOPICS {
        first.run(&format!("topic create our-{number} {}", example("tsunami.wsdl"))).await;
    }
    first.run(&format!("group create our-partners --link {}", link.url)).await;
    let admin = first.client("admin").await;
    shared_by(&admin, 1).await;

    let (mut second, third) = (Node::on(&nats.url).await, Node::on(&nats.url).await);
    shared_by(&admin, 3).await;
    let table = third.command(&["status", "--streams"]).text().await;
    assert_mentions(&table, &[&first.url(""), &second.url(""), "our-partners", "our-23", "KV_soapbox_topics_v1"]);

    assert!(first.terminate().await.success());
    shared_by(&admin, 2).await;
    second.kill().await;
    let status = shared_by(&admin, 1).await;
    assert!(owners(&status).values().all(|owner| *owner == third.url("")));
}

#[tokio::test]
async fn status_names_a_lost_server_and_without_a_majority_no_node_is_ready() {
    let (mut servers, mut nodes, _) = three_and_three().await;
    let admin = Client::connect(&servers[0].url, name("admin")).await.unwrap();
    let status = all_is_well(&admin, 3).await;
    assert!(status.streams.iter().all(|stream| stream.replicas == 3 && stream.leader.is_some()), "{status:?}");
    assert_eq!(nodes[0].process.stderr().contains("use 2.10.23 or later"), nats_is_2_9().await);

    servers[2].end_with(Signal::KILL).await;
    status_when(&admin, "the server is missed", |status| status.problems.iter().any(|it| it.contains("n2"))).await;
    // A node can start while a server is away.
    nodes[0].kill().await;
    nodes[0].restart().await;
    let check = || soapbox(&["status", "--check", "--nats-url", &servers[0].url]).error();
    until("the check fails", async || check().await.message, |why| why.contains("n2")).await;

    servers[1].end_with(Signal::KILL).await;
    for node in &nodes {
        until("it is not ready", async || node.get("/readyz").send().await.status, |status| *status == 503).await;
        node.get("/healthz").send().await.with_status(200);
    }

    servers[1].restart().await;
    servers[2].restart().await;
    for node in &mut nodes {
        node.ready().await;
    }
    all_is_well(&admin, 3).await;
}

#[tokio::test]
async fn a_publish_is_held_while_the_node_is_between_two_connections() {
    // The node learns of no other server, so it stays without one for as long as the test likes.
    let mut servers = Operators::three("", &format!("client_advertise: \"127.0.0.1:{}\"", free_port())).await;
    let node = Node::on_with(&servers[0].url, &["--replicas", "3"]).await.with_tsunami().await;
    servers[0].end_with(Signal::TERM).await;
    until("it is cut off", async || node.process.stderr(), |log| log.contains("NATS: disconnected")).await;
    let come_back = async {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        servers[0].restart().await;
    };
    let (answer, ()) = tokio::join!(node.post("/soap/tsunami", warning(1)).send(), come_back);
    assert_eq!(answer.header("Soapbox-Sequence"), Some("1"), "{answer:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_publisher_notices_a_rolling_restart() {
    let (mut servers, mut nodes, url) = three_and_three().await;
    let (admin, load) = (nodes[0].client("admin").await, Load::start(&url, Endpoint::start().await).await);
    nodes[0].run(&format!("topic create by-http {}", example("tsunami.wsdl"))).await;
    let mut sequence = 0;
    let mut post_to = async |node: &Node| {
        sequence += 1;
        let request = node.post("/api/v1/topics/by-http/messages", warning(sequence)).by("admin");
        let receipt = request.header("Content-Type", "application/xml").send().await.json();
        assert_eq!(receipt["sequence"], sequence, "{receipt}");
    };
    for index in 0..3 {
        assert!(nodes[index].terminate().await.success());
        post_to(&nodes[(index + 1) % 3]).await;
        nodes[index].restart().await;
        servers[index].end_with(Signal::TERM).await;
        post_to(&nodes[index]).await;
        servers[index].restart().await;
        all_is_well(&admin, 3).await;
        load.flows().await;
    }
    assert_eq!(load.finish().await.breaches(), [""; 0]);
}

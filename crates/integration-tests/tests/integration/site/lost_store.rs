//! NATS goes away under a node, and comes back with the same store, an older one, or none.

use super::*;
use rustix::process::Signal;
use soapbox_protocol::broker::Publication;

/// Sends each warning until it is accepted, with no wait for the node to be ready.
async fn publish_through_outage(node: &Node, bulletins: impl IntoIterator<Item = u64>) {
    let client = node.client("buoy").await.with_timeout(std::time::Duration::from_secs(5));
    for bulletin in bulletins {
        let mut publication = Publication::new(warning(bulletin));
        publication.id = Some(format!("w{bulletin}").parse().unwrap());
        let publish = async || client.publish(&name(TOPIC), publication.clone()).await;
        until("it is accepted", publish, Result::is_ok).await.unwrap();
    }
}

async fn lists(node: &Node, line: &str, expected: &[&str]) {
    let look = async || {
        let ended = node.command(&Vec::from_iter(line.split(' '))).args(&["--json"]).output().await;
        if ended.status == Some(0) { Ok(names(ended.json())) } else { Err(ended.stdout) }
    };
    until(line, look, |listed| listed.as_ref().is_ok_and(|listed| listed == expected)).await.unwrap();
}

async fn has_had(bulletins: impl Fn() -> Vec<u64>, expected: impl IntoIterator<Item = u64>) {
    let expected = Vec::from_iter(expected);
    until("the last has come", async || bulletins(), |seen| seen.last() == expected.last()).await;
    assert_eq!(first_arrivals(bulletins()), expected);
}

async fn copy(from: &std::path::Path, to: &std::path::Path) {
    command("cp", &["-a", from.to_str().unwrap(), to.to_str().unwrap()]).text().await;
}

#[tokio::test]
async fn a_server_that_is_killed_again_and_again_under_load_costs_no_message() {
    let mut nats = Nats::start().await;
    let node = Node::on(&nats.url).await.with_tsunami().await.with_quote().await;
    node.run("subscriber add tsunami ship").await;
    let (coast, ship) = (node.subscribe("coast", &[]).await, Inbox::start(&node, "ship").await);
    for turn in 0..3 {
        let kill = async {
            eventually("some have come", async || coast.bulletins().contains(&(turn * 100 + 10))).await;
            nats.kill().await;
            nats.restart().await;
        };
        tokio::join!(publish_through_outage(&node, turn * 100..turn * 100 + 100), kill);
    }
    has_had(|| coast.bulletins(), 0..300).await;
    has_had(|| ship.bulletins(), 0..300).await;
    lists(&node, "task list", &["quote"]).await;
}

#[tokio::test]
async fn after_an_older_store_the_sequences_come_round_again_and_all_are_delivered() {
    let (mut nats, older) = (Nats::start().await, TempDir::new().unwrap());
    let node = Node::on(&nats.url).await.with_tsunami().await;
    node.run("subscriber add tsunami ship").await;
    let (coast, ship) = (node.subscribe("coast", &[]).await, Inbox::start(&node, "ship").await);
    node.run("service register early-pilots").await;
    node.publish(1..=3).await;
    nats.kill().await;
    copy(&nats.store(), older.path()).await;
    nats.restart().await;

    publish_through_outage(&node, 4..=6).await;
    node.run("service register late-pilots").await;
    node.run("service remove early-pilots").await;
    lists(&node, "service search pilots", &["late-pilots"]).await;
    has_had(|| coast.bulletins(), 1..=6).await;
    has_had(|| ship.bulletins(), 1..=6).await;
    nats.kill().await;
    std::fs::remove_dir_all(nats.store()).unwrap();
    copy(&older.path().join("jetstream"), &nats.store()).await;
    nats.restart().await;

    publish_through_outage(&node, 7..=12).await;
    has_had(|| coast.bulletins(), 1..=12).await;
    has_had(|| ship.bulletins(), 1..=12).await;
    lists(&node, "service list", &["early-pilots", TOPIC]).await;
    lists(&node, "service search pilots", &["early-pilots"]).await;
}

/// As after a power cut, which need not cost every stream the same.
#[tokio::test]
async fn cursors_that_are_ahead_of_their_log_move_back_by_time() {
    let (mut nats, older) = (Nats::start().await, TempDir::new().unwrap());
    let node = Node::on(&nats.url).await.with_tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    let stream = streams(&nats.url).await.into_iter().find(|name| name.starts_with("soapbox_log_v1_tsunami")).unwrap();
    let log = nats.store().join("$G/streams").join(&stream);
    node.publish(1..=3).await;
    nats.kill().await;
    copy(&log, older.path()).await;
    nats.restart().await;
    publish_through_outage(&node, 4..=6).await;
    node.subscriber_when("coast", |coast| coast.cursor == 6).await;
    node.run("subscriber pause tsunami coast").await;
    node.run("subscriber resume tsunami coast").await;

    // Held still, so that it finds its lease as it left it.
    node.process.signal(Signal::STOP);
    nats.kill().await;
    std::fs::remove_dir_all(&log).unwrap();
    copy(&older.path().join(&stream), &log).await;
    nats.restart().await;
    node.process.signal(Signal::CONT);
    publish_through_outage(&node, 7..=12).await;
    has_had(|| coast.bulletins(), 1..=12).await;
    assert_mentions(&node.process.stderr(), &["a cursor moves back"]);
}

#[tokio::test]
async fn after_an_empty_store_a_node_forgets_everything_and_works_as_a_new_one() {
    let mut nats = Nats::start().await;
    let mut node = Node::on(&nats.url).await.with_tsunami().await.with_quote().await;
    let _former = node.subscribe("coast", &[]).await;
    node.run("service register lost-pilots").await;
    node.publish(1..=3).await;
    let before = streams(&nats.url).await.len();
    nats.kill().await;
    std::fs::remove_dir_all(nats.store()).unwrap();
    nats.restart().await;

    // All but the two of the topic.
    until("the streams are back", async || streams(&nats.url).await.len(), |count| *count == before - 2).await;
    node.ready().await;
    assert_mentions(&node.process.stderr(), &["JetStream had lost streams"]);
    for line in ["topic list", "task list", "service list", "service search pilots", "run list"] {
        lists(&node, line, &[]).await;
    }
    let node = node.with_tsunami().await.with_quote().await;
    let coast = node.subscribe("coast", &[]).await;
    node.publish([4]).await;
    has_had(|| coast.bulletins(), [4]).await;
    node.run("service register new-pilots").await;
    lists(&node, "service search pilots", &["new-pilots"]).await;
    let process = "name = 'stay'\n[activity.book]\ntask = 'quote'\nwhen = 'input.wanted'\ninput = 'input'";
    node.command(&["process", "deploy", "-"]).stdin(process).json().await;
    assert_eq!(
        node.command(&["process", "run", "stay", "--input", "-"]).stdin("{}").json().await["status"],
        "completed"
    );
}

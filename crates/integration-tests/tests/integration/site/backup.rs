//! `soapbox backup` and `soapbox restore`.

use super::furniture::{FLAGS, find_everything, furnish};
use super::*;
use soapbox_protocol::{ErrorCode, broker::Publication};
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicU64, Ordering};

/// A backup of a site whose SDK subscriber `coast` has three messages pending.
async fn small_backup(files: &Files) -> String {
    let (node, backup) = (Node::tsunami().await, files.path("small.tar"));
    node.run("subscriber add tsunami coast").await;
    node.publish(1..=3).await;
    node.command(&["backup", &backup]).json().await;
    backup
}

async fn assert_is_small_site(node: &Node) {
    let coast = Inbox::start(node, "coast").await;
    node.publish([4]).await;
    eventually("the last has come", async || coast.bulletins().contains(&4)).await;
    assert_eq!(first_arrivals(coast.bulletins()), [1, 2, 3, 4]);
}

#[tokio::test]
async fn an_admin_and_nobody_else_backs_up_all_of_a_guarded_site() {
    let (link, files) = (Nats::start().await, Files::new());
    let (mut node, token) = furnish(Node::start_with(&FLAGS).await, &link.url).await;
    let backup = files.path("site.tar");
    let refusal = node.command(&["backup", &backup, "--as", "coast", "--token", &token]).error().await;
    assert_eq!(refusal.code, ErrorCode::Forbidden);
    assert_eq!(std::fs::read_dir(files.path("")).unwrap().count(), 0);

    node.command(&["backup", &backup]).json().await;
    let summary = node.command(&["backup", &backup]).json().await;
    let written = std::fs::metadata(&backup).unwrap();
    assert_eq!((written.permissions().mode() & 0o777, json!(written.len())), (0o600, summary["bytes"].clone()));
    let listed = command("tar", &["-tf", &backup]).text().await;
    assert!(listed.contains("KV_soapbox_cursors_v1") && !listed.contains("leases"), "{listed}");
    node.terminate().await;

    find_everything(&Node::open(restored(&backup).await, &FLAGS).await, &token).await;
}

#[tokio::test]
async fn a_backup_under_load_has_all_that_was_accepted_before_it_and_no_gap() {
    const BEFORE: u64 = 40;
    let (node, files, accepted) = (Node::tsunami().await, Files::new(), AtomicU64::new(0));
    node.run("subscriber add tsunami coast").await;
    node.run("subscriber add tsunami quick").await;
    let (client, quick, backup) =
        (node.client("buoy").await, Inbox::start(&node, "quick").await, files.path("site.tar"));
    let publish = async {
        for number in 1.. {
            // More than JetStream sends before it waits for an acknowledgement.
            let bytes = if number <= BEFORE { 400_000 } else { 100 };
            client.publish(&name(TOPIC), Publication::new(long_warning(number, bytes))).await.unwrap();
            accepted.store(number, Ordering::Relaxed);
        }
    };
    let back_up = async {
        eventually("there is a backlog", async || accepted.load(Ordering::Relaxed) > BEFORE).await;
        node.command(&["backup", &backup]).json().await
    };
    let summary = tokio::select! { summary = back_up => summary, () = publish => unreachable!() };
    assert!(summary["bytes"].as_u64().unwrap() > 10 << 20, "{summary}");

    let copy = Node::open(restored(&backup).await, &[]).await;
    let next = copy.client("buoy").await.publish(&name(TOPIC), Publication::new(warning(0))).await.unwrap().sequence;
    assert!(next > BEFORE + 1, "{next}");
    let (coast, quick_again) = (Inbox::start(&copy, "coast").await, Inbox::start(&copy, "quick").await);
    for inbox in [&coast, &quick_again] {
        eventually("the last has come", async || inbox.bulletins().contains(&0)).await;
    }
    let all = Vec::from_iter((1..next).chain([0]));
    assert_eq!(coast.bulletins(), all);
    let rest = quick_again.bulletins();
    assert!(all.ends_with(&rest) && all[..all.len() - rest.len()].iter().all(|it| quick.bulletins().contains(it)));
}

#[tokio::test]
async fn a_single_servers_backup_goes_into_a_cluster_with_three_replicas_and_back() {
    let (files, servers) = (Files::new(), Operators::three("", "").await);
    let (backup, url) = (small_backup(&files).await, &servers[0].url);
    let refusal = soapbox(&["restore", &backup, "--nats-url", url, "--replicas", "5"]).error().await;
    assert_mentions(&refusal.message, &["--replicas 5", "fewer replicas"]);
    assert_mentions(&serve_on(url).args(&["--replicas", "5"]).error().await.message, &["--replicas 5"]);
    assert_eq!(streams(url).await, [""; 0]);

    soapbox(&["restore", &backup, "--nats-url", url, "--replicas", "3"]).json().await;
    let (context, all) = (jetstream(url).await, streams(url).await);
    for stream in &all {
        let look = async || context.get_stream(stream).await.ok().and_then(|it| it.cached_info().cluster.clone());
        let followers = async || look().await.map(|it| it.replicas.iter().filter(|it| it.current).count());
        until(stream, followers, |current| *current == Some(2)).await;
    }
    let node = Node::on_with(url, &["--replicas", "3"]).await;
    node.command(&["backup", &backup]).json().await;
    assert_is_small_site(&node).await;
    assert_is_small_site(&Node::open(restored(&backup).await, &[]).await).await;
}

#[tokio::test]
async fn an_installation_in_a_domain_is_copied_without_its_neighbour() {
    let (files, mut leaves, mut hubs) = (Files::new(), Vec::new(), Vec::new());
    for _ in 0..2 {
        let port = free_port();
        hubs.push(Operators::start("domain: hub", &format!("leafnodes {{listen: \"127.0.0.1:{port}\"}}")).await);
        let remote = format!("leafnodes {{remotes: [{{url: \"nats://127.0.0.1:{port}\"}}]}}");
        let leaf = Operators::start("domain: edge", &remote).await;
        let nats = async_nats::connect(&leaf.url).await.unwrap();
        eventually("the leaf is joined", async || nats.request("$JS.hub.API.INFO", "".into()).await.is_ok()).await;
        leaves.push(leaf);
    }
    let (flags, backup) = (["--prefix", "east", "--nats-domain", "hub"], files.path("east.tar"));
    let (east, _neighbour) = (Node::on_with(&leaves[0].url, &flags).await, Node::on(&hubs[0].url).await);
    east.run("task create quote --prefix east").await;
    east.command(&["backup", &backup, "--prefix", "east"]).json().await;

    let restore = || soapbox(&["restore", &backup, "--nats-url", &leaves[1].url]);
    assert_mentions(&restore().error().await.message, &["--prefix east"]);
    restore().args(&flags).json().await;
    assert_eq!(streams(&hubs[1].url).await, [""; 0]);
    let copy = Node::on_with(&hubs[1].url, &["--prefix", "east"]).await;
    assert_eq!(names(copy.run("task list --prefix east").await), ["quote"]);
}

#[tokio::test]
async fn a_site_with_data_is_replaced_only_on_request_and_with_no_node_running() {
    let (files, nats) = (Files::new(), Nats::start().await);
    let (backup, mut node) = (small_backup(&files).await, Node::on(&nats.url).await.with_quote().await);
    let restore = || soapbox(&["restore", &backup, "--nats-url", &nats.url]);
    assert_mentions(&restore().args(&["--replace"]).error().await.message, &["a node is running"]);
    node.terminate().await;
    assert_mentions(&restore().env("SOAPBOX_REPLACE", "1").error().await.message, &["has data", "--replace"]);
    node.restart().await;
    assert_eq!(names(node.run("task list").await), ["quote"]);
    node.terminate().await;

    restore().args(&["--replace"]).json().await;
    node.restart().await;
    assert_eq!(node.run("task list").await, json!([]));
    assert_is_small_site(&node).await;
}

#[tokio::test]
async fn no_node_starts_on_half_a_restore_and_the_next_one_mends_it() {
    let (files, nats) = (Files::new(), Nats::start().await);
    let (backup, jetstream) = (small_backup(&files).await, jetstream(&nats.url).await);
    // It has the subjects of a stream in the middle of the backup.
    let subjects = vec!["$KV.soapbox_cursors_v1.>".to_owned()];
    let squatter = async_nats::jetstream::stream::Config { name: "squatter".into(), subjects, ..Default::default() };
    jetstream.create_stream(squatter).await.unwrap();
    let refusal = soapbox(&["restore", &backup, "--nats-url", &nats.url]).error().await;
    assert_mentions(&refusal.message, &["cannot restore KV_soapbox_cursors_v1", "run again"]);
    assert_mentions(&serve_on(&nats.url).error().await.message, &["restore of this site has not ended"]);

    jetstream.delete_stream("squatter").await.unwrap();
    soapbox(&["restore", "-", "--nats-url", &nats.url]).stdin(std::fs::read(backup).unwrap()).json().await;
    assert_eq!(names(Node::on(&nats.url).await.run("subscriber list tsunami").await), ["coast"]);
}

#[tokio::test]
async fn a_damaged_backup_is_refused_before_anything_is_made() {
    let files = Files::new();
    let whole = std::fs::read(small_backup(&files).await).unwrap();
    let flipped = |after: &str| {
        let at = whole.windows(after.len()).position(|window| window == after.as_bytes()).unwrap() + after.len();
        [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat()
    };
    let cases = [
        (Vec::new(), "cut short"),
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (gzip(&whole), "some other"),
        (flipped("S2sTwO"), "KV_soapbox_topics_v1 does not match its checksum"),
        (flipped("\"last_seq\":"), "manifest.json does not match its checksum"),
    ];
    for (bytes, cause) in cases {
        let restore = soapbox(&["restore", &files.write("damaged", bytes), "--data-dir", &files.path("data")]);
        assert_mentions(&restore.error().await.message, &["the backup is damaged", cause]);
        assert!(!std::fs::exists(files.path("data")).unwrap());
    }
}

#[tokio::test]
async fn a_place_that_cannot_take_a_backup_is_named() {
    let (node, files) = (Node::start().await, Files::new());
    for place in [files.path("no/such/folder"), files.path(""), files.write("soapbox.toml", "auth = true")] {
        assert_mentions(&node.command(&["backup", &place]).error().await.message, &["cannot write", &place]);
    }
    let backup = files.path("site.tar");
    node.command(&["backup", &backup]).json().await;
    assert_mentions(
        &soapbox(&["restore", &backup, "--data-dir", node.data_dir()]).error().await.message,
        &["another node"],
    );
}

//! A topic, a JetStream or a disk with no room left.

use super::*;
use soapbox_protocol::broker::Publication;
use soapbox_protocol::{Client, Error, ErrorCode};
use tokio_util::sync::CancellationToken;

const MESSAGE_BYTES: usize = 100_000;

/// A subscriber that holds its first call until the gate opens, and a publisher that counts what is accepted.
struct Flood {
    coast: Endpoint,
    gate: CancellationToken,
    buoy: Client,
    accepted: u64,
}

impl Flood {
    async fn on(node: &Node) -> Self {
        let (coast, gate) = (node.subscribe("coast", &["--timeout", "5m"]).await, CancellationToken::new());
        let held = Reply::new(202, "").once(&gate);
        coast.answer(move |_| held.clone());
        Self { coast, gate, buoy: node.client("buoy").await, accepted: 0 }
    }

    async fn publish(&mut self) -> Result<(), Error> {
        let mut publication = Publication::new(long_warning(self.accepted + 1, MESSAGE_BYTES));
        publication.id = Some(format!("w{}", self.accepted + 1).parse().unwrap());
        self.buoy.publish(&name(TOPIC), publication).await.map(|_| self.accepted += 1)
    }

    async fn until_refused(&mut self) -> Error {
        for _ in 0..1_000 {
            if let Err(refusal) = self.publish().await {
                assert_eq!(refusal.code, ErrorCode::Full, "{refusal}");
                assert!(self.accepted > 0);
                return refusal;
            }
        }
        panic!("it never fills up");
    }

    /// Lets the subscriber catch up, after which there must be room again and nothing may be missing.
    async fn drain(&mut self) {
        self.gate.cancel();
        for _ in 0..3 {
            until("there is room again", async || self.publish().await, Result::is_ok).await.unwrap();
        }
        let last = async || self.coast.calls().last().map(|call| bulletin(call.text()));
        until("the last has come", last, |last| *last == Some(self.accepted)).await;
        assert_eq!(first_arrivals(self.coast.bulletins()), Vec::from_iter(1..=self.accepted));
    }
}

/// A small disk of its own, which goes with the process that holds it.
struct Disk {
    path: String,
    _holder: Running,
    _files: Files,
}

impl Disk {
    async fn of(megabytes: usize, test: &str) -> Option<Self> {
        let files = Files::new();
        let mount = format!("mount -t tmpfs -o size={megabytes}m tmpfs \"$0\" && echo $$ && exec sleep 600");
        let unshare = ["-c", "exec unshare --mount --map-root-user sh -c \"$@\"", "sh", &mount, &files.path("")];
        let mut holder = command("sh", &unshare).spawn();
        eventually("it is mounted, or not", async || holder.has_ended() || holder.stdout().ends_with('\n')).await;
        if holder.has_ended() {
            assert!(std::env::var_os("SOAPBOX_TEST_DISKS").is_none(), "{}", holder.stderr());
            skipped(test, "this user may not mount a tmpfs");
            return None;
        }
        let path = format!("/proc/{}/root{}", holder.stdout().trim(), files.path(""));
        Some(Self { path, _holder: holder, _files: files })
    }

    async fn node(&self) -> Node {
        let (data, store) = (TempDir::new().unwrap(), format!("{}nats", self.path));
        std::fs::create_dir(&store).unwrap();
        std::os::unix::fs::symlink(store, data.path().join("nats")).unwrap();
        Node::open(data, &[]).await.with_tsunami().await
    }

    /// As some other program would.
    fn fill(&self) {
        let mut file = std::fs::File::create(format!("{}other", self.path)).unwrap();
        let full = std::io::copy(&mut std::io::repeat(1), &mut file).unwrap_err();
        assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
    }
}

#[tokio::test]
async fn a_full_topic_names_who_is_behind_and_drops_nothing_that_is_owed() {
    fill_the_topic(Node::tsunami().await).await;
}

#[tokio::test]
async fn a_full_topic_of_three_replicas_does_the_same() {
    let servers = Operators::three("", "").await;
    fill_the_topic(Node::on_with(&servers[0].url, &["--replicas", "3"]).await.with_tsunami().await).await;
}

async fn fill_the_topic(node: Node) {
    node.run("topic update tsunami --max-size 2MiB").await;
    let mut flood = Flood::on(&node).await;
    assert_mentions(&flood.until_refused().await.message, &["tsunami is full", "coast has"]);
    assert!(flood.accepted * MESSAGE_BYTES as u64 <= 2 << 20);
    flood.drain().await;
}

#[tokio::test]
async fn a_full_jetstream_refuses_publishes_and_delivery_makes_room() {
    let nats = Operators::start("max_file_store: 16MB", "").await;
    let mut node = Node::on(&nats.url).await.with_tsunami().await;
    let mut flood = Flood::on(&node).await;
    assert_mentions(&flood.until_refused().await.message, &["JetStream", "room"]);
    let refused = node.post("/api/v1/topics/tsunami/messages", warning(0)).by("buoy").send().await.with_status(507);
    assert_mentions(refused.text(), &["out of room"]);

    let events = async || node.command(&["tail", "soapbox-events", "--no-follow"]).text().await;
    until("the operator is told", events, |events| events.contains("store_full")).await;
    node.command(&["backup", &Files::new().path("site.tar")]).json().await;
    node.kill().await;
    node.restart().await;
    assert_eq!(flood.publish().await.unwrap_err().code, ErrorCode::Full);
    flood.drain().await;
    let kept = node.command(&["tail", "soapbox-events", "--no-follow"]).text().await;
    assert_mentions(&kept, &["store_full"]);
}

#[tokio::test]
async fn a_full_account_of_three_replicas_does_the_same() {
    let account =
        "accounts {site {jetstream {max_file: 60MB}, users: [{user: site, password: p}]}}\nno_auth_user: site";
    let servers = Operators::three("", account).await;
    let node =
        Node::on_with(&servers[0].url.replace("//", "//site:p@"), &["--replicas", "3"]).await.with_tsunami().await;
    let mut flood = Flood::on(&node).await;
    flood.until_refused().await;
    flood.drain().await;
}

/// Such a server ignores its leaders, so not even a purge gets through.
#[tokio::test]
async fn a_cluster_whose_servers_are_full_loses_nothing_until_they_are_given_room() {
    const LIMIT: &str = "max_file_store: 16MB";
    let mut servers = Operators::three(LIMIT, "").await;
    let node = Node::on_with(&servers[0].url, &["--replicas", "3"]).await.with_tsunami().await;
    let mut flood = Flood::on(&node).await;
    until("it is full", async || flood.publish().await, Result::is_err).await.unwrap_err();
    for server in &mut servers {
        server.drop_setting(LIMIT);
        server.end_with(rustix::process::Signal::TERM).await;
        server.restart().await;
    }
    flood.drain().await;
}

#[tokio::test]
async fn a_disk_that_something_else_fills_loses_nothing_that_was_accepted() {
    if nats_is_2_9().await {
        return skipped("a full disk", "nats-server 2.9 can hang on one until it is restarted");
    }
    let Some(disk) = Disk::of(64, "a full disk").await else { return };
    let mut node = disk.node().await;
    let mut flood = Flood::on(&node).await;
    for _ in 0..120 {
        flood.publish().await.unwrap();
    }
    disk.fill();
    assert_mentions(&flood.until_refused().await.message, &["room"]);
    flood.drain().await;

    // What was half written must not cost what came after it.
    node.run("subscriber pause tsunami coast").await;
    flood.publish().await.unwrap();
    node.crash().await;
    node.restart().await;
    node.run("subscriber resume tsunami coast").await;
    flood.drain().await;
}

#[tokio::test]
async fn a_store_that_takes_half_of_its_disk_is_not_full_after_a_restart() {
    let Some(disk) = Disk::of(32, "a half full disk").await else { return };
    let mut node = disk.node().await;
    let mut flood = Flood::on(&node).await;
    for _ in 0..120 {
        flood.publish().await.unwrap();
    }
    flood.gate.cancel();
    node.terminate().await;
    node.restart().await;
    flood.buoy = node.client("buoy").await;
    flood.publish().await.unwrap();
}

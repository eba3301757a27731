//! A node's life: starting, refusing to start, losing its NATS server, and stopping.

use crate::lab::*;
use rustix::process::Signal;
use soapbox_node::NatsBinary;
use soapbox_protocol::{Error, ErrorCode};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const ANY_PORT: &str = "127.0.0.1:0";

async fn refusal(data_dir: &str, flags: &[&str]) -> Error {
    NatsBinary::find().await.unwrap();
    soapbox(&["serve", "--data-dir", data_dir]).args(flags).error().await
}

async fn is_listening(url: &str) -> bool {
    TcpStream::connect(url.rsplit('/').next().unwrap()).await.is_ok()
}

#[tokio::test]
async fn on_port_0_it_says_where_it_listens_and_ctrl_c_stops_it() {
    NatsBinary::find().await.unwrap();
    let files = Files::new();
    let flags = ["--http", "localhost:0", "--nats-listen", ANY_PORT, "--json"];
    let mut node = soapbox(&["serve", "--data-dir", &files.path("new/folder")]).args(&flags).spawn();
    let urls: serde_json::Value = serde_json::from_str(&node.printed("\n").await).unwrap();
    let (http, nats_url) = (urls["http"].as_str().unwrap(), urls["nats_url"].as_str().unwrap());

    Request::new("GET", &format!("{http}/readyz"), Vec::new()).send().await.with_status(200);
    assert_eq!(soapbox(&["topic", "list", "--nats-url", nats_url]).json().await, serde_json::json!([]));
    assert!(node.end_with(Signal::INT).await.success());
    assert!(!is_listening(nats_url).await);
}

#[tokio::test]
async fn sigterm_finishes_the_call_in_flight_and_nothing_is_repeated() {
    let mut node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    coast.answer(|_| Reply::new(202, "").after(Duration::from_millis(500)));
    node.publish([1]).await;
    coast.received(1).await;
    assert!(node.terminate().await.success());
    assert!(!node.process.stderr().contains("WARN"), "{}", node.process.stderr());

    node.restart().await;
    node.publish([2]).await;
    node.subscriber_when("coast", |coast| coast.acknowledged == 2).await;
    assert_eq!(coast.bulletins(), [1, 2]);
}

#[tokio::test]
async fn sigterm_is_not_held_up_by_a_silent_caller_or_a_lost_server() {
    let mut nats = Nats::start().await;
    let mut node = Node::on(&nats.url).await.with_tsunami().await;
    let mut caller = TcpStream::connect(&node.http_address).await.unwrap();
    let head = "POST /soap/tsunami HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n";
    caller.write_all(head.as_bytes()).await.unwrap();
    in_time("the go-ahead", caller.read_u8()).await.unwrap();
    nats.kill().await;
    assert!(node.terminate().await.success());
    assert_mentions(&node.process.stderr(), &["cut off HTTP requests"]);
}

#[tokio::test]
async fn an_accepted_message_survives_a_crash_of_both_processes() {
    let mut node = Node::tsunami().await;
    let url = format!("http://127.0.0.1:{}", free_port());
    node.command(&["subscriber", "add", TOPIC, "coast", "--url", &url, "--retry-delay", "50ms"]).json().await;
    node.publish(1..=20).await;
    node.crash().await;

    let coast = Endpoint::at(url.rsplit(':').next().unwrap().parse().unwrap()).await;
    node.restart().await;
    coast.received(20).await;
    assert_eq!(coast.bulletins(), Vec::from_iter(1..=20));
}

#[tokio::test]
async fn the_embedded_server_does_not_outlive_a_killed_node() {
    let mut node = Node::start().await;
    node.kill().await;
    eventually("the NATS server ends", async || !is_listening(&node.nats_url).await).await;
}

#[tokio::test]
async fn an_embedded_server_that_dies_is_started_again() {
    let mut node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    node.kill_nats();
    eventually("the node notices", async || node.process.stderr().contains("starting it again")).await;
    node.ready().await;
    node.publish([1]).await;
    assert_eq!(bulletin(coast.received(1).await[0].text()), 1);
}

#[tokio::test]
async fn a_node_whose_server_cannot_come_back_exits_and_says_why() {
    let mut node = Node::start().await;
    node.process.signal(Signal::STOP);
    node.kill_nats();
    let address = node.nats_url.trim_start_matches("nats://");
    let _usurper = until("the port is free", async || std::net::TcpListener::bind(address), Result::is_ok).await;
    node.process.signal(Signal::CONT);
    assert_eq!(node.process.ended().await.code(), Some(1));
    assert_mentions(&node.process.stderr(), &["error: the NATS server does not stay up", "the port is in use"]);
}

#[tokio::test]
async fn without_its_server_a_node_is_alive_but_not_ready() {
    let mut nats = Nats::start().await;
    let mut node = Node::on(&nats.url).await.with_tsunami().await;
    nats.kill().await;
    node.get("/readyz").send().await.with_status(503);
    node.get("/healthz").send().await.with_status(200);
    let fault = node.post("/soap/tsunami", warning(1)).send().await.with_status(503);
    assert_mentions(fault.text(), &["soap:Server", "lost its NATS server"]);
    nats.restart().await;
    node.ready().await;
    node.publish([1]).await;
}

#[tokio::test]
async fn a_second_node_serves_the_same_topics() {
    let first = Node::tsunami().await;
    let coast = first.subscribe("coast", &[]).await;
    let second = Node::on(&first.nats_url).await;
    second.post("/api/v1/topics/tsunami/messages", warning(7)).by("buoy").send().await.with_status(200);
    assert_eq!(bulletin(coast.received(1).await[0].text()), 7);
    assert_eq!(std::fs::read_dir(second.data_dir()).unwrap().count(), 0, "it has no state of its own");
}

#[tokio::test]
async fn a_port_in_use_is_named_with_the_flag_that_changes_it() {
    let (files, (_holder, taken)) = (Files::new(), occupied_port());
    for (flag, other) in [("--http", "--nats-listen"), ("--nats-listen", "--http")] {
        let error = refusal(&files.path("data"), &[flag, &taken, other, ANY_PORT]).await;
        assert_eq!(error.code, ErrorCode::Conflict);
        assert_mentions(&error.message, &[&taken, "in use", flag]);
    }
}

#[tokio::test]
async fn only_loopback_is_listened_on() {
    let files = Files::new();
    for (flag, other) in [("--http", "--nats-listen"), ("--nats-listen", "--http")] {
        let error = refusal(&files.path("data"), &[flag, "0.0.0.0:0", other, ANY_PORT]).await;
        assert_mentions(&error.message, &["loopback only", flag]);
    }
    assert!(!std::fs::exists(files.path("data")).unwrap());
}

#[tokio::test]
async fn a_data_folder_serves_one_node_at_a_time() {
    let node = Node::tsunami().await;
    let error = refusal(node.data_dir(), &["--http", ANY_PORT, "--nats-listen", ANY_PORT]).await;
    assert_mentions(&error.message, &["another node", node.data_dir(), "--data-dir"]);
    node.publish([1]).await;
}

#[tokio::test]
async fn a_data_folder_or_a_server_program_that_will_not_do_is_named() {
    let (files, ports) = (Files::new(), ["--http", ANY_PORT, "--nats-listen", ANY_PORT]);
    let file = files.write("file", "");
    assert_mentions(&refusal(&file, &ports).await.message, &["cannot write", &file]);

    let serve = soapbox(&["serve", "--data-dir", &files.path("data")]).args(&ports);
    assert_mentions(&serve.env("NATS_SERVER", &file).error().await.message, &[&file, "NATS_SERVER"]);
}

#[tokio::test]
async fn an_existing_server_must_be_there_and_have_jetstream() {
    let port = free_port().to_string();
    let url = format!("nats://operator:secret@127.0.0.1:{port}");
    let refused = async || soapbox(&["serve", "--http", ANY_PORT, "--nats-url", &url]).error().await.message;
    let absent = refused().await;
    assert_mentions(&absent, &[&port, "leave out --nats-url"]);
    assert!(!absent.contains("secret"), "{absent}");

    let _bare = bare_nats(&port, &[]).await;
    assert_mentions(&refused().await, &["JetStream is off", "-js"]);
}

#[tokio::test]
async fn the_password_in_a_servers_url_is_used_and_never_shown() {
    let (files, port) = (Files::new(), free_port().to_string());
    let _nats = bare_nats(&port, &["-js", "-sd", &files.path("store"), "--user", "ada", "--pass", "open@sesame"]).await;
    let node = Node::on(&format!("nats://ada:open%40sesame@127.0.0.1:{port}")).await.with_tsunami().await;
    assert!(!node.process.stderr().contains("sesame"), "{}", node.process.stderr());

    let wrong = format!("nats://ada:barley@127.0.0.1:{port}");
    let error = soapbox(&["serve", "--http", ANY_PORT, "--nats-url", &wrong]).error().await;
    assert!(error.message.contains("password") && !error.message.contains("barley"), "{error}");
}

#[tokio::test]
async fn the_embedded_server_takes_12000_connections() {
    const CONNECTIONS: usize = 12_000;
    if soapbox_node::allow_open_files() < 16_000 {
        return skipped("12,000 connections", "this machine allows too few open files");
    }
    NatsBinary::find().await.unwrap();
    let files = Files::new();
    let serve = ["serve", "--json", "--data-dir", &files.path("data"), "--http", ANY_PORT, "--nats-listen", ANY_PORT];
    let mut node = soapbox_after("ulimit -S -n 1024", &serve).spawn();
    let address = between(&node.printed("\n").await, "nats://", "\"").to_owned();

    let mut held = Vec::new();
    for _ in 0..CONNECTIONS {
        let mut client = TcpStream::connect(&address).await.unwrap();
        client.write_all(b"CONNECT {\"verbose\":false}\r\nPING\r\n").await.unwrap();
        let mut heard = Vec::with_capacity(1_024);
        while !heard.windows(4).any(|word| word == b"PONG") {
            assert_ne!(in_time("a PONG", client.read_buf(&mut heard)).await.unwrap(), 0, "{} were taken", held.len());
        }
        // Closed by a reset, so that the next run does not find thousands of ports still waiting.
        client.set_zero_linger().unwrap();
        held.push(client);
    }
    soapbox(&["topic", "list", "--nats-url", &address]).json().await;
    drop(held);
    assert!(node.end_with(Signal::TERM).await.success());
}

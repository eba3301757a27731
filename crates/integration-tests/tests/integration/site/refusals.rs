//! What a node will not start on, and leaves as it was.

use super::*;
use std::os::unix::fs::PermissionsExt;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

#[tokio::test]
async fn one_server_cannot_keep_three_replicas() {
    let nats = Nats::start().await;
    let refusal = serve_on(&nats.url).args(&["--replicas", "3"]).error().await;
    assert_mentions(&refusal.message, &["--replicas 3 needs a cluster", "fewer replicas"]);
    assert_eq!(streams(&nats.url).await, [""; 0]);
}

#[tokio::test]
async fn a_domain_that_is_not_there_is_named() {
    let nats = Nats::start().await;
    assert_mentions(&serve_on(&nats.url).args(&["--nats-domain", "hub"]).error().await.message, &["domain hub"]);
    assert_eq!(streams(&nats.url).await, [""; 0]);
}

#[tokio::test]
async fn data_of_a_later_format_is_left_alone() {
    for later in ["KV_soapbox_processes_v2", "soapbox_log_v2_tsunami_7", "OBJ_soapbox_catalog_files_v3"] {
        let nats = Nats::start().await;
        create_stream(&nats.url, later).await;
        assert_mentions(&serve_on(&nats.url).error().await.message, &[later, "Run a later version"]);
        assert_eq!(streams(&nats.url).await, [later]);
    }
}

#[tokio::test]
async fn a_server_program_that_is_too_old_never_sees_the_data_folder() {
    let files = Files::new();
    let program = files.write("nats-server", "#!/bin/sh\necho 'nats-server: v2.8.4'\n");
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    let flags = ["serve", "--data-dir", &files.path("data"), "--http", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0"];
    let refusal = soapbox(&flags).env("NATS_SERVER", &program).error().await;
    assert_mentions(&refusal.message, &["2.8.4 is too old", "2.9 or later"]);
    assert!(!std::fs::exists(files.path("data")).unwrap());
}

/// No such server can be had, so this is only its greeting.
#[tokio::test]
async fn an_existing_server_that_is_too_old_is_sent_no_request() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("nats://{}", listener.local_addr().unwrap());
    let server = async {
        let (heard, mut said) = listener.accept().await.unwrap().0.into_split();
        let info = json!({"version": "2.8.4", "jetstream": true, "headers": true, "max_payload": 1 << 20});
        said.write_all(format!("INFO {info}\r\nPONG\r\n").as_bytes()).await.unwrap();
        let (mut lines, mut all) = (BufReader::new(heard).lines(), String::new());
        while let Ok(Some(line)) = lines.next_line().await {
            all += &line;
        }
        all
    };
    let (refusal, heard) = tokio::join!(serve_on(&url).error(), in_time("the node hangs up", server));
    assert_mentions(&refusal.message, &["2.8.4 is too old", "2.9 or later"]);
    assert!(heard.starts_with("CONNECT") && !heard.contains("PUB"), "{heard}");
}

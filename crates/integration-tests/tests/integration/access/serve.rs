//! Starting a node with `--auth` or TLS.

use super::*;
use serde_json::Value;
use soapbox_protocol::ErrorCode;
use std::sync::Arc;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::{TlsConnector, rustls};

const ANY_PORT: &str = "127.0.0.1:0";

fn serve(files: &Files) -> Command {
    soapbox(&["serve", "--auth", "--http", ANY_PORT, "--nats-listen", ANY_PORT, "--data-dir", &files.path("dät a$\"")])
}

async fn ready(node: &Running) -> Value {
    serde_json::from_str(&node.printed("\n").await).unwrap()
}

#[tokio::test]
async fn only_the_first_start_prints_the_admins_token_and_no_level_of_log_has_a_token() {
    let files = Files::new();
    let refusal = serve(&files).env("SOAPBOX_TOKEN", "short").error().await;
    assert_mentions(&refusal.message, &["SOAPBOX_TOKEN", "16"]);
    let mut token = None;
    for is_first in [true, false] {
        let mut node = serve(&files).args(&["--json"]).env("SOAPBOX_LOG", "trace").spawn();
        let ready = ready(&node).await;
        assert_eq!(ready["token"].is_string(), is_first);
        let token = token.get_or_insert_with(|| ready["token"].as_str().unwrap().to_owned());
        let url = ready["nats_url"].as_str().unwrap().replace("://", &format!("://admin:{token}@"));
        let add = soapbox(&["user", "add", &is_first.to_string(), "--nats-url", &url]).env("SOAPBOX_LOG", "trace");
        let added = add.output().await.with_status(0);
        assert!(added.stdout.starts_with("sbx_") && !added.stderr.contains("sbx_"), "{}", added.stderr);
        let envelope = http::with_username_token(SOAP11, "admin", token);
        let soap = Request::new("POST", &format!("{}/soap/tsunami", ready["http"].as_str().unwrap()), envelope.into());
        assert_mentions(soap.send().await.text(), &["unknown_topic"]);
        assert!(node.end_with(rustix::process::Signal::TERM).await.success());
        assert!(node.stderr().contains("DEBUG") && !node.stderr().contains("sbx_"), "{}", node.stderr());
    }
}

#[tokio::test]
async fn data_written_without_auth_opens_with_it_and_users_outlive_a_crash_of_nats() {
    let mut node = Node::tsunami().await;
    enrol(&node, "coast", &[]).await;
    let endpoint = node.subscribe("port", &[]).await;
    node.publish([1]).await;
    node.subscriber_when("port", |it| it.acknowledged == 1).await;
    node.terminate().await;

    node.restart_with("--auth").await;
    post(&node, "buoy", "").await.with_status(401);
    node.add_user("buoy").await;
    node.kill_nats();
    let log = async || node.process.stderr();
    until("the crash is seen", log, |log| log.contains("starting it again")).await;
    node.ready().await;
    node.add_user("later").await;
    node.client("later").await;
    node.publish([2]).await;
    assert_eq!(Inbox::start(&node, "coast").await.received(2).await[1].sequence, 2);
    node.subscriber_when("port", |it| it.last_error.as_ref().is_some_and(|why| why.contains("--allow-network"))).await;
    assert_eq!(endpoint.bulletins(), [1]);
}

#[tokio::test]
async fn an_operators_own_server_takes_the_printed_permissions() {
    let files = Files::new();
    let first = r#"authorization { users = [{user: "soapbox.node", password: $SOAPBOX_NODE_PASSWORD}] }"#;
    files.write("users.conf", first);
    let config =
        files.write("nats.conf", format!("jetstream {{store_dir: {:?}}}\ninclude users.conf\n", files.path("store")));
    let port = free_port().to_string();
    let server = bare_nats(&port, &["--config", &config]).await;
    let node = Node::on_with(&format!("nats://127.0.0.1:{port}"), &["--auth"]).await;
    let nodes_url = nodes_url(&node);
    let load = async |count| {
        files.write("users.conf", soapbox(&["user", "nats-permissions", "--nats-url", &nodes_url]).text().await);
        server.signal(rustix::process::Signal::HUP);
        until("a reload", async || server.stderr(), |log| log.matches("Reloaded server conf").count() == count).await;
    };
    load(1).await;
    let node = node.with_tsunami().await;
    node.add_user("buoy").await;
    enrol(&node, "coast", &[]).await;
    load(2).await;
    node.publish([1]).await;
    Inbox::start(&node, "coast").await.received(1).await;

    // The node refuses a removed user by itself, before the operator has told NATS.
    node.command(&["user", "remove", "buoy"]).json().await;
    let refusal = node.command(&["topic", "list", "--as", "buoy", "--token", &node.token("buoy")]).error().await;
    assert_mentions(&refusal.message, &["buoy is not a user"]);
    let open = soapbox(&["serve", "--http", ANY_PORT, "--nats-url", &nodes_url]).error().await;
    assert_mentions(&open.message, &["has users", "--auth"]);
}

#[tokio::test]
async fn with_a_certificate_both_listeners_take_only_tls() {
    let (files, identity) = (Files::new(), rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
    let stranger = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let authority = files.write("ca.pem", identity.cert.pem());
    let certificate = files.write("cert.pem", format!("\u{feff}{}", identity.cert.pem().replace('\n', "\r\n")));
    let start = |key: &str| {
        serve(&files).env("SOAPBOX_TOKEN", ADMIN_TOKEN).args(&["--tls-cert", &certificate, "--tls-key", key])
    };
    let mismatch = start(&files.write("other.pem", stranger.signing_key.serialize_pem())).error().await;
    assert_mentions(&mismatch.message, &["--tls-key", "other.pem", "does not go with"]);

    let mut node = start(&files.write("key.pem", identity.signing_key.serialize_pem())).args(&["--json"]).spawn();
    let ready = ready(&node).await;
    let nats_url = ready["nats_url"].as_str().unwrap().replace("127.0.0.1", "localhost");
    let command = |args: &[&str]| soapbox(args).env("NATS_URL", &nats_url).env("SOAPBOX_TOKEN", ADMIN_TOKEN);
    command(&["topic", "create", TOPIC, &example("tsunami.wsdl"), "--tls-ca", &authority]).json().await;
    let token = command(&["user", "add", "buoy", "--tls-ca", &authority]).text().await;
    command(&["publisher", "add", TOPIC, "buoy", "--tls-ca", &authority]).json().await;
    let buoy = soapbox_provider_sdk::Provider::builder("buoy", TOPIC).token(&token).tls_ca(&authority);
    buoy.connect(&nats_url).await.unwrap().publish(warning(1)).await.unwrap();
    let distrust = command(&["topic", "list", "--tls-ca", &files.write("else.pem", stranger.cert.pem())]).error().await;
    assert!(distrust.code == ErrorCode::BadRequest && distrust.message.contains("--tls-ca"), "{distrust}");
    for (file, why) in [
        (files.path("absent"), "No such"),
        (files.path("key.pem"), "no certificate"),
        (certificate.clone(), "byte order"),
    ] {
        assert_mentions(&command(&["topic", "list", "--tls-ca", &file]).error().await.message, &[&file, why]);
    }
    let mut greeting = [0; 1_024];
    let nats =
        tokio::net::TcpStream::connect(ready["nats_url"].as_str().unwrap().strip_prefix("tls://").unwrap()).await;
    let length = nats.unwrap().read(&mut greeting).await.unwrap();
    assert_mentions(str::from_utf8(&greeting[..length]).unwrap(), &["\"tls_required\":true"]);

    let address = ready["http"].as_str().unwrap().strip_prefix("https://").unwrap();
    assert!(Request::new("GET", &format!("http://{address}/healthz"), Vec::new()).try_send().await.is_err());
    let mut roots = rustls::RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "the default provider is the only one that is built")]
    let tls = TlsConnector::from(Arc::new(
        rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth(),
    ));
    let tcp = tokio::net::TcpStream::connect(address).await.unwrap();
    let (mut https, mut response) = (tls.connect("localhost".try_into().unwrap(), tcp).await.unwrap(), String::new());
    let head = format!("Host: hub.example\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nConnection: close");
    https.write_all(format!("GET /soap/tsunami?wsdl HTTP/1.1\r\n{head}\r\n\r\n").as_bytes()).await.unwrap();
    in_time("the WSDL", https.read_to_string(&mut response)).await.unwrap();
    assert_mentions(&response, &["200 OK", "https://hub.example/soap/tsunami"]);
    node.end_with(rustix::process::Signal::TERM).await;
}

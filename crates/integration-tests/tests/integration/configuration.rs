//! Where `serve` gets its settings, and the settings for an operator's own NATS.

use crate::lab::*;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use nkeys::KeyPair;
use serde_json::{Value, json};

/// What a node that was started with `--json` prints once it is ready.
async fn ready(node: &Running) -> Value {
    serde_json::from_str(&node.printed("}").await).unwrap()
}

#[tokio::test]
async fn a_flag_overrides_a_variable_which_overrides_the_file() {
    let (files, [filed, varied, flagged]) = (Files::new(), [(); 3].map(|()| format!("127.0.0.1:{}", free_port())));
    let nats = Nats::start().await;
    let text = format!("# Côte\nhttp = '{filed}'\nnats_url = '{}'\nlog-format = 'json'\n", nats.url);
    let [plain, utf16] =
        [1, 4].map(|index| as_people_save(&text).swap_remove(index)).map(|(how, it)| files.write(how, it));
    let serve = |config| soapbox(&["serve", "--json", "--config", config]);
    let cases = [
        (serve(&utf16), &filed),
        (serve(&plain).env("SOAPBOX_HTTP", &varied), &varied),
        (serve(&plain).env("SOAPBOX_HTTP", &varied).args(&["--http", &flagged]), &flagged),
    ];
    for (command, address) in cases {
        let node = command.spawn();
        assert_eq!(ready(&node).await["http"], format!("http://{address}"));
        let lines = Vec::from_iter(node.stderr().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
        assert!(lines.iter().any(|line| line["message"] == "ready" && line["level"] == "INFO"), "{lines:?}");
    }
}

#[tokio::test]
async fn an_unknown_key_or_a_wrong_value_is_named() {
    let files = Files::new();
    for (text, parts) in [("htp = '127.0.0.1:0'", ["htp", "http"]), ("max-depth = 0", ["max-depth", "0"])] {
        let error = soapbox(&["serve", "--config", &files.write("soapbox.toml", text)]).error().await;
        assert_mentions(&error.message, &[&["soapbox.toml"], &parts[..]].concat());
    }
}

#[tokio::test]
async fn two_installations_share_a_domain_of_one_nats_and_see_nothing_of_each_other() {
    let (files, port) = (Files::new(), free_port().to_string());
    let config = format!("jetstream {{ domain: hub, store_dir: {:?} }}", files.path("store"));
    let _nats = bare_nats(&port, &["-c", &files.write("nats.conf", config)]).await;
    let url = format!("nats://127.0.0.1:{port}");
    let east = Node::on_with(&url, &["--nats-domain", "hub"]).await.with_tsunami().await;
    let west = Node::on_with(&url, &["--nats-domain", "hub", "--prefix", "west"]).await;
    let in_west = |args: &[&str]| west.command(args).env("SOAPBOX_PREFIX", "west");
    assert_eq!(in_west(&["topic", "list"]).json().await, json!([]));
    in_west(&["topic", "create", TOPIC, &example("tsunami.wsdl")]).json().await;
    let mut credentials = soapbox_protocol::Credentials::default();
    credentials.prefix = "west".parse().unwrap();
    let subscriber = soapbox_subscriber_sdk::Subscriber::builder("coast", TOPIC).credentials(credentials);
    let (western, eastern) = (Inbox::start_with::<false>(&west, subscriber).await, Inbox::start(&east, "coast").await);
    east.publish([1]).await;
    in_west(&["publish", TOPIC, "-"]).stdin(warning(2)).json().await;
    tokio::join!(eastern.received(1), western.received(1));
    assert_eq!((eastern.bulletins(), western.bulletins()), (vec![1], vec![2]));

    let elsewhere = soapbox(&["serve", "--http", "127.0.0.1:0", "--nats-url", &url, "--nats-domain", "leaf"]);
    assert_mentions(&elsewhere.error().await.message, &["leaf"]);
}

#[tokio::test]
async fn a_node_and_a_command_show_their_certificate_to_nats_at_the_url_that_answers() {
    let (files, port, authority) = (Files::new(), free_port().to_string(), Authority::new());
    let ([certificate, key], ca) = (authority.issue(), files.write("ca", authority.pem()));
    let (certificate, key) = (files.write("cert", certificate), files.write("key", key));
    let server = ["-js", "-sd", &files.path("store"), "--tlsverify", "--tlscert", &certificate, "--tlskey", &key];
    let _nats = bare_nats(&port, &[&server[..], &["--tlscacert", &ca]].concat()).await;
    let urls = format!("tls://127.0.0.1:{},tls://127.0.0.1:{port}", free_port());
    let tls = ["--tls-ca", &ca, "--nats-cert", &certificate, "--nats-key", &key];
    let node = Node::on_with(&urls, &tls).await;
    node.command(&["topic", "create", TOPIC, &example("tsunami.wsdl")]).args(&tls).json().await;
    node.command(&["topic", "list"]).args(&tls[..2]).error().await;
}

/// What `issuer` says of `subject`, as NATS wants it signed.
fn jwt(issuer: &KeyPair, subject: &KeyPair, mut nats: Value) -> String {
    nats["version"] = json!(2);
    let claims = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": nats});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[tokio::test]
async fn a_node_and_a_command_get_into_an_operators_account_with_a_credentials_file() {
    let (files, port) = (Files::new(), free_port().to_string());
    let (operator, user) = (KeyPair::new_operator(), KeyPair::new_user());
    let (system, account) = (KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({"conn": -1, "subs": -1, "data": -1, "payload": -1, "mem_storage": -1, "disk_storage": -1});
    let config = json!({
        "operator": jwt(&operator, &operator, json!({"type": "operator"})),
        "system_account": system.public_key(),
        "resolver": "MEMORY",
        "resolver_preload": {
            system.public_key(): jwt(&operator, &system, json!({"type": "account"})),
            account.public_key(): jwt(&operator, &account, json!({"type": "account", "limits": limits})),
        },
    });
    let config = files.write("nats.conf", format!("{config:#}"));
    let _nats = bare_nats(&port, &["-js", "-sd", &files.path("store"), "-c", &config]).await;

    let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    let pass = jwt(&account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1}));
    let creds = files.write("creds", block("NATS USER JWT", pass) + &block("USER NKEY SEED", user.seed().unwrap()));
    let flags = ["--nats-creds", &creds];
    let node = Node::on_with(&format!("nats://127.0.0.1:{port}"), &flags).await;
    node.command(&["topic", "create", TOPIC, &example("tsunami.wsdl")]).args(&flags).json().await;
    assert_eq!(node.command(&["topic", "list"]).args(&flags).json().await[0]["name"], TOPIC);
    node.command(&["topic", "list"]).error().await;
    let error = node.command(&["topic", "list", "--nats-creds", &config]).error().await;
    assert_mentions(&error.message, &["--nats-creds", "nats.conf"]);
}

#[tokio::test]
async fn sync_always_reaches_the_server_or_is_refused_with_the_reason() {
    let files = Files::new();
    let serve = || soapbox(&["serve", "--http", "127.0.0.1:0", "--sync-always", "--data-dir", &files.path("data")]);
    let operators = serve().args(&["--nats-url", &format!("nats://127.0.0.1:{}", free_port())]).error().await;
    assert_mentions(&operators.message, &["--sync-always", "sync_interval"]);

    if nats_is_2_9().await {
        let refused = serve().args(&["--nats-listen", "127.0.0.1:0"]).error().await;
        return assert_mentions(&refused.message, &["--sync-always", "2.10"]);
    }
    let node = Node::start_with(&["--sync-always"]).await.with_tsunami().await;
    node.publish([1]).await;
    let config = std::fs::read_to_string(format!("{}/nats/nats-server.conf", node.data_dir())).unwrap();
    assert_mentions(&config, &["sync_interval", "always"]);
}

#[tokio::test]
async fn each_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish"] {
        assert_mentions(&soapbox(&["completions", shell]).text().await, &["soapbox", "dead-letter", "max-backlog"]);
    }
}

//! Users and their tokens.

use super::*;
use async_nats::connection::State;
use soapbox_protocol::{Client, Credentials, ErrorCode};
use soapbox_protocol::{broker::ListTopics, registry::RegisterService};
use std::sync::atomic::Ordering;
use tokio::io::{copy, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

async fn nats_takes(node: &Node, user: &str, token: &str) -> bool {
    let outcome = Client::connect_with(&node.nats_url, name(user), &Credentials::with_token(token)).await;
    outcome.inspect_err(|error| assert_eq!(error.code, ErrorCode::Unauthorized, "{error}")).is_ok()
}

async fn is_cut_off(client: &Client) {
    eventually("the connection is closed", async || client.nats().connection_state() != State::Connected).await;
}

#[tokio::test]
async fn a_replaced_or_removed_token_is_dead_on_both_doors_and_all_nodes_when_the_command_returns() {
    let node = guarded(&[]).await;
    let second = Node::on_with(&node.nats_url, &["--auth"]).await;
    let is_good = async |token: &str| {
        let statuses = [post(&node, "buoy", token).await.status, post(&second, "buoy", token).await.status];
        let is_good = nats_takes(&node, "buoy", token).await;
        assert_eq!(statuses, [if is_good { 200 } else { 401 }; 2]);
        is_good
    };
    let (old, connection) = (node.token("buoy"), node.client("buoy").await);
    assert!(is_good(&old).await);
    let new = node.command(&["user", "token", "buoy"]).text().await;
    assert!(!is_good(&old).await && is_good(new.trim()).await);
    is_cut_off(&connection).await;

    node.command(&["user", "remove", "buoy"]).json().await;
    assert!(!is_good(new.trim()).await);
    node.get("/soap/tsunami?wsdl")
        .header("Authorization", &format!("Bearer {}", new.trim()))
        .send()
        .await
        .with_status(401);
    assert!(!nats_takes(&node, "soapbox", NODE_PASSWORD).await);
    assert_eq!(Client::connect(&node.nats_url, name("admin")).await.unwrap_err().code, ErrorCode::Unauthorized);
}

#[tokio::test]
async fn a_client_whom_nats_turns_away_is_told_so() {
    let node = guarded(&[]).await;
    let as_buoy = node.nats_url.replace("://", &format!("://buoy:{}@", node.token("buoy")));
    let list = || soapbox(&["topic", "list", "--nats-url", &as_buoy]);
    assert_mentions(&list().error().await.message, &["act as admin", "--as"]);
    list().args(&["--as", "buoy"]).json().await;

    let buoy = soapbox_provider_sdk::Provider::builder("buoy", TOPIC).token(&node.token("buoy"));
    let (buoy, mut coast) = (buoy.connect(&node.nats_url).await.unwrap(), Inbox::start(&node, "coast").await);
    buoy.publish(warning(1)).await.unwrap();
    coast.received(1).await;
    node.command(&["user", "token", "buoy"]).json().await;
    node.command(&["user", "remove", "coast"]).json().await;
    for refusal in [buoy.publish(warning(2)).await.unwrap_err(), coast.ended().await.unwrap_err()] {
        assert_eq!(refusal.code, ErrorCode::Unauthorized, "{refusal}");
    }
}

#[tokio::test]
async fn a_sign_in_that_a_change_of_users_overtakes_is_made_again() {
    let (node, listener) = (guarded(&[]).await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let next_connection = async || {
        let client = listener.accept().await.unwrap().0;
        (client, TcpStream::connect(node.nats_url.strip_prefix("nats://").unwrap()).await.unwrap())
    };
    // Every other connection hears the server, but is not heard, while a user is added.
    let relay = async {
        for newcomer in ["first", "second"] {
            let (mut client, mut server) = next_connection().await;
            let _ = tokio::join!(copy(&mut server, &mut client), node.add_user(newcomer));
            let (mut client, mut server) = next_connection().await;
            let _ = copy_bidirectional(&mut client, &mut server).await;
        }
    };
    let sign_in_twice = async {
        let (url, token) = (listener.local_addr().unwrap().to_string(), Credentials::with_token(&*node.token("buoy")));
        let buoy = Client::connect_with(&url, name("buoy"), &token).await.unwrap();
        buoy.nats().force_reconnect().await.unwrap();
        let connects = &buoy.nats().statistics().connects;
        tokio::select! {
            refusal = buoy.turned_away() => panic!("{refusal}"),
            () = eventually("it is back", async || connects.load(Ordering::Relaxed) == 2) => {}
        }
        buoy.call(&ListTopics::new()).await.unwrap();
    };
    tokio::select! { biased; () = sign_in_twice => {}, () = relay => panic!("the last connection has ended") }
}

#[tokio::test]
async fn users_get_their_own_new_token_before_the_old_one_cuts_them_off() {
    let node = guarded(&[]).await;
    let (old, connection) = (node.token("buoy"), node.client("buoy").await);
    let replaced = node.command(&["user", "token", "buoy", "--as", "buoy", "--token", &old]).json().await;
    is_cut_off(&connection).await;
    assert!(nats_takes(&node, "buoy", replaced["token"].as_str().unwrap()).await);
}

#[tokio::test]
async fn admins_are_made_and_unmade_but_not_by_themselves() {
    let node = guarded(&[]).await;
    node.command(&["topic", "create", "secret", &example("tsunami.wsdl")]).json().await;
    let coast = node.client("coast").await;
    let mut one_by_one = ListTopics::new();
    one_by_one.limit = Some(1);
    for (admin, first, next) in [("true", "secret", Some(name("secret"))), ("false", TOPIC, None)] {
        node.command(&["user", "update", "coast", "--admin", admin]).json().await;
        let page = coast.call(&one_by_one).await.unwrap();
        assert_eq!((page.items[0].name.as_str(), page.next), (first, next));
    }
    for args in
        [&["user", "remove", "admin"][..], &["user", "update", "admin", "--admin", "false"], &["user", "add", "coast"]]
    {
        assert_eq!(node.command(args).error().await.code, ErrorCode::Conflict, "{args:?}");
    }
    let listed = node.command(&["user", "list"]).json().await;
    let users = listed.as_array().unwrap().iter();
    let users = users.map(|user| (user["name"].as_str().unwrap(), user["admin"] == true, user.get("token")));
    assert!(users.eq([("admin", true, None), ("buoy", false, None), ("coast", false, None)]), "{listed}");
}

#[tokio::test]
async fn changes_and_refusals_are_logged_and_no_token_is_logged_or_stored() {
    let mut node = guarded(&[]).await;
    let coast = node.token("coast");
    node.command(&["topic", "remove", TOPIC, "--as", "coast", "--token", &coast]).error().await;
    post(&node, &coast, &coast).await.with_status(401);
    let detach = soapbox_protocol::registry::RemoveAttachment::new(name("acme"), "price\nlist.pdf".to_owned());
    node.client("admin").await.call(&detach).await.unwrap_err();
    node.terminate().await;

    let log = node.process.stderr() + &node.process.stdout();
    let lines = [
        r#"user="admin" operation="user-add" name="buoy" outcome="done""#,
        r#"user="admin" operation="subscriber-add" topic="tsunami" name="coast" outcome="done""#,
        r#"user="coast" operation="topic-remove" outcome="forbidden""#,
        r#"operation="attachment-remove" service="acme" name="price\nlist.pdf""#,
        r#"address=127.0.0.1 outcome="wrong_token""#,
    ];
    assert_mentions(&log, &lines);
    let (mut everything, mut paths) = (log, vec![std::path::PathBuf::from(node.data_dir())]);
    while let Some(path) = paths.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => everything += &String::from_utf8_lossy(&std::fs::read(path).unwrap()),
        }
    }
    assert_mentions(&everything, &["$KV.soapbox_users_v1.coast"]);
    for secret in [&coast, &node.token("buoy"), ADMIN_TOKEN, NODE_PASSWORD] {
        assert!(!everything.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn a_right_in_a_group_holds_from_its_grant_until_it_is_revoked_or_its_user_is_removed() {
    let node = guarded(&[]).await;
    let register = async |endpoint: &str| {
        let mut request = RegisterService::new(name("acme"));
        request.endpoint = Some(endpoint.to_owned());
        node.client("coast").await.call(&request).await.map(|service| service.owner).map_err(|error| error.code)
    };
    assert_eq!(register("https://acme.example/").await, Err(ErrorCode::Forbidden));
    node.command(&["group", "grant", "default", "coast", "write"]).json().await;
    assert_eq!(register("https://acme.example/").await, Ok(name("coast")));
    assert_eq!(register(&node.url("/")).await, Err(ErrorCode::BadRequest));
    assert_eq!(node.command(&["group", "grants", "default"]).text().await, "NAME   RIGHT\ncoast  write\n");
    node.command(&["group", "revoke", "default", "coast"]).json().await;
    assert_eq!(register("https://acme.example/").await, Err(ErrorCode::Forbidden));

    node.command(&["group", "grant", "default", "coast", "write"]).json().await;
    node.command(&["user", "remove", "coast"]).json().await;
    node.add_user("coast").await;
    assert_eq!(register("https://acme.example/").await, Err(ErrorCode::Forbidden));
}

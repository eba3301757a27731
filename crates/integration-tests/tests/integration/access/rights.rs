//! Every operation, tried by every kind of caller.

use super::*;
use futures_util::StreamExt;
use serde_json::{Value, json};
use soapbox_protocol::{Client, ErrorCode};
use std::collections::{BTreeMap, BTreeSet};

/// The publisher and the subscriber of `tsunami`, a user with no right at all, and one for each right in `default`.
const USERS: &[&str] = &["buoy", "coast", "idle", "read", "write", "steward"];
const READERS: &[&str] = &["read", "write", "steward"];
const WRITERS: &[&str] = &["write", "steward"];
const NONE: &[&str] = &[];

/// Each endpoint, a request for it, and the users beside admins who may make it. `idle` has started `run`.
///
/// What would spoil later rows is aimed at something that does not exist: to be told so is to have been let in.
fn table(run: &str) -> Vec<(&'static str, Value, &'static [&'static str])> {
    let (topic, absent) = (json!({"topic": TOPIC}), json!({"name": "absent"}));
    let run = json!({"id": run});
    let member = |name| json!({"topic": TOPIC, "name": name});
    vec![
        ("broker.publish", json!({"bulletin": 1, "coast": "Andaman", "magnitude": 7}), &["buoy"]),
        ("broker.publish-here", json!({"bulletin": 1, "coast": "Andaman", "magnitude": 7}), &["buoy"]),
        ("broker.batch", json!({}), &["buoy"]),
        ("broker.batch-in-lane", json!({}), &["buoy"]),
        ("broker.fetch", json!({}), &["coast"]),
        ("broker.message-list", json!({"topic": TOPIC, "after": 0}), NONE),
        ("broker.message-settled", topic.clone(), &["buoy"]),
        ("broker.topic-create", json!({"name": TOPIC, "contract": ""}), NONE),
        ("broker.topic-update", json!({"name": TOPIC}), NONE),
        ("broker.topic-show", json!({"name": TOPIC}), &["buoy", "coast"]),
        ("broker.topic-list", json!({}), USERS),
        ("broker.topic-remove", absent.clone(), NONE),
        ("broker.topic-document", json!({"topic": TOPIC, "address": "urn:here"}), &["buoy", "coast"]),
        ("broker.topic-sample", topic.clone(), &["buoy", "coast"]),
        ("broker.publisher-add", member("buoy"), NONE),
        ("broker.publisher-show", member("buoy"), &["buoy"]),
        ("broker.publisher-show", member("admin"), NONE),
        ("broker.publisher-show", member("coast"), NONE),
        ("broker.publisher-list", topic.clone(), NONE),
        ("broker.publisher-remove", member("idle"), NONE),
        ("broker.subscriber-add", member("coast"), NONE),
        ("broker.subscriber-show", member("coast"), &["coast"]),
        ("broker.subscriber-show", member("buoy"), NONE),
        ("broker.subscriber-update", json!({"topic": TOPIC, "name": "coast", "clear": ["rate"]}), NONE),
        ("broker.subscriber-pause", member("coast"), &["coast"]),
        ("broker.subscriber-pause", member("buoy"), NONE),
        ("broker.subscriber-retry-now", member("coast"), &["coast"]),
        ("broker.subscriber-resume", member("buoy"), NONE),
        ("broker.subscriber-skip", json!({"topic": TOPIC, "name": "coast", "through": 99}), &["coast"]),
        ("broker.subscriber-replay", json!({"topic": TOPIC, "name": "coast", "from": "beginning"}), &["coast"]),
        ("broker.subscriber-test", member("coast"), &["coast"]),
        ("broker.attempt-list", member("coast"), &["coast"]),
        ("broker.dead-letter-list", member("coast"), &["coast"]),
        ("broker.dead-letter-list", member("buoy"), NONE),
        ("broker.dead-letter-show", json!({"topic": TOPIC, "name": "coast", "sequence": 1}), &["coast"]),
        ("broker.dead-letter-redrive", member("coast"), &["coast"]),
        ("broker.dead-letter-discard", json!({"topic": TOPIC, "name": "coast", "all": true}), &["coast"]),
        ("broker.topic-activity", topic.clone(), NONE),
        ("broker.subscriber-list", topic, NONE),
        ("broker.subscriber-remove", member("idle"), NONE),
        ("broker.subscriber-attach", json!({"topic": TOPIC, "instance": 1, "format": "xml"}), &["coast"]),
        ("broker.status", json!({}), NONE),
        ("broker.snapshot-list", json!({}), NONE),
        ("broker.snapshot-take", json!({"name": "absent", "inbox": "_INBOX.admin.a"}), NONE),
        ("broker.snapshot-acknowledge", json!({}), NONE),
        ("broker.user-add", json!({"name": "idle"}), NONE),
        ("broker.user-update", json!({"name": "idle", "admin": false}), NONE),
        ("broker.user-token", absent.clone(), NONE),
        ("broker.user-show", json!({"name": "idle"}), &["idle"]),
        ("broker.user-list", json!({}), NONE),
        ("broker.user-remove", absent.clone(), NONE),
        ("broker.user-nats-permissions", json!({}), NONE),
        ("registry.find", json!({"task": "absent"}), READERS),
        ("registry.find", json!({"task": "absent", "groups": ["default", "other"]}), NONE),
        ("registry.task-create", json!({"name": "quote"}), &["steward"]),
        ("registry.task-update", absent.clone(), &["steward"]),
        ("registry.task-show", absent.clone(), READERS),
        ("registry.task-list", json!({}), READERS),
        ("registry.task-remove", absent.clone(), &["steward"]),
        ("registry.service-register", json!({"name": "acme"}), WRITERS),
        ("registry.service-register", json!({"name": "acme", "group": "other"}), NONE),
        ("registry.service-renew", absent.clone(), WRITERS),
        ("registry.service-show", json!({"name": TOPIC}), READERS),
        ("registry.service-list", json!({}), READERS),
        ("registry.service-remove", absent.clone(), WRITERS),
        ("registry.service-contract", json!({"service": TOPIC}), READERS),
        ("registry.attachment-add", json!({"service": "acme", "file": {"name": "a", "content": "YQ=="}}), WRITERS),
        ("registry.attachment-get", json!({"service": "acme", "name": "a"}), READERS),
        ("registry.attachment-remove", json!({"service": "acme", "name": "a"}), WRITERS),
        ("registry.group-grant", json!({"group": "default", "name": "read", "right": "read"}), &["steward"]),
        ("registry.group-grant", json!({"group": "other", "name": "read", "right": "read"}), NONE),
        ("registry.group-revoke", json!({"group": "default", "name": "idle"}), &["steward"]),
        ("registry.group-create", json!({"name": "default", "link": ""}), NONE),
        ("registry.group-invite", json!({"name": "default"}), NONE),
        ("registry.group-join", json!({"invite": ""}), NONE),
        ("registry.group-list", json!({}), USERS),
        ("registry.group-status", json!({"name": "default"}), READERS),
        ("registry.group-rekey", json!({"name": "default"}), NONE),
        ("registry.group-forget", json!({"name": "default", "site": "absent"}), NONE),
        ("registry.group-leave", json!({"name": "default"}), NONE),
        ("registry.conflict-list", json!({"group": "default"}), READERS),
        ("registry.service-resolve", json!({"name": "absent"}), WRITERS),
        ("registry.task-resolve", json!({"name": "absent"}), &["steward"]),
        ("registry.grant-list", json!({"group": "default"}), &["steward"]),
        ("index.search", json!({"words": ["absent"]}), USERS),
        ("index.search", json!({"words": ["absent"], "groups": ["default"]}), READERS),
        ("index.search", json!({"words": ["absent"], "groups": ["default", "other"]}), NONE),
        ("adaff.process-deploy", json!({"source": ""}), NONE),
        ("adaff.process-show", absent.clone(), USERS),
        ("adaff.process-list", json!({}), USERS),
        ("adaff.process-versions", absent.clone(), USERS),
        ("adaff.process-plan", absent.clone(), USERS),
        ("adaff.process-remove", absent, NONE),
        ("adaff.run-start", json!({"process": "absent", "input": {}}), USERS),
        ("adaff.run-list", json!({}), USERS),
        ("adaff.run-wait", run.clone(), &["idle"]),
        ("adaff.run-show", run.clone(), &["idle"]),
        ("adaff.run-cancel", run.clone(), &["idle"]),
        ("adaff.run-resume", run.clone(), &["idle"]),
        ("adaff.run-remove", run, &["idle"]),
        ("adaff.rebind", json!({"task": "absent"}), READERS),
        ("adaff.rebind", json!({"task": "absent", "groups": ["default", "other"]}), NONE),
        ("adaff.retry", json!({"service": "absent", "input": {}}), NONE),
        ("adaff.ignore", json!({}), USERS),
        ("adaff.compensate", json!({"service": "absent", "status": "pending"}), NONE),
    ]
}

/// The subject of every endpoint that the node's services say they have, by `SERVICE.NAME`.
async fn endpoints(nodes: &Client) -> BTreeMap<String, String> {
    let inbox = nodes.nats().new_inbox();
    let mut answers = nodes.nats().subscribe(inbox.clone()).await.unwrap();
    nodes.nats().publish_with_reply("$SRV.INFO", inbox, "".into()).await.unwrap();
    // Nothing says how many will answer, so this listens on for a service that the table has never heard of.
    let mut found = BTreeMap::new();
    let mut expected: BTreeSet<_> = table("").iter().map(|row| row.0.split('.').next().unwrap()).collect();
    loop {
        let patience = if expected.is_empty() { std::time::Duration::from_millis(500) } else { PATIENCE };
        let Ok(Some(answer)) = tokio::time::timeout(patience, answers.next()).await else { return found };
        let info: Value = serde_json::from_slice(&answer.payload).unwrap();
        let service = info["name"].as_str().unwrap().strip_prefix("soapbox-").unwrap();
        expected.remove(service);
        for endpoint in info["endpoints"].as_array().unwrap() {
            let [name, subject] = ["name", "subject"].map(|field| endpoint[field].as_str().unwrap());
            found.insert(format!("{service}.{name}"), subject.to_owned());
        }
    }
}

#[tokio::test]
async fn every_operation_is_for_those_in_its_row_and_for_nobody_else() {
    let node = guarded(&[]).await;
    node.add_user("idle").await;
    for (user, right) in [("read", "read"), ("write", "write"), ("steward", "admin")] {
        node.add_user(user).await;
        node.command(&["group", "grant", "default", user, right]).json().await;
    }
    // One whom NATS lets in and the node does not know, as a removed user is on an operator's server.
    let stranger = Client::connect(&nodes_url(&node), name("stranger")).await.unwrap();
    runs::deploy(&node).await;
    let run = runs::run(&node, "idle").await.id;
    let (subjects, table) = (endpoints(&stranger).await, table(&run));
    let rows: BTreeSet<_> = table.iter().map(|row| row.0).collect();
    assert_eq!(rows, subjects.keys().map(String::as_str).collect(), "each operation must have a row");

    let mut callers = vec![stranger];
    for user in USERS.iter().chain(&["admin"]) {
        callers.push(node.client(user).await);
    }
    let mut wrong = Vec::new();
    for (operation, request, allowed) in table {
        for caller in &callers {
            let user = caller.user().as_str();
            let ask = async |topic: &str, id: &str| {
                let subject = subjects[operation].replacen('*', user, 1).replacen('*', topic, 1);
                let body = request.to_string().replace(TOPIC, topic).replace(run.as_str(), id);
                caller.request(subject, Default::default(), body.into()).await.err()
            };
            let refusal = ask(TOPIC, &run).await;
            let code = refusal.as_ref().map(|error| error.code);
            let is_right = match user {
                "stranger" => code == Some(ErrorCode::Unauthorized),
                _ if user == "admin" || allowed.contains(&user) => {
                    !matches!(code, Some(ErrorCode::Unauthorized | ErrorCode::Forbidden | ErrorCode::Internal))
                }
                // A topic or a run that does not exist is refused in the very same words.
                _ => {
                    let words = |error: Option<soapbox_protocol::Error>| {
                        error.map(|it| it.message.replace("nothing", TOPIC).replace("never", &run))
                    };
                    code == Some(ErrorCode::Forbidden) && words(ask("nothing", "never").await) == words(refusal.clone())
                }
            };
            if !is_right || refusal.as_ref().is_some_and(|error| error.message.contains("no answer")) {
                wrong.push(format!("{operation} {request} by {user}: {refusal:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

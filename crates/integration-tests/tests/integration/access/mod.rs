//! A node that runs with `--auth`.

mod delivery;
mod http;
mod nats;
mod rights;
mod runs;
mod serve;
mod users;

use crate::lab::*;

/// A node with `--auth` and these flags, the topic `tsunami`, its publisher `buoy` and its SDK subscriber `coast`.
async fn guarded(flags: &[&str]) -> Node {
    let node = Node::start_with(&[&["--auth"], flags].concat()).await.with_tsunami().await;
    node.add_user("buoy").await;
    enrol(&node, "coast", &[]).await;
    node
}

/// Adds a user, and subscribes them.
async fn enrol(node: &Node, user: &str, flags: &[&str]) {
    node.add_user(user).await;
    node.command(&["subscriber", "add", TOPIC, user]).args(flags).json().await;
}

/// The node's NATS URL with the nodes' own user, whom NATS lets do anything.
fn nodes_url(node: &Node) -> String {
    node.nats_url.replace("://", &format!("://soapbox.node:{NODE_PASSWORD}@"))
}

/// Publishes a warning by REST.
async fn post(node: &Node, user: &str, token: &str) -> Response {
    node.post("/api/v1/topics/tsunami/messages", warning(1)).signed(user, token).send().await
}

//! A site's data as a whole: backed up and restored, refused at start, out of room, and lost.

mod backup;
mod furniture;
mod kept;
mod lost_store;
mod refusals;
mod room;
mod together;

use crate::lab::*;
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tempfile::TempDir;

/// The streams of the default installation, in order.
async fn streams(url: &str) -> Vec<String> {
    let mut names: Vec<String> = jetstream(url).await.stream_names().try_collect().await.unwrap();
    names.retain(|name| name.contains("soapbox_"));
    names.sort_unstable();
    names
}

async fn create_stream(url: &str, name: &str) {
    jetstream(url).await.create_stream(name).await.unwrap();
}

/// The `name` of each item.
fn names(list: Value) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap().to_owned()).collect()
}

/// A node that is expected not to start, on that server.
fn serve_on(url: &str) -> Command {
    soapbox(&["serve", "--http", "127.0.0.1:0", "--nats-url", url])
}

/// Restores into a new data folder.
async fn restored(backup: &str) -> TempDir {
    let data = TempDir::new().unwrap();
    soapbox(&["restore", backup, "--data-dir", data.path().to_str().unwrap()]).json().await;
    data
}

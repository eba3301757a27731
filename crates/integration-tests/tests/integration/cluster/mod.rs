//! Several nodes on one NATS, while machines come and go.

mod chaos;
mod containers;
mod history;
mod load;
mod sharing;

use crate::lab::*;
use soapbox_protocol::Client;
use soapbox_protocol::broker::{GetStatus, Status};

/// Waits, through any failover, until `fits` accepts the status.
async fn status_when(admin: &Client, what: &str, fits: impl Fn(&Status) -> bool) -> Status {
    let admin = admin.with_timeout(std::time::Duration::from_secs(8));
    until(what, async || admin.call(&GetStatus::new()).await, |seen| seen.as_ref().is_ok_and(&fits)).await.unwrap()
}

/// Waits until there are that many nodes, and nothing needs attention.
async fn all_is_well(admin: &Client, nodes: usize) -> Status {
    status_when(admin, "all is well", |status| status.problems.is_empty() && status.nodes.len() == nodes).await
}

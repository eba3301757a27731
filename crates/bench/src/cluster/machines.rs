//! The cluster: six processes on loopback.

use crate::site::Site;
use anyhow::{Context, Result};
use soapbox_node::{NatsBinary, NatsServer};
use soapbox_protocol::Client;
use soapbox_protocol::broker::{GetStatus, Status};
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

const SIZE: usize = 3;
/// How long the cluster has to come to any state that is waited for.
const PATIENCE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(100);

/// Every process ends when this is dropped.
pub(super) struct Machines {
    pub(super) nodes: Vec<Site>,
    servers: Vec<Option<NatsServer>>,
    /// Where each server listens for clients, and then where each does for the others.
    addresses: Vec<SocketAddr>,
    stores: TempDir,
}

impl Machines {
    pub(super) async fn start() -> Result<Self> {
        // The servers must know each other's ports beforehand, and keep them through a restart.
        let listeners = (0..2 * SIZE).map(|_| TcpListener::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
        let addresses = listeners.into_iter().map(|listener| listener.local_addr()).collect::<Result<_, _>>()?;
        let (servers, stores) = ((0..SIZE).map(|_| None).collect(), TempDir::with_prefix("soapbox-bench-")?);
        let mut machines = Self { nodes: Vec::new(), servers, addresses, stores };
        machines.mend().await?;
        Ok(machines)
    }

    pub(super) fn url(&self) -> String {
        Vec::from_iter(self.addresses[..SIZE].iter().map(|address| format!("nats://{address}"))).join(",")
    }

    /// Starts whatever is not running, and waits until all is well.
    pub(super) async fn mend(&mut self) -> Result<()> {
        let (binary, (clients, routes)) = (NatsBinary::find().await?, self.addresses.split_at(SIZE));
        for (index, server) in self.servers.iter_mut().enumerate().filter(|(_, server)| server.is_none()) {
            let store = self.stores.path().join(index.to_string());
            *server = Some(NatsServer::start_in_cluster(&binary, clients[index], &store, routes, index).await?);
        }
        while self.nodes.len() < SIZE {
            self.nodes.push(Site::join(&self.url()).await?);
        }
        self.status().await.map(drop)
    }

    /// Waits until all is well, and gives back how it then is.
    pub(super) async fn status(&self) -> Result<Status> {
        let admin = Client::connect(&self.url(), "admin".parse()?).await?;
        let is_well = |status: &Status| status.problems.is_empty() && status.nodes.len() == SIZE;
        until("the cluster is well", async || admin.insist(&GetStatus::new()).await.ok().filter(is_well)).await
    }

    /// Kills the node that listens at `http`, and with it any server of that name.
    pub(super) async fn kill(&mut self, http: &str, server: Option<&str>) -> Result<()> {
        let node = self.nodes.iter().position(|node| node.http_url == http).context("a stranger is among the nodes")?;
        if let Some(index) = (0..SIZE).find(|index| server == Some(&format!("nats{index}"))) {
            self.servers[index].take().context("that server is down already")?.kill().await;
        }
        self.nodes.remove(node).stop().await
    }
}

/// Looks until something is found.
pub(super) async fn until<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> Result<T> {
    let found = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => sleep(POLL).await,
            }
        }
    };
    timeout(PATIENCE, found).await.with_context(|| format!("not within {PATIENCE:?}: {what}"))
}

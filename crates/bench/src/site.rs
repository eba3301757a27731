//! What a benchmark runs against: a NATS server and a node, each in a process of its own, as they are deployed.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use soapbox_node::{NatsBinary, NatsServer};
use soapbox_protocol::Client;
use std::process::Stdio;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

/// The files that a process needs beside its connections.
const SPARE_FILES: u64 = 128;

/// Where figures were measured.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Machine {
    /// The cores that the benchmark, the node and NATS shared.
    pub cores: usize,
    /// The version of nats-server.
    pub nats: String,
    /// Whether this program was built with optimisation. Figures from one that was not mean little.
    pub optimised: bool,
}

impl Machine {
    /// This one, with the server that `nats` is connected to.
    pub(crate) fn of(nats: &async_nats::Client) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { cores, nats: nats.server_info().version, optimised: !cfg!(debug_assertions) }
    }
}

/// A new NATS server on a free port, and its store.
pub(crate) async fn own_nats() -> Result<(NatsServer, TempDir)> {
    let store = TempDir::with_prefix("soapbox-bench-")?;
    Ok((NatsServer::start(&NatsBinary::find().await?, ([127, 0, 0, 1], 0).into(), store.path()).await?, store))
}

/// Both processes end when this is dropped.
pub(crate) struct Site {
    node: Child,
    own_nats: Option<(NatsServer, TempDir)>,
    pub(crate) nats_url: String,
    pub(crate) http_url: String,
    pub(crate) admin: Client,
}

impl Site {
    /// Starts this very program as a node: on the server at `nats_url`, or else on a new one.
    pub(crate) async fn start(nats_url: Option<&str>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Ready {
            http: String,
        }

        let (nats_url, own_nats) = match nats_url {
            Some(url) => (url.to_owned(), None),
            None => {
                let (nats, store) = own_nats().await?;
                (nats.url(), Some((nats, store)))
            }
        };
        let admin = Client::connect(&nats_url, "admin".parse()?).await?;
        let mut node = Command::new(std::env::current_exe()?)
            .args(["serve", "--json", "--http", "127.0.0.1:0", "--nats-url", &nats_url])
            .env("SOAPBOX_LOG", "error")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let line = BufReader::new(node.stdout.take().context("the node has no output")?).lines().next_line().await?;
        let line = line.unwrap_or_default();
        let ready: Ready = serde_json::from_str(&line).with_context(|| format!("the node did not start: {line}"))?;
        Ok(Self { node, own_nats, nats_url, http_url: ready.http, admin })
    }

    pub(crate) fn machine(&self) -> Machine {
        Machine::of(self.admin.nats())
    }

    /// The most memory that the node has had resident, in KB. Only Linux says.
    pub(crate) fn peak_memory(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.node.id()?)).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
    }

    /// Ends both processes, and waits, so that the next measurement has the machine to itself.
    pub(crate) async fn stop(mut self) -> Result<()> {
        self.node.kill().await?;
        if let Some((nats, _store)) = self.own_nats {
            nats.kill().await;
        }
        Ok(())
    }
}

/// Refuses, before a run starts, more connections than the machine allows.
pub(crate) fn require_connections(count: usize) -> Result<()> {
    let (needed, allowed) = (count as u64 + SPARE_FILES, soapbox_node::allow_open_files());
    ensure!(
        needed <= allowed,
        "this run needs {needed} open files, and the system allows {allowed}: raise `ulimit -Hn`, or run a smaller one"
    );
    Ok(())
}

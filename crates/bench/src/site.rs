//! What a benchmark runs against: a NATS server and a node, each in a process of its own, as they are deployed.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use soapbox_node::{NatsBinary, NatsServer};
use soapbox_protocol::{Client, Credentials, Token, access::AddUser};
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
    /// How many copies each stream has.
    pub(crate) replicas: usize,
    /// The data folder of a node that runs with `--auth`, and so with a NATS server of its own.
    guarded: Option<TempDir>,
}

/// What a node prints once it can serve.
#[derive(Deserialize)]
struct Ready {
    http: String,
    nats_url: Option<String>,
    token: Option<Token>,
}

impl Site {
    /// Starts this very program as a node: on the server at `nats_url`, or else on a new one.
    pub(crate) async fn start(nats_url: Option<&str>) -> Result<Self> {
        let (nats_url, own_nats) = match nats_url {
            Some(url) => (url.to_owned(), None),
            None => {
                let (nats, store) = own_nats().await?;
                (nats.url(), Some((nats, store)))
            }
        };
        let admin = Client::connect(&nats_url, "admin".parse()?).await?;
        let (node, ready) = serve(&["--nats-url", &nats_url]).await?;
        Ok(Self { node, own_nats, nats_url, http_url: ready.http, admin, replicas: 1, guarded: None })
    }

    /// One more node on the cluster at `nats_url`, with a copy of each stream on each of those servers.
    pub(crate) async fn join(nats_url: &str) -> Result<Self> {
        let (admin, replicas) = (Client::connect(nats_url, "admin".parse()?).await?, nats_url.split(',').count());
        let (node, ready) = serve(&["--nats-url", nats_url, "--replicas", &replicas.to_string()]).await?;
        Ok(Self {
            node,
            own_nats: None,
            nats_url: nats_url.to_owned(),
            http_url: ready.http,
            admin,
            replicas,
            guarded: None,
        })
    }

    /// A node with `--auth`, on its embedded server.
    pub(crate) async fn start_guarded() -> Result<Self> {
        let data = TempDir::with_prefix("soapbox-bench-")?;
        let folder = data.path().to_str().context("the temporary folder's name is not UTF-8")?;
        let flags = ["--auth", "--allow-network", "127.0.0.1", "--nats-listen", "127.0.0.1:0", "--data-dir", folder];
        let (node, ready) = serve(&flags).await?;
        let (nats_url, token) = ready.nats_url.zip(ready.token).context("the node gave no token")?;
        let admin = Client::connect_with(&nats_url, "admin".parse()?, &Credentials::with_token(token)).await?;
        Ok(Self { node, own_nats: None, nats_url, http_url: ready.http, admin, replicas: 1, guarded: Some(data) })
    }

    /// A plain connection, to any of its servers.
    pub(crate) async fn connect(&self) -> Result<async_nats::Client> {
        Ok(Client::dial(&self.nats_url, async_nats::ConnectOptions::new()).await?)
    }

    pub(crate) fn has_auth(&self) -> bool {
        self.guarded.is_some()
    }

    /// Adds a user, and gives back their token.
    pub(crate) async fn add_user(&self, name: &str) -> Result<Token> {
        self.admin.call(&AddUser::new(name.parse()?)).await?.token.context("the new user has no token")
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
        if let Some(data) = self.guarded {
            // An embedded server follows its node, and holds a lock on its log until it has.
            let log = std::fs::File::open(data.path().join("nats/nats-server.log"))?;
            tokio::task::spawn_blocking(move || log.lock()).await??;
        }
        Ok(())
    }
}

async fn serve(flags: &[&str]) -> Result<(Child, Ready)> {
    let mut node = Command::new(std::env::current_exe()?)
        .args(["serve", "--json", "--http", "127.0.0.1:0"])
        .args(flags)
        .env("SOAPBOX_LOG", "error")
        .env_remove("SOAPBOX_TOKEN")
        .env_remove("SOAPBOX_NODE_PASSWORD")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let line = BufReader::new(node.stdout.take().context("the node has no output")?).lines().next_line().await?;
    let line = line.unwrap_or_default();
    Ok((node, serde_json::from_str(&line).with_context(|| format!("the node did not start: {line}"))?))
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

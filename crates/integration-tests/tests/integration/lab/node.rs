//! A node in a process of its own, and a NATS server that belongs to no node.

use super::command::{Command, command};
use super::{Request, Running, between, free_port, name, soapbox, until};
use rustix::process::{Pid, Signal, kill_process};
use soapbox_node::{NatsBinary, NatsServer};
use soapbox_protocol::{Client, Credentials, access::AddUser};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Mutex;
use tempfile::TempDir;

/// What a node that runs with `--auth` is given as the first token, and as the nodes' password.
pub(crate) const ADMIN_TOKEN: &str = "the-first-token-of-a-test";
pub(crate) const NODE_PASSWORD: &str = "the-password-of-the-nodes";

/// `soapbox serve`, on ports that it keeps through restarts.
pub(crate) struct Node {
    // First, so that it ends before its data is removed.
    pub(crate) process: Running,
    pub(crate) nats_url: String,
    /// `127.0.0.1:PORT`.
    pub(crate) http_address: String,
    args: Vec<String>,
    /// Those of the users that a test has added.
    tokens: Mutex<HashMap<String, String>>,
    data: DataFolder,
}

impl Node {
    /// A node with its embedded NATS server, ready to serve.
    pub(crate) async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// The same, with more flags for `serve`.
    pub(crate) async fn start_with(flags: &[&str]) -> Self {
        Self::start_in(&[], flags).await
    }

    /// The same, with these variables in its environment until it is restarted.
    pub(crate) async fn start_in(variables: &[(&str, &str)], flags: &[&str]) -> Self {
        Self::embedded(TempDir::new().unwrap(), variables, flags).await
    }

    /// The same, on a data folder that a test has prepared.
    pub(crate) async fn open(data: TempDir, flags: &[&str]) -> Self {
        Self::embedded(data, &[], flags).await
    }

    async fn embedded(data: TempDir, variables: &[(&str, &str)], flags: &[&str]) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        Self::launch(data, variables, format!("nats://{address}"), &[&["--nats-listen", &address], flags].concat())
            .await
    }

    /// A node on a NATS server that is running already: a [`Nats`], or another node's.
    pub(crate) async fn on(nats_url: &str) -> Self {
        Self::on_with(nats_url, &[]).await
    }

    /// The same, with more flags for `serve`.
    pub(crate) async fn on_with(nats_url: &str, flags: &[&str]) -> Self {
        Self::launch(TempDir::new().unwrap(), &[], nats_url.to_owned(), &[&["--nats-url", nats_url], flags].concat())
            .await
    }

    async fn launch(data: TempDir, variables: &[(&str, &str)], nats_url: String, flags: &[&str]) -> Self {
        // The first run on a machine may have to fetch the server, which no test's patience should cover.
        NatsBinary::find().await.unwrap();
        let (data, http_address) = (DataFolder(data), format!("127.0.0.1:{}", free_port()));
        let args = [&["serve", "--data-dir", data.0.path().to_str().unwrap(), "--http", &http_address], flags].concat();
        let (process, args) = (spawn_node(&args, variables), args.into_iter().map(String::from).collect());
        let tokens = Mutex::new([("admin".to_owned(), ADMIN_TOKEN.to_owned())].into());
        let mut node = Self { process, nats_url, http_address, args, tokens, data };
        node.ready().await;
        node
    }

    /// Waits until it can serve.
    pub(crate) async fn ready(&mut self) {
        let look = async || {
            assert!(!self.process.has_ended(), "the node has ended");
            self.get("/readyz").try_send().await.ok().map(|response| response.status)
        };
        until("the node is ready", look, |status| *status == Some(200)).await;
    }

    /// Starts it again, after it has ended, with the same data and ports.
    pub(crate) async fn restart(&mut self) {
        assert!(self.process.has_ended(), "stop the node first");
        self.process = spawn_node(&self.args.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
        self.ready().await;
    }

    /// The same, with one more flag from now on.
    pub(crate) async fn restart_with(&mut self, flag: &str) {
        self.args.push(flag.to_owned());
        self.restart().await;
    }

    /// `kill -9` of the node alone. An embedded NATS server then stops in good order.
    pub(crate) async fn kill(&mut self) {
        self.process.end_with(Signal::KILL).await;
    }

    /// `kill -9` of the node and of its embedded NATS server, with no time for either to react.
    pub(crate) async fn crash(&mut self) {
        self.process.signal(Signal::STOP);
        self.kill_nats();
        self.kill().await;
    }

    /// SIGTERM.
    pub(crate) async fn terminate(&mut self) -> ExitStatus {
        self.process.end_with(Signal::TERM).await
    }

    /// `kill -9` of its embedded NATS server alone.
    pub(crate) fn kill_nats(&self) {
        let log = std::fs::read_to_string(self.data.nats_log()).unwrap();
        let pid = Pid::from_raw(between(&log, "[", "]").parse().unwrap()).unwrap();
        kill_process(pid, Signal::KILL).unwrap();
    }

    pub(crate) fn data_dir(&self) -> &str {
        self.data.0.path().to_str().unwrap()
    }

    /// A command that talks to this node.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        soapbox(args).env("NATS_URL", &self.nats_url).env("SOAPBOX_TOKEN", ADMIN_TOKEN)
    }

    /// A client on a connection of its own.
    pub(crate) async fn client(&self, user: &str) -> Client {
        Client::connect_with(&self.nats_url, name(user), &Credentials::with_token(&*self.token(user))).await.unwrap()
    }

    /// Adds a user, and gives back their token.
    pub(crate) async fn add_user(&self, user: &str) -> String {
        let added = self.client("admin").await.call(&AddUser::new(name(user))).await.unwrap();
        self.tokens.lock().unwrap().insert(user.to_owned(), added.token.unwrap().reveal().to_owned());
        self.token(user)
    }

    /// The token that `user` was added with, which is empty if they were not.
    pub(crate) fn token(&self, user: &str) -> String {
        self.tokens.lock().unwrap().get(user).cloned().unwrap_or_default()
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.http_address)
    }

    pub(crate) fn get(&self, path: &str) -> Request {
        Request::new("GET", &self.url(path), Vec::new())
    }

    pub(crate) fn post(&self, path: &str, body: impl Into<Vec<u8>>) -> Request {
        Request::new("POST", &self.url(path), body.into())
    }
}

fn spawn_node(args: &[&str], variables: &[(&str, &str)]) -> Running {
    let node = variables.iter().fold(soapbox(args), |node, (name, value)| node.env(name, value));
    if args.contains(&"--auth") {
        return node.env("SOAPBOX_TOKEN", ADMIN_TOKEN).env("SOAPBOX_NODE_PASSWORD", NODE_PASSWORD).spawn();
    }
    node.spawn()
}

struct DataFolder(TempDir);

impl DataFolder {
    fn nats_log(&self) -> PathBuf {
        self.0.path().join("nats/nats-server.log")
    }
}

impl Drop for DataFolder {
    /// The server holds a lock on its log for as long as it may still write to the folder.
    fn drop(&mut self) {
        let _ = std::fs::File::open(self.nats_log()).and_then(|log| log.lock());
    }
}

/// A NATS server with JetStream, such as an operator might run.
pub(crate) struct Nats {
    server: Option<NatsServer>,
    address: SocketAddr,
    store: TempDir,
    pub(crate) url: String,
}

impl Nats {
    pub(crate) async fn start() -> Self {
        let (address, store) = (([127, 0, 0, 1], free_port()).into(), TempDir::new().unwrap());
        Self { server: Some(serve(address, store.path()).await), address, store, url: format!("nats://{address}") }
    }

    /// `kill -9`.
    pub(crate) async fn kill(&mut self) {
        self.server.take().unwrap().kill().await;
    }

    /// The folder with all of its streams.
    pub(crate) fn store(&self) -> PathBuf {
        self.store.path().join("jetstream")
    }

    /// Starts it again, with the same store and port.
    pub(crate) async fn restart(&mut self) {
        self.server = Some(serve(self.address, self.store.path()).await);
    }
}

async fn serve(address: SocketAddr, store: &Path) -> NatsServer {
    NatsServer::start(&NatsBinary::find().await.unwrap(), address, store).await.unwrap()
}

/// For the environment of a server that may join a cluster. On a busy machine 2.10.27 loses a race between two of its
/// threads in about one start of 250, and then sends no Raft message until it is restarted. With one thread it wins.
pub(crate) const ONE_THREAD: (&str, &str) = ("GOMAXPROCS", "1");

/// Whether the server that the tests run is of the oldest series that we support.
pub(crate) async fn nats_is_2_9() -> bool {
    NatsBinary::find().await.unwrap().version().starts_with("2.9.")
}

/// A NATS server with only these flags, and so by default without JetStream.
pub(crate) async fn bare_nats(port: &str, flags: &[&str]) -> Running {
    let binary = NatsBinary::find().await.unwrap();
    let server = command(binary.path().to_str().unwrap(), &["--addr", "127.0.0.1", "--port", port]).args(flags);
    let server = server.env("SOAPBOX_NODE_PASSWORD", NODE_PASSWORD).env(ONE_THREAD.0, ONE_THREAD.1).spawn();
    until("NATS is ready", async || server.stderr(), |log| log.contains("Server is ready")).await;
    server
}

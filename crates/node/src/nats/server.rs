use super::{Config, NatsBinary, last_words};
use crate::{
    folder, limits,
    ports::{self, Port},
};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use soapbox_protocol::{Error, ErrorCode};
use std::io::{self, Read, Seek};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use tokio::process::{Child, ChildStdin, Command};

const LOG: &str = "nats-server.log";

/// Becomes the server, after leaving a watcher behind in the server's process group.
///
/// The watcher reads a pipe that only we hold and never write to. The kernel closes it however we end, `kill -9`
/// included, and the watcher then ends the group: politely first, so that the store is closed in good order.
const WATCHED: &str = r#"
grace=$1; shift
exec 3<&0 </dev/null
(trap '' HUP TERM; read -r _ <&3; kill -s TERM 0; sleep "$grace"; kill -s KILL 0) >/dev/null 2>&1 &
exec "$@" 3<&-
"#;

/// A running `nats-server` with JetStream. It ends when this is dropped, or when this process ends in any way.
///
/// It has a process group of its own, so a Ctrl-C reaches only its owner, who may still have something to store.
#[derive(Debug)]
pub struct NatsServer {
    child: Child,
    _lifeline: Option<ChildStdin>,
    pid: Pid,
    address: SocketAddr,
    scheme: &'static str,
    version: String,
    log: PathBuf,
}

impl NatsServer {
    /// Starts a server with its store and its log in the folder `store`, and returns once it listens. Port 0 takes a
    /// free one.
    pub async fn start(binary: &NatsBinary, address: SocketAddr, store: &Path) -> Result<Self, Error> {
        Port::NATS.check(address)?;
        Self::start_with(binary, address, store, None).await
    }

    /// The same, as the member `index` of a cluster whose servers listen for each other at `routes`.
    pub async fn start_in_cluster(
        binary: &NatsBinary,
        address: SocketAddr,
        store: &Path,
        routes: &[SocketAddr],
        index: usize,
    ) -> Result<Self, Error> {
        let routes = Vec::from_iter(routes.iter().map(|route| format!("nats://{route}")));
        let flags = [
            format!("--name=nats{index}"),
            "--cluster_name=soapbox".to_owned(),
            format!("--cluster={}", routes[index]),
            format!("--routes={}", routes.join(",")),
        ];
        Self::launch(binary, address, store, None, &flags).await
    }

    /// The same, alone, with any users and TLS.
    pub(super) async fn start_with(
        binary: &NatsBinary,
        address: SocketAddr,
        store: &Path,
        config: Option<&Config>,
    ) -> Result<Self, Error> {
        Self::launch(binary, address, store, config, &[]).await
    }

    async fn launch(
        binary: &NatsBinary,
        address: SocketAddr,
        store: &Path,
        config: Option<&Config>,
        flags: &[String],
    ) -> Result<Self, Error> {
        // The server inherits the locked file as its output. So the lock is held for exactly as long as the server
        // lives, and two never share a store, not even while that of a killed node is still on its way out.
        let log = folder::lock(store, LOG, limits::STORE_LOCK_TIMEOUT).await?.ok_or_else(|| {
            Error::new(ErrorCode::Conflict, format!("another NATS server is using {}: stop it first", store.display()))
        })?;
        let output = log.set_len(0).and_then(|()| log.try_clone()).map_err(|cause| folder::unusable(store, cause))?;
        drop(Port::NATS.bind(address).await?);

        crate::allow_open_files();
        // To NATS, 0 is its default port and -1 is any.
        let port = if address.port() == 0 { -1 } else { i32::from(address.port()) };
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", WATCHED, "nats-server-watcher", &limits::NATS_STOP_TIMEOUT.as_secs().to_string()])
            .arg(binary.path())
            .args([format!("--addr={}", address.ip()), format!("--port={port}")])
            .args(flags)
            .env_remove("SOAPBOX_TOKEN");
        match config {
            Some(config) => config.apply(&mut command)?,
            None => _ = command.args(["--jetstream", "--store_dir"]).arg(store),
        }
        let scheme = if config.is_some_and(|config| config.has_tls) { "tls" } else { "nats" };
        let mut child =
            command.stdin(Stdio::piped()).stdout(output).stderr(log).process_group(0).spawn().map_err(failed)?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or_else(|| failed("it has no id"))?;
        let (version, log) = (binary.version().to_owned(), store.join(LOG));
        // Taken out of the child, as waiting for a child closes its input.
        let mut server = Self { _lifeline: child.stdin.take(), child, pid, address, scheme, version, log };
        let listening = tokio::time::timeout(limits::NATS_START_TIMEOUT, server.listening_port()).await;
        let port =
            listening.map_err(|_| failed(format!("it is not listening yet. See {}", server.log.display())))??;
        server.address.set_port(port);
        Ok(server)
    }

    async fn listening_port(&mut self) -> Result<u16, Error> {
        loop {
            if let Some(port) = announced_port(&String::from_utf8_lossy(&self.read_log())) {
                return Ok(port);
            }
            if let Ok(why) = tokio::time::timeout(limits::POLL_INTERVAL, self.ended()).await {
                return Err(failed(why));
            }
        }
    }

    /// Has it read its configuration again, and returns once it goes by that.
    pub(super) async fn reload(&mut self) -> Result<(), Error> {
        let watch = async {
            let (mut log, mut news) = (std::fs::File::open(&self.log)?, Vec::new());
            log.seek(io::SeekFrom::End(0))?;
            kill_process(self.pid, Signal::HUP)?;
            while self.child.try_wait()?.is_none() {
                tokio::time::sleep(limits::POLL_INTERVAL).await;
                log.read_to_end(&mut news)?;
                if let Some(outcome) = reload_outcome(&String::from_utf8_lossy(&news)) {
                    return outcome.map_err(io::Error::other);
                }
            }
            Err(io::Error::other("it has ended"))
        };
        let outcome =
            tokio::time::timeout(limits::NATS_RELOAD_TIMEOUT, watch).await.unwrap_or_else(|late| Err(late.into()));
        outcome.map_err(|cause| {
            Error::new(
                ErrorCode::Unavailable,
                format!("the NATS server has not taken its new permissions yet: {cause}"),
            )
        })
    }

    fn read_log(&self) -> Vec<u8> {
        std::fs::read(&self.log).unwrap_or_default()
    }

    /// Waits until the server has ended, and says how.
    pub(crate) async fn ended(&mut self) -> String {
        let status = self.child.wait().await.map_or_else(|cause| cause.to_string(), |status| status.to_string());
        format!("{status}; its log ends: {}", last_words(&self.read_log()))
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL that clients connect to.
    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, ports::nearby(self.address))
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.pid.as_raw_pid().cast_unsigned()
    }

    /// Its version, such as `2.10.27`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Lets it close its store, and returns when it has ended.
    pub async fn stop(mut self) {
        // Unlike SIGTERM, every version takes this as an ordinary request to stop.
        let _ = kill_process(self.pid, Signal::INT);
        if tokio::time::timeout(limits::NATS_STOP_TIMEOUT, self.child.wait()).await.is_err() {
            self.kill().await;
        }
    }

    /// Ends it as a crash would, and returns when it has ended.
    pub async fn kill(mut self) {
        let _ = self.child.kill().await;
    }
}

impl Drop for NatsServer {
    fn drop(&mut self) {
        // The watcher is still in the group, so its id cannot have passed to another even if the server is gone.
        let _ = kill_process_group(self.pid, Signal::KILL);
    }
}

/// The port in the line that a server logs once it accepts clients. The line must be whole, or the port might not be.
fn announced_port(log: &str) -> Option<u16> {
    let (_, rest) = log.split_once("Listening for client connections on ")?;
    let (address, _) = rest.split_once('\n')?;
    address.rsplit(':').next()?.parse().ok()
}

/// How a reload ended, if the log says. Only the start of a message counts, as the rest may quote a client.
fn reload_outcome(log: &str) -> Option<Result<(), String>> {
    log.lines().filter_map(|line| line.splitn(4, ' ').nth(3)).find_map(|message| match message {
        _ if message.starts_with("[INF] Reloaded server configuration") => Some(Ok(())),
        _ => message.starts_with("[ERR] Failed to reload").then(|| Err(message.to_owned())),
    })
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Unavailable, format!("the NATS server did not start: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_server_can_say_that_it_has_reloaded() {
        let outcome = |message| reload_outcome(&format!("[7] 2026/03/01 10:00:00.1 {message}\n"));
        assert_eq!(outcome("[INF] Reloaded server configuration"), Some(Ok(())));
        assert_eq!(outcome("[ERR] authentication error - User \"[INF] Reloaded server configuration\""), None);
        assert!(outcome("[ERR] Failed to reload server configuration: line 3").unwrap().is_err());
    }

    #[test]
    fn the_port_is_read_only_from_a_whole_line() {
        let log = "[7] [INF] Starting JetStream\n[7] [INF] Listening for client connections on [::1]:40123\n";
        assert_eq!(announced_port(log), Some(40123));
        assert_eq!(announced_port(log.trim_end_matches("23\n")), None);
    }
}

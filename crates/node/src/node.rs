//! Starting a node's parts in order, and stopping them in reverse.

use crate::RunSettings;
use crate::{folder, limits, nats::Supervisor, ports::Port};
use soapbox_adaff::Adaff;
use soapbox_broker::Broker;
use soapbox_contract::Limits;
use soapbox_gateway::Gateway;
use soapbox_platform::Platform;
use soapbox_protocol::{Error, ErrorCode};
use soapbox_registry::Registry;
use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

/// What a node is started with.
#[derive(Debug, Clone)]
pub struct Settings {
    /// Where it listens for HTTP. Port 0 takes a free one.
    pub http: SocketAddr,
    /// Where its state is.
    pub nats: Nats,
    /// How many copies JetStream keeps of each stream that this node creates.
    pub replicas: usize,
    /// The bounds on messages and contracts.
    pub limits: Limits,
    /// The bounds on processes and runs.
    pub runs: RunSettings,
    /// The largest attachment of a service, if not 64 MiB.
    pub attachment_bytes: Option<usize>,
}

/// A node's NATS server.
#[derive(Debug, Clone)]
pub enum Nats {
    /// One that the node starts and keeps running.
    Embedded {
        /// Where it listens. Port 0 takes a free one.
        listen: SocketAddr,
        /// The folder for its store.
        data_dir: PathBuf,
    },
    /// The URL of one that is running already, or several with commas.
    Existing(String),
}

impl Settings {
    /// For a node on free ports with an embedded server, as a demonstration or a benchmark wants.
    pub fn on_free_ports(data_dir: &Path) -> Self {
        let any = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let nats = Nats::Embedded { listen: any, data_dir: data_dir.to_owned() };
        Self {
            http: any,
            nats,
            replicas: 1,
            limits: Limits::default(),
            runs: RunSettings::default(),
            attachment_bytes: None,
        }
    }
}

/// A node that is serving. Dropping it is a crash, as far as its state is concerned.
pub struct Node {
    http: SocketAddr,
    nats_url: String,
    gateway: Gateway,
    broker: Broker,
    registry: Registry,
    adaff: Adaff,
    platform: Platform,
    embedded: Option<Embedded>,
}

struct Embedded {
    supervisor: Supervisor,
    _data_lock: File,
}

impl Node {
    /// Returns once it can serve.
    pub async fn start(settings: Settings) -> Result<Self, Error> {
        let Settings { http, nats, replicas, limits, runs, attachment_bytes } = settings;
        crate::allow_open_files();
        // Before anything that takes long or leaves files behind.
        let listener = Port::HTTP.bind(http).await?;
        let http = listener.local_addr().map_err(|cause| Error::new(ErrorCode::Internal, cause))?;
        let (nats_url, embedded) = match nats {
            Nats::Existing(url) => (url, None),
            Nats::Embedded { listen, data_dir } => {
                let embedded = Embedded::start(listen, &data_dir).await?;
                (embedded.supervisor.url().to_owned(), Some(embedded))
            }
        };
        let platform = Platform::connect(&nats_url, replicas).await.map_err(advise_operator)?;
        let broker = Broker::start(platform.clone(), limits).await?;
        let attachment_bytes = attachment_bytes.unwrap_or(soapbox_registry::ATTACHMENT_BYTES);
        let bounds = soapbox_registry::Settings { contracts: limits, attachment_bytes };
        let registry = Registry::start(platform.clone(), bounds, broker.directory()).await?;
        let adaff = Adaff::start(platform.clone(), registry.catalog().clone(), limits, runs).await?;
        let gateway = Gateway::start(listener, platform.clone(), limits);
        Ok(Self { http, nats_url, gateway, broker, registry, adaff, platform, embedded })
    }

    /// Where it takes HTTP, with no slash at the end.
    pub fn http_url(&self) -> String {
        format!("http://{}", self.http)
    }

    /// What clients connect to. That of an existing server is as it was given, with any password.
    pub fn nats_url(&self) -> &str {
        &self.nats_url
    }

    /// The version of its NATS server.
    pub fn nats_version(&self) -> String {
        self.platform.nats().server_info().version
    }

    /// Waits until the node cannot go on, which is usually for ever. It should then be stopped.
    pub async fn failed(&mut self) -> Error {
        match &mut self.embedded {
            Some(embedded) => embedded.supervisor.gave_up().await,
            None => std::future::pending().await,
        }
    }

    /// Finishes the calls in flight, stores its cursors and gives up its leases, within 15 seconds.
    pub async fn stop(self) {
        let in_order = async move {
            self.gateway.stop().await;
            tokio::join!(self.broker.stop(), self.registry.stop(), self.adaff.stop());
            self.platform.close().await;
            if let Some(embedded) = self.embedded {
                // Left open, the connection would warn that it has lost its server.
                let nats = self.platform.nats();
                let closed = async {
                    let _ = nats.drain().await;
                    while nats.flush().await.is_ok() {}
                };
                let _ = tokio::time::timeout(limits::CLOSE_TIMEOUT, closed).await;
                embedded.supervisor.stop().await;
            }
        };
        if tokio::time::timeout(limits::STOP_TIMEOUT, in_order).await.is_err() {
            tracing::warn!("ran out of time to stop in good order: some messages may be delivered again");
        }
    }
}

impl Embedded {
    async fn start(listen: SocketAddr, data_dir: &Path) -> Result<Self, Error> {
        Port::NATS.check(listen)?;
        let data_lock = folder::lock(data_dir, "node.lock", limits::DATA_LOCK_TIMEOUT).await?.ok_or_else(|| {
            let advice = "Stop it, or choose another with --data-dir, or share its NATS server with --nats-url";
            let folder = data_dir.display();
            Error::new(ErrorCode::Conflict, format!("another node is using the data folder {folder}. {advice}"))
        })?;
        Ok(Self { supervisor: Supervisor::start(listen, data_dir.join("nats")).await?, _data_lock: data_lock })
    }
}

/// A client that cannot connect is told to start a node, which is no help to one who is doing just that.
fn advise_operator(error: Error) -> Error {
    match error.message.split_once(". Start a node") {
        Some((cause, _)) => {
            let advice = "Start that server, or leave out --nats-url and the node runs one of its own";
            Error::new(error.code, format!("{cause}. {advice}"))
        }
        None => error,
    }
}

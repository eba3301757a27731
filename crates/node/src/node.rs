//! Starting a node's parts in order, and stopping them in reverse.

use crate::nats::{Config, Keeper, Supervisor};
use crate::ports::{self, Port};
use crate::{RunSettings, Security, folder, limits, tls::Identity};
use async_nats::ConnectOptions;
use soapbox_adaff::Adaff;
use soapbox_broker::Broker;
use soapbox_contract::Limits;
use soapbox_gateway::{Front, Gateway};
use soapbox_platform::access::{new_token, permissions::NODE_USER};
use soapbox_platform::{Platform, Trust};
use soapbox_protocol::{Credentials, Error, ErrorCode, Name, Token};
use soapbox_registry::{Catalog, Registry, Shape};
use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use tokio_util::task::AbortOnDropHandle;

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
    /// What its site is called in the groups that it enters, if not as the machine is.
    pub site: Option<Name>,
    /// How the sites of its groups arrange themselves.
    pub shape: Shape,
    /// Whom it lets in.
    pub security: Security,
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
            site: None,
            shape: Shape::default(),
            security: Security::default(),
        }
    }
}

/// A node that is serving. Dropping it is a crash, as far as its state is concerned.
pub struct Node {
    http_url: String,
    nats_url: String,
    first_token: Option<Token>,
    _permissions: Option<AbortOnDropHandle<()>>,
    gateway: Gateway,
    broker: Broker,
    registry: Registry,
    adaff: Adaff,
    platform: Platform,
    embedded: Option<Embedded>,
}

struct Embedded {
    supervisor: Supervisor,
    config: Option<Config>,
    _data_lock: File,
}

impl Node {
    /// Returns once it can serve.
    pub async fn start(settings: Settings) -> Result<Self, Error> {
        let Settings { http, nats, replicas, limits, runs, attachment_bytes, site, shape, security } = settings;
        crate::allow_open_files();
        // Before anything that takes long or leaves files behind.
        security.check_addresses(http, &nats)?;
        let tls = security.tls.as_ref().map(Identity::read).transpose()?;
        let listener = Port::HTTP.bind(http).await?;
        let http = listener.local_addr().map_err(|cause| Error::new(ErrorCode::Internal, cause))?;
        let http_url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, ports::nearby(http));
        let (nats_url, platform, embedded) = connect(nats, replicas, &security, tls.as_ref()).await?;
        let keeper = match &embedded {
            Some(Embedded { supervisor, config: Some(config), .. }) if security.auth => {
                Some(Keeper::listen(&platform, config.clone(), supervisor.reloader()).await?)
            }
            _ => None,
        };
        let broker = Broker::start(platform.clone(), limits).await?;
        let attachment_bytes = attachment_bytes.unwrap_or(soapbox_registry::ATTACHMENT_BYTES);
        let site = site.map_or_else(machine_name, Ok)?;
        let bounds = soapbox_registry::Settings { contracts: limits, attachment_bytes, site, shape };
        let registry = Registry::start(platform.clone(), bounds, broker.directory()).await?;
        let adaff = Adaff::start(platform.clone(), registry.catalog().clone(), limits, runs).await?;
        let _permissions = match keeper {
            Some(keeper) => Some(keeper.start(broker.audiences()).await?),
            None => None,
        };
        // After all else that can fail, or the token would be made and never shown.
        let first_token = security.ensure_admin(&platform).await?;
        let front = Front { tls: tls.map(|tls| tls.server), public_url: security.public_url };
        let gateway = Gateway::start(listener, platform.clone(), limits, front);
        Ok(Self { http_url, nats_url, first_token, _permissions, gateway, broker, registry, adaff, platform, embedded })
    }

    /// The token of `admin`, if this start has made it. It cannot be had again.
    pub fn first_token(&self) -> Option<&Token> {
        self.first_token.as_ref()
    }

    /// Where it takes HTTP, with no slash at the end.
    pub fn http_url(&self) -> String {
        self.http_url.clone()
    }

    /// What clients connect to. That of an existing server is as it was given, with any password.
    pub fn nats_url(&self) -> &str {
        &self.nats_url
    }

    /// Its hold on the catalog.
    pub fn catalog(&self) -> &Catalog {
        self.registry.catalog()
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

/// Connects to the node's NATS server, starting it first if it is embedded, and gives back its URL too.
async fn connect(
    nats: Nats,
    replicas: usize,
    security: &Security,
    tls: Option<&Identity>,
) -> Result<(String, Platform, Option<Embedded>), Error> {
    let (mut credentials, mut options) = (Credentials::default(), ConnectOptions::new());
    credentials.token = security.node_password.clone();
    let (url, embedded) = match nats {
        Nats::Existing(url) => {
            credentials.tls_ca = security.nats_ca.clone();
            (url, None)
        }
        Nats::Embedded { listen, data_dir } => {
            credentials.token =
                security.auth.then(|| credentials.token.take().map_or_else(new_token, Ok)).transpose()?;
            if let Some(tls) = tls {
                options = options.tls_client_config(tls.own_client.clone());
            }
            let embedded = Embedded::start(listen, &data_dir, credentials.token.as_ref(), tls).await?;
            (embedded.supervisor.url().to_owned(), Some(embedded))
        }
    };
    let trust = Trust { auth: security.auth, reach: security.reach(), nats: credentials.apply(NODE_USER, options)? };
    let platform = Platform::connect_with(&url, replicas, trust).await.map_err(advise_operator)?;
    if embedded.is_none() {
        security.check_existing_server(&platform).await?;
    } else if security.auth && !platform.nats().server_info().auth_required {
        return Err(Error::new(ErrorCode::Internal, "nats/users.conf in the data folder is damaged: remove it"));
    }
    Ok((url, platform, embedded))
}

impl Embedded {
    async fn start(
        listen: SocketAddr,
        data_dir: &Path,
        password: Option<&Token>,
        tls: Option<&Identity>,
    ) -> Result<Self, Error> {
        let data_lock = folder::lock(data_dir, "node.lock", limits::DATA_LOCK_TIMEOUT).await?.ok_or_else(|| {
            let advice = "Stop it, or choose another with --data-dir, or share its NATS server with --nats-url";
            let folder = data_dir.display();
            Error::new(ErrorCode::Conflict, format!("another node is using the data folder {folder}. {advice}"))
        })?;
        let store = data_dir.join("nats");
        let config = Config::write(&store, password, tls)?;
        Ok(Self { supervisor: Supervisor::start(listen, store, config.clone()).await?, config, _data_lock: data_lock })
    }
}

/// The first label of the host's name, if that is legal.
fn machine_name() -> Result<Name, Error> {
    let host = gethostname::gethostname();
    host.to_string_lossy().split('.').next().unwrap_or_default().parse().or_else(|_| "site".parse())
}

/// A client that cannot connect is told to start a node, which is no help to one who is doing just that.
fn advise_operator(error: Error) -> Error {
    if let Some((cause, _)) = error.message.split_once(". Check the user and the token") {
        return Error::new(error.code, format!("{cause}. Check SOAPBOX_NODE_PASSWORD, or put a user in --nats-url"));
    }
    match error.message.split_once(". Start a node") {
        Some((cause, _)) => {
            let advice = "Start that server, or leave out --nats-url and the node runs one of its own";
            Error::new(error.code, format!("{cause}. {advice}"))
        }
        None => error,
    }
}

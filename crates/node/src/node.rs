//! Starting a node's parts in order, and stopping them in reverse.

use crate::connection::{Embedded, connect, disconnect};
use crate::ports::{self, Port};
use crate::{Settings, limits, nats::Keeper, tls::Identity};
use soapbox_adaff::Adaff;
use soapbox_broker::Broker;
use soapbox_gateway::{Front, Gateway};
use soapbox_platform::{Platform, Presence};
use soapbox_protocol::broker::NodeStatus;
use soapbox_protocol::{Error, ErrorCode, Name, Token};
use soapbox_registry::{Catalog, Registry};
use std::time::SystemTime;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

/// A node that is serving. Dropping it is a crash, as far as its state is concerned.
pub struct Node {
    http_url: String,
    nats_url: String,
    first_token: Option<Token>,
    _permissions: Option<AbortOnDropHandle<()>>,
    presence: Presence,
    gateway: Gateway,
    broker: Broker,
    registry: Registry,
    adaff: Adaff,
    platform: Platform,
    embedded: Option<Embedded>,
}

impl Node {
    /// Returns once it can serve. An existing NATS is given time to elect its leaders, and to finish the streams that
    /// other nodes are making: it says that those exist before they take messages.
    pub async fn start(settings: Settings) -> Result<Self, Error> {
        let deadline = Instant::now() + limits::START_PATIENCE;
        loop {
            let mut connection = None;
            let outcome = Self::try_to_start(settings.clone(), &mut connection).await;
            match (outcome, connection) {
                (Err(error), Some(nats)) if error.is_transient() && Instant::now() < deadline => {
                    tracing::warn!(%error, "NATS is not ready, so the node begins again");
                    // So that nothing which was half started takes a request.
                    let _ = nats.drain().await;
                    tokio::time::sleep(limits::START_PAUSE).await;
                }
                (outcome, _) => return outcome,
            }
        }
    }

    async fn try_to_start(settings: Settings, connection: &mut Option<async_nats::Client>) -> Result<Self, Error> {
        let Settings { http, limits, runs, attachment_bytes, site, shape, security, .. } = settings.clone();
        crate::allow_open_files();
        // Before anything that takes long or leaves files behind.
        security.check_addresses(http, &settings.nats)?;
        let tls = security.tls.as_ref().map(Identity::read).transpose()?;
        let listener = Port::HTTP.bind(http).await?;
        let http = listener.local_addr().map_err(|cause| Error::new(ErrorCode::Internal, cause))?;
        let http_url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, ports::nearby(http));
        let (nats_url, platform, embedded) = connect(settings, tls.as_ref()).await?;
        *connection = embedded.is_none().then(|| platform.nats().clone());
        // Before the first stream is made.
        platform.usable_stores().await?;
        if embedded.is_none() {
            security.check_existing_server(&platform).await?;
        }
        let keeper = match &embedded {
            Some(Embedded { supervisor, config, .. }) if security.auth => {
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
        let presence = join(&platform, &http_url, &adaff).await?;
        // After all else that can fail, or the token would be made and never shown.
        let first_token = security.ensure_admin(&platform).await?;
        let front = Front { tls: tls.map(|tls| tls.server), public_url: security.public_url };
        let gateway = Gateway::start(listener, platform.clone(), limits, front);
        Ok(Self {
            http_url,
            nats_url,
            first_token,
            _permissions,
            presence,
            gateway,
            broker,
            registry,
            adaff,
            platform,
            embedded,
        })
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
            tokio::join!(self.presence.leave(), self.gateway.stop());
            tokio::join!(self.broker.stop(), self.registry.stop(), self.adaff.stop());
            disconnect(self.platform, self.embedded).await;
        };
        if tokio::time::timeout(limits::STOP_TIMEOUT, in_order).await.is_err() {
            tracing::warn!("ran out of time to stop in good order: some messages may be delivered again");
        }
    }
}

/// Takes its place among the live nodes, so that they hand it its share of the work.
async fn join(platform: &Platform, http_url: &str, adaff: &Adaff) -> Result<Presence, Error> {
    let (id, host) = (platform.node().to_owned(), gethostname::gethostname().to_string_lossy().into_owned());
    let status =
        NodeStatus::new(id, host, http_url.to_owned(), env!("CARGO_PKG_VERSION").to_owned(), SystemTime::now());
    let runs = adaff.load();
    let describe = move || {
        let mut status = status.clone();
        status.runs = runs() as u64;
        status
    };
    Presence::join(platform, describe).await
}

/// The first label of the host's name, if that is legal.
fn machine_name() -> Result<Name, Error> {
    let host = gethostname::gethostname();
    host.to_string_lossy().split('.').next().unwrap_or_default().parse().or_else(|_| "site".parse())
}

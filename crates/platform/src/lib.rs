//! What every service stands on: the connection to NATS, typed buckets, leases, endpoints and outgoing calls.

pub mod access;
mod bucket;
mod events;
mod feed;
mod http;
mod leader;
mod lease;
mod limits;
mod objects;
mod passage;
mod presence;
mod reach;
mod reloads;
mod reserve;
mod service;
mod stores;
mod streams;
mod telemetry;
mod workers;

pub use access::{Caller, Claim};
pub use bucket::{Bucket, Record, Revision};
pub use feed::{Feed, Update};
pub use http::{HttpClient, HttpFailure, HttpReply, HttpUrl};
pub use leader::{stream_info, stream_subjects, through_elections};
pub use lease::{Lease, Leases};
pub use objects::Objects;
pub use passage::Passage;
pub use presence::Presence;
pub use reach::Reach;
pub use reloads::through_reloads;
pub use service::{Call, Service, answer};
pub use stores::Store;
pub use streams::store_error;
pub use telemetry::{Span, Telemetry};
pub use workers::{ContractKey, Schemas, Workers};

use async_nats::{ConnectOptions, Event, connection::State, jetstream};
use soapbox_protocol::{Client, Error, ErrorCode, Name, Prefix, wire};
use std::sync::Arc;
use tokio::sync::watch;

/// One node's connection to NATS. Clones share it.
#[derive(Debug, Clone)]
pub struct Platform {
    nats: async_nats::Client,
    jetstream: jetstream::Context,
    prefix: Prefix,
    node: Arc<str>,
    replicas: usize,
    workers: Workers,
    auth: bool,
    directory: Arc<access::Directory>,
    http: HttpClient,
    events: Arc<events::Queue>,
    reserve: Arc<reserve::State>,
    roll: Arc<presence::Roll>,
    standing: Arc<stores::Standing>,
    telemetry: Telemetry,
    connections: watch::Receiver<()>,
}

/// Whom a node trusts, and how it gets into NATS. The default trusts every caller.
#[derive(Debug, Default)]
pub struct Trust {
    /// Whether callers are users with rights.
    pub auth: bool,
    /// Where it may call.
    pub reach: Reach,
    /// Its password and TLS settings.
    pub nats: ConnectOptions,
    /// Which installation it is part of.
    pub prefix: Prefix,
    /// The JetStream domain that keeps the state, if not that of the server it connects to.
    pub domain: Option<Name>,
}

impl Platform {
    /// Connects, and checks that the server can do what Soapbox needs. Streams are created with `replicas` copies.
    pub async fn connect(nats_url: &str, replicas: usize) -> Result<Self, Error> {
        Self::connect_with(nats_url, replicas, Trust::default()).await
    }

    /// The same, for a node that may not trust everybody.
    pub async fn connect_with(nats_url: &str, replicas: usize, trust: Trust) -> Result<Self, Error> {
        let Trust { auth, reach, nats: mut options, prefix, domain } = trust;
        if auth {
            options =
                options.custom_inbox_prefix(format!("{}.{}", access::permissions::NODE_INBOX, wire::unique_token()));
        }
        let (connected, connections) = watch::channel(());
        let options = options.name("soapbox node").event_callback(move |event| {
            match event {
                Event::Connected | Event::Closed | Event::Draining => tracing::debug!("NATS: {event}"),
                // This is the only word of messages that the library has dropped.
                _ => tracing::warn!("NATS: {event}"),
            }
            if event == Event::Connected {
                connected.send_replace(());
            }
            std::future::ready(())
        });
        let nats = Client::dial(nats_url, Client::watchful(nats_url, options)).await?;
        let info = nats.server_info();
        let unfit = |text: String| Err(Error::new(ErrorCode::Conflict, text));
        if !nats.is_server_compatible(2, 9, 0) {
            return unfit(format!("nats-server {} is too old: Soapbox needs 2.9 or later", info.version));
        }
        if replicas > 1 && !nats.is_server_compatible(2, 10, 23) {
            let version = &info.version;
            tracing::warn!("a cluster of nats-server {version} can lose messages in a failover: use 2.10.23 or later");
        }
        if !info.jetstream && domain.is_none() {
            return unfit("JetStream is off on this NATS server: start it with -js".to_owned());
        }
        let mut jetstream = match &domain {
            Some(domain) => jetstream::with_domain(nats.clone(), domain.as_str()),
            None => jetstream::new(nats.clone()),
        };
        jetstream.set_timeout(limits::JETSTREAM_TIMEOUT);
        if let Some(domain) = &domain {
            let subject = format!("$JS.{domain}.API.INFO");
            if let Err(cause) = nats.request(subject, "".into()).await {
                return unfit(format!("no JetStream answers for the domain {domain}: {cause}. Check --nats-domain"));
            }
        }
        let (directory, http, node) = (Arc::default(), HttpClient::within(reach)?, wire::unique_token());
        Ok(Self {
            auth,
            directory,
            http,
            events: Arc::default(),
            reserve: Arc::default(),
            roll: Arc::default(),
            standing: Arc::default(),
            nats,
            jetstream,
            prefix,
            telemetry: Telemetry::start(&node)?,
            node: node.into(),
            replicas,
            connections,
            workers: Workers::start()?,
        })
    }

    /// Whether the node runs with `--auth`.
    pub fn has_auth(&self) -> bool {
        self.auth
    }

    /// The users.
    pub fn users(&self) -> access::Users<'_> {
        access::Users(self)
    }

    /// What calls the URLs that users give.
    pub fn http(&self) -> &HttpClient {
        &self.http
    }

    /// A client of the services, on this connection.
    pub fn client(&self, user: Name) -> Client {
        Client::new(self.nats.clone(), user).with_prefix(self.prefix.clone())
    }

    /// What the installation's subjects and streams begin with.
    pub fn prefix(&self) -> &Prefix {
        &self.prefix
    }

    /// The connection.
    pub fn nats(&self) -> &async_nats::Client {
        &self.nats
    }

    /// JetStream, on this connection.
    pub fn jetstream(&self) -> &jetstream::Context {
        &self.jetstream
    }

    /// Its metrics and traces.
    pub fn telemetry(&self) -> &Telemetry {
        &self.telemetry
    }

    /// The threads for XML, which all services share.
    pub fn workers(&self) -> &Workers {
        &self.workers
    }

    /// Tells this run of this node from every other. Safe in a subject.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// How many copies it has JetStream keep of what it creates.
    pub fn replicas(&self) -> usize {
        self.replicas
    }

    /// Ends once the connection has been made again, counting from this call.
    pub fn reconnection(&self) -> impl Future<Output = ()> + use<> {
        let mut connections = self.connections.clone();
        connections.mark_unchanged();
        async move { drop(connections.changed().await) }
    }

    /// Why the node cannot serve, if it cannot.
    pub async fn hindrance(&self) -> Option<&'static str> {
        if self.nats.connection_state() != State::Connected {
            Some("there is no connection to NATS")
        } else if !matches!(tokio::time::timeout(limits::READY_TIMEOUT, self.account()).await, Ok(Ok(_))) {
            Some("JetStream does not answer")
        } else if self.roll.has_woken() {
            Some("it has just woken from a pause")
        } else if !self.roll.can_write() {
            Some("JetStream takes no writes")
        } else {
            None
        }
    }

    /// What JetStream says of the account. `query_account` cannot read what 2.9 answers.
    async fn account(&self) -> Result<serde_json::Value, Error> {
        self.ask_jetstream("INFO", &()).await
    }

    /// Sends what is still queued, if the server is there to take it.
    pub async fn close(&self) {
        if tokio::time::timeout(limits::READY_TIMEOUT, self.nats.flush()).await.is_err() {
            tracing::debug!("NATS was gone before the last messages could be sent");
        }
        self.telemetry.flush().await;
    }
}

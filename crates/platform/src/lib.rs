//! What every service stands on: the connection to NATS, typed buckets, leases, endpoints and outgoing calls.

pub mod access;
mod bucket;
mod feed;
mod http;
mod lease;
mod limits;
mod objects;
mod reach;
mod reloads;
mod service;
mod streams;
mod workers;

pub use access::{Caller, Claim};
pub use bucket::{Bucket, Record, Revision};
pub use feed::{Feed, Update};
pub use http::{HttpClient, HttpFailure, HttpReply, HttpUrl};
pub use lease::{Lease, Leases};
pub use objects::Objects;
pub use reach::Reach;
pub use reloads::through_reloads;
pub use service::{Call, Service, answer};
pub use streams::store_error;
pub use workers::{ContractKey, Schemas, Workers};

use async_nats::{ConnectOptions, Event, connection::State, jetstream};
use soapbox_protocol::{Client, Error, ErrorCode, Name, wire};
use std::sync::Arc;

/// One node's connection to NATS. Clones share it.
#[derive(Debug, Clone)]
pub struct Platform {
    nats: async_nats::Client,
    jetstream: jetstream::Context,
    node: Arc<str>,
    replicas: usize,
    workers: Workers,
    auth: bool,
    directory: Arc<access::Directory>,
    http: HttpClient,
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
}

impl Platform {
    /// Connects, and checks that the server can do what Soapbox needs. Streams are created with `replicas` copies.
    pub async fn connect(nats_url: &str, replicas: usize) -> Result<Self, Error> {
        Self::connect_with(nats_url, replicas, Trust::default()).await
    }

    /// The same, for a node that may not trust everybody.
    pub async fn connect_with(nats_url: &str, replicas: usize, trust: Trust) -> Result<Self, Error> {
        let Trust { auth, reach, nats: mut options } = trust;
        if auth {
            options =
                options.custom_inbox_prefix(format!("{}.{}", access::permissions::NODE_INBOX, wire::unique_token()));
        }
        let options = options.name("soapbox node").event_callback(|event| async move {
            match event {
                Event::Connected | Event::Closed | Event::Draining => tracing::debug!("NATS: {event}"),
                // This is the only word of messages that the library has dropped.
                _ => tracing::warn!("NATS: {event}"),
            }
        });
        let nats = Client::dial(nats_url, options).await?;
        let info = nats.server_info();
        let unfit = |text: String| Err(Error::new(ErrorCode::Conflict, text));
        if !nats.is_server_compatible(2, 9, 0) {
            return unfit(format!("nats-server {} is too old: Soapbox needs 2.9 or later", info.version));
        }
        if !info.jetstream {
            return unfit("JetStream is off on this NATS server: start it with -js".to_owned());
        }
        let mut jetstream = jetstream::new(nats.clone());
        jetstream.set_timeout(limits::JETSTREAM_TIMEOUT);
        let (directory, http) = (Arc::default(), HttpClient::within(reach)?);
        Ok(Self {
            auth,
            directory,
            http,
            nats,
            jetstream,
            node: wire::unique_token().into(),
            replicas,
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
        Client::new(self.nats.clone(), user)
    }

    /// The connection.
    pub fn nats(&self) -> &async_nats::Client {
        &self.nats
    }

    /// JetStream, on this connection.
    pub fn jetstream(&self) -> &jetstream::Context {
        &self.jetstream
    }

    /// The threads for XML, which all services share.
    pub fn workers(&self) -> &Workers {
        &self.workers
    }

    /// Tells this run of this node from every other. Safe in a subject.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// Whether the node is connected and JetStream answers.
    pub async fn is_ready(&self) -> bool {
        // `query_account` cannot read what 2.9 answers.
        let answer = through_reloads(|| self.jetstream.request::<_, _, serde_json::Value>("INFO", &()));
        self.nats.connection_state() == State::Connected
            && matches!(tokio::time::timeout(limits::READY_TIMEOUT, answer).await, Ok(Ok(info)) if info["error"].is_null())
    }

    /// Sends what is still queued, if the server is there to take it.
    pub async fn close(&self) {
        if tokio::time::timeout(limits::READY_TIMEOUT, self.nats.flush()).await.is_err() {
            tracing::debug!("NATS was gone before the last messages could be sent");
        }
    }
}

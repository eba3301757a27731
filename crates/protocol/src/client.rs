//! A typed client for a node's operations.

use crate::broker::{Publication, Receipt};
use crate::standing::Standing;
use crate::wire::{self, chunks, headers, limits, subjects};
use crate::{Credentials, Drought, Error, Listing, Name, Operation, Prefix};
use async_nats::{ConnectOptions, HeaderMap};
use bytes::Bytes;
use std::{sync::Arc, time::Duration};

/// Calls a node as one user. Clones share the connection.
#[derive(Debug, Clone)]
pub struct Client {
    nats: async_nats::Client,
    user: Name,
    prefix: Prefix,
    timeout: Duration,
    traceparent: Option<String>,
    /// Nothing is known of a connection that somebody else has made.
    standing: Option<(Standing, Arc<Drought>)>,
}

impl Client {
    /// Connects to the NATS server at `url`, or to one of several given with commas. The connection mends itself.
    pub async fn connect(url: &str, user: Name) -> Result<Self, Error> {
        Self::connect_with(url, user, &Credentials::default()).await
    }

    /// The same, for a node that runs with `--auth` or TLS.
    pub async fn connect_with(url: &str, user: Name, credentials: &Credentials) -> Result<Self, Error> {
        let options = credentials.apply(&user, ConnectOptions::new().name(format!("soapbox client {user}")))?;
        let (standing, options) = Standing::follow(&user, options);
        let nats = Self::dial(url, Self::watchful(url, options).custom_inbox_prefix(subjects::inbox(&user))).await?;
        Ok(Self {
            standing: Some((standing, Arc::default())),
            prefix: credentials.prefix.clone(),
            ..Self::new(nats, user)
        })
    }

    /// Uses a connection of your own. Under `--auth` its inbox prefix must be `_INBOX.USER`.
    pub fn new(nats: async_nats::Client, user: Name) -> Self {
        Self { nats, user, prefix: Prefix::default(), timeout: limits::CALL_TIMEOUT, traceparent: None, standing: None }
    }

    /// The same connection, waiting this long for each answer instead of 30 seconds.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// The same connection, calling the installation that has this prefix.
    #[must_use]
    pub fn with_prefix(&self, prefix: Prefix) -> Self {
        Self { prefix, ..self.clone() }
    }

    /// The same connection, making its calls within this W3C trace context. A malformed one is dropped.
    #[must_use]
    pub fn with_traceparent(&self, traceparent: &str) -> Self {
        Self { traceparent: headers::is_plain(traceparent).then(|| traceparent.to_owned()), ..self.clone() }
    }

    /// Which installation it calls.
    pub fn prefix(&self) -> &Prefix {
        &self.prefix
    }

    /// Whom it calls as.
    pub fn user(&self) -> &Name {
        &self.user
    }

    /// The connection.
    #[doc(hidden)]
    pub fn nats(&self) -> &async_nats::Client {
        &self.nats
    }

    /// Performs one operation.
    pub async fn call<O: Operation>(&self, request: &O) -> Result<O::Reply, Error> {
        wire::from_json(&self.call_by_name(O::SERVICE, O::VERB, wire::to_json(request)?).await?)
    }

    /// The same, with the request and the reply as JSON.
    #[doc(hidden)]
    pub async fn call_by_name(&self, service: &str, verb: &str, request: Bytes) -> Result<Bytes, Error> {
        let mut map = HeaderMap::new();
        if let Some(traceparent) = &self.traceparent {
            map.insert(headers::TRACEPARENT, traceparent.as_str());
        }
        self.request(self.prefix.api(&self.user, service, verb), map, request).await
    }

    /// Fetches every page of a list.
    pub async fn list<L: Listing>(&self, mut request: L) -> Result<Vec<L::Item>, Error> {
        let mut items = Vec::new();
        loop {
            let page = self.call(&request).await?;
            items.extend(page.items);
            match page.next {
                Some(name) => request.continue_after(name),
                None => return Ok(items),
            }
        }
    }

    /// Publishes one message, with no retry. The provider SDK retries, and is much faster with many.
    pub async fn publish(&self, topic: &Name, publication: Publication) -> Result<Receipt, Error> {
        self.publish_on(self.prefix.publish(&self.user, topic), publication).await
    }

    /// The same through one node, whatever has become of the others.
    #[doc(hidden)]
    pub async fn publish_through(&self, node: &str, topic: &Name, publication: Publication) -> Result<Receipt, Error> {
        self.publish_on(self.prefix.publish_through(&self.user, topic, node), publication).await
    }

    async fn publish_on(&self, subject: String, publication: Publication) -> Result<Receipt, Error> {
        let map = headers::of_publication(&publication);
        wire::from_json(&self.request(subject, map, publication.body).await?)
    }

    /// Sends any request to a node. Either body may be larger than a NATS payload.
    #[doc(hidden)]
    pub async fn request(&self, subject: String, headers: HeaderMap, body: Bytes) -> Result<Bytes, Error> {
        let reply = tokio::select! {
            biased;
            reply = chunks::request(&self.nats, subject, headers, body, self.timeout) => reply,
            refusal = self.turned_away() => Err(refusal),
        };
        if let Some((_, drought)) = &self.standing {
            drought.note(&self.nats, reply.as_ref().is_err_and(Error::is_transient));
        }
        reply
    }

    /// Waits until NATS no longer lets this connection act as its user, which is usually for ever.
    #[doc(hidden)]
    pub async fn turned_away(&self) -> Error {
        match &self.standing {
            Some((standing, _)) => standing.lost().await,
            None => std::future::pending().await,
        }
    }
}

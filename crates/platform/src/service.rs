//! A NATS micro service whose endpoints come from the protocol's declarations. Every right is checked here.

use crate::access::{audit, permissions};
use crate::{Caller, Claim, Platform, limits};
use async_nats::service::{self, ServiceExt};
use async_nats::{HeaderMap, Message, Subject};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use soapbox_protocol::wire::chunks::{self, Exchange, unavailable};
use soapbox_protocol::wire::{self, headers, subjects};
use soapbox_protocol::{Error, ErrorCode, Name, Operation, Right};
use std::{panic::AssertUnwindSafe, sync::Arc};
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

/// A request, whole, with its caller.
#[derive(Debug)]
pub struct Call {
    /// The user whose subject it came on.
    pub user: Name,
    /// The same user, with their rights.
    pub caller: Caller,
    /// That subject.
    pub subject: Subject,
    /// Its headers.
    pub headers: Option<HeaderMap>,
    /// Its body.
    pub body: Bytes,
}

/// A running service. Requests spread over all the nodes that run it, and each is handled in a task of its own.
pub struct Service<S> {
    micro: service::Service,
    gate: Arc<Gate<S>>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

type Ties<S> = Box<dyn Fn(Arc<S>, Claim) -> BoxFuture<'static, Result<bool, Error>> + Send + Sync>;

/// What stands between a request and its handler.
struct Gate<S> {
    platform: Platform,
    state: Arc<S>,
    ties: Option<Ties<S>>,
}

impl<S> Gate<S> {
    async fn admit(
        &self,
        caller: &Caller,
        right: Right,
        about: Option<&Name>,
        party: Option<&Name>,
    ) -> Result<(), Error> {
        let Some(claim) = caller.require(right, about, party)? else { return Ok(()) };
        match &self.ties {
            Some(holds) if holds(Arc::clone(&self.state), claim.clone()).await? => Ok(()),
            _ => Err(claim.refusal()),
        }
    }
}

impl<S: Send + Sync + 'static> Service<S> {
    /// Starts `soapbox-NAME`, with no endpoints yet. Each handler is given `state`.
    pub async fn start(platform: &Platform, name: &str, description: &str, state: Arc<S>) -> Result<Self, Error> {
        let builder = platform.nats.service_builder().description(description);
        let micro = builder
            .start(format!("{}-{name}", platform.prefix), env!("CARGO_PKG_VERSION"))
            .await
            .map_err(unavailable)?;
        let gate = Arc::new(Gate { platform: platform.clone(), state, ties: None });
        Ok(Self { micro, gate, stopping: CancellationToken::new(), tasks: TaskTracker::new() })
    }

    /// Says how to tell whether a [`Claim`] is true, for the endpoints added from now on. Without this none is.
    #[must_use]
    pub fn with_ties<F>(self, holds: fn(Arc<S>, Claim) -> F) -> Self
    where
        F: Future<Output = Result<bool, Error>> + Send + 'static,
    {
        let ties: Ties<S> = Box::new(move |state, claim| Box::pin(holds(state, claim)));
        let gate = Gate { platform: self.gate.platform.clone(), state: Arc::clone(&self.gate.state), ties: Some(ties) };
        Self { gate: Arc::new(gate), ..self }
    }

    /// Serves a declared operation to those who have its right. The handler takes their [`Name`], or the [`Caller`].
    pub async fn operation<O: Operation, C, F>(&self, handler: fn(Arc<S>, C, O) -> F) -> Result<(), Error>
    where
        C: From<Caller> + 'static,
        F: Future<Output = Result<O::Reply, Error>> + Send + 'static,
    {
        let subject = self.gate.platform.prefix().api("*", O::SERVICE, O::VERB);
        self.listen(O::VERB, subject, O::RIGHT, wire::limits::BODY_BYTES, move |gate, call| async move {
            if gate.platform.roll.is_thawing() {
                return Err(Error::new(ErrorCode::Unavailable, "the node has just woken from a pause: try again"));
            }
            let json = if call.body.trim_ascii().is_empty() { b"{}".as_slice() } else { &call.body };
            let request: O = serde_json::from_slice(json)
                .map_err(|cause| Error::new(ErrorCode::BadRequest, format!("{}: {cause}", O::VERB)))?;
            gate.admit(&call.caller, O::RIGHT, request.resource(), request.party()).await?;
            let work = handler(Arc::clone(&gate.state), call.caller.into(), request);
            let reply = work.await.and_then(|reply| wire::to_json(&reply));
            if gate.platform.has_auth() {
                audit::record(&call.user, O::VERB, json, reply.as_deref());
            }
            reply
        })
        .await
    }

    /// Serves requests on `subject` whose bodies, of at most `limit` bytes, are not JSON. The right is about the
    /// topic in the subject.
    pub async fn endpoint<F>(
        &self,
        name: &'static str,
        subject: String,
        right: Right,
        limit: usize,
        handler: impl Fn(Arc<S>, Call) -> F + Copy + Send + 'static,
    ) -> Result<(), Error>
    where
        F: Future<Output = Result<Bytes, Error>> + Send + 'static,
    {
        self.listen(name, subject, right, limit, move |gate, call| async move {
            if !call.caller.is_admin() {
                gate.admit(&call.caller, right, subjects::topic(&call.subject).parse().ok().as_ref(), None).await?;
            }
            handler(Arc::clone(&gate.state), call).await
        })
        .await
    }

    async fn listen<F>(
        &self,
        name: &'static str,
        subject: String,
        right: Right,
        limit: usize,
        handler: impl Fn(Arc<Gate<S>>, Call) -> F + Copy + Send + 'static,
    ) -> Result<(), Error>
    where
        F: Future<Output = Result<Bytes, Error>> + Send + 'static,
    {
        let metadata = [("right".to_owned(), format!("{right:?}").to_lowercase())].into();
        let builder = self.micro.endpoint_builder().name(name).metadata(metadata);
        let mut requests = builder.add(subject).await.map_err(unavailable)?;
        let (gate, stopping, tasks) = (Arc::clone(&self.gate), self.stopping.clone(), self.tasks.clone());
        let budget = Arc::new(Semaphore::new(limits::ENDPOINT_BYTES));
        self.tasks.spawn(async move {
            let mut listening = true;
            loop {
                let request = tokio::select! {
                    request = requests.next() => request,
                    // Requests that have come already are still answered; then the stream ends.
                    () = stopping.cancelled(), if listening => {
                        listening = false;
                        if requests.stop().await.is_err() { return }
                        continue;
                    }
                };
                let Some(request) = request else { return };
                let user = subjects::sender(&request.message.subject);
                let reply = request.message.reply.as_ref().filter(|_| gate.platform.has_auth());
                if reply.is_some_and(|reply| !permissions::may_answer(user, reply)) {
                    let why = format!("dropped, as its reply subject is not under {}", subjects::inbox(user));
                    audit::refusal(user, name, &Error::new(ErrorCode::Forbidden, why));
                    continue;
                }
                let length = chunks::length(&request.message, limit).ok().flatten().unwrap_or(request.message.length);
                let cost = length.clamp(limits::REQUEST_LEAST_BYTES, limits::ENDPOINT_BYTES);
                let Ok(permit) = budget.clone().acquire_many_owned(cost as u32).await else { return };
                let span = tracing::info_span!("request", operation = name, user);
                let gate = Arc::clone(&gate);
                let work = async move {
                    let own_gate = Arc::clone(&gate);
                    serve(&gate.platform, (name, right), request, limit, move |call| handler(own_gate, call)).await;
                    drop(permit);
                };
                tasks.spawn(work.instrument(span));
            }
        });
        Ok(())
    }

    /// Takes no more requests, and waits for those in hand.
    pub async fn stop(self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        if let Err(cause) = self.micro.stop().await {
            tracing::debug!(%cause, "the service had stopped already");
        }
    }
}

async fn serve<F>(
    platform: &Platform,
    (name, right): (&str, Right),
    mut request: service::Request,
    limit: usize,
    handler: impl FnOnce(Call) -> F,
) where
    F: Future<Output = Result<Bytes, Error>>,
{
    let mut exchange = Exchange::new(platform.nats.clone(), &request.message);
    if platform.has_auth() {
        exchange = exchange.answering_only(permissions::may_answer);
    }
    let first = &mut request.message;
    let work = async {
        let mut caller = platform.users().caller(subjects::sender(&first.subject).parse()?).await?;
        caller.traceparent = headers::get(first.headers.as_ref(), headers::TRACEPARENT)
            .filter(|value| headers::is_plain(value))
            .map(str::to_owned);
        if right == Right::Admin {
            // Before a body that may be very large is taken in.
            caller.require(right, None, None)?;
        }
        let body = exchange.gather(first, limit).await?;
        let (user, subject) = (caller.user.clone(), first.subject.clone());
        let reply = handler(Call { user, caller, subject, headers: first.headers.take(), body }).await?;
        exchange.send_all_but_last(reply).await
    };
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    let outcome =
        outcome.unwrap_or_else(|_| Err(Error::new(ErrorCode::Internal, "a fault in Soapbox: see the node's log")));

    let mut map = HeaderMap::new();
    let outcome = outcome.map_err(|error| {
        if platform.has_auth() {
            audit::refusal(subjects::sender(&request.message.subject), name, &error);
        }
        match error.code {
            ErrorCode::Internal => tracing::error!(?error.message, "failed"),
            _ => tracing::debug!(%error.code, ?error.message, "refused"),
        }
        map.insert(headers::ERROR, error.header_json());
        service::error::Error { status: error.header_text(), code: error.code.status().into() }
    });
    // Answering through the request keeps the service's statistics.
    request.message.reply = exchange.reply_subject();
    if let Err(cause) = request.respond_with_headers(outcome, map).await {
        tracing::debug!(%cause, "could not answer");
    }
}

/// Answers a request that came on a plain subscription, as an endpoint would.
pub async fn answer(nats: async_nats::Client, request: Message, outcome: Result<Bytes, Error>) {
    let mut exchange = Exchange::new(nats.clone(), &request);
    let last = async { exchange.send_all_but_last(outcome?).await }.await;
    let Some(reply) = exchange.reply_subject() else { return };
    let sent = match last {
        Ok(body) => nats.publish(reply, body).await,
        Err(error) => nats.publish_with_headers(reply, error.to_headers(), Bytes::new()).await,
    };
    if let Err(cause) = sent {
        tracing::debug!(%cause, "could not answer");
    }
}

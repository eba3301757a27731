//! A NATS micro service whose endpoints come from the protocol's declarations.

use crate::{Platform, limits};
use async_nats::service::{self, ServiceExt};
use async_nats::{HeaderMap, Message, Subject};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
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
    /// That subject.
    pub subject: Subject,
    /// Its headers.
    pub headers: Option<HeaderMap>,
    /// Its body.
    pub body: Bytes,
}

/// A running service. Requests spread over all the nodes that run it, and each is handled in a task of its own.
pub struct Service<S> {
    nats: async_nats::Client,
    micro: service::Service,
    state: Arc<S>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl<S: Send + Sync + 'static> Service<S> {
    /// Starts `soapbox-NAME`, with no endpoints yet. Each handler is given `state`.
    pub async fn start(platform: &Platform, name: &str, description: &str, state: Arc<S>) -> Result<Self, Error> {
        let builder = platform.nats.service_builder().description(description);
        let micro = builder.start(format!("soapbox-{name}"), env!("CARGO_PKG_VERSION")).await.map_err(unavailable)?;
        Ok(Self {
            nats: platform.nats.clone(),
            micro,
            state,
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        })
    }

    /// Serves a declared operation.
    pub async fn operation<O: Operation, F>(&self, handler: fn(Arc<S>, Name, O) -> F) -> Result<(), Error>
    where
        F: Future<Output = Result<O::Reply, Error>> + Send + 'static,
    {
        let subject = subjects::api("*", O::SERVICE, O::VERB);
        self.endpoint(O::VERB, subject, O::RIGHT, wire::limits::BODY_BYTES, move |state, call| async move {
            let json = if call.body.trim_ascii().is_empty() { b"{}".as_slice() } else { &call.body };
            let request = serde_json::from_slice(json)
                .map_err(|cause| Error::new(ErrorCode::BadRequest, format!("{}: {cause}", O::VERB)))?;
            wire::to_json(&handler(state, call.user, request).await?)
        })
        .await
    }

    /// Serves requests on `subject` whose bodies, of at most `limit` bytes, are not JSON.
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
        let metadata = [("right".to_owned(), format!("{right:?}").to_lowercase())].into();
        let builder = self.micro.endpoint_builder().name(name).metadata(metadata);
        let mut requests = builder.add(subject).await.map_err(unavailable)?;
        let (nats, state, stopping, tasks) =
            (self.nats.clone(), self.state.clone(), self.stopping.clone(), self.tasks.clone());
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
                let length = chunks::length(&request.message, limit).ok().flatten().unwrap_or(request.message.length);
                let cost = length.clamp(limits::REQUEST_LEAST_BYTES, limits::ENDPOINT_BYTES);
                let Ok(permit) = budget.clone().acquire_many_owned(cost as u32).await else { return };
                let span =
                    tracing::info_span!("request", operation = name, user = subjects::sender(&request.message.subject));
                let (nats, state) = (nats.clone(), state.clone());
                let work = async move {
                    serve(nats, request, limit, move |call| handler(state, call)).await;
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
    nats: async_nats::Client,
    mut request: service::Request,
    limit: usize,
    handler: impl FnOnce(Call) -> F,
) where
    F: Future<Output = Result<Bytes, Error>>,
{
    let mut exchange = Exchange::new(nats, &request.message);
    let first = &mut request.message;
    let work = async {
        let user = subjects::sender(&first.subject).parse()?;
        let body = exchange.gather(first, limit).await?;
        let reply = handler(Call { user, subject: first.subject.clone(), headers: first.headers.take(), body }).await?;
        exchange.send_all_but_last(reply).await
    };
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    let outcome =
        outcome.unwrap_or_else(|_| Err(Error::new(ErrorCode::Internal, "a fault in Soapbox: see the node's log")));

    let mut map = HeaderMap::new();
    let outcome = outcome.map_err(|error| {
        match error.code {
            ErrorCode::Internal | ErrorCode::Full => tracing::error!(?error.message, "failed"),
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

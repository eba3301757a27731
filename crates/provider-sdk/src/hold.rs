//! Pull mode: the provider holds each body that it has announced, and serves it to the subscribers that ask.

use crate::{Error, ErrorCode, limits};
use bytes::Bytes;
use futures_util::StreamExt;
use soapbox_protocol::wire::batch::Announcement;
use soapbox_protocol::wire::{self, chunks::unavailable, fetch::Pull, subjects};
use soapbox_protocol::{Client, MessageId, Name, broker::GetSettled};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

/// What a provider in pull mode has served to subscribers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Served {
    /// The requests that it answered.
    pub requests: u64,
    /// The bytes of body that it sent.
    pub bytes: u64,
}

#[derive(Debug)]
pub(crate) struct Hold {
    client: Client,
    topic: Name,
    instance: u64,
    capacity: usize,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    bodies: HashMap<MessageId, Held>,
    bytes: usize,
    served: Served,
}

#[derive(Debug)]
struct Held {
    body: Bytes,
    /// Unknown until the broker's receipt comes. If none ever does, the body stays: it may have been announced.
    sequence: Option<u64>,
    /// What `sequence` goes back to if the broker refuses the latest announcement. 0 is for nothing owed.
    earlier: Option<u64>,
}

impl Hold {
    /// Starts serving, for as long as the handle lives.
    pub(crate) async fn start(
        client: Client,
        topic: Name,
        capacity: usize,
    ) -> Result<(Arc<Self>, AbortOnDropHandle<()>), Error> {
        let instance = wire::unique_number();
        let subject = client.prefix().pull("*", client.user(), &topic, instance);
        let mut requests = client.nats().subscribe(subject).await.map_err(unavailable)?;
        let hold = Arc::new(Self { client, topic, instance, capacity, state: Mutex::default() });
        let server = Arc::clone(&hold);
        let task = tokio::spawn(async move {
            let serve = async {
                while let Some(request) = requests.next().await {
                    server.serve(request).await;
                }
            };
            let tidy = async {
                loop {
                    sleep(limits::SETTLE_INTERVAL).await;
                    if let Err(error) = server.release_settled().await {
                        tracing::debug!(%error, "cannot learn which messages are settled");
                    }
                }
            };
            tokio::select! { () = serve => {}, _ = tidy => {} }
        });
        Ok((hold, AbortOnDropHandle::new(task)))
    }

    /// Takes a body, waiting for room if need be: one that a subscriber is still owed is never dropped for another.
    pub(crate) async fn keep(&self, id: &MessageId, body: Bytes, patience: Duration) -> Result<Announcement, Error> {
        if std::str::from_utf8(&body).is_err() {
            return Err(Error::new(
                ErrorCode::InvalidMessage,
                "in pull mode a message must be UTF-8, as no broker decodes it",
            ));
        }
        let announcement = Announcement { instance: self.instance, size: body.len() as u64 };
        if cost(&body) > self.capacity {
            return Err(Error::new(ErrorCode::TooLarge, format!("the provider holds at most {} bytes", self.capacity)));
        }
        let began = Instant::now();
        while !self.insert(id, &body)? {
            self.release_settled().await?;
            if began.elapsed() > patience {
                let text =
                    format!("the provider holds {} bytes that subscribers have yet to fetch", self.state().bytes);
                return Err(Error::new(ErrorCode::Full, text));
            }
            sleep(limits::SETTLE_POLL).await;
        }
        Ok(announcement)
    }

    fn insert(&self, id: &MessageId, body: &Bytes) -> Result<bool, Error> {
        let mut state = self.state();
        if let Some(held) = state.bodies.get_mut(id) {
            if held.body != body {
                return Err(Error::new(
                    ErrorCode::BadRequest,
                    format!("another message with the id {id:?} is still held"),
                ));
            }
            // The broker may have forgotten the id by now, and then this is announced again.
            held.earlier = held.sequence.take();
            return Ok(true);
        }
        let fits = state.bytes + cost(body) <= self.capacity;
        if fits {
            state.bytes += cost(body);
            state.bodies.insert(id.clone(), Held { body: body.clone(), sequence: None, earlier: Some(0) });
        }
        Ok(fits)
    }

    /// Notes the sequence that a body was announced at. `None` is for one that the broker refused.
    pub(crate) fn announced(&self, id: &MessageId, sequence: Option<u64>) {
        if let Some(held) = self.state().bodies.get_mut(id) {
            held.sequence = held.sequence.max(sequence.or(held.earlier));
        }
    }

    /// Waits until no subscriber is owed anything that is known to have been announced.
    pub(crate) async fn drain(&self) -> Result<(), Error> {
        loop {
            match self.release_settled().await {
                Err(error) if !error.is_transient() => return Err(error),
                _ if self.state().bodies.values().all(|held| held.sequence.is_none()) => return Ok(()),
                _ => sleep(limits::SETTLE_POLL).await,
            }
        }
    }

    pub(crate) fn served(&self) -> Served {
        self.state().served
    }

    async fn release_settled(&self) -> Result<(), Error> {
        if self.state().bodies.is_empty() {
            return Ok(());
        }
        let settled = self.client.call(&GetSettled::new(self.topic.clone())).await?.sequence;
        let mut state = self.state();
        state.bodies.retain(|_, held| held.sequence.is_none_or(|sequence| sequence > settled));
        state.bytes = state.bodies.values().map(|held| cost(&held.body)).sum();
        Ok(())
    }

    async fn serve(&self, request: async_nats::Message) {
        // NATS does not check reply subjects, and this one is published to with the provider's rights.
        let prefix = self.client.prefix().pull_reply(self.client.user(), subjects::sender(&request.subject));
        let Some(reply) = request.reply.filter(|reply| subjects::is_under(reply, &prefix)) else { return };
        let answer = wire::unpack::<Pull<'_>>(&request.payload).and_then(|(pull, _)| {
            let mut state = self.state();
            let held =
                state.bodies.get(pull.id).ok_or_else(|| Error::new(ErrorCode::NotFound, "it no longer holds it"))?;
            let (headers, part) = pull.answer(self.client.nats(), &held.body);
            state.served.requests += 1;
            state.served.bytes += part.len() as u64;
            Ok((headers, part))
        });
        let (headers, part) = answer.unwrap_or_else(|error| (error.to_headers(), Bytes::new()));
        if let Err(cause) = self.client.nats().publish_with_headers(reply, headers, part).await {
            tracing::debug!(%cause, "could not serve a message");
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn cost(body: &Bytes) -> usize {
    body.len() + limits::MESSAGE_OVERHEAD_BYTES
}

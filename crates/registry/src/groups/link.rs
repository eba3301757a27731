//! What sites say to each other, and one connection to the link that carries it sealed.

use super::ledger::Changes;
use super::roll::{Beacon, SessionId};
use super::seal::{GroupKey, Opened, Refusal, Seal};
use crate::{limits, refusal::bad};
use async_nats::{ConnectOptions, Event, ServerAddr};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use soapbox_protocol::registry::Dropped;
use soapbox_protocol::wire::{self, chunks::unavailable};
use soapbox_protocol::{Client, Error, ErrorCode, Name};
use std::collections::HashMap;
use std::{sync::Arc, time::Duration};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

/// JSON, and after it any bytes.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Message {
    Beacon(Beacon),
    /// Asks a session that is new to us for a beacon of our own, which proves that it is alive.
    Hello,
    Goodbye,
    /// From a site that holds an invite and has not joined yet.
    Knock,
    /// The names that are taken.
    Welcome(Vec<Name>),
    Ask(u64, Question),
    Answer(u64, Answer),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Question {
    Changes { after: u64 },
    Records { keys: Vec<String> },
    File { sha256: String, offset: usize },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Answer {
    Changes(Changes<String>),
    /// The bytes have a line for each of the first keys: its register, or nothing.
    Records,
    /// The bytes are the next of the file.
    Chunk,
    /// No entry has that file any more.
    Gone,
}

/// A message that has come.
pub(super) struct Incoming {
    pub(super) opened: Opened,
    pub(super) message: Message,
}

/// What a session keeps from one connection to the next.
pub(super) struct End {
    pub(super) session: SessionId,
    /// Held until a message is queued, so that counters leave in order.
    sending: tokio::sync::Mutex<Seal>,
    hearing: Mutex<Seal>,
    pub(super) dropped: Mutex<Dropped>,
}

impl End {
    pub(super) fn new(key: &GroupKey) -> Arc<Self> {
        let session = wire::unique_number();
        let [sending, hearing] = [(); 2].map(|()| Seal::new(key, session));
        Arc::new(Self { session, sending: sending.into(), hearing: hearing.into(), dropped: Dropped::new().into() })
    }

    fn open(&self, is_for_us: bool, payload: &[u8]) -> Option<Incoming> {
        let opened = self.hearing.lock().open(is_for_us, payload);
        let mut opened = opened
            .inspect_err(|refusal| match refusal {
                Refusal::Unopened => self.dropped.lock().unopened += 1,
                Refusal::Replayed => self.dropped.lock().replayed += 1,
            })
            .ok()?;
        let read = wire::unpack(&opened.body).and_then(|(json, bytes)| Ok((wire::from_json(json)?, bytes)));
        let (message, bytes) = read.inspect_err(|_| self.dropped.lock().unreadable += 1).ok()?;
        opened.body = opened.body.slice_ref(bytes);
        Some(Incoming { opened, message })
    }
}

/// One connection. When it breaks, what it hears comes to an end, and the session makes another.
pub(super) struct Link {
    end: Arc<End>,
    nats: async_nats::Client,
    waiting: Mutex<HashMap<u64, oneshot::Sender<(Answer, Bytes)>>>,
}

impl Link {
    pub(super) async fn dial(url: &str, end: Arc<End>) -> Result<(Self, impl Stream<Item = Incoming> + use<>), Error> {
        let (servers, broken) = (servers(url)?.len(), CancellationToken::new());
        let on_event = broken.clone();
        // The link is trusted with nothing, so it may not send us to other servers or fill our memory.
        let options = ConnectOptions::new().name("soapbox site").no_echo().ignore_discovered_servers();
        let options = options.subscription_capacity(limits::LINK_QUEUE).ping_interval(limits::LINK_PING);
        let options = options.max_reconnects(servers).event_callback(move |event| {
            if matches!(event, Event::Disconnected | Event::Closed) {
                on_event.cancel();
            }
            async move { tracing::debug!("the link: {event}") }
        });
        let dialled = tokio::time::timeout(limits::LINK_DIAL, Client::dial(url, options)).await;
        let nats = dialled.unwrap_or_else(|_| Err(unavailable("it does not answer"))).map_err(|error| {
            // The advice that follows is for a node's clients.
            let cause = error.message.split(". ").next().and_then(|it| it.rsplit(": ").next()).unwrap_or_default();
            Error::new(ErrorCode::Unavailable, format!("the link {} cannot be used: {cause}", shown(url)))
        })?;
        if nats.max_payload() < limits::LINK_PAYLOAD_BYTES {
            let (link, has, needs) = (shown(url), nats.max_payload(), limits::LINK_PAYLOAD_BYTES);
            return Err(bad(format!("the link {link} has a max_payload of {has} bytes, and a group needs {needs}")));
        }

        let [to_us, to_all] = [Some(end.session), None].map(|to| end.hearing.lock().subject(to));
        let to_us = nats.subscribe(to_us).await.map_err(unavailable)?.map(|message| (true, message));
        let to_all = nats.subscribe(to_all).await.map_err(unavailable)?.map(|message| (false, message));
        let link = Self { end: Arc::clone(&end), nats, waiting: Mutex::default() };
        let incoming = stream::select(to_us, to_all).take_until(broken.cancelled_owned());
        Ok((link, incoming.filter_map(move |(is_for_us, it)| std::future::ready(end.open(is_for_us, &it.payload)))))
    }

    /// Sends to one session, or to all. It may be lost, like any message on the link.
    pub(super) async fn send(&self, to: Option<SessionId>, message: &Message, bytes: &[u8]) -> Result<(), Error> {
        let body = [&wire::pack(&&*wire::to_json(message)?), bytes].concat();
        let mut seal = self.end.sending.lock().await;
        let (subject, payload) = seal.seal(to, &body)?;
        self.nats.publish(subject, payload.into()).await.map_err(unavailable)
    }

    pub(super) async fn ask(
        &self,
        to: SessionId,
        question: Question,
        patience: Duration,
    ) -> Result<(Answer, Bytes), Error> {
        let (id, (answer, answered)) = (wire::unique_number(), oneshot::channel());
        {
            let mut waiting = self.waiting.lock();
            waiting.retain(|_, asker| !asker.is_closed());
            waiting.insert(id, answer);
        }
        self.send(Some(to), &Message::Ask(id, question), &[]).await?;
        let answered = tokio::time::timeout(patience, answered).await.ok().and_then(Result::ok);
        answered.ok_or_else(|| Error::new(ErrorCode::Unavailable, "a site did not answer in time"))
    }

    pub(super) fn hand_to_asker(&self, id: u64, answer: Answer, bytes: Bytes) {
        if let Some(asker) = self.waiting.lock().remove(&id) {
            let _ = asker.send((answer, bytes));
        }
    }

    /// Waits until all that was sent has left, if it can.
    pub(super) async fn flush(&self) {
        let _ = tokio::time::timeout(limits::LEAVE_TIMEOUT, self.nats.flush()).await;
    }
}

fn servers(url: &str) -> Result<Vec<ServerAddr>, Error> {
    let servers = url.split(',').map(|url| url.trim().parse().ok()).collect::<Option<Vec<ServerAddr>>>();
    let servers = servers.filter(|_| url.len() <= limits::LINK_URL_BYTES);
    servers.ok_or_else(|| bad("the link must be a NATS server's URL, such as nats://link.example:4222"))
}

/// The link without any password.
pub(crate) fn shown(url: &str) -> String {
    let servers = servers(url).unwrap_or_default();
    Vec::from_iter(servers.iter().map(|it| format!("{}://{}:{}", it.scheme(), it.host(), it.port()))).join(",")
}

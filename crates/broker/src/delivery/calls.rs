//! Delivery by one call a message, over HTTP or to any NATS client.

use super::http::Endpoint;
use super::{Cursor, Feed, Route, Settings};
use crate::log::{Content, Logged};
use crate::render::{self, Form};
use async_nats::HeaderMap;
use bytes::Bytes;
use soapbox_protocol::wire::line::{Line, Silence};
use soapbox_protocol::wire::{self, chunks, headers, subjects};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::{borrow::Cow, sync::Arc, time::Duration};
use tracing::Instrument;

/// Why a message was not acknowledged.
#[derive(Debug, PartialEq)]
pub(super) struct Failure {
    pub(super) reason: String,
    /// The least wait that the subscriber asked for.
    pub(super) retry_after: Duration,
}

impl<T: std::fmt::Display> From<T> for Failure {
    fn from(reason: T) -> Self {
        Self { reason: reason.to_string(), retry_after: Duration::ZERO }
    }
}

enum Door {
    Http(Endpoint),
    Nats { subject: String, line: Line },
}

struct Caller {
    feed: Arc<Feed>,
    name: Name,
    settings: Settings,
    form: Form,
    door: Door,
    cursor: Cursor,
    /// Copies of the cursor's, which nothing else moves.
    done: u64,
    attempts: u32,
}

/// Calls a subscriber with each message until it acknowledges, and returns when the node stops.
pub(crate) async fn call_with_each(
    feed: Arc<Feed>,
    name: Name,
    settings: Settings,
    cursor: Cursor,
) -> Result<(), Error> {
    let (door, form) = match &settings.route {
        Route::Http { url, format, gzip } => {
            (Door::Http(Endpoint::new(url.parse()?)), Form { format: *format, gzip: *gzip })
        }
        Route::Nats { format } => {
            let line = Line::open(feed.state.platform.nats(), &subjects::push_reply(&name)).await?;
            (Door::Nats { subject: subjects::push(&name, &feed.topic.name), line }, Form::from(*format))
        }
        Route::Sdk { .. } => return Err(Error::new(ErrorCode::Internal, "the SDK takes frames, not calls")),
    };
    let (stopping, mut heads, progress) = (feed.state.stopping.child_token(), feed.tail.head(), cursor.progress());
    let (done, attempts) = (progress.position.sequence, progress.attempts);
    let mut caller = Caller { feed, name, settings, form, door, cursor, done, attempts };
    loop {
        let done = caller.done;
        let more = async { heads.wait_for(|head| *head > done).await.map(|head| *head) };
        let Some(Ok(head)) = stopping.run_until_cancelled(more).await else { return Ok(()) };
        // The messages are let go before any wait, so the backlog of a subscriber that is down is all on disk.
        if let Err(failure) = caller.deliver_some(head, || stopping.is_cancelled()).await {
            stopping.run_until_cancelled(tokio::time::sleep(caller.record(&failure))).await;
        }
    }
}

impl Caller {
    async fn deliver_some(&mut self, head: u64, is_stopping: impl Fn() -> bool) -> Result<(), Failure> {
        let log = &self.feed.topic.log;
        // One that is failing is likely to fail again, so nothing is read ahead for it.
        let messages = match self.attempts {
            0 => log.read(self.done, head).await?,
            _ => vec![Box::pin(log.message(self.done + 1)).await?],
        };
        for message in messages {
            if is_stopping() {
                break;
            }
            let is_owed = message.record.content != Content::Gone && message.record.publisher != *self.name;
            if is_owed {
                let span = tracing::debug_span!("call", subscriber = %self.name, sequence = message.sequence);
                self.call(&message).instrument(span).await?;
            }
            self.cursor.advance(message.position(), is_owed.into());
            if std::mem::take(&mut self.attempts) > 0 {
                tracing::info!(subscriber = %self.name, "has recovered");
            }
            self.done = message.sequence;
        }
        Ok(())
    }

    /// Gives back how long to wait.
    fn record(&mut self, failure: &Failure) -> Duration {
        self.attempts = self.cursor.fail(&failure.reason);
        if self.attempts == 1 {
            tracing::warn!(subscriber = %self.name, sequence = self.done + 1, reason = ?failure.reason, "is failing");
        }
        self.settings.wait_after(self.attempts, wire::unique_number()).max(failure.retry_after)
    }

    async fn call(&mut self, message: &Logged) -> Result<(), Failure> {
        let (feed, timeout) = (&self.feed, self.settings.timeout);
        let body = render::render(&feed.state, &feed.topic, message, self.form).await?;
        let labels = labels(message, self.attempts.saturating_add(1));
        match &mut self.door {
            Door::Http(endpoint) => {
                endpoint.prepare(feed, self.form, message.record.version).await?;
                endpoint.post(&feed.state.http, labels, body, timeout).await
            }
            Door::Nats { subject, line } => {
                let most = chunks::size(feed.state.platform.nats());
                if body.len() > most {
                    let (sequence, bytes) = (message.sequence, body.len());
                    let advice = "call this subscriber by --url or through the SDK";
                    return Err(
                        format!("message {sequence} has {bytes} bytes, and a request takes {most}: {advice}").into()
                    );
                }
                Box::pin(request(line, subject, labels, body, timeout)).await
            }
        }
    }
}

/// The headers that say which message a call is. Each value was checked when it was published.
pub(super) type Labels<'a> = [(&'static str, Option<Cow<'a, str>>); 6];

fn labels(message: &Logged, attempt: u32) -> Labels<'_> {
    let record = &message.record;
    [
        (headers::ID, Some(record.id.as_str().into())),
        (headers::SEQUENCE, Some(message.sequence.to_string().into())),
        (headers::PUBLISHER, Some(record.publisher.as_str().into())),
        (headers::ATTEMPT, Some(attempt.to_string().into())),
        (headers::TRACEPARENT, record.attribute(headers::TRACEPARENT).map(Cow::from)),
        (headers::TRACESTATE, record.attribute(headers::TRACESTATE).map(Cow::from)),
    ]
}

async fn request(
    line: &mut Line,
    subject: &str,
    labels: Labels<'_>,
    body: Bytes,
    timeout: Duration,
) -> Result<(), Failure> {
    let mut map = HeaderMap::new();
    for (name, value) in labels {
        if let Some(value) = value {
            map.insert(name, value.as_ref());
        }
    }
    match line.call(subject.to_owned(), map, body, timeout).await {
        Ok(answer) => Error::from_headers(answer.headers.as_ref()).map_or(Ok(()), |error| Err(error.into())),
        Err(Silence::NoResponder) => Err(format!("nobody listens on {subject}").into()),
        Err(silence) => Err(silence.into()),
    }
}

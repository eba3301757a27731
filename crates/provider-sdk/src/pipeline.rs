//! The task that sends a provider's queue to the broker in numbered batches, and sends again what was not stored.

use crate::hold::Hold;
use crate::{Error, ErrorCode, Receipt, limits};
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use bytes::Bytes;
use futures_util::{StreamExt, future::BoxFuture, stream::FuturesOrdered};
use soapbox_protocol::wire::batch::{Announcement, BatchHead, BatchReply, Content, Item, Stored};
use soapbox_protocol::wire::{self, chunks, headers};
use soapbox_protocol::{Client, MessageId, Name};
use std::sync::{Arc, OnceLock};
use std::{collections::VecDeque, time::Duration};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::time::Instant;

/// Shared by messages of which none may overtake another. It holds the error that has stopped them, if one has.
pub(crate) type Series = Arc<OnceLock<Error>>;

/// A message that waits for its receipt.
pub(crate) struct Queued {
    pub(crate) id: MessageId,
    pub(crate) traceparent: Option<String>,
    pub(crate) body: Bytes,
    /// In pull mode, what is sent in place of the body.
    pub(crate) announcement: Option<Announcement>,
    pub(crate) series: Option<Series>,
    pub(crate) receipt: oneshot::Sender<Result<Receipt, Error>>,
    pub(crate) _room: OwnedSemaphorePermit,
}

impl Queued {
    fn item(&self) -> Item<'_> {
        Item {
            id: &self.id,
            attributes: self.traceparent.iter().map(|value| (headers::TRACEPARENT, value.as_str())).collect(),
            content: self.announcement.map_or(Content::Body(&self.body), Content::Announcement),
        }
    }
}

pub(crate) struct Pipeline {
    client: Client,
    topic: Name,
    patience: Duration,
    hold: Option<Arc<Hold>>,
    /// Oldest first. The first `sent` are in flight.
    queue: VecDeque<Queued>,
    sent: usize,
    /// Each batch's size and answer, in the order sent.
    in_flight: FuturesOrdered<BoxFuture<'static, (usize, Result<BatchReply, Error>)>>,
    lane: Lane,
    /// Since when, and with what waits, the oldest message has been failing.
    trouble: Option<(Instant, ExponentialBackoff)>,
}

struct Lane {
    id: u64,
    next_number: u64,
    /// Known once batch 0 is answered.
    node: Option<String>,
}

impl Lane {
    fn new() -> Self {
        Self { id: wire::unique_number(), next_number: 0, node: None }
    }
}

impl Pipeline {
    pub(crate) fn new(client: Client, topic: Name, patience: Duration, hold: Option<Arc<Hold>>) -> Self {
        let (queue, in_flight) = Default::default();
        Self { client, topic, patience, hold, queue, sent: 0, in_flight, lane: Lane::new(), trouble: None }
    }

    /// Runs until the provider is dropped and every message has its answer.
    pub(crate) async fn run(mut self, mut incoming: mpsc::UnboundedReceiver<Queued>) {
        loop {
            tokio::select! {
                biased;
                Some((count, answer)) = self.in_flight.next() => match answer {
                    Ok(reply) => self.settle(count, reply),
                    Err(error) => self.recover(error, &mut incoming).await,
                },
                Some(message) = incoming.recv() => self.take(message),
                else => return,
            }
            self.take_waiting(&mut incoming);
            while self.may_send() {
                self.send_batch();
            }
        }
    }

    fn take_waiting(&mut self, incoming: &mut mpsc::UnboundedReceiver<Queued>) {
        while let Ok(message) = incoming.try_recv() {
            self.take(message);
        }
    }

    fn take(&mut self, message: Queued) {
        match message.series.as_ref().and_then(|series| series.get().cloned()) {
            Some(error) => self.answer(message, Err(error)),
            None => self.queue.push_back(message),
        }
    }

    fn may_send(&self) -> bool {
        let window = if self.lane.node.is_some() { limits::BATCHES_IN_FLIGHT } else { 1 };
        self.sent < self.queue.len() && self.in_flight.len() < window
    }

    /// Sends whatever is waiting, up to a batch's size. Nothing ever waits for a batch to fill.
    fn send_batch(&mut self) {
        let head = BatchHead { lane: self.lane.id, number: self.lane.next_number };
        let (mut batch, mut count) = (wire::pack_onto(Vec::new(), &head), 0);
        // A frozen node still gets its share of new lanes.
        let is_scout = self.trouble.is_some() && self.lane.node.is_none();
        for message in self.queue.range(self.sent..).take(if is_scout { 0 } else { wire::limits::BATCH_MESSAGES }) {
            if count > 0 && batch.len() + message.body.len() > wire::limits::BATCH_BYTES {
                break;
            }
            batch = wire::pack_onto(batch, &message.item());
            count += 1;
        }
        (self.sent, self.lane.next_number) = (self.sent + count, self.lane.next_number + 1);

        let subject = self.client.prefix().batch(self.client.user(), &self.topic, self.lane.node.as_deref());
        let timeout = match is_scout {
            true => limits::PROBE_TIMEOUT,
            false => limits::BATCH_TIMEOUT * (1 + self.in_flight.len() as u32),
        };
        let timeout = timeout.min(self.patience) + limits::BATCH_TIMEOUT_PER_MIB * (batch.len() >> 20) as u32;
        // A node knows of a batch only once it has all of its chunks.
        let may_probe = self.lane.node.is_some() && batch.len() <= chunks::size(self.client.nats());
        let client = self.client.with_timeout(timeout);
        self.in_flight.push_back(Box::pin(async move {
            let answer = tokio::select! {
                biased;
                answer = client.request(subject.clone(), Default::default(), batch.into()) => answer,
                error = probe(&client, &subject, &head), if may_probe => Err(error),
            };
            let reply = answer.and_then(|bytes| match wire::unpack::<BatchReply>(&bytes)? {
                (reply, _) if reply.outcomes.len() == count => Ok(reply),
                _ => Err(Error::new(ErrorCode::Internal, "the node answered for other messages than were sent")),
            });
            (count, reply)
        }));
    }

    fn settle(&mut self, count: usize, reply: BatchReply) {
        (self.lane.node, self.sent) = (Some(reply.node), self.sent - count);
        self.trouble.take_if(|_| count > 0);
        for outcome in reply.outcomes {
            self.answer_oldest(outcome);
        }
    }

    /// The oldest batch failed, and so will all behind it. They go again on a new lane, or fail with it.
    async fn recover(&mut self, error: Error, incoming: &mut mpsc::UnboundedReceiver<Queued>) {
        (self.in_flight, self.sent, self.lane) = (FuturesOrdered::new(), 0, Lane::new());
        // Only a message that is too large for any batch makes its batch too large, and it travels alone.
        if error.code == ErrorCode::TooLarge {
            return self.answer_oldest(Err(error));
        }
        let (since, delays) = self.trouble.get_or_insert_with(|| {
            let (least, most) = limits::RETRY_DELAYS;
            let delays = ExponentialBuilder::new().with_min_delay(least).with_max_delay(most).with_jitter();
            (Instant::now(), delays.without_max_times().build())
        });
        if error.is_transient() && since.elapsed() < self.patience {
            tracing::debug!(%error, "sending again");
            return tokio::time::sleep(delays.next().unwrap_or_default()).await;
        }
        self.trouble = None;
        self.take_waiting(incoming);
        while let Some(message) = self.queue.pop_front() {
            if let Some(series) = &message.series {
                series.get_or_init(|| error.clone());
            }
            self.answer(message, Err(error.clone()));
        }
    }

    fn answer_oldest(&mut self, outcome: Result<Stored, Error>) {
        if let Some(message) = self.queue.pop_front() {
            self.answer(message, outcome);
        }
    }

    fn answer(&self, message: Queued, outcome: Result<Stored, Error>) {
        match (&self.hold, &outcome) {
            (Some(hold), Ok(stored)) => hold.announced(&message.id, Some(stored.sequence)),
            (Some(hold), Err(error)) if !may_be_stored(error) => hold.announced(&message.id, None),
            _ => {}
        }
        let receipt = outcome.map(|stored| {
            let mut receipt = Receipt::new(stored.sequence, message.id, stored.duplicate);
            receipt.warnings = stored.warnings;
            receipt
        });
        // A caller need not wait for the receipt.
        let _ = message.receipt.send(receipt);
    }
}

/// Returns once there is no point in waiting for a batch: its node has died, or it or its answer was lost on the way.
async fn probe(client: &Client, subject: &str, batch: &BatchHead) -> Error {
    loop {
        tokio::time::sleep(limits::PROBE_INTERVAL).await;
        let client = client.with_timeout(limits::PROBE_TIMEOUT);
        if let Err(error) = client.request(subject.to_owned(), Default::default(), wire::pack(batch)).await {
            return error;
        }
    }
}

/// Whether a message may be in the log although its batch ended with `error`.
fn may_be_stored(error: &Error) -> bool {
    matches!(error.code, ErrorCode::Unavailable | ErrorCode::Full | ErrorCode::Internal | ErrorCode::Unauthorized)
}

//! Following a bucket, for a node that keeps all of it in memory.
//!
//! No consumer is left running, as one falls silent when its server dies. Each catch-up asks the stream's leader how
//! far the bucket has come, and reads up to there. What this node wrote itself it need not read.

use crate::{Bucket, Platform, Record, Revision, limits, store_error, stream_info, through_elections, through_reloads};
use async_nats::Subject;
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{LastRawMessageErrorKind, Stream};
use bytes::Bytes;
use futures_util::StreamExt;
use soapbox_protocol::Error;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::Ordering};
use tokio::time::timeout;

/// What a [`Feed`] tells its reader.
#[derive(Debug)]
pub enum Update<'a, R> {
    /// The bucket is not the one that was being read, as after a restore. Forget all: it is read from its start.
    Reset,
    /// A key has been written.
    Written {
        /// The key.
        key: &'a str,
        /// What it holds now, unless that is no record.
        record: Option<R>,
        /// Which write this is.
        revision: Revision,
    },
}

/// A place in a bucket's writes. It does not see [`Bucket::remove`], so write a record that says "removed" instead.
#[derive(Debug)]
pub struct Feed<R> {
    bucket: Bucket<R>,
    own_writes: Arc<OwnWrites>,
    /// The connection on which the place was last known to be good.
    connection: u64,
    sequence: u64,
    /// What was read at `sequence`.
    last: Option<(Subject, Bytes)>,
    /// How many writes have been read.
    count: u64,
}

impl<R: Record> Feed<R> {
    /// A feed at the start of `bucket`, which from now on hands it what it writes.
    pub fn new(platform: &Platform, bucket: &mut Bucket<R>) -> Self {
        let own_writes = Arc::new(OwnWrites { nats: platform.nats.clone(), unread: Mutex::default() });
        bucket.own_writes = Some(Arc::clone(&own_writes));
        Self { bucket: bucket.clone(), own_writes, connection: 0, sequence: 0, last: None, count: 0 }
    }

    /// Tells `reader` of writes, in order, until it reflects all that were acknowledged before this call. Gives back
    /// the sequence reached. It may be dropped halfway, and the next call goes on from there.
    pub async fn catch_up(&mut self, mut reader: impl FnMut(Update<'_, R>) + Send) -> Result<u64, Error> {
        loop {
            let end = stream_info(self.stream()).await?.state.last_sequence;
            // Sequences come round again only while the server is down, so only a new connection needs the check.
            let connection = self.own_writes.connection();
            if end < self.sequence || (connection != self.connection && !self.is_in_place().await?) {
                (self.sequence, self.last) = (0, None);
                self.own_writes.unread().clear();
                reader(Update::Reset);
            }
            self.connection = connection;

            let (start, count) = (self.sequence, self.count);
            if end - start > limits::FEED_SINGLY + self.own_writes.count_up_to(end) {
                self.read_in_bulk(end, &mut reader).await?;
            }
            while self.sequence < end {
                if let Some((subject, payload)) = self.own_writes.take(self.sequence + 1, connection) {
                    self.take(self.sequence + 1, subject, payload, &mut reader);
                    continue;
                }
                match self.first_from(self.sequence + 1).await? {
                    Some(message) => self.take(message.sequence, message.subject, message.payload, &mut reader),
                    None => (self.sequence, self.last) = (end, None),
                }
            }
            self.own_writes.forget_up_to(self.sequence);
            // A gap is a write that another has replaced, and that other may lie past the end.
            if self.count - count == self.sequence - start {
                return Ok(self.sequence);
            }
        }
    }

    async fn is_in_place(&self) -> Result<bool, Error> {
        let Some(last) = &self.last else { return Ok(self.sequence == 0) };
        let found = self.first_from(self.sequence).await?;
        Ok(found.is_some_and(|found| found.sequence == self.sequence && (found.subject, found.payload) == *last))
    }

    async fn first_from(&self, sequence: u64) -> Result<Option<StreamMessage>, Error> {
        let stream = self.stream();
        match through_elections(|| stream.raw_message_builder().sequence(sequence).next_by_subject(">").send()).await {
            Ok(message) => Ok(Some(message)),
            Err(cause) if cause.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            Err(cause) => Err(store_error(cause)),
        }
    }

    /// Only a quicker way to come near `end`: it stops at the first sign of a lost message or a lagging replica.
    async fn read_in_bulk(&mut self, end: u64, reader: &mut (impl FnMut(Update<'_, R>) + Send)) -> Result<(), Error> {
        let config = pull::Config {
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: self.sequence + 1 },
            ack_policy: AckPolicy::None,
            inactive_threshold: limits::JETSTREAM_TIMEOUT,
            memory_storage: true,
            num_replicas: 1,
            ..Default::default()
        };
        let stream = self.stream();
        let create = through_reloads(|| stream.create_consumer(config.clone()));
        let Ok(Ok(consumer)) = timeout(limits::CONSUMER_TIMEOUT, create).await else { return Ok(()) };
        let (messages, bytes) = limits::FEED_BATCH;
        let mut delivered = 0;
        loop {
            let before = delivered;
            let batch = consumer.fetch().max_messages(messages).max_bytes(bytes).messages();
            let mut batch = batch.await.map_err(store_error)?;
            // A batch that has reached its bytes ends with an error.
            while let Ok(Some(Ok(message))) = timeout(limits::JETSTREAM_TIMEOUT, batch.next()).await {
                delivered += 1;
                let info = message.info().ok().filter(|info| info.consumer_sequence == delivered);
                let Some(sequence) = info.map(|info| info.stream_sequence) else { return Ok(()) };
                self.take(sequence, message.message.subject, message.message.payload, reader);
                if sequence >= end {
                    return Ok(());
                }
            }
            if delivered == before {
                return Ok(());
            }
        }
    }

    fn take(&mut self, sequence: u64, subject: Subject, payload: Bytes, reader: &mut impl FnMut(Update<'_, R>)) {
        let key = subject.strip_prefix(&self.bucket.store.prefix).unwrap_or_default();
        let record = serde_json::from_slice(&payload)
            .inspect_err(|cause| tracing::error!(bucket = R::NAME, key, %cause, "a damaged record is passed over"));
        reader(Update::Written { key, record: record.ok(), revision: Revision(sequence) });
        (self.sequence, self.last, self.count) = (sequence, Some((subject, payload)), self.count + 1);
    }

    fn stream(&self) -> &Stream {
        &self.bucket.store.stream
    }
}

/// This node's writes that its feed has not come to yet, by sequence. Each catch-up empties it.
#[derive(Debug)]
pub(crate) struct OwnWrites {
    nats: async_nats::Client,
    unread: Mutex<BTreeMap<u64, (u64, Subject, Bytes)>>,
}

impl OwnWrites {
    /// Changes whenever the server may have restarted, and given a write's sequence to another.
    pub(crate) fn connection(&self) -> u64 {
        self.nats.statistics().connects.load(Ordering::Relaxed)
    }

    /// Keeps an acknowledged write, which began on `connection`.
    pub(crate) fn keep(&self, sequence: u64, connection: u64, subject: Subject, payload: Bytes) {
        self.unread().insert(sequence, (connection, subject, payload));
    }

    fn take(&self, sequence: u64, connection: u64) -> Option<(Subject, Bytes)> {
        let (written_on, subject, payload) = self.unread().remove(&sequence)?;
        (written_on == connection).then_some((subject, payload))
    }

    fn count_up_to(&self, end: u64) -> u64 {
        self.unread().range(..=end).count() as u64
    }

    fn forget_up_to(&self, end: u64) {
        self.unread().retain(|&sequence, _| sequence > end);
    }

    fn unread(&self) -> MutexGuard<'_, BTreeMap<u64, (u64, Subject, Bytes)>> {
        self.unread.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

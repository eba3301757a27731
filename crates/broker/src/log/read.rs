//! Reading the log by sequence.

use super::{Extent, Log, Logged, Record};
use crate::{limits, lock};
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{DirectGetErrorKind, LastRawMessageErrorKind};
use futures_util::{StreamExt, TryStreamExt, stream};
use soapbox_platform::{store_error, through_elections};
use soapbox_protocol::wire::{self, Time};
use soapbox_protocol::{Error, ErrorCode};
use std::sync::Arc;
use tokio::time::{Instant, timeout};

impl Log {
    /// The next few messages after `after`, and at least one. `through` is later, and is known to have been stored.
    pub(crate) async fn read(&self, after: u64, through: u64) -> Result<Vec<Arc<Logged>>, Error> {
        if let Some(messages) = self.tail().and_then(|tail| tail.read(after)) {
            return Ok(messages);
        }
        let _turn = self.reads.acquire().await.map_err(store_error)?;
        Box::pin(self.read_stored(after, through)).await
    }

    /// The same from JetStream, without waiting behind other readers.
    pub(super) async fn read_stored(&self, after: u64, through: u64) -> Result<Vec<Arc<Logged>>, Error> {
        let first = match self.ask_any_replica(after + 1).await? {
            Some(first) => first,
            None => return Ok(vec![self.ask_leader(after + 1).await?]),
        };
        // The first message's size is a guess at how many to ask for.
        let mut bytes = first.record.weight();
        let through = through.min(first.sequence + (limits::READ_BYTES / bytes) as u64);
        let rest = stream::iter(first.sequence + 1..=through).map(|sequence| self.ask_any_replica(sequence));
        let mut rest = rest.buffered(limits::READ_AHEAD);
        let mut messages = vec![first];
        while bytes < limits::READ_BYTES
            && let Some(Some(message)) = rest.try_next().await?
        {
            bytes += message.record.weight();
            messages.push(message);
        }
        Ok(messages)
    }

    /// The message at `sequence`, or one that is [`Gone`](super::Content::Gone) at that sequence or a later one.
    pub(crate) async fn message(&self, sequence: u64) -> Result<Arc<Logged>, Error> {
        if let Some(message) = self.tail().and_then(|tail| tail.message(sequence)) {
            return Ok(message);
        }
        match self.ask_any_replica(sequence).await? {
            Some(message) => Ok(message),
            None => self.ask_leader(sequence).await,
        }
    }

    /// The last sequence in `extent` of a message received by `time`, or the one before the extent.
    ///
    /// Concurrent publishers leave the times slightly out of order. The answer is still never within a run of later
    /// messages that ends the log.
    pub(crate) async fn last_received_by(&self, time: Time, extent: Extent) -> Result<u64, Error> {
        let (mut low, mut high) = (extent.first - 1, extent.last);
        while low < high {
            let middle = high - (high - low) / 2;
            if self.message(middle).await?.record.received <= time {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        Ok(low)
    }

    async fn ask_any_replica(&self, sequence: u64) -> Result<Option<Arc<Logged>>, Error> {
        if lock(&self.replica_failed).is_none_or(|at| at.elapsed() > limits::REPLICA_DISTRUST) {
            match timeout(limits::REPLICA_TIMEOUT, self.stream.direct_get(sequence)).await {
                Ok(Ok(message)) => return self.decode(&message).map(Some),
                Ok(Err(cause)) if cause.kind() == DirectGetErrorKind::NotFound => return Ok(None),
                _ => *lock(&self.replica_failed) = Some(Instant::now()),
            }
        }
        self.leaders_copy(sequence).await
    }

    async fn leaders_copy(&self, sequence: u64) -> Result<Option<Arc<Logged>>, Error> {
        match Box::pin(through_elections(|| self.stream.get_raw_message(sequence))).await {
            Ok(message) => self.decode(&message).map(Some),
            Err(cause) if cause.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            Err(cause) => Err(store_error(cause)),
        }
    }

    /// A replica may only be behind, so nothing is taken to be gone on its word.
    async fn ask_leader(&self, sequence: u64) -> Result<Arc<Logged>, Error> {
        let gone = |through| Ok(Arc::new(Logged::new(through, Record::default())));
        let extent = self.extent().await?;
        if sequence > extent.last {
            return Err(Error::new(ErrorCode::Unavailable, format!("the log has no message {sequence} yet")));
        }
        if sequence < extent.first {
            return gone(extent.first - 1);
        }
        match self.leaders_copy(sequence).await? {
            Some(message) => Ok(message),
            None => {
                tracing::warn!(stream = self.name, sequence, "a message was deleted from the log, and is passed over");
                gone(sequence)
            }
        }
    }

    fn decode(&self, message: &StreamMessage) -> Result<Arc<Logged>, Error> {
        let sequence = message.sequence;
        let (record, _) = wire::unpack(&message.payload).map_err(|cause| {
            let text = format!("message {sequence} of the stream {} is {cause}. Delete it to go on", self.name);
            Error::new(ErrorCode::Internal, text)
        })?;
        Ok(lock(&self.in_use).share(Logged::new(sequence, record)))
    }
}

//! Appending to the log, in order, with many messages in flight.
//!
//! JetStream has no batches, and a message that it refuses does not stop the next. So each message of a batch names
//! the one before it as the last that it expects in the stream, and after any failure the rest fail too.
//!
//! One thing could mend such a chain halfway: a repeat of the very message that ends the stream. So a chain is sent only
//! after an *anchor*, a message that the same provider is known to have added, and stops short of a repeat of that.
//!
//! A replicated log gets no chains, and so one message at a time from each provider. Each replica checks the
//! expectation for itself, and one that has caught up from a snapshot does not know the last id. It would drop the rest
//! of a chain that the others have stored, and number every later message differently, with no sign of it.

use super::{Content, Log, Logged, Record, body_name};
use crate::limits;
use async_nats::jetstream::context::{PublishAckFuture, PublishErrorKind};
use async_nats::jetstream::message::PublishMessage;
use bytes::Bytes;
use soapbox_platform::store_error;
use soapbox_protocol::wire::{self, chunks};
use soapbox_protocol::{Error, ErrorCode};
use std::collections::VecDeque;
use std::sync::Arc;

/// A message that has been checked.
pub(crate) struct Draft {
    pub(crate) record: Record,
    pub(crate) valid: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Appended {
    pub(crate) sequence: u64,
    pub(crate) duplicate: bool,
}

/// A draft on its way to JetStream.
struct Outgoing {
    index: usize,
    record: Record,
    subject: String,
    payload: Bytes,
    spent_keys: u32,
}

impl Outgoing {
    /// What JetStream knows a repeat by. A name has no dot, so one publisher's key is never another's.
    fn key(&self) -> String {
        format!("{}.{}.{}", self.record.publisher, self.spent_keys, self.record.id)
    }
}

impl Log {
    /// Stores `drafts` in order. After an error, some at the start may have been stored.
    ///
    /// `anchor` is the id of the last message that this provider added, if that is known, and is kept up to date.
    pub(crate) async fn append(&self, drafts: Vec<Draft>, anchor: &mut Option<String>) -> Result<Vec<Appended>, Error> {
        self.try_append(drafts, anchor).await.inspect_err(|error| self.platform.note_refusal(error))
    }

    async fn try_append(&self, drafts: Vec<Draft>, anchor: &mut Option<String>) -> Result<Vec<Appended>, Error> {
        let mut receipts = vec![Appended::default(); drafts.len()];
        let mut waiting = VecDeque::with_capacity(drafts.len());
        for (index, draft) in drafts.into_iter().enumerate() {
            waiting.push_back(self.prepare(index, draft).await?);
        }
        let may_chain = waiting.len() > 1 && !self.is_replicated().await?;
        let _shared = if may_chain { None } else { Some(self.writer.read().await) };
        let _alone = if may_chain { Some(self.writer.write().await) } else { None };

        let mut length = waiting.len();
        while !waiting.is_empty() {
            let before = waiting.len();
            let mut fresh = Vec::new();
            let is_safe = |message: &&Outgoing| may_chain && anchor.as_ref().is_some_and(|id| *id != message.record.id);
            length = 1 + waiting.iter().take(length).skip(1).take_while(is_safe).count();
            let outcome = self.send_chain(&mut waiting, length, &mut receipts, &mut fresh).await;
            if let Some(last) = fresh.last() {
                *anchor = Some(last.record.id.clone());
            }
            self.announce(fresh).await;
            outcome?;
            // A repeat or another node's message breaks a chain. Shorter ones keep the waste in line with the work.
            length = (2 * (before - waiting.len())).max(1);
        }
        Ok(receipts)
    }

    async fn prepare(&self, index: usize, Draft { mut record, valid }: Draft) -> Result<Outgoing, Error> {
        let mut place = "inline".to_owned();
        let weight = record.weight();
        if let Content::Inline(body) = &record.content
            && weight > chunks::size(self.platform.nats())
        {
            place = body_name();
            self.objects.put(&place, body.as_bytes()).await?;
            record.content = Content::Object { name: place.clone(), size: body.len() as u64 };
        }
        let subject = self.subject(if valid { "valid" } else { "invalid" }, &place);
        let payload = wire::pack_onto(Vec::with_capacity(weight.min(wire::limits::CHUNK_BYTES)), &record).into();
        Ok(Outgoing { index, record, subject, payload, spent_keys: 0 })
    }

    /// Sends the first `length` of `waiting`, and puts back those that have to go again.
    async fn send_chain(
        &self,
        waiting: &mut VecDeque<Outgoing>,
        length: usize,
        receipts: &mut [Appended],
        fresh: &mut Vec<Arc<Logged>>,
    ) -> Result<(), Error> {
        let _room = self.appends.acquire_many(length as u32).await.map_err(store_error)?;
        let mut sent: Vec<(Outgoing, PublishAckFuture)> = Vec::with_capacity(length);
        let mut previous = None;
        for message in waiting.drain(..length) {
            let key = message.key();
            let mut publish = PublishMessage::build().payload(message.payload.clone()).message_id(&key);
            if let Some(previous) = previous.replace(key) {
                publish = publish.expected_last_message_id(previous);
            }
            let answer = self.platform.jetstream().send_publish(message.subject.clone(), publish).await;
            sent.push((message, answer.map_err(store_error)?));
        }

        let mut again = Vec::new();
        for (mut message, answer) in sent {
            match answer.await {
                // A replicated stream keeps the key of a message that it has refused, and calls the next a repeat of 0.
                Ok(answer) if answer.sequence == 0 && message.spent_keys < limits::APPEND_KEYS => {
                    message.spent_keys += 1;
                    again.push(message);
                }
                Ok(answer) if answer.sequence == 0 => {
                    return Err(Error::new(ErrorCode::Unavailable, "JetStream keeps refusing this message's id"));
                }
                Ok(answer) => {
                    receipts[message.index] = Appended { sequence: answer.sequence, duplicate: answer.duplicate };
                    if !answer.duplicate {
                        fresh.push(Arc::new(Logged::new(answer.sequence, message.record)));
                    } else if let Content::Object { name, .. } = &message.record.content {
                        // This copy is not needed. If it stays, it is swept up later.
                        let _ = self.objects.remove(name).await;
                    }
                }
                Err(cause) if cause.kind() == PublishErrorKind::WrongLastMessageId => again.push(message),
                Err(cause) => return Err(store_error(cause)),
            }
        }
        again.into_iter().rev().for_each(|message| waiting.push_front(message));
        Ok(())
    }

    /// Hands new messages to the topic's owner if that is this node, and otherwise tells it that there are some.
    async fn announce(&self, fresh: Vec<Arc<Logged>>) {
        let Some(last) = fresh.last().map(|message| message.sequence) else { return };
        match self.tail() {
            Some(tail) => tail.offer(fresh),
            None => {
                if let Err(cause) = self.platform.nats().publish(self.notices(), wire::pack(&last)).await {
                    tracing::debug!(%cause, "the owner will have to find the new messages itself");
                }
            }
        }
    }
}

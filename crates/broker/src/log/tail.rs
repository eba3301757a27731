//! The newest messages of a log, which its owner reads once for all subscribers.
//!
//! What the owner's own node appends comes here directly. Of the rest the owner hears, and reads it from JetStream.

use super::{Log, Logged};
use crate::{limits, lock};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use tokio::sync::watch;

pub(crate) struct Tail {
    held: Mutex<Held>,
    /// The last sequence that subscribers may be sent. It changes only under the lock.
    head: watch::Sender<u64>,
    /// The last sequence that is known to be stored.
    stored: watch::Sender<u64>,
}

/// All the messages after one sequence, up to the head.
struct Held {
    after: u64,
    messages: VecDeque<Arc<Logged>>,
    bytes: usize,
}

impl Held {
    fn drop_oldest(&mut self) {
        if let Some(oldest) = self.messages.pop_front() {
            (self.after, self.bytes) = (oldest.sequence, self.bytes - oldest.record.weight());
        }
    }

    fn following(&self, after: u64) -> impl Iterator<Item = &Arc<Logged>> {
        let start = self.messages.partition_point(|message| message.sequence <= after);
        self.messages.range(if after < self.after { 0..0 } else { start..self.messages.len() })
    }
}

impl Tail {
    /// An empty tail after `head`, which `log` feeds for as long as it lives.
    pub(crate) fn of(log: &Log, head: u64) -> Arc<Self> {
        let tail = Arc::new(Self::new(head));
        *lock(&log.tail) = Arc::downgrade(&tail);
        tail
    }

    fn new(head: u64) -> Self {
        let held = Mutex::new(Held { after: head, messages: VecDeque::new(), bytes: 0 });
        Self { held, head: watch::Sender::new(head), stored: watch::Sender::new(head) }
    }

    pub(crate) fn head(&self) -> watch::Receiver<u64> {
        self.head.subscribe()
    }

    /// Notes that the log has `sequence`.
    pub(crate) fn learn(&self, sequence: u64) {
        self.stored.send_if_modified(|stored| std::mem::replace(stored, sequence.max(*stored)) < sequence);
    }

    /// Takes messages that have just been appended, as far as they join on.
    pub(super) fn offer(&self, messages: Vec<Arc<Logged>>) {
        let last = messages.last().map_or(0, |message| message.sequence);
        if self.extend(messages, |head, message| message.sequence == head + 1) < last {
            self.learn(last);
        }
    }

    /// Reads from JetStream what has not been offered.
    pub(crate) async fn follow(&self, log: &Log) {
        let mut stored = self.stored.subscribe();
        loop {
            let (head, through) = (*self.head.borrow(), *stored.borrow_and_update());
            if head >= through {
                let Ok(()) = stored.changed().await else { return };
                continue;
            }
            match log.read_stored(head, through).await {
                Ok(messages) => drop(self.extend(messages, |head, message| message.sequence > head)),
                Err(error) => {
                    tracing::warn!(%error, "cannot read the log");
                    tokio::time::sleep(limits::READ_RETRY).await;
                }
            }
        }
    }

    fn extend(&self, messages: Vec<Arc<Logged>>, is_next: impl Fn(u64, &Logged) -> bool) -> u64 {
        let mut held = lock(&self.held);
        let mut head = *self.head.borrow();
        for message in messages {
            if is_next(head, &message) {
                (head, held.bytes) = (message.sequence, held.bytes + message.record.weight());
                held.messages.push_back(message);
            }
        }
        while held.bytes > limits::TAIL_BYTES && held.messages.len() > 1 {
            held.drop_oldest();
        }
        self.head.send_if_modified(|known| std::mem::replace(known, head) != head);
        head
    }

    /// The next few messages after `after`, if they are here.
    pub(crate) fn read(&self, after: u64) -> Option<Vec<Arc<Logged>>> {
        let mut bytes = 0;
        let has_room = |message: &&Arc<Logged>| {
            let before = bytes;
            bytes += message.record.weight();
            before < limits::READ_BYTES
        };
        let messages: Vec<_> = lock(&self.held).following(after).take_while(has_room).cloned().collect();
        (!messages.is_empty()).then_some(messages)
    }

    pub(crate) fn holds(&self, sequence: u64) -> bool {
        self.message(sequence).is_some()
    }

    pub(super) fn message(&self, sequence: u64) -> Option<Arc<Logged>> {
        lock(&self.held).following(sequence.checked_sub(1)?).next().cloned()
    }

    /// Lets go of the messages up to and including `sequence`.
    pub(crate) fn trim(&self, sequence: u64) {
        let mut held = lock(&self.held);
        while held.messages.front().is_some_and(|oldest| oldest.sequence <= sequence) {
            held.drop_oldest();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::{Content, Record};

    fn messages(sequences: impl IntoIterator<Item = u64>, bytes: usize) -> Vec<Arc<Logged>> {
        let record = || Record { content: Content::Inline("x".repeat(bytes)), ..Record::default() };
        sequences.into_iter().map(|sequence| Arc::new(Logged::new(sequence, record()))).collect()
    }

    fn read(tail: &Tail, after: u64) -> Option<Vec<u64>> {
        Some(tail.read(after)?.iter().map(|message| message.sequence).collect())
    }

    #[test]
    fn the_head_never_passes_a_message_that_was_not_offered() {
        let tail = Tail::new(10);
        tail.offer(messages([11, 12, 14], 1));
        assert_eq!((*tail.head().borrow(), *tail.stored.borrow()), (12, 14));
        assert_eq!((read(&tail, 9), read(&tail, 10), read(&tail, 12)), (None, Some(vec![11, 12]), None));
    }

    #[test]
    fn it_keeps_only_the_newest_and_says_so() {
        let tail = Tail::new(0);
        tail.offer(messages(1..=40, 1 << 20));
        assert!(lock(&tail.held).bytes <= limits::TAIL_BYTES);
        assert_eq!((read(&tail, 0), read(&tail, 38)), (None, Some(vec![39])));
        tail.trim(39);
        assert_eq!((read(&tail, 38), read(&tail, 39)), (None, Some(vec![40])));
    }
}

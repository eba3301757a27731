//! What one arm's subscribers are owed. Every arm's subscribers compare every message with what was sent.

use super::Load;
use bytes::Bytes;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::watch;

pub(super) struct Ledger {
    load: Load,
    publishers: HashMap<String, usize>,
    round: Mutex<Round>,
    is_complete: watch::Sender<bool>,
}

#[derive(Default)]
struct Round {
    number: u64,
    /// By publisher.
    sent: Vec<Bytes>,
    /// Subscriber and publisher.
    owed: HashSet<(usize, usize)>,
    /// In all rounds so far.
    lost: u64,
}

impl Ledger {
    pub(super) fn new(load: Load) -> Arc<Self> {
        let publishers = (0..load.publishers).map(|index| (load.publisher_name(index), index)).collect();
        Arc::new(Self { load, publishers, round: Mutex::default(), is_complete: watch::Sender::new(false) })
    }

    /// Begins a round. What is still owed from the last one is lost.
    pub(super) fn begin(&self, number: u64, sent: &[Bytes]) {
        let lost = self.lost();
        let owed = (0..sent.len()).flat_map(|from| self.load.audience(from).map(move |to| (to, from))).collect();
        *self.round() = Round { number, sent: sent.to_vec(), owed, lost };
        self.is_complete.send_replace(false);
    }

    pub(super) fn publisher(&self, name: &str) -> Option<usize> {
        self.publishers.get(name).copied()
    }

    /// Checks a delivery. A repeat is no loss: every arm is at least once.
    pub(super) fn receive(&self, subscriber: usize, publisher: Option<usize>, number: Option<u64>, body: &[u8]) {
        let mut round = self.round();
        if number.is_some_and(|number| number < round.number) {
            return;
        }
        let publisher = publisher.filter(|publisher| self.load.other_role(*publisher) != Some(subscriber));
        let Some(publisher) = publisher.filter(|_| number == Some(round.number)) else {
            round.lost += 1;
            return;
        };
        round.lost += u64::from(round.sent[publisher] != body);
        if round.owed.remove(&(subscriber, publisher)) && round.owed.is_empty() {
            self.is_complete.send_replace(true);
        }
    }

    /// Waits until nothing is owed.
    pub(super) async fn complete(&self) {
        // The sender lives as long as this does.
        let _ = self.is_complete.subscribe().wait_for(|is_complete| *is_complete).await;
    }

    /// The messages that are missing, damaged, or were given to the wrong subscriber.
    pub(super) fn lost(&self) -> u64 {
        let round = self.round();
        round.lost + round.owed.len() as u64
    }

    fn round(&self) -> MutexGuard<'_, Round> {
        self.round.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_damaged_or_misdirected_message_is_lost_and_a_repeat_is_not() {
        // The second publisher is the first subscriber.
        let whole = [(0, 0, 2, "a"), (1, 0, 2, "a"), (1, 1, 2, "b")];
        let lost = |extra: &[(usize, usize, u64, &str)], of_whole: usize| {
            let ledger = Ledger::new(Load { subscribers: 2, bytes: 1, publishers: 2 });
            ledger.begin(2, &["a".into(), "b".into()]);
            for (subscriber, publisher, number, body) in whole[..of_whole].iter().chain(extra) {
                ledger.receive(*subscriber, Some(*publisher), Some(*number), body.as_bytes());
            }
            (ledger.lost(), *ledger.is_complete.borrow())
        };
        assert_eq!(lost(&[(0, 0, 2, "a"), (0, 0, 1, "older")], 3), (0, true));
        assert_eq!(lost(&[], 2), (1, false));
        assert_eq!(lost(&[(1, 1, 2, "damaged")], 2), (1, true));
        assert_eq!(lost(&[(0, 1, 2, "b")], 3), (1, true));
    }
}

//! What the subscribers of one arm have received. Every arm's subscribers make the same check of every message.

use crate::vehicles;
use anyhow::{Result, anyhow};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// How long the last message may take once it is published.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Tally {
    subscribers: usize,
    bytes: usize,
    /// The number of the last message of this run. Messages are numbered from 1, on through all runs.
    last: AtomicU64,
    waiting: AtomicUsize,
    finished: watch::Sender<Option<Instant>>,
    lost: AtomicU64,
    repeated: AtomicU64,
}

impl Tally {
    /// For messages of `bytes`, as they are delivered.
    pub(super) fn new(subscribers: usize, bytes: usize) -> Arc<Self> {
        let (last, waiting, lost, repeated) = Default::default();
        Arc::new(Self { subscribers, bytes, last, waiting, finished: watch::Sender::new(None), lost, repeated })
    }

    pub(super) fn reader(self: &Arc<Self>) -> Reader {
        Reader { tally: Arc::clone(self), next: 1 }
    }

    /// Begins a run of `count` messages, and gives back their numbers.
    pub(super) fn begin(&self, count: u64) -> std::ops::RangeInclusive<u64> {
        self.finished.send_replace(None);
        self.waiting.store(self.subscribers, Relaxed);
        let before = self.last.fetch_add(count, Relaxed);
        before + 1..=before + count
    }

    /// When every subscriber had the run's last message.
    pub(super) async fn finished(&self) -> Result<Instant> {
        let mut finished = self.finished.subscribe();
        let time = tokio::time::timeout(PATIENCE, finished.wait_for(Option::is_some))
            .await
            .ok()
            .and_then(|time| *time.ok()?);
        time.ok_or_else(|| anyhow!("{} subscribers never got the last message", self.waiting.load(Relaxed)))
    }

    /// The messages that were missing, out of order or damaged.
    pub(super) fn lost(&self) -> u64 {
        self.lost.load(Relaxed)
    }

    /// Those that came again, which would slow an arm unseen.
    pub(super) fn repeated(&self) -> u64 {
        self.repeated.load(Relaxed)
    }
}

/// One subscriber's part.
pub(super) struct Reader {
    tally: Arc<Tally>,
    next: u64,
}

impl Reader {
    /// Checks a message, and says whether it is the run's last. A repeat is no loss: every arm is at least once.
    pub(super) fn read(&mut self, message: &[u8]) -> bool {
        let tally = &*self.tally;
        let Some(number) = vehicles::number(message).filter(|_| message.len() == tally.bytes) else {
            tally.lost.fetch_add(1, Relaxed);
            return false;
        };
        if number < self.next {
            tally.repeated.fetch_add(1, Relaxed);
            return false;
        }
        if number > self.next {
            tally.lost.fetch_add(number - self.next, Relaxed);
        }
        self.next = number + 1;
        let is_last = number == tally.last.load(Relaxed);
        if is_last && tally.waiting.fetch_sub(1, Relaxed) == 1 {
            tally.finished.send_replace(Some(Instant::now()));
        }
        is_last
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vehicles::Vehicles;

    #[test]
    fn a_gap_a_reordering_or_a_cut_is_counted_and_a_repeat_is_not() {
        let vehicles = Vehicles::of_size(40_000);
        let lost = |numbers: &[u64], bytes: usize| {
            let tally = Tally::new(1, 40_000);
            let mut reader = tally.reader();
            for number in numbers {
                reader.read(&vehicles.message(*number)[..bytes]);
            }
            tally.lost()
        };
        assert_eq!(lost(&[1, 2, 2, 3], 40_000), 0);
        assert_eq!(lost(&[1, 4], 40_000), 2);
        assert_eq!(lost(&[1, 3, 2], 40_000), 1);
        assert_eq!(lost(&[1], 39_999), 1);
    }
}

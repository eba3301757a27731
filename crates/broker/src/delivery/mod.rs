//! Calling subscribers: at least once, in order, and each at its own pace.
//!
//! An HTTP or plain NATS subscriber has a task of its own (`calls`). All of a topic's SDK subscribers share one
//! (`frames`), whose decisions are made by a state machine with no I/O (`fanout`).

mod calls;
mod cursor;
mod fanout;
mod frames;
mod http;
mod pages;
mod settings;

pub(crate) use calls::call_with_each;
pub(crate) use cursor::{Cursor, Progress};
pub(crate) use fanout::Instance;
pub(crate) use frames::{Command, send_frames};
pub(crate) use settings::{Route, Settings};

use crate::{State, log::Tail, topics::Topic};
use backon::{BackoffBuilder, ExponentialBuilder};
use std::{sync::Arc, time::Duration};
use tokio_util::sync::CancellationToken;

/// What all the deliveries of a topic share.
pub(crate) struct Feed {
    pub(crate) state: Arc<State>,
    /// As it was when this node became its owner.
    pub(crate) topic: Arc<Topic>,
    pub(crate) tail: Arc<Tail>,
    /// Cancelled when the owner can no longer trust what it knows.
    pub(crate) deposed: CancellationToken,
}

/// The wait after `failures` in a row: from `first`, doubling up to `most`, with jitter that `seed` decides.
fn backoff(failures: u32, first: Duration, most: Duration, seed: u64) -> Duration {
    // Jitter adds up to as much again.
    let waits = ExponentialBuilder::new().with_min_delay(first).with_max_delay(first.max(most / 2));
    let mut waits = waits.with_jitter().with_jitter_seed(seed).without_max_times().build();
    waits.nth(failures.saturating_sub(1).min(u32::BITS) as usize).map_or(most, |wait| wait.min(most))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_from_the_first_up_to_the_most_and_differ() {
        let seconds = |failures, seed| backoff(failures, Duration::from_secs(1), Duration::from_secs(300), seed);
        for seed in 0..50 {
            for (failures, least, most) in [(1, 1., 2.), (2, 2., 4.), (5, 16., 32.), (u32::MAX, 150., 300.)] {
                assert!((least..=most).contains(&seconds(failures, seed).as_secs_f64()), "{failures}, seed {seed}");
            }
        }
        assert_ne!(seconds(20, 1), seconds(20, 2));
    }
}

//! Calling subscribers: at least once, in order, and each at its own pace.
//!
//! The SDK subscribers that take every message as it is share one task (`frames`), whose decisions are made by a state
//! machine with no I/O (`fanout`). Any other has a task of its own (`calls`), whose `courier` makes one call a message.
//! Either way a call ends in an `outcome`, and the subscriber's `progress` decides what follows from that.

mod calls;
mod courier;
mod cursor;
mod errand;
mod fanout;
mod frames;
mod http;
mod outcome;
mod pages;
mod progress;
mod settings;
mod signing;
mod tailor;
mod vetting;

pub(crate) use calls::call_with_each;
pub(crate) use courier::test;
pub(crate) use cursor::Cursor;
pub(crate) use fanout::Instance;
pub(crate) use frames::{Command, call_roll, send_frames};
pub(crate) use progress::{Pause, Progress};
pub(crate) use settings::{Profile, Route, Settings};
pub(crate) use tailor::{Verdicts, as_seen_by, is_wanted, tailored};
pub(crate) use vetting::vet;

use crate::{State, log::Tail, topics::Topic};
use backon::{BackoffBuilder, ExponentialBuilder};
use soapbox_contract::XPath;
use soapbox_protocol::broker::{Event, EventKind};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

/// What all the deliveries of a topic share.
pub(crate) struct Feed {
    pub(crate) state: Arc<State>,
    /// As it was when this node became its owner.
    pub(crate) topic: Arc<Topic>,
    pub(crate) tail: Arc<Tail>,
    /// Its subscribers' filters, each once.
    pub(crate) filters: Mutex<Vec<XPath>>,
    pub(crate) frames: mpsc::Sender<Command>,
    /// Cancelled when the owner is to give the topic up in good order.
    pub(crate) stopping: CancellationToken,
    /// Cancelled when the owner can no longer trust what it knows.
    pub(crate) deposed: CancellationToken,
}

impl Feed {
    pub(crate) async fn tell_frames(&self, command: Command) -> Result<(), Error> {
        self.frames.send(command).await.map_err(|_| Error::new(ErrorCode::Unavailable, "the node is stopping"))
    }

    /// Tells the operator of something that has happened to a subscriber. `what` follows its name.
    pub(crate) fn tell(&self, kind: EventKind, subscriber: &Name, what: &str, detail: impl FnOnce(&mut Event)) {
        let mut event = Event::now(kind, format!("{subscriber} of {} {what}", self.topic.name));
        event.subscriber = Some(subscriber.clone());
        detail(&mut event);
        crate::events::tell(&self.state, &self.topic.name, event);
    }
}

/// One subscriber, as its delivery needs it.
#[derive(Debug, Clone)]
pub(crate) struct Post {
    pub(crate) settings: Arc<Settings>,
    pub(crate) cursor: Cursor,
    /// The instance of the SDK that was last heard of.
    pub(crate) instance: watch::Sender<Option<Instance>>,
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

//! Subscribers that ask each provider again and again. No broker takes part, and nothing is acknowledged.
//!
//! They poll only during their own turn, or they would slow the other arms. A turn is one message interval of a
//! steady state: each begins at a random moment, and the message comes when one polling interval is left. Where a
//! poll takes longer than the interval, that start flatters polling, unless the message interval is several polls long.

use super::ledger::Ledger;
use super::network::wait_until;
use super::{Settings, limits};
use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use std::{sync::Arc, time::Duration};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

/// One subscriber's way to one provider.
pub(super) trait Counter: Send + 'static {
    /// The message, or no bytes if the provider does not have it yet.
    fn ask(&mut self, number: u64) -> BoxFuture<'_, Result<Bytes>>;
}

struct Poller {
    subscriber: usize,
    publisher: usize,
    counter: Box<dyn Counter>,
}

impl Poller {
    /// Gives itself back, with the time at which it had the message.
    async fn poll(
        mut self,
        mut next: Instant,
        every: Duration,
        number: u64,
        ledger: Arc<Ledger>,
    ) -> Result<(Self, Instant)> {
        loop {
            wait_until(next).await;
            let body = self.counter.ask(number).await?;
            if !body.is_empty() {
                ledger.receive(self.subscriber, Some(self.publisher), Some(number), &body);
                return Ok((self, Instant::now()));
            }
            // After a slow answer it asks at once, but does not make up for the polls that it missed.
            next = Instant::now().max(next + every);
        }
    }
}

pub(super) struct Polling {
    pollers: Vec<Poller>,
    every: Duration,
    /// From the start of a turn to its message.
    quiet: Duration,
    random: fastrand::Rng,
}

impl Polling {
    pub(super) fn new(settings: &Settings) -> Self {
        let (every, quiet) = (settings.poll_interval, settings.message_interval - settings.poll_interval);
        Self { pollers: Vec::new(), every, quiet, random: fastrand::Rng::new() }
    }

    pub(super) fn add(&mut self, subscriber: usize, publisher: usize, counter: impl Counter) {
        self.pollers.push(Poller { subscriber, publisher, counter: Box::new(counter) });
    }

    /// Gives back the time from `publish` until the last subscriber had its message.
    pub(super) async fn time_round(
        &mut self,
        number: u64,
        ledger: &Arc<Ledger>,
        publish: impl Future<Output = Result<()>>,
    ) -> Result<Duration> {
        let (began, mut polls) = (Instant::now(), JoinSet::new());
        for poller in self.pollers.drain(..) {
            let first = began + self.every.mul_f64(self.random.f64());
            polls.spawn(poller.poll(first, self.every, number, Arc::clone(ledger)));
        }
        wait_until(began + self.quiet).await;
        let published = Instant::now();
        publish.await?;
        let ended = timeout(self.every + limits::PATIENCE, polls.join_all()).await;
        let mut last = published;
        for outcome in ended.context("a subscriber never got its message")? {
            let (poller, received) = outcome?;
            self.pollers.push(poller);
            last = last.max(received);
        }
        Ok(last - published)
    }
}

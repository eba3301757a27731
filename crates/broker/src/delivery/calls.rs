//! Delivery by one call a message: what to send a subscriber next, and when.

use super::courier::{Courier, Parcel, Purpose};
use super::cursor::Next;
use super::outcome::Outcome;
use super::settings::Heartbeat;
use super::{Command, Feed, Post, is_wanted};
use crate::log::{Content, Logged, Record};
use crate::{dead_letters, limits, lock};
use soapbox_protocol::Error;
use soapbox_protocol::broker::{EventKind, Verdict};
use soapbox_protocol::wire::{self, Position, Time};
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

struct Caller {
    feed: Arc<Feed>,
    post: Post,
    courier: Courier,
    stop: CancellationToken,
    /// When the last call ended. Kept only for a subscriber with a heartbeat.
    called_at: Instant,
    /// When its rate allows the next.
    not_before: Instant,
}

/// A failed call: with which message, and why that was sent.
struct Failure(u64, Purpose, Outcome);

/// Calls a subscriber until it is paused or `stop` is cancelled. One that takes frames is only sent its dead letters.
pub(crate) async fn call_with_each(feed: Arc<Feed>, post: Post, stop: CancellationToken) -> Result<(), Error> {
    let (courier, mut heads, now) = (Courier::open(&feed, &post).await?, feed.tail.head(), Instant::now());
    let mut caller = Caller { feed, post, courier, stop: stop.clone(), called_at: now, not_before: now };
    while !stop.is_cancelled() {
        let (done, head) = (caller.post.cursor.sequence(), *heads.borrow_and_update());
        let beat = caller.post.settings.asked().every.map(|every| caller.called_at + every);
        let outcome = if let Some(letter) = caller.post.cursor.next_redrive() {
            Box::pin(caller.redrive(letter)).await
        } else if caller.post.settings.takes_frames() {
            return caller.feed.tell_frames(Command::Enrol(caller.post)).await;
        } else if done < head && (beat.is_none_or(|due| due > Instant::now()) || !caller.is_filtering()) {
            caller.deliver_some(done, head).await
        } else if beat.is_some_and(|due| due <= Instant::now()) {
            Box::pin(caller.beat()).await
        } else {
            tokio::select! {
                biased;
                _ = heads.changed() => {}
                () = stop.cancelled() => {}
                () = async { Box::pin(sleep_until(beat.unwrap_or(now))).await }, if beat.is_some() => {}
            }
            continue;
        };
        // The messages are let go before any wait, so the backlog of a subscriber that is down is all on disk.
        if let Err(failure) = outcome
            && !Box::pin(caller.recover(failure)).await
        {
            break;
        }
    }
    Ok(())
}

impl Caller {
    /// Whether a busy feed may be a quiet one to this subscriber.
    fn is_filtering(&self) -> bool {
        self.post.settings.filter.is_some() && self.post.cursor.read(|progress| progress.attempts == 0)
    }

    async fn deliver_some(&mut self, done: u64, head: u64) -> Result<(), Failure> {
        let (log, mut attempts) = (&self.feed.topic.log, self.post.cursor.read(|progress| progress.attempts));
        // One that is failing is likely to fail again, so nothing is read ahead for it.
        let messages = match attempts {
            0 => log.read(done, head).await,
            _ => Box::pin(log.message(done + 1)).await.map(|message| vec![message]),
        };
        for message in messages.map_err(|error| Failure(done + 1, Purpose::InTurn, Outcome::outage(error)))? {
            let failed = |outcome| Failure(message.sequence, Purpose::InTurn, outcome);
            if !self.is_owed(&message).await.map_err(|error| failed(error.into()))? {
                self.post.cursor.advance(message.position(), 0, &Outcome::acknowledged());
                continue;
            }
            if !self.wait_for_turn().await || self.was_skipped(&message) {
                break;
            }
            let outcome = self
                .call(Parcel::new(&message, Purpose::InTurn, std::mem::take(&mut attempts).saturating_add(1)))
                .await;
            if !outcome.is_acknowledged() {
                return Err(failed(outcome));
            }
            self.post.cursor.advance(message.position(), 1, &outcome);
        }
        Ok(())
    }

    async fn is_owed(&self, message: &Logged) -> Result<bool, Error> {
        let (feed, settings) = (&self.feed, &self.post.settings);
        if message.record.content == Content::Gone || message.record.publisher == *settings.name {
            return Ok(false);
        }
        let Some(filter) = &settings.filter else { return Ok(true) };
        // Nobody else is waiting for a message that has left the tail.
        let others = || if feed.tail.holds(message.sequence) { lock(&feed.filters).clone() } else { Vec::new() };
        Box::pin(is_wanted(&feed.state, &feed.topic, message, filter, others)).await
    }

    /// The owner skips in bulk, about once a second. A message that has expired since must not go out either.
    fn was_skipped(&self, message: &Logged) -> bool {
        let (asked, cursor) = (self.post.settings.asked(), &self.post.cursor);
        if asked.expire_after.is_some_and(|age| message.record.received.plus(age) < Time::now()) {
            cursor.skip_to(message.position());
        }
        (asked.expire_after.is_some() || asked.max_backlog.is_some()) && cursor.sequence() >= message.sequence
    }

    /// Keeps to the subscriber's rate. `false` if no call is to start.
    async fn wait_for_turn(&mut self) -> bool {
        if let Some(rate) = self.post.settings.asked().rate {
            Box::pin(self.stop.run_until_cancelled(sleep_until(self.not_before))).await;
            // A timer that fires late is made up for, but time spent idle is not.
            let now = Instant::now();
            let began = self.not_before.max(now.checked_sub(limits::TIMER_SLACK).unwrap_or(now));
            self.not_before = began + Duration::from_secs_f64(1. / rate);
        }
        !self.stop.is_cancelled()
    }

    async fn call(&mut self, parcel: Parcel<'_>) -> Outcome {
        let outcome = self.courier.call(parcel).await;
        if self.post.settings.asked().every.is_some() {
            self.called_at = Instant::now();
        }
        outcome
    }

    /// Each dead letter gets one try, but for outages.
    async fn redrive(&mut self, position: Position) -> Result<(), Failure> {
        let failed = |outcome| Failure(position.sequence, Purpose::Redrive, outcome);
        let (feed, cursor) = (Arc::clone(&self.feed), self.post.cursor.clone());
        let (shelf, place) =
            (&feed.state.letters, dead_letters::Place::new(&feed.topic, self.post.settings.id, position));
        let Some(message) = shelf.message(place).await.map_err(|error| failed(Outcome::outage(error)))? else {
            cursor.forget_letter(position);
            return Ok(());
        };
        if !self.wait_for_turn().await {
            return Ok(());
        }
        let outcome = match self.is_owed(&message).await {
            Ok(false) if self.post.settings.filter.is_some() => {
                Outcome::new(Verdict::Refusal, "--filter leaves it out")
            }
            Ok(_) => self.call(Parcel::new(&message, Purpose::Redrive, 1)).await,
            Err(error) => error.into(),
        };
        let stored = match outcome.verdict {
            Verdict::Acknowledged => {
                cursor.succeed(position.sequence, &outcome);
                shelf.remove(place).await.map(|()| cursor.forget_letter(position))
            }
            Verdict::Refusal => {
                cursor.note(position.sequence, &outcome);
                shelf.amend(place, outcome.attempt(position.sequence)).await
            }
            _ => return Err(failed(outcome)),
        };
        cursor.end_redrive(position.sequence);
        stored.map_err(|error| failed(Outcome::outage(error)))
    }

    async fn beat(&mut self) -> Result<(), Failure> {
        let body =
            self.post.settings.profile.heartbeat.as_ref().map(|it| Heartbeat::stamp(&it.body)).unwrap_or_default();
        let message = Logged::new(0, Record::of_node(self.feed.topic.record.version, body));
        if !self.wait_for_turn().await {
            return Ok(());
        }
        let outcome = self.call(Parcel::new(&message, Purpose::Heartbeat, 1)).await;
        if !outcome.is_acknowledged() {
            return Err(Failure(
                0,
                Purpose::Heartbeat,
                Outcome { reason: format!("a heartbeat: {}", outcome.reason), ..outcome },
            ));
        }
        self.post.cursor.succeed(0, &outcome);
        Ok(())
    }

    /// Does what a failure calls for. `false` if the subscriber is now paused.
    async fn recover(&mut self, Failure(sequence, purpose, outcome): Failure) -> bool {
        let Post { settings, cursor, .. } = &self.post;
        let wait = match cursor.fail(sequence, purpose == Purpose::InTurn, &outcome, settings, wire::unique_number()) {
            // The next one is due soon enough, and a message must not wait behind it.
            Next::Wait(_) if purpose == Purpose::Heartbeat => return true,
            Next::Wait(wait) => wait,
            Next::Bury => dead_letters::bury(&self.feed, &self.post, sequence).await,
            Next::Pause => {
                self.feed.tell(
                    EventKind::SubscriberPaused,
                    &settings.name,
                    "is paused, because it answered 410 Gone",
                    |_| (),
                );
                return false;
            }
        };
        if !wait.is_zero() {
            tokio::select! {
                () = sleep(wait) => {}
                () = self.courier.newcomer() => {}
                () = self.stop.cancelled() => {}
            }
        }
        true
    }
}

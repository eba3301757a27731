//! What an owner does for the log itself: notices new messages, purges old ones, and recovers from a log that lost some.

use super::{Owner, roster::Roster};
use crate::log::{Content, Log, Tail};
use crate::{events, limits};
use async_nats::Subscriber;
use futures_util::StreamExt;
use soapbox_protocol::wire::{self, Position, Time};
use soapbox_protocol::{Error, ErrorCode};
use std::collections::HashMap;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

/// Passes on what other nodes say that they have appended.
pub(super) async fn hear(tail: &Tail, mut notices: Subscriber) {
    while let Some(notice) = notices.next().await {
        if let Ok((sequence, _)) = wire::unpack(&notice.payload) {
            tail.learn(sequence);
        }
    }
}

/// Looks at the topic and its log from time to time, until the topic is removed.
pub(super) async fn watch(owner: &Owner, nudged: &Notify) -> Result<(), Error> {
    let (feed, mut purged_at) = (&owner.feed, Instant::now());
    loop {
        let _ = timeout(limits::WATCH_INTERVAL, nudged.notified()).await;
        let topic = feed.state.topics.read(&feed.topic.name).await?;
        let Some(topic) = topic.filter(|topic| topic.record.id == feed.topic.record.id && !topic.record.removing)
        else {
            return Ok(());
        };
        let head = *feed.tail.head().borrow();
        let last = topic.log.extent().await?.last;
        if last < head {
            return Err(Error::new(ErrorCode::Unavailable, format!("the log has gone back from {head} to {last}")));
        }
        feed.tail.learn(last);
        // While JetStream itself is full, every topic gives up its replay window, but for the events that say so.
        let window = match feed.state.platform.require_room() {
            Ok(()) => topic.record.replay_window,
            Err(_) if events::is_theirs(&topic.name) => topic.record.replay_window.min(limits::EVENTS_WHEN_FULL),
            Err(_) => Duration::ZERO,
        };
        let tidy = async {
            if purged_at.elapsed() >= limits::PURGE_INTERVAL.min(window) {
                purged_at = Instant::now();
                owner.purge_older_than(window).await?;
                topic.log.remove_orphans().await?;
            }
            owner.keep_within_limit(&topic).await
        };
        if let Err(error) = tidy.await {
            tracing::warn!(%error, "cannot purge the log");
        }
    }
}

/// Moves back each cursor whose message the log has lost, as after a power cut, so that it passes over nothing that
/// has been stored since at the same sequences.
pub(super) async fn rewind_lost_cursors(log: &Log, roster: &mut Roster) -> Result<(), Error> {
    let extent = log.extent().await?;
    if roster.floor().sequence > extent.last {
        roster.set_floor(Position { sequence: extent.first - 1, time: Time::default() }).await?;
    }
    let mut verdicts = HashMap::new();
    for (name, member) in &roster.members {
        let position = member.post.cursor.progress().position;
        let key = (position.sequence, position.time);
        let verdict = match verdicts.get(&key) {
            Some(verdict) => *verdict,
            None => true_place(log, position).await?,
        };
        verdicts.insert(key, verdict);
        if let Some(earlier) = verdict {
            let (from, to) = (position.sequence, earlier.sequence);
            tracing::warn!(subscriber = %name, from, to, "the log has lost messages, so a cursor moves back");
            member.post.cursor.rewind(earlier);
        }
    }
    Ok(())
}

/// Where a cursor belongs, if not where it is.
async fn true_place(log: &Log, cursor: Position) -> Result<Option<Position>, Error> {
    let mut extent = log.extent().await?;
    if cursor.sequence < extent.first {
        return Ok(None);
    }
    let known_time = cursor.time.known().is_some();
    if cursor.sequence <= extent.last {
        let message = log.message(cursor.sequence).await?;
        if !known_time || message.record.content == Content::Gone || message.position() == cursor {
            return Ok(None);
        }
        extent.last = cursor.sequence - 1;
    }
    // With no time to go by, that is the start of the log: repeats are harmless, and gaps are not.
    let sequence = log.last_received_by(cursor.time, extent).await?;
    let time = if sequence < extent.first { Time::default() } else { log.message(sequence).await?.record.received };
    Ok(Some(Position { sequence, time }))
}

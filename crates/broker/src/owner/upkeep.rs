//! What an owner does for the log itself: notices new messages, purges old ones, and recovers from a log that lost some.

use super::{Owner, roster::Roster};
use crate::limits;
use crate::log::{Content, Log, Tail};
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
        if purged_at.elapsed() >= limits::PURGE_INTERVAL.min(topic.record.replay_window) {
            purged_at = Instant::now();
            if let Err(error) = purge(owner, topic.record.replay_window).await {
                tracing::warn!(%error, "cannot purge the log");
            }
        }
    }
}

/// Drops the messages that every subscriber has and that are older than `window`.
async fn purge(owner: &Owner, window: Duration) -> Result<(), Error> {
    let log = &owner.feed.topic.log;
    let extent = log.extent().await?;
    let expired = log.last_received_by(Time::now().minus(window), extent).await?;
    if expired >= extent.first {
        let mut roster = owner.roster.lock().await;
        let floor = roster.store_cursors().await?.map_or(expired, |least| least.min(expired));
        if floor >= extent.first {
            roster.set_floor(floor).await?;
            log.purge(floor).await?;
        }
    }
    log.remove_orphans().await
}

/// Moves back each cursor whose message the log has lost, as after a power cut, so that it passes over nothing that
/// has been stored since at the same sequences.
pub(super) async fn rewind_lost_cursors(log: &Log, roster: &Roster) -> Result<(), Error> {
    let mut verdicts = HashMap::new();
    for (name, member) in &roster.members {
        let position = member.cursor.progress().position;
        let key = (position.sequence, position.time);
        let verdict = match verdicts.get(&key) {
            Some(verdict) => *verdict,
            None => true_place(log, position).await?,
        };
        verdicts.insert(key, verdict);
        if let Some(earlier) = verdict {
            let (from, to) = (position.sequence, earlier.sequence);
            tracing::warn!(subscriber = %name, from, to, "the log has lost messages, so a cursor moves back");
            member.cursor.rewind(earlier);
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

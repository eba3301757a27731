//! How long messages stay: in the log, by its window and its size, and in the backlog of a subscriber that bounds its own.

use super::{MakeRoom, Owner};
use crate::delivery::{Command, Post};
use crate::{events, limits, topics::Topic};
use soapbox_protocol::broker::{Event, EventKind};
use soapbox_protocol::wire::{Position, Time};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::time::Duration;
use tokio::time::Instant;

/// What the operator has been told of the topic's size.
#[derive(Debug, Default)]
pub(super) struct Alarms {
    pub(super) is_filling: bool,
    full_at: Option<Instant>,
}

impl Owner {
    /// Drops the messages that every subscriber has and that are older than `window`.
    pub(super) async fn purge_older_than(&self, window: Duration) -> Result<(), Error> {
        let (log, _purging) = (&self.feed.topic.log, self.retention.lock().await);
        self.purge_settled(log.last_received_by(Time::now().minus(window), log.extent().await?).await?).await.map(drop)
    }

    /// Warns of a topic that is near its limit, and then gives up its replay window.
    pub(super) async fn keep_within_limit(&self, topic: &Topic) -> Result<(), Error> {
        let mut alarms = self.retention.lock().await;
        let Some(most) = topic.record.max_size else {
            alarms.is_filling = false;
            return Ok(());
        };
        let size = topic.size().await?;
        self.warn_of(size, most, &mut alarms).await;
        if size >= share(most, limits::CROWDED) {
            self.shrink_to(topic, share(most, limits::RELIEVED)).await?;
        }
        Ok(())
    }

    /// Gives back the topic's size, which then leaves room for the bytes asked for.
    pub(super) async fn make_room(&self, _: Name, request: MakeRoom) -> Result<u64, Error> {
        let topic = self.feed.state.topics.recent(&request.topic).await?;
        let (mut alarms, most) = (self.retention.lock().await, topic.record.max_size.unwrap_or(u64::MAX));
        let size = topic.size().await?;
        if size.saturating_add(request.bytes) <= most {
            return Ok(size);
        }
        self.warn_of(size + request.bytes, most, &mut alarms).await;
        let size =
            self.shrink_to(&topic, share(most, limits::RELIEVED).min(most.saturating_sub(request.bytes))).await?;
        if size + request.bytes <= most {
            return Ok(size);
        }
        let (name, holder) = (&topic.name, self.holder().await);
        let why = holder.as_ref().map_or("Raise --max-size".to_owned(), |(holder, pending)| {
            format!("{holder} has {pending} messages pending. Mend it, give it --max-backlog or --expire-after, or raise --max-size")
        });
        let text = format!("{name} is full, with {size} of {most} bytes. {why}");
        if alarms.full_at.is_none_or(|at| at.elapsed() >= limits::EVENT_INTERVAL) {
            alarms.full_at = Some(Instant::now());
            self.tell_of_size(EventKind::TopicFull, text.clone(), holder);
        }
        Err(Error::new(ErrorCode::Full, text))
    }

    async fn warn_of(&self, size: u64, most: u64, alarms: &mut Alarms) {
        if size < share(most, limits::ROOMY) {
            alarms.is_filling = false;
        } else if size >= share(most, limits::FILLING) && !std::mem::replace(&mut alarms.is_filling, true) {
            let holder = self.holder().await;
            let behind = holder
                .as_ref()
                .map(|(holder, pending)| format!(". Furthest behind is {holder}, with {pending} messages pending"));
            let text = format!(
                "{} is filling, with {size} of {most} bytes{}",
                self.feed.topic.name,
                behind.unwrap_or_default()
            );
            self.tell_of_size(EventKind::TopicFilling, text, holder);
        }
    }

    fn tell_of_size(&self, kind: EventKind, text: String, holder: Option<(Name, u64)>) {
        let mut event = Event::now(kind, text);
        event.subscriber = holder.map(|(name, _)| name);
        events::tell(&self.feed.state, &self.feed.topic.name, event);
    }

    /// The subscriber that is furthest behind, and by how much.
    async fn holder(&self) -> Option<(Name, u64)> {
        let (roster, head) = (self.roster.lock().await, *self.feed.tail.head().borrow());
        let pending =
            roster.members.iter().map(|(name, member)| (name, head.saturating_sub(member.post.cursor.sequence())));
        pending
            .filter(|(_, pending)| *pending > 0)
            .max_by_key(|(_, pending)| *pending)
            .map(|(name, pending)| (name.clone(), pending))
    }

    /// Drops the oldest messages that nobody is owed, until the topic takes `goal` bytes. Gives back what it takes.
    async fn shrink_to(&self, topic: &Topic, goal: u64) -> Result<u64, Error> {
        loop {
            let (extent, size) = tokio::try_join!(topic.log.extent(), topic.size())?;
            // Messages differ in size, so this is a guess, and is made again.
            let count = (extent.messages as f64 * size.saturating_sub(goal) as f64 / size.max(1) as f64).ceil() as u64;
            if count == 0 || !self.purge_settled(extent.first - 1 + count).await? {
                return Ok(size);
            }
        }
    }

    /// Purges up to `through`, but nothing that is owed. `false` if that leaves nothing to purge.
    async fn purge_settled(&self, through: u64) -> Result<bool, Error> {
        let log = &self.feed.topic.log;
        let extent = log.extent().await?;
        if through < extent.first {
            return Ok(false);
        }
        let floor = {
            let mut roster = self.roster.lock().await;
            let floor = roster.store_cursors().await?.unwrap_or(u64::MAX).min(through).min(extent.last);
            if floor < extent.first {
                return Ok(false);
            }
            if floor > roster.floor().sequence {
                let position = self.position(floor, &roster).await?;
                roster.set_floor(position).await?;
            }
            floor
        };
        log.purge(floor).await.map(|()| true)
    }

    /// Applies each subscriber's `--expire-after` and `--max-backlog`, whether or not it can be called.
    pub(super) async fn keep_backlogs_short(&self) {
        loop {
            tokio::time::sleep(limits::SWEEP_INTERVAL).await;
            let is_bounded = |post: &&Post| {
                post.settings.asked().expire_after.is_some() || post.settings.asked().max_backlog.is_some()
            };
            let posts: Vec<_> = self
                .roster
                .lock()
                .await
                .members
                .values()
                .map(|member| &member.post)
                .filter(is_bounded)
                .cloned()
                .collect();
            for post in posts {
                if let Err(error) = self.shorten_backlog(&post).await {
                    tracing::debug!(%error, subscriber = %post.settings.name, "cannot shorten a backlog");
                }
            }
        }
    }

    pub(super) async fn shorten_backlog(&self, Post { settings, cursor, .. }: &Post) -> Result<(), Error> {
        let (log, asked, head) = (&self.feed.topic.log, settings.asked(), *self.feed.tail.head().borrow());
        let done = cursor.sequence();
        let mut through = done.max(asked.max_backlog.map_or(0, |most| head.saturating_sub(most)));
        if let Some(cutoff) = asked.expire_after.map(|age| Time::now().minus(age))
            && through < head
            && log.message(through + 1).await?.record.received <= cutoff
        {
            let rest = crate::log::Extent { first: through + 1, last: head, messages: 0, bytes: 0 };
            through = log.last_received_by(cutoff, rest).await?;
        }
        if through > done {
            cursor.skip_to(Position { sequence: through, time: log.message(through).await?.record.received });
            self.feed.tell_frames(Command::Skipped(settings.name.clone())).await?;
        }
        Ok(())
    }
}

fn share(bytes: u64, part: f64) -> u64 {
    (bytes as f64 * part) as u64
}

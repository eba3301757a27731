//! Looks over a topic's subscribers twice a second, for the node's metrics, the topic's activity and the events.
//!
//! Delivery itself only moves cursors, and so pays nothing for being watched.

use super::roster::{Member, Roster};
use super::{Owner, status::health};
use crate::delivery::{Feed, Progress};
use crate::{limits, lock, meters::by_topic};
use soapbox_protocol::broker::{Activity, EventKind, GetActivity, Health};
use soapbox_protocol::{Error, Name};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use tokio::time::Instant;

/// What has been counted and reported of one subscriber.
#[derive(Debug)]
pub(super) struct Told {
    acknowledged: u64,
    skipped: u64,
    unreported_skips: u64,
    skips_reported_at: Option<Instant>,
}

impl Told {
    pub(super) fn of(progress: &Progress) -> Self {
        Self {
            acknowledged: progress.acknowledged,
            skipped: progress.skipped,
            unreported_skips: 0,
            skips_reported_at: None,
        }
    }
}

pub(super) struct Watchman {
    feed: Arc<Feed>,
    /// At each recent round: the head of the log, and the acknowledgements so far.
    rounds: Mutex<VecDeque<(Instant, u64, u64)>>,
}

impl Watchman {
    pub(super) fn new(feed: Arc<Feed>) -> Self {
        let first = (Instant::now(), *feed.tail.head().borrow(), 0);
        Self { feed, rounds: Mutex::new([first].into()) }
    }

    pub(super) fn make_round(&self, roster: &mut Roster) {
        let (feed, now, head) = (&self.feed, Instant::now(), *self.feed.tail.head().borrow());
        let (mut activity, mut delivered, mut failed, mut skipped) = (Activity::new(feed.topic.name.clone()), 0, 0, 0);
        for (name, Member { post, told, .. }) in &mut roster.members {
            let progress = post.cursor.progress();
            let newly_skipped = progress.skipped.saturating_sub(std::mem::replace(&mut told.skipped, progress.skipped));
            delivered += progress.acknowledged - std::mem::replace(&mut told.acknowledged, progress.acknowledged);
            (failed, skipped) = (failed + post.cursor.take_failed_calls(), skipped + newly_skipped);
            told.unreported_skips += newly_skipped;
            if let Some(alarmed) = self.report(name, &progress, told) {
                post.cursor.set_alarmed(alarmed);
            }
            let pending = head.saturating_sub(progress.position.sequence);
            if pending > activity.backlog {
                (activity.backlog, activity.furthest_behind) = (pending, Some(name.clone()));
            }
            activity.failing += u64::from(health(&progress) == Health::Failing);
            activity.paused += u64::from(health(&progress) == Health::Paused);
            (activity.subscribers, activity.dead_letters) =
                (activity.subscribers + 1, activity.dead_letters + post.cursor.count_letters());
        }
        let (meters, topic) = (&feed.state.meters, by_topic(&feed.topic.name));
        for (counter, count) in
            [(&meters.deliveries, delivered), (&meters.failed_calls, failed), (&meters.skipped, skipped)]
        {
            counter.add(count, &topic);
        }
        let mut rounds = lock(&self.rounds);
        let total = rounds.back().map_or(0, |(.., total)| *total) + delivered;
        if let Some((then, old_head, old_total)) = rounds.front() {
            let seconds = (now - *then).max(limits::CURSOR_INTERVAL).as_secs_f64();
            activity.published_per_second = head.saturating_sub(*old_head) as f64 / seconds;
            activity.delivered_per_second = (total - old_total) as f64 / seconds;
        }
        rounds.retain(|(then, ..)| now - *then < limits::RATE_WINDOW);
        rounds.push_back((now, head, total));
        lock(&meters.activities).insert(feed.topic.name.clone(), activity);
    }

    /// Gives back whether the operator now takes the subscriber to be failing, if that has changed.
    fn report(&self, name: &Name, progress: &Progress, told: &mut Told) -> Option<bool> {
        if told.unreported_skips > 0 && told.skips_reported_at.is_none_or(|at| at.elapsed() >= limits::EVENT_INTERVAL) {
            let count = std::mem::take(&mut told.unreported_skips);
            told.skips_reported_at = Some(Instant::now());
            self.feed.tell(EventKind::MessagesSkipped, name, &format!("has skipped messages: {count}"), |event| {
                event.count = Some(count)
            });
        }
        if !progress.alarmed && progress.outages() >= limits::OUTAGES_TOLD {
            let what = format!("is failing: {}", progress.last_error.as_deref().unwrap_or_default());
            self.feed.tell(EventKind::SubscriberFailing, name, &what, |event| {
                event.sequence = Some(progress.position.sequence + 1)
            });
            return Some(true);
        }
        let has_recovered = progress.alarmed && progress.acknowledged_at > progress.failed_at;
        has_recovered
            .then(|| self.feed.tell(EventKind::SubscriberRecovered, name, "has recovered", |_| ()))
            .map(|()| false)
    }
}

impl Drop for Watchman {
    fn drop(&mut self) {
        lock(&self.feed.state.meters.activities).remove(&self.feed.topic.name);
    }
}

impl Owner {
    pub(super) async fn activity(&self, _: Name, request: GetActivity) -> Result<Activity, Error> {
        self.last_sequence().await?;
        self.watchman.make_round(&mut *self.roster.lock().await);
        let known = lock(&self.feed.state.meters.activities).get(&request.topic).cloned();
        let mut activity = known.unwrap_or_else(|| Activity::new(request.topic));
        activity.filling = self.retention.lock().await.is_filling;
        Ok(activity)
    }
}

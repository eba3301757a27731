//! A site's spell on one group's link: announcing itself, hearing the others, and reading its edges' feeds.
//!
//! Nothing that it knows of other sites is stored. So no checkpoint can outlive the data that it stands for, whatever
//! is restored or lost on either side; a new session compares stamps, and fetches only what differs.

use super::Shape;
use super::answers::Answers;
use super::link::{End, Incoming, Link, Message, shown};
use super::pull::{self, Take};
use super::roll::{Beacon, Roll, SessionId};
use crate::catalog::{Catalog, Membership, Replica};
use crate::limits;
use futures_util::stream::{FuturesUnordered, Stream, StreamExt};
use parking_lot::Mutex;
use soapbox_protocol::Error;
use soapbox_protocol::registry::GroupStatus;
use std::collections::{HashMap, HashSet};
use std::{sync::Arc, time::Instant};
use tokio::sync::Notify;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_util::sync::CancellationToken;

pub(super) struct Session {
    pub(super) replica: Replica,
    pub(super) end: Arc<End>,
    pub(super) roll: Mutex<Roll>,
    /// Held while large files are on their way, so that only one record's are in memory.
    pub(super) large_files: tokio::sync::Mutex<()>,
    membership: Membership,
    answers: Answers,
    /// Woken when another site's feed may have more.
    news: Notify,
    /// Since when it has been on the link, or why it is not.
    connected: Mutex<Result<Instant, String>>,
    /// Why the last reading of a feed failed, if it did, and when.
    setback: Mutex<Option<(String, Instant)>>,
}

impl Session {
    pub(super) fn new(catalog: &Catalog, membership: Membership, shape: Shape) -> Self {
        Self {
            replica: catalog.replica(&membership),
            end: End::new(&membership.invite.key),
            roll: Roll::new(membership.site.clone(), shape).into(),
            large_files: Default::default(),
            membership,
            answers: Answers::default(),
            news: Notify::new(),
            connected: Err("the link is being dialled".to_owned()).into(),
            setback: None.into(),
        }
    }

    /// Stays on the link, through any outage, until `over`.
    pub(super) async fn run(&self, over: &CancellationToken) {
        let (group, url) = (&self.membership.invite.group, &self.membership.invite.link);
        while let Some(dialled) = over.run_until_cancelled(Link::dial(url, Arc::clone(&self.end))).await {
            let why = match dialled {
                Ok((link, incoming)) => {
                    tracing::info!(%group, link = shown(url), "on the link");
                    *self.connected.lock() = Ok(Instant::now());
                    tokio::select! {
                        () = self.listen(&link, incoming) => {}
                        () = self.announce(&link) => {}
                        () = self.read_feeds(&link) => {}
                        () = over.cancelled() => {
                            let goodbye = link.send(None, &Message::Goodbye, &[]);
                            let _ = tokio::time::timeout(limits::LEAVE_TIMEOUT, goodbye).await;
                            return link.flush().await;
                        }
                    }
                    format!("the link {} has broken", shown(url))
                }
                Err(error) => error.message,
            };
            if std::mem::replace(&mut *self.connected.lock(), Err(why.clone())).as_ref() != Err(&why) {
                tracing::warn!(%group, ?why, "off the link; changes wait here until it is back");
            }
            over.run_until_cancelled(sleep(limits::BEACON_INTERVAL)).await;
        }
    }

    fn beacon(&self) -> Result<Beacon, Error> {
        // Taken first, so that the rest is at least as new as what these checkpoints say that we have read.
        let read = self.roll.lock().edges(Instant::now());
        let (head, edits, leaving) = self.replica.progress()?;
        Ok(Beacon { site: self.membership.site.clone(), head, edits, read, leaving })
    }

    async fn send_beacon(&self, link: &Link, to: Option<SessionId>) -> Result<(), Error> {
        link.send(to, &Message::Beacon(self.beacon()?), &[]).await
    }

    async fn announce(&self, link: &Link) {
        let (mut changes, mut ticks, mut told) = (self.replica.changes(), interval(limits::BEACON_INTERVAL), 0);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let hearers = tokio::select! {
                _ = ticks.tick() => vec![None],
                Ok(()) = changes.changed() => {
                    let Ok((head, ..)) = self.replica.progress() else { continue };
                    let edges = self.roll.lock().edges(Instant::now());
                    let is_news = std::mem::replace(&mut told, head) != head;
                    edges.into_iter().filter(|_| is_news).map(|(session, _)| Some(session)).collect()
                }
            };
            for to in hearers {
                if let Err(error) = self.send_beacon(link, to).await {
                    tracing::debug!(?error.message, "could not announce this site");
                }
            }
            self.answers.forget_idle_files();
        }
    }

    async fn listen(&self, link: &Link, incoming: impl Stream<Item = Incoming>) {
        let hear = |incoming| async move {
            if let Err(error) = self.hear(link, incoming).await {
                tracing::debug!(?error.message, "could not answer a site");
            }
        };
        incoming.for_each_concurrent(limits::LINK_ANSWERS, hear).await;
    }

    async fn hear(&self, link: &Link, Incoming { opened, message }: Incoming) -> Result<(), Error> {
        let from = opened.from;
        match message {
            Message::Knock => {
                let mut taken = self.replica.sites()?;
                taken.extend(self.roll.lock().live(Instant::now()).iter().map(|site| site.name.clone()));
                link.send(Some(from), &Message::Welcome(taken), &[]).await?;
            }
            Message::Beacon(_) if !opened.is_fresh => link.send(Some(from), &Message::Hello, &[]).await?,
            _ if !opened.is_fresh => {}
            Message::Hello => self.send_beacon(link, Some(from)).await?,
            Message::Beacon(beacon) => {
                let is_new = self.roll.lock().hear(from, opened.counter, beacon, Instant::now());
                self.news.notify_one();
                if is_new {
                    self.send_beacon(link, Some(from)).await?;
                }
            }
            Message::Goodbye => self.roll.lock().hear_goodbye(from),
            Message::Ask(id, question) => {
                let (answer, bytes) = self.answers.answer(&self.replica, question).await?;
                link.send(Some(from), &Message::Answer(id, answer), &bytes).await?;
            }
            Message::Answer(id, answer) => link.hand_to_asker(id, answer, opened.body),
            Message::Welcome(_) => {}
        }
        Ok(())
    }

    /// Each edge goes at its own pace, so that a slow site holds up no other.
    async fn read_feeds(&self, link: &Link) {
        let (mut busy, mut overtaken, mut reading) = (HashSet::new(), HashMap::new(), FuturesUnordered::new());
        loop {
            let unread = self.roll.lock().unread(Instant::now());
            for (session, checkpoint) in unread.into_iter().filter(|(session, _)| busy.insert(*session)) {
                let mut ahead = checkpoint.max(overtaken.remove(&session).unwrap_or_default());
                reading.push(async move {
                    let outcome = tokio::select! {
                        outcome = pull::stretch(self, link, session, checkpoint, Take::All) => outcome,
                        never = pull::overtake(self, link, session, &mut ahead) => match never {},
                    };
                    self.note(outcome.as_ref().err());
                    match outcome {
                        Ok(until) if until > checkpoint => self.roll.lock().advance(session, until),
                        _ => sleep(limits::BEACON_INTERVAL).await,
                    }
                    (session, ahead)
                });
            }
            tokio::select! {
                Some((session, ahead)) = reading.next() => {
                    busy.remove(&session);
                    overtaken.insert(session, ahead);
                }
                () = self.news.notified() => {}
            }
        }
    }

    fn note(&self, failure: Option<&Error>) {
        let setback = failure.map(|error| (format!("could not take another site's changes: {error}"), Instant::now()));
        let earlier = std::mem::replace(&mut *self.setback.lock(), setback.clone());
        if let (None, Some((why, _))) = (earlier, setback) {
            tracing::warn!(group = %self.membership.invite.group, ?why, "trying again");
        }
    }

    pub(super) fn status(&self) -> Result<GroupStatus, Error> {
        let (mut status, (head, edits, _)) = (self.replica.status()?, self.replica.progress()?);
        let (roll, now, connected) = (self.roll.lock(), Instant::now(), self.connected.lock().clone());
        status.sites = roll.live(now).iter().map(|site| site.name.clone()).collect();
        status.absent.retain(|site| !status.sites.contains(site));
        (status.subgroups, status.lag) = (roll.subgroups(now), roll.lag(&edits, now));
        status.connected = connected.is_ok();
        status.connected_for = connected.as_ref().map(Instant::elapsed).unwrap_or_default();
        status.handed_over = roll.has_handed_over(self.end.session, head, now);
        let setback = self.setback.lock().clone().filter(|(_, at)| at.elapsed() < limits::SETBACK_SHOWN);
        status.trouble = status.trouble.or(connected.err()).or(setback.map(|(why, _)| why));
        status.dropped = self.end.dropped.lock().clone();
        Ok(status)
    }
}

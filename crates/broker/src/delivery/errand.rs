//! One message to the subscriber SDK, in a session of its own.
//!
//! That is how it gets whatever the topic's shared frames cannot carry: filtered, edited or paced messages, dead
//! letters and tests. No other session of the subscriber is open meanwhile.

use super::courier::Parcel;
use super::outcome::Outcome;
use super::{Feed, Instance, Post, Settings, pages};
use crate::log::Content;
use crate::{limits, render::render};
use async_nats::Subscriber;
use bytes::Bytes;
use futures_util::StreamExt;
use soapbox_protocol::wire::chunks::{self, unavailable};
use soapbox_protocol::wire::frame::{self, Body, Frame, Report, Signal, Span, State};
use soapbox_protocol::wire::{self, headers};
use soapbox_protocol::{Error, broker::Format};
use std::sync::Arc;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

pub(super) struct Errands {
    feed: Arc<Feed>,
    settings: Arc<Settings>,
    /// Whom to call. The others stand by.
    instance: Option<Instance>,
    attached: watch::Receiver<Option<Instance>>,
    reports: Subscriber,
    /// Where NATS says that a frame found nobody.
    misses: (String, Subscriber),
}

impl Errands {
    pub(super) async fn open(feed: &Arc<Feed>, post: &Post) -> Result<Self, Error> {
        let (nats, prefix, name) = (feed.state.platform.nats(), feed.state.platform.prefix(), &post.settings.name);
        let reports = nats.subscribe(prefix.report(name, &feed.topic.name, "*")).await.map_err(unavailable)?;
        let subject = format!("{}.{}", prefix.push_reply(name), wire::unique_token());
        let misses = nats.subscribe(format!("{subject}.*")).await.map_err(unavailable)?;
        let (attached, instance) = (post.instance.subscribe(), *post.instance.borrow());
        let (feed, settings) = (Arc::clone(feed), Arc::clone(&post.settings));
        Ok(Self { feed, settings, instance, attached, reports, misses: (subject, misses) })
    }

    /// Waits until an instance attaches that is not the one being called, and takes that.
    pub(super) async fn newcomer(&mut self) {
        while self.attached.changed().await.is_ok() {
            let attached = *self.attached.borrow_and_update();
            if attached.is_some_and(|it| Some(it.id) != self.instance.map(|known| known.id)) {
                return self.instance = attached;
            }
        }
        std::future::pending().await
    }

    /// Gives back the body that was sent too.
    pub(super) async fn run(&mut self, parcel: Parcel<'_>) -> Result<(Outcome, Bytes), Error> {
        // The instance that is known may have gone since, and then another is asked for.
        for _ in 0..2 {
            let Some(instance) = self.find().await? else { break };
            let (span, page, body) = self.page(parcel, instance).await?;
            match self.hand_over(instance, (span, page), parcel.attempt).await? {
                Some(outcome) => return Ok((outcome, body)),
                None => self.instance = None,
            }
        }
        Ok((Outcome::outage(NOBODY), Bytes::new()))
    }

    async fn find(&mut self) -> Result<Option<Instance>, Error> {
        if self.instance.is_none() {
            self.attached.mark_unchanged();
            super::frames::call_roll(&self.feed, &self.settings.name).await?;
            let _ = timeout(limits::ROLL_CALL_WAIT, self.newcomer()).await;
        }
        Ok(self.instance)
    }

    async fn page(&self, parcel: Parcel<'_>, instance: Instance) -> Result<(Span, Bytes, Bytes), Error> {
        let (feed, message) = (&self.feed, parcel.message);
        let (mut shape, room) = (instance.shape(&self.settings), chunks::size(feed.state.platform.nats()));
        // A test is in no log, so it could not be fetched.
        shape.pull_above = shape.pull_above.filter(|_| message.sequence > 0);
        let body = match &message.record.content {
            Content::Inline(xml) if shape.takes(xml.len()) && xml.len() <= room / 2 => {
                let format = if shape.format == Format::Json { Format::Json } else { Format::Xml };
                Some(render(&feed.state, &feed.topic, message, format.into()).await?)
            }
            _ => None,
        };
        let mut entry = pages::entry(message, body.as_deref().and_then(|body| str::from_utf8(body).ok()), shape, room);
        if entry.body == Body::Skip {
            entry.body = Body::Refused("its body is no longer kept");
        }
        entry.position.sequence = message.sequence.max(1);
        entry.attributes.retain(|(name, _)| *name != headers::TRACEPARENT);
        entry.attributes.extend(parcel.traceparent.map(|value| (headers::TRACEPARENT, value)));
        entry.attributes.extend(parcel.mark().map(|name| (name, "true")));
        let span = Span { after: entry.position.sequence - 1, through: entry.position.sequence };
        Ok((span, frame::compress(&wire::pack(&entry), false), body.clone().unwrap_or_default()))
    }

    /// `None` if the instance is gone and has not begun on the message.
    async fn hand_over(
        &mut self,
        instance: Instance,
        (span, page): (Span, Bytes),
        attempt: u32,
    ) -> Result<Option<Outcome>, Error> {
        let (platform, session, limit) = (&self.feed.state.platform, wire::unique_number(), self.settings.timeout);
        let subject = platform.prefix().frames(&self.settings.name, &self.feed.topic.name, instance.id);
        let reply = format!("{}.{session}", self.misses.0);
        let send = |signal| {
            let page = if matches!(signal, Signal::Page { .. }) { page.clone() } else { Bytes::new() };
            let sent =
                platform.nats().publish_with_reply(subject.clone(), reply.clone(), Frame { signal, page }.encode());
            async { sent.await.map_err(unavailable) }
        };
        send(Signal::Open { session, after: span.after, attempt }).await?;
        send(Signal::Page { session: Some(session), span }).await?;
        let (mut heard_at, mut asked_at) = (Instant::now(), Instant::now());
        loop {
            tokio::select! {
                biased;
                Some(message) = self.reports.next() => {
                    let report = wire::unpack::<Report>(&message.payload).ok().map(|(report, _)| report);
                    let Some(report) = report.filter(|report| report.session == session) else { continue };
                    match report.state {
                        _ if report.done.sequence >= span.through => return Ok(Some(Outcome::acknowledged())),
                        State::Failed { refused, reason } => return Ok(Some(Outcome::of_handler(refused, &reason))),
                        State::Ended | State::Unknown => return Ok(None),
                        State::Missing => send(Signal::Page { session: Some(session), span }).await?,
                        State::Running => {}
                    }
                    heard_at = Instant::now();
                }
                Some(miss) = self.misses.1.next() => if *miss.subject == reply { return Ok(None) },
                () = sleep_until(heard_at + limit) => {
                    send(Signal::Halt { session }).await?;
                    self.instance = None;
                    return Ok(Some(Outcome::outage(format!("no word from the instance within {limit:?}"))));
                }
                () = sleep_until(asked_at + limits::PROBE_INTERVAL.min(limit / 3)) => {
                    asked_at = Instant::now();
                    send(Signal::Probe { session, sent: span.through, channel: None }).await?;
                }
            }
        }
    }
}

pub(super) const NOBODY: &str = "no instance of the subscriber SDK is attached";

//! Carries frames to the [`Receiver`] and its reports back, and attaches whenever the broker may not know of us.

use crate::{Error, limits};
use async_nats::Subscriber;
use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use soapbox_protocol::wire::frame::{Frame, Report, State};
use soapbox_protocol::wire::{self, chunks::unavailable, receiver::Receiver};
use soapbox_protocol::{Client, broker::Attach};
use tokio::time::{Instant, Interval, MissedTickBehavior};

pub(crate) struct Link {
    client: Client,
    attach: Attach,
    pub(crate) receiver: Receiver,
    own: Subscriber,
    roll_calls: Subscriber,
    shared: Option<(u64, Subscriber)>,
    /// Whether a frame has come on that subscription.
    hears_shared: bool,
    attaching: Option<BoxFuture<'static, Result<(), Error>>>,
    /// A roll call came during an attach, which the broker may have answered before it began to ask.
    called_again: bool,
    silence: Interval,
    heard: bool,
    last_report: Option<Report>,
    pub(crate) reported_at: Instant,
}

/// Something that the link must act on.
pub(crate) enum Event {
    Own(async_nats::Message),
    Shared(async_nats::Message),
    RollCall,
    Attached(Result<(), Error>),
    SilenceCheck,
    TurnedAway(Error),
    Closed,
}

impl Link {
    pub(crate) async fn open(client: Client, attach: Attach) -> Result<Self, Error> {
        let (nats, user, topic) = (client.nats(), client.user(), &attach.topic);
        let own = nats.subscribe(client.prefix().frames(user, topic, attach.instance)).await.map_err(unavailable)?;
        let roll_calls = nats.subscribe(client.prefix().roll_call(user, topic)).await.map_err(unavailable)?;
        let mut silence = tokio::time::interval_at(Instant::now() + limits::SILENCE, limits::SILENCE);
        silence.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut link = Self {
            receiver: Receiver::new(attach.instance),
            client,
            attach,
            own,
            roll_calls,
            shared: None,
            hears_shared: false,
            attaching: None,
            called_again: false,
            silence,
            heard: false,
            last_report: None,
            reported_at: Instant::now(),
        };
        link.begin_attaching();
        Ok(link)
    }

    /// Waits for the next event. Nothing is lost if this is cancelled.
    pub(crate) async fn event(&mut self) -> Event {
        let shared = async { self.shared.as_mut()?.1.next().await };
        let attached = async { Some(self.attaching.as_mut()?.await) };
        tokio::select! {
            biased;
            Some(frame) = shared => Event::Shared(frame),
            frame = self.own.next() => frame.map_or(Event::Closed, Event::Own),
            Some(_) = self.roll_calls.next() => Event::RollCall,
            Some(outcome) = attached => Event::Attached(outcome),
            _ = self.silence.tick() => Event::SilenceCheck,
            refusal = self.client.turned_away() => Event::TurnedAway(refusal),
        }
    }

    /// Acts on an event. An error means that the subscription cannot go on.
    pub(crate) async fn act(&mut self, event: Event) -> Result<(), Error> {
        match event {
            Event::Shared(frame) => {
                self.hears_shared = true;
                self.accept(&frame).await?;
            }
            Event::Own(frame) => {
                // A probe counts on every shared frame that was sent before it having been seen.
                while let Some(earlier) = self.waiting_shared_frame() {
                    self.hears_shared = true;
                    self.accept(&earlier).await?;
                }
                self.accept(&frame).await?;
            }
            Event::RollCall if self.attaching.is_some() => self.called_again = true,
            Event::RollCall => self.begin_attaching(),
            Event::SilenceCheck => {
                if !std::mem::take(&mut self.heard) && self.attaching.is_none() {
                    self.begin_attaching();
                }
            }
            Event::Attached(outcome) => {
                self.attaching = None;
                outcome?;
                if std::mem::take(&mut self.called_again) {
                    self.begin_attaching();
                }
            }
            Event::TurnedAway(refusal) => return Err(refusal),
            Event::Closed => return Err(unavailable("the connection is closed")),
        }
        Ok(())
    }

    /// Acts on the events that are waiting already.
    pub(crate) async fn catch_up(&mut self) -> Result<(), Error> {
        while let Some(event) = tokio::task::unconstrained(self.event()).now_or_never() {
            self.act(event).await?;
        }
        Ok(())
    }

    /// Tells the broker where we stand, if that is news.
    pub(crate) async fn report(&mut self) -> Result<(), Error> {
        self.reported_at = Instant::now();
        let report = self.receiver.report();
        if self.last_report.as_ref() == Some(&report) {
            return Ok(());
        }
        self.follow_channel().await?;
        self.send(report).await
    }

    /// Stops listening and says so, so that a standby is called at once.
    pub(crate) async fn close(mut self) {
        self.receiver.halt();
        let farewell = async {
            self.roll_calls.unsubscribe().await.map_err(unavailable)?;
            self.own.unsubscribe().await.map_err(unavailable)?;
            self.report().await?;
            self.client.nats().flush().await.map_err(unavailable)
        };
        if !matches!(tokio::time::timeout(limits::FAREWELL_TIMEOUT, farewell).await, Ok(Ok(()))) {
            tracing::warn!("NATS is unavailable, so the last messages may be delivered again");
        }
    }

    fn waiting_shared_frame(&mut self) -> Option<async_nats::Message> {
        tokio::task::unconstrained(self.shared.as_mut()?.1.next()).now_or_never()?
    }

    async fn accept(&mut self, message: &async_nats::Message) -> Result<(), Error> {
        self.heard = true;
        let Ok(frame) = Frame::decode(&message.payload) else {
            tracing::debug!("ignored a frame of an unknown kind");
            return Ok(());
        };
        let answer = self.receiver.accept(frame);
        if !self.hears_shared && answer.as_ref().is_some_and(|report| report.state == State::Missing) {
            // NATS refuses a subscription in silence, and may have been given the permission since.
            self.shared = None;
        }
        // Before the answer, which tells the broker that we are listening.
        self.follow_channel().await?;
        match answer {
            Some(report) => self.send(report).await,
            None => Ok(()),
        }
    }

    async fn follow_channel(&mut self) -> Result<(), Error> {
        let wanted = self.receiver.channel();
        if wanted != self.shared.as_ref().map(|(channel, _)| *channel) {
            (self.shared, self.hears_shared) = (None, false);
            if let Some(channel) = wanted {
                let frames =
                    self.client.nats().subscribe(self.client.prefix().shared(&self.attach.topic, channel)).await;
                self.shared = Some((channel, frames.map_err(unavailable)?));
            }
        }
        Ok(())
    }

    async fn send(&mut self, report: Report) -> Result<(), Error> {
        let subject = self.client.prefix().report(self.client.user(), &self.attach.topic, report.session);
        let payload = wire::pack(&report);
        self.last_report = Some(report);
        self.client.nats().publish(subject, payload).await.map_err(unavailable)
    }

    fn begin_attaching(&mut self) {
        let (client, attach) = (self.client.with_timeout(limits::ATTACH_TIMEOUT), self.attach.clone());
        self.attaching = Some(Box::pin(async move {
            loop {
                match client.call(&attach).await {
                    Err(error) if error.is_transient() => tracing::debug!(%error, "cannot attach yet"),
                    outcome => return outcome.map(drop),
                }
                tokio::time::sleep(limits::ATTACH_RETRY).await;
            }
        }));
    }
}

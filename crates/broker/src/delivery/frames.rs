//! The loop that carries a [`Fanout`]'s decisions out over NATS.

use super::fanout::{Fanout, Instance, Outgoing};
use super::pages::Press;
use super::{Feed, Post};
use crate::{dead_letters, limits};
use async_nats::{Message, StatusCode};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use soapbox_protocol::wire::{self, chunks::unavailable, subjects};
use soapbox_protocol::{Error, Name};
use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};
use tokio::sync::{mpsc, oneshot};
use tokio::task::unconstrained;
use tokio::time::{Instant, sleep_until};

/// What the owner tells the loop.
pub(crate) enum Command {
    Enrol(Post),
    /// Ends a subscriber's session and forgets it. The sender is dropped once that is done.
    Withdraw(Name, oneshot::Sender<()>),
    /// Its cursor has been moved on.
    Skipped(Name),
    Attach(Name, Instance),
}

/// What the loop keeps beside the state machine.
struct Hands {
    feed: Arc<Feed>,
    withdrawals: HashMap<Name, oneshot::Sender<()>>,
    /// Each ends with the subscriber to call again, if any, and after how long.
    chores: FuturesUnordered<BoxFuture<'static, Option<(Name, Duration)>>>,
}

/// Delivers to a topic's SDK subscribers. It returns once the owner is stopping and their sessions have ended.
pub(crate) async fn send_frames(feed: Arc<Feed>, mut commands: mpsc::Receiver<Command>) -> Result<(), Error> {
    let prefix = feed.state.platform.prefix();
    let reports = feed.state.platform.nats().subscribe(prefix.report("*", &feed.topic.name, "*")).await;
    let mut reports = reports.map_err(unavailable)?;
    let (mut fanout, mut press) = (Fanout::new(wire::unique_number()), Press::new(Arc::clone(&feed)));
    fanout.tells_of_acknowledgements = feed.state.platform.telemetry().is_tracing();
    let mut hands = Hands { feed: Arc::clone(&feed), withdrawals: HashMap::new(), chores: FuturesUnordered::new() };
    let (mut heads, mut stopping, mut outbox) = (feed.tail.head(), pin!(feed.stopping.cancelled().fuse()), Vec::new());
    loop {
        let head = *heads.borrow_and_update();
        press.prepare(head, fanout.size());
        let wake = fanout.step(Instant::now(), head, &mut press, &mut outbox);
        for outgoing in outbox.drain(..) {
            hands.carry_out(outgoing).await?;
        }
        if fanout.has_stopped() {
            return Ok(());
        }
        tokio::select! {
            report = reports.next() => hear(&mut fanout, &report.ok_or_else(|| unavailable("the connection is closed"))?),
            Some(command) = commands.recv() => hands.obey(&mut fanout, command),
            Ok(()) = heads.changed() => {}
            Some(()) = press.loaded() => {}
            Some(done) = hands.chores.next() => done.into_iter().for_each(|(name, wait)| fanout.buried(&name, Instant::now() + wait)),
            () = sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
            () = &mut stopping => fanout.stop(),
        }
        // A step looks at every subscriber, so all that has come is taken in first. Under load that makes few steps.
        for _ in 0..limits::REPORTS_PER_STEP {
            let Some(Some(report)) = unconstrained(reports.next()).now_or_never() else { break };
            hear(&mut fanout, &report);
        }
        while let Ok(command) = commands.try_recv() {
            hands.obey(&mut fanout, command);
        }
    }
}

fn hear(fanout: &mut Fanout, message: &Message) {
    let user = subjects::sender(&message.subject);
    if message.status != Some(StatusCode::NO_RESPONDERS) {
        match wire::unpack(&message.payload) {
            Ok((report, _)) => fanout.hear(user, report, Instant::now()),
            Err(error) => tracing::debug!(user, %error, "ignored a report"),
        }
    } else if let Some(session) = message.subject.rsplit('.').next().and_then(|token| token.parse().ok()) {
        fanout.miss(user, session, Instant::now());
    }
}

impl Hands {
    fn obey(&mut self, fanout: &mut Fanout, command: Command) {
        match command {
            Command::Enrol(post) => fanout.enrol(post, Instant::now()),
            Command::Withdraw(name, done) => {
                if fanout.withdraw(&name, Instant::now() + limits::HOLD_TIMEOUT) {
                    self.withdrawals.insert(name, done);
                }
            }
            Command::Skipped(name) => fanout.skipped(&name),
            Command::Attach(name, instance) => fanout.attach(&name, instance, Instant::now()),
        }
    }

    async fn carry_out(&mut self, outgoing: Outgoing) -> Result<(), Error> {
        let feed = &self.feed;
        let (nats, prefix, topic) = (feed.state.platform.nats(), feed.state.platform.prefix(), &feed.topic.name);
        match outgoing {
            Outgoing::Own { user, instance, session, frame } => {
                // If the instance is gone, NATS says so at once on the reply subject.
                let (subject, reply) = (prefix.frames(&user, topic, instance), prefix.report(&user, topic, session));
                nats.publish_with_reply(subject, reply, frame.encode()).await.map_err(unavailable)?;
            }
            Outgoing::Shared { channel, frame } => {
                nats.publish(prefix.shared(topic, channel), frame.encode()).await.map_err(unavailable)?
            }
            Outgoing::RollCall(user) => call_roll(feed, &user).await?,
            Outgoing::Withdrawn(user) => drop(self.withdrawals.remove(&user)),
            Outgoing::Bury { post, sequence } => {
                let feed = Arc::clone(feed);
                self.chores.push(Box::pin(async move {
                    Some((post.settings.name.clone(), dead_letters::bury(&feed, &post, sequence).await))
                }));
            }
            Outgoing::Acknowledged { user, span } if self.chores.len() < limits::TRACED_REPORTS => {
                self.chores.push(Box::pin(trace(Arc::clone(feed), user, span).map(|_| None)));
            }
            Outgoing::Acknowledged { .. } => {}
        }
        Ok(())
    }
}

/// A frame is the same for all who get it, so a subscriber's spans are made afterwards.
async fn trace(feed: Arc<Feed>, user: Name, mut span: wire::frame::Span) -> Result<(), Error> {
    while span.after < span.through {
        for message in feed.topic.log.read(span.after, span.through).await? {
            span.after = message.sequence;
            if message.sequence <= span.through && message.record.publisher != *user {
                feed.state.meters.process_span(&feed.topic.name, &user, &message, message.record.received.known());
            }
        }
    }
    Ok(())
}

/// Asks a subscriber's instances to attach.
pub(crate) async fn call_roll(feed: &Feed, user: &Name) -> Result<(), Error> {
    let subject = feed.state.platform.prefix().roll_call(user, &feed.topic.name);
    feed.state.platform.nats().publish(subject, Bytes::new()).await.map_err(unavailable)
}

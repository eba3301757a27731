//! The loop that carries a [`Fanout`]'s decisions out over NATS.

use super::fanout::{Fanout, Instance, Outgoing};
use super::pages::Press;
use super::{Cursor, Feed, Settings};
use crate::limits;
use async_nats::{Message, StatusCode};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use soapbox_protocol::wire::{self, chunks::unavailable, subjects};
use soapbox_protocol::{Error, Name};
use std::{pin::pin, sync::Arc};
use tokio::sync::mpsc;
use tokio::task::unconstrained;
use tokio::time::{Instant, sleep_until};

/// What the owner tells the loop.
pub(crate) enum Command {
    Enrol { name: Name, settings: Settings, cursor: Cursor },
    Dismiss(Name),
    Attach { name: Name, instance: Instance },
}

/// Delivers to a topic's SDK subscribers. It returns once the node is stopping and their sessions have ended.
pub(crate) async fn send_frames(feed: Arc<Feed>, mut commands: mpsc::Receiver<Command>) -> Result<(), Error> {
    let reports = feed.state.platform.nats().subscribe(subjects::report("*", &feed.topic.name, "*")).await;
    let mut reports = reports.map_err(unavailable)?;
    let (mut fanout, mut press) = (Fanout::new(wire::unique_number()), Press::new(Arc::clone(&feed)));
    let (mut heads, mut stopping, mut outbox) =
        (feed.tail.head(), pin!(feed.state.stopping.cancelled().fuse()), Vec::new());
    loop {
        let head = *heads.borrow_and_update();
        press.prepare(head, fanout.size());
        let wake = fanout.step(Instant::now(), head, &mut press, &mut outbox);
        for outgoing in outbox.drain(..) {
            send(&feed, outgoing).await?;
        }
        if fanout.has_stopped() {
            return Ok(());
        }
        tokio::select! {
            report = reports.next() => hear(&mut fanout, &report.ok_or_else(|| unavailable("the connection is closed"))?),
            Some(command) = commands.recv() => obey(&mut fanout, command, &mut outbox),
            Ok(()) = heads.changed() => {}
            Some(()) = press.loaded() => {}
            () = sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
            () = &mut stopping => fanout.stop(),
        }
        // A step looks at every subscriber, so all that has come is taken in first. Under load that makes few steps.
        for _ in 0..limits::REPORTS_PER_STEP {
            let Some(Some(report)) = unconstrained(reports.next()).now_or_never() else { break };
            hear(&mut fanout, &report);
        }
        while let Ok(command) = commands.try_recv() {
            obey(&mut fanout, command, &mut outbox);
        }
    }
}

fn obey(fanout: &mut Fanout, command: Command, outbox: &mut Vec<Outgoing>) {
    match command {
        Command::Enrol { name, settings, cursor } => fanout.enrol(name, settings, cursor, Instant::now()),
        Command::Dismiss(name) => fanout.dismiss(&name, outbox),
        Command::Attach { name, instance } => fanout.attach(&name, instance, Instant::now()),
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

async fn send(feed: &Feed, outgoing: Outgoing) -> Result<(), Error> {
    let (nats, topic) = (feed.state.platform.nats(), &feed.topic.name);
    let sent = match outgoing {
        Outgoing::Own { user, instance, session, frame } => {
            // If the instance is gone, NATS says so at once on the reply subject.
            let (subject, reply) = (subjects::frames(&user, topic, instance), subjects::report(&user, topic, session));
            nats.publish_with_reply(subject, reply, frame.encode()).await
        }
        Outgoing::Shared { channel, frame } => nats.publish(subjects::shared(topic, channel), frame.encode()).await,
        Outgoing::RollCall(user) => nats.publish(subjects::roll_call(&user, topic), Bytes::new()).await,
    };
    sent.map_err(unavailable)
}

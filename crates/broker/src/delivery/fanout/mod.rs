//! Decides which frames go to a topic's SDK subscribers, with no sockets and no clock.
//!
//! Events change the state, and [`Fanout::step`] then says what to send. A subscriber is a `member`; while one of its
//! instances is being called it has a `session`; and sessions that keep up hear each frame on one shared `channel`.

mod channel;
mod member;
mod session;
#[cfg(test)]
mod simulation;

use super::{Cursor, Settings};
use crate::limits;
use bytes::Bytes;
use channel::Channel;
use member::Member;
use soapbox_protocol::wire::frame::{Frame, Report, Signal, Span};
use soapbox_protocol::{Name, broker::Format};
use std::collections::BTreeMap;
use tokio::time::Instant;

/// A running copy of a subscriber's program.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Instance {
    pub(crate) id: u64,
    pub(crate) format: Format,
    pub(crate) pull_above: Option<u64>,
}

/// All that a page depends on, beside its place in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Shape {
    pub(super) format: Format,
    pub(super) pull_above: Option<u64>,
}

impl Shape {
    /// Whether a body of this many bytes of XML is pushed, and not only announced.
    pub(super) fn takes(self, bytes: usize) -> bool {
        self.pull_above.is_none_or(|most| bytes as u64 <= most)
    }
}

#[derive(Debug, Clone)]
pub(super) struct Page {
    pub(super) span: Span,
    pub(super) bytes: Bytes,
}

impl Page {
    /// What it counts as in a window.
    pub(super) fn weight(&self) -> usize {
        self.bytes.len() + limits::FRAME_OVERHEAD_BYTES
    }

    fn into_frame(self, session: Option<u64>) -> Frame {
        Frame { signal: Signal::Page { session, span: self.span }, page: self.bytes }
    }
}

pub(super) trait Pages {
    /// The page that follows `after`. `None` promises another step once it is ready.
    fn page(&mut self, after: u64, shape: Shape) -> Option<Page>;
}

#[derive(Debug, Clone)]
pub(super) enum Outgoing {
    Own { user: Name, instance: u64, session: u64, frame: Frame },
    Shared { channel: u64, frame: Frame },
    RollCall(Name),
}

/// What the parts of one step share.
struct Step<'a> {
    now: Instant,
    head: u64,
    stopping: bool,
    numbers: &'a mut u64,
    pages: &'a mut dyn Pages,
    outbox: &'a mut Vec<Outgoing>,
}

impl Step<'_> {
    /// A name for a session or a channel.
    fn fresh_number(&mut self) -> u64 {
        *self.numbers += 1;
        *self.numbers
    }
}

pub(super) struct Fanout {
    members: BTreeMap<Name, Member>,
    channels: BTreeMap<Shape, Channel>,
    numbers: u64,
    stopping: bool,
}

impl Fanout {
    /// Sessions and channels are numbered from `first_number`, which should be far from any other owner's.
    pub(super) fn new(first_number: u64) -> Self {
        Self { members: BTreeMap::new(), channels: BTreeMap::new(), numbers: first_number, stopping: false }
    }

    /// Adds a subscriber, or gives it new settings.
    pub(super) fn enrol(&mut self, name: Name, settings: Settings, cursor: Cursor, now: Instant) {
        match self.members.get_mut(&name) {
            Some(member) => member.change(settings, now),
            None => drop(self.members.insert(name.clone(), Member::new(name, settings, cursor, now))),
        }
    }

    pub(super) fn dismiss(&mut self, name: &str, outbox: &mut Vec<Outgoing>) {
        if let Some(member) = self.members.remove(name) {
            member.dismiss(outbox);
        }
    }

    pub(super) fn attach(&mut self, name: &str, instance: Instance, now: Instant) {
        if let Some(member) = self.members.get_mut(name) {
            member.attach(instance, now);
        }
    }

    pub(super) fn hear(&mut self, name: &str, report: Report, now: Instant) {
        if let Some(member) = self.members.get_mut(name) {
            member.hear(report, now);
        }
    }

    /// Nobody was there for a frame of `session`.
    pub(super) fn miss(&mut self, name: &str, session: u64, now: Instant) {
        if let Some(member) = self.members.get_mut(name) {
            member.miss(session, now);
        }
    }

    /// Ends each session once its message in hand is done, and opens no more.
    pub(super) fn stop(&mut self) {
        self.stopping = true;
    }

    pub(super) fn size(&self) -> usize {
        self.members.len()
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.stopping && self.members.values().all(|member| member.session.is_none())
    }

    /// Puts all that can be sent now into `outbox`, and gives back when to step again if nothing happens first.
    pub(super) fn step(
        &mut self,
        now: Instant,
        head: u64,
        pages: &mut dyn Pages,
        outbox: &mut Vec<Outgoing>,
    ) -> Option<Instant> {
        let mut step = Step { now, head, stopping: self.stopping, numbers: &mut self.numbers, pages, outbox };
        loop {
            for member in self.members.values_mut() {
                member.keep_time(&mut step);
                if let Some(session) = &mut member.session {
                    let channel = self.channels.entry(session.shape).or_insert_with(|| Channel::new(&mut step));
                    session.fill(channel, &mut step);
                }
            }
            self.channels.retain(|shape, channel| channel.broadcast(*shape, &mut step));

            let mut wake: Option<Instant> = None;
            for member in self.members.values_mut() {
                if let Some(session) = &mut member.session
                    && let Some(channel) = self.channels.get_mut(&session.shape)
                {
                    session.overhear(channel, now);
                }
                wake = wake.into_iter().chain(member.next_time(&step)).min();
            }
            let mut unsettled = false;
            for channel in self.channels.values_mut() {
                unsettled |= channel.end_round(&mut step);
            }
            if !unsettled {
                return wake;
            }
        }
    }
}

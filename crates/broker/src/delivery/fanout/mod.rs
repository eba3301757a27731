//! Decides which frames go to a topic's SDK subscribers, with no sockets and no clock.
//!
//! Events change the state, and [`Fanout::step`] then says what to send. A subscriber is a `member`; while one of its
//! instances is being called it has a `session`; and sessions that keep up hear each frame on one shared `channel`.

mod channel;
mod member;
mod session;
#[cfg(test)]
mod simulation;

use super::{Post, Settings};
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

impl Instance {
    pub(super) fn shape(self, settings: &Settings) -> Shape {
        Shape { format: self.format, pull_above: self.pull_above.or(settings.asked().pull_above) }
    }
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
    Own {
        user: Name,
        instance: u64,
        session: u64,
        frame: Frame,
    },
    Shared {
        channel: u64,
        frame: Frame,
    },
    RollCall(Name),
    /// A message is to become a dead letter. Its subscriber waits for [`Fanout::buried`].
    Bury {
        post: Post,
        sequence: u64,
    },
    Withdrawn(Name),
    Acknowledged {
        user: Name,
        span: Span,
    },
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

#[derive(Default)]
pub(super) struct Fanout {
    members: BTreeMap<Name, Member>,
    channels: BTreeMap<Shape, Channel>,
    numbers: u64,
    stopping: bool,
    /// What events have called for since the last step.
    due: Vec<Outgoing>,
    /// Whether any member is being withdrawn.
    has_leavers: bool,
    pub(super) tells_of_acknowledgements: bool,
}

impl Fanout {
    /// Sessions and channels are numbered from `first_number`, which should be far from any other owner's.
    pub(super) fn new(first_number: u64) -> Self {
        Self { numbers: first_number, ..Self::default() }
    }

    pub(super) fn enrol(&mut self, post: Post, now: Instant) {
        self.members.insert(post.settings.name.clone(), Member::new(post, now));
    }

    /// Forgets a subscriber once its message in hand is done, or at `deadline`. `false` if it is not known.
    pub(super) fn withdraw(&mut self, name: &str, deadline: Instant) -> bool {
        self.has_leavers = true;
        self.members.get_mut(name).map(|member| member.leaves_by = Some(deadline)).is_some()
    }

    /// A subscriber's cursor has been moved on, past what it may have been sent.
    pub(super) fn skipped(&mut self, name: &str) {
        if let Some(member) = self.members.get_mut(name) {
            member.follow_cursor();
        }
    }

    /// A burial has ended, well or not, and the subscriber is to be called again at `due`.
    pub(super) fn buried(&mut self, name: &str, due: Instant) {
        if let Some(member) = self.members.get_mut(name) {
            member.buried(due);
        }
    }

    pub(super) fn attach(&mut self, name: &str, instance: Instance, now: Instant) {
        if let Some(member) = self.members.get_mut(name) {
            member.attach(instance, now);
        }
    }

    pub(super) fn hear(&mut self, name: &str, report: Report, now: Instant) {
        if let Some(member) = self.members.get_mut(name) {
            let span = member.hear(report, now, &mut self.due).filter(|_| self.tells_of_acknowledgements);
            self.due.extend(span.map(|span| Outgoing::Acknowledged { user: member.post.settings.name.clone(), span }));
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
        self.stopping && self.members.values().all(Member::is_at_rest)
    }

    /// Puts all that can be sent now into `outbox`, and gives back when to step again if nothing happens first.
    pub(super) fn step(
        &mut self,
        now: Instant,
        head: u64,
        pages: &mut dyn Pages,
        outbox: &mut Vec<Outgoing>,
    ) -> Option<Instant> {
        outbox.append(&mut self.due);
        if self.has_leavers {
            self.members.retain(|_, member| !member.leave(now, outbox));
            self.has_leavers = self.members.values().any(|member| member.leaves_by.is_some());
        }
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

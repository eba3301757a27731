//! One run of frames to one instance: what has been sent, what is unacknowledged, and whether it hears the channel.

use super::channel::Channel;
use super::{Instance, Outgoing, Shape, Step};
use crate::limits;
use bytes::Bytes;
use soapbox_protocol::Name;
use soapbox_protocol::wire::frame::{Frame, Report, Signal, State};
use std::collections::VecDeque;
use tokio::time::Instant;

/// How much more may be sent. The last frame may overrun the bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Room {
    frames: usize,
    bytes: usize,
}

impl Room {
    const WINDOW: Self = Self { frames: limits::WINDOW_FRAMES, bytes: limits::WINDOW_BYTES };
    /// A listener behind the channel could never catch up within the window that paces the channel itself.
    const CATCHING_UP: Self = Self { frames: usize::MAX, bytes: limits::LAG_BYTES / 2 };

    pub(super) fn is_left(self) -> bool {
        self.frames > 0 && self.bytes > 0
    }

    pub(super) fn spend(&mut self, weight: usize) {
        *self = self.less(1, weight);
    }

    fn less(self, frames: usize, bytes: usize) -> Self {
        Self { frames: self.frames.saturating_sub(frames), bytes: self.bytes.saturating_sub(bytes) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ear {
    Off,
    /// It has been asked to listen to this channel, and may be hearing it.
    Invited(u64),
    /// It has said that it listens.
    On(u64),
}

impl Ear {
    fn channel(self) -> Option<u64> {
        match self {
            Self::Off => None,
            Self::Invited(channel) | Self::On(channel) => Some(channel),
        }
    }
}

#[derive(Debug)]
pub(super) struct Session {
    pub(super) id: u64,
    pub(super) instance: Instance,
    pub(super) shape: Shape,
    user: Name,
    done: u64,
    /// It has been sent everything up to here, on one subject or the other.
    sent: u64,
    /// The last sequence and the weight of each frame that is not done.
    in_flight: VecDeque<(u64, usize)>,
    in_flight_bytes: usize,
    /// The shared frames that may have reached it out of turn, since it last was in step.
    stray_bytes: usize,
    ear: Ear,
    /// It is to end, so it is sent no more messages.
    pub(super) halting: bool,
    pub(super) has_reported: bool,
    /// It has been asked something, and has not answered.
    asked: bool,
    /// When it last reported, or began to owe a report.
    pub(super) heard_at: Instant,
    pub(super) asked_at: Instant,
    /// When it last finished a message, or began to have one.
    pub(super) moved_at: Instant,
}

impl Session {
    pub(super) fn open(
        user: Name,
        instance: Instance,
        shape: Shape,
        after: u64,
        attempt: u32,
        step: &mut Step<'_>,
    ) -> Self {
        let session = Self {
            id: step.fresh_number(),
            instance,
            shape,
            user,
            done: after,
            sent: after,
            in_flight: VecDeque::new(),
            in_flight_bytes: 0,
            stray_bytes: 0,
            ear: Ear::Off,
            halting: false,
            asked: false,
            has_reported: false,
            heard_at: step.now,
            asked_at: step.now,
            moved_at: step.now,
        };
        step.outbox.push(session.signal(Signal::Open { session: session.id, after, attempt }));
        session
    }

    pub(super) fn has_work(&self) -> bool {
        self.sent > self.done
    }

    pub(super) fn owes_report(&self) -> bool {
        self.has_work() || self.asked || self.halting || matches!(self.ear, Ear::Invited(_))
    }

    /// Asks for a report, and repeats whatever the instance should have been told.
    pub(super) fn ask(&mut self, step: &mut Step<'_>) {
        self.expect_report(step.now);
        (self.asked, self.asked_at) = (true, step.now);
        step.outbox.push(match self.halting {
            true => self.halt_frame(),
            false => self.signal(Signal::Probe { session: self.id, sent: self.sent, channel: self.ear.channel() }),
        });
    }

    pub(super) fn halt(&mut self, step: &mut Step<'_>) {
        self.expect_report(step.now);
        self.halting = true;
        self.ask(step);
    }

    pub(super) fn halt_frame(&self) -> Outgoing {
        self.signal(Signal::Halt { session: self.id })
    }

    /// Takes a report, which may be late or repeated. At worst that sends something again.
    pub(super) fn hear(&mut self, report: &Report, done: u64, now: Instant) {
        (self.heard_at, self.asked, self.has_reported) = (now, false, true);
        if done > self.done {
            (self.done, self.sent, self.moved_at) = (done, self.sent.max(done), now);
        }
        while let Some((_, weight)) = self.in_flight.pop_front_if(|(through, _)| *through <= done) {
            self.in_flight_bytes -= weight;
        }
        if report.state == State::Missing {
            self.sent = report.received.clamp(self.done, self.sent);
            while let Some((_, weight)) = self.in_flight.pop_back_if(|(through, _)| *through > self.sent) {
                self.in_flight_bytes -= weight;
            }
        }
        if let Some(channel) = self.ear.channel() {
            self.ear = if report.channel == Some(channel) { Ear::On(channel) } else { Ear::Invited(channel) };
        }
    }

    /// Sends it, in frames of its own, what the channel will not bring it, and tells the channel how it stands.
    pub(super) fn fill(&mut self, channel: &mut Channel, step: &mut Step<'_>) {
        channel.round.in_use = true;
        if self.ear.channel().is_some_and(|id| id != channel.id) {
            (self.ear, self.stray_bytes) = (Ear::Off, 0);
        }
        if self.halting {
            return;
        }
        let listens = self.ear == Ear::On(channel.id);
        let (through, window) = if listens { (channel.head, Room::CATCHING_UP) } else { (step.head, Room::WINDOW) };
        while self.sent < through
            && self.room(window).is_left()
            && let Some(page) = step.pages.page(self.sent, self.shape)
        {
            self.record(page.span.through, page.weight(), step.now);
            step.outbox.push(self.addressed(page.into_frame(Some(self.id))));
        }

        if listens && self.sent >= channel.head {
            self.stray_bytes = 0;
            channel.keep_up_with(self.sent);
            let room = self.room(Room::WINDOW);
            if room.is_left() {
                channel.round.room = channel.round.room.max(room);
            }
        } else if self.ear == Ear::Off && self.room(Room::CATCHING_UP).is_left() && channel.is_within_reach(self.sent) {
            self.expect_report(step.now);
            self.ear = Ear::Invited(channel.id);
            self.ask(step);
        }
    }

    /// Accounts for the frames that the channel has just sent.
    pub(super) fn overhear(&mut self, channel: &mut Channel, now: Instant) {
        if self.ear == Ear::Off || channel.round.sent.is_empty() {
            return;
        }
        for &(span, weight) in &channel.round.sent {
            if self.ear == Ear::On(channel.id) && self.sent == span.after {
                self.record(span.through, weight, now);
            } else {
                self.stray_bytes += weight;
            }
        }
        channel.round.overrun |= self.in_flight_bytes + self.stray_bytes > limits::LAG_BYTES;
    }

    fn room(&self, window: Room) -> Room {
        window.less(self.in_flight.len(), self.in_flight_bytes)
    }

    fn record(&mut self, through: u64, weight: usize, now: Instant) {
        self.expect_report(now);
        if !self.has_work() {
            self.moved_at = now;
        }
        self.in_flight.push_back((through, weight));
        (self.sent, self.in_flight_bytes) = (through, self.in_flight_bytes + weight);
    }

    /// The time that it was idle does not count as silence.
    fn expect_report(&mut self, now: Instant) {
        if !self.owes_report() {
            self.heard_at = now;
        }
    }

    fn signal(&self, signal: Signal) -> Outgoing {
        self.addressed(Frame { signal, page: Bytes::new() })
    }

    fn addressed(&self, frame: Frame) -> Outgoing {
        Outgoing::Own { user: self.user.clone(), instance: self.instance.id, session: self.id, frame }
    }
}

//! The subscriber SDK's side of a session, with no sockets and no clock.
//!
//! Frames may be lost, late or repeated, and come on two subjects. The receiver takes a page only when it joins on to
//! what it has, so the handler never sees a gap or a step back within a session.

use super::frame::{Frame, Report, Signal, Span, State};
use super::{Position, clipped, limits};
use bytes::Bytes;
use std::collections::{BTreeMap, VecDeque};

/// Decides what an instance handles next and what it reports.
#[derive(Debug)]
pub struct Receiver {
    /// What would be reported now.
    now: Report,
    attempt: u32,
    queue: VecDeque<Bytes>,
    /// Pages that came before their turn, by the sequence that they follow.
    early: BTreeMap<u64, (Span, Bytes)>,
    in_hand: bool,
    /// The session ends with the message in hand.
    halting: bool,
}

/// Leave to handle one message, to be given back with the outcome.
#[derive(Debug)]
pub struct Turn {
    session: u64,
    position: Position,
    /// Which try at the message this is.
    pub attempt: u32,
}

/// What became of a message.
#[derive(Debug)]
pub enum Outcome {
    /// The handler acknowledged it.
    Handled,
    /// It was not for the handler.
    Skipped,
    /// The handler failed.
    Failed {
        /// Whether it refused this message, as opposed to being unable to take any.
        refused: bool,
        /// What it said.
        reason: String,
    },
}

impl Receiver {
    /// An instance with no session yet.
    pub fn new(instance: u64) -> Self {
        let now = blank(instance, 0, 0, State::Ended);
        Self { now, attempt: 1, queue: VecDeque::new(), early: BTreeMap::new(), in_hand: false, halting: false }
    }

    /// Takes a frame, and gives back the report to answer it with, if it needs one.
    pub fn accept(&mut self, frame: Frame) -> Option<Report> {
        let instance = self.now.instance;
        match frame.signal {
            Signal::Open { session, .. } if session == self.now.session => None,
            Signal::Open { session, after, attempt } => {
                *self = Self { now: blank(instance, session, after, State::Running), attempt, ..Self::new(instance) };
                None
            }
            Signal::Page { session: Some(session), .. } | Signal::Probe { session, .. } | Signal::Halt { session }
                if session != self.now.session =>
            {
                Some(blank(instance, session, 0, State::Unknown))
            }
            Signal::Page { span, .. } => {
                self.take(span, frame.page);
                None
            }
            Signal::Probe { sent, channel, .. } if self.is_running() => {
                self.now.channel = channel;
                let state = if sent > self.now.received { State::Missing } else { State::Running };
                Some(Report { state, ..self.report() })
            }
            Signal::Probe { .. } => Some(self.report()),
            Signal::Halt { .. } => {
                self.halt();
                Some(self.report())
            }
        }
    }

    /// Ends the session once the message in hand is done.
    pub fn halt(&mut self) {
        self.halting = true;
        if self.is_running() && !self.in_hand {
            self.end(State::Ended);
        }
    }

    /// The next page to work through, with the session that it belongs to.
    pub fn next_page(&mut self) -> Option<(u64, Bytes)> {
        Some((self.now.session, self.queue.pop_front()?))
    }

    /// Leave to handle the message at `position`, unless it is done already or its page has been voided.
    pub fn begin(&mut self, session: u64, position: Position) -> Option<Turn> {
        let due = session == self.now.session && self.is_running() && position.sequence > self.now.done.sequence;
        self.in_hand = due;
        due.then_some(Turn { session, position, attempt: self.attempt })
    }

    /// Records what became of a message.
    pub fn finish(&mut self, turn: Turn, outcome: Outcome) {
        // A session that began meanwhile, even under the same name, does not get another's credit.
        if !std::mem::take(&mut self.in_hand) || turn.session != self.now.session {
            return;
        }
        match outcome {
            Outcome::Failed { refused, reason } => return self.fail(refused, reason),
            Outcome::Handled => (self.now.handled, self.attempt) = (self.now.handled + 1, 1),
            Outcome::Skipped => {}
        }
        self.now.done = turn.position;
        if self.halting {
            self.end(State::Ended);
        }
    }

    /// Ends the session with a failure, which acknowledges what came before it and voids all after.
    pub fn fail(&mut self, refused: bool, reason: String) {
        self.end(State::Failed { refused, reason: clipped(reason, limits::REASON_BYTES) });
    }

    /// Where the instance stands.
    pub fn report(&self) -> Report {
        self.now.clone()
    }

    /// The shared channel that the instance should be listening to.
    pub fn channel(&self) -> Option<u64> {
        self.now.channel
    }

    /// Whether anything that has been received is not done yet.
    pub fn has_work(&self) -> bool {
        self.is_running() && self.now.done.sequence < self.now.received
    }

    fn is_running(&self) -> bool {
        self.now.state == State::Running
    }

    fn take(&mut self, span: Span, page: Bytes) {
        if !self.is_running() || span.through <= self.now.received {
            return;
        }
        if span.after <= self.now.received {
            self.now.received = span.through;
            self.queue.push_back(page);
        } else if self.early.len() < limits::EARLY_FRAMES {
            self.early.insert(span.after, (span, page));
        }
        while let Some(first) = self.early.first_entry().filter(|first| *first.key() <= self.now.received) {
            let (span, page) = first.remove();
            if span.through > self.now.received {
                self.now.received = span.through;
                self.queue.push_back(page);
            }
        }
    }

    fn end(&mut self, state: State) {
        (self.now.state, self.now.channel) = (state, None);
        self.queue.clear();
        self.early.clear();
    }
}

fn blank(instance: u64, session: u64, after: u64, state: State) -> Report {
    let done = Position { sequence: after, ..Position::default() };
    Report { instance, session, done, handled: 0, received: after, channel: None, state }
}

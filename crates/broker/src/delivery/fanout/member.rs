//! One SDK subscriber: which of its instances is called and when, and what its reports do to its cursor.

use super::session::Session;
use super::{Instance, Outgoing, Shape, Step};
use crate::delivery::{Cursor, Route, Settings, backoff};
use crate::limits;
use soapbox_protocol::Name;
use soapbox_protocol::wire::frame::{Report, State};
use tokio::time::Instant;

#[derive(Debug)]
pub(super) struct Member {
    name: Name,
    settings: Settings,
    cursor: Cursor,
    /// A copy of the cursor's sequence.
    done: u64,
    /// The head of the log at the last step.
    head: u64,
    pub(super) session: Option<Session>,
    /// The latest session, with how many messages it has been credited with. It outlasts the session, so that a
    /// handler which held its thread past the timeout is not given the same message for ever.
    credited: Option<(u64, u64)>,
    /// Whom to call, if anybody is known.
    instance: Option<Instance>,
    /// With no session: when to open one, or else to make a roll call.
    due: Instant,
    unanswered_roll_calls: u32,
    /// Another instance has attached, perhaps because the active one is gone.
    challenged: bool,
}

impl Member {
    pub(super) fn new(name: Name, settings: Settings, cursor: Cursor, now: Instant) -> Self {
        let done = cursor.progress().position.sequence;
        Self {
            name,
            settings,
            cursor,
            done,
            head: done,
            session: None,
            credited: None,
            instance: None,
            due: now,
            unanswered_roll_calls: 0,
            challenged: false,
        }
    }

    pub(super) fn change(&mut self, settings: Settings, now: Instant) {
        (self.settings, self.due) = (settings, now);
    }

    pub(super) fn dismiss(self, outbox: &mut Vec<Outgoing>) {
        outbox.extend(self.session.map(|session| session.halt_frame()));
        // Its instances answer by attaching, and so learn that they have no place.
        outbox.push(Outgoing::RollCall(self.name));
    }

    pub(super) fn attach(&mut self, instance: Instance, now: Instant) {
        if self.session.is_some() {
            self.challenged = true;
        } else if self.instance.is_none_or(|resting| resting.id != instance.id) {
            (self.instance, self.due) = (Some(instance), now);
        }
    }

    pub(super) fn hear(&mut self, report: Report, now: Instant) {
        let Some((_, handled)) = self.credited.as_mut().filter(|(session, _)| *session == report.session) else {
            return;
        };
        if report.done.sequence > self.done && report.done.sequence <= self.head {
            let count = report.handled.saturating_sub(*handled).min(report.done.sequence - self.done);
            self.cursor.advance(report.done, count);
            (self.done, *handled) = (report.done.sequence, report.handled);
        }
        let Some(session) = &mut self.session else { return };
        match report.state {
            State::Running | State::Missing => session.hear(&report, self.done, now),
            State::Unknown => (self.session, self.due) = (None, now),
            State::Ended => self.vacate(now),
            State::Failed { refused, reason } => {
                let verdict = if refused { "the handler refused the message" } else { "the handler is unavailable" };
                let attempts = self.fail(&format!("{verdict}: {reason}"));
                (self.session, self.due) = (None, now + self.settings.wait_after(attempts, report.session));
            }
        }
    }

    pub(super) fn miss(&mut self, session: u64, now: Instant) {
        if let Some(active) = self.session.as_ref().filter(|active| active.id == session) {
            if active.has_work() {
                self.fail("the instance is gone");
            }
            self.vacate(now);
        }
    }

    /// Does what is due.
    pub(super) fn keep_time(&mut self, step: &mut Step<'_>) {
        self.head = step.head;
        if let Some(instance) = self.instance.filter(|_| self.session.is_some()) {
            let (shape, challenged) = (self.shape(instance), std::mem::take(&mut self.challenged));
            match &mut self.session {
                Some(session) if !session.halting && (step.stopping || session.shape != shape) => session.halt(step),
                Some(session) if challenged => session.ask(step),
                _ => {}
            }
            self.watch_session(step);
        }
        if self.session.is_none() && self.next_time(step).is_some_and(|due| due <= step.now) {
            match self.instance {
                Some(instance) => self.open(instance, step),
                None => self.call_roll(step),
            }
        }
    }

    /// When something will next be due, if nothing happens first.
    pub(super) fn next_time(&self, step: &Step<'_>) -> Option<Instant> {
        match &self.session {
            Some(session) => session.owes_report().then(|| self.probe_time(session).min(self.death_time(session))),
            None if step.stopping => None,
            // While nothing is owed, one roll call is enough: an instance that starts attaches by itself.
            None if self.instance.is_none() && self.unanswered_roll_calls > 0 && self.done >= step.head => None,
            None => Some(self.due),
        }
    }

    fn watch_session(&mut self, step: &mut Step<'_>) {
        let Some(session) = self.session.as_ref().filter(|session| session.owes_report()) else { return };
        let (timeout, probe_time) = (self.settings.timeout, self.probe_time(session));
        if step.now >= self.death_time(session) {
            step.outbox.push(session.halt_frame());
            if session.has_work() {
                self.fail(&format!("no word from the instance within {timeout:?}"));
            }
            return self.vacate(step.now);
        }
        let Some(session) = self.session.as_mut().filter(|_| step.now >= probe_time) else { return };
        session.ask(step);
        // It answers, so it is only slow. Taking the message away would have it handled twice at once.
        if session.has_work() && step.now >= session.moved_at + timeout {
            session.moved_at = step.now;
            self.cursor.complain(&format!("the handler has been at message {} for over {timeout:?}", self.done + 1));
        }
    }

    fn probe_time(&self, session: &Session) -> Instant {
        session.heard_at.max(session.asked_at) + limits::PROBE_INTERVAL.min(self.settings.timeout / 3)
    }

    fn death_time(&self, session: &Session) -> Instant {
        session.heard_at + self.settings.timeout
    }

    fn open(&mut self, instance: Instance, step: &mut Step<'_>) {
        let attempt = self.cursor.progress().attempts.saturating_add(1);
        let session = Session::open(self.name.clone(), instance, self.shape(instance), self.done, attempt, step);
        (self.credited, self.session, self.unanswered_roll_calls) = (Some((session.id, 0)), Some(session), 0);
    }

    fn call_roll(&mut self, step: &mut Step<'_>) {
        if self.unanswered_roll_calls > 0 {
            self.cursor.complain("no instance of the subscriber SDK is attached");
        }
        step.outbox.push(Outgoing::RollCall(self.name.clone()));
        self.unanswered_roll_calls = self.unanswered_roll_calls.saturating_add(1);
        let (first, most) = limits::ROLL_CALL_DELAYS;
        self.due = step.now + backoff(self.unanswered_roll_calls, first, most, step.fresh_number());
    }

    fn vacate(&mut self, now: Instant) {
        (self.session, self.instance, self.due) = (None, None, now);
    }

    fn fail(&self, reason: &str) -> u32 {
        let attempts = self.cursor.fail(reason);
        if attempts == 1 {
            tracing::warn!(subscriber = %self.name, sequence = self.done + 1, ?reason, "is failing");
        }
        attempts
    }

    fn shape(&self, instance: Instance) -> Shape {
        let stored = if let Route::Sdk { pull_above } = self.settings.route { pull_above } else { None };
        Shape { format: instance.format, pull_above: instance.pull_above.or(stored) }
    }
}

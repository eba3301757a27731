//! One SDK subscriber: which of its instances is called and when, and what its reports do to its cursor.

use super::session::Session;
use super::{Instance, Outgoing, Step};
use crate::delivery::{Post, backoff, cursor::Next, errand::NOBODY, outcome::Outcome};
use crate::limits;
use soapbox_protocol::wire::frame::{Report, Span, State};
use tokio::time::Instant;

#[derive(Debug)]
pub(super) struct Member {
    pub(super) post: Post,
    /// A copy of the cursor's sequence.
    done: u64,
    /// The head of the log at the last step.
    head: u64,
    pub(super) session: Option<Session>,
    /// That of the latest session. It outlasts the session, so that a handler which held its thread past the timeout
    /// is not given the same message for ever.
    credit: Option<Credit>,
    /// Whom to call, if anybody is known.
    instance: Option<Instance>,
    /// With no session: when to open one, or else to make a roll call.
    due: Instant,
    unanswered_roll_calls: u32,
    /// Another instance has attached, perhaps because the active one is gone.
    challenged: bool,
    /// The session is behind the cursor, and is to begin again from there.
    is_overtaken: bool,
    is_burying: bool,
    pub(super) leaves_by: Option<Instant>,
}

/// What a session's reports have been counted up to.
#[derive(Debug)]
struct Credit {
    session: u64,
    done: u64,
    handled: u64,
}

impl Member {
    pub(super) fn new(post: Post, now: Instant) -> Self {
        let (done, instance) = (post.cursor.sequence(), *post.instance.borrow());
        Self {
            post,
            done,
            head: done,
            session: None,
            credit: None,
            instance,
            due: now,
            unanswered_roll_calls: 0,
            challenged: false,
            is_overtaken: false,
            is_burying: false,
            leaves_by: None,
        }
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.session.is_none() && !self.is_burying
    }

    /// Whether it is being withdrawn, and that is now done.
    pub(super) fn leave(&mut self, now: Instant, outbox: &mut Vec<Outgoing>) -> bool {
        let is_over = self.leaves_by.is_some_and(|deadline| self.is_at_rest() || deadline <= now);
        if is_over {
            self.post.instance.send_replace(self.instance);
            outbox.push(Outgoing::Withdrawn(self.post.settings.name.clone()));
        }
        is_over
    }

    pub(super) fn follow_cursor(&mut self) {
        let sequence = self.post.cursor.sequence();
        if sequence > self.done {
            (self.done, self.is_overtaken) = (sequence, true);
        }
    }

    pub(super) fn buried(&mut self, due: Instant) {
        (self.is_burying, self.due) = (false, due);
        self.follow_cursor();
    }

    pub(super) fn attach(&mut self, instance: Instance, now: Instant) {
        if self.session.is_some() {
            self.challenged = true;
        } else if self.instance.is_none_or(|resting| resting.id != instance.id) {
            (self.instance, self.due) = (Some(instance), now);
        }
    }

    /// Gives back what the report acknowledges.
    pub(super) fn hear(&mut self, report: Report, now: Instant, outbox: &mut Vec<Outgoing>) -> Option<Span> {
        let credit = self.credit.as_mut().filter(|credit| credit.session == report.session)?;
        let span = Span { after: credit.done, through: report.done.sequence };
        let is_news = span.through > span.after && span.through <= self.head;
        if is_news {
            let count = report.handled.saturating_sub(credit.handled).min(span.through - span.after);
            self.post.cursor.advance(report.done, count, &Outcome::acknowledged());
            (credit.done, credit.handled, self.done) = (span.through, report.handled, self.done.max(span.through));
        }
        let done = credit.done;
        match (&mut self.session, &report.state) {
            (None, _) => {}
            (Some(session), State::Running | State::Missing) => session.hear(&report, done, now),
            (Some(_), State::Unknown) => (self.session, self.due) = (None, now),
            // It has ended because it was asked to, so its instance is still there.
            (Some(session), State::Ended) if session.halting => (self.session, self.due) = (None, now),
            (Some(_), State::Ended) => self.vacate(now),
            (Some(_), State::Failed { refused, reason }) => {
                self.session = None;
                match self.fail(&Outcome::of_handler(*refused, reason)) {
                    Next::Wait(wait) => self.due = now + wait,
                    Next::Bury | Next::Pause => {
                        self.is_burying = true;
                        outbox.push(Outgoing::Bury { post: self.post.clone(), sequence: done + 1 });
                    }
                }
            }
        }
        is_news.then_some(span)
    }

    pub(super) fn miss(&mut self, session: u64, now: Instant) {
        if let Some(active) = self.session.as_ref().filter(|active| active.id == session) {
            // One that was only remembered, and has never answered in this session, has failed at nothing.
            if active.has_work() && active.has_reported {
                self.fail(&Outcome::outage("the instance is gone"));
            }
            self.vacate(now);
        }
    }

    /// Does what is due.
    pub(super) fn keep_time(&mut self, step: &mut Step<'_>) {
        self.head = step.head;
        if let Some(session) = &mut self.session {
            let challenged = std::mem::take(&mut self.challenged);
            if !session.halting && (step.stopping || self.is_overtaken || self.leaves_by.is_some()) {
                session.halt(step);
            } else if challenged {
                session.ask(step);
            }
            self.watch_session(step);
        }
        if self.session.is_none() && self.leaves_by.is_none() && self.next_time(step).is_some_and(|due| due <= step.now)
        {
            match self.instance {
                Some(instance) => self.open(instance, step),
                None => self.call_roll(step),
            }
        }
    }

    /// When something will next be due, if nothing happens first.
    pub(super) fn next_time(&self, step: &Step<'_>) -> Option<Instant> {
        let due = match &self.session {
            Some(session) => session.owes_report().then(|| self.probe_time(session).min(self.death_time(session))),
            None if self.is_burying => None,
            None if self.leaves_by.is_some() => Some(step.now),
            None if step.stopping => None,
            // While nothing is owed, one roll call is enough: an instance that starts attaches by itself.
            None if self.instance.is_none() && self.unanswered_roll_calls > 0 && self.done >= step.head => None,
            None => Some(self.due),
        };
        due.into_iter().chain(self.leaves_by).min()
    }

    fn watch_session(&mut self, step: &mut Step<'_>) {
        let Some(session) = self.session.as_ref().filter(|session| session.owes_report()) else { return };
        let (timeout, probe_time) = (self.post.settings.timeout, self.probe_time(session));
        if step.now >= self.death_time(session) {
            step.outbox.push(session.halt_frame());
            if session.has_work() {
                self.fail(&Outcome::outage(format!("no word from the instance within {timeout:?}")));
            }
            return self.vacate(step.now);
        }
        let Some(session) = self.session.as_mut().filter(|_| step.now >= probe_time) else { return };
        session.ask(step);
        // It answers, so it is only slow. Taking the message away would have it handled twice at once.
        if session.has_work() && step.now >= session.moved_at + timeout {
            session.moved_at = step.now;
            self.post
                .cursor
                .complain(&format!("the handler has been at message {} for over {timeout:?}", self.done + 1));
        }
    }

    fn probe_time(&self, session: &Session) -> Instant {
        session.heard_at.max(session.asked_at) + limits::PROBE_INTERVAL.min(self.post.settings.timeout / 3)
    }

    fn death_time(&self, session: &Session) -> Instant {
        session.heard_at + self.post.settings.timeout
    }

    fn open(&mut self, instance: Instance, step: &mut Step<'_>) {
        let (settings, attempt) = (&self.post.settings, self.post.cursor.read(|it| it.attempts.saturating_add(1)));
        let session =
            Session::open(settings.name.clone(), instance, instance.shape(settings), self.done, attempt, step);
        self.credit = Some(Credit { session: session.id, done: self.done, handled: 0 });
        (self.session, self.unanswered_roll_calls, self.is_overtaken) = (Some(session), 0, false);
    }

    fn call_roll(&mut self, step: &mut Step<'_>) {
        if self.unanswered_roll_calls > 0 {
            self.post.cursor.complain(NOBODY);
        }
        step.outbox.push(Outgoing::RollCall(self.post.settings.name.clone()));
        self.unanswered_roll_calls = self.unanswered_roll_calls.saturating_add(1);
        let (first, most) = limits::ROLL_CALL_DELAYS;
        self.due = step.now + backoff(self.unanswered_roll_calls, first, most, step.fresh_number());
    }

    fn vacate(&mut self, now: Instant) {
        (self.session, self.instance, self.due) = (None, None, now);
    }

    fn fail(&self, outcome: &Outcome) -> Next {
        let (session, done) = self.credit.as_ref().map_or((0, self.done), |credit| (credit.session, credit.done));
        self.post.cursor.fail(done + 1, true, outcome, &self.post.settings, session)
    }
}

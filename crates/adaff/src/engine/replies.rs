//! What becomes known of calls: by replies, by silence, by a crash, or from a person.

use super::flow::is_same;
use super::{Action, Binding, CallId, Engine, Millis, Outcome, Phase};
use crate::expression::Data;
use crate::handlers::{Compensation, Progress};
use crate::limits::REASON_CHARS;
use crate::source::{one_line, quoted};
use serde_json::Value;
use soapbox_protocol::adaff::UndoKind;
use std::sync::Arc;

impl Engine {
    pub(super) fn replied(&mut self, id: CallId, outcome: &Outcome) {
        let Some(call) = self.call(id).filter(|call| call.awaited > 0) else { return };
        call.awaited -= 1;
        if matches!(call.progress, Progress::Done | Progress::NoEffect) {
            return;
        }
        let (progress, what, why) = match outcome {
            Outcome::Done(output) => return self.succeeded(id, output),
            Outcome::Fault(why) => (Progress::NoEffect, "refused", why),
            Outcome::TurnedAway(why) if call.sent == 1 => (Progress::NoEffect, "refused", why),
            Outcome::NotSent(why) if call.sent == 1 => (Progress::NoEffect, "could not be called", why),
            // That this copy did not get through says nothing of the one before it.
            Outcome::TurnedAway(why) | Outcome::NotSent(why) => (Progress::Unknown, "could not be called again", why),
            Outcome::Unknown(why) => (Progress::Unknown, "gave no valid reply", why),
        };
        if progress != call.progress {
            self.did_not_succeed(id, progress, &format!("{what}: {why}"));
        }
    }

    fn succeeded(&mut self, id: CallId, output: &Value) {
        let place = id.activity;
        let (phase, is_latest) = (self.steps[place].phase.clone(), self.is_latest(id));
        let Some(call) = self.call(id) else { return };
        let is_late = call.progress == Progress::Unknown;
        call.succeed(output);
        // If a late success cannot be restored, and nothing has been done in its place, it had best be used.
        let is_kept = phase == Phase::Calling || (phase == Phase::Clearing && call.owed() == Compensation::Park);
        self.note_call(id, |service| format!("{service} succeeded{}", if is_late { ", late" } else { "" }));
        if !(is_latest && is_kept) {
            return;
        }
        let process = self.plan.process().clone();
        let output = Data::of(output);
        let miss = process.activities()[place].expect.as_ref().and_then(|expect| match expect.holds(&output) {
            Ok(true) => None,
            Ok(false) => Some(match expect.reads().names.iter().find(|name| !output.has(name)) {
                Some(absent) => format!("misses {expect}, and has no field {}", quoted(absent)),
                None => format!("misses {expect}"),
            }),
            Err(why) => Some(format!("cannot be tested with {expect}: {why}")),
        });
        let Some(call) = self.call(id) else { return };
        call.is_unwanted = miss.is_some();
        if let Some(miss) = miss {
            let error = format!("the reply of {} {miss}", call.service());
            self.record_error(place, &error);
            return self.enter(place, Phase::Clearing);
        }
        (self.steps[place].output, self.steps[place].error) = (Some(output), None);
        self.enter(place, Phase::Completed);
    }

    /// `what` follows the service's name in a sentence.
    fn did_not_succeed(&mut self, id: CallId, progress: Progress, what: &str) {
        let is_current = self.is_latest(id) && self.steps[id.activity].phase == Phase::Calling;
        let Some(call) = self.call(id) else { return };
        (call.progress, call.is_unwanted) = (progress, true);
        let (error, owed) = (one_line(&format!("{} {what}", call.service()), REASON_CHARS), call.owed());
        if !is_current {
            return self.note(Some(id.activity), |_| error);
        }
        self.record_error(id.activity, &error);
        // An abort is sent while the run goes on. Without one, going on could do the work twice.
        if owed == Compensation::Park {
            self.enter(id.activity, Phase::Clearing);
        } else {
            self.handle_failure(id.activity, self.now);
        }
    }

    pub(super) fn delayed(&mut self, id: CallId, by: Millis) {
        if let Some(call) = self.call(id) {
            call.times_out = call.times_out.saturating_add(by);
            self.note_call(id, |service| format!("the call to {service} waits {by} ms for the journal"));
        }
    }

    pub(super) fn notice_timeouts(&mut self) {
        let silent = self.calls().filter(|call| call.progress == Progress::Running && call.times_out <= self.now);
        for (request, is_aborted) in Vec::from_iter(silent.map(|call| (call.request.clone(), call.is_undone))) {
            let timeout = humantime::format_duration(self.plan.process().activities()[request.call.activity].timeout);
            self.did_not_succeed(request.call, Progress::Unknown, &format!("did not answer within {timeout}"));
            self.actions.extend((!is_aborted).then_some(Action::Silent(request.binding)));
        }
    }

    pub(super) fn undone(&mut self, id: CallId, undo: UndoKind, error: Option<&str>) {
        let now = self.now;
        let Some(call) = self.call(id).filter(|call| call.undo.in_flight == Some(undo)) else { return };
        call.undo.in_flight = None;
        let (error, number) = (error.map(|error| one_line(error, REASON_CHARS)), id.number);
        match &error {
            // The call succeeded while its abort was on the way, and only a restore counts now.
            _ if undo != call.undo_kind() => {}
            Some(error) => call.fail_undo(error.clone(), now),
            None => call.is_undone = true,
        }
        self.note_call(id, |service| match error {
            Some(error) => format!("{service} failed to {undo} try {number}: {error}"),
            None => format!("{service} confirmed the {undo} of try {number}"),
        });
    }

    /// Whatever was in flight is lost, and may or may not have been sent.
    pub(super) fn recover(&mut self) {
        self.note(None, |_| "taken up again from its journal".to_owned());
        let (mut unknown, mut repeated) = (Vec::new(), Vec::new());
        for call in self.steps.iter_mut().flat_map(|step| &mut step.calls) {
            (call.awaited, call.undo.in_flight) = (0, None);
            if call.progress == Progress::Running {
                if call.is_repeatable() { &mut repeated } else { &mut unknown }.push(call.request.call);
            }
        }
        for place in 0..self.steps.len() {
            if self.steps[place].phase == Phase::Binding {
                self.bind(place);
            }
        }
        for id in unknown {
            self.did_not_succeed(id, Progress::Unknown, "had not answered when the node stopped");
        }
        // One that is cancelled is sent again only if that is the one way to learn what to restore.
        for id in repeated {
            if self.call(id).is_some_and(|call| !call.is_unwanted || call.owed() == Compensation::Wait) {
                self.send_again(id);
            } else {
                self.did_not_succeed(id, Progress::Unknown, "had not answered when the node stopped");
            }
        }
    }

    pub(super) fn mended(&mut self, binding: &Binding) {
        let owing = self.steps.iter_mut().flat_map(|step| &mut step.calls).filter(|call| !call.is_settled());
        for call in owing.filter(|call| is_same(&call.request.binding, binding)) {
            // What it promises now, it did not promise when it got the call.
            let idempotent = call.request.binding.idempotent && binding.idempotent;
            call.request.binding = Arc::new(Binding { idempotent, ..binding.clone() });
        }
        self.note(None, |_| format!("undos now go to {} as it has since been registered", binding.service));
    }

    /// This is about what parks the run, or, once that has ended, about what it left unsettled.
    pub(super) fn resume(&mut self, is_settled: bool) {
        let stuck: Vec<_> = match self.ended {
            Some(_) => self.calls().filter(|call| !call.is_settled()).collect(),
            None => self.steps.iter().filter_map(|step| step.awaited_undo()).filter(|call| call.is_stuck()).collect(),
        };
        for id in Vec::from_iter(stuck.into_iter().map(|call| call.request.call)) {
            let is_holding = self.is_latest(id) && self.steps[id.activity].phase == Phase::Clearing;
            let Some(call) = self.call(id) else { continue };
            (call.undo.due, call.undo.failures, call.is_undone) = (0, 0, is_settled);
            let can_ask =
                call.owed() == Compensation::Park && call.progress == Progress::Unknown && call.is_repeatable();
            if can_ask && is_holding {
                call.is_unwanted = false;
                self.enter(id.activity, Phase::Calling);
            }
            self.note_call(id, |service| match is_settled {
                true => format!("a person has settled try {} with {service}", id.number),
                false => "resumed".to_owned(),
            });
            if can_ask {
                self.send_again(id);
            }
        }
    }

    fn send_again(&mut self, id: CallId) {
        let now = self.now;
        let action = self.call(id).map(|call| call.send(now));
        self.actions.extend(action);
        self.note_call(id, |service| format!("called {service} again, with the same key"));
    }

    fn is_latest(&self, id: CallId) -> bool {
        self.steps[id.activity].calls.len() == id.number as usize
    }
}

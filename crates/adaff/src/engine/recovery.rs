//! What the plan does about a failure: retry, ignore, cancel, and undo.

use super::{Call, Engine, Millis, Phase};
use crate::handlers;
use crate::limits::REASON_CHARS;
use crate::plan::Consequence;
use crate::source::one_line;

impl Engine {
    pub(super) fn record_error(&mut self, place: usize, error: &str) {
        let error = one_line(error, REASON_CHARS);
        self.note(Some(place), |_| error.clone());
        self.steps[place].error = Some(error);
    }

    /// Another try would get no further, as the fault is in the activity's own expressions.
    pub(super) fn fail_untried(&mut self, place: usize, error: &str) {
        self.record_error(place, error);
        self.fail(place);
    }

    /// After a try has failed: another, no sooner than `until`, or the end of the activity.
    pub(super) fn handle_failure(&mut self, place: usize, until: Millis) {
        self.steps[place].failures += 1;
        if self.failure.is_none() && handlers::retry(self.steps[place].failures, self.plan.handling[place].retries) {
            self.enter(place, Phase::Ready { binding: None, until });
        } else {
            self.fail(place);
        }
    }

    fn fail(&mut self, place: usize) {
        let plan = self.plan.clone();
        let is_ignored = plan.handling[place].is_ignored;
        self.is_partial |= is_ignored;
        self.enter(place, if is_ignored { Phase::Ignored } else { Phase::Failed });
        self.note(Some(place), |_| if is_ignored { "failed, which is ignored" } else { "failed" }.to_owned());
        let (name, error) = (plan.name(place), self.steps[place].error.clone().unwrap_or_default());
        match plan.consequence(place) {
            Consequence::CancelEverything => self.cancel_everything(format!("{name} failed: {error}")),
            Consequence::Cancel { activities, needed } => {
                activities.into_iter().for_each(|other| self.cancel(other));
                match needed {
                    Some(needed) if needed == place => self.stop(format!("{name} failed: {error}")),
                    Some(needed) => self.stop(format!("{name} failed, which cancels {}: {error}", plan.name(needed))),
                    None => {}
                }
            }
        }
    }

    /// Nothing further begins. What is running finishes.
    fn stop(&mut self, reason: String) {
        if self.failure.is_none() {
            self.note(None, |_| format!("nothing further begins, as {reason}"));
            self.failure = Some(one_line(&reason, 2 * REASON_CHARS));
        }
        self.has_moved = true;
    }

    pub(super) fn cancel_everything(&mut self, reason: String) {
        self.stop(reason);
        (0..self.steps.len()).for_each(|place| self.cancel(place));
    }

    fn cancel(&mut self, place: usize) {
        let step = &mut self.steps[place];
        let phase = match step.phase {
            Phase::Pending => Phase::Skipped,
            Phase::Binding | Phase::Ready { .. } if step.calls.is_empty() => Phase::Skipped,
            Phase::Binding | Phase::Ready { .. } => Phase::Abandoned,
            Phase::Calling | Phase::Clearing | Phase::Completed => Phase::Cancelling,
            _ => return,
        };
        if let (Phase::Calling, Some(call)) = (&step.phase, step.calls.last_mut()) {
            call.is_unwanted = true;
        }
        step.output = None;
        self.note(Some(place), |_| if phase == Phase::Skipped { "skipped" } else { "cancelled" }.to_owned());
        self.enter(place, phase);
    }

    /// Moves on every step that a failure has caught up with, and sends the undos that are due.
    pub(super) fn take_back(&mut self) {
        let process = self.plan.process().clone();
        let mut holds_earlier = vec![false; self.steps.len()];
        for &place in process.graph.order.iter().rev() {
            let is_held = process.graph.followers[place].iter().any(|&later| holds_earlier[later]);
            let step = &mut self.steps[place];
            if let (Phase::Cancelling, Some(call), false) = (&step.phase, step.calls.last_mut(), is_held) {
                call.is_unwanted = true;
            }
            let is_undone = step.awaited_undo().is_some_and(|call| call.is_unwanted && call.is_settled());
            match step.phase {
                Phase::Cancelling if is_undone => self.enter(place, Phase::Cancelled),
                Phase::Clearing if is_undone => self.handle_failure(place, self.now),
                Phase::Pending | Phase::Binding | Phase::Ready { .. } if self.failure.is_some() => {
                    if step.failures > 0 { self.fail(place) } else { self.cancel(place) }
                }
                _ => {}
            }
            holds_earlier[place] = is_held || self.steps[place].phase == Phase::Cancelling;
            self.send_undos(place);
        }
    }

    fn send_undos(&mut self, place: usize) {
        for index in 0..self.steps[place].calls.len() {
            let call = &mut self.steps[place].calls[index];
            if call.undo_due().is_some_and(|due| due <= self.now) {
                let (id, undo) = (call.request.call, call.undo_kind());
                self.actions.push(call.send_undo());
                self.note_call(id, |service| format!("asked {service} to {undo} try {}", id.number));
            }
        }
    }

    /// The first call that the run cannot get past without a person.
    pub(super) fn parked_by(&self) -> Option<&Call> {
        self.steps.iter().filter_map(|step| step.awaited_undo()).find(|call| call.is_stuck())
    }
}

//! The normal flow: activities begin when their turn comes, and the run ends when they have.

use super::{Action, Binding, Call, CallId, Engine, Millis, Phase, Request, doubled, millis};
use crate::expression::{Data, Expression};
use crate::handlers;
use crate::limits::{LONGEST_RETRY_PAUSE, RETRY_PAUSE};
use crate::process::INPUT;
use soapbox_protocol::adaff::RunStatus;
use std::sync::Arc;

impl Engine {
    pub(super) fn go_on(&mut self) {
        if self.ended.is_some() || self.parked_by().is_some() {
            return;
        }
        let process = self.plan.process().clone();
        // One that was cancelled before its turn has ended, but those after it must still wait for those before it.
        let mut is_past = vec![false; self.steps.len()];
        for &place in &process.graph.order {
            let has_turn = process.activities()[place].after.iter().all(|&earlier| is_past[earlier]);
            if has_turn && self.steps[place].phase == Phase::Pending {
                self.begin(place);
            }
            is_past[place] = has_turn && self.steps[place].phase.has_ended();
        }
        if self.has_moved {
            return;
        }
        for place in 0..self.steps.len() {
            if matches!(self.steps[place].phase, Phase::Ready { binding: None, until } if until <= self.now) {
                self.bind(place);
            }
        }
        // A task may turn out to have no service, and a call would then leave together with its own abort.
        if self.steps.iter().all(|step| step.phase != Phase::Binding) {
            (0..self.steps.len()).for_each(|place| self.call_if_ready(place));
        }
        if is_past.iter().all(|&is_past| is_past) {
            self.end();
        }
    }

    fn begin(&mut self, place: usize) {
        let process = self.plan.process().clone();
        let activity = &process.activities()[place];
        if let Some(when) = &activity.when {
            match when.holds(&self.data_for(when, Some(place))) {
                Ok(true) => {}
                Ok(false) => {
                    self.note(Some(place), |_| format!("skipped, as {when} is false"));
                    return self.enter(place, Phase::Skipped);
                }
                Err(why) => return self.fail_untried(place, &format!("`when` cannot be worked out: {why}")),
            }
        }
        let input = match &activity.input {
            Some(input) => input.value(&self.data_for(input, Some(place))),
            None => self.input.to_json(),
        };
        match input {
            Ok(input) => {
                self.steps[place].input = Arc::new(input);
                self.bind(place);
            }
            Err(why) => self.fail_untried(place, &format!("`input` cannot be worked out: {why}")),
        }
    }

    /// What an expression of the activity `reader`, or of the whole run, reads.
    fn data_for(&self, expression: &Expression, reader: Option<usize>) -> Data {
        let (process, reads) = (self.plan.process(), expression.reads());
        let places: Vec<_> = if reads.everything {
            let is_before = |&place: &usize| reader.is_none_or(|reader| process.graph.is_before(place, reader));
            (0..self.steps.len()).filter(is_before).collect()
        } else {
            reads.names.iter().filter_map(|name| process.place(name)).collect()
        };
        let output = |place: usize| self.steps[place].output.clone().unwrap_or_else(|| Data::of(&handlers::ignore()));
        let outputs = places.into_iter().map(|place| (self.plan.name(place), output(place)));
        Data::object(outputs.chain([(INPUT, self.input.clone())]))
    }

    pub(super) fn bind(&mut self, place: usize) {
        let task = self.plan.process().activities()[place].task.clone();
        let tried = self.steps[place].calls.iter().map(|call| call.request.binding.clone()).collect();
        self.actions.push(Action::Bind { activity: place, task, tried });
        self.enter(place, Phase::Binding);
    }

    pub(super) fn bound(&mut self, place: usize, binding: Option<&Binding>) {
        let Some(step) = self.steps.get(place).filter(|step| step.phase == Phase::Binding) else { return };
        let Some(binding) = binding else {
            let task = &self.plan.process().activities()[place].task;
            self.record_error(place, &format!("no service performs the task {task}"));
            let until = self.after_pause(self.steps[place].failures);
            return self.handle_failure(place, until);
        };
        let repeats = step.calls.iter().filter(|call| is_same(&call.request.binding, binding)).count() as u32;
        let until = repeats.checked_sub(1).map_or(self.now, |earlier| self.after_pause(earlier));
        self.enter(place, Phase::Ready { binding: Some(Arc::new(binding.clone())), until });
    }

    fn after_pause(&self, earlier_pauses: u32) -> Millis {
        self.now.saturating_add(millis(doubled(RETRY_PAUSE, earlier_pauses, LONGEST_RETRY_PAUSE)))
    }

    fn call_if_ready(&mut self, place: usize) {
        let step = &self.steps[place];
        let binding = match &step.phase {
            Phase::Ready { binding: Some(binding), until } if *until <= self.now => binding.clone(),
            _ => return,
        };
        // A provider that goes by an abort's fields, not by its key, could take the new try for the old one.
        let is_being_undone = |call: &Call| call.undo.in_flight.is_some() && call.undo.failures == 0;
        if step.calls.iter().any(|call| is_same(&call.request.binding, &binding) && is_being_undone(call)) {
            return;
        }
        let activity = &self.plan.process().activities()[place];
        let id = CallId { activity: place, number: step.calls.len() as u32 + 1 };
        let key = format!("{}.{}.{}", self.id, activity.name, id.number);
        let request = Request { call: id, binding, key, input: step.input.clone() };
        let mut call = Call::new(request, activity.timeout, activity.read_only);
        self.actions.push(call.send(self.now));
        self.steps[place].calls.push(call);
        self.note_call(id, |service| match id.number {
            1 => format!("called {service}"),
            number => format!("called {service}, as try {number}"),
        });
        self.enter(place, Phase::Calling);
    }

    fn end(&mut self) {
        let process = self.plan.process().clone();
        if let Some(goal) = process.goal.as_ref().filter(|_| self.failure.is_none()) {
            match goal.holds(&self.data_for(goal, None)) {
                Ok(true) => {}
                Ok(false) => return self.cancel_everything(format!("it missed its goal, {goal}")),
                Err(why) => return self.cancel_everything(format!("its goal cannot be worked out: {why}")),
            }
        }
        let status = match (&self.failure, self.is_partial) {
            (Some(_), _) => RunStatus::Failed,
            (None, true) => RunStatus::Partial,
            (None, false) => RunStatus::Completed,
        };
        self.ended = Some((self.now, status));
        self.note(None, |_| format!("ended as {status}"));
    }
}

pub(super) fn is_same(one: &Binding, other: &Binding) -> bool {
    one.service == other.service && one.group == other.group
}

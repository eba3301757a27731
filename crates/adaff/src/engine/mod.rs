//! One run of a plan, as a state machine: journalled events go in, and actions come out.
//!
//! Its state is a function of its entries alone, so replaying a journal is all there is to recovery. An event only
//! records what is now known; `advance` then works out everything that follows from it.

mod call;
mod event;
mod flow;
mod recovery;
mod replies;
#[cfg(test)]
mod tests;
mod view;

pub use event::*;

use crate::expression::Data;
use crate::handlers::Progress;
use crate::plan::Plan;
use crate::source::one_line;
use call::Call;
use serde_json::Value;
use soapbox_protocol::Name;
use soapbox_protocol::adaff::{Moment, RunStatus};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

/// A run.
#[derive(Debug)]
pub struct Engine {
    id: Name,
    plan: Arc<Plan>,
    input: Data,
    /// For each activity, by its place.
    steps: Vec<Step>,
    now: Millis,
    started: Option<Millis>,
    /// Why it will end as failed. Once there is a reason, nothing further begins.
    failure: Option<String>,
    /// A failure was ignored.
    is_partial: bool,
    ended: Option<(Millis, RunStatus)>,
    /// A step has changed its phase since the engine last looked at them all.
    has_moved: bool,
    actions: Vec<Action>,
    timeline: Option<Vec<Moment>>,
}

/// An activity, in one run.
#[derive(Debug, Default)]
struct Step {
    phase: Phase,
    /// Worked out once, so that every try gets the same.
    input: Arc<Value>,
    /// What later activities read. There is none once it is cancelled.
    output: Option<Data>,
    calls: Vec<Call>,
    /// This counts the tries that found no service too.
    failures: u32,
    error: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
enum Phase {
    #[default]
    Pending,
    Binding,
    /// It will call this service, or else ask for one again, no sooner than `until`.
    Ready {
        binding: Option<Arc<Binding>>,
        until: Millis,
    },
    Calling,
    /// Its latest try failed, and must be taken back before the failure is handled.
    Clearing,
    /// It was cancelled, and its latest call has yet to be taken back.
    Cancelling,
    Completed,
    Ignored,
    Failed,
    Cancelled,
    /// It was cancelled between two tries.
    Abandoned,
    Skipped,
}

impl Phase {
    fn has_ended(&self) -> bool {
        matches!(
            self,
            Self::Completed | Self::Ignored | Self::Failed | Self::Cancelled | Self::Abandoned | Self::Skipped
        )
    }
}

impl Step {
    /// The call whose undo the run is waiting for.
    fn awaited_undo(&self) -> Option<&Call> {
        self.calls.last().filter(|_| matches!(self.phase, Phase::Clearing | Phase::Cancelling))
    }
}

impl Engine {
    /// A run that waits for [`Event::Started`]. Its `id` goes into the key of every call.
    pub fn new(id: &Name, plan: Arc<Plan>, input: &Value) -> Self {
        Self {
            id: id.clone(),
            steps: plan.process().activities().iter().map(|_| Step::default()).collect(),
            plan,
            input: Data::of(input),
            now: 0,
            started: None,
            failure: None,
            is_partial: false,
            ended: None,
            has_moved: false,
            actions: Vec::new(),
            timeline: None,
        }
    }

    /// Makes it keep a [`timeline`](Self::timeline).
    #[must_use]
    pub fn with_timeline(self) -> Self {
        Self { timeline: Some(Vec::new()), ..self }
    }

    /// Takes the next entry of the journal, and gives what is to be done about it.
    pub fn apply(&mut self, entry: &Entry) -> Vec<Action> {
        self.now = self.now.max(entry.at);
        if self.started.is_none() {
            self.started = Some(self.now);
            self.note(None, |_| "started".to_owned());
        }
        if self.deadline().is_some_and(|deadline| deadline <= self.now) {
            let allowed = humantime::format_duration(self.plan.process().deadline.unwrap_or_default());
            self.cancel_everything(format!("the deadline of {allowed} passed"));
        }
        match &entry.event {
            Event::Started | Event::Tick => {}
            Event::Bound { activity, binding } => self.bound(*activity, binding.as_ref()),
            Event::Replied { call, outcome } => self.replied(*call, outcome),
            Event::Undone { call, undo, error } => self.undone(*call, *undo, error.as_deref()),
            Event::Delayed { calls, by } => calls.iter().for_each(|&call| self.delayed(call, *by)),
            Event::Recovered => self.recover(),
            Event::Cancelled if self.ended.is_none() => self.cancel_everything("it was cancelled".to_owned()),
            Event::Cancelled => {}
            Event::Mended { binding } => self.mended(binding),
            Event::Resumed { settled } => self.resume(*settled),
        }
        self.advance();
        std::mem::take(&mut self.actions)
    }

    /// Failures are handled to the end before anything begins, as they may rule it out.
    fn advance(&mut self) {
        self.notice_timeouts();
        loop {
            self.has_moved = false;
            self.take_back();
            if !self.has_moved {
                self.go_on();
            }
            if !self.has_moved {
                return;
            }
        }
    }

    /// When it next needs an [`Event::Tick`]. What is due already, and not done, waits for some other event.
    pub fn wake_at(&self) -> Option<Millis> {
        let pauses = self.steps.iter().filter_map(|step| match step.phase {
            Phase::Ready { until, .. } => Some(until),
            _ => None,
        });
        let timeouts = self.calls().filter(|call| call.progress == Progress::Running).map(|call| call.times_out);
        let times = pauses.chain(timeouts).chain(self.calls().filter_map(Call::undo_due)).chain(self.deadline());
        times.filter(|&time| time > self.now).min()
    }

    /// Nothing is in flight and no timer is set: it has ended, or only a person can move it.
    pub fn is_idle(&self) -> bool {
        self.calls().all(|call| call.awaited == 0 && call.undo.in_flight.is_none())
            && self.steps.iter().all(|step| step.phase != Phase::Binding)
            && self.wake_at().is_none()
    }

    /// A run that is already failing has none: it would take back what the requirement says to keep.
    fn deadline(&self) -> Option<Millis> {
        let allowed = self.plan.process().deadline.filter(|_| self.failure.is_none() && self.ended.is_none())?;
        Some(self.started?.saturating_add(millis(allowed)))
    }

    fn calls(&self) -> impl Iterator<Item = &Call> {
        self.steps.iter().flat_map(|step| &step.calls)
    }

    fn call(&mut self, id: CallId) -> Option<&mut Call> {
        self.steps.get_mut(id.activity)?.calls.get_mut((id.number as usize).checked_sub(1)?)
    }

    fn enter(&mut self, place: usize, phase: Phase) {
        self.steps[place].phase = phase;
        self.has_moved = true;
    }

    fn note(&mut self, place: Option<usize>, text: impl FnOnce(&Self) -> String) {
        let Some(mut timeline) = self.timeline.take() else { return };
        let mut moment = Moment::new(UNIX_EPOCH + Duration::from_millis(self.now), one_line(&text(self), usize::MAX));
        moment.activity = place.map(|place| self.plan.process().activities()[place].name.clone());
        timeline.push(moment);
        self.timeline = Some(timeline);
    }

    /// Notes something about a call. `text` gets the name of its service.
    fn note_call(&mut self, id: CallId, text: impl FnOnce(&str) -> String) {
        self.note(Some(id.activity), |run| text(run.steps[id.activity].calls[id.number as usize - 1].service()));
    }
}

fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

/// `first`, doubled `times` times. There is no jitter, which a replay could not repeat.
fn doubled(first: Duration, times: u32, most: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(times)).min(most)
}

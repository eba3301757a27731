//! A run as its user sees it.

use super::{Binding, Call, Engine, Millis, Phase, Step};
use crate::handlers::{Compensation, Progress};
use serde_json::Value;
use soapbox_protocol::Name;
use soapbox_protocol::adaff::{Activity, ActivityStatus, Moment, RunStatus, Unsettled};
use std::{collections::BTreeMap, sync::Arc};

impl Engine {
    /// Where it stands. A parked run goes on by itself if a late reply, or a later attempt at an undo, frees it.
    pub fn status(&self) -> RunStatus {
        match self.ended {
            Some((_, status)) => status,
            None if self.parked_by().is_some() => RunStatus::Parked,
            None => RunStatus::Running,
        }
    }

    /// Why it is parked, or else why it fails.
    pub fn reason(&self) -> Option<String> {
        let Some(call) = self.parked_by() else { return self.failure.clone() };
        let (activity, service) = (self.plan.name(call.request.call.activity), call.service());
        let state =
            if call.progress == Progress::Done { "must be taken back" } else { "may or may not have been done" };
        Some(format!("{activity} {state} at {service}: {}", call.trouble().unwrap_or_default()))
    }

    /// When it ended.
    pub fn finished(&self) -> Option<Millis> {
        self.ended.map(|(at, _)| at)
    }

    /// Its activities, by name.
    pub fn activities(&self) -> BTreeMap<Name, Activity> {
        let names = self.plan.process().activities().iter().map(|activity| activity.name.clone());
        names.zip(self.steps.iter().map(Step::describe)).collect()
    }

    /// The undos that are owed.
    pub fn unsettled(&self) -> Vec<Unsettled> {
        let describe = |call: &Call| {
            let activity = self.plan.process().activities()[call.request.call.activity].name.clone();
            let mut unsettled = Unsettled::new(activity, call.request.binding.service.clone(), call.undo_kind());
            (unsettled.key, unsettled.error) = (call.request.key.clone(), call.trouble());
            unsettled
        };
        self.calls()
            .filter(|call| !matches!(call.owed(), Compensation::Nothing | Compensation::Wait))
            .map(describe)
            .collect()
    }

    /// The services that owe an undo, each once.
    pub fn debtors(&self) -> Vec<Arc<Binding>> {
        let bindings = self.calls().filter(|call| !call.is_settled()).map(|call| &call.request.binding);
        BTreeMap::from_iter(bindings.map(|it| ((&it.group, &it.service), Arc::clone(it)))).into_values().collect()
    }

    /// All that has happened, if it was made [`with_timeline`](Self::with_timeline).
    pub fn timeline(&self) -> Vec<Moment> {
        self.timeline.clone().unwrap_or_default()
    }
}

impl Step {
    fn describe(&self) -> Activity {
        let latest = self.calls.last();
        let done = latest.filter(|call| call.progress == Progress::Done);
        let status = match (&self.phase, done) {
            (Phase::Pending, _) => ActivityStatus::Pending,
            (Phase::Cancelling | Phase::Cancelled, Some(call)) if call.is_undone => ActivityStatus::Restored,
            (Phase::Completed, _) | (Phase::Cancelling | Phase::Cancelled, Some(_)) => ActivityStatus::Completed,
            (Phase::Binding | Phase::Ready { .. } | Phase::Calling | Phase::Clearing | Phase::Cancelling, _) => {
                ActivityStatus::Running
            }
            (Phase::Cancelled | Phase::Abandoned, _) => ActivityStatus::Aborted,
            (Phase::Ignored, _) => ActivityStatus::Ignored,
            (Phase::Failed, _) => ActivityStatus::Failed,
            (Phase::Skipped, _) => ActivityStatus::Skipped,
        };
        let mut activity = Activity::new(status);
        activity.service = latest.map(|call| call.request.binding.service.clone());
        activity.tries = self.calls.len() as u32;
        let standing = done.filter(|_| status == ActivityStatus::Completed);
        activity.output = standing.map_or(Value::Null, |call| Value::clone(&call.output));
        activity.error.clone_from(&self.error);
        activity
    }
}

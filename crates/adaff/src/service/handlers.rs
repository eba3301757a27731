//! The failure handlers as endpoints, for an orchestrator that keeps its own state. They decide and call by the same
//! code as a run, and write no journal.

use super::calls::{self, Undone};
use super::{State, binder};
use crate::engine::Outcome;
use crate::handlers::{self, Compensation, Progress};
use crate::limits;
use soapbox_platform::Caller;
use soapbox_protocol::adaff::{
    Activity, ActivityStatus, CallOutcome, Called, Compensate, Compensated, Ignore, Rebind, Rebound, Retried, Retry,
    UndoKind,
};
use soapbox_protocol::registry::{Service, default_group};
use soapbox_protocol::{Error, ErrorCode, MessageId, Name};
use std::{sync::Arc, time::Duration};
use tokio::time::Instant;

pub(super) async fn rebind(state: Arc<State>, caller: Caller, request: Rebind) -> Result<Rebound, Error> {
    let Rebind { task, tried, groups, .. } = request;
    if tried.len() > limits::MOST_RETRIES as usize + 1 {
        let text = format!("`tried` may name at most {} tries", limits::MOST_RETRIES + 1);
        return Err(Error::new(ErrorCode::BadRequest, text));
    }
    let groups = if groups.is_empty() { vec![default_group()] } else { groups };
    groups.iter().try_for_each(|group| caller.require_read(group))?;
    state.catalog.catch_up().await?;
    let tried: Vec<_> = tried.iter().map(|name| (None, name)).collect();
    let service = binder::choose(&state, &task, &groups, &tried);
    let service =
        service.ok_or_else(|| Error::new(ErrorCode::NotFound, format!("no service performs the task {task}")))?;
    Ok(Rebound::new(service.name, service.group))
}

pub(super) async fn retry(state: Arc<State>, caller: Caller, request: Retry) -> Result<Retried, Error> {
    if !handlers::retry(request.tries, request.max_retry.unwrap_or(limits::DEFAULT_RETRIES)) {
        return Ok(Retried::new(request.tries));
    }
    let service = registered(&state, request.group, &request.service).await?;
    let (key, timeout, began) =
        (request.key.unwrap_or_else(MessageId::unique), bounded(request.timeout), Instant::now());
    let outcome = state
        .providers
        .perform(&calls::binding(service.clone()), &key, &request.input, timeout, caller.traceparent.as_deref())
        .await;
    if matches!(outcome, Outcome::Unknown(_)) && began.elapsed() >= timeout {
        binder::report_silence(&state, &service.group, &service.name).await;
    }
    let mut retried = Retried::new(request.tries.saturating_add(1));
    retried.call = Some(called(outcome, key));
    Ok(retried)
}

pub(super) async fn ignore(_: Arc<State>, _: Name, request: Ignore) -> Result<Activity, Error> {
    let mut activity = Activity::new(ActivityStatus::Ignored);
    (activity.output, activity.error) = (handlers::ignore(), request.error);
    Ok(activity)
}

pub(super) async fn compensate(state: Arc<State>, caller: Caller, request: Compensate) -> Result<Compensated, Error> {
    let Compensate { service, status, group, key, input, output, timeout, .. } = request;
    let progress = match status {
        ActivityStatus::Pending => Progress::NotBegun,
        ActivityStatus::Running => Progress::Running,
        ActivityStatus::Completed => Progress::Done,
        _ => Progress::NoEffect,
    };
    let binding = calls::binding(registered(&state, group, &service).await?);
    let cannot = |why: &str| Err(Error::new(ErrorCode::Conflict, format!("{service} has no {why}")));
    let (undo, undone_status) = match handlers::compensate(progress, binding.can_abort, binding.can_restore) {
        Compensation::Skip => return Ok(Compensated::new(ActivityStatus::Skipped)),
        Compensation::Nothing => return Ok(Compensated::new(status)),
        Compensation::Wait => return cannot("abort: let the call end, and ask again"),
        Compensation::Park => return cannot("restore, so a person must take the call back"),
        Compensation::Abort => (UndoKind::Abort, ActivityStatus::Aborted),
        Compensation::Restore => (UndoKind::Restore, ActivityStatus::Restored),
    };
    let key = key.ok_or_else(|| Error::new(ErrorCode::BadRequest, "give the `key` of the call to take back"))?;
    // The same each time, so that a provider knows a repeat.
    let own_key: MessageId = format!("{}.{undo}", super::sha256(key.as_bytes())).parse()?;
    let undone = Undone { key: &key, input: &input, output: &output };
    let call = called(
        state.providers.undo(&binding, undo, &own_key, undone, bounded(timeout), caller.traceparent.as_deref()).await,
        own_key,
    );
    let mut compensated = Compensated::new(if call.outcome == CallOutcome::Succeeded { undone_status } else { status });
    (compensated.undo, compensated.call) = (Some(undo), Some(call));
    Ok(compensated)
}

async fn registered(state: &State, group: Option<Name>, name: &Name) -> Result<Service, Error> {
    let group = group.unwrap_or_else(default_group);
    state.catalog.catch_up().await?;
    let missing = || Error::new(ErrorCode::NotFound, format!("there is no service {name} in the group {group}"));
    state.catalog.service(&group, name).ok_or_else(missing)
}

fn bounded(timeout: Option<Duration>) -> Duration {
    timeout.unwrap_or(Duration::MAX).min(limits::ANSWER_WAIT)
}

fn called(outcome: Outcome, key: MessageId) -> Called {
    let (outcome, output, error) = match outcome {
        Outcome::Done(output) => (CallOutcome::Succeeded, output, None),
        Outcome::NotSent(why) => (CallOutcome::NotSent, Default::default(), Some(why)),
        Outcome::Fault(why) | Outcome::TurnedAway(why) => (CallOutcome::Fault, Default::default(), Some(why)),
        Outcome::Unknown(why) => (CallOutcome::Unknown, Default::default(), Some(why)),
    };
    let mut called = Called::new(outcome, key);
    (called.output, called.error) = (output, error);
    called
}

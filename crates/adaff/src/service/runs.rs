//! Starting runs, and looking at them. Any node can show any run, from its journal.

use super::driver::{Begin, Order};
use super::journal::{Heading, Opening};
use super::{State, calls, now, replay, runner, sha256};
use crate::limits;
use futures_util::{StreamExt, TryStreamExt, stream};
use opentelemetry::{KeyValue, trace::SpanBuilder};
use soapbox_platform::Span;
use soapbox_platform::{Caller, Claim};
use soapbox_protocol::adaff::{ListRuns, RemoveRun, Run, RunStatus, ShowRun, StartRun, WaitForRun};
use soapbox_protocol::wire::{self, limits::PAGE_ITEMS, limits::PAGE_ITEMS_MOST};
use soapbox_protocol::{Error, ErrorCode, Name, Page, broker::Removed};
use std::{sync::Arc, time::Duration};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout_at};

/// Whether a user started the run that they ask about.
pub(super) async fn is_own(state: Arc<State>, claim: Claim) -> Result<bool, Error> {
    Ok(state.journal.head(&claim.about).await?.is_some_and(|head| head.heading.user == claim.user))
}

pub(super) async fn start(state: Arc<State>, caller: Caller, request: StartRun) -> Result<Run, Error> {
    let user = &caller.user;
    let wait = request.wait.unwrap_or_default();
    let deadline = Instant::now() + wait.min(limits::ANSWER_WAIT);
    calls::check_size(&request.input, state.message_bytes)
        .map_err(|why| Error::new(ErrorCode::TooLarge, format!("the input {why}")))?;
    let stem: Name = wire::unique_token().parse()?;
    let Some(key) = &request.idempotency_key else {
        let run = begin(&state, &caller, request, (stem.clone(), stem, None), deadline).await?;
        return run
            .ok_or_else(|| Error::new(ErrorCode::Unavailable, "the run may or may not have begun: see `run list`"));
    };

    // A name has no space, so one user's key is never another's.
    let id: Name = sha256(format!("{user} {key}").as_bytes())[..stem.len()].parse()?;
    // So that a provider's log leads to the run.
    let stem: Name = format!("{id}-{}", &stem[stem.len() - 8..]).parse()?;
    let StartRun { process, version, input, requirement, max_retry, .. } = &request;
    let mut asked = serde_json::json!([process, version, input, requirement, max_retry]);
    asked.sort_all_objects();
    let hash = Some(sha256(&wire::to_json(&asked)?));
    loop {
        match state.journal.head(&id).await? {
            Some(head) if head.heading.request == hash => return await_end(&state, &id, deadline).await,
            Some(_) => {
                let text = format!("the idempotency key {key:?} was used for another request, which began run {id}");
                return Err(Error::new(ErrorCode::Conflict, text));
            }
            None if state.stopping.is_cancelled() => {
                return Err(Error::new(ErrorCode::Unavailable, "the node is stopping"));
            }
            None => {}
        }
        let names = (id.clone(), stem.clone(), hash.clone());
        match begin(&state, &caller, request.clone(), names, deadline).await? {
            Some(run) => return Ok(run),
            None => sleep(limits::OWNER_POLL).await,
        }
    }
}

/// `None` if another request has begun a run of that id, or is about to.
async fn begin(
    state: &Arc<State>,
    caller: &Caller,
    request: StartRun,
    (id, stem, hash): (Name, Name, Option<String>),
    deadline: Instant,
) -> Result<Option<Run>, Error> {
    let StartRun { process, version, input, requirement, max_retry, wait, .. } = request;
    let edition = state.processes.edition(&process, version).await?;
    let opening = Opening { sha256: edition.sha256, stem, requirement, max_retry, input };
    let (engine, plan) = replay::engine(state, &opening).await?;
    state.runner.admit().await?;

    let span = state.platform.telemetry().span(caller.traceparent.as_deref(), None, || {
        SpanBuilder::from_name(format!("run {process}"))
            .with_attributes([KeyValue::new("soapbox.run.id", id.to_string())])
    });
    let heading = Heading {
        id: id.clone(),
        user: caller.user.clone(),
        traceparent: span.as_ref().map(Span::traceparent).or_else(|| caller.traceparent.clone()),
        process,
        version: edition.version,
        started: now(),
        request: hash,
    };
    let ((stored, is_stored), (answer, answered)) = (oneshot::channel(), oneshot::channel());
    let waits = wait.is_some_and(|wait| !wait.is_zero());
    let order = if waits { Order::Await(answer) } else { Order::Describe(answer) };
    runner::begin(state, Begin { span, heading, opening, engine, plan, stored }, order);
    let Ok(stored) = is_stored.await else { return Ok(None) };
    stored?;
    let patience = if waits { deadline } else { Instant::now() + limits::OWNER_TIMEOUT };
    match timeout_at(patience, answered).await {
        Ok(Ok(run)) => run.map(Some),
        _ => Box::pin(await_end(state, &id, deadline)).await.map(Some),
    }
}

pub(super) async fn wait(state: Arc<State>, _: Name, request: WaitForRun) -> Result<Run, Error> {
    let wait = request.wait.unwrap_or(Duration::MAX).min(limits::ANSWER_WAIT);
    await_end(&state, &request.id, Instant::now() + wait).await
}

/// The run once it has ended or parked, or as it stands at the deadline.
async fn await_end(state: &State, id: &Name, deadline: Instant) -> Result<Run, Error> {
    loop {
        let (answer, answered) = oneshot::channel();
        if state.runner.tell(id, Order::Await(answer))
            && let Some(Ok(Ok(run))) = state.stopping.run_until_cancelled(timeout_at(deadline, answered)).await
        {
            return run;
        }
        let covers = state.journal.find(id).await?;
        if covers.last().standing.status != RunStatus::Running
            || Instant::now() >= deadline
            || state.stopping.is_cancelled()
        {
            return replay::describe(state, &covers).await;
        }
        sleep(limits::OWNER_POLL).await;
    }
}

pub(super) async fn show(state: Arc<State>, _: Name, request: ShowRun) -> Result<Run, Error> {
    let covers = state.journal.find(&request.id).await?;
    let replayed = replay::replay(&state, &covers, true).await?;
    let mut run = covers.head.heading.describe(&replayed.engine);
    (run.input, run.timeline) = (Some(replayed.opening.input), replayed.engine.timeline());
    Ok(run)
}

/// A page looks at `limit` runs and keeps those that fit, so its cost is bounded whatever the filters.
pub(super) async fn list(state: Arc<State>, caller: Caller, request: ListRuns) -> Result<Page<Run>, Error> {
    let not_ours = |_| Error::new(ErrorCode::BadRequest, "`after` must be the `next` of the page before");
    let after = request.after.as_deref().map(str::parse::<u64>).transpose().map_err(not_ours)?;
    let count = request.limit.unwrap_or(PAGE_ITEMS).clamp(1, PAGE_ITEMS_MOST);
    let mut heads = match request.newest_first {
        true => state.journal.heads_before(after, count).await?,
        false => state.journal.heads_within(after.unwrap_or(0), u64::MAX, count).await?,
    };
    let next = heads.last().filter(|_| heads.len() == count).map(|head| head.sequence);
    heads.retain(|head| {
        let may_see = caller.is_admin() || caller.user == head.heading.user;
        may_see && request.process.as_ref().is_none_or(|process| *process == head.heading.process)
    });
    let journal = &state.journal;
    let summary = |head| async move {
        journal.covers(head).await.map(|covers| covers.head.heading.summary(covers.last().standing.clone()))
    };
    let mut page = Page::of([], None, None);
    page.items = stream::iter(heads).map(summary).buffered(limits::READS_AT_ONCE).try_collect().await?;
    page.items.retain(|run: &Run| request.status.is_none_or(|status| status == run.status));
    page.next = next.map(|sequence| sequence.to_string().parse()).transpose()?;
    Ok(page)
}

pub(super) async fn remove(state: Arc<State>, _: Name, request: RemoveRun) -> Result<Removed, Error> {
    let (id, covers) = (&request.id, state.journal.find(&request.id).await?);
    let standing = &covers.last().standing;
    if !standing.is_closed() {
        let why = match standing.status {
            RunStatus::Running => "is running: cancel it, or wait for its end",
            RunStatus::Parked => "is parked: resume it first",
            _ if standing.unsettled.is_empty() => "is waiting for a late reply: try again in a minute",
            _ => "has undos that are unsettled: wait for them, or settle them and resume it with --settled",
        };
        return Err(Error::new(ErrorCode::Conflict, format!("run {id} {why}")));
    }
    state.journal.erase(&covers).await?;
    Ok(Removed::new(request.id))
}

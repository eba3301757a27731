//! Cancelling and resuming, which only a run's owner can do. Whichever node is asked passes it on, or becomes the owner.

use super::driver::Order;
use super::journal::Standing;
use super::{State, runner};
use crate::{engine::Event, limits};
use async_nats::{HeaderMap, Message};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use soapbox_protocol::adaff::{CancelRun, ResumeRun, Run, RunStatus};
use soapbox_protocol::wire::{self, chunks};
use soapbox_protocol::{Error, ErrorCode, Name, Operation};
use std::sync::Arc;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

/// What a person wants of a run.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Steering {
    Cancel,
    Resume { settled: bool },
}

impl Steering {
    /// The event for it, unless the run is in no state for that.
    pub(super) fn event(self, id: &Name, standing: &Standing) -> Result<Event, Error> {
        let status = standing.status;
        let refuse = |why: &str| Err(Error::new(ErrorCode::Conflict, format!("run {id} is {status}, {why}")));
        match self {
            Self::Cancel if matches!(status, RunStatus::Running | RunStatus::Parked) => Ok(Event::Cancelled),
            Self::Cancel => refuse("so it is too late to cancel it"),
            Self::Resume { settled } if status == RunStatus::Parked || !standing.unsettled.is_empty() => {
                Ok(Event::Resumed { settled })
            }
            Self::Resume { .. } => refuse("and is not waiting for anyone"),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Wish {
    id: Name,
    steering: Steering,
}

impl From<CancelRun> for Wish {
    fn from(request: CancelRun) -> Self {
        Self { id: request.id, steering: Steering::Cancel }
    }
}

impl From<ResumeRun> for Wish {
    fn from(request: ResumeRun) -> Self {
        Self { id: request.id, steering: Steering::Resume { settled: request.settled } }
    }
}

/// Tries until the run has an owner that answers.
pub(super) async fn steer<O>(state: Arc<State>, user: Name, request: O) -> Result<Run, Error>
where
    O: Operation<Reply = Run> + Into<Wish>,
{
    let (wish, deadline): (Wish, _) = (request.into(), Instant::now() + limits::OWNER_WAIT);
    loop {
        let covers = state.journal.find(&wish.id).await?;
        let last = covers.last();
        wish.steering.event(&wish.id, &last.standing)?;
        let is_elsewhere = !last.standing.idle && last.runner != state.platform.node();
        let outcome = if is_elsewhere && state.runner.is_alive(&last.runner).await? {
            let (nats, subject, body) =
                (state.platform.nats(), subject(&state, &user, &last.runner), wire::to_json(&wish)?);
            let reply = chunks::request(nats, subject, HeaderMap::new(), body, limits::OWNER_TIMEOUT).await;
            reply.and_then(|reply| wire::from_json(&reply))
        } else {
            steer_here(&state, &wish).await
        };
        match outcome {
            Err(error) if error.is_transient() && (Instant::now() > deadline || state.stopping.is_cancelled()) => {
                return Err(no_owner(&wish.id));
            }
            Err(error) if error.is_transient() => sleep(limits::OWNER_POLL).await,
            outcome => return outcome,
        }
    }
}

/// Subscribes, and gives back the work of answering other nodes.
pub(super) async fn listen(state: Arc<State>) -> Result<impl Future<Output = ()>, Error> {
    let nats = state.platform.nats().clone();
    let requests = nats.subscribe(subject(&state, "*", state.platform.node())).await.map_err(chunks::unavailable)?;
    Ok(requests.for_each_concurrent(limits::READS_AT_ONCE, move |request: Message| {
        let (state, nats) = (Arc::clone(&state), nats.clone());
        async move {
            let outcome =
                async { wire::to_json(&steer_here(&state, &wire::from_json(&request.payload)?).await?) }.await;
            soapbox_platform::answer(nats, request, outcome).await;
        }
    }))
}

async fn steer_here(state: &Arc<State>, wish: &Wish) -> Result<Run, Error> {
    let (answer, answered) = oneshot::channel();
    runner::adopt(state, wish.id.clone(), Some(Order::Steer(wish.steering, answer)));
    match timeout(limits::OWNER_TIMEOUT, answered).await {
        Ok(Ok(outcome)) => outcome,
        _ => Err(no_owner(&wish.id)),
    }
}

fn no_owner(id: &Name) -> Error {
    Error::new(
        ErrorCode::Unavailable,
        format!("no node answers for run {id} just now. Try again, or see the node's log"),
    )
}

/// The user stands where [`wire::subjects::sender`] looks.
fn subject(state: &State, user: &str, node: &str) -> String {
    state.platform.prefix().internal(format_args!("runner.{user}.{node}"))
}

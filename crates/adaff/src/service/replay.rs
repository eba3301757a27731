//! Making a run's engine: new, or as its journal leaves it.

use super::State;
use super::journal::{Content, Covers, Opening};
use crate::{engine::Engine, plan::Plan, requirement::Requirement};
use soapbox_protocol::{Error, ErrorCode, adaff::Run};
use std::sync::Arc;

/// An engine that has seen no entry, and its plan. This is where a bad requirement is refused.
pub(super) async fn engine(state: &State, opening: &Opening) -> Result<(Engine, Arc<Plan>), Error> {
    let process = state.processes.process(&opening.sha256).await?;
    let requirement = Requirement::from_value(opening.requirement.as_ref())?;
    let plan = Arc::new(Plan::new(process, &requirement, opening.max_retry)?);
    Ok((Engine::new(&opening.stem, Arc::clone(&plan), &opening.input), plan))
}

pub(super) struct Replayed {
    pub(super) engine: Engine,
    pub(super) plan: Arc<Plan>,
    pub(super) opening: Opening,
}

/// Applies a run's entries, and takes none of the actions that they once led to.
pub(super) async fn replay(state: &State, covers: &Covers, with_timeline: bool) -> Result<Replayed, Error> {
    let Content { opening, entries } = state.journal.read(covers).await?;
    let opening = opening.ok_or_else(|| Error::new(ErrorCode::Internal, "the run's journal has no opening"))?;
    let (engine, plan) = engine(state, &opening).await?;
    let mut engine = if with_timeline { engine.with_timeline() } else { engine };
    for entry in &entries {
        engine.apply(entry);
    }
    Ok(Replayed { engine, plan, opening })
}

/// A run with its activities, from its journal.
pub(super) async fn describe(state: &State, covers: &Covers) -> Result<Run, Error> {
    Ok(covers.head.heading.describe(&replay(state, covers, false).await?.engine))
}

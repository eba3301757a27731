//! Forgetting runs some time after their end. JetStream's own ageing would take parked runs too.

use super::journal::Head;
use super::{State, now, runner};
use crate::{engine::Millis, limits};
use futures_util::{TryStreamExt, stream};
use soapbox_protocol::Error;
use std::{sync::Arc, time::Duration};

pub(super) async fn sweep(state: Arc<State>, keep: Duration) {
    let (shortest, longest) = limits::SWEEP_INTERVALS;
    loop {
        let cutoff = now().saturating_sub(keep.as_millis().try_into().unwrap_or(Millis::MAX));
        if let Err(error) = sweep_once(&state, cutoff).await {
            tracing::debug!(%error, "cannot look for runs that have expired");
        }
        tokio::time::sleep((keep / 10).clamp(shortest, longest)).await;
    }
}

/// The lease only spares two nodes the same work.
async fn sweep_once(state: &Arc<State>, cutoff: Millis) -> Result<(), Error> {
    let Some(mut lease) = state.runner.leases().take("runs.expiry").await? else { return Ok(()) };
    let old = stream::try_unfold(0, |sequence| async move {
        let head = state.journal.head_after(sequence).await?.filter(|head| head.heading.started < cutoff);
        Ok::<_, Error>(head.map(|head| (head.sequence, head)).map(|(sequence, head)| (head, sequence)))
    });
    let work = async {
        let expire = |head: Head| async move {
            match expire(state, head, cutoff).await {
                Err(error) if !error.is_transient() => tracing::warn!(%error, "an old run is passed over"),
                outcome => outcome?,
            }
            Ok(())
        };
        old.try_for_each_concurrent(limits::READS_AT_ONCE, expire).await?;
        state.journal.trim().await
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        () = lease.keep() => Ok(()),
    };
    outcome.and(lease.release().await)
}

async fn expire(state: &Arc<State>, head: Head, cutoff: Millis) -> Result<(), Error> {
    let covers = state.journal.covers(head).await?;
    let last = covers.last();
    if last.standing.is_closed() && last.standing.finished < Some(cutoff) {
        return state.journal.erase(&covers).await;
    }
    // A power cut can take a node's will and leave its runs.
    if !last.standing.idle && !state.runner.is_alive(&last.runner).await? {
        runner::adopt(state, covers.head.heading.id.clone(), None);
    }
    Ok(())
}

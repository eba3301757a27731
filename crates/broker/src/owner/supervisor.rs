//! Makes this node the owner of each topic that has none and is its share, and hands over those that no longer are.

use super::{End, reign};
use crate::topics::Topic;
use crate::{State, limits};
use futures_util::StreamExt;
use soapbox_protocol::wire::chunks::unavailable;
use soapbox_protocol::{Error, Name};
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::Notify;
use tokio::task::{self, JoinSet};
use tokio::time::MissedTickBehavior;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

const NUDGES: &str = "nudge";

/// Tells every node that a topic has come, is going or has no owner. A node that misses it finds out within seconds.
pub(crate) async fn nudge(state: &State, topic: &Name) -> Result<(), Error> {
    state
        .platform
        .nats()
        .publish(state.platform.prefix().internal(NUDGES), topic.to_string().into())
        .await
        .map_err(unavailable)
}

/// Starts the supervisor. It ends once the node is stopping and every owner has stopped.
pub(crate) async fn supervise(state: Arc<State>) -> Result<AbortOnDropHandle<()>, Error> {
    let mut nudges =
        state.platform.nats().subscribe(state.platform.prefix().internal(NUDGES)).await.map_err(unavailable)?;
    let mut scans = tokio::time::interval(limits::SCAN_INTERVAL);
    scans.set_missed_tick_behavior(MissedTickBehavior::Delay);
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        let mut claims = Claims { state: Arc::clone(&state), tasks: JoinSet::new(), running: HashMap::new() };
        let watch = async {
            loop {
                tokio::select! {
                    _ = scans.tick() => match state.topics.names().await {
                        Ok(names) => names.into_iter().for_each(|name| drop(claims.claim(name))),
                        Err(error) => tracing::debug!(%error, "cannot list the topics"),
                    },
                    Some(nudge) = nudges.next() => {
                        if let Ok(name) = String::from_utf8_lossy(&nudge.payload).parse() {
                            claims.claim(name).notify_one();
                        }
                    }
                    Some(ended) = claims.tasks.join_next_with_id() => claims.forget(ended),
                }
            }
        };
        state.stopping.run_until_cancelled(watch).await;
        while let Some(ended) = claims.tasks.join_next_with_id().await {
            claims.forget(ended);
        }
    })))
}

/// The topics that this node owns, or is asking to.
struct Claims {
    state: Arc<State>,
    tasks: JoinSet<()>,
    running: HashMap<Name, (task::Id, Arc<Notify>)>,
}

impl Claims {
    /// Gives back what makes the owner look at its topic.
    fn claim(&mut self, name: Name) -> Arc<Notify> {
        let (_, nudged) = self.running.entry(name).or_insert_with_key(|name| {
            let (state, name, nudged) = (Arc::clone(&self.state), name.clone(), Arc::new(Notify::new()));
            let (span, own_nudged) = (tracing::info_span!("owner", topic = %name), Arc::clone(&nudged));
            let work = async move {
                if let Err(error) = own(state, &name, &own_nudged).await {
                    tracing::warn!(%error, "delivery has stopped, and will be taken up again");
                }
            };
            (self.tasks.spawn(work.instrument(span)).id(), nudged)
        });
        Arc::clone(nudged)
    }

    fn forget(&mut self, ended: Result<(task::Id, ()), task::JoinError>) {
        let ended = ended.inspect_err(|cause| tracing::error!(%cause, "an owner failed"));
        let id = ended.map_or_else(|cause| cause.id(), |(id, ())| id);
        self.running.retain(|_, (task, _)| *task != id);
    }
}

async fn own(state: Arc<State>, name: &Name, nudged: &Notify) -> Result<(), Error> {
    let key = format!("topic.{name}");
    let taken = state.stopping.run_until_cancelled(state.books.leases.take_share(&key)).await;
    let Some(mut lease) = taken.transpose()?.flatten() else { return Ok(()) };
    let (leaving, outranked) = (state.stopping.child_token(), lease.outranked());
    let work = async {
        while let Some(topic) = state.topics.read(name).await? {
            if topic.record.removing {
                clear_away(&state, &topic).await?;
            } else if let End::Left = reign(Arc::clone(&state), topic, nudged, leaving.child_token()).await? {
                break;
            }
        }
        Ok(())
    };
    let hand_over = async {
        outranked.await;
        tracing::info!("handing over to another node");
        leaving.cancel();
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        () = lease.keep() => Err(unavailable("the lease could not be renewed")),
        () = hand_over => Ok(()),
    };
    outcome.and(lease.release().await)?;
    if leaving.is_cancelled() { nudge(&state, name).await } else { Ok(()) }
}

/// Each step can be taken again, and the record goes last.
async fn clear_away(state: &State, topic: &Topic) -> Result<(), Error> {
    for user in state.books.subscribers(topic.record.id).await? {
        // An SDK answers by attaching, and so learns that the topic is gone.
        let roll_call = state.platform.prefix().roll_call(&user, &topic.name);
        state.platform.nats().publish(roll_call, Default::default()).await.map_err(unavailable)?;
    }
    state.books.erase(topic.record.id).await?;
    state.letters.erase(topic.record.id, None).await?;
    topic.log.destroy().await?;
    state.topics.forget(topic).await?;
    tracing::info!("removed");
    Ok(())
}

//! Choosing the service for a try, from the registry's storage units and what all nodes know of silent services.

use super::{State, lock};
use crate::{handlers, limits};
use futures_util::StreamExt;
use soapbox_protocol::wire::{self, chunks::unavailable};
use soapbox_protocol::{Error, Name, registry::Service};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tokio::time::Instant;

/// Where a node tells the others. One that misses it only pays for a timeout of its own.
const SILENCE: &str = "silent";

/// When each service, by group and name, last let a call time out.
#[derive(Default)]
pub(super) struct Silent(Mutex<HashMap<(Name, Name), Instant>>);

impl Silent {
    fn note(&self, service: (Name, Name)) {
        lock(&self.0).insert(service, Instant::now());
    }
}

/// The service for the next try. Those `tried` are named oldest first, with their group if it is known.
pub(super) fn choose(state: &State, task: &Name, groups: &[Name], tried: &[(Option<&Name>, &Name)]) -> Option<Service> {
    let silent: Vec<_> = {
        let mut silent = lock(&state.silent.0);
        silent.retain(|_, since| since.elapsed() < limits::SILENCE_MEMORY);
        silent.keys().cloned().collect()
    };
    // So many of the best are sure to hold one that is neither, if there is one.
    let best = state.catalog.best(task, groups, tried.len() + silent.len() + 1);
    let tried_at = |service: &Service| {
        tried.iter().rposition(|(group, name)| **name == service.name && group.is_none_or(|it| *it == service.group))
    };
    let is_silent =
        |service: &Service| silent.iter().any(|(group, name)| (group, name) == (&service.group, &service.name));
    handlers::rebind(&best, tried_at, is_silent).cloned()
}

pub(super) async fn report_silence(state: &State, group: &Name, service: &Name) {
    state.silent.note((group.clone(), service.clone()));
    if let Ok(notice) = wire::to_json(&(group, service))
        && let Err(cause) = state.platform.nats().publish(state.platform.prefix().internal(SILENCE), notice).await
    {
        tracing::debug!(%cause, "other nodes have not heard of a silent service");
    }
}

/// Subscribes, and gives back the work of listening.
pub(super) async fn hear_of_silence(state: Arc<State>) -> Result<impl Future<Output = ()>, Error> {
    let mut notices =
        state.platform.nats().subscribe(state.platform.prefix().internal(SILENCE)).await.map_err(unavailable)?;
    Ok(async move {
        while let Some(notice) = notices.next().await {
            if let Ok(service) = wire::from_json(&notice.payload) {
                state.silent.note(service);
            }
        }
    })
}

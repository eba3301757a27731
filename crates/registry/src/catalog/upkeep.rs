//! What every node does to the catalog unasked. Each step is safe when several nodes take it at once.

use super::record::{Content, Key};
use super::{Catalog, topics};
use crate::limits;
use futures_util::{StreamExt, TryStreamExt, stream};
use soapbox_broker::Directory;
use soapbox_protocol::Error;
use std::time::Duration;
use tokio::time::sleep;

/// Runs until it is dropped.
pub(crate) async fn keep_up(catalog: Catalog, directory: Directory) {
    tokio::join!(
        topics::follow(&catalog, &directory),
        every(limits::UPKEEP_INTERVAL, "read the catalog", || remove_expired(&catalog)),
        every(limits::TOPICS_INTERVAL, "list the topics", || topics::compare_all(&catalog, &directory)),
        every(limits::FILES_INTERVAL, "clear unused files away", || catalog.clear_unused_files()),
    );
}

async fn every<F: Future<Output = Result<(), Error>>>(pause: Duration, what: &str, step: impl Fn() -> F) {
    let mut failed_before = false;
    loop {
        let outcome = step().await;
        match &outcome {
            // The connection has its own word about an outage.
            Err(error) if error.is_transient() || failed_before => tracing::debug!(?error.message, "could not {what}"),
            Err(error) => tracing::warn!(?error.message, "could not {what}"),
            Ok(()) => {}
        }
        failed_before = outcome.is_err();
        sleep(pause).await;
    }
}

/// Readers pass over an expired service already. This frees its memory and its files, and tells search.
async fn remove_expired(catalog: &Catalog) -> Result<(), Error> {
    catalog.catch_up().await?;
    let expired = Vec::from_iter(catalog.view().expired().cloned());
    let remove = |id: super::Id| {
        let key = Key::Service(id.clone());
        catalog.put(key.clone(), move |view| {
            let is_expired = view.services.get(&id).is_some_and(|entry| !entry.is_alive() && view.is_home_of(entry));
            Ok((is_expired.then(|| view.versioned(&key, Content::Expired, false)).transpose()?, ()))
        })
    };
    stream::iter(expired).map(Ok).try_for_each_concurrent(limits::WRITES_IN_FLIGHT, remove).await
}

//! A whole site in one file, and back. `docs/backup.md` says what such a file holds.

mod archive;
mod restore;
mod snapshot;

pub use archive::Summary;
pub use restore::{Target, restore};

use crate::limits;
use archive::Writer;
use soapbox_broker::snapshots::ListStreams;
use soapbox_platform::Store;
use soapbox_protocol::{Client, Error, ErrorCode};
use std::path::Path;

/// What only running nodes mean anything by, and make for themselves.
const LEFT_OUT: [&str; 3] = ["leases", "peers", "reserve"];

/// The order in which stores are copied. Whatever refers to something comes before it, as it was written after it: a
/// copy that has the reference then has its target too. Any other store comes next, and the topics' own last.
const ORDER: [&str; 16] = [
    "topics",
    "users",
    "tokens",
    "subscribers",
    "apart",
    "fences",
    "cursors",
    "letters",
    "letter_bodies",
    "runners",
    "journal",
    "journal_files",
    "processes",
    "process_files",
    "catalog",
    "catalog_files",
];

/// Writes all that a running site has stored to the file `path`, which appears only once it is whole.
pub async fn back_up(client: &Client, path: &Path) -> Result<Summary, Error> {
    for _ in 0..limits::BACKUP_TRIES {
        if let Some(summary) = try_to_back_up(client, path).await? {
            return Ok(summary);
        }
        tracing::warn!("a topic has come or gone meanwhile, so the backup begins again");
    }
    Err(Error::new(ErrorCode::Unavailable, "topics keep being created or removed: take the backup once that is over"))
}

/// `None` if the copy would have had a topic without its log.
async fn try_to_back_up(client: &Client, path: &Path) -> Result<Option<Summary>, Error> {
    let (stores, nats_version) = list(client).await?;
    let mut writer = Writer::create(path, client.prefix().clone(), nats_version)?;
    for store in &stores {
        let mut tries = 1;
        let (snapshot, spool) = loop {
            let mut spool = writer.spool()?;
            match snapshot::take(client, &store.stream, &mut spool).await {
                Ok(snapshot) => break (snapshot, spool),
                Err(error) if !error.is_transient() => return Err(error),
                Err(_) if !list(client).await?.0.contains(store) => return Ok(None),
                Err(error) if tries == limits::BACKUP_TRIES => {
                    return Err(Error::new(error.code, format!("cannot copy {}: {error}", store.stream)));
                }
                Err(error) => tracing::debug!(%error, store.stream, "the snapshot is taken again"),
            }
            tokio::time::sleep(limits::SNAPSHOT_PAUSE * tries).await;
            tries += 1;
        };
        writer.add(&store.stream, snapshot, spool)?;
        // A topic that is created from here on is left out whole.
        if store.name == "topics" && list(client).await?.0 != stores {
            return Ok(None);
        }
    }
    writer.finish().map(Some)
}

async fn list(client: &Client) -> Result<(Vec<Store>, String), Error> {
    let streams = client.call(&ListStreams {}).await?;
    let stores = streams.names.iter().filter_map(|stream| Store::of(client.prefix(), stream));
    Ok((in_order(stores), streams.nats_version))
}

fn in_order(stores: impl Iterator<Item = Store>) -> Vec<Store> {
    let mut stores = Vec::from_iter(stores.filter(|store| !LEFT_OUT.contains(&store.name.as_str())));
    stores.sort_by_cached_key(|store| {
        let rank = ORDER.iter().position(|name| *name == store.name).unwrap_or(ORDER.len());
        (rank, store.topic.clone(), store.name != "log")
    });
    stores
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cursors_are_copied_before_logs_and_each_log_just_before_its_files() {
        let wanted = [
            "KV_soapbox_topics_v1",
            "KV_soapbox_cursors_v1",
            "KV_soapbox_novelties_v1",
            "soapbox_log_v1_a_1",
            "OBJ_soapbox_files_v1_a_1",
            "soapbox_log_v1_b_2",
            "OBJ_soapbox_files_v1_b_2",
        ];
        let listed = wanted.into_iter().rev().chain(["KV_soapbox_leases_v1"]);
        let stores = in_order(listed.filter_map(|stream| Store::of(&Default::default(), stream)));
        assert_eq!(Vec::from_iter(stores.iter().map(|store| &store.stream)), wanted);
    }
}

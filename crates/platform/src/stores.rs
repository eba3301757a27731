//! An installation's streams as a whole: which there are, whether this version may use them, and making them again.

use crate::{Platform, limits, store_error, through_reloads};
use async_nats::jetstream::stream::Config;
use futures_util::TryStreamExt;
use soapbox_protocol::{Error, ErrorCode, Prefix};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError, atomic::Ordering};
use tokio::time::{Instant, sleep};

/// The latest format that this version reads.
const FORMAT: u32 = 1;

/// One of an installation's streams, buckets or object stores: `[KV_|OBJ_]PREFIX_NAME_vFORMAT[_TOPIC]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Store {
    /// What JetStream calls it.
    pub stream: String,
    /// What it holds, such as `cursors` or `log`.
    pub name: String,
    /// The topic's name and id, if it is one topic's.
    pub topic: Option<String>,
    format: u32,
}

impl Store {
    /// The empty stream that exists from the beginning of a restore to its end.
    pub const RESTORING: &str = "restoring";

    /// The store that `stream` is, unless that belongs to something else than this installation.
    pub fn of(prefix: &Prefix, stream: &str) -> Option<Self> {
        let bare = stream.strip_prefix("KV_").or_else(|| stream.strip_prefix("OBJ_")).unwrap_or(stream);
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        let rest = bare.strip_prefix(&prefix.store("")).filter(|rest| rest.bytes().all(is_plain))?;
        let tokens = Vec::from_iter(rest.split('_'));
        let (at, format) =
            tokens.iter().enumerate().find_map(|(at, token)| Some((at, token.strip_prefix('v')?.parse().ok()?)))?;
        let topic = Some(tokens[at + 1..].join("_")).filter(|topic| !topic.is_empty());
        Some(Self { stream: stream.to_owned(), name: tokens[..at].join("_"), topic, format })
    }

    /// Refuses what a later release has written.
    pub fn require_known_format(&self) -> Result<(), Error> {
        if self.format <= FORMAT {
            return Ok(());
        }
        let Self { stream, format, .. } = self;
        let text = format!(
            "{stream} is in format {format}, and this version of Soapbox reads format {FORMAT}. Run a later version"
        );
        Err(Error::new(ErrorCode::Conflict, text))
    }
}

/// How this node has asked for each stream that belongs to no topic.
#[derive(Debug, Default)]
pub(crate) struct Standing(Mutex<BTreeMap<String, Config>>);

impl Standing {
    pub(crate) fn note(&self, prefix: &Prefix, config: &Config) {
        if Store::of(prefix, &config.name).is_some_and(|store| store.topic.is_none()) {
            self.configs().insert(config.name.clone(), config.clone());
        }
    }

    fn configs(&self) -> MutexGuard<'_, BTreeMap<String, Config>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Platform {
    /// The installation's stores, in order of their streams' names.
    pub async fn stores(&self) -> Result<Vec<Store>, Error> {
        let mut streams: Vec<String> =
            through_reloads(|| self.jetstream.stream_names().try_collect()).await.map_err(store_error)?;
        streams.sort_unstable();
        Ok(streams.iter().filter_map(|stream| Store::of(&self.prefix, stream)).collect())
    }

    /// The same, for a node that is about to write. It refuses data of a later format, and half a restore.
    pub async fn usable_stores(&self) -> Result<Vec<Store>, Error> {
        let stores = self.stores().await?;
        stores.iter().try_for_each(Store::require_known_format)?;
        if stores.iter().any(|store| store.name == Store::RESTORING) {
            let text = "a restore of this site has not ended. Wait for it, or run `soapbox restore` again";
            return Err(Error::new(ErrorCode::Conflict, text));
        }
        Ok(stores)
    }

    /// Waits until JetStream has lost streams that this node needs, which is usually for ever, and makes them again.
    pub async fn remake_lost_stores(&self) {
        let mut last_look = None;
        loop {
            // A store is replaced only while its server is down, but that need not be the server connected to.
            let connection = self.nats.statistics().connects.load(Ordering::Relaxed);
            let is_recent = |(seen, at): (u64, Instant)| seen == connection && at.elapsed() < limits::STORES_REVIEW;
            if !last_look.is_some_and(is_recent) {
                match self.remake().await {
                    Ok(0) => last_look = Some((connection, Instant::now())),
                    Ok(streams) => {
                        return tracing::warn!(streams, "JetStream had lost streams: they are made again, empty");
                    }
                    Err(error) => tracing::debug!(%error, "cannot look for lost streams"),
                }
            }
            sleep(limits::STORES_POLL).await;
        }
    }

    async fn remake(&self) -> Result<usize, Error> {
        // In this order, because a stream is noted once it exists.
        let mut lost = self.standing.configs().clone();
        for store in self.usable_stores().await? {
            lost.remove(&store.stream);
        }
        for config in lost.values() {
            self.ensure_stream(config.clone()).await?;
        }
        Ok(lost.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_streams_name_says_whose_it_is_and_what_it_holds() {
        let read = |stream| Store::of(&Prefix::default(), stream).map(|store| (store.name, store.format, store.topic));
        assert_eq!(read("OBJ_soapbox_catalog_files_v12"), Some(("catalog_files".into(), 12, None)));
        assert_eq!(read("soapbox_log_v1_feed_v2_77"), Some(("log".into(), 1, Some("feed_v2_77".into()))));
        for foreign in ["KV_soapbox-b_topics_v1", "soapbox_orders", "KV_KV_soapbox_topics_v1", "soapbox_log_v1_a.>"] {
            assert_eq!(read(foreign), None, "{foreign}");
        }
    }
}

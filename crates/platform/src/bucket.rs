//! Key-value buckets that hold one type of record, as JSON, under a name that carries the format's version.

use crate::{Platform, feed::OwnWrites, reserve, store_error, stream_subjects, through_elections, through_reloads};
use async_nats::jetstream::{kv, stream};
use serde::{Serialize, de::DeserializeOwned};
use soapbox_protocol::{Error, ErrorCode, wire};
use std::{marker::PhantomData, sync::Arc, time::Duration};

/// What a bucket holds.
pub trait Record: Serialize + DeserializeOwned {
    /// The bucket is `PREFIX_NAME_vFORMAT`.
    const NAME: &'static str;
    /// Raised, with a migration, by any change that an earlier release could not read.
    const FORMAT: u32;
    /// How long a key outlives its last write, if not for ever.
    const LIFE: Option<Duration> = None;
}

/// Names one write of a key, for compare-and-set.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Revision(pub(crate) u64);

impl Revision {
    /// That of a key which does not exist.
    pub const ABSENT: Self = Self(0);

    /// The write's place among all of its bucket's.
    pub fn sequence(self) -> u64 {
        self.0
    }
}

/// A bucket of `R`. Every read goes to the stream's leader, so it reflects every write that was acknowledged.
///
/// Keys are names and tokens joined by dots. A removed key leaves no marker behind.
#[derive(Debug)]
pub struct Bucket<R> {
    pub(crate) store: kv::Store,
    reserve: Arc<reserve::State>,
    /// Set in a bucket that this node follows.
    pub(crate) own_writes: Option<Arc<OwnWrites>>,
    record: PhantomData<fn() -> R>,
}

impl<R> Clone for Bucket<R> {
    fn clone(&self) -> Self {
        let (reserve, own_writes) = (Arc::clone(&self.reserve), self.own_writes.clone());
        Self { store: self.store.clone(), reserve, own_writes, record: PhantomData }
    }
}

impl<R: Record> Bucket<R> {
    /// Opens the bucket, creating it if need be.
    pub async fn open(platform: &Platform) -> Result<Self, Error> {
        // `create_key_value` fails on 2.9, and would turn on reads from replicas that may lag.
        let bucket = format!("{}_v{}", platform.prefix.store(R::NAME), R::FORMAT);
        let config = stream::Config {
            name: format!("KV_{bucket}"),
            subjects: vec![format!("$KV.{bucket}.>")],
            max_messages_per_subject: 1,
            max_age: R::LIFE.unwrap_or_default(),
            allow_rollup: true,
            deny_delete: true,
            ..Default::default()
        };
        platform.ensure_stream(config).await?;
        Ok(Self {
            store: through_reloads(|| platform.jetstream.get_key_value(bucket.clone())).await.map_err(store_error)?,
            reserve: Arc::clone(&platform.reserve),
            own_writes: None,
            record: PhantomData,
        })
    }

    /// The same bucket, for those of its keys that hold another type.
    pub(crate) fn holding<Other>(&self) -> Bucket<Other> {
        Bucket { store: self.store.clone(), reserve: Arc::clone(&self.reserve), own_writes: None, record: PhantomData }
    }

    /// The record under `key`.
    pub async fn get(&self, key: &str) -> Result<Option<(R, Revision)>, Error> {
        let entry = through_elections(|| self.store.entry(key)).await.map_err(store_error)?;
        let Some(entry) = entry.filter(|entry| entry.operation == kv::Operation::Put) else { return Ok(None) };
        let record = serde_json::from_slice(&entry.value).map_err(|cause| {
            Error::new(ErrorCode::Internal, format!("the key {key} of {} is damaged: {cause}", self.store.name))
        })?;
        Ok(Some((record, Revision(entry.revision))))
    }

    /// Writes `record` if the key is still at `expected`. `None` means that somebody else wrote first.
    pub async fn swap(&self, key: &str, record: &R, expected: Revision) -> Result<Option<Revision>, Error> {
        let (json, own_writes) = (wire::to_json(record)?, self.own_writes.as_ref().map(|it| (it, it.connection())));
        match self.store.update(key, json.clone(), expected.0).await {
            Ok(revision) => {
                if let Some((own_writes, connection)) = own_writes {
                    own_writes.keep(revision, connection, self.subject(key).into(), json);
                }
                Ok(Some(Revision(revision)))
            }
            Err(cause) if cause.kind() == kv::UpdateErrorKind::WrongLastRevision => Ok(None),
            Err(cause) => Err(store_error(cause)).inspect_err(|error| self.reserve.note(error)),
        }
    }

    /// Writes `record`, whatever the key holds.
    pub async fn put(&self, key: &str, record: &R) -> Result<(), Error> {
        let written = self.store.put(key, wire::to_json(record)?).await;
        written.map(drop).map_err(store_error).inspect_err(|error| self.reserve.note(error))
    }

    /// Removes `key`, or all that it matches with NATS wildcards, unless written since `revision`.
    pub async fn remove(&self, key: &str, revision: Revision) -> Result<(), Error> {
        // Nothing is that old, and NATS would take a purge up to sequence 1 for one without a bound.
        if revision == Revision::ABSENT {
            return Ok(());
        }
        let purge = || self.store.stream.purge().filter(self.subject(key)).sequence(revision.0 + 1);
        through_reloads(purge).await.map(drop).map_err(store_error)
    }

    /// Removes every key that matches `pattern`, which may have NATS wildcards.
    pub async fn remove_all(&self, pattern: &str) -> Result<(), Error> {
        through_reloads(|| self.store.stream.purge().filter(self.subject(pattern))).await.map(drop).map_err(store_error)
    }

    /// The keys that match `pattern`, in order.
    pub async fn keys(&self, pattern: &str) -> Result<Vec<String>, Error> {
        let subjects = stream_subjects(&self.store.stream, &self.subject(pattern)).await?;
        let mut keys =
            Vec::from_iter(subjects.iter().map(|(subject, _)| subject[self.store.prefix.len()..].to_owned()));
        keys.sort_unstable();
        Ok(keys)
    }

    fn subject(&self, key: &str) -> String {
        format!("{}{key}", self.store.prefix)
    }
}

//! Object stores, for what is too large for a NATS message.

use crate::{Platform, limits, store_error, through_elections, through_reloads};
use async_nats::jetstream::object_store::{InfoErrorKind, ObjectInfo, ObjectMetadata, ObjectStore};
use async_nats::jetstream::stream::{self, LastRawMessageErrorKind};
use base64::{Engine, prelude::BASE64_URL_SAFE};
use bytes::Bytes;
use futures_util::TryStreamExt;
use sha2::{Digest, Sha256};
use soapbox_protocol::wire::{self, chunks};
use soapbox_protocol::{Error, ErrorCode};
use std::{collections::HashMap, time::SystemTime};

/// One object store. An object never changes once it is written.
#[derive(Debug, Clone)]
pub struct Objects {
    platform: Platform,
    bucket: String,
}

impl Objects {
    /// The installation's store called `name`, whether or not it exists.
    pub fn named(platform: &Platform, name: &str) -> Self {
        Self { platform: platform.clone(), bucket: platform.prefix.store(name) }
    }

    /// Creates the store, unless it exists.
    pub async fn create(&self) -> Result<(), Error> {
        let subjects = ["C", "M"].map(|kind| format!("$O.{}.{kind}.>", self.bucket)).into();
        let config = stream::Config { name: self.stream(), subjects, allow_rollup: true, ..Default::default() };
        self.platform.ensure_stream(config).await
    }

    /// Removes the store with all that is in it.
    pub async fn destroy(&self) -> Result<(), Error> {
        self.platform.remove_stream(&self.stream()).await
    }

    /// The room that it takes.
    pub async fn bytes(&self) -> Result<u64, Error> {
        let stream =
            through_reloads(|| self.platform.jetstream.get_stream(self.stream())).await.map_err(store_error)?;
        Ok(stream.cached_info().state.bytes)
    }

    /// Writes an object, unless it exists: a second write would pull its chunks from under a reader.
    pub async fn put(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let chunk_size = Some(self.chunk_bytes());
        self.with_store(|store| async move {
            let mut bytes = bytes;
            match store.info(name).await {
                Ok(info) if !info.deleted => Ok(()),
                Err(cause) if cause.kind() != InfoErrorKind::NotFound => Err(store_error(cause)),
                _ => {
                    let metadata = ObjectMetadata { name: name.to_owned(), chunk_size, ..Default::default() };
                    store.put(metadata, &mut bytes).await.map(drop).map_err(store_error)
                }
            }
        })
        .await
    }

    /// Writes an object under a name that has never been used, and that nobody learns unless this succeeds.
    ///
    /// The library would look the store and the name up, and then write in turn. With those promises a small object
    /// needs only its two writes, in the same format and side by side.
    pub async fn put_new(&self, name: &str, bytes: Bytes, sha256: &[u8]) -> Result<(), Error> {
        if bytes.is_empty() || bytes.len() > self.chunk_bytes() {
            return self.put(name, &bytes).await;
        }
        let info = ObjectInfo {
            name: name.to_owned(),
            bucket: self.bucket.clone(),
            nuid: wire::unique_token(),
            size: bytes.len(),
            chunks: 1,
            modified: Some(SystemTime::now().into()),
            digest: Some(format!("SHA-256={}", BASE64_URL_SAFE.encode(sha256))),
            description: None,
            metadata: HashMap::new(),
            headers: None,
            options: None,
            deleted: false,
        };
        let write = async |kind, token: &str, payload| {
            let sent = self.platform.jetstream.publish(format!("$O.{}.{kind}.{token}", self.bucket), payload).await;
            sent.map_err(store_error)?.await.map_err(store_error)
        };
        let key = BASE64_URL_SAFE.encode(name);
        tokio::try_join!(write("C", &info.nuid, bytes), write("M", &key, wire::to_json(&info)?)).map(drop)
    }

    /// Reads an object, checking its digest. The library would read through a consumer, which NATS may place on a
    /// server that has died, so this asks the stream's leader for each chunk.
    pub async fn get(&self, name: &str) -> Result<Vec<u8>, Error> {
        let gone = || Error::new(ErrorCode::NotFound, format!("{name} is gone from {}", self.bucket));
        let stream = &self.platform.jetstream.get_stream_no_info(self.stream()).await.map_err(store_error)?;
        let first_from = async |sequence, subject: String| {
            let ask = || stream.raw_message_builder().sequence(sequence).next_by_subject(subject.clone()).send();
            through_elections(ask).await.map_err(|cause| match cause.kind() {
                LastRawMessageErrorKind::NoMessageFound => gone(),
                _ => store_error(cause),
            })
        };
        let damaged = || Error::new(ErrorCode::Unavailable, format!("{name} in {} is damaged", self.bucket));
        let info = first_from(1, format!("$O.{}.M.{}", self.bucket, BASE64_URL_SAFE.encode(name))).await?;
        let info: ObjectInfo = serde_json::from_slice(&info.payload).map_err(|_| damaged())?;
        if info.deleted {
            return Err(gone());
        }
        let (mut bytes, mut digest, mut sequence) = (Vec::with_capacity(info.size), Sha256::new(), 0);
        for _ in 0..info.chunks {
            let chunk = first_from(sequence + 1, format!("$O.{}.C.{}", self.bucket, info.nuid)).await?;
            digest.update(&chunk.payload);
            bytes.extend_from_slice(&chunk.payload);
            sequence = chunk.sequence;
        }
        let is_whole = info.digest == Some(format!("SHA-256={}", BASE64_URL_SAFE.encode(digest.finalize())));
        if is_whole { Ok(bytes) } else { Err(damaged()) }
    }

    /// The names of its objects.
    pub async fn names(&self) -> Result<Vec<String>, Error> {
        self.with_store(|store| async move {
            let names = store.list().await.map_err(store_error)?.map_ok(|object| object.name);
            names.try_collect().await.map_err(store_error)
        })
        .await
    }

    /// Removes an object, if it is there.
    pub async fn remove(&self, name: &str) -> Result<(), Error> {
        let find = |store: ObjectStore| async move {
            match store.info(name).await {
                Err(cause) if cause.kind() == InfoErrorKind::NotFound => Ok(None),
                found => found.map(Some).map_err(store_error),
            }
        };
        // The library's own removal needs room for a marker, and leaves that for good.
        if let Some(object) = self.with_store(find).await? {
            self.purge("M", &BASE64_URL_SAFE.encode(name)).await?;
            self.purge("C", &object.nuid).await?;
        }
        Ok(())
    }

    /// Removes the objects whose names are `unwanted`, and what is left of writes that broke off.
    pub async fn remove_where(&self, unwanted: impl Fn(&str) -> bool) -> Result<(), Error> {
        let stream = &self.platform.jetstream.get_stream_no_info(self.stream()).await.map_err(store_error)?;
        let filter = &format!("$O.{}.C.*", self.bucket);
        let list = || async move { stream.info_with_subjects(filter).await?.try_collect::<HashMap<_, _>>().await };
        let mut loose = through_reloads(list).await.map_err(store_error)?;
        let list = |store: ObjectStore| async move {
            store.list().await.map_err(store_error)?.try_collect::<Vec<_>>().await.map_err(store_error)
        };
        for object in self.with_store(list).await? {
            loose.remove(&format!("$O.{}.C.{}", self.bucket, object.nuid));
            if unwanted(&object.name) {
                self.remove(&object.name).await?;
            }
        }
        for subject in loose.into_keys() {
            let last = through_reloads(|| stream.get_last_raw_message_by_subject(&subject)).await;
            if last.is_ok_and(|chunk| SystemTime::from(chunk.time) + limits::LOOSE_CHUNK_AGE < SystemTime::now()) {
                through_reloads(|| stream.purge().filter(&subject)).await.map_err(store_error)?;
            }
        }
        Ok(())
    }

    async fn purge(&self, kind: &str, token: &str) -> Result<(), Error> {
        let request = serde_json::json!({"filter": format!("$O.{}.{kind}.{token}", self.bucket)});
        self.platform.ask_jetstream(&format!("STREAM.PURGE.{}", self.stream()), &request).await.map(drop)
    }

    async fn with_store<T, F>(&self, work: impl Fn(ObjectStore) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let work = &work;
        through_reloads(|| async move {
            let store = self.platform.jetstream.get_object_store(&self.bucket).await.map_err(store_error)?;
            tokio::time::timeout(limits::OBJECT_TIMEOUT, work(store)).await.map_err(store_error)?
        })
        .await
    }

    fn chunk_bytes(&self) -> usize {
        chunks::size(self.platform.nats()).min(256 << 10)
    }

    fn stream(&self) -> String {
        format!("OBJ_{}", self.bucket)
    }
}

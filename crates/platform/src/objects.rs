//! Object stores, for what is too large for a NATS message.

use crate::{Platform, limits, store_error, through_reloads};
use async_nats::jetstream::object_store::{DeleteErrorKind, GetErrorKind, InfoErrorKind, ObjectMetadata, ObjectStore};
use async_nats::jetstream::stream;
use futures_util::TryStreamExt;
use soapbox_protocol::{Error, ErrorCode, wire::chunks};
use tokio::io::AsyncReadExt;

/// One object store. An object never changes once it is written.
#[derive(Debug, Clone)]
pub struct Objects {
    platform: Platform,
    bucket: String,
}

impl Objects {
    /// The store called `bucket`, whether or not it exists.
    pub fn named(platform: &Platform, bucket: String) -> Self {
        Self { platform: platform.clone(), bucket }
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
        let chunk_size = Some(chunks::size(self.platform.nats()).min(256 << 10));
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

    /// Reads an object, checking its digest.
    pub async fn get(&self, name: &str) -> Result<Vec<u8>, Error> {
        self.with_store(|store| async move {
            let mut object = store.get(name).await.map_err(|cause| match cause.kind() {
                GetErrorKind::NotFound => {
                    Error::new(ErrorCode::Internal, format!("{name} is gone from {}", self.bucket))
                }
                _ => store_error(cause),
            })?;
            let mut bytes = Vec::with_capacity(object.info.size);
            object.read_to_end(&mut bytes).await.map_err(store_error)?;
            Ok(bytes)
        })
        .await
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
        self.with_store(|store| async move {
            match store.delete(name).await {
                Err(cause) if cause.kind() != DeleteErrorKind::NotFound => Err(store_error(cause)),
                _ => Ok(()),
            }
        })
        .await
    }

    /// Removes the objects whose names are `unwanted`.
    pub async fn remove_where(&self, unwanted: impl Fn(&str) -> bool) -> Result<(), Error> {
        let unwanted = &unwanted;
        self.with_store(|store| async move {
            let objects: Vec<_> = store.list().await.map_err(store_error)?.try_collect().await.map_err(store_error)?;
            for object in objects.iter().filter(|object| unwanted(&object.name)) {
                store.delete(&object.name).await.map_err(store_error)?;
            }
            Ok(())
        })
        .await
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

    fn stream(&self) -> String {
        format!("OBJ_{}", self.bucket)
    }
}

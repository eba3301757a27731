//! Topics: their records, and each node's short-lived copy of them.

mod changes;
mod operations;
pub(crate) mod publishers;
mod record;
mod terms;

pub(crate) use changes::{create, make, remove, update};
pub(crate) use operations::{document, list, sample, show};
pub(crate) use record::{Edition, TopicRecord};

use crate::log::{Log, Logs};
use crate::{limits, lock};
use soapbox_platform::{Bucket, Platform, Revision};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tokio::time::Instant;

/// A topic as it was at one moment.
pub(crate) struct Topic {
    pub(crate) name: Name,
    pub(crate) record: TopicRecord,
    pub(crate) log: Arc<Log>,
    revision: Revision,
    /// Taken before the read, so that every write answered before it is in the record.
    read_at: Instant,
}

impl Topic {
    /// The room that its messages take.
    pub(crate) async fn size(&self) -> Result<u64, Error> {
        let (extent, objects) = tokio::try_join!(self.log.extent(), self.log.objects().bytes())?;
        Ok(extent.bytes + objects.saturating_sub(self.record.contract_bytes))
    }
}

pub(crate) struct Topics {
    bucket: Bucket<TopicRecord>,
    logs: Logs,
    copies: Mutex<HashMap<Name, Arc<Topic>>>,
}

impl Topics {
    pub(crate) async fn open(platform: &Platform) -> Result<Self, Error> {
        Ok(Self { bucket: Bucket::open(platform).await?, logs: Logs::new(platform), copies: Mutex::default() })
    }

    /// The topic, from a copy if that is recent. It may lack a new publisher, but never has one too many.
    pub(crate) async fn recent(&self, name: &Name) -> Result<Arc<Topic>, Error> {
        let copy = lock(&self.copies).get(name).cloned();
        match copy.filter(|copy| copy.read_at.elapsed() < limits::TOPIC_FRESHNESS && !copy.record.removing) {
            Some(copy) => Ok(copy),
            None => self.current(name).await,
        }
    }

    /// The topic as it is stored now.
    pub(crate) async fn current(&self, name: &Name) -> Result<Arc<Topic>, Error> {
        self.read(name).await?.filter(|topic| !topic.record.removing).ok_or_else(|| unknown(name))
    }

    /// The same, even if it is being removed.
    pub(crate) async fn read(&self, name: &Name) -> Result<Option<Arc<Topic>>, Error> {
        let read_at = Instant::now();
        let Some((record, revision)) = self.bucket.get(name).await? else {
            lock(&self.copies).remove(name);
            return Ok(None);
        };
        let log = self.logs.open(name, record.id).await?;
        let topic = Arc::new(Topic { name: name.clone(), record, log, revision, read_at });
        lock(&self.copies).insert(name.clone(), Arc::clone(&topic));
        Ok(Some(topic))
    }

    /// Every topic's name, in order. Copies of those that are gone are dropped.
    pub(crate) async fn names(&self) -> Result<Vec<Name>, Error> {
        let names: Vec<Name> = self.bucket.keys("*").await?.iter().filter_map(|key| key.parse().ok()).collect();
        lock(&self.copies).retain(|name, _| names.binary_search(name).is_ok());
        Ok(names)
    }

    /// Rewrites a topic's record, again from the start if somebody else writes first.
    async fn change(
        &self,
        name: &Name,
        edit: impl Fn(&mut TopicRecord) -> Result<(), Error>,
    ) -> Result<TopicRecord, Error> {
        loop {
            let topic = self.current(name).await?;
            let mut record = topic.record.clone();
            edit(&mut record)?;
            if self.bucket.swap(name, &record, topic.revision).await?.is_some() {
                return Ok(record);
            }
        }
    }

    /// The last step of a removal, once all else of the topic is gone.
    pub(crate) async fn forget(&self, topic: &Topic) -> Result<(), Error> {
        self.bucket.remove(&topic.name, topic.revision).await
    }
}

/// Waits until no node goes by a copy from before now.
async fn outlast_copies() {
    tokio::time::sleep(limits::TOPIC_FRESHNESS).await;
}

pub(crate) fn unknown(name: &Name) -> Error {
    let advice = format!("See `soapbox topic list`, or make it with `soapbox topic create {name} WSDL`");
    Error::new(ErrorCode::UnknownTopic, format!("there is no topic {name}. {advice}"))
}

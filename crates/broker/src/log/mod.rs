//! A topic's log: a JetStream stream with no consumers, and an object store for what does not fit in it.
//!
//! A message's subject is `soapbox.v1.log.TOPIC_ID.VERDICT.PLACE`. The verdict is `valid` or `invalid`, and the place
//! is `inline` or the name of the object that holds the body. So JetStream itself can count both.

mod append;
mod in_use;
mod read;
mod record;
mod tail;

pub(crate) use append::{Appended, Draft};
pub(crate) use record::{Content, Logged, Record};
pub(crate) use tail::Tail;

use crate::{limits, lock, room::Gauge};
use async_nats::jetstream::stream::{Config, Stream};
use soapbox_platform::{Objects, Platform, store_error, stream_info, stream_subjects, through_reloads};
use soapbox_protocol::wire::{self, Time};
use soapbox_protocol::{Error, Name};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use tokio::sync::{OnceCell, RwLock, Semaphore};
use tokio::time::Instant;

/// The logs that this node has open, so that publishers and the owner meet at the same one.
pub(crate) struct Logs {
    platform: Platform,
    appends: Arc<Semaphore>,
    open: Mutex<HashMap<u64, Weak<Log>>>,
}

impl Logs {
    pub(crate) fn new(platform: &Platform) -> Self {
        let appends = Arc::new(Semaphore::new(limits::APPENDS_IN_FLIGHT));
        Self { platform: platform.clone(), appends, open: Mutex::default() }
    }

    /// A topic's log, whether or not it exists.
    pub(crate) async fn open(&self, topic: &Name, id: u64) -> Result<Arc<Log>, Error> {
        let name = self.platform.prefix().store(format_args!("log_v1_{topic}_{id}"));
        let stream = self.platform.jetstream().get_stream_no_info(&name).await.map_err(store_error)?;
        let mut open = lock(&self.open);
        if let Some(log) = open.get(&id).and_then(Weak::upgrade) {
            return Ok(log);
        }
        let log = Arc::new(Log {
            platform: self.platform.clone(),
            id,
            name,
            stream,
            objects: Objects::named(&self.platform, &format!("files_v1_{topic}_{id}")),
            appends: Arc::clone(&self.appends),
            writer: RwLock::new(()),
            reads: Semaphore::new(limits::READS_IN_FLIGHT),
            is_replicated: OnceCell::new(),
            replica_failed: Mutex::default(),
            in_use: Mutex::default(),
            tail: Mutex::default(),
            gauge: Mutex::default(),
        });
        open.retain(|_, log| log.strong_count() > 0);
        open.insert(id, Arc::downgrade(&log));
        Ok(log)
    }
}

pub(crate) struct Log {
    platform: Platform,
    id: u64,
    name: String,
    stream: Stream<()>,
    objects: Objects,
    /// Shared by all logs.
    appends: Arc<Semaphore>,
    /// A batch takes this alone, because a message between two of its own would break its chain.
    writer: RwLock<()>,
    reads: Semaphore,
    is_replicated: OnceCell<bool>,
    /// When a read from any replica last went unanswered.
    replica_failed: Mutex<Option<Instant>>,
    in_use: Mutex<in_use::InUse>,
    /// Alive while this node owns the topic.
    tail: Mutex<Weak<Tail>>,
    pub(crate) gauge: Mutex<Gauge>,
}

/// What a log holds.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Extent {
    /// All before this sequence is purged.
    pub(crate) first: u64,
    pub(crate) last: u64,
    pub(crate) messages: u64,
    pub(crate) bytes: u64,
}

impl Log {
    pub(crate) async fn create(&self) -> Result<(), Error> {
        let config = Config {
            name: self.name.clone(),
            subjects: vec![self.subject("*", "*")],
            duplicate_window: limits::DUPLICATE_WINDOW,
            allow_direct: true,
            ..Config::default()
        };
        self.platform.ensure_stream(config).await?;
        self.objects.create().await
    }

    pub(crate) async fn destroy(&self) -> Result<(), Error> {
        self.platform.remove_stream(&self.name).await?;
        self.objects.destroy().await
    }

    pub(crate) fn objects(&self) -> &Objects {
        &self.objects
    }

    pub(crate) async fn extent(&self) -> Result<Extent, Error> {
        let state = stream_info(&self.stream).await?.state;
        let (first, last) = (state.first_sequence.max(1), state.last_sequence);
        Ok(Extent { first, last, messages: state.messages, bytes: state.bytes })
    }

    /// The log may have been made by a node with other settings.
    async fn is_replicated(&self) -> Result<bool, Error> {
        let ask = async || Ok::<_, Error>(stream_info(&self.stream).await?.config.num_replicas > 1);
        Ok(self.platform.replicas() > 1 || *self.is_replicated.get_or_try_init(ask).await?)
    }

    /// How many of its messages were taken although they broke the schema.
    pub(crate) async fn count_invalid(&self) -> Result<u64, Error> {
        Ok(self.count_by_place("invalid").await?.values().sum())
    }

    /// Drops the messages up to and including `sequence`, and their stored bodies.
    pub(crate) async fn purge(&self, sequence: u64) -> Result<(), Error> {
        let before = self.count_by_place("*").await?;
        through_reloads(|| self.stream.purge().sequence(sequence + 1)).await.map_err(store_error)?;
        let after = self.count_by_place("*").await?;
        for name in before.keys().filter(|name| body_time(name).is_some() && !after.contains_key(*name)) {
            self.objects.remove(name).await?;
        }
        Ok(())
    }

    /// Drops every message and file, with no write to JetStream.
    pub(crate) async fn empty(&self) -> Result<(), Error> {
        through_reloads(|| self.stream.purge()).await.map_err(store_error)?;
        self.objects.destroy().await
    }

    /// Removes the stored bodies that a crash has left with no message.
    pub(crate) async fn remove_orphans(&self) -> Result<(), Error> {
        let settled = Time::now().minus(limits::ORPHAN_AGE);
        let wanted = self.count_by_place("*").await?;
        let orphan = |name: &str| body_time(name).is_some_and(|time| time < settled) && !wanted.contains_key(name);
        self.objects.remove_where(orphan).await
    }

    /// Where a node that does not own the topic tells the owner of new messages.
    pub(crate) fn notices(&self) -> String {
        self.platform.prefix().internal(format_args!("appended.{}", self.id))
    }

    async fn count_by_place(&self, verdict: &str) -> Result<HashMap<String, u64>, Error> {
        let mut counts = HashMap::new();
        for (subject, count) in stream_subjects(&self.stream, &self.subject(verdict, "*")).await? {
            *counts.entry(subject.rsplit('.').next().unwrap_or_default().to_owned()).or_default() += count as u64;
        }
        Ok(counts)
    }

    fn subject(&self, verdict: &str, place: &str) -> String {
        self.platform.prefix().internal(format_args!("log.{}.{verdict}.{place}", self.id))
    }

    fn tail(&self) -> Option<Arc<Tail>> {
        lock(&self.tail).upgrade()
    }
}

fn body_name() -> String {
    format!("body-{}-{}", Time::now().0, wire::unique_number())
}

fn body_time(name: &str) -> Option<Time> {
    name.strip_prefix("body-")?.split_once('-')?.0.parse().ok().map(Time)
}

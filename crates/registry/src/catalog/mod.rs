//! The catalog: tasks and services, durable in one bucket, and whole in every node's memory.
//!
//! A write goes only to the bucket, by compare-and-set. Every node, the writer too, learns of it by reading the bucket
//! in order, and catches up before it answers or refuses.

mod files;
mod find;
mod membership;
mod operations;
mod record;
mod replica;
mod rights;
mod shared;
mod topics;
mod upkeep;
mod view;

pub(crate) use operations::{catch_up_to_read, serve};
pub(crate) use record::{Entry, Id, Membership};
pub(crate) use replica::{Foreign, Replica, Wanted};
pub(crate) use upkeep::keep_up;

use crate::{Settings, Units, groups, limits};
use parking_lot::{RwLock, RwLockReadGuard};
use record::{Content, Key, Stored};
use soapbox_platform::{Bucket, Feed, Objects, Platform, Update};
use soapbox_protocol::registry::{Service, default_group};
use soapbox_protocol::{Error, Name};
use std::sync::Arc;
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::time::Instant;
use view::View;

/// This node's hold on the catalog. Clones share it.
///
/// What is not `async` answers from memory, as of the last [`catch_up`](Self::catch_up).
#[derive(Clone)]
pub struct Catalog(Arc<Shared>);

struct Shared {
    platform: Platform,
    settings: Settings,
    bucket: Bucket<Stored>,
    objects: Objects,
    units: Arc<Units>,
    view: RwLock<View>,
    /// With the time at which its last whole catch-up began.
    feed: Mutex<(Feed<Stored>, Option<Instant>)>,
    changes: watch::Sender<()>,
    /// A turn for each registration that is being stored.
    turns: Semaphore,
}

/// What a follower of the catalog is told.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Change<'a> {
    /// Forget all, as after a restore. What there is now follows.
    Reset,
    /// A service has been registered, replaced or removed.
    Service { old: Option<&'a Arc<Entry>>, new: Option<&'a Arc<Entry>> },
}

impl Catalog {
    /// Opens the catalog, and reads it all.
    pub(crate) async fn open(platform: Platform, settings: Settings) -> Result<Self, Error> {
        let (mut bucket, objects) = (Bucket::open(&platform).await?, Objects::named(&platform, files::STORE));
        objects.create().await?;
        let (units, feed) = (Arc::<Units>::default(), Mutex::new((Feed::new(&platform, &mut bucket), None)));
        let view = RwLock::new(View::new(Arc::clone(&units)));
        let (changes, turns) = (watch::Sender::new(()), Semaphore::new(limits::REGISTRATIONS_IN_FLIGHT));
        let catalog = Self(Arc::new(Shared { platform, settings, bucket, objects, units, view, feed, changes, turns }));
        catalog.catch_up().await?;
        Ok(catalog)
    }

    /// Makes this node reflect every write that has been acknowledged, and gives back the sequence that it has reached.
    /// Callers that come together share the work.
    pub async fn catch_up(&self) -> Result<u64, Error> {
        let asked = Instant::now();
        let (feed, last_began) = &mut *self.0.feed.lock().await;
        if last_began.is_none_or(|began| began <= asked) {
            let began = Instant::now();
            let sequence = feed.catch_up(|update| self.take(update)).await?;
            if self.0.view.write().settle(sequence) {
                self.0.changes.send_replace(());
            }
            *last_began = Some(began);
        }
        Ok(self.sequence())
    }

    fn take(&self, update: Update<'_, Stored>) {
        match update {
            Update::Reset => self.0.view.write().doubt(),
            Update::Written { key, record, revision } => {
                // A later release may keep other kinds of key here.
                let Some(key) = Key::read(key) else { return };
                self.0.view.write().apply(key, record.map_or(Content::Removed, |record| record.content), revision);
            }
        }
    }

    /// A user's write, which in a group that replicates is a new version.
    async fn write<T>(
        &self,
        key: Key,
        decide: impl Fn(&View) -> Result<(Option<Content>, T), Error>,
    ) -> Result<T, Error> {
        let write = self.put(key.clone(), |view| {
            view.require_writable(key.group())?;
            let (content, outcome) = decide(view)?;
            Ok((content.map(|content| view.versioned(&key, content, false)).transpose()?, outcome))
        });
        write.await
    }

    /// Stores what `decide` makes of the catalog as it is now, and decides again if somebody else writes `key` first.
    async fn put<T>(
        &self,
        key: Key,
        decide: impl Fn(&View) -> Result<(Option<Content>, T), Error>,
    ) -> Result<T, Error> {
        loop {
            self.catch_up().await?;
            let (revision, (content, outcome)) = {
                let view = self.view();
                (view.revision(&key), decide(&view)?)
            };
            let Some(content) = content else { return Ok(outcome) };
            if self.0.bucket.swap(&key.write(), &Stored { content }, revision).await?.is_some() {
                if *key.group() != default_group() {
                    // Only to save time: the node that has the session reads the catalog twice a second anyway.
                    let _ = self
                        .0
                        .platform
                        .nats()
                        .publish(groups::session_subject(self.0.platform.prefix(), key.group()), "".into())
                        .await;
                }
                return Ok(outcome);
            }
        }
    }

    fn view(&self) -> RwLockReadGuard<'_, View> {
        self.0.view.read()
    }

    pub(crate) fn platform(&self) -> &Platform {
        &self.0.platform
    }

    /// Is told whenever this node has read new writes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    /// The names of a group's tasks, in order.
    pub fn task_names(&self, group: &Name) -> Vec<Name> {
        self.view().task_names(group).cloned().collect()
    }

    /// A service, unless it has expired.
    pub fn service(&self, group: &Name, name: &Name) -> Option<Service> {
        self.describe(&Id::new(group, name))
    }

    pub(crate) fn describe(&self, id: &Id) -> Option<Service> {
        let view = self.view();
        view.living(id).map(|entry| view.describe(entry))
    }

    /// The node's one set of storage units.
    pub fn units(&self) -> &Units {
        &self.0.units
    }

    /// The last write that this node has read. Nodes can compare theirs.
    pub(crate) fn sequence(&self) -> u64 {
        self.view().sequence
    }

    /// Tells `follower` of every service, and then of each change in order, apart from renewals and attachments.
    /// It is called under the catalog's lock, so it must be quick and must not use the catalog.
    pub(crate) fn follow(&self, follower: impl Fn(Change<'_>) + Send + Sync + 'static) {
        self.0.view.write().follow(Box::new(follower));
    }
}

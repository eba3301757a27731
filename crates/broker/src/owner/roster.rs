//! A topic's subscribers as its owner knows them, kept in step with the books.
//!
//! Every write is a compare-and-set. After one that fails, for whatever reason, the books may differ from the roster,
//! so the owner is deposed and the next one reads them afresh.

use super::books::{Fence, Shelf, Subscription, key};
use crate::delivery::{Cursor, Feed, Progress, Settings};
use crate::limits;
use futures_util::{StreamExt, TryStreamExt, stream};
use soapbox_platform::Revision;
use soapbox_protocol::wire::{self, Position};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio_util::task::AbortOnDropHandle;

pub(super) struct Roster {
    feed: Arc<Feed>,
    pub(super) members: BTreeMap<Name, Member>,
    fence: (Fence, Revision),
    shelves: Vec<ShelfState>,
}

pub(super) struct Member {
    pub(super) subscription: Subscription,
    pub(super) cursor: Cursor,
    /// What calls it, unless it takes frames.
    pub(super) caller: Option<AbortOnDropHandle<()>>,
    /// The sequence from which the next owner would go on.
    stored: u64,
}

#[derive(Debug, Clone, Copy)]
struct ShelfState {
    revision: Revision,
    members: usize,
}

impl Roster {
    /// Fences off any earlier owner, and then reads what it wrote.
    pub(super) async fn take_over(feed: Arc<Feed>) -> Result<Self, Error> {
        let (books, topic) = (&feed.state.books, feed.topic.record.id);
        let fence = books.fences.get(&topic.to_string()).await?.unwrap_or((Fence::default(), Revision::ABSENT));
        let mut roster = Self { feed: Arc::clone(&feed), members: BTreeMap::new(), fence, shelves: Vec::new() };
        roster.confirm().await?;

        let read = |name: Name| async move {
            let stored = books.subscriptions.get(&key(topic, &name)).await?;
            Ok::<_, Error>(stored.map(|(subscription, _)| (name, subscription)))
        };
        let subscriptions = stream::iter(books.subscribers(topic).await?).map(read);
        let subscriptions: Vec<_> = subscriptions.buffered(limits::RECORDS_IN_FLIGHT).try_collect().await?;
        let mut progress = BTreeMap::new();
        for (name, subscription) in subscriptions.into_iter().flatten() {
            while roster.shelves.len() <= subscription.shelf {
                progress.append(&mut roster.open_shelf().await?.0);
            }
            let progress = progress.remove(&subscription.id).unwrap_or_else(|| Progress::at(subscription.start));
            roster.insert(name, subscription, progress);
        }
        Ok(roster)
    }

    /// Stores a subscriber's settings. A new one starts at `start`; one that exists keeps its place.
    pub(super) async fn put(&mut self, name: &Name, settings: Settings, start: Position) -> Result<&mut Member, Error> {
        let subscription = match self.members.get(name) {
            Some(member) => Subscription { settings, ..member.subscription.clone() },
            None => Subscription { id: wire::unique_number(), start, shelf: self.free_shelf().await?, settings },
        };
        let (bucket, key) = (&self.feed.state.books.subscriptions, key(self.feed.topic.record.id, name));
        let revision = bucket.get(&key).await?.map_or(Revision::ABSENT, |(_, revision)| revision);
        self.require(bucket.swap(&key, &subscription, revision).await)?;
        self.confirm().await?;
        let member = self.insert(name.clone(), subscription.clone(), Progress::at(start));
        member.subscription = subscription;
        Ok(member)
    }

    /// Forgets a subscriber. Its entry on the shelf goes when that is next written, and matches no other's id.
    pub(super) async fn remove(&mut self, name: &Name) -> Result<(), Error> {
        let (bucket, key) = (&self.feed.state.books.subscriptions, key(self.feed.topic.record.id, name));
        if let Some((_, revision)) = bucket.get(&key).await? {
            self.require(bucket.remove(&key, revision).await.map(Some))?;
        }
        self.confirm().await?;
        if let Some(member) = self.members.remove(name) {
            self.shelves[member.subscription.shelf].members -= 1;
        }
        Ok(())
    }

    /// Stores the cursors that have changed, and gives back the least that is stored.
    pub(super) async fn store_cursors(&mut self) -> Result<Option<u64>, Error> {
        self.require(Ok(Some(())))?;
        let changed = self.members.values().filter(|member| member.cursor.take_change());
        let mut shelves: BTreeMap<_, _> = changed.map(|member| (member.subscription.shelf, Shelf::default())).collect();
        for member in self.members.values_mut() {
            if let Some(shelf) = shelves.get_mut(&member.subscription.shelf) {
                let progress = member.cursor.progress();
                member.stored = progress.position.sequence;
                shelf.0.insert(member.subscription.id, progress);
            }
        }
        let this = &*self;
        let write = |(number, shelf): (usize, Shelf)| async move {
            let (bucket, key) = (&this.feed.state.books.shelves, key(this.feed.topic.record.id, number));
            Ok::<_, Error>((number, this.require(bucket.swap(&key, &shelf, this.shelves[number].revision).await)?))
        };
        let written: Vec<_> =
            stream::iter(shelves).map(write).buffered(limits::RECORDS_IN_FLIGHT).try_collect().await?;
        for (number, revision) in written {
            self.shelves[number].revision = revision;
        }
        Ok(self.members.values().map(|member| member.stored).min())
    }

    /// Records that the log is about to be purged through `sequence`.
    pub(super) async fn set_floor(&mut self, sequence: u64) -> Result<(), Error> {
        self.fence.0.floor = sequence;
        self.confirm().await
    }

    /// Succeeds only if no later owner has begun to read the books, so that it will see all written so far.
    async fn confirm(&mut self) -> Result<(), Error> {
        let (fence, revision) = &self.fence;
        let written = self.feed.state.books.fences.swap(&self.feed.topic.record.id.to_string(), fence, *revision).await;
        self.fence.1 = self.require(written)?;
        Ok(())
    }

    fn require<T>(&self, written: Result<Option<T>, Error>) -> Result<T, Error> {
        let replaced = || Error::new(ErrorCode::Unavailable, format!("{} has another owner", self.feed.topic.name));
        let written =
            written.and_then(|value| value.filter(|_| !self.feed.deposed.is_cancelled()).ok_or_else(replaced));
        written.inspect_err(|_| self.feed.deposed.cancel())
    }

    async fn free_shelf(&mut self) -> Result<usize, Error> {
        if let Some(number) = self.shelves.iter().position(|shelf| shelf.members < limits::SHELF_SUBSCRIBERS) {
            return Ok(number);
        }
        self.open_shelf().await?;
        Ok(self.shelves.len() - 1)
    }

    /// Reads the next shelf, which may be left from subscribers that are gone.
    async fn open_shelf(&mut self) -> Result<Shelf, Error> {
        let stored = self.feed.state.books.shelves.get(&key(self.feed.topic.record.id, self.shelves.len())).await?;
        let (shelf, revision) = stored.unwrap_or((Shelf::default(), Revision::ABSENT));
        self.shelves.push(ShelfState { revision, members: 0 });
        Ok(shelf)
    }

    /// The member called `name`, made of the rest if there is none.
    fn insert(&mut self, name: Name, subscription: Subscription, progress: Progress) -> &mut Member {
        self.members.entry(name).or_insert_with(|| {
            self.shelves[subscription.shelf].members += 1;
            Member { subscription, stored: progress.position.sequence, cursor: Cursor::new(progress), caller: None }
        })
    }
}

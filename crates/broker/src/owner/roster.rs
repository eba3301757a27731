//! A topic's subscribers as its owner knows them, kept in step with the books.
//!
//! Every write is a compare-and-set. After one that fails, for whatever reason, the books may differ from the roster,
//! so the owner is deposed and the next one reads them afresh.

use super::books::{Apart, Fence, Shelf, Subscription, key};
use super::helm::Helm;
use crate::delivery::{Cursor, Feed, Post, Profile, Progress, Settings};
use crate::{limits, lock};
use futures_util::{StreamExt, TryStreamExt, stream};
use soapbox_platform::Revision;
use soapbox_protocol::wire::{self, Position};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(super) struct Roster {
    feed: Arc<Feed>,
    pub(super) members: BTreeMap<Name, Member>,
    fence: (Fence, Revision),
    shelves: Vec<ShelfState>,
}

pub(super) struct Member {
    pub(super) post: Post,
    /// Where its subscription began.
    pub(super) start: Position,
    pub(super) helm: Helm,
    pub(super) told: super::watchman::Told,
    shelf: usize,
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
        let (mut progress, mut letters) = (BTreeMap::new(), feed.state.letters.index(topic).await?);
        for (name, subscription) in subscriptions.into_iter().flatten() {
            while roster.shelves.len() <= subscription.shelf {
                progress.append(&mut roster.open_shelf().await?.0);
            }
            let progress = progress.remove(&subscription.id).unwrap_or_else(|| Progress::at(subscription.start));
            let cursor = Cursor::new(progress, letters.remove(&subscription.id).unwrap_or_default());
            roster.insert(name, subscription, cursor);
        }
        // What a crash has left of subscribers that were being removed.
        for subscription in letters.into_keys() {
            feed.state.letters.erase(topic, Some(subscription)).await?;
        }
        roster.share_filters();
        Ok(roster)
    }

    pub(super) fn member(&self, name: &Name) -> Result<&Member, Error> {
        self.members.get(name).ok_or_else(|| {
            let topic = &self.feed.topic.name;
            Error::new(
                ErrorCode::NotFound,
                format!("{name} is not a subscriber of {topic}. See `soapbox subscriber list {topic}`"),
            )
        })
    }

    /// Stores a subscriber's settings. A new one starts at `start`; one that exists keeps its place.
    pub(super) async fn put(&mut self, name: &Name, profile: Profile, start: Position) -> Result<&Member, Error> {
        let subscription = match self.members.get(name) {
            Some(member) => {
                Subscription { id: member.post.settings.id, start: member.start, shelf: member.shelf, profile }
            }
            None => Subscription { id: wire::unique_number(), start, shelf: self.free_shelf().await?, profile },
        };
        let settings = Settings::new(name.clone(), subscription.id, subscription.profile.clone());
        let (feed, key) = (Arc::clone(&self.feed), key(self.feed.topic.record.id, name));
        let books = &feed.state.books;
        if settings.is_apart() {
            books.apart.put(&key, &Apart {}).await?;
        }
        let revision = books.subscriptions.get(&key).await?.map_or(Revision::ABSENT, |(_, revision)| revision);
        self.require(books.subscriptions.swap(&key, &subscription, revision).await)?;
        self.confirm().await?;
        let old = self.members.get(name).map(|member| Arc::clone(&member.post.settings));
        if !settings.is_apart() && old.as_ref().is_some_and(|old| old.is_apart()) {
            self.require(books.apart.remove_all(&key).await.map(Some))?;
        }
        let has_other_filter = settings.filter != old.and_then(|old| old.filter.clone());
        match self.members.get_mut(name) {
            Some(member) => member.post.settings = Arc::new(settings),
            None => self.insert(name.clone(), subscription, Cursor::new(Progress::at(start), BTreeSet::new())),
        }
        if has_other_filter {
            self.share_filters();
        }
        self.member(name)
    }

    /// Forgets a subscriber. Its entry on the shelf goes when that is next written, and matches no other's id.
    pub(super) async fn remove(&mut self, name: &Name) -> Result<(), Error> {
        let (feed, topic) = (Arc::clone(&self.feed), self.feed.topic.record.id);
        let (books, key) = (&feed.state.books, key(topic, name));
        if let Some((_, revision)) = books.subscriptions.get(&key).await? {
            self.require(books.subscriptions.remove(&key, revision).await.map(Some))?;
        }
        self.confirm().await?;
        let Some(Member { post, shelf, .. }) = self.members.remove(name) else { return Ok(()) };
        self.shelves[shelf].members -= 1;
        if post.settings.is_apart() {
            self.share_filters();
            books.apart.remove_all(&key).await?;
        }
        if post.cursor.count_letters() > 0 {
            feed.state.letters.erase(topic, Some(post.settings.id)).await?;
        }
        Ok(())
    }

    /// Stores the cursors that have changed, and gives back the least that is stored.
    pub(super) async fn store_cursors(&mut self) -> Result<Option<u64>, Error> {
        self.require(Ok(Some(())))?;
        let changed = self.members.values().filter(|member| member.post.cursor.take_change());
        let mut shelves: BTreeMap<_, _> = changed.map(|member| (member.shelf, Shelf::default())).collect();
        for member in self.members.values_mut() {
            if let Some(shelf) = shelves.get_mut(&member.shelf) {
                let progress = member.post.cursor.progress();
                member.stored = progress.position.sequence;
                shelf.0.insert(member.post.settings.id, progress);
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

    /// The last message that may have been purged.
    pub(super) fn floor(&self) -> Position {
        self.fence.0.floor
    }

    /// Records that the log is about to be purged through `floor`.
    pub(super) async fn set_floor(&mut self, floor: Position) -> Result<(), Error> {
        self.fence.0.floor = floor;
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

    fn insert(&mut self, name: Name, Subscription { id, start, shelf, profile }: Subscription, cursor: Cursor) {
        self.shelves[shelf].members += 1;
        let (stored, told) = (cursor.sequence(), cursor.read(super::watchman::Told::of));
        let post =
            Post { settings: Settings::new(name.clone(), id, profile).into(), cursor, instance: Default::default() };
        self.members.insert(name, Member { post, start, helm: Helm::default(), told, shelf, stored });
    }

    fn share_filters(&self) {
        let filters: BTreeSet<_> =
            self.members.values().filter_map(|member| member.post.settings.filter.clone()).collect();
        *lock(&self.feed.filters) = filters.into_iter().collect();
    }
}

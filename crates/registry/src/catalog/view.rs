//! The catalog as one node has it in memory, and the units that follow it. Nothing here does I/O.

use super::Change;
use super::files::Holdings;
use super::record::{Content, Entry, Id, Key};
use super::shared::{self, Group};
use crate::Units;
use crate::discovery::{Ranking, scale};
use crate::refusal::unknown;
use soapbox_platform::Revision;
use soapbox_protocol::registry::{Attachment, Feature, Service, Task, default_group};
use soapbox_protocol::{Error, ErrorCode, Name, wire, wire::Time};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::{sync::Arc, time::SystemTime};

pub(super) type Follower = Box<dyn Fn(Change<'_>) + Send + Sync>;

pub(super) struct Scales {
    pub(super) features: Vec<Feature>,
    pub(super) ranking: Ranking,
}

#[derive(Default)]
pub(super) struct View {
    units: Arc<Units>,
    pub(super) sequence: u64,
    settled: u64,
    /// The last write that was read.
    pub(super) last: Revision,
    /// New with each start and each restore, as either may have lost writes that other sites have.
    pub(super) incarnation: u64,
    /// All but `default`.
    pub(super) groups: BTreeMap<Name, Group>,
    /// Of every key that has been written, removed ones too.
    revisions: HashMap<Key, Revision>,
    pub(super) tasks: BTreeMap<Id, Scales>,
    /// With those that have expired and are not removed yet.
    pub(super) services: BTreeMap<Id, Arc<Entry>>,
    /// The services that name each task. A task can be removed just as one is registered, so it may be missing.
    performers: HashMap<Id, BTreeSet<Name>>,
    expiries: BTreeSet<(Time, Id)>,
    pub(super) topics: BTreeSet<Name>,
    pub(super) files: Holdings,
    followers: Vec<Follower>,
    /// While the bucket is being read again, the keys not yet seen in it. They stay till then, so readers see no gap.
    doubted: Option<HashSet<Key>>,
}

impl View {
    pub(super) fn new(units: Arc<Units>) -> Self {
        Self { units, incarnation: wire::unique_number(), ..Self::default() }
    }

    /// The bucket is about to be read from its start.
    pub(super) fn doubt(&mut self) {
        self.doubted = Some(self.revisions.keys().cloned().collect());
        (self.incarnation, self.last) = (wire::unique_number(), Revision::ABSENT);
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        self.doubted.is_some()
    }

    pub(super) fn apply(&mut self, key: Key, content: Content, revision: Revision) {
        (self.sequence, self.last) = (revision.sequence(), revision);
        self.doubted.as_mut().map(|doubted| doubted.remove(&key));
        if let Key::Membership(group) = &key {
            self.forget(
                group,
                if let Content::Membership(membership) = &content { membership.since } else { u64::MAX },
            );
        }
        self.set(&key, content);
        self.revisions.insert(key, revision);
    }

    /// Drops a group's keys up to a sequence. They are purged from the bucket, which its feed does not tell.
    fn forget(&mut self, group: &Name, up_to: u64) {
        let is_gone = |key: &Key, revision: &mut Revision| key.group() == group && revision.sequence() <= up_to;
        for (key, _) in Vec::from_iter(self.revisions.extract_if(is_gone)) {
            self.set(&key, Content::Removed);
        }
    }

    /// All that is stored up to `sequence` has been applied. Says whether anything has changed since the last time.
    pub(super) fn settle(&mut self, sequence: u64) -> bool {
        let has_changed = std::mem::replace(&mut self.settled, sequence) != sequence || self.is_in_doubt();
        self.sequence = sequence;
        if let Some(gone) = self.doubted.as_mut().map(std::mem::take) {
            for key in gone {
                self.set(&key, Content::Removed);
                self.revisions.remove(&key);
            }
            self.doubted = None;
            for follower in &self.followers {
                follower(Change::Reset);
                self.replay(follower);
            }
        }
        has_changed
    }

    pub(super) fn follow(&mut self, follower: Follower) {
        self.replay(&follower);
        self.followers.push(follower);
    }

    fn replay(&self, follower: &Follower) {
        let added = |new| Change::Service { old: None, new: Some(new) };
        self.services.values().map(added).for_each(follower);
    }

    fn set(&mut self, key: &Key, content: Content) {
        let content = if *key.group() == default_group() { content } else { self.set_shared(key, content) };
        match (key, content) {
            (Key::Task(id), Content::Task { features }) => self.set_task(id, Some(features)),
            (Key::Task(id), _) => self.set_task(id, None),
            (Key::Service(id), Content::Service(entry)) if entry.id == *id => self.set_service(id, Some(entry)),
            (Key::Service(id), _) => self.set_service(id, None),
            _ => {}
        }
    }

    /// Keeps all the versions, with their files, and gives back the winner.
    fn set_shared(&mut self, key: &Key, content: Content) -> Content {
        let group = self.groups.entry(key.group().clone()).or_default();
        if let Key::Membership(_) = key {
            group.membership = if let Content::Membership(membership) = content { Some(membership) } else { None };
            return Content::Removed;
        }
        let new = if let Content::Shared(register) = content { Some(register) } else { None };
        new.iter().flat_map(shared::blobs).for_each(|blob| self.files.hold(blob));
        group.set(key, new).iter().flat_map(shared::blobs).for_each(|blob| self.files.release(blob));
        group.winner(key).cloned().unwrap_or(Content::Removed)
    }

    /// Scores the task's services anew, into a new unit.
    fn set_task(&mut self, id: &Id, features: Option<Vec<Feature>>) {
        let unit = format!("task.{}.{}", id.group, id.name);
        if self.tasks.remove(id).is_some() {
            self.units.remove(&unit);
        }
        let Some(features) = features else { return };
        let ranking = Ranking::in_unit(&self.units, &unit);
        for name in self.performers.get(id).into_iter().flatten() {
            let entry = &self.services[&Id::new(&id.group, name)];
            ranking.add(&scale::scores(&features, &entry.values), name.clone());
        }
        self.tasks.insert(id.clone(), Scales { features, ranking });
    }

    fn set_service(&mut self, id: &Id, new: Option<Arc<Entry>>) {
        let old = self.services.remove(id);
        old.iter().for_each(|old| self.unindex(old));
        if let Some(new) = &new {
            self.index(new);
            self.services.insert(id.clone(), Arc::clone(new));
        }
        let is_news = old.as_ref().map(|old| old.registered) != new.as_ref().map(|new| new.registered);
        if is_news && self.doubted.is_none() {
            let change = Change::Service { old: old.as_ref(), new: new.as_ref() };
            self.followers.iter().for_each(|follower| follower(change));
        }
    }

    fn index(&mut self, entry: &Entry) {
        if let Some(task) = entry.task_id() {
            if let Some(Scales { features, ranking }) = self.tasks.get(&task) {
                ranking.add(&scale::scores(features, &entry.values), entry.id.name.clone());
            }
            self.performers.entry(task).or_default().insert(entry.id.name.clone());
        }
        self.expiries.extend(entry.expires.map(|expires| (expires, entry.id.clone())));
        self.topics.extend(entry.topic.then(|| entry.id.name.clone()));
        entry.blobs().for_each(|blob| self.files.hold(blob));
    }

    fn unindex(&mut self, entry: &Entry) {
        if let Some(task) = entry.task_id() {
            if let Some(Scales { features, ranking }) = self.tasks.get(&task) {
                ranking.remove(&scale::scores(features, &entry.values), &entry.id.name);
            }
            if self.performers.get_mut(&task).is_some_and(|names| names.remove(&entry.id.name) && names.is_empty()) {
                self.performers.remove(&task);
            }
        }
        if let Some(expires) = entry.expires {
            self.expiries.remove(&(expires, entry.id.clone()));
        }
        if entry.topic {
            self.topics.remove(&entry.id.name);
        }
        entry.blobs().for_each(|blob| self.files.release(blob));
    }

    pub(super) fn revision(&self, key: &Key) -> Revision {
        self.revisions.get(key).copied().unwrap_or(Revision::ABSENT)
    }

    pub(super) fn expired(&self) -> impl Iterator<Item = &Id> {
        let now = Time::now();
        self.expiries.iter().take_while(move |(expires, _)| *expires <= now).map(|(_, id)| id)
    }

    /// The service, unless it has expired.
    pub(super) fn living(&self, id: &Id) -> Option<&Arc<Entry>> {
        self.services.get(id).filter(|entry| entry.is_alive())
    }

    pub(super) fn service(&self, id: &Id) -> Result<&Arc<Entry>, Error> {
        self.require_group(&id.group)?;
        self.living(id).ok_or_else(|| {
            let Id { group, name } = id;
            if self.register(&Key::Service(id.clone())).is_some_and(|it| it.conflicts().next().is_some()) {
                let advice = format!("An edit made at the same time is kept: see `soapbox group conflicts {group}`");
                return Error::new(ErrorCode::NotFound, format!("the service {name} has been removed. {advice}"));
            }
            let text = format!("there is no service {} in the group {}. See `soapbox service list`", id.name, id.group);
            Error::new(ErrorCode::NotFound, text)
        })
    }

    pub(super) fn task(&self, id: &Id) -> Result<&Scales, Error> {
        self.require_group(&id.group)?;
        self.tasks.get(id).ok_or_else(|| {
            let known = self.task_names(&id.group).map(Name::as_str);
            unknown(ErrorCode::NotFound, format!("there is no task {}", id.name), &id.name, known)
        })
    }

    pub(super) fn task_names<'a>(&'a self, group: &'a Name) -> impl Iterator<Item = &'a Name> {
        self.tasks.keys().filter(move |id| id.group == *group).map(|id| &id.name)
    }

    /// The living services of a task, in order of name.
    pub(super) fn performers<'a>(&'a self, task: &'a Id) -> impl Iterator<Item = &'a Arc<Entry>> {
        self.performers.get(task).into_iter().flatten().filter_map(|name| self.living(&Id::new(&task.group, name)))
    }

    pub(super) fn describe_task(&self, id: &Id, features: &[Feature]) -> Task {
        let mut task = Task::new(id.name.clone(), id.group.clone(), features.to_vec());
        task.services = self.performers(id).count() as u64;
        task
    }

    pub(super) fn describe(&self, entry: &Entry) -> Service {
        let mut service = self.describe_alone(entry);
        if let Some(register) = entry.site.as_ref().and_then(|_| self.register(&Key::Service(entry.id.clone()))) {
            let losers = register.conflicts().filter_map(|loser| loser.value.entry());
            service.conflicts = losers.map(|loser| self.describe_alone(loser)).collect();
        }
        service
    }

    /// Without its conflicts.
    pub(super) fn describe_alone(&self, entry: &Entry) -> Service {
        let Entry { id, owner, registered, calls, .. } = entry;
        let registered = registered.known().unwrap_or(SystemTime::UNIX_EPOCH);
        let mut service = Service::new(id.name.clone(), id.group.clone(), owner.clone(), registered);
        if let Some(Scales { features, .. }) = entry.task_id().and_then(|task| self.tasks.get(&task)) {
            let names = features.iter().map(|feature| feature.name.clone());
            service.scores = names.zip(scale::scores(features, &entry.values)).collect();
        }
        (service.task, service.endpoint) = (entry.task.clone(), entry.endpoint.clone());
        service.site = entry.site.clone();
        (service.values, service.fields) = (entry.values.clone(), entry.fields.clone());
        service.contract = entry.contract.as_ref().map(|blob| blob.sha256.clone());
        (service.operation, service.idempotent) = (calls.operation.clone(), calls.idempotent);
        (service.restore, service.restore_input) = (calls.restore.clone(), calls.restore_input.clone());
        (service.abort, service.abort_input) = (calls.abort.clone(), calls.abort_input.clone());
        (service.ttl, service.expires, service.topic) = (entry.ttl, entry.expires.and_then(Time::known), entry.topic);
        let attachments = entry.attachments.iter();
        service.attachments =
            attachments.map(|(name, blob)| Attachment::new(name.clone(), blob.bytes, blob.sha256.clone())).collect();
        service
    }
}

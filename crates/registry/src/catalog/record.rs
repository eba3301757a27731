//! What is stored of tasks, services and groups.

use crate::groups::{Invite, Register, Site};
use serde::{Deserialize, Serialize};
use soapbox_contract::Words;
use soapbox_platform::Record;
use soapbox_protocol::{Name, wire::Time};
use soapbox_protocol::{access::GroupRight, registry::Feature};
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// Names something in a group.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Id {
    pub(crate) group: Name,
    pub(crate) name: Name,
}

impl Id {
    pub(crate) fn new(group: &Name, name: &Name) -> Self {
        Self { group: group.clone(), name: name.clone() }
    }
}

/// Written `GROUP.KIND.NAME`. The order of the kinds is relied on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key {
    /// The right of a user of a site, as `GROUP.right.USER.SITE`.
    Grant(Id, Name),
    /// A site that has joined.
    Site(Id),
    Task(Id),
    Service(Id),
    /// `GROUP.membership`, which alone of a group's keys does not replicate.
    Membership(Name),
}

impl Key {
    pub(super) fn read(key: &str) -> Option<Self> {
        let mut parts = key.split('.');
        let (group, kind) = (parts.next()?.parse().ok()?, parts.next()?);
        let mut name = || parts.next()?.parse().ok();
        let key = match kind {
            "right" => Self::Grant(Id { group, name: name()? }, name()?),
            "site" => Self::Site(Id { group, name: name()? }),
            "task" => Self::Task(Id { group, name: name()? }),
            "service" => Self::Service(Id { group, name: name()? }),
            "membership" => Self::Membership(group),
            _ => return None,
        };
        parts.next().is_none().then_some(key)
    }

    pub(super) fn write(&self) -> String {
        match self {
            Self::Grant(Id { group, name }, site) => format!("{group}.right.{name}.{site}"),
            Self::Site(Id { group, name }) => format!("{group}.site.{name}"),
            Self::Task(Id { group, name }) => format!("{group}.task.{name}"),
            Self::Service(Id { group, name }) => format!("{group}.service.{name}"),
            Self::Membership(group) => format!("{group}.membership"),
        }
    }

    /// Matches all of a group's keys but its membership.
    pub(super) fn pattern(group: &Name) -> String {
        format!("{group}.*.>")
    }

    pub(super) fn group(&self) -> &Name {
        match self {
            Self::Grant(id, _) | Self::Site(id) | Self::Task(id) | Self::Service(id) => &id.group,
            Self::Membership(group) => group,
        }
    }

    pub(super) fn id(&self) -> Option<&Id> {
        match self {
            Self::Grant(id, _) | Self::Site(id) | Self::Task(id) | Self::Service(id) => Some(id),
            Self::Membership(_) => None,
        }
    }
}

/// An object around the content, so that a later release can put more beside it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Stored {
    pub(super) content: Content,
}

impl Record for Stored {
    const NAME: &'static str = "catalog";
    const FORMAT: u32 = 1;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Content {
    Task {
        features: Vec<Feature>,
    },
    Service(#[serde(with = "in_arc")] Arc<Entry>),
    /// Other nodes learn of a removal by reading this.
    Removed,
    /// The same, by no person's wish. So it gives way to any edit that was made at the same time.
    Expired,
    Grant {
        right: Option<GroupRight>,
        /// Whether this site, being the user's home, has copied it into their account.
        is_in_force: bool,
    },
    Site {
        number: u64,
    },
    /// What a key holds in a group that replicates: versions of one of the above.
    Shared(Register<Content>),
    Membership(Membership),
}

impl Content {
    pub(super) fn entry(&self) -> Option<&Arc<Entry>> {
        if let Self::Service(entry) = self { Some(entry) } else { None }
    }
}

mod in_arc {
    use super::*;

    pub(super) fn serialize<S: serde::Serializer>(entry: &Arc<Entry>, serializer: S) -> Result<S::Ok, S::Error> {
        Entry::serialize(entry, serializer)
    }

    pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Arc<Entry>, D::Error> {
        Entry::deserialize(deserializer).map(Arc::new)
    }
}

/// That this site is in a group.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Membership {
    pub(crate) invite: Invite,
    pub(crate) site: Site,
    /// The bucket's sequence when it entered. The group's keys up to there are of an earlier membership.
    pub(super) since: u64,
    pub(crate) leaving: bool,
}

impl Membership {
    /// Where the group lists this site.
    pub(super) fn own_key(&self) -> Key {
        Key::Site(Id::new(&self.invite.group, &self.site.name))
    }
}

/// A service. Its scores are not stored: they follow from its values and its task's scales as they are now.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: Id,
    pub(crate) owner: Name,
    /// Its home, and its owner's, in a group that replicates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) site: Option<Name>,
    pub(crate) registered: Time,
    pub(crate) task: Option<Name>,
    pub(crate) endpoint: Option<String>,
    pub(crate) values: BTreeMap<Name, f64>,
    pub(crate) fields: BTreeMap<String, String>,
    pub(crate) contract: Option<Blob>,
    /// Those of its contract, kept here so that no node has to read that again.
    pub(crate) words: Words,
    pub(crate) calls: Calls,
    pub(crate) ttl: Option<Duration>,
    /// Only its home site knows.
    pub(crate) expires: Option<Time>,
    pub(crate) attachments: BTreeMap<String, Blob>,
    pub(crate) topic: bool,
}

/// How a process calls a service.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Calls {
    pub(crate) operation: Option<String>,
    pub(crate) restore: Option<String>,
    pub(crate) abort: Option<String>,
    pub(crate) restore_input: Option<String>,
    pub(crate) abort_input: Option<String>,
    pub(crate) idempotent: bool,
}

impl Entry {
    /// One that has nothing but its name.
    pub(crate) fn new(id: Id, owner: Name) -> Self {
        Self {
            id,
            owner,
            site: None,
            registered: Time::now(),
            task: None,
            endpoint: None,
            values: BTreeMap::new(),
            fields: BTreeMap::new(),
            contract: None,
            words: Words::default(),
            calls: Calls::default(),
            ttl: None,
            expires: None,
            attachments: BTreeMap::new(),
            topic: false,
        }
    }

    /// The same, with its whole time to live ahead.
    pub(super) fn renewed(&self) -> Self {
        let expires = self.ttl.map(|ttl| Time(Time::now().0.saturating_add(ttl.as_micros() as u64)));
        Self { expires, ..self.clone() }
    }

    pub(super) fn is_alive(&self) -> bool {
        self.expires.is_none_or(|expires| Time::now() < expires)
    }

    pub(super) fn task_id(&self) -> Option<Id> {
        self.task.as_ref().map(|task| Id::new(&self.id.group, task))
    }

    pub(super) fn blobs(&self) -> impl Iterator<Item = &Blob> {
        self.contract.iter().chain(self.attachments.values())
    }

    pub(super) fn blobs_mut(&mut self) -> impl Iterator<Item = &mut Blob> {
        self.contract.iter_mut().chain(self.attachments.values_mut())
    }

    /// Whether this file of its must outlive it, as a run may have to undo a call.
    pub(super) fn keeps(&self, sha256: &str) -> bool {
        self.task.is_some() && self.contract.as_ref().is_some_and(|contract| contract.sha256 == sha256)
    }
}

/// A contract or an attachment in the object store.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Blob {
    pub(crate) sha256: String,
    /// Tells it from an earlier copy of the same content, which may be about to be cleared away.
    pub(crate) copy: u64,
    pub(crate) bytes: u64,
}

impl Blob {
    /// The copy that is never cleared away.
    pub(super) const KEPT: u64 = 0;

    /// Sorts before every other copy of its content.
    pub(super) fn kept(sha256: &str) -> Self {
        Self { sha256: sha256.into(), copy: Self::KEPT, bytes: 0 }
    }

    pub(super) fn object(&self) -> String {
        format!("{}-{}", self.sha256, self.copy)
    }
}

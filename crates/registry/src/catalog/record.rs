//! What is stored of tasks and services.

use serde::{Deserialize, Serialize};
use soapbox_contract::Words;
use soapbox_platform::Record;
use soapbox_protocol::registry::Feature;
use soapbox_protocol::{Name, wire::Time};
use std::{collections::BTreeMap, time::Duration};

/// Names a service or a task.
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

/// Written `GROUP.task.NAME` or `GROUP.service.NAME`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Task(Id),
    Service(Id),
}

impl Key {
    pub(super) fn read(key: &str) -> Option<Self> {
        let (group, rest) = key.split_once('.')?;
        let (kind, name) = rest.split_once('.')?;
        let id = Id { group: group.parse().ok()?, name: name.parse().ok()? };
        match kind {
            "task" => Some(Self::Task(id)),
            "service" => Some(Self::Service(id)),
            _ => None,
        }
    }

    pub(super) fn write(&self) -> String {
        match self {
            Self::Task(Id { group, name }) => format!("{group}.task.{name}"),
            Self::Service(Id { group, name }) => format!("{group}.service.{name}"),
        }
    }
}

/// An object around the content, so that what is said about a write, such as its origin, can stand beside it.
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
    Service(Box<Entry>),
    /// Other nodes learn of a removal by reading this.
    Removed,
}

/// A service. Its scores are not stored: they follow from its values and its task's scales as they are now.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: Id,
    pub(crate) owner: Name,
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

//! The view's part in a group that replicates: what this site holds of it, and how a local write becomes a version.

use super::record::{Blob, Content, Entry, Id, Key, Membership};
use super::view::View;
use crate::groups::{Ledger, Register, Value, Writer};
use crate::limits;
use crate::refusal::unknown;
use soapbox_protocol::access::GroupRight;
use soapbox_protocol::registry::default_group;
use soapbox_protocol::{Error, ErrorCode, Name, wire};
use std::collections::{BTreeSet, HashMap};
use std::{ops::Bound, sync::Arc};

/// The bucket is read in order of writing, so a group's records may come before its membership.
#[derive(Default)]
pub(super) struct Group {
    pub(super) membership: Option<Membership>,
    pub(super) ledger: Ledger<Key, Content>,
    pub(super) conflicted: BTreeSet<Key>,
    /// How often its versions refer to each hash. A hash is no proof of having a file, so other groups' do not count.
    files: HashMap<String, usize>,
}

impl Group {
    /// Gives back the register before.
    pub(super) fn set(&mut self, key: &Key, new: Option<Register<Content>>) -> Option<Register<Content>> {
        for blob in new.iter().flat_map(blobs) {
            *self.files.entry(blob.sha256.clone()).or_default() += 1;
        }
        if !matches!(key, Key::Site(_)) && new.as_ref().is_some_and(|new| new.conflicts().next().is_some()) {
            self.conflicted.insert(key.clone());
        } else {
            self.conflicted.remove(key);
        }
        let old = self.ledger.set(key, new);
        for blob in old.iter().flat_map(blobs) {
            match self.files.get_mut(&blob.sha256) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.files.remove(&blob.sha256)),
            }
        }
        old
    }

    pub(super) fn has_file(&self, sha256: &str) -> bool {
        self.files.contains_key(sha256)
    }

    pub(super) fn winner(&self, key: &Key) -> Option<&Content> {
        self.ledger.get(key)?.winner()
    }

    /// The rights and the sites, which come first in the order of keys.
    fn members(&self) -> impl Iterator<Item = (&Key, &Content)> {
        let members =
            self.ledger.from(Bound::Unbounded).take_while(|(key, _)| matches!(key, Key::Grant(..) | Key::Site(_)));
        members.filter_map(|(key, register)| Some((key, register.winner()?)))
    }

    /// The sites that have joined and not left.
    pub(super) fn sites(&self) -> impl Iterator<Item = &Name> {
        self.members().filter_map(|member| match member {
            (Key::Site(id), Content::Site { .. }) => Some(&id.name),
            _ => None,
        })
    }

    /// Each user who has or had a right, by name and then home site.
    pub(super) fn grants(&self) -> impl Iterator<Item = Granted> {
        self.members().filter_map(|member| match member {
            (Key::Grant(id, site), &Content::Grant { right, is_in_force }) => {
                Some(Granted { id: id.clone(), site: site.clone(), right, is_in_force })
            }
            _ => None,
        })
    }

    /// Whether another site has our name: it joined at the same time and won, or after this one was struck off.
    pub(super) fn has_lost_its_name(&self) -> bool {
        self.membership.as_ref().is_some_and(|membership| {
            matches!(self.winner(&membership.own_key()), Some(Content::Site { number }) if *number != membership.site.number)
        })
    }

    /// Why nothing may be written here, if so.
    pub(super) fn hindrance(&self) -> Option<String> {
        let Membership { invite, site, leaving, .. } = self.membership.as_ref()?;
        let (group, site) = (&invite.group, &site.name);
        match (leaving, self.has_lost_its_name()) {
            (true, _) => Some(format!(
                "this site is leaving {group}. If that was cut short, run `soapbox group leave {group}` again"
            )),
            (_, true) => {
                Some(format!("another site of {group} has taken the name {site}. Leave, and join with another --site"))
            }
            _ => None,
        }
    }
}

pub(super) struct Granted {
    pub(super) id: Id,
    pub(super) site: Name,
    pub(super) right: Option<GroupRight>,
    pub(super) is_in_force: bool,
}

pub(super) fn blobs(register: &Register<Content>) -> impl Iterator<Item = &Blob> {
    register.versions().iter().filter_map(|version| version.value.entry()).flat_map(|entry| entry.blobs())
}

impl Value for Content {
    /// Of two rights that were granted at the same time, the lesser holds.
    fn precedence(&self) -> u8 {
        match self {
            Self::Removed | Self::Grant { right: None, .. } => 4,
            Self::Grant { right: Some(GroupRight::Read), .. } => 3,
            Self::Grant { right: Some(GroupRight::Write), .. } => 2,
            Self::Expired => 0,
            _ => 1,
        }
    }

    fn is_automatic(&self) -> bool {
        matches!(self, Self::Expired)
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let said = |content: &Self| match content.portable() {
            Self::Service(entry) => {
                let unsigned = Entry { registered: wire::Time(0), ..Arc::unwrap_or_clone(entry) };
                // Where it lives matters only to a service that expires there, or that is called there.
                let site = unsigned.site.clone().filter(|_| unsigned.ttl.is_some() || unsigned.endpoint.is_none());
                wire::to_json(&Entry { site, ..unsigned })
            }
            content => wire::to_json(&content),
        };
        said(self) == said(other)
    }
}

impl Content {
    /// Without what holds only on one site.
    pub(super) fn portable(&self) -> Self {
        match self {
            Self::Service(entry) => {
                let mut entry = Entry { expires: None, ..Entry::clone(entry) };
                entry.blobs_mut().for_each(|blob| blob.copy = Blob::KEPT);
                Self::Service(entry.into())
            }
            &Self::Grant { right, .. } => Self::Grant { right, is_in_force: false },
            other => other.clone(),
        }
    }
}

/// The register as it is stored, less any losers for which there is no room.
pub(super) fn within_bounds(key: &Key, mut register: Register<Content>) -> Content {
    let is_too_large = |register: &Register<Content>| match register.versions().len() {
        ..=1 => false,
        count => count > limits::VERSIONS || wire::to_json(register).is_ok_and(|it| it.len() > limits::REGISTER_BYTES),
    };
    while is_too_large(&register)
        && let Some(shed) = register.shed()
    {
        tracing::warn!(key = key.write(), version = shed.id(), "too many conflicts to keep: the last loser is dropped");
    }
    Content::Shared(register)
}

impl View {
    /// The groups that this site is in, apart from `default`.
    pub(super) fn shared_groups(&self) -> impl Iterator<Item = &Name> {
        self.groups.iter().filter(|(_, group)| group.membership.is_some()).map(|(name, _)| name)
    }

    pub(super) fn membership(&self, group: &Name) -> Option<&Membership> {
        self.groups.get(group)?.membership.as_ref()
    }

    pub(super) fn require_group(&self, name: &Name) -> Result<(), Error> {
        if *name == default_group() { Ok(()) } else { self.shared(name).map(drop) }
    }

    /// A group that replicates.
    pub(super) fn shared(&self, name: &Name) -> Result<(&Group, &Membership), Error> {
        let found = self.groups.get(name).and_then(|group| Some((group, group.membership.as_ref()?)));
        found.ok_or_else(|| match *name == default_group() {
            true => Error::new(ErrorCode::BadRequest, "the group default is this site's own, and never replicates"),
            false => {
                let known = self.shared_groups().map(Name::as_str).chain(["default"]);
                unknown(ErrorCode::NotFound, format!("there is no group {name}"), name, known)
            }
        })
    }

    /// Refuses a user's write to a group that does not exist, or that takes none now.
    pub(super) fn require_writable(&self, name: &Name) -> Result<(), Error> {
        self.require_group(name)?;
        self.groups.get(name).and_then(Group::hindrance).map_or(Ok(()), |why| Err(Error::new(ErrorCode::Conflict, why)))
    }

    /// Whether a service was registered on this site.
    pub(super) fn is_home_of(&self, entry: &Entry) -> bool {
        let named = self.groups.get(&entry.id.group).filter(|group| !group.has_lost_its_name());
        entry.site.as_ref() == named.and_then(|group| group.membership.as_ref()).map(|membership| &membership.site.name)
    }

    pub(super) fn register(&self, key: &Key) -> Option<&Register<Content>> {
        self.groups.get(key.group())?.ledger.get(key)
    }

    /// What to store so that `content` is a new version of `key`. The conflicts stay, unless it `resolves` them.
    pub(super) fn versioned(&self, key: &Key, content: Content, resolves: bool) -> Result<Content, Error> {
        if *key.group() == default_group() {
            return Ok(content);
        }
        let bytes: u64 = content.entry().iter().flat_map(|entry| entry.blobs()).map(|blob| blob.bytes).sum();
        if bytes > limits::SHARED_FILES_BYTES {
            let most = limits::SHARED_FILES_BYTES >> 20;
            return Err(Error::new(
                ErrorCode::TooLarge,
                format!("a service that replicates may have {most} MiB of files"),
            ));
        }
        // Leaving forgets what this site has written, so each membership is another incarnation too.
        let site = &self.shared(key.group())?.1.site;
        let writer = Writer { site: site.name.clone(), incarnation: self.incarnation ^ site.number };
        let mut register = self.register(key).cloned().unwrap_or_default();
        if resolves {
            register.resolve(&writer, content)
        } else {
            register.write(&writer, content)
        }
        Ok(within_bounds(key, register))
    }

    /// What to store so that `content` stands in for the winner, from which it differs only in what is not portable.
    pub(super) fn amended(&self, key: &Key, content: Content) -> Content {
        let Some(mut register) = self.register(key).cloned() else { return content };
        register.values_mut().take(1).for_each(|winner| *winner = content.clone());
        Content::Shared(register)
    }
}

//! One group of the catalog as a session sees it: a feed to offer, and a place for what other sites have.

use super::Catalog;
use super::files::Upload;
use super::operations::{check_foreign, in_time};
use super::record::{Blob, Content, Entry, Key, Membership, Stored};
use super::shared::{Group, within_bounds};
use super::view::View;
use crate::discovery::scale;
use crate::groups::{Changes, Edits, Register, shown_link};
use crate::{limits, refusal::bad};
use bytes::Bytes;
use soapbox_protocol::registry::GroupStatus;
use soapbox_protocol::{Error, ErrorCode, Name, wire};
use std::collections::BTreeMap;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

/// Of use only while the membership and the incarnation are those that it was made for.
pub(crate) struct Replica {
    catalog: Catalog,
    membership: Membership,
    incarnation: u64,
}

/// Another site's record, checked.
pub(crate) struct Foreign {
    key: Key,
    register: Register<Content>,
}

/// A file that a foreign record needs.
pub(crate) struct Wanted {
    pub(crate) sha256: String,
    pub(crate) bytes: usize,
    for_ever: bool,
}

impl Catalog {
    pub(crate) fn replica(&self, membership: &Membership) -> Replica {
        Replica { catalog: self.clone(), membership: membership.clone(), incarnation: self.view().incarnation }
    }
}

impl Replica {
    fn name(&self) -> &Name {
        &self.membership.invite.group
    }

    fn is_of(&self, view: &View) -> bool {
        let Membership { invite, site, .. } = &self.membership;
        let is_ours = |now: &Membership| (&now.invite, &now.site) == (invite, site);
        view.incarnation == self.incarnation && view.membership(self.name()).is_some_and(is_ours)
    }

    pub(crate) fn is_current(&self) -> bool {
        self.is_of(&self.catalog.view())
    }

    fn read<T>(&self, look: impl FnOnce(&View, &Group) -> T) -> Result<T, Error> {
        let view = self.catalog.view();
        if !self.is_of(&view) || view.is_in_doubt() {
            return Err(Error::new(ErrorCode::Unavailable, format!("the group {} is being read again", self.name())));
        }
        Ok(look(&view, view.shared(self.name())?.0))
    }

    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.catalog.changes()
    }

    pub(crate) async fn catch_up(&self) -> Result<(), Error> {
        self.catalog.catch_up().await.map(drop)
    }

    /// The end of the feed, the edits that are known, and whether this site is leaving.
    pub(crate) fn progress(&self) -> Result<(u64, Edits, bool), Error> {
        self.read(|_, group| {
            (group.ledger.head(), group.ledger.edits().clone(), group.membership.as_ref().is_some_and(|it| it.leaving))
        })
    }

    pub(crate) fn sites(&self) -> Result<Vec<Name>, Error> {
        self.read(|_, group| group.sites().cloned().collect())
    }

    /// As far as it can be told without the link: every other site is absent.
    pub(crate) fn status(&self) -> Result<GroupStatus, Error> {
        let Membership { invite, site, .. } = &self.membership;
        let mut status = GroupStatus::new(invite.group.clone(), site.name.clone(), shown_link(&invite.link));
        (status.sites, status.key_generation) = (vec![site.name.clone()], invite.generation);
        self.read(|_, group| {
            status.absent = group.sites().filter(|name| **name != site.name).cloned().collect();
            (status.conflicts, status.trouble) = (group.conflicted.len() as u64, group.hindrance());
            status
        })
    }

    pub(crate) fn changes_after(&self, checkpoint: u64) -> Result<Changes<String>, Error> {
        let Changes { stamps, until } = self.read(|_, group| group.ledger.changes(checkpoint, limits::CHANGES))?;
        Ok(Changes { stamps: stamps.into_iter().map(|(key, stamp)| (key.write(), stamp)).collect(), until })
    }

    /// A key's register as JSON on one line, or nothing.
    pub(crate) fn export(&self, key: &str) -> Result<Bytes, Error> {
        let Some(mut register) = self.read(|_, group| group.ledger.get(&Key::read(key)?).cloned())? else {
            return Ok(Bytes::new());
        };
        register.values_mut().for_each(|content| *content = content.portable());
        wire::to_json(&register)
    }

    pub(crate) async fn file(&self, sha256: &str) -> Result<Option<Bytes>, Error> {
        match self.read(|view, group| held(view, group, sha256, false).cloned())? {
            Some(blob) => Ok(Some(self.catalog.fetch(&blob).await?.into())),
            None => Ok(None),
        }
    }

    /// The keys that are worth asking for. Those of kinds that a later release has added are not.
    pub(crate) fn differing(&self, stamps: Vec<(String, u64)>) -> Result<Vec<String>, Error> {
        self.read(|_, group| {
            let differs =
                |(key, stamp): &(String, u64)| Key::read(key).is_some_and(|it| group.ledger.differs(&it, *stamp));
            stamps.into_iter().filter(differs).map(|(key, _)| key).collect()
        })
    }

    /// Holds a record to the rules for a local write, as far as they do not depend on the rest of the catalog.
    pub(crate) fn check(&self, key: &str, json: &[u8]) -> Result<Foreign, Error> {
        let key =
            Key::read(key).filter(|key| key.group() == self.name()).ok_or_else(|| bad("it is of another group"))?;
        let register: Register<Content> = serde_json::from_slice(json).map_err(bad)?;
        if register.versions().len() > limits::VERSIONS || json.len() > limits::REGISTER_BYTES || !register.is_sound() {
            return Err(bad("its versions are too many, too large, or unknown to its own vector"));
        }
        for version in register.versions() {
            match (&key, &version.value) {
                (Key::Task(_), Content::Task { features }) => scale::check_features(features)?,
                (Key::Service(id), Content::Service(entry)) if entry.id == *id => check_foreign(entry)?,
                (Key::Task(_) | Key::Service(_) | Key::Site(_), Content::Removed) => {}
                (Key::Service(_), Content::Expired) => {}
                (Key::Site(_), Content::Site { .. }) | (Key::Grant(..), Content::Grant { .. }) => {}
                _ => return Err(bad("its content does not fit its key")),
            }
        }
        match key {
            Key::Membership(_) => Err(bad("a membership is a site's own")),
            key => Ok(Foreign { key, register }),
        }
    }

    pub(crate) fn wanted(&self, Foreign { key, register }: &Foreign) -> Result<Vec<Wanted>, Error> {
        self.read(|view, group| {
            let (none, mut wanted) = (Register::default(), BTreeMap::<&str, Wanted>::new());
            let news = group.ledger.get(key).unwrap_or(&none).news(register).filter_map(|it| it.value.entry());
            for (entry, Blob { sha256, bytes, .. }) in news.flat_map(|entry| entry.blobs().map(move |it| (entry, it))) {
                let for_ever = entry.keeps(sha256);
                if held(view, group, sha256, for_ever).is_none() {
                    let file = Wanted { sha256: sha256.clone(), bytes: *bytes as usize, for_ever };
                    wanted.entry(sha256).or_insert(file).for_ever |= for_ever;
                }
            }
            wanted.into_values().collect()
        })
    }

    /// Stores the files, and then the record: no entry is ever seen without them.
    pub(crate) async fn merge(&self, record: &Foreign, files: Vec<(Wanted, Bytes)>) -> Result<(), Error> {
        let (catalog, key) = (&self.catalog, &record.key);
        in_time(async {
            let mut stored = BTreeMap::new();
            for (file, bytes) in files {
                let upload = catalog.0.platform.workers().run(move |_| Ok(Upload::of(bytes))).await?;
                if upload.sha256 != file.sha256 {
                    return Err(bad(format!("a file of {} does not match its hash", key.write())));
                }
                stored.insert(file.sha256, catalog.store(upload, file.for_ever).await?);
            }
            // With no catching up first, as many records come together, and seldom one that has just changed here.
            loop {
                let (revision, merged) =
                    self.read(|view, group| (view.revision(key), merged(view, group, record, &stored)))?;
                let Some(content) = merged? else { return Ok(()) };
                if catalog.0.bucket.swap(&key.write(), &Stored { content }, revision).await?.is_some() {
                    return Ok(());
                }
                catalog.catch_up().await?;
            }
        })
        .await
    }

    /// Keeps this site on the group's list, and its users' rights in force. Runs until it is dropped.
    pub(crate) async fn tend(&self) {
        let (mut changes, mut swept) = (self.changes(), Instant::now());
        loop {
            let all = swept.elapsed() >= limits::RIGHTS_INTERVAL;
            swept = if all { Instant::now() } else { swept };
            if let Err(error) =
                async { self.enlist().await.and(self.catalog.enforce_rights(self.name(), all).await) }.await
            {
                tracing::debug!(group = %self.name(), ?error.message, "could not tend the group");
            }
            let _ = timeout(limits::RIGHTS_INTERVAL, changes.changed()).await;
        }
    }

    async fn enlist(&self) -> Result<(), Error> {
        let key = self.membership.own_key();
        let is_due =
            |group: &Group| group.hindrance().is_none() && matches!(group.winner(&key), None | Some(Content::Removed));
        if !self.read(|_, group| is_due(group))? {
            return Ok(());
        }
        let write = self.catalog.put(key.clone(), |view| {
            let content = Content::Site { number: self.membership.site.number };
            let is_due = self.is_of(view) && is_due(view.shared(self.name())?.0);
            Ok((is_due.then(|| view.versioned(&key, content, true)).transpose()?, ()))
        });
        write.await
    }
}

/// The copy of one of the group's files, if we have one, and one that is kept if it must be.
fn held<'a>(view: &'a View, group: &Group, sha256: &str, for_ever: bool) -> Option<&'a Blob> {
    view.files.copy_of(sha256).filter(|blob| group.has_file(sha256) && (!for_ever || blob.copy == Blob::KEPT))
}

/// What to store, unless the record has nothing new.
fn merged(
    view: &View,
    group: &Group,
    record: &Foreign,
    stored: &BTreeMap<String, Blob>,
) -> Result<Option<Content>, Error> {
    let adopt = |content: &Content| {
        let Content::Service(theirs) = content else { return Ok(content.portable()) };
        // A time to live goes by its home site's clock alone.
        let mut entry =
            if view.is_home_of(theirs) { theirs.renewed() } else { Entry { expires: None, ..Entry::clone(theirs) } };
        for blob in entry.blobs_mut() {
            let ours = stored.get(&blob.sha256).or_else(|| held(view, group, &blob.sha256, theirs.keeps(&blob.sha256)));
            *blob =
                ours.ok_or_else(|| Error::new(ErrorCode::Unavailable, "a file has just been cleared away"))?.clone();
        }
        Ok::<_, Error>(Content::Service(entry.into()))
    };
    let mut register = group.ledger.get(&record.key).cloned().unwrap_or_default();
    let before = register.stamp();
    register.merge(&record.register, adopt)?;
    Ok((register.stamp() != before).then(|| within_bounds(&record.key, register)))
}

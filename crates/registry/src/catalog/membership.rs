//! Storing that this site has entered or left a group.

use super::Catalog;
use super::record::{Content, Id, Key, Membership, Stored};
use crate::groups::{Invite, Site};
use soapbox_protocol::registry::default_group;
use soapbox_protocol::{Error, ErrorCode, Name, wire};

impl Catalog {
    /// What this site calls itself in a group that it enters.
    pub(crate) fn site_name(&self) -> &Name {
        &self.0.settings.site
    }

    /// All of this site's groups, in order.
    pub(crate) fn groups(&self) -> Vec<Name> {
        let mut groups = self.shared_groups();
        groups.insert(groups.partition_point(|name| *name < default_group()), default_group());
        groups
    }

    pub(crate) fn shared_groups(&self) -> Vec<Name> {
        self.view().shared_groups().cloned().collect()
    }

    pub(crate) fn membership(&self, group: &Name) -> Option<Membership> {
        self.view().membership(group).cloned()
    }

    pub(crate) async fn fresh_membership(&self, group: &Name) -> Result<Membership, Error> {
        self.catch_up().await?;
        Ok(self.view().shared(group)?.1.clone())
    }

    /// One write makes this site a member. Its session does the rest.
    pub(crate) async fn enter(&self, invite: &Invite) -> Result<(), Error> {
        let (group, key) = (&invite.group, Key::Membership(invite.group.clone()));
        let taken = || Error::new(ErrorCode::Conflict, format!("this site has a group {group} already"));
        self.catch_up().await?;
        let (is_free, revision, last) = {
            let view = self.view();
            (view.membership(group).is_none(), view.revision(&key), view.last)
        };
        if !is_free {
            return Err(taken());
        }
        // What a leaving that was cut short has left behind.
        self.0.bucket.remove(&Key::pattern(group), last).await?;
        let site = Site { name: self.site_name().clone(), number: wire::unique_number() };
        let membership = Membership { invite: invite.clone(), site, since: last.sequence(), leaving: false };
        let stored = Stored { content: Content::Membership(membership) };
        self.0.bucket.swap(&key.write(), &stored, revision).await?.ok_or_else(taken)?;
        self.catch_up().await.map(drop)
    }

    pub(crate) async fn change_membership(&self, group: &Name, edit: impl Fn(&mut Membership)) -> Result<(), Error> {
        self.put(Key::Membership(group.clone()), |view| {
            let mut membership = view.shared(group)?.1.clone();
            edit(&mut membership);
            Ok((Some(Content::Membership(membership)), ()))
        })
        .await
    }

    /// Takes a site off the list of those that have joined, which frees its name.
    pub(crate) async fn strike_off(&self, group: &Name, site: &Name) -> Result<(), Error> {
        if self.is_namesakes(group, site)? {
            return Ok(());
        }
        let key = Key::Site(Id::new(group, site));
        self.put(key.clone(), |view| Ok((Some(view.versioned(&key, Content::Removed, true)?), ()))).await
    }

    /// Removes what only that site could end: its users' rights, and its services that have a time to live.
    pub(crate) async fn retire(&self, group: &Name, site: &Name) -> Result<(), Error> {
        self.catch_up().await?;
        if self.is_namesakes(group, site)? {
            return Ok(());
        }
        let (grants, services) = {
            let view = self.view();
            let grants = view.shared(group)?.0.grants().filter(|it| it.site == *site && it.right.is_some());
            let services = view.services.values().filter(|it| it.id.group == *group && it.site.as_ref() == Some(site));
            let services = services.filter(|entry| entry.ttl.is_some()).map(|entry| Key::Service(entry.id.clone()));
            (Vec::from_iter(grants), Vec::from_iter(services))
        };
        for grant in grants {
            self.record_right(&grant.id, site, None).await?;
        }
        for key in services {
            self.put(key.clone(), |view| Ok((Some(view.versioned(&key, Content::Expired, false)?), ()))).await?;
        }
        Ok(())
    }

    /// Whether `site` is our name, but another site has won it.
    fn is_namesakes(&self, group: &Name, site: &Name) -> Result<bool, Error> {
        let view = self.view();
        view.shared(group).map(|(group, membership)| membership.site.name == *site && group.has_lost_its_name())
    }

    /// Deletes this site's copy of a group. Its files are cleared away like any others that nothing refers to.
    pub(crate) async fn erase(&self, group: &Name) -> Result<(), Error> {
        self.strip_rights(group).await?;
        let key = Key::Membership(group.clone());
        self.put(key.clone(), |_| Ok((Some(Content::Removed), ()))).await?;
        self.catch_up().await?;
        let left = {
            let view = self.view();
            view.membership(group).is_none().then(|| view.revision(&key))
        };
        match left {
            Some(revision) => self.0.bucket.remove(&Key::pattern(group), revision).await,
            None => Ok(()),
        }
    }
}

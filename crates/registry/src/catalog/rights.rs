//! Rights in a group that replicates. The group has each under a user's name and home site, and only the home site
//! copies it into the user's account, which is what requests are checked against.

use super::Catalog;
use super::record::{Content, Id, Key};
use soapbox_protocol::access::GroupRight;
use soapbox_protocol::{Error, ErrorCode, Name};

impl Catalog {
    /// Gives back the right that the user had.
    pub(super) async fn record_right(
        &self,
        user: &Id,
        home: &Name,
        right: Option<GroupRight>,
    ) -> Result<Option<GroupRight>, Error> {
        let key = Key::Grant(user.clone(), home.clone());
        self.put(key.clone(), |view| {
            let earlier = match view.shared(&user.group)?.0.winner(&key) {
                Some(Content::Grant { right, .. }) => *right,
                None if right.is_none() => return Ok((None, None)),
                _ => None,
            };
            Ok((Some(view.versioned(&key, Content::Grant { right, is_in_force: false }, true)?), earlier))
        })
        .await
    }

    /// Takes the group out of the accounts of all this site's users.
    pub(super) async fn strip_rights(&self, group: &Name) -> Result<(), Error> {
        let users = self.0.platform.users();
        for user in users.describe(users.names().await?).await?.iter().filter(|user| user.groups.contains_key(group)) {
            users.grant(&user.name, group, None).await?;
        }
        Ok(())
    }

    /// Brings this site's users' accounts in line with the group: those whose rights are new, or `all`.
    pub(super) async fn enforce_rights(&self, name: &Name, all: bool) -> Result<(), Error> {
        let grants = {
            let view = self.view();
            let (group, membership) = view.shared(name)?;
            let ours = group.grants().filter(|it| it.site == membership.site.name && (all || !it.is_in_force));
            (!group.has_lost_its_name()).then(|| Vec::from_iter(ours))
        };
        // The rights under our name are then for the users of the site that has it.
        let Some(grants) = grants else { return self.strip_rights(name).await };
        let users = self.0.platform.users();
        for grant in grants {
            let (user, key) = (&grant.id.name, Key::Grant(grant.id.clone(), grant.site.clone()));
            let held = match users.show(user).await {
                Err(error) if error.code == ErrorCode::NotFound => None,
                account => Some(account?.groups.get(name).copied()),
            };
            // The user has been removed. A later one of that name must not inherit the right.
            let has_lapsed = grant.right.is_some() && held.is_none_or(|held| grant.is_in_force && held.is_none());
            if !has_lapsed && held.flatten() == grant.right && grant.is_in_force {
                continue;
            }
            // The account was read after the view, so it may be the view that is behind.
            self.catch_up().await?;
            let is_unchanged = |view: &super::View| {
                matches!(view.register(&key).and_then(|it| it.winner()),
                    Some(&Content::Grant { right, is_in_force }) if (right, is_in_force) == (grant.right, grant.is_in_force))
            };
            if !is_unchanged(&self.view()) {
                continue;
            }
            if !has_lapsed && held.is_some_and(|held| held != grant.right) {
                users.grant(user, name, grant.right).await?;
            }
            self.put(key.clone(), |view| {
                let content = match has_lapsed {
                    _ if !is_unchanged(view) => None,
                    true => Some(view.versioned(&key, Content::Grant { right: None, is_in_force: false }, true)?),
                    false => Some(view.amended(&key, Content::Grant { right: grant.right, is_in_force: true })),
                };
                Ok((content, ()))
            })
            .await?;
        }
        Ok(())
    }
}

//! Users' rights in a group.

use crate::catalog::{Catalog, Id};
use crate::refusal::unknown;
use soapbox_protocol::access::{Grant, GrantRight, GroupRight, ListGrants, RevokeRight};
use soapbox_protocol::registry::default_group;
use soapbox_protocol::{Error, ErrorCode, Name, Page, broker::Removed};
use std::{collections::BTreeMap, sync::Arc};

pub(super) async fn grant(catalog: Arc<Catalog>, _: Name, request: GrantRight) -> Result<Grant, Error> {
    let GrantRight { group, name, right, site, .. } = request;
    let (site, _) = set(&catalog, Id::new(&group, &name), site, Some(right)).await?;
    Ok(described(&group, name, right, site))
}

pub(super) async fn revoke(catalog: Arc<Catalog>, _: Name, request: RevokeRight) -> Result<Removed, Error> {
    let RevokeRight { group, name, site, .. } = request;
    match set(&catalog, Id::new(&group, &name), site, None).await? {
        (_, Some(_)) => Ok(Removed::new(name)),
        (_, None) => Err(Error::new(ErrorCode::NotFound, format!("{name} has no right in the group {group}"))),
    }
}

/// Gives back the user's home site, if the group has sites, and the right that they had.
async fn set(
    catalog: &Catalog,
    user: Id,
    site: Option<Name>,
    right: Option<GroupRight>,
) -> Result<(Option<Name>, Option<GroupRight>), Error> {
    let (users, group) = (catalog.0.platform.users(), &user.group);
    if *group == default_group() && site.is_none() {
        return Ok((None, users.grant(&user.name, group, right).await?));
    }
    let here = catalog.fresh_membership(group).await?.site.name;
    let home = site.unwrap_or_else(|| here.clone());
    {
        let view = catalog.view();
        view.require_writable(group)?;
        let sites = Vec::from_iter(view.shared(group)?.0.sites().map(Name::as_str));
        if right.is_some() && home != here && !sites.contains(&home.as_str()) {
            return Err(unknown(ErrorCode::NotFound, format!("{group} has no site {home}"), &home, sites));
        }
    }
    if home == here && right.is_some() {
        users.show(&user.name).await?;
    }
    let earlier = catalog.record_right(&user, &home, right).await?;
    catalog.catch_up().await?;
    catalog.enforce_rights(group, false).await?;
    if home == here {
        // The session may have been first, and this returns only once every node goes by the change.
        users.outlast_copies().await;
    }
    Ok((Some(home), earlier))
}

pub(super) async fn list(catalog: Arc<Catalog>, _: Name, request: ListGrants) -> Result<Page<Grant>, Error> {
    let (group, users) = (&request.group, catalog.0.platform.users());
    // Users of one name stay on one page.
    let mut by_name = BTreeMap::<Name, Vec<Grant>>::new();
    let mut add = |name: Name, right: Option<GroupRight>, site| {
        if let Some(right) = right {
            by_name.entry(name.clone()).or_default().push(described(group, name, right, site));
        }
    };
    if *group == default_group() {
        let users = users.describe(users.names().await?).await?;
        users.into_iter().for_each(|user| add(user.name, user.groups.get(group).copied(), None));
    } else {
        catalog.catch_up().await?;
        catalog.view().shared(group)?.0.grants().for_each(|it| add(it.id.name, it.right, Some(it.site)));
    }
    let page = Page::of(by_name, request.after.as_ref(), request.limit);
    Ok(page.with_items(page.items.concat()))
}

fn described(group: &Name, user: Name, right: GroupRight, site: Option<Name>) -> Grant {
    let mut grant = Grant::new(group.clone(), user, right);
    grant.site = site;
    grant
}

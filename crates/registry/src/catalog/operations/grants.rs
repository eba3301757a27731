//! Users' rights in a group.

use super::group;
use crate::catalog::Catalog;
use soapbox_protocol::access::{Grant, GrantRight, ListGrants, RevokeRight};
use soapbox_protocol::{Error, ErrorCode, Name, Page, broker::Removed};
use std::sync::Arc;

pub(super) async fn grant(catalog: Arc<Catalog>, _: Name, request: GrantRight) -> Result<Grant, Error> {
    let group = group(Some(&request.group))?;
    catalog.0.platform.users().grant(&request.name, &group, Some(request.right)).await?;
    Ok(Grant::new(group, request.name, request.right))
}

pub(super) async fn revoke(catalog: Arc<Catalog>, _: Name, request: RevokeRight) -> Result<Removed, Error> {
    let (group, name) = (group(Some(&request.group))?, request.name);
    match catalog.0.platform.users().grant(&name, &group, None).await? {
        Some(_) => Ok(Removed::new(name)),
        None => Err(Error::new(ErrorCode::NotFound, format!("{name} has no right in the group {group}"))),
    }
}

pub(super) async fn list(catalog: Arc<Catalog>, _: Name, request: ListGrants) -> Result<Page<Grant>, Error> {
    let (group, users) = (group(Some(&request.group))?, catalog.0.platform.users());
    let grants = users.describe(users.names().await?).await?.into_iter().filter_map(|user| {
        let right = *user.groups.get(&group)?;
        Some((user.name.clone(), Grant::new(group.clone(), user.name, right)))
    });
    Ok(Page::of(grants, request.after.as_ref(), request.limit))
}

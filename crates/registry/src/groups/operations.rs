//! Creating, joining, describing and leaving groups.

use super::link::{End, Link, Message, shown};
use super::{GroupKey, Invite, keeper};
use crate::catalog::Catalog;
use crate::limits;
use futures_util::StreamExt;
use soapbox_platform::{Caller, Service};
use soapbox_protocol::broker::Removed;
use soapbox_protocol::registry::{
    CreateGroup, ForgetSite, GetInvite, Group, GroupStatus, Invitation, JoinGroup, LeaveGroup, ListGroups, ReplaceKey,
    ShowGroupStatus, default_group,
};
use soapbox_protocol::wire::{self, chunks};
use soapbox_protocol::{Error, ErrorCode, Name, Page};
use std::{pin::pin, sync::Arc};
use tokio::time::{Instant, sleep, timeout};

pub(crate) async fn serve(service: &Service<Catalog>) -> Result<(), Error> {
    service.operation(create).await?;
    service.operation(invite).await?;
    service.operation(join).await?;
    service.operation(list).await?;
    service.operation(show_status).await?;
    service.operation(replace_key).await?;
    service.operation(forget).await?;
    service.operation(leave).await
}

fn conflict(text: String) -> Error {
    Error::new(ErrorCode::Conflict, text)
}

fn invitation(invite: &Invite) -> Invitation {
    Invitation::new(invite.group.clone(), invite.write())
}

async fn create(catalog: Arc<Catalog>, _: Name, request: CreateGroup) -> Result<Invitation, Error> {
    let (group, link) = (request.name, request.link.trim().to_owned());
    catalog.catch_up().await?;
    if group == default_group() || catalog.membership(&group).is_some() {
        return Err(conflict(format!("this site has a group {group} already. See `soapbox group list`")));
    }
    let invite = Invite { group, number: wire::unique_number(), link, key: GroupKey::new()?, generation: 1 };
    drop(Link::dial(&invite.link, End::new(&invite.key)).await?);
    catalog.enter(&invite).await?;
    status_once(&catalog, &invite.group, |status| status.connected).await?;
    Ok(invitation(&invite))
}

async fn invite(catalog: Arc<Catalog>, _: Name, request: GetInvite) -> Result<Invitation, Error> {
    Ok(invitation(&catalog.fresh_membership(&request.name).await?.invite))
}

async fn join(catalog: Arc<Catalog>, _: Name, request: JoinGroup) -> Result<GroupStatus, Error> {
    let mut invite = Invite::read(&request.invite)?;
    invite.link = request.link.map_or(invite.link, |link| link.trim().to_owned());
    let group = &invite.group;
    catalog.catch_up().await?;
    match catalog.membership(group).map(|membership| membership.invite) {
        Some(held) if held == invite => return status(&catalog, group).await,
        Some(held) if held.number == invite.number && held.generation > invite.generation => {
            return Err(conflict(format!("the invite is outdated: this site has a later key of {group}")));
        }
        Some(held) if held.number == invite.number => {
            knock(&invite).await?;
            catalog.change_membership(group, |membership| membership.invite = invite.clone()).await?;
        }
        None if *group != default_group() => {
            let site = catalog.site_name();
            if knock(&invite).await?.contains(site) {
                let advice = format!(
                    "Start this node with another --site, or if that site is gone for good, run `soapbox group forget \
                     {group} {site}` on a site of the group"
                );
                return Err(conflict(format!("{group} has a site called {site} already. {advice}")));
            }
            catalog.enter(&invite).await?;
        }
        _ => return Err(conflict(format!("this site has another group that is also called {group}. Leave it first"))),
    }
    // Not an error if it takes longer: the status says how far behind this site still is.
    let is_in_step = |status: &GroupStatus| status.handed_over && status.lag.get(&status.site) == Some(&0);
    status_once(&catalog, group, is_in_step).await
}

/// Asks whether any site answers to the invite, and gives back the names that are taken.
async fn knock(invite: &Invite) -> Result<Vec<Name>, Error> {
    let (link, incoming) = Link::dial(&invite.link, End::new(&invite.key)).await?;
    let mut welcomes = pin!(incoming.filter_map(|it| async move {
        if let Message::Welcome(taken) = it.message { it.opened.is_fresh.then_some(taken) } else { None }
    }));
    for _ in 0..limits::KNOCKS {
        link.send(None, &Message::Knock, &[]).await?;
        if let Ok(Some(taken)) = timeout(limits::BEACON_INTERVAL, welcomes.next()).await {
            return Ok(taken);
        }
    }
    let (group, link) = (&invite.group, shown(&invite.link));
    let causes = "Either the invite is outdated, as the key has been replaced, or all of its sites are down";
    Err(Error::new(ErrorCode::NotFound, format!("no site of {group} answers on {link}. {causes}")))
}

async fn list(catalog: Arc<Catalog>, caller: Caller, request: ListGroups) -> Result<Page<Group>, Error> {
    catalog.catch_up().await?;
    let names = catalog.groups().into_iter().filter(|name| caller.may_read(name));
    let page = Page::of(names.map(|name| (name.clone(), name)), request.after.as_ref(), request.limit);
    let describe = |name: &Name| {
        let mut group = Group::new(name.clone());
        if let Some(membership) = catalog.membership(name) {
            group.sites = catalog.replica(&membership).sites().unwrap_or_default();
            (group.site, group.link) = (Some(membership.site.name), Some(shown(&membership.invite.link)));
        }
        group
    };
    Ok(page.with_items(page.items.iter().map(describe).collect()))
}

async fn show_status(catalog: Arc<Catalog>, _: Name, request: ShowGroupStatus) -> Result<GroupStatus, Error> {
    status(&catalog, &request.name).await
}

/// From the node that has the session, or else as much as is stored.
async fn status(catalog: &Catalog, group: &Name) -> Result<GroupStatus, Error> {
    let (membership, nats) = (catalog.fresh_membership(group).await?, catalog.platform().nats());
    let asked = chunks::request(
        nats,
        keeper::subject(catalog.platform().prefix(), group),
        Default::default(),
        "".into(),
        limits::PEER_TIMEOUT,
    );
    match asked.await {
        Ok(json) => wire::from_json(&json),
        Err(_) => {
            let mut status = catalog.replica(&membership).status()?;
            let waiting = "no node of this site is on the link yet: one takes over within about five seconds";
            status.trouble.get_or_insert_with(|| waiting.to_owned());
            Ok(status)
        }
    }
}

/// The status once it `fits`, or as it is when patience runs out.
async fn status_once(
    catalog: &Catalog,
    group: &Name,
    fits: impl Fn(&GroupStatus) -> bool,
) -> Result<GroupStatus, Error> {
    let deadline = Instant::now() + limits::HANDOVER_WAIT;
    loop {
        let status = status(catalog, group).await?;
        if fits(&status) || Instant::now() > deadline {
            return Ok(status);
        }
        sleep(limits::HANDOVER_POLL).await;
    }
}

async fn replace_key(catalog: Arc<Catalog>, _: Name, request: ReplaceKey) -> Result<Invitation, Error> {
    let mut invite = catalog.fresh_membership(&request.name).await?.invite;
    (invite.key, invite.generation) = (GroupKey::new()?, invite.generation.saturating_add(1));
    if let Some(link) = request.link {
        invite.link = link.trim().to_owned();
        drop(Link::dial(&invite.link, End::new(&invite.key)).await?);
    }
    catalog.change_membership(&request.name, |membership| membership.invite = invite.clone()).await?;
    Ok(invitation(&invite))
}

async fn forget(catalog: Arc<Catalog>, _: Name, request: ForgetSite) -> Result<Removed, Error> {
    let (group, site) = (&request.name, &request.site);
    // A site that has not been listening cannot know who is gone.
    let can_tell = |status: &GroupStatus| status.connected_for >= limits::SITE_SILENCE || !status.absent.contains(site);
    let status = status_once(&catalog, group, can_tell).await?;
    if !can_tell(&status) {
        return Err(conflict(format!("this site is off the link, so it cannot tell whether {site} is gone")));
    }
    if status.sites.contains(site) {
        let advice =
            format!("Run `soapbox group leave {group}` there, or shut it out with `soapbox group rekey {group}`");
        return Err(conflict(format!("{site} is live. {advice}")));
    }
    if !status.absent.contains(site) {
        return Err(Error::new(
            ErrorCode::NotFound,
            format!("{group} has no site {site}. See `soapbox group status {group}`"),
        ));
    }
    catalog.strike_off(group, site).await?;
    catalog.retire(group, site).await?;
    Ok(Removed::new(request.site))
}

async fn leave(catalog: Arc<Catalog>, _: Name, request: LeaveGroup) -> Result<Removed, Error> {
    let group = &request.name;
    let before = status(&catalog, group).await?;
    let is_last = before.sites.len() == 1 && before.absent.is_empty();
    if is_last && !request.confirm {
        let text = format!("this is the last site of {group}, so leaving deletes its data for good. Add --confirm");
        return Err(conflict(text));
    }
    // Writes stop first. A site that has then read our striking off has all that we have, and knows that we are going.
    catalog.change_membership(group, |membership| membership.leaving = true).await?;
    let handover = async {
        catalog.strike_off(group, &before.site).await?;
        let status = status_once(&catalog, group, |status| status.handed_over || request.confirm).await?;
        if !status.handed_over && !request.confirm {
            let advice = match status.connected && status.sites.len() > 1 {
                true => format!("They are on their way: see `soapbox group status {group}`, and try again"),
                false => "Try again when one is live, or add --confirm to lose what only this site has".to_owned(),
            };
            return Err(conflict(format!("no other site of {group} has taken all of this one's changes. {advice}")));
        }
        catalog.retire(group, &before.site).await
    };
    if let Err(error) = handover.await {
        catalog.change_membership(group, |membership| membership.leaving = false).await?;
        return Err(error);
    }
    status_once(&catalog, group, |status| status.handed_over || !status.connected || status.sites.len() == 1).await?;
    catalog.erase(group).await?;
    Ok(Removed::new(request.name))
}

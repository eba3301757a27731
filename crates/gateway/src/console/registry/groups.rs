//! Groups: their sites, drawn as the tree along which changes travel, and their users.

use super::catalog_link;
use crate::console::Visit;
use crate::console::answer::{Answer, Outcome, Page};
use crate::console::diagram::{self, Shape};
use crate::console::form::Beside;
use crate::console::widgets::{Tone, alert, anchor, badge, button, cell, cell_if, code, empty, fact, facts, figures};
use crate::console::widgets::{main_offer, offer, pager, section, table};
use crate::console::wording::{count, listed, number};
use crate::limits;
use maud::{Markup, html};
use soapbox_protocol::Name;
use soapbox_protocol::access::{GrantRight, GroupRight, ListGrants, RevokeRight};
use soapbox_protocol::registry::{GroupStatus, ListGroups, ShowGroupStatus, default_group};
use std::sync::Arc;

pub(super) async fn list(visit: Arc<Visit>) -> Outcome {
    let mut wanted = ListGroups::new();
    (wanted.after, wanted.limit) = (visit.after()?, Some(limits::ROWS));
    let groups = visit.client.call(&wanted).await?;
    let rows = groups.items.iter().map(|it| {
        let sites = if it.link.is_some() { listed(&it.sites) } else { "only this one".to_owned() };
        [anchor(format!("groups/{}", it.name), it.name.as_str()), cell(sites), cell_if(it.link.as_ref().map(code))]
    });
    let advice = match visit.is_admin() {
        true => "To share services with other sites, create a group and send them its invite, or join theirs.",
        false => "You may read no group that other sites share. An admin can give you the right.",
    };
    let body = html! {
        @if !groups.items.is_empty() { (table(["Group", "Sites", "Link"], rows)) (pager(&visit.form, &[], groups.next.as_ref())) }
        @if groups.items.iter().all(|group| group.link.is_none()) { (empty(advice, html! {})) }
    };
    let actions = html! { @if visit.is_admin() { (offer("join-group", "Join a group")) (main_offer("new-group", "Create a group")) } };
    Page::new("Groups", body).actions(actions).answer()
}

/// One of a group's tabs, which is named by the end of its link.
pub(super) fn tab(visit: &Visit, group: &Name, current: &str, body: Markup) -> Page {
    let replicates = *group != default_group();
    let tabs = [
        ("", "Sites", true),
        ("/conflicts", "Conflicts", replicates),
        ("/users", "Users", visit.may(GroupRight::Admin, group)),
    ];
    let body = html! {
        nav.tabs aria-label="Parts of the group" { @for (end, title, _) in tabs.into_iter().filter(|tab| tab.2) {
            a href={ "groups/" (group) (end) } aria-current=[(end == current).then_some("page")] { (title) }
        } }
        (body)
    };
    let actions = html! {
        (offer(catalog_link(group), "Services"))
        @if replicates && visit.is_admin() { (button(format!("groups/{group}/invite"), "Show the invite", &[])) }
    };
    Page::new(group, body).under("Groups", "groups").actions(actions)
}

pub(super) async fn show(visit: Arc<Visit>) -> Outcome {
    let group = visit.segment::<Name>("group")?;
    if group == default_group() {
        let advice = "This group stays on this site. To share services with other sites, create another.";
        return tab(&visit, &group, "", empty(advice, html! {})).answer();
    }
    let status = visit.client.call(&ShowGroupStatus::new(group.clone())).await?;
    let live = status.sites.iter().map(|site| {
        let state = match status.lag.get(site) {
            _ if *site == status.site => badge(Tone::Plain, "this site"),
            None | Some(0) => badge(Tone::Good, "up to date"),
            Some(&lag) => badge(Tone::Busy, count(lag, "edit") + " behind"),
        };
        [cell(site.as_str()), state]
    });
    let absent = status.absent.iter().map(|site| [cell(site.as_str()), badge(Tone::Wary, "absent")]);
    let body = html! {
        @if let Some(trouble) = &status.trouble { (alert(trouble)) }
        (figures([
            ("Live sites", number(status.sites.len() as u64)),
            ("Absent", number(status.absent.len() as u64)),
            ("Subgroups", number(status.subgroups.len() as u64)),
            ("Conflicts", number(status.conflicts)),
        ]))
        @if !status.subgroups.is_empty() { (section("Tree", html! {}, diagram::draw("The subgroups, each under its leader", &tree(&status)))) }
        div.halves {
            (table(["Site", "State"], live.chain(absent)))
            (facts([
                fact("Link", code(&status.link)),
                fact("Connected", if status.connected { badge(Tone::Good, "yes") } else { badge(Tone::Bad, "no") }),
                fact("Key", format!("number {}", status.key_generation)),
            ]))
        }
    };
    tab(&visit, &group, "", body).live(true).answer()
}

fn tree(status: &GroupStatus) -> Vec<Shape> {
    let shapes = status.subgroups.iter().enumerate().map(|(place, subgroup)| Shape {
        title: format!("{} leads", subgroup.leader),
        lines: subgroup.members.iter().skip(1).map(Name::to_string).collect(),
        tone: if subgroup.members.contains(&status.site) { Tone::Busy } else { Tone::Plain },
        tags: Vec::new(),
        // They come from the root down, so the neighbour that comes earlier is the parent.
        after: Vec::from_iter(
            status.subgroups[..place].iter().position(|above| subgroup.neighbours.contains(&above.leader)),
        ),
    });
    shapes.collect()
}

pub(super) async fn users(visit: Arc<Visit>) -> Outcome {
    let (form, group) = (&visit.form, visit.segment::<Name>("group")?);
    let grant = async {
        let mut request = GrantRight::new(group.clone(), form.required("name")?, form.required("right")?);
        request.site = form.optional("site")?;
        visit.client.call(&request).await.beside("name")
    };
    if let Some(grant) = form.attempt(grant, &[]).await {
        return Ok(Answer::done(&form.target, format!("{} has the right {} in {group}.", grant.name, grant.right)));
    }
    let mut wanted = ListGrants::new(group.clone());
    (wanted.after, wanted.limit) = (visit.after()?, Some(limits::ROWS));
    let grants = visit.client.call(&wanted).await?;
    let rows = grants.items.iter().map(|it| {
        let whom = [("name", it.name.as_str()), ("site", it.site.as_deref().unwrap_or_default())];
        let revoke = html! { div.actions { (button(format!("{}/remove", form.target), "Revoke", &whom)) } };
        [cell(it.name.as_str()), cell_if(it.site.as_deref()), cell(it.right.to_string()), revoke]
    });
    let rights =
        [("read", "Read: find and search"), ("write", "Write: register too"), ("admin", "Admin: tasks and rights too")];
    let fields = html! {
        (form.field("name", "User").required().text())
        (form.field("right", "Right").choice(rights))
        @if group != default_group() { (form.field("site", "Their site").hint("If not this one.").text()) }
    };
    let body = html! { div.halves {
        @if grants.items.is_empty() { (empty("Only admins may use this group. Grant a user a right in it.", html! {})) }
        @else { div.stack { (table(["User", "Site", "Right", ""], rows)) (pager(form, &[], grants.next.as_ref())) } }
        (form.around(fields, "Grant"))
    } };
    tab(&visit, &group, "/users", body).answer()
}

pub(super) async fn revoke(visit: Arc<Visit>) -> Outcome {
    let mut request = RevokeRight::new(visit.segment("group")?, visit.form.required("name")?);
    request.site = visit.form.optional("site")?;
    let gone = visit.client.call(&request).await?.name;
    Ok(Answer::done(format!("groups/{}/users", request.group), format!("{gone} has no right in it now.")))
}

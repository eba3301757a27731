//! Creating a group, joining one, and its invite.

use crate::console::Visit;
use crate::console::answer::{Answer, Outcome, Page};
use crate::console::form::Beside;
use crate::console::widgets::{offer, warning};
use maud::html;
use soapbox_protocol::registry::{CreateGroup, GetInvite, Invitation, JoinGroup};
use std::sync::Arc;

pub(super) async fn create(visit: Arc<Visit>) -> Outcome {
    let form = &visit.form;
    let create =
        async { Ok(visit.client.call(&CreateGroup::new(form.required("name")?, form.required("link")?)).await?) };
    if let Some(invitation) = form.attempt(create, &[("name", "already"), ("link", "")]).await {
        return reveal(&invitation);
    }
    let hint = "A NATS server that all its sites can reach, such as `nats://hub.example.org:4222`. It sees only sealed messages.";
    let fields = html! { (form.field("name", "Name").required().text()) (form.field("link", "Link").hint(hint).required().text()) };
    Page::new("Create a group", form.around(fields, "Create the group")).under("Groups", "groups").answer()
}

pub(super) async fn join(visit: Arc<Visit>) -> Outcome {
    let form = &visit.form;
    let join = async {
        let mut request = JoinGroup::new(form.required::<String>("invite")?.as_str().into());
        request.link = form.optional("link")?;
        visit.client.call(&request).await.beside("invite")
    };
    if let Some(status) = form.attempt(join, &[]).await {
        return Ok(Answer::done(format!("groups/{}", status.name), format!("Joined {}.", status.name)));
    }
    let fields = html! {
        (form.field("invite", "Invite").hint("From an admin of a site that is in the group.").required().secret())
        (form.field("link", "Link").hint("Only if this site reaches the link by another URL than the invite has.").text())
    };
    Page::new("Join a group", form.around(fields, "Join")).under("Groups", "groups").answer()
}

pub(super) async fn invite(visit: Arc<Visit>) -> Outcome {
    reveal(&visit.client.call(&GetInvite::new(visit.segment("group")?)).await?)
}

fn reveal(invitation: &Invitation) -> Outcome {
    let group = format!("groups/{}", invitation.name);
    let body = html! {
        (warning("the invite holds the group's key: whoever has it can read and change all of the group."))
        pre #invite .card { (invitation.invite.reveal()) }
        div.actions { (offer(&group, "Done")) }
    };
    Page::new("Invite", body).under("Groups", "groups").under(&invitation.name, group).answer()
}

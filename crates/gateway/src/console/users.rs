//! Users and their tokens.

use super::answer::{Answer, Outcome, Page};
use super::form::Beside;
use super::widgets::{Tone, badge, button, cell, empty, guarded_button, offer, pager, table, warning};
use super::wording::{ago, listed};
use super::{Visit, action, form_page};
use crate::{limits, routes::Context};
use axum::Router;
use maud::html;
use soapbox_protocol::Name;
use soapbox_protocol::access::{AddUser, ListUsers, RemoveUser, ReplaceToken, UpdateUser, User};
use std::sync::Arc;

pub(super) fn routes() -> Router<Context> {
    Router::new().route("/users", form_page(list)).route("/users/{user}", action(change))
}

async fn list(visit: Arc<Visit>) -> Outcome {
    if !visit.context.platform.has_auth() {
        let advice = "This node has no users: everybody on its machine is taken for an admin. \
                      Start it with `soapbox serve --auth` to have people and programs sign in.";
        return Page::new("Users", empty(advice, html! {})).answer();
    }
    let form = &visit.form;
    let add = async {
        let mut request = AddUser::new(form.required("name")?);
        request.admin = form.has("admin");
        visit.client.call(&request).await.beside("name")
    };
    if let Some(user) = form.attempt(add, &[]).await {
        return reveal(&user);
    }
    let mut wanted = ListUsers::new();
    (wanted.after, wanted.limit) = (visit.after()?, Some(limits::ROWS));
    let found = visit.client.call(&wanted).await?;
    let rows = found.items.iter().map(|user| {
        let here = format!("users/{}", user.name);
        let (verb, role) = if user.admin { ("Make ordinary", "user") } else { ("Make admin", "admin") };
        let actions = html! { div.actions {
            (guarded_button(&here, "New token", "The present one stops working at once.", &[("do", "token")]))
            @if user.name != *visit.client.user() {
                (button(&here, verb, &[("do", role)]))
                (guarded_button(&here, "Remove", "Their token and rights go. Their subscriptions stay.", &[("do", "remove")]))
            }
        } };
        let rights = listed(user.groups.iter().map(|(group, right)| format!("{right} in {group}")));
        let rights = if user.admin { badge(Tone::Busy, "admin") } else { cell(rights) };
        [cell(user.name.as_str()), rights, ago(user.created), actions]
    });
    let fields = html! { (form.field("name", "Add a user").required().text()) (form.field("admin", "They may do anything").tick(false)) };
    let body = html! {
        (table(["User", "Rights", "Added", ""], rows)) (pager(form, &[], found.next.as_ref())) @if visit.is_admin() { (form.around(fields, "Add")) }
    };
    Page::new("Users", body).answer()
}

/// On a page of its own, as a notice would put the token in a cookie.
fn reveal(user: &User) -> Outcome {
    let body = html! {
        (warning("the node keeps only a hash of this token, and cannot show it again."))
        pre #token .card { (user.token.as_ref().map_or("", |token| token.reveal())) }
        div.actions { (offer("users", "Done")) }
    };
    Page::new(format!("The token of {}", user.name), body).under("Users", "users").answer()
}

async fn change(visit: Arc<Visit>) -> Outcome {
    let (name, client) = (visit.segment::<Name>("user")?, &visit.client);
    let notice = match visit.form.text("do") {
        "token" => return reveal(&client.call(&ReplaceToken::new(name)).await?),
        "remove" => format!("Removed {}.", client.call(&RemoveUser::new(name)).await?.name),
        _ => {
            let mut request = UpdateUser::new(name);
            request.admin = visit
                .form
                .read_as("do", "admin or user", |role| ["user", "admin"].contains(&role).then_some(role == "admin"))?;
            let user = client.call(&request).await?;
            format!("{} is {}.", user.name, if user.admin { "an admin" } else { "an ordinary user" })
        }
    };
    Ok(Answer::done("users", notice))
}

//! The registry: a group's tasks and services, and the search for services by their words.

mod conflicts;
mod groups;
mod membership;
mod service_form;
mod services;
mod tasks;

use super::answer::{Outcome, Page};
use super::form::{Beside, Form};
use super::widgets::{anchor, cell, cell_if, empty, main_offer, offer, pager, section, table};
use super::wording::{self, listed, number};
use super::{Visit, action, form_page, page};
use crate::{limits, routes::Context};
use axum::Router;
use maud::{Markup, html};
use soapbox_protocol::access::GroupRight;
use soapbox_protocol::registry::{Hit, ListGroups, ListServices, ListTasks, Search, default_group};
use soapbox_protocol::{Error, Name};
use std::sync::Arc;

pub(super) fn routes() -> Router<Context> {
    let group = Router::new()
        .route("/", page(groups::show))
        .route("/users", form_page(groups::users))
        .route("/users/remove", action(groups::revoke))
        .route("/conflicts", page(conflicts::list).merge(action(conflicts::resolve)))
        .route("/invite", action(membership::invite))
        .route("/new-task", form_page(tasks::create))
        .route("/tasks/{task}", page(tasks::show))
        .route("/tasks/{task}/remove", action(tasks::remove))
        .route("/new-service", form_page(service_form::create))
        .route("/services/{service}", page(services::show))
        .route("/services/{service}/edit", form_page(service_form::edit))
        .route("/services/{service}/remove", action(services::remove))
        .route("/services/{service}/contract", page(services::contract))
        .route("/services/{service}/attachment", page(services::download).merge(action(services::detach)));
    Router::new()
        .route("/registry", page(catalog))
        .route("/search", page(search))
        .route("/groups", page(groups::list))
        .route("/new-group", form_page(membership::create))
        .route("/join-group", form_page(membership::join))
        .nest("/groups/{group}", group)
}

fn catalog_link(group: &Name) -> String {
    wording::link("registry", &[("group", if *group == default_group() { "" } else { group })])
}

/// A page about something in a group's catalog.
fn below(group: &Name, title: impl ToString, body: Markup) -> Page {
    let page = Page::new(title, body).under("Registry", "registry");
    if *group == default_group() { page } else { page.under(group, catalog_link(group)) }
}

async fn readable_groups(visit: &Visit) -> Result<Vec<Name>, Error> {
    let mut wanted = ListGroups::new();
    wanted.limit = Some(limits::MOST_ITEMS);
    Ok(visit.client.call(&wanted).await?.items.into_iter().map(|group| group.name).collect())
}

fn search_form(form: &Form) -> Markup {
    let hint = "Every word must stand in a service's name or WSDL. `operation:quote` looks only at operations.";
    let field = form.field("words", "Search").hint(hint).text();
    html! { form.card.inline role="search" action="search" { (field) button.primary { "Search" } } (form.other_error()) }
}

async fn catalog(visit: Arc<Visit>) -> Outcome {
    let groups = readable_groups(&visit).await?;
    let first = groups.iter().find(|group| **group == default_group()).or(groups.first()).cloned();
    let Some(group) = visit.form.optional("group")?.or(first) else {
        return Page::new("Registry", empty("You may read no group yet. Ask an admin for the right.", html! {}))
            .answer();
    };
    let (mut tasks, mut services) = (ListTasks::new(), ListServices::new());
    (tasks.group, tasks.limit) = (Some(group.clone()), Some(limits::MOST_ITEMS));
    (services.group, services.after, services.limit) = (Some(group.clone()), visit.after()?, Some(limits::ROWS));
    let (tasks, services) = tokio::try_join!(visit.client.call(&tasks), visit.client.call(&services))?;

    let may = |right| visit.may(right, &group);
    let new_task =
        html! { @if may(GroupRight::Admin) { (offer(format!("groups/{group}/new-task"), "Create a task")) } };
    let register = html! { @if may(GroupRight::Write) { (main_offer(format!("groups/{group}/new-service"), "Register a service")) } };
    let task_rows = tasks.items.iter().map(|task| {
        let features = listed(task.features.iter().map(|feature| &feature.name));
        [anchor(tasks::link(&group, &task.name), task.name.as_str()), cell(features), cell(number(task.services))]
    });
    let body = html! {
        (search_form(&visit.form))
        @if groups.len() > 1 {
            nav.tabs aria-label="Groups" { @for other in &groups {
                a href=(catalog_link(other)) aria-current=[(*other == group).then_some("page")] { (other) }
            } }
        }
        (section("Tasks", new_task, match tasks.items.is_empty() {
            true => empty("There are no tasks yet. A task is something that several services can do, with scales to score them on.", html! {}),
            false => table(["Task", "Scored on", "#Services"], task_rows),
        }))
        (section("Services", html! {}, match services.items.is_empty() {
            true => empty("There are no services yet. Register one, or a folder of WSDLs with `soapbox service import`.", html! {}),
            false => html! { (services::list(&services.items)) (pager(&visit.form, &["group"], services.next.as_ref())) },
        }))
    };
    Page::new("Registry", body).actions(register).answer()
}

async fn search(visit: Arc<Visit>) -> Outcome {
    let form = &visit.form;
    let mut wanted = Search::new(form.text("words").split_whitespace().map(str::to_owned).collect());
    wanted.limit = Some(limits::ROWS);
    let hits = match form.has("words") {
        true => visit.client.call(&wanted).await.beside("words").map_err(|flaw| form.refuse(flaw, &[])).ok(),
        false => None,
    };
    let row = |Hit { service, matched, .. }: &Hit| {
        let places =
            matched.iter().map(|it| it.name.as_ref().map_or(it.place.clone(), |name| format!("{} {name}", it.place)));
        let name = anchor(services::link(&service.group, &service.name), service.name.as_str());
        [name, cell(service.group.as_str()), cell_if(service.task.as_deref()), cell(listed(places))]
    };
    let body = html! {
        (search_form(form))
        @if let Some(hits) = hits {
            @if hits.services.is_empty() { (empty("No service has all of those words. Try fewer.", html! {})) }
            @else { (table(["Service", "Group", "Task", "Found in"], hits.services.iter().map(row))) }
            @if hits.services.len() == limits::ROWS { p.hint { "These are the most relevant. Add a word to narrow them down." } }
        }
    };
    Page::new("Search", body).under("Registry", "registry").answer()
}

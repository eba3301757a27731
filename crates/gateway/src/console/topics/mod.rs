//! Topics: the list, and the page of each, under whose tabs the rest stands.

mod dead_letters;
mod messages;
mod publishers;
mod settings;
mod subscriber_form;
mod subscribers;

use super::answer::{Outcome, Page};
use super::widgets::{
    anchor, cell, code, empty, fact, fact_if, facts, figures, main_offer, offer, pager, section, table, warning,
};
use super::wording::{ago, duration, number, size};
use super::{Visit, action, form_page, page};
use crate::{limits, routes::Context};
use axum::Router;
use maud::{Markup, html};
use soapbox_protocol::broker::{ListSubscribers, ListTopics, Mode, ShowPublisher, ShowTopic, Topic};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::sync::Arc;

pub(super) use subscribers::{health, link as subscriber_link, own as own_subscription};

pub(super) fn routes() -> Router<Context> {
    let subscriber = Router::new()
        .route("/", page(subscribers::show))
        .route("/edit", form_page(subscriber_form::edit))
        .route("/replay", form_page(subscribers::replay))
        .route("/test", action(subscribers::test))
        .route("/steer", action(subscribers::steer))
        .route("/dead-letters", page(dead_letters::list).merge(action(dead_letters::settle)))
        .route("/dead-letters/{sequence}", page(dead_letters::show));
    Router::new()
        .route("/topics", page(list))
        .route("/new-topic", form_page(settings::create))
        .route("/topics/{topic}", page(show))
        .route("/topics/{topic}/settings", form_page(settings::edit))
        .route("/topics/{topic}/remove", action(settings::remove))
        .route("/topics/{topic}/contract", page(messages::contract))
        .route("/topics/{topic}/publish", form_page(messages::publish))
        .route("/topics/{topic}/messages", page(messages::list))
        .route("/topics/{topic}/messages/{sequence}", page(messages::show))
        .route("/topics/{topic}/publishers", form_page(publishers::list))
        .route("/topics/{topic}/publishers/remove", action(publishers::remove))
        .route("/topics/{topic}/new-subscriber", form_page(subscriber_form::create))
        .nest("/topics/{topic}/subscribers/{subscriber}", subscriber)
}

pub(super) fn link(topic: &Name) -> String {
    format!("topics/{topic}")
}

async fn list(visit: Arc<Visit>) -> Outcome {
    let mut wanted = ListTopics::new();
    (wanted.after, wanted.limit) = (visit.after()?, Some(limits::ROWS));
    let topics = visit.client.call(&wanted).await?;
    let create = html! { @if visit.is_admin() { (main_offer("new-topic", "Create a topic")) } };
    if topics.items.is_empty() {
        let advice = match visit.is_admin() {
            true => "There are no topics yet. Upload a WSDL, and pick the operation whose messages it is to carry.",
            false => "You belong to no topic yet. An admin can add you to one.",
        };
        return Page::new("Topics", empty(advice, create)).answer();
    }
    let rows = topics.items.iter().map(|topic| {
        [
            anchor(link(&topic.name), topic.name.as_str()),
            cell(&topic.operation),
            cell(number(topic.publishers)),
            cell(number(topic.subscribers)),
            cell(number(topic.messages)),
            cell(size(topic.bytes)),
        ]
    });
    let headings = ["Topic", "Operation", "#Publishers", "#Subscribers", "#Messages kept", "#Size"];
    let body = html! { (table(headings, rows)) (pager(&visit.form, &[], topics.next.as_ref())) };
    Page::new("Topics", body).actions(create).live(true).answer()
}

/// The topic in the path.
async fn find(visit: &Visit) -> Result<Topic, Error> {
    visit.client.call(&ShowTopic::new(visit.segment("topic")?)).await
}

/// What a user is not, or may not see, is simply absent from their page.
fn if_theirs<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if matches!(error.code.status(), 403 | 404) && error.code != ErrorCode::UnknownTopic => Ok(None),
        outcome => outcome.map(Some),
    }
}

async fn is_publisher(visit: &Visit, topic: &Name) -> Result<bool, Error> {
    let own = ShowPublisher::new(topic.clone(), visit.client.user().clone());
    Ok(if_theirs(visit.client.call(&own).await)?.is_some())
}

/// One of a topic's tabs, which is named by the end of its link.
async fn tab(visit: &Visit, topic: &Topic, current: &str, body: Markup) -> Result<Page, Error> {
    const TABS: [(&str, &str); 4] =
        [("", "Subscribers"), ("/messages", "Messages"), ("/publishers", "Publishers"), ("/settings", "Settings")];
    let here = link(&topic.name);
    let body = html! {
        @if visit.is_admin() {
            nav.tabs aria-label="Parts of the topic" { @for (end, title) in TABS {
                a href={ (here) (end) } aria-current=[(end == current).then_some("page")] { (title) }
            } }
        }
        (body)
    };
    let actions = html! {
        (offer(format!("{here}/contract"), "WSDL"))
        @if topic.mode == Mode::Push && is_publisher(visit, &topic.name).await? {
            (main_offer(format!("{here}/publish"), "Publish a message"))
        }
    };
    Ok(Page::new(&topic.name, body).under("Topics", "topics").actions(actions))
}

/// A page below a topic's own.
fn below(topic: &Name, title: impl ToString, body: Markup) -> Page {
    Page::new(title, body).under("Topics", "topics").under(topic, link(topic))
}

async fn show(visit: Arc<Visit>) -> Outcome {
    let topic = find(&visit).await?;
    let add = format!("{}/new-subscriber", link(&topic.name));
    let subscribers = if visit.is_admin() {
        let mut wanted = ListSubscribers::new(topic.name.clone());
        (wanted.after, wanted.limit) = (visit.after()?, Some(limits::ROWS));
        match visit.client.call(&wanted).await? {
            found if found.items.is_empty() => empty(
                "Nobody subscribes yet. A subscriber is called with each message until it acknowledges.",
                main_offer(add, "Add a subscriber"),
            ),
            found => {
                let list = html! { (subscribers::list(&found.items)) (pager(&visit.form, &[], found.next.as_ref())) };
                section("Subscribers", offer(add, "Add a subscriber"), list)
            }
        }
    } else {
        let own = own_subscription(&visit, &topic.name).await?;
        html! { @if own.is_some() { (section("Your subscription", html! {}, subscribers::list(own.as_slice()))) } }
    };
    let about = facts([
        fact("Operation", &topic.operation),
        fact("SOAP address", code(format!("{}/soap/{}", visit.url, topic.name))),
        fact("Checking", topic.validate.to_string()),
        fact_if("Invalid messages kept", (topic.invalid > 0).then(|| number(topic.invalid))),
        fact("Mode", topic.mode.to_string()),
        fact("Replay window", duration(topic.replay_window)),
        fact_if("Size limit", topic.max_size.map(size)),
        fact("Version", topic.version),
        fact("Created", ago(topic.created)),
    ]);
    let body = html! {
        (figures([
            ("Messages so far", number(topic.last_sequence)),
            ("Messages kept", number(topic.messages)),
            ("Size", size(topic.bytes)),
            ("Subscribers", number(topic.subscribers)),
        ]))
        (subscribers)
        (section("About", html! {}, html! { (about) @for flaw in topic.warnings.iter().take(limits::TROUBLES) { (warning(flaw)) } }))
    };
    tab(&visit, &topic, "", body).await?.live(true).answer()
}

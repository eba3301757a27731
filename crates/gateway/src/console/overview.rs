//! The first page: rates, backlog and what needs attention.

use super::answer::{Outcome, Page};
use super::widgets::{Tone, anchor, badge, cell, empty, figures, main_offer, section, table, warning};
use super::wording::{clipped, count, number, prose, rate, sentence};
use super::{Visit, compositions, topics};
use crate::limits;
use futures_util::{StreamExt, stream};
use maud::{Markup, html};
use soapbox_protocol::adaff::{ListRuns, RunStatus};
use soapbox_protocol::broker::{
    Activity, GetActivity, GetStatus, Health, ListSubscribers, ListTopics, Subscriber, Topic,
};
use soapbox_protocol::registry::{ListGroups, ShowGroupStatus};
use soapbox_protocol::{Client, Error};
use std::sync::Arc;

/// Something that needs attention.
struct Trouble {
    tone: Tone,
    kind: &'static str,
    /// What it is about, and the link to that.
    subject: Option<(String, String)>,
    text: String,
}

impl Trouble {
    fn new(tone: Tone, kind: &'static str, subject: impl ToString, link: String, text: impl ToString) -> Self {
        Self { tone, kind, subject: Some((subject.to_string(), link)), text: text.to_string() }
    }

    fn of(it: &Subscriber) -> Option<Self> {
        let (tone, kind, text) = match it.state {
            Health::Ok if it.dead_letters == 0 => return None,
            Health::Ok => (Tone::Wary, "dead letters", count(it.dead_letters, "message") + " set aside"),
            Health::Paused => (Tone::Wary, "paused", it.status.clone()),
            _ => (Tone::Bad, "failing", it.status.clone()),
        };
        Some(Self::new(
            tone,
            kind,
            format!("{} of {}", it.name, it.topic),
            topics::subscriber_link(&it.topic, &it.name),
            text,
        ))
    }

    /// One part of the page that cannot be had must not take the rest with it.
    fn unknown(what: &str, error: &Error) -> Vec<Self> {
        vec![Self { tone: Tone::Wary, kind: "unknown", subject: None, text: format!("{what}: {}", error.message) }]
    }
}

pub(super) async fn show(visit: Arc<Visit>) -> Outcome {
    let client = &visit.client.with_timeout(limits::OWNER_WAIT);
    let mut wanted = ListTopics::new();
    wanted.limit = Some(limits::MOST_ITEMS);
    let (listed, site, runs, groups) =
        tokio::join!(client.call(&wanted), site_troubles(&visit), parked_runs(client), group_troubles(client));
    let mut troubles = site;
    let body = match listed {
        Err(error) => {
            troubles.extend(Trouble::unknown("The topics", &error));
            html! {}
        }
        Ok(listed) if listed.items.is_empty() => first_steps(&visit),
        Ok(listed) if visit.is_admin() => html! {
            (traffic(client, listed.items, &mut troubles).await)
            @if listed.next.is_some() { (warning(&format!("only the first {} topics are counted.", limits::MOST_ITEMS))) }
        },
        Ok(listed) => own_places(&visit, listed.items, &mut troubles).await,
    };
    troubles.extend(runs.unwrap_or_else(|error| Trouble::unknown("The runs", &error)));
    troubles.extend(groups.unwrap_or_else(|error| Trouble::unknown("The groups", &error)));
    Page::new("Overview", html! { (attention(&troubles)) (body) }).live(true).answer()
}

fn first_steps(visit: &Visit) -> Markup {
    match visit.is_admin() {
        true => empty(
            "There are no topics yet. A topic is one operation of a WSDL: publish to it once, and every subscriber is called.",
            main_offer("new-topic", "Create a topic"),
        ),
        false => {
            empty("You belong to no topic yet. An admin can add you to one, as a publisher or a subscriber.", html! {})
        }
    }
}

async fn traffic(client: &Client, all: Vec<Topic>, troubles: &mut Vec<Trouble>) -> Markup {
    let ask = |topic: Topic| async move { (client.call(&GetActivity::new(topic.name.clone())).await, topic) };
    let answers: Vec<_> = stream::iter(all).map(ask).buffered(limits::CALLS_AT_ONCE).collect().await;
    let mut rows = Vec::new();
    let mut troubled = 0;
    for (answer, topic) in answers {
        match answer {
            Ok(activity) => {
                if activity.filling || activity.failing + activity.paused + activity.dead_letters > 0 {
                    troubled += 1;
                    troubles.extend(topic_troubles(client, &activity, troubled <= limits::TROUBLES).await);
                }
                rows.push((activity, topic));
            }
            Err(error) => {
                troubles.push(Trouble::new(
                    Tone::Wary,
                    "no answer",
                    &topic.name,
                    topics::link(&topic.name),
                    error.message,
                ));
            }
        }
    }
    let sum = |of: fn(&Activity) -> f64| rate(rows.iter().map(|(activity, _)| of(activity)).sum());
    let totals = figures([
        ("Published a second", sum(|it| it.published_per_second)),
        ("Delivered a second", sum(|it| it.delivered_per_second)),
        ("Longest backlog", number(rows.iter().map(|(it, _)| it.backlog).max().unwrap_or(0))),
        ("Dead letters", number(rows.iter().map(|(it, _)| it.dead_letters).sum())),
    ]);
    let more = rows.len().saturating_sub(limits::ROWS) as u64;
    if more > 0 {
        rows.sort_by(|(a, _), (b, _)| b.published_per_second.total_cmp(&a.published_per_second));
    }
    let rows = rows.iter().take(limits::ROWS).map(|(activity, topic)| {
        [
            anchor(topics::link(&topic.name), topic.name.as_str()),
            cell(rate(activity.published_per_second)),
            cell(rate(activity.delivered_per_second)),
            cell(number(activity.backlog)),
            cell(number(activity.subscribers)),
            cell(number(topic.last_sequence)),
        ]
    });
    let headings = ["Topic", "#Published/s", "#Delivered/s", "#Backlog", "#Subscribers", "#Messages so far"];
    let rest = html! { @if more > 0 { (anchor("topics", count(more, "quieter topic"))) } };
    html! { (totals) (section("Topics", rest, table(headings, rows))) }
}

/// In detail, the first few subscribers are named. What is left is summed up.
async fn topic_troubles(client: &Client, activity: &Activity, in_detail: bool) -> Vec<Trouble> {
    let topic = &activity.topic;
    let about_topic = |tone, kind, text| Trouble::new(tone, kind, topic, topics::link(topic), text);
    let mut troubles = Vec::new();
    if in_detail {
        let mut wanted = ListSubscribers::new(topic.clone());
        wanted.limit = Some(limits::MOST_ITEMS);
        troubles.extend(client.call(&wanted).await.iter().flat_map(|page| &page.items).filter_map(Trouble::of));
    }
    if (troubles.is_empty() && !activity.filling) || troubles.len() > limits::TROUBLES {
        troubles.truncate(limits::TROUBLES);
        let letters = count(activity.dead_letters, "dead letter");
        let text = format!("in all {} failing, {} paused, {letters}", activity.failing, activity.paused);
        troubles.push(about_topic(Tone::Wary, "subscribers", text));
    }
    if activity.filling {
        let holder = activity.furthest_behind.as_ref().map(|name| format!(", and {name} is furthest behind"));
        troubles.push(about_topic(Tone::Bad, "filling", format!("near its size limit{}", holder.unwrap_or_default())));
    }
    troubles
}

/// What a user who is no admin sees: their own subscriptions.
async fn own_places(visit: &Visit, all: Vec<Topic>, troubles: &mut Vec<Trouble>) -> Markup {
    let ask = |topic: Topic| async move { (topics::own_subscription(visit, &topic.name).await, topic) };
    let places: Vec<_> = stream::iter(all).take(limits::ROWS).map(ask).buffered(limits::CALLS_AT_ONCE).collect().await;
    troubles.extend(places.iter().filter_map(|(own, _)| Trouble::of(own.as_ref().ok()?.as_ref()?)));
    let rows = places.into_iter().map(|(own, topic)| {
        let name = anchor(topics::link(&topic.name), topic.name.as_str());
        match own {
            Ok(Some(own)) => {
                let place = anchor(topics::subscriber_link(&topic.name, &own.name), "subscriber");
                [name, place, topics::health(own.state), cell(number(own.pending)), cell(number(own.dead_letters))]
            }
            Ok(None) => [name, cell("publisher"), html! {}, html! {}, html! {}],
            Err(_) => [name, html! {}, badge(Tone::Wary, "no answer"), html! {}, html! {}],
        }
    });
    section("Your topics", html! {}, table(["Topic", "You are", "State", "#Pending", "#Dead letters"], rows))
}

async fn site_troubles(visit: &Visit) -> Vec<Trouble> {
    if !visit.is_admin() {
        return Vec::new();
    }
    let trouble = |text| Trouble { tone: Tone::Bad, kind: "site", subject: None, text };
    match visit.client.call(&GetStatus::new()).await {
        Ok(status) => status.problems.into_iter().take(limits::TROUBLES).map(trouble).collect(),
        Err(error) => Trouble::unknown("The site's status", &error),
    }
}

async fn parked_runs(client: &Client) -> Result<Vec<Trouble>, Error> {
    let mut wanted = ListRuns::new();
    wanted.status = Some(RunStatus::Parked);
    let parked = compositions::latest_runs(client, wanted, limits::TROUBLES).await?.0;
    let trouble = |run: soapbox_protocol::adaff::Run| {
        let subject = format!("{}'s run of {}", run.user, run.process);
        Trouble::new(Tone::Bad, "parked", subject, compositions::run_link(&run.id), run.reason.unwrap_or_default())
    };
    Ok(parked.into_iter().map(trouble).collect())
}

async fn group_troubles(client: &Client) -> Result<Vec<Trouble>, Error> {
    let replicated = client.call(&ListGroups::new()).await?.items.into_iter().filter(|group| group.link.is_some());
    let names = Vec::from_iter(replicated.map(|group| group.name));
    let ask = |name| async move { client.call(&ShowGroupStatus::new(name)).await };
    let statuses: Vec<_> = stream::iter(names).map(ask).buffered(limits::CALLS_AT_ONCE).collect().await;
    let mut troubles = Vec::new();
    for status in statuses {
        let status = status?;
        let about = |tone, kind, text| Trouble::new(tone, kind, &status.name, format!("groups/{}", status.name), text);
        troubles.extend(status.trouble.clone().map(|text| about(Tone::Bad, "group", text)));
        if status.conflicts > 0 {
            troubles.push(about(Tone::Wary, "conflicts", count(status.conflicts, "conflict") + " to resolve"));
        }
    }
    troubles.truncate(limits::TROUBLES);
    Ok(troubles)
}

fn attention(troubles: &[Trouble]) -> Markup {
    let list = html! {
        ul.card.attention {
            @for trouble in troubles.iter().take(limits::ROWS) {
                li { (badge(trouble.tone, trouble.kind)) p {
                    @let text = clipped(&trouble.text, 2 * limits::CELL_CHARS);
                    @if let Some((subject, link)) = &trouble.subject { (anchor(link, subject)) ": " (prose(&text)) }
                    @else { (prose(&sentence(&text))) }
                } }
            }
            @if troubles.is_empty() { li { (badge(Tone::Good, "ok")) p { "Nothing needs attention." } } }
        }
    };
    section("Needs attention", html! {}, list)
}

//! A subscriber: how far it has come, its latest calls, and the buttons that steer it.

use super::if_theirs;
use crate::console::Visit;
use crate::console::answer::{Answer, Outcome, Page};
use crate::console::form::Beside;
use crate::console::widgets::{
    Tone, anchor, badge, button, cell, cell_if, code, document, empty, fact, fact_if, facts,
};
use crate::console::widgets::{figures, guarded_button, offer, section, table};
use crate::console::wording::{ago, clipped, count, label, number, prose, sentence};
use crate::limits;
use maud::{Markup, html};
use soapbox_protocol::broker::{Attempt, Health, ListAttempts, PauseSubscriber, RemoveSubscriber, ReplayMessages};
use soapbox_protocol::broker::{ResumeSubscriber, RetrySubscriber, ShowSubscriber, SkipMessages, Subscriber, Target};
use soapbox_protocol::broker::{TestSubscriber, Verdict};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::sync::Arc;

pub(in crate::console) fn link(topic: &Name, name: &Name) -> String {
    format!("topics/{topic}/subscribers/{name}")
}

/// The topic and the subscriber in the path.
pub(super) fn named(visit: &Visit) -> Result<(Name, Name), Error> {
    Ok((visit.segment("topic")?, visit.segment("subscriber")?))
}

/// A page below a subscriber's own.
pub(super) fn below(topic: &Name, name: &Name, title: impl ToString, body: Markup) -> Page {
    super::below(topic, title, body).under(name, link(topic, name))
}

pub(in crate::console) async fn own(visit: &Visit, topic: &Name) -> Result<Option<Subscriber>, Error> {
    if_theirs(visit.client.call(&ShowSubscriber::new(topic.clone(), visit.client.user().clone())).await)
}

pub(in crate::console) fn health(state: Health) -> Markup {
    badge(tone(state), state)
}

fn tone(state: Health) -> Tone {
    match state {
        Health::Ok => Tone::Good,
        Health::Failing => Tone::Bad,
        _ => Tone::Wary,
    }
}

fn destination(subscriber: &Subscriber) -> String {
    let other = if subscriber.target == Target::Sdk { "the SDK" } else { "NATS requests" };
    subscriber.settings.url.clone().unwrap_or_else(|| other.to_owned())
}

pub(super) fn list(subscribers: &[Subscriber]) -> Markup {
    let rows = subscribers.iter().map(|it| {
        [
            anchor(link(&it.topic, &it.name), it.name.as_str()),
            health(it.state),
            cell(clipped(&destination(it), limits::CELL_CHARS)),
            cell(number(it.pending)),
            cell(number(it.acknowledged)),
            cell(number(it.dead_letters)),
        ]
    });
    table(["Subscriber", "State", "Called at", "#Pending", "#Acknowledged", "#Dead letters"], rows)
}

pub(super) fn attempts(attempts: &[Attempt]) -> Markup {
    let rows = attempts.iter().map(|attempt| {
        let tone = if attempt.verdict == Verdict::Acknowledged { Tone::Good } else { Tone::Bad };
        let said = attempt.error.as_ref().or(attempt.reply.as_ref());
        [
            ago(attempt.time),
            cell_if(Some(attempt.sequence).filter(|sequence| *sequence > 0)),
            badge(tone, attempt.verdict),
            cell_if(attempt.status),
            cell_if(attempt.took.map(|took| format!("{} ms", number(took.as_millis() as u64)))),
            cell_if(said.map(|said| clipped(said, 2 * limits::CELL_CHARS))),
        ]
    });
    table(["When", "#Message", "Outcome", "#Status", "#Took", "Reply"], rows)
}

pub(super) async fn show(visit: Arc<Visit>) -> Outcome {
    let (topic, name) = named(&visit)?;
    let (show, recent) =
        (ShowSubscriber::new(topic.clone(), name.clone()), ListAttempts::new(topic.clone(), name.clone()));
    let (it, recent) = tokio::try_join!(visit.client.call(&show), visit.client.call(&recent))?;
    let here = link(&topic, &name);
    let steer = format!("{here}/steer");
    let actions = html! {
        @if it.state == Health::Failing { (button(&steer, "Retry now", &[("do", "retry")])) }
        @if it.state == Health::Paused { (button(&steer, "Resume", &[("do", "resume")])) }
        @else { (button(&steer, "Pause", &[("do", "pause")])) }
        (offer(format!("{here}/replay"), "Replay"))
        @if it.target != Target::Sdk { (button(format!("{here}/test"), "Send a test", &[])) }
        @if visit.is_admin() { (offer(format!("{here}/edit"), "Edit")) }
    };
    let calls = match recent.items.is_empty() {
        true => empty("It has not been called lately. Its calls appear here once a message is published.", html! {}),
        false => attempts(&recent.items),
    };
    let body = html! {
        ul.card.attention { li { (health(it.state)) p { (prose(&sentence(&it.status))) } } }
        (figures([
            ("Pending", number(it.pending)),
            ("Acknowledged", number(it.acknowledged)),
            ("Dead letters", number(it.dead_letters)),
            ("Skipped", number(it.skipped)),
        ]))
        @if it.dead_letters > 0 { (super::dead_letters::first(&visit, &it).await?) }
        (section("Recent calls", html! {}, calls))
        (section("Settings", html! {}, settings(&it)))
        div.actions {
            @if it.pending > 0 && it.state != Health::Ok {
                // Named, so that a page which is out of date cannot skip another.
                @let next = (it.cursor + 1).to_string();
                @let loss = format!("{name} will not get message {next}, unless it is replayed.");
                (guarded_button(&steer, "Skip a message", &loss, &[("do", "skip"), ("through", &next)]))
            }
            @if visit.is_admin() {
                @let loss = format!("Its {} and its dead letters are forgotten.", count(it.pending, "pending message"));
                (guarded_button(&steer, "Remove the subscriber", &loss, &[("do", "remove")]))
            }
        }
    };
    super::below(&topic, &name, body).actions(actions).live(true).answer()
}

/// Every setting that it has, under the name of its flag.
fn settings(subscriber: &Subscriber) -> Markup {
    let given = serde_json::json!(subscriber.settings);
    let given = given.as_object().into_iter().flatten().filter(|(name, value)| *name != "url" && !value.is_null());
    let given = given.map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
    let shown = given.map(|(name, text)| (name, code(clipped(&text, 2 * limits::CELL_CHARS))));
    let hidden = subscriber.secrets.iter().map(|name| (name, html! { span.muted { "set, and never shown" } }));
    let rest = Vec::from_iter(shown.chain(hidden).map(|(name, value)| (label(name), value)));
    let first = [
        fact("Called at", destination(subscriber)),
        fact("Done with message", number(subscriber.cursor)),
        fact_if("Last acknowledged", subscriber.last_acknowledged_at.map(ago)),
    ];
    facts(first.into_iter().chain(rest.iter().map(|(name, value)| fact(name, value))))
}

pub(super) async fn steer(visit: Arc<Visit>) -> Outcome {
    let ((topic, name), client) = (named(&visit)?, &visit.client);
    let (here, of, it) = (link(&topic, &name), topic.clone(), name.clone());
    let said = match visit.form.text("do") {
        "pause" => client.call(&PauseSubscriber::new(of, it)).await.map(|_| "is paused, and its messages are kept")?,
        "resume" => client.call(&ResumeSubscriber::new(of, it)).await.map(|_| "is called again")?,
        "retry" => client.call(&RetrySubscriber::new(of, it)).await.map(|_| "is being tried now")?,
        "skip" => {
            let mut request = SkipMessages::new(of, it);
            request.through = Some(visit.form.required("through")?);
            client.call(&request).await.map(|_| "has skipped the message")?
        }
        "remove" => {
            client.call(&RemoveSubscriber::new(of, it)).await?;
            return Ok(Answer::done(super::link(&topic), format!("Removed {name}.")));
        }
        _ => return Err(Error::new(ErrorCode::BadRequest, "the form names nothing to do")),
    };
    Ok(Answer::done(here, format!("{name} {said}.")))
}

pub(super) async fn replay(visit: Arc<Visit>) -> Outcome {
    let (form, (topic, name)) = (&visit.form, named(&visit)?);
    let replay = async {
        visit
            .client
            .call(&ReplayMessages::new(topic.clone(), name.clone(), form.required("from")?))
            .await
            .beside("from")
    };
    if let Some(it) = form.attempt(replay, &[]).await {
        return Ok(Answer::done(
            link(&topic, &name),
            format!("{name} is being sent {}.", count(it.pending, "message")),
        ));
    }
    let hint =
        "A message's number, a time such as `2026-03-11T05:46:00Z`, a duration ago such as `2h`, or `beginning`.";
    let field = form.field("from", "Send again from").hint(hint).required().text();
    below(&topic, &name, "Replay", form.around(field, "Replay")).answer()
}

pub(super) async fn test(visit: Arc<Visit>) -> Outcome {
    let (topic, name) = named(&visit)?;
    let exchange = visit.client.call(&TestSubscriber::new(topic.clone(), name.clone())).await?;
    let part = |headers: &[(String, String)], body: &str| {
        document(&(String::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}\n"))) + "\n" + body))
    };
    let reply = exchange.attempt.reply.as_deref().unwrap_or_default();
    let body = html! {
        (attempts(std::slice::from_ref(&exchange.attempt)))
        (section(&format!("Sent to {}", exchange.to), html! {}, part(&exchange.request_headers, &exchange.request)))
        @if !exchange.reply_headers.is_empty() || !reply.is_empty() {
            (section("Reply", html! {}, part(&exchange.reply_headers, reply)))
        }
    };
    below(&topic, &name, "Test", body).actions(button(&visit.form.target, "Send another", &[])).answer()
}

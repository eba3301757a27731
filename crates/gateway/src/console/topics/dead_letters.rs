//! The messages that a subscriber kept refusing.

use super::subscribers::{attempts, below, link, named};
use crate::console::Visit;
use crate::console::answer::{Answer, Outcome};
use crate::console::widgets::{Tone, anchor, badge, button, code, document, empty, fact, facts, guarded_button};
use crate::console::widgets::{offer, pager, section, table};
use crate::console::wording::{ago, clipped, count};
use crate::limits;
use maud::{Markup, html};
use soapbox_protocol::Error;
use soapbox_protocol::broker::{
    DeadLetter, DiscardDeadLetters, ListDeadLetters, RedriveDeadLetters, ShowDeadLetter, Subscriber,
};
use std::sync::Arc;

fn rows(here: &str, letters: &[DeadLetter]) -> Markup {
    let rows = letters.iter().map(|letter| {
        let sequence = letter.sequence.to_string();
        let redrive = match letter.redriving {
            true => badge(Tone::Busy, "redriving"),
            false => button(here, "Redrive", &[("sequence", &sequence)]),
        };
        let error = html! { (clipped(&letter.error, limits::CELL_CHARS)) };
        [anchor(format!("{here}/{sequence}"), &sequence), ago(letter.time), error, html! { div.actions { (redrive) } }]
    });
    table(["Message", "Set aside", "Why", ""], rows)
}

fn for_all(here: &str) -> Markup {
    html! {
        (button(here, "Redrive all", &[]))
        (guarded_button(here, "Discard all", "They cannot be redriven afterwards.", &[("discard", "1")]))
    }
}

/// The oldest few, for the subscriber's own page.
pub(super) async fn first(visit: &Visit, subscriber: &Subscriber) -> Result<Markup, Error> {
    let here = format!("{}/dead-letters", link(&subscriber.topic, &subscriber.name));
    let mut wanted = ListDeadLetters::new(subscriber.topic.clone(), subscriber.name.clone());
    wanted.limit = Some(limits::TROUBLES);
    let found = visit.client.call(&wanted).await?;
    let actions = html! { @if found.next.is_some() { (offer(&here, "See all")) } (for_all(&here)) };
    Ok(section("Dead letters", actions, rows(&here, &found.items)))
}

pub(super) async fn list(visit: Arc<Visit>) -> Outcome {
    let ((topic, name), here) = (named(&visit)?, &visit.form.target);
    let mut wanted = ListDeadLetters::new(topic.clone(), name.clone());
    (wanted.after, wanted.limit) = (visit.after()?, Some(limits::ROWS));
    let found = visit.client.call(&wanted).await?;
    if found.items.is_empty() {
        let advice =
            "There are none. A message that is refused again and again is set aside here, so that the rest go on.";
        return below(&topic, &name, "Dead letters", empty(advice, html! {})).answer();
    }
    let body = html! { (rows(here, &found.items)) (pager(&visit.form, &[], found.next.as_ref())) };
    below(&topic, &name, "Dead letters", body).actions(for_all(here)).live(true).answer()
}

pub(super) async fn show(visit: Arc<Visit>) -> Outcome {
    let (topic, name) = named(&visit)?;
    let letter =
        visit.client.call(&ShowDeadLetter::new(topic.clone(), name.clone(), visit.segment("sequence")?)).await?;
    let (all, sequence) = (format!("{}/dead-letters", link(&topic, &name)), letter.sequence.to_string());
    let actions = html! {
        (button(&all, "Redrive", &[("sequence", &sequence)]))
        (guarded_button(&all, "Discard", "It cannot be redriven afterwards.", &[("sequence", &sequence), ("discard", "1")]))
    };
    let body = html! {
        (facts([fact("Why", &letter.error), fact("Set aside", ago(letter.time)), fact("Id", code(&letter.id)), fact("Publisher", &letter.publisher)]))
        @if let Some(body) = &letter.body { (section("Message", html! {}, document(body))) }
        @if !letter.attempts.is_empty() { (section("Last calls", html! {}, attempts(&letter.attempts))) }
    };
    below(&topic, &name, format!("Dead letter {sequence}"), body).under("Dead letters", all).actions(actions).answer()
}

/// Redrives or discards one, or all of them.
pub(super) async fn settle(visit: Arc<Visit>) -> Outcome {
    let ((topic, name), sequence) = (named(&visit)?, visit.form.whole("sequence")?);
    let back = link(&topic, &name);
    let (verb, counted) = if visit.form.has("discard") {
        let mut request = DiscardDeadLetters::new(topic, name);
        (request.sequence, request.all) = (sequence, sequence.is_none());
        ("Discarded", visit.client.call(&request).await?)
    } else {
        let mut request = RedriveDeadLetters::new(topic, name);
        request.sequence = sequence;
        ("Redriving", visit.client.call(&request).await?)
    };
    Ok(Answer::done(back, format!("{verb} {}.", count(counted.count, "dead letter"))))
}

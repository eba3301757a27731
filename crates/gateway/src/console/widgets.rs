//! The pieces that pages are made of.

use super::form::Form;
use super::wording::{clipped, link, prose, sentence};
use crate::limits;
use maud::{Markup, Render, html};
use soapbox_protocol::Name;

/// How something stands. The words beside it always say so too.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Tone {
    Plain,
    Good,
    Busy,
    Wary,
    Bad,
}

impl Tone {
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Busy => "busy",
            Self::Wary => "wary",
            Self::Bad => "bad",
        }
    }
}

pub(super) fn badge(tone: Tone, text: impl ToString) -> Markup {
    html! { span.badge.(tone.class()) { (text.to_string()) } }
}

pub(super) fn alert(message: &str) -> Markup {
    html! { p.alert.bad role="alert" { (prose(&sentence(message))) } }
}

pub(super) fn warning(message: &str) -> Markup {
    html! { p.alert.wary { (prose(&sentence(message))) } }
}

/// Stands where a list would, and says what to do next.
pub(super) fn empty(advice: &str, next: Markup) -> Markup {
    html! { div.card.empty { p { (prose(advice)) } (next) } }
}

pub(super) fn section(title: &str, actions: Markup, body: Markup) -> Markup {
    html! { section { div.heading { h2 { (title) } div.actions { (actions) } } (body) } }
}

/// Figures side by side, each with its label.
pub(super) fn figures<const N: usize>(figures: [(&str, String); N]) -> Markup {
    html! { dl.figures { @for (label, figure) in figures { div.card { dt { (label) } dd { (figure) } } } } }
}

/// Those that have a value.
pub(super) fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<Markup>)>) -> Markup {
    html! { dl.card.facts { @for (label, value) in facts { @if let Some(value) = value { dt { (label) } dd { (value) } } } } }
}

pub(super) fn fact(label: &str, value: impl Render) -> (&str, Option<Markup>) {
    (label, Some(value.render()))
}

pub(super) fn fact_if(label: &str, value: Option<impl Render>) -> (&str, Option<Markup>) {
    (label, value.map(|value| value.render()))
}

pub(super) fn code(text: impl Render) -> Markup {
    html! { code { (text) } }
}

/// A message or a file. Only the start of a long one is shown.
pub(super) fn document(text: &str) -> Markup {
    html! { pre.card { (clipped(text, limits::SHOWN_CHARS)) } }
}

pub(super) fn json(value: &serde_json::Value) -> Markup {
    document(&format!("{value:#}"))
}

/// A column whose heading begins with `#` holds numbers. On a phone each row is a block, and each cell shows its heading.
pub(super) fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [Markup; N]>) -> Markup {
    let columns = headings.map(|heading| (heading.trim_start_matches('#'), heading.starts_with('#')));
    html! {
        div.card.table { table {
            thead { tr { @for (heading, is_number) in columns {
                @if heading.is_empty() { td {} } @else { th.number[is_number] scope="col" { (heading) } }
            } } }
            tbody { @for row in rows { tr { @for (cell, (heading, is_number)) in row.into_iter().zip(columns) {
                td.number[is_number] data-heading=(heading) { (cell) }
            } } } }
        } }
    }
}

pub(super) fn cell(value: impl Render) -> Markup {
    value.render()
}

pub(super) fn cell_if(value: Option<impl Render>) -> Markup {
    value.map(cell).unwrap_or_default()
}

pub(super) fn anchor(link: impl Render, text: impl Render) -> Markup {
    html! { a href=(link) { (text) } }
}

/// Links to the first and the next page of the list that `form` asks for. Both keep the fields in `kept`.
pub(super) fn pager(form: &Form, kept: &[&str], next: Option<&Name>) -> Markup {
    let to = |after| {
        let pairs = kept.iter().map(|name| (*name, form.text(name))).chain([("after", after)]);
        link(&form.target, &Vec::from_iter(pairs))
    };
    html! { @if form.has("after") || next.is_some() {
        nav.pager aria-label="Pages" {
            @if form.has("after") { a.button href=(to("")) { "First page" } }
            @if let Some(next) = next { a.button rel="next" href=(to(next)) { "Next page" } }
        }
    } }
}

/// A link to a form.
pub(super) fn offer(link: impl Render, verb: &str) -> Markup {
    html! { a.button href=(link) { (verb) } }
}

/// The same, for what a page is mostly visited for.
pub(super) fn main_offer(link: impl Render, verb: &str) -> Markup {
    html! { a.button.primary href=(link) { (verb) } }
}

/// Makes a change at once.
pub(super) fn button(link: impl Render, verb: &str, fields: &[(&str, &str)]) -> Markup {
    html! { form method="post" action=(link) { (hidden(fields)) button { (verb) } } }
}

/// Makes a change that cannot be undone, once it has said what will be lost.
pub(super) fn guarded_button(link: impl Render, verb: &str, loss: &str, fields: &[(&str, &str)]) -> Markup {
    html! {
        details.confirm {
            summary.button { (verb) "…" }
            form.card method="post" action=(link) { (hidden(fields)) p { (loss) } button.danger { (verb) } }
        }
    }
}

pub(super) fn hidden(fields: &[(&str, &str)]) -> Markup {
    html! { @for (name, value) in fields { input type="hidden" name=(name) value=(value); } }
}

//! Edits that sites made without knowing of each other's, side by side.

use super::{groups::tab, services};
use crate::console::Visit;
use crate::console::answer::{Answer, Outcome};
use crate::console::widgets::{Tone, badge, button, empty, fact, facts, pager, section};
use crate::console::wording::listed;
use crate::limits;
use maud::{Markup, html};
use soapbox_protocol::Name;
use soapbox_protocol::access::GroupRight;
use soapbox_protocol::registry::{ConflictKind, ListConflicts, ResolveService, ResolveTask, Version};
use std::sync::Arc;

pub(super) async fn list(visit: Arc<Visit>) -> Outcome {
    let group = visit.segment::<Name>("group")?;
    let mut wanted = ListConflicts::new(group.clone());
    (wanted.after, wanted.limit) = (visit.after()?, Some(limits::ROWS));
    let found = visit.client.call(&wanted).await?;
    let body = html! {
        @if found.items.is_empty() {
            (empty("There are none. If two sites change the same entry while apart, both versions appear here.", html! {}))
        }
        @for conflict in &found.items {
            @let kind = conflict.kind.to_string();
            @let may_keep = match conflict.kind {
                ConflictKind::Service => visit.may(GroupRight::Write, &group),
                ConflictKind::Task => visit.may(GroupRight::Admin, &group),
                _ => false,
            };
            (section(&format!("The {kind} {}", conflict.name), html! {}, html! {
                div.halves { @for (place, version) in conflict.versions.iter().enumerate() { div.stack {
                    div.heading {
                        h3 { "From " (version.site) @if place == 0 { " " (badge(Tone::Good, "counts now")) } }
                        @if may_keep { (button(&visit.form.target, "Keep this", &[("kind", &kind), ("name", &conflict.name), ("keep", &version.id)])) }
                    }
                    (content(version))
                } } }
                @if conflict.kind == ConflictKind::Right { p.hint { "Grant or revoke the right again to settle it." } }
            }))
        }
        (pager(&visit.form, &[], found.next.as_ref()))
    };
    tab(&visit, &group, "/conflicts", body).answer()
}

fn content(version: &Version) -> Markup {
    match version {
        Version { service: Some(service), .. } => services::particulars(service),
        Version { task: Some(task), .. } => facts(
            task.features
                .iter()
                .map(|it| fact(&it.name, format!("{}; {} is better", listed(it.thresholds), it.better))),
        ),
        Version { right: Some(right), .. } => facts([fact("Right", right.to_string())]),
        _ => empty("Removed.", html! {}),
    }
}

pub(super) async fn resolve(visit: Arc<Visit>) -> Outcome {
    let form = &visit.form;
    let (name, group, keep) =
        (form.required::<Name>("name")?, Some(visit.segment("group")?), Some(form.required("keep")?));
    let kept = if form.required::<ConflictKind>("kind")? == ConflictKind::Task {
        let mut request = ResolveTask::new(name.clone());
        (request.group, request.keep) = (group, keep);
        visit.client.call(&request).await?
    } else {
        let mut request = ResolveService::new(name.clone());
        (request.group, request.keep) = (group, keep);
        visit.client.call(&request).await?
    };
    Ok(Answer::done(&form.target, format!("Kept the version of {name} from {}.", kept.site)))
}

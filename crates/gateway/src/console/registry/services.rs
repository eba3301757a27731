//! A service, with its documentation, operations and files.

use super::{below, catalog_link, tasks};
use crate::console::answer::{Answer, Outcome};
use crate::console::widgets::{Tone, anchor, badge, cell, cell_if, code, document, fact, fact_if, facts};
use crate::console::widgets::{guarded_button, offer, section, table, warning};
use crate::console::wording::{self, ago, clipped, count, duration, size};
use crate::console::{Visit, topics};
use crate::limits;
use maud::{Markup, html};
use soapbox_protocol::access::GroupRight;
use soapbox_protocol::registry::{
    ContractFile, GetAttachment, GetContract, RemoveAttachment, RemoveService, Service, ShowService,
};
use soapbox_protocol::{Error, Name};
use std::sync::Arc;

pub(super) fn link(group: &Name, service: &Name) -> String {
    format!("groups/{group}/services/{service}")
}

/// The group and the service in the path.
pub(super) fn named(visit: &Visit) -> Result<(Name, Name), Error> {
    Ok((visit.segment("group")?, visit.segment("service")?))
}

pub(super) async fn find(visit: &Visit, group: &Name, name: &Name) -> Result<Service, Error> {
    let mut wanted = ShowService::new(name.clone());
    wanted.group = Some(group.clone());
    visit.client.call(&wanted).await
}

fn task(service: &Service) -> Option<Markup> {
    service.task.as_ref().map(|task| anchor(tasks::link(&service.group, task), task.as_str()))
}

fn scores(service: &Service) -> Option<Markup> {
    let tone = |score| match score {
        4.. => Tone::Good,
        3 => Tone::Plain,
        _ => Tone::Wary,
    };
    let badges = html! { span.scores { @for (feature, &score) in &service.scores { (badge(tone(score), format!("{feature} {score}"))) } } };
    (!service.scores.is_empty()).then_some(badges)
}

pub(super) fn list(services: &[Service]) -> Markup {
    let rows = services.iter().map(|it| {
        let name = html! {
            (anchor(link(&it.group, &it.name), it.name.as_str()))
            @if it.topic { " " (badge(Tone::Plain, "topic")) }
            @if !it.conflicts.is_empty() { " " (badge(Tone::Wary, "conflict")) }
        };
        [name, cell_if(task(it)), cell_if(scores(it)), cell(it.owner.as_str()), ago(it.registered)]
    });
    table(["Service", "Task", "Scores", "Owner", "Registered"], rows)
}

/// What was registered, apart from the files.
pub(super) fn particulars(it: &Service) -> Markup {
    let values = wording::listed(it.values.iter().map(|(feature, value)| format!("{feature} {value}")));
    let known = [
        fact_if("Topic", it.topic.then(|| anchor(topics::link(&it.name), it.name.as_str()))),
        fact_if("Task", task(it)),
        fact_if("Scores", scores(it)),
        fact_if("Measured", (!values.is_empty()).then_some(values)),
        // Text and no link: it is a user's, and takes SOAP rather than visitors.
        fact_if("Endpoint", it.endpoint.as_ref().map(code)),
        fact_if("Operation", it.operation.as_ref()),
        fact_if("Undone with", it.restore.as_ref()),
        fact_if("Stopped with", it.abort.as_ref()),
        fact_if("Idempotent", it.idempotent.then_some("yes")),
        fact_if("Time to live", it.ttl.map(duration)),
        fact("Owner", it.site.as_ref().map_or(it.owner.to_string(), |site| format!("{} at {site}", it.owner))),
        fact("Registered", ago(it.registered)),
    ];
    facts(known.into_iter().chain(it.fields.iter().map(|(name, value)| fact(name, value))))
}

pub(super) async fn show(visit: Arc<Visit>) -> Outcome {
    let (group, name) = named(&visit)?;
    let (it, here) = (find(&visit, &group, &name).await?, link(&group, &name));
    let mut wanted = GetContract::new(name.clone());
    (wanted.group, wanted.outline) = (Some(group.clone()), true);
    let contract = match it.contract {
        // The entry can reach a site before its files do.
        Some(_) => {
            visit.client.call(&wanted).await.map_or_else(|error| warning(&error.message), |it| outline(&here, &it))
        }
        None => html! {},
    };
    let may_write = visit.may(GroupRight::Write, &group) && !it.topic;
    let attachments = it.attachments.iter().map(|file| {
        let (target, named) = (format!("{here}/attachment"), [("name", file.name.as_str())]);
        let remove = html! { @if may_write { div.actions { (guarded_button(&target, "Remove", "The file is deleted.", &named)) } } };
        [anchor(wording::link(&target, &named), &file.name), cell(size(file.bytes)), remove]
    });
    let body = html! {
        @if !it.conflicts.is_empty() {
            p.alert.wary { "It has " (count(it.conflicts.len() as u64, "other version")) ". " (anchor(format!("groups/{group}/conflicts"), "Choose one")) "." }
        }
        (particulars(&it))
        (contract)
        @if !it.attachments.is_empty() { (section("Attachments", html! {}, table(["File", "#Size", ""], attachments))) }
        @if may_write {
            div.actions { (guarded_button(format!("{here}/remove"), "Remove the service", "Its contract and attachments go with it.", &[])) }
        }
    };
    below(&group, &name, body).actions(html! { @if may_write { (offer(format!("{here}/edit"), "Edit")) } }).answer()
}

fn outline(here: &str, contract: &ContractFile) -> Markup {
    let Some(outline) = &contract.outline else { return html! {} };
    let operations = outline.operations.iter().take(limits::MOST_ITEMS).map(|it| {
        let said = it.documentation.as_ref().map(|text| clipped(text, 4 * limits::CELL_CHARS));
        [cell(&it.name), cell(if it.one_way { "one-way" } else { "with a reply" }), cell_if(said)]
    });
    html! {
        @if !outline.documentation.is_empty() {
            (section("Documentation", html! {}, html! { div.card.stack {
                @for paragraph in outline.documentation.iter().take(limits::ROWS) { p { (clipped(paragraph, limits::SHOWN_CHARS / limits::ROWS)) } }
            } }))
        }
        (section("Operations", offer(format!("{here}/contract"), "WSDL"), html! {
            @if !outline.operations.is_empty() { (table(["Operation", "Kind", "Documentation"], operations)) }
            @for flaw in outline.warnings.iter().take(limits::TROUBLES) { (warning(flaw)) }
        }))
    }
}

pub(super) async fn contract(visit: Arc<Visit>) -> Outcome {
    let ((group, name), here) = (named(&visit)?, &visit.form.target);
    let mut wanted = GetContract::new(name.clone());
    (wanted.group, wanted.file) = (Some(group.clone()), visit.form.typed("file").map(str::to_owned));
    let contract = visit.client.call(&wanted).await?;
    let file = wanted.file.or(contract.files.first().cloned()).unwrap_or_default();
    if visit.form.has("download") {
        let name = file.rsplit('/').next().unwrap_or_default().to_owned();
        return Ok(Answer::Download { name, content: contract.text.into() });
    }
    let files = contract.files.iter().map(|other| [anchor(wording::link(here, &[("file", other)]), other)]);
    let body =
        html! { (document(&contract.text)) @if contract.files.len() > 1 { (table(["The contract's files"], files)) } };
    let download = offer(wording::link(here, &[("file", &file), ("download", "1")]), "Download");
    below(&group, &file, body).under(&name, link(&group, &name)).actions(download).answer()
}

pub(super) async fn download(visit: Arc<Visit>) -> Outcome {
    let (group, name) = named(&visit)?;
    let mut wanted = GetAttachment::new(name, visit.form.typed("name").unwrap_or_default().to_owned());
    wanted.group = Some(group);
    let file = visit.client.call(&wanted).await?;
    Ok(Answer::Download { name: file.name, content: file.content })
}

pub(super) async fn detach(visit: Arc<Visit>) -> Outcome {
    let (group, name) = named(&visit)?;
    let mut request = RemoveAttachment::new(name.clone(), visit.form.typed("name").unwrap_or_default().to_owned());
    request.group = Some(group.clone());
    visit.client.call(&request).await?;
    Ok(Answer::done(link(&group, &name), "Removed the attachment."))
}

pub(super) async fn remove(visit: Arc<Visit>) -> Outcome {
    let (group, name) = named(&visit)?;
    let mut request = RemoveService::new(name);
    request.group = Some(group.clone());
    Ok(Answer::done(catalog_link(&group), format!("Removed {}.", visit.client.call(&request).await?.name)))
}

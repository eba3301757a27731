//! Creating, changing and removing a topic.

use super::{find, link, tab};
use crate::console::answer::{Answer, Outcome, Page};
use crate::console::form::{Flaw, Form};
use crate::console::widgets::guarded_button;
use crate::console::wording::{count, duration, exact_size, listed};
use crate::console::{Visit, upload};
use maud::{Markup, html};
use serde_json::json;
use soapbox_protocol::broker::{CreateTopic, RemoveTopic, Topic, UpdateTopic};
use std::sync::Arc;

const CONTRACT_HINT: &str = "Choose the WSDL, together with any schemas that it imports.";
const CLUES: [(&str, &str); 6] = [
    ("name", "already"),
    ("force", "--force"),
    ("max-size", "--max-size"),
    ("replay-window", "--replay-window"),
    ("operation", "--operation"),
    ("wsdl", ""),
];

pub(super) async fn create(visit: Arc<Visit>) -> Outcome {
    let form = &visit.form;
    let contract = upload::chosen(&visit).await;
    let create = async {
        let name = form.required("name")?;
        let contract = contract.as_ref().ok_or_else(|| Flaw::new("wsdl", "choose a WSDL"))?;
        let mut request = CreateTopic::new(name, json!(contract.bundle));
        request.operation = contract.operation(form)?;
        request.validate = form.optional("validate")?.unwrap_or_default();
        (request.replay_window, request.max_size) = (form.duration("replay-window")?, form.size("max-size")?);
        Ok(visit.client.call(&request).await?)
    };
    if form.error().is_none()
        && let Some(topic) = form.attempt(create, &CLUES).await
    {
        return Ok(Answer::done(link(&topic.name), format!("Created {}. You are its first publisher.", topic.name)));
    }
    let fields = html! {
        (form.field("name", "Name").hint("Letters, digits, `-` and `_`.").required().text())
        (upload::fields(form, contract.as_ref(), CONTRACT_HINT))
        (form.more("Checking and keeping", keeping(form, None)))
    };
    Page::new("Create a topic", form.around(fields, "Create the topic")).under("Topics", "topics").answer()
}

pub(super) async fn edit(visit: Arc<Visit>) -> Outcome {
    let (form, topic) = (&visit.form, find(&visit).await?);
    let contract = upload::chosen(&visit).await;
    let update = async {
        let mut request = UpdateTopic::new(topic.name.clone());
        request.contract = contract.as_ref().map(|contract| json!(contract.bundle));
        if let Some(contract) = contract.as_ref().filter(|it| form.has("operation") || !it.has(&topic.operation)) {
            request.operation = contract.operation(form)?;
        }
        (request.validate, request.force) = (form.optional("validate")?, form.has("force"));
        let window =
            form.duration("replay-window")?.ok_or_else(|| Flaw::new("replay-window", "write one, such as 24h"))?;
        (request.replay_window, request.max_size) = (Some(window), form.size("max-size")?.or(Some(0)));
        Ok(visit.client.call(&request).await?)
    };
    if form.error().is_none()
        && let Some(topic) = form.attempt(update, &CLUES[1..]).await
    {
        let notice = match topic.changed.is_empty() {
            true => "Nothing was different.".to_owned(),
            false => format!("Version {} has another {}.", topic.version, listed(&topic.changed)),
        };
        return Ok(Answer::done(link(&topic.name), notice));
    }
    let fields = html! {
        (keeping(form, Some(&topic)))
        (upload::fields(form, contract.as_ref(), "Choose files only to replace the contract: the WSDL, and its schemas."))
        (form.field("force", "Replace it even if that breaks publishers or subscribers").tick(false))
    };
    let loss =
        format!("This removes {} and {}.", count(topic.messages, "message"), count(topic.subscribers, "subscriber"));
    let body = html! {
        (form.around(fields, "Save"))
        div.actions { (guarded_button(format!("{}/remove", link(&topic.name)), "Remove the topic", &loss, &[])) }
    };
    tab(&visit, &topic, "/settings", body).await?.answer()
}

fn keeping(form: &Form, topic: Option<&Topic>) -> Markup {
    let checks = [("strict", "Refuse it"), ("warn", "Deliver it, and tell the publisher"), ("off", "Do not look")];
    html! {
        (form.field("validate", "If a message breaks the schema").initial(topic.map(|it| it.validate)).choice(checks))
        div.row {
            (form.field("replay-window", "Replay window").hint("How long a delivered message is kept: 24h by default.")
                .initial(topic.map(|it| duration(it.replay_window))).text())
            (form.field("max-size", "Size limit").hint("Such as 2GB. A full topic refuses new messages.")
                .initial(topic.and_then(|it| it.max_size).map(exact_size)).text())
        }
    }
}

pub(super) async fn remove(visit: Arc<Visit>) -> Outcome {
    let removed = visit.client.call(&RemoveTopic::new(visit.segment("topic")?)).await?;
    Ok(Answer::done("topics", format!("Removed {}.", removed.name)))
}

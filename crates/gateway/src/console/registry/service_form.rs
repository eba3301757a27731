//! Registering a service, and changing one.

use super::below;
use super::services::{find, link, named};
use crate::console::answer::{Answer, Outcome};
use crate::console::form::{Flaw, Form};
use crate::console::upload::{self, Chosen};
use crate::console::{Visit, widgets::empty, wording::duration};
use maud::{Markup, html};
use soapbox_protocol::registry::{Feature, ListTasks, RegisterService, Service, Task};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::{collections::BTreeMap, sync::Arc};

const CLUES: [(&str, &str); 9] = [
    ("restore-input", "--restore-input"),
    ("abort-input", "--abort-input"),
    ("restore", "--restore"),
    ("abort", "--abort"),
    ("operation", "operation"),
    ("endpoint", "endpoint"),
    ("ttl", "ttl"),
    ("attachments", "attachment"),
    ("fields", "field"),
];

/// All that the form is about.
struct Draft<'a> {
    visit: &'a Visit,
    group: Name,
    /// The service as it is, if it is being changed.
    present: Option<Service>,
    tasks: Vec<Task>,
    contract: Option<Chosen>,
}

pub(super) async fn create(visit: Arc<Visit>) -> Outcome {
    let (form, group) = (&visit.form, visit.segment::<Name>("group")?);
    let draft = Draft::new(&visit, group.clone(), None).await?;
    let register = async {
        let name = form.required("name")?;
        // Registering would replace it without a word.
        match find(&visit, &group, &name).await {
            Ok(_) => {
                Err(Flaw::new("name", format!("there is a service {name} already: edit it, or choose another name")))
            }
            Err(error) if error.code == ErrorCode::NotFound => draft.register(name).await,
            Err(error) => Err(error.into()),
        }
    };
    if form.error().is_none()
        && let Some(done) = form.attempt(register, &CLUES).await
    {
        return Ok(done);
    }
    let fields = html! { (form.field("name", "Name").required().text()) (draft.fields()) };
    below(&group, "Register a service", form.around(fields, "Register")).answer()
}

pub(super) async fn edit(visit: Arc<Visit>) -> Outcome {
    let (form, (group, name)) = (&visit.form, named(&visit)?);
    let service = find(&visit, &group, &name).await?;
    // Saving makes this user its owner, and runs call such a service on its owner's subject.
    if service.task.is_some() && service.endpoint.is_none() && service.owner != *visit.client.user() {
        let advice = format!("{name} is offered over NATS by {}, so only that user can change it.", service.owner);
        return below(&group, "Edit", empty(&advice, html! {})).under(&name, link(&group, &name)).answer();
    }
    let draft = Draft::new(&visit, group.clone(), Some(service)).await?;
    if form.error().is_none()
        && let Some(done) = form.attempt(draft.register(name.clone()), &CLUES).await
    {
        return Ok(done);
    }
    below(&group, "Edit", form.around(draft.fields(), "Save")).under(&name, link(&group, &name)).answer()
}

impl<'a> Draft<'a> {
    async fn new(visit: &'a Visit, group: Name, present: Option<Service>) -> Result<Self, Error> {
        let mut wanted = ListTasks::new();
        wanted.group = Some(group.clone());
        let tasks = visit.client.list(wanted).await?;
        Ok(Self { visit, group, present, tasks, contract: upload::chosen(visit).await })
    }

    /// Those of the task that is chosen. The form comes back with their fields if it was sent without them.
    fn features(&self) -> impl Iterator<Item = (&Feature, String)> {
        let chosen = self.visit.form.typed("task").or(self.present.as_ref().and_then(|it| it.task.as_deref()));
        let task = self.tasks.iter().find(|task| Some(task.name.as_str()) == chosen);
        task.into_iter().flat_map(|task| &task.features).map(|feature| (feature, format!("value-{}", feature.name)))
    }

    async fn register(&self, name: Name) -> Result<Answer, Flaw> {
        let form = &self.visit.form;
        let mut it = RegisterService::new(name);
        (it.group, it.task, it.endpoint) =
            (Some(self.group.clone()), form.optional("task")?, form.optional("endpoint")?);
        for (feature, field) in self.features() {
            let value = form.number(&field)?.ok_or_else(|| Flaw::new(&field, "fill in what was measured"))?;
            it.values.insert(feature.name.clone(), value);
        }
        it.contract = self.contract.as_ref().map(|contract| serde_json::json!(contract.bundle));
        (it.operation, it.restore, it.abort) =
            (form.optional("operation")?, form.optional("restore")?, form.optional("abort")?);
        (it.restore_input, it.abort_input) = (form.optional("restore-input")?, form.optional("abort-input")?);
        (it.idempotent, it.ttl, it.fields) = (form.has("idempotent"), form.duration("ttl")?, self.read_fields()?);
        (it.attachments, it.keep_files) = (form.files("attachments").to_vec(), self.present.is_some());
        let service = self.visit.client.call(&it).await?;
        Ok(Answer::done(link(&service.group, &service.name), format!("Registered {}.", service.name)))
    }

    fn written_fields(&self) -> String {
        self.present.iter().flat_map(|it| &it.fields).map(|(name, value)| format!("{name} = {value}\n")).collect()
    }

    fn read_fields(&self) -> Result<BTreeMap<String, String>, Flaw> {
        let typed = self.visit.form.text("fields");
        // Untouched, they stay exactly as they are, also those that lines cannot express.
        if let Some(present) = self.present.as_ref().filter(|_| typed == self.written_fields().trim()) {
            return Ok(present.fields.clone());
        }
        let pair = |(index, line): (usize, &str)| match line.split_once('=') {
            Some((name, value)) => Ok((name.trim().to_owned(), value.trim().to_owned())),
            None => Err(Flaw::new("fields", format!("line {}: write a name, `=` and its value", index + 1))),
        };
        typed.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(pair).collect()
    }

    fn fields(&self) -> Markup {
        let (form, it): (&Form, _) = (&self.visit.form, self.present.as_ref());
        let text = |name, label, hint, value: fn(&Service) -> &Option<String>| {
            form.field(name, label).hint(hint).initial(it.and_then(|it| value(it).as_ref())).text()
        };
        let tasks = self.tasks.iter().map(|task| (task.name.as_str(), task.name.as_str()));
        let contract_hint = match it.is_some_and(|it| it.contract.is_some()) {
            true => "It has one, which stays unless you choose other files.",
            false => "Optional. Choose the WSDL, together with any schemas that it imports.",
        };
        let attachments_hint = match form.files("attachments").len() {
            0 if it.is_none() => "Manuals, examples or any other files.",
            0 => "Manuals, examples or any other files. Those that it has stay.",
            _ => "Choose them again: a browser does not keep files in a form that comes back.",
        };
        let in_runs = html! {
            div.row {
                (text("operation", "Operation", "Performs the task.", |it| &it.operation))
                (text("restore", "Undone with", "Takes back a call that succeeded.", |it| &it.restore))
                (text("abort", "Stopped with", "Stops one whose outcome is unknown.", |it| &it.abort))
            }
            div.row {
                (text("restore-input", "Input to undo", "JMESPath. By default, fields go by name.", |it| &it.restore_input))
                (text("abort-input", "Input to stop", "", |it| &it.abort_input))
            }
            (form.field("idempotent", "A call that is sent twice takes effect once").tick(it.is_some_and(|it| it.idempotent)))
        };
        let more = html! {
            (form.field("fields", "Fields").hint("One on each line, as `contact = ops@example.org`.").initial(Some(self.written_fields())).lines(3))
            (form.field("ttl", "Time to live").hint("It is removed unless it is renewed within this time.")
                .initial(it.and_then(|it| it.ttl).map(duration)).text())
        };
        html! {
            (text("endpoint", "Endpoint", "The URL at which it takes SOAP.", |it| &it.endpoint))
            (upload::files_field(form, self.contract.as_ref(), contract_hint))
            (form.field("task", "Task").initial(it.and_then(|it| it.task.as_ref())).choice([("", "None")].into_iter().chain(tasks)))
            @if self.features().next().is_some() { div.row { @for (feature, field) in self.features() {
                (form.field(&field, &feature.name).initial(it.and_then(|it| it.values.get(&feature.name))).text())
            } } }
            (form.field("attachments", "Attachments").hint(attachments_hint).files())
            (form.more("In compositions", in_runs))
            (form.more("Fields and time to live", more))
        }
    }
}

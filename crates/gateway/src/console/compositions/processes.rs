//! Deploying a process, planning it for a requirement, and starting a run.

use super::{requirement, runs};
use crate::console::answer::{Answer, Outcome, Page};
use crate::console::form::{Beside, Flaw};
use crate::console::widgets::{
    alert, anchor, cell, document, empty, guarded_button, hidden, main_offer, offer, pager, section, table,
};
use crate::console::wording::{ago, clipped, listed};
use crate::console::{Visit, upload};
use crate::limits;
use maud::html;
use soapbox_protocol::adaff::{DeployProcess, ListProcesses, PlanProcess, RemoveProcess, ShowProcess, StartRun};
use std::sync::Arc;

pub(super) async fn list(visit: Arc<Visit>) -> Outcome {
    let mut wanted = ListProcesses::new();
    (wanted.after, wanted.limit) = (visit.after()?, Some(limits::ROWS));
    let found = visit.client.call(&wanted).await?;
    let deploy = html! { @if visit.is_admin() { (main_offer("deploy", "Deploy a process")) } };
    if found.items.is_empty() {
        let advice = "There are no processes yet. An admin deploys one as a graph of tasks, and each user then runs it \
                      with failure handling of their own.";
        return Page::new("Processes", empty(advice, deploy)).answer();
    }
    let rows = found.items.iter().map(|it| {
        let activities = clipped(&listed(it.activities.iter().map(|activity| &activity.name)), limits::CELL_CHARS);
        [
            anchor(format!("processes/{}", it.name), it.name.as_str()),
            cell(activities),
            ago(it.deployed),
            cell(it.version),
        ]
    });
    let body = html! { (table(["Process", "Activities", "Deployed", "#Version"], rows)) (pager(&visit.form, &[], found.next.as_ref())) };
    Page::new("Processes", body).actions(deploy).answer()
}

pub(super) async fn deploy(visit: Arc<Visit>) -> Outcome {
    const OUTLINE: &str = "name = \"trip\"\n\n[activity.flight]\ntask = \"flight\"\n\n\
                           [activity.payment]\ntask = \"payment\"\nafter = [\"flight\"]\ninput = \"{amount: flight.price}\"\n";
    let form = &visit.form;
    let deploy = async {
        let (field, source) = match upload::text(form, "file")? {
            Some(source) => ("file", source),
            None => ("source", form.typed("source").unwrap_or_default().to_owned()),
        };
        visit.client.call(&DeployProcess::new(source)).await.beside(field)
    };
    if let Some(it) = form.attempt(deploy, &[]).await {
        return Ok(Answer::done(
            format!("processes/{}", it.name),
            format!("Deployed version {} of {}.", it.version, it.name),
        ));
    }
    let present = match form.optional("from")? {
        Some(name) => visit.client.call(&ShowProcess::new(name)).await?.source,
        None => None,
    };
    let hint = "In TOML. Under the name of one that exists it becomes the next version.";
    let fields = html! {
        (form.field("source", "Process").hint(hint).initial(Some(present.as_deref().unwrap_or(OUTLINE))).lines(18))
        (form.field("file", "Or a file").file())
    };
    Page::new("Deploy a process", form.around(fields, "Deploy")).under("Processes", "processes").answer()
}

/// Sent without `run`, as the script does at each tick, the form only draws the plan again.
pub(super) async fn show(visit: Arc<Visit>) -> Outcome {
    let form = &visit.form;
    let mut wanted = ShowProcess::new(visit.segment("process")?);
    wanted.version = form.whole("version")?;
    let process = visit.client.call(&wanted).await?;
    let ticked = requirement::read(form, &process);
    let start = async {
        let input = serde_json::from_str(form.text("input"))
            .map_err(|cause| Flaw::new("input", format!("this is not JSON: {cause}")))?;
        let mut request = StartRun::new(process.name.clone(), input);
        (request.version, request.requirement) = (Some(process.version), Some(ticked.clone()));
        request.max_retry = form.whole("max-retry")?;
        Ok(visit.client.call(&request).await?)
    };
    if form.has("run")
        && let Some(run) = form.attempt(start, &[("max-retry", "retry"), ("input", "input")]).await
    {
        return Ok(Answer::done(runs::link(&run.id), ""));
    }
    let mut plan = PlanProcess::new(process.name.clone());
    (plan.version, plan.requirement) = (Some(process.version), Some(ticked.clone()));
    plan.max_retry = form.whole("max-retry").unwrap_or_default();
    let plan = match visit.client.call(&plan).await {
        Ok(plan) => {
            html! { (requirement::draw(&process, &plan)) details.more { summary { "In words" } (document(&plan.text)) } }
        }
        Err(error) => alert(&error.message),
    };
    let fields = html! {
        (hidden(&[("version", &process.version.to_string())]))
        (requirement::boxes(form, &process))
        (form.field("max-retry", "Retries").hint("How often another service is tried: 3 by default.").text())
        (form.field("input", "Input").hint("JSON, which the process knows as `input`.").initial(Some("{}")).lines(4))
    };
    let ticks = html! { form #requirement .card.fields method="post" action=(form.target) {
        (form.other_error()) (fields)
        div.actions { button { "Draw the plan" } button.primary name="run" value="1" { "Run" } }
    } };
    let body = html! {
        div.halves { (section("Your requirement", html! {}, ticks)) (section("The plan", html! {}, html! { div #plan .stack { (plan) } })) }
        details.more { summary { "Version " (process.version) ", as it was deployed" } (document(process.source.as_deref().unwrap_or_default())) }
        @if visit.is_admin() {
            div.actions { (guarded_button(format!("{}/remove", form.target), "Remove the process", "Runs that have begun go on.", &[])) }
        }
    };
    let actions = html! {
        (offer(format!("runs?process={}", process.name), "Its runs"))
        @if visit.is_admin() { (offer(format!("deploy?from={}", process.name), "Edit")) }
    };
    Page::new(&process.name, body).under("Processes", "processes").actions(actions).answer()
}

pub(super) async fn remove(visit: Arc<Visit>) -> Outcome {
    let removed = visit.client.call(&RemoveProcess::new(visit.segment("process")?)).await?;
    Ok(Answer::done("processes", format!("Removed {}.", removed.name)))
}

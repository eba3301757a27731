//! Runs: the latest, and each with its activities and its timeline.

use super::shapes;
use crate::console::Visit;
use crate::console::answer::{Answer, Outcome, Page};
use crate::console::diagram::{self, Shape};
use crate::console::widgets::{
    Tone, anchor, badge, button, cell, cell_if, code, empty, fact, fact_if, facts, guarded_button,
};
use crate::console::widgets::{json, offer, pager, section, table, warning};
use crate::console::wording::{self, ago, clipped, duration, label, prose, sentence, stamp};
use crate::limits;
use maud::{Markup, html};
use soapbox_protocol::adaff::{ActivityStatus, CancelRun, ListRuns, ResumeRun, Run, RunStatus, ShowProcess, ShowRun};
use soapbox_protocol::{Client, Error, Name};
use std::sync::Arc;

pub(in crate::console) fn link(run: &Name) -> String {
    format!("runs/{run}")
}

fn status(status: RunStatus) -> Markup {
    let tone = match status {
        RunStatus::Running => Tone::Busy,
        RunStatus::Completed => Tone::Good,
        RunStatus::Partial => Tone::Wary,
        _ => Tone::Bad,
    };
    badge(tone, status)
}

fn tone(status: ActivityStatus) -> Tone {
    match status {
        ActivityStatus::Running => Tone::Busy,
        ActivityStatus::Completed => Tone::Good,
        ActivityStatus::Failed => Tone::Bad,
        ActivityStatus::Ignored | ActivityStatus::Aborted | ActivityStatus::Restored => Tone::Wary,
        _ => Tone::Plain,
    }
}

/// The newest runs that fit, until there are `enough` or too many have been looked at, and where to go on from.
pub(in crate::console) async fn latest(
    client: &Client,
    mut wanted: ListRuns,
    enough: usize,
) -> Result<(Vec<Run>, Option<Name>), Error> {
    (wanted.newest_first, wanted.limit) = (true, Some(limits::ROWS));
    let mut runs = Vec::new();
    for _ in 0..limits::RUNS_SEARCHED / limits::ROWS {
        let page = client.call(&wanted).await?;
        runs.extend(page.items);
        wanted.after = page.next;
        if wanted.after.is_none() || runs.len() >= enough {
            break;
        }
    }
    Ok((runs, wanted.after))
}

fn took(run: &Run) -> Option<String> {
    run.finished.map(|end| duration(end.duration_since(run.started).unwrap_or_default()))
}

pub(super) async fn list(visit: Arc<Visit>) -> Outcome {
    let form = &visit.form;
    let mut wanted = ListRuns::new();
    (wanted.process, wanted.status, wanted.after) =
        (form.optional("process")?, form.optional("status")?, visit.after()?);
    let (runs, next) = latest(&visit.client, wanted, limits::ROWS).await?;
    let rows = runs.iter().map(|run| {
        [
            anchor(link(&run.id), code(run.id.as_str())),
            cell(run.process.as_str()),
            status(run.status),
            cell(run.user.as_str()),
            ago(run.started),
            cell_if(took(run)),
        ]
    });
    let body = html! {
        nav.tabs aria-label="Statuses" { @for status in ["", "running", "parked", "failed", "partial", "completed"] {
            a href=(wording::link("runs", &[("process", form.text("process")), ("status", status)]))
                aria-current=[(status == form.text("status")).then_some("page")] { @if status.is_empty() { "All" } (label(status)) }
        } }
        @if runs.is_empty() { (empty("There are no such runs here. Choose a process, tick what to do about failures, and run it.", offer("processes", "Processes"))) }
        @else { (table(["Run", "Process", "Status", "User", "Started", "#Took"], rows)) }
        (pager(form, &["process", "status"], next.as_ref()))
    };
    let page = match form.has("process") {
        true => Page::new(format!("Runs of {}", form.text("process")), body).under("Runs", "runs"),
        false => Page::new("Runs", body),
    };
    page.live(true).answer()
}

pub(super) async fn show(visit: Arc<Visit>) -> Outcome {
    let run = visit.client.call(&ShowRun::new(visit.segment("run")?)).await?;
    let mut wanted = ShowProcess::new(run.process.clone());
    wanted.version = Some(run.version);
    // It may have been removed since, or removed and deployed as another.
    let process = visit.client.call(&wanted).await.ok().filter(|it| it.deployed <= run.started);
    let drawing = process.as_ref().map(|process| {
        let shapes = shapes(process, |activity, shape| match run.activities.get(&activity.name) {
            Some(it) => Shape {
                lines: vec![it.status.to_string(), it.service.as_deref().unwrap_or_default().to_owned()],
                tone: tone(it.status),
                ..shape
            },
            None => shape,
        });
        diagram::draw("The activities, and where each stands", &shapes)
    });
    let activities = run.activities.iter().map(|(name, it)| {
        let output = (!it.output.is_null()).then(|| code(clipped(&it.output.to_string(), 4 * limits::CELL_CHARS)));
        let result = output.or_else(|| it.error.as_ref().map(cell));
        [
            cell(name.as_str()),
            badge(tone(it.status), it.status),
            cell_if(it.service.as_deref()),
            cell(it.tries),
            cell_if(result),
        ]
    });
    let name = format!("{}, version {}", run.process, run.version);
    let about = facts([
        fact("Status", status(run.status)),
        fact_if("Why", run.reason.as_ref().map(|reason| prose(&sentence(reason)))),
        fact(
            "Process",
            if process.is_some() { anchor(format!("processes/{}", run.process), name) } else { cell(name) },
        ),
        fact("User", run.user.as_str()),
        fact("Started", ago(run.started)),
        fact_if("Took", took(&run)),
        fact("Id", code(run.id.as_str())),
    ]);
    let body = html! {
        @for undo in &run.unsettled {
            (warning(&format!("the {} of {} at {} has not succeeded yet. {}", undo.undo, undo.activity, undo.service, undo.error.as_deref().unwrap_or_default())))
        }
        div.halves { (about) (cell_if(drawing)) }
        (section("Timeline", html! {}, timeline(&run)))
        (section("Activities", html! {}, table(["Activity", "Status", "Service", "#Tries", "Result"], activities)))
        @if let Some(input) = &run.input { (section("Input", html! {}, json(input))) }
    };
    let is_moving = matches!(run.status, RunStatus::Running | RunStatus::Parked) || !run.unsettled.is_empty();
    Page::new(format!("A run of {}", run.process), body)
        .under("Runs", "runs")
        .actions(buttons(&run))
        .live(is_moving)
        .answer()
}

fn timeline(run: &Run) -> Markup {
    html! { ol.card.timeline { @for moment in &run.timeline { li {
        @let since = moment.time.duration_since(run.started).unwrap_or_default();
        time datetime=(stamp(moment.time)) title=(stamp(moment.time)) { (format!("{:.3} s", since.as_secs_f64())) }
        p { @if let Some(activity) = &moment.activity { strong { (activity) } " " } (moment.text) }
    } } } }
}

fn buttons(run: &Run) -> Markup {
    let here = link(&run.id);
    html! {
        @if run.status == RunStatus::Parked {
            (button(&here, "Try again", &[("do", "resume")]))
            (guarded_button(&here, "Mark as settled", "Only if somebody has taken back, by hand, what parked it.", &[("do", "settled")]))
        }
        @if run.status == RunStatus::Running { (guarded_button(&here, "Cancel the run", "What it has done is undone.", &[("do", "cancel")])) }
    }
}

pub(super) async fn steer(visit: Arc<Visit>) -> Outcome {
    let (id, form) = (visit.segment::<Name>("run")?, &visit.form);
    form.read_as("do", "cancel, resume or settled", |deed| {
        ["cancel", "resume", "settled"].contains(&deed).then_some(())
    })?;
    let notice = if form.text("do") == "cancel" {
        visit.client.call(&CancelRun::new(id.clone())).await.map(|_| "The run is being undone.")?
    } else {
        let mut request = ResumeRun::new(id.clone());
        request.settled = form.text("do") == "settled";
        visit.client.call(&request).await.map(|_| "The run goes on.")?
    };
    Ok(Answer::done(link(&id), notice))
}

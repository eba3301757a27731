//! The boxes with which a user says what is to be done when each activity fails, and the plan that comes of them.

use super::shapes;
use crate::console::diagram::{self, Shape};
use crate::console::form::Form;
use crate::console::widgets::Tone;
use crate::console::wording::{count, listed};
use crate::limits;
use maud::{Markup, html};
use serde_json::{Value, json};
use soapbox_protocol::Name;
use soapbox_protocol::adaff::{PlanDocument, Process};

fn cancel_field(activity: &Name) -> String {
    format!("cancel-{activity}")
}

/// The requirement, as a run takes it.
pub(super) fn read(form: &Form, process: &Process) -> Value {
    let dependencies = process.activities.iter().filter_map(|activity| {
        let names = form.all(&cancel_field(&activity.name)).iter().flat_map(|typed| typed.split([',', ' ']));
        let cancelled = Vec::from_iter(names.filter(|name| !name.is_empty()));
        (!cancelled.is_empty()).then(|| json!({ "if-fail": activity.name, "then-cancel": cancelled }))
    });
    json!({ "bestTry": form.all("retry"), "ignoreFailure": form.all("ignore"), "dependency": Vec::from_iter(dependencies) })
}

pub(super) fn boxes(form: &Form, process: &Process) -> Markup {
    let tick = |field: &str, value: &Name, words: &str| {
        let is_ticked = form.all(field).iter().any(|ticked| ticked == value.as_str());
        html! { label.tick { input type="checkbox" name=(field) value=(value) checked[is_ticked]; (words) } }
    };
    html! { @for activity in &process.activities {
        @let cancel = cancel_field(&activity.name);
        fieldset {
            legend { "If " (activity.name) " fails" }
            (tick("retry", &activity.name, "Try another service"))
            (tick("ignore", &activity.name, "Go on without it"))
            @if process.activities.len() > limits::TICKED_ACTIVITIES {
                (form.field(&cancel, "Cancel these activities").text())
            } @else {
                @for other in process.activities.iter().filter(|other| other.name != activity.name) {
                    (tick(&cancel, &other.name, &format!("Cancel {}", other.name)))
                }
            }
        }
    } }
}

/// Below each activity, in order, what is done when it fails.
pub(super) fn draw(process: &Process, plan: &PlanDocument) -> Markup {
    let shapes = shapes(process, |activity, shape| {
        let tags = plan.recovery.get(&activity.name).into_iter().flat_map(|recovery| {
            [
                (recovery.retries > 0)
                    .then(|| (Tone::Busy, format!("retry {}", count(recovery.retries.into(), "time")))),
                (!recovery.cancels.is_empty()).then(|| (Tone::Wary, format!("cancel {}", listed(&recovery.cancels)))),
                recovery.cancels_everything.then(|| (Tone::Bad, "cancel everything".to_owned())),
                Some(if recovery.goes_on {
                    (Tone::Good, "go on".to_owned())
                } else {
                    (Tone::Bad, "fail the run".to_owned())
                }),
            ]
        });
        Shape { lines: vec![format!("task {}", activity.task)], tags: tags.flatten().collect(), ..shape }
    });
    diagram::draw("The activities, each with what is done when it fails", &shapes)
}

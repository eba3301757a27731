//! Compositions: processes, the failure handling that a user ticks for one, and runs.

mod processes;
mod requirement;
mod runs;

use super::diagram::Shape;
use super::{action, form_page, page, widgets::Tone};
use crate::routes::Context;
use axum::Router;
use soapbox_protocol::adaff::{ActivityOutline, Process};

pub(super) use runs::{latest as latest_runs, link as run_link};

pub(super) fn routes() -> Router<Context> {
    Router::new()
        .route("/processes", page(processes::list))
        .route("/deploy", form_page(processes::deploy))
        .route("/processes/{process}", form_page(processes::show))
        .route("/processes/{process}/remove", action(processes::remove))
        .route("/runs", page(runs::list))
        .route("/runs/{run}", page(runs::show).merge(action(runs::steer)))
}

/// A box for each activity, which `dress` may add to.
fn shapes(process: &Process, dress: impl Fn(&ActivityOutline, Shape) -> Shape) -> Vec<Shape> {
    let places = std::collections::HashMap::<_, _>::from_iter(process.activities.iter().map(|it| &it.name).zip(0..));
    let shape = |activity: &ActivityOutline| {
        let after = activity.after.iter().filter_map(|earlier| places.get(earlier).copied()).collect();
        dress(
            activity,
            Shape { title: activity.name.to_string(), lines: Vec::new(), tone: Tone::Plain, tags: Vec::new(), after },
        )
    };
    process.activities.iter().map(shape).collect()
}

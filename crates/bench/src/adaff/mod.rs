//! What a run costs, whether runs keep their word when providers fail, and what a fitting requirement saves.
//!
//! `docs/performance.md` has the method in full.

mod faults;
mod fit;
mod hazards;
mod pace;
mod providers;
mod travel;

use crate::Progress;
use crate::site::{Machine, Site};
use anyhow::Result;
use serde::Serialize;
use std::{collections::BTreeMap, time::Duration};

pub use faults::Faults;
pub use fit::Trip;
pub use pace::{Pace, Planning};

/// The parts of the benchmark, in the order in which they run.
pub const CASES: [&str; 4] = ["plan", "pace", "fit", "faults"];

/// What to run.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Fewer and shorter rounds.
    pub quick: bool,
    /// Some of [`CASES`]. None means all.
    pub cases: Vec<String>,
    /// The number of runs with faults, if not the usual.
    pub faulty_runs: Option<usize>,
    /// Chooses their processes, requirements and faults.
    pub seed: u64,
}

/// All that was measured.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The headline numbers, by name.
    pub figures: BTreeMap<&'static str, f64>,
    /// What a plan costs.
    pub planning: Option<Planning>,
    /// Runs a second, with each kind of provider.
    pub paces: Vec<Pace>,
    /// The time to a useful result under each requirement, the fitting one first.
    pub trips: Vec<Trip>,
    /// What the runs with faults met with, and what was wrong after them.
    pub faults: Option<Faults>,
    /// Where.
    pub machine: Machine,
}

/// Runs the benchmark. This program must be `soapbox`, which is started again as the node.
pub async fn run(settings: &Settings, progress: Progress<'_>) -> Result<Report> {
    let wants = |case| settings.cases.is_empty() || settings.cases.iter().any(|wanted| wanted == case);
    let (mut figures, mut planning, mut paces, mut trips, mut faults) = (BTreeMap::new(), None, vec![], vec![], None);
    let site = Site::start(None).await?;
    let machine = site.machine();
    if wants("plan") {
        progress("the time to make a plan");
        let Planning { plan_us, round_trip_us } = planning.insert(pace::planning(&site).await?);
        figures.insert("plan_time_vs_round_trip", *plan_us / *round_trip_us);
    }
    site.stop().await?;

    let rounds = if settings.quick { (5, Duration::from_secs(1)) } else { (7, Duration::from_secs(4)) };
    for (is_soap, figure) in [(false, "runs_vs_floor"), (true, "runs_vs_floor_soap")] {
        if wants("pace") {
            progress(if is_soap { "runs a second over SOAP" } else { "runs a second over NATS" });
            let pace = on_new_site(async |site| pace::measure(site, is_soap, rounds).await).await?;
            figures.insert(figure, pace.vs_floor);
            paces.push(pace);
        }
    }
    if wants("fit") {
        progress("the time to a useful result");
        trips = on_new_site(async |site| fit::measure(site, if settings.quick { 15 } else { 101 }).await).await?;
        let names = ["useful_result_vs_all_or_nothing", "useful_result_vs_retrying"];
        figures.extend(names.into_iter().zip(trips[1..].iter().map(|peer| trips[0].median_ms / peer.median_ms)));
    }
    if wants("faults") {
        progress("runs with faults");
        let count = settings.faulty_runs.unwrap_or(if settings.quick { 2_000 } else { 20_000 });
        let found = faults.insert(on_new_site(async |site| faults::measure(site, count, settings.seed).await).await?);
        figures.extend([("faulty_runs", found.faulty_runs as f64), ("violations", found.violations.len() as f64)]);
    }
    Ok(Report { figures, planning, paces, trips, faults, machine })
}

/// No part finds another's services in the catalog, or its runs in the journal.
async fn on_new_site<T>(part: impl AsyncFnOnce(&Site) -> Result<T>) -> Result<T> {
    let site = Site::start(None).await?;
    let measured = part(&site).await?;
    site.stop().await?;
    Ok(measured)
}

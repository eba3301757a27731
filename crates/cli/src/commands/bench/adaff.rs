use super::{describe, failed};
use crate::{failure::Outcome, output::Output};
use soapbox_bench::adaff::{self, Faults, Pace, Report, Settings, Trip};
use std::{collections::BTreeMap, fmt::Display};

/// Runs of a process: their cost against bare calls and writes, and the providers' books after faults
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Take under two minutes: shorter rounds, and fewer runs with faults
    #[arg(long)]
    quick: bool,
    /// Run only this part. May be repeated
    #[arg(long = "case", value_name = "CASE", value_parser = adaff::CASES)]
    cases: Vec<String>,
    /// How many runs must meet with a fault [default: 20000, or 2000 with --quick]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    faulty_runs: Option<u32>,
    /// Chooses their processes, requirements and faults
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl Args {
    pub(super) async fn run(self, out: Output) -> Outcome {
        let Self { quick, cases, faulty_runs, seed } = self;
        let settings = Settings { quick, cases, faulty_runs: faulty_runs.map(|count| count as usize), seed };
        let report =
            adaff::run(&settings, &|case| out.remark(format_args!("measuring {case}"))).await.map_err(failed)?;
        out.result(&report, |report| print(report, out))
    }
}

fn print(report: &Report, out: Output) -> Outcome {
    if let Some(times) = &report.planning {
        out.line("")?;
        let (plan, round_trip) = (times.plan_us, times.round_trip_us);
        out.line(format_args!("A plan takes {plan:.1} µs to make, and one NATS request {round_trip:.1} µs."))?;
    }
    if !report.paces.is_empty() {
        let row = |pace: &Pace| {
            let [ours, floor] = [pace.runs_per_second, pace.floor_per_second].map(|rate| format!("{rate:.0}"));
            let (ratio, writes) = (format!("{:.2}×", pace.vs_floor), format!("{:.1}", pace.writes_per_run));
            [pace.providers.to_owned(), ours, floor, ratio, writes]
        };
        out.line("")?;
        out.table(["providers", "runs a second", "floor", "ratio", "writes a run"], report.paces.iter().map(row))?;
    }
    if !report.trips.is_empty() {
        let row = |trip: &Trip| {
            [trip.requirement.to_owned(), format!("{:.0} ms", trip.median_ms), trip.provider_calls.to_string()]
        };
        out.line("")?;
        out.table(["with every hotel full", "to a paid seat", "calls"], report.trips.iter().map(row))?;
    }
    if let Some(Faults { runs, faulty_runs, met, statuses, violations, controls, controls_caught, .. }) = &report.faults
    {
        out.line("")?;
        out.fields([
            ("Runs with a fault", format!("{faulty_runs} of {runs}")),
            ("They met with", counts(met)),
            ("They ended", counts(statuses)),
            ("Violations", violations.len().to_string()),
            ("Violations when providers lie", format!("{controls_caught} in {controls} runs")),
        ])?;
        violations.iter().try_for_each(|violation| out.line(violation))?;
    }
    describe(&report.machine, out)
}

fn counts(counts: &BTreeMap<impl Display, usize>) -> String {
    Vec::from_iter(counts.iter().map(|(name, count)| format!("{name} {count}"))).join(", ")
}

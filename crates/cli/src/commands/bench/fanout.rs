use super::{describe, failed};
use crate::{failure::Outcome, output::Output};
use soapbox_bench::fanout::{self, Case, Report, Settings};
use std::{fs::File, io::Write, path::PathBuf};

/// Acknowledged deliveries a second, against one JetStream consumer for each subscriber
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Take under two minutes, not about five
    #[arg(long)]
    quick: bool,
    /// Run only this part. May be repeated
    #[arg(long = "case", value_name = "CASE", value_parser = fanout::CASES)]
    cases: Vec<String>,
    /// Compare a node that runs with --auth with one that does not
    #[arg(long)]
    auth: bool,
    /// Draw the rates in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

impl Args {
    pub(super) async fn run(self, out: Output) -> Outcome {
        // Before the run, so that a wrong path costs no minutes.
        let create =
            |path: PathBuf| File::create(&path).map_err(|cause| failed(format!("{}: {cause}", path.display())));
        let chart = self.chart.map(create).transpose()?;
        let settings = Settings { quick: self.quick, cases: self.cases, auth: self.auth };
        let report =
            fanout::run(&settings, &|case| out.remark(format_args!("measuring {case}"))).await.map_err(failed)?;
        if let Some(mut file) = chart {
            file.write_all(report.chart().map_err(failed)?.as_bytes())?;
        }
        out.result(&report, |report| print(report, out))
    }
}

pub(super) fn print_rates(cases: &[Case], out: Output) -> Outcome {
    let rows = cases.iter().flat_map(|case| {
        case.arms.iter().enumerate().map(|(index, arm)| {
            let ratio = format!("{:.2}×", case.arms[0].per_second / arm.per_second);
            let (name, ratio) = if index == 0 { (case.name, String::new()) } else { ("", ratio) };
            let range = format!("{:.0}-{:.0}", arm.least, arm.most);
            [name.to_owned(), arm.name.to_owned(), format!("{:.0}", arm.per_second), range, ratio]
        })
    });
    out.table(["load", "arm", "deliveries a second", "range", "the first is"], rows)
}

fn print(report: &Report, out: Output) -> Outcome {
    print_rates(&report.cases, out)?;
    let figure =
        |name, decimals| report.figures.get(name).map(|value| format!("{value:.decimals$}")).unwrap_or_default();
    let latency = report.latency_ms.map(|[ours, peer]| format!("{ours:.2} ms; with JetStream, {peer:.2} ms"));
    out.line("")?;
    out.fields([
        ("Median time until 100 subscribers have one message", latency.unwrap_or_default()),
        ("KB of the node's memory for each of 10,000 subscribers", figure("kb_per_subscriber", 1)),
        ("Messages lost or out of order", figure("lost", 0)),
        ("Messages delivered twice", figure("repeated", 0)),
    ])?;
    describe(&report.machine, out)
}

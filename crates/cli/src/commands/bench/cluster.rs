use super::{describe, failed, fanout};
use crate::{failure::Outcome, output::Output};
use soapbox_bench::cluster::{self, Report};

/// How long a kill stops deliveries, beside NATS's own election, and fan-out at three replicas
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Make one kill of each kind, not seven, and take under two minutes
    #[arg(long)]
    quick: bool,
}

impl Args {
    pub(super) async fn run(self, out: Output) -> Outcome {
        let report = cluster::run(self.quick, &|part| out.remark(format_args!("measuring {part}"))).await;
        out.result(&report.map_err(failed)?, |report| print(report, out))
    }
}

fn print(report: &Report, out: Output) -> Outcome {
    let seconds = |seconds: f64| format!("{seconds:.1} s");
    let kills = report.kills.iter().map(|kill| {
        let what = if kill.election_s.is_some() { "the owner and the log's leader" } else { "the topic's owner" };
        [what.to_owned(), seconds(kill.resume_s), kill.election_s.map(seconds).unwrap_or_default()]
    });
    out.table(["killed", "deliveries resume in", "a bare stream's election"], kills)?;
    out.line("")?;
    fanout::print_rates(&report.cases, out)?;
    out.line("")?;
    let figure = |name: &str| report.figures.get(name).copied().unwrap_or(f64::NAN);
    out.fields([
        ("Median wait beyond the election", seconds(figure("resume_after_election_s"))),
        ("Messages lost or out of order", figure("lost").to_string()),
    ])?;
    describe(&report.machine, out)
}

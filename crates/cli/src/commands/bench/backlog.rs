use super::{describe, failed};
use crate::{failure::Outcome, output::Output};
use soapbox_bench::fanout::backlog::{self, Report};

/// The memory that a backlog takes, and a healthy subscriber's speed beside endpoints that misbehave
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Take under two minutes
    #[arg(long)]
    quick: bool,
    /// The backlog, in messages of 1 KB. It takes that much of the temporary folder
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(10..))]
    messages: u64,
}

impl Args {
    pub(super) async fn run(self, out: Output) -> Outcome {
        let report =
            backlog::run(self.messages, self.quick, &|case| out.remark(format_args!("measuring {case}"))).await;
        out.result(&report.map_err(failed)?, |report| print(report, out))
    }
}

fn print(report: &Report, out: Output) -> Outcome {
    let figure = |name, decimals| format!("{:.decimals$}", report.figures[name]);
    out.fields([
        ("Messages pending", figure("backlog", 0)),
        ("The node's peak memory with a tenth of them, in MB", figure("mb_at_a_tenth", 0)),
        ("The same once all were stored and delivered", figure("mb_at_the_end", 0)),
        ("Messages a second while catching up", figure("catch_up_per_second", 0)),
        ("Calls a second to one healthy endpoint, alone", figure("healthy_alone_per_second", 0)),
        ("The share of that beside four bad ones", figure("healthy_beside_bad_vs_alone", 2)),
        ("Messages lost or out of order", figure("lost", 0)),
    ])?;
    describe(&report.machine, out)
}

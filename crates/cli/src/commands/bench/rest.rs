use super::{describe, failed};
use crate::{failure::Outcome, output::Output};
use soapbox_bench::rest::{self, CALLS, Crowd, Report};

/// How fast 10, 100 and 1,000 users create entries with a WSDL over REST, against bare writes to JetStream
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Take five rounds
    #[arg(long, conflicts_with = "rounds")]
    quick: bool,
    /// How often each test is repeated
    #[arg(long, value_name = "N", default_value_t = 21, value_parser = clap::value_parser!(u8).range(1..=100))]
    rounds: u8,
}

impl Args {
    pub(super) async fn run(self, out: Output) -> Outcome {
        let rounds = if self.quick { 5 } else { self.rounds.into() };
        let report = rest::run(rounds, &|part| out.remark(format_args!("measuring {part}"))).await;
        out.result(&report.map_err(failed)?, |report| print(report, out))
    }
}

fn print(report: &Report, out: Output) -> Outcome {
    let row = |crowd: &Crowd| {
        [
            crowd.users.to_string(),
            format!("{:.0}", crowd.calls_per_second),
            format!("{:.0}", crowd.paper_calls_per_second),
            format!("{:.1} ms", crowd.response_ms),
            format!("{:.0} ms", crowd.paper_response_ms),
            format!("{:.0}", crowd.bare_per_second),
            format!("{:.2}", crowd.vs_bare_writes),
        ]
    };
    let heads = ["users", "calls/s", "the paper's", "mean response", "the paper's", "bare/s", "× bare"];
    out.table(heads, report.crowds.iter().map(row))?;
    out.line(format_args!("Medians of rounds of {CALLS} calls, each with a WSDL of {} bytes.", report.wsdl_bytes))?;
    out.line("The paper's figures are from its own machine.")?;
    out.line("")?;
    let figure = |name: &str| report.figures.get(name).copied().unwrap_or(f64::NAN);
    out.fields([
        ("1,000 users", format!("{:.2}× the calls a second of 10", figure("throughput_1000_vs_10_users"))),
        ("Failed or lost", format!("{} of {} calls", figure("failed"), figure("calls"))),
    ])?;
    report.first_failure.iter().for_each(|failure| out.warn(format!("the first to fail was {failure}")));
    describe(&report.machine, out)
}

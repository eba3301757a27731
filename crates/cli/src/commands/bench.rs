mod fanout;

use crate::failure::{Failure, Outcome};
use crate::{output::Output, signals};
use soapbox_bench::Machine;
use soapbox_protocol::ErrorCode;

/// Measure Soapbox against a peer, on servers of its own
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(Debug, clap::Subcommand)]
enum Benchmark {
    Fanout(fanout::Args),
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let stop = signals::stop_requested()?;
        let run = async {
            match self.benchmark {
                Benchmark::Fanout(args) => args.run(out).await,
            }
        };
        // Dropping the run ends its servers and removes their data.
        tokio::select! {
            outcome = run => outcome,
            () = stop => Err(Failure::new(ErrorCode::Unavailable, "the benchmark was stopped")),
        }
    }
}

/// A benchmark's error, with its causes.
fn failed(error: impl std::fmt::Display) -> Failure {
    Failure::new(ErrorCode::Unavailable, format!("{error:#}"))
}

fn describe(machine: &Machine, out: Output) -> Outcome {
    if !machine.optimised {
        out.warn("this is a debug build, so the figures mean little. Use `cargo run --release`");
    }
    out.line(format_args!("\nMeasured on {} cores, with nats-server {}.", machine.cores, machine.nats))
}

mod adaff;
mod backlog;
mod cluster;
mod fanout;
mod pull_vs_push;
mod rarity;
mod replication;
mod rest;
mod units;

use crate::failure::{Failure, Outcome};
use crate::{output::Output, signals};
use futures_util::FutureExt;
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
    Backlog(backlog::Args),
    PullVsPush(Box<pull_vs_push::Args>),
    Units(units::Args),
    Rarity(rarity::Args),
    Adaff(adaff::Args),
    Replication(replication::Args),
    Rest(rest::Args),
    Cluster(cluster::Args),
}

impl Args {
    /// Whether it cuts and kills nodes that it is connected to.
    pub(crate) fn has_faults(&self) -> bool {
        matches!(self.benchmark, Benchmark::Replication(_) | Benchmark::Cluster(_))
    }

    pub(crate) async fn run(self, out: Output) -> Outcome {
        let stop = signals::stop_requested()?;
        let run = match self.benchmark {
            Benchmark::Fanout(args) => args.run(out).boxed_local(),
            Benchmark::Backlog(args) => args.run(out).boxed_local(),
            Benchmark::Units(args) => args.run(out).boxed_local(),
            Benchmark::Rarity(args) => args.run(out).boxed_local(),
            Benchmark::Adaff(args) => args.run(out).boxed_local(),
            Benchmark::Replication(args) => args.run(out).boxed_local(),
            Benchmark::Rest(args) => args.run(out).boxed_local(),
            Benchmark::Cluster(args) => args.run(out).boxed_local(),
            // It may have to tidy up a server that is not its own.
            Benchmark::PullVsPush(args) => return args.run(out, stop).await,
        };
        // Dropping the run ends its servers and removes their data.
        tokio::select! {
            outcome = run => outcome,
            () = stop => Err(failed("the benchmark was stopped")),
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
    out.line("")?;
    out.line(format_args!("Measured on {} cores, with nats-server {}.", machine.cores, machine.nats))
}

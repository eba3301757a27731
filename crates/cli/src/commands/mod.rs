//! The commands, a module each.
//!
//! A module has a type `Args` that derives `clap::Args`, whose doc comment is the command's help, with a method
//! `async fn run(self, out: Output) -> Outcome`.

mod bench;
mod contract;
mod demo;
mod group;
mod process;
mod publish;
mod publisher;
mod run;
mod serve;
mod service;
mod subscriber;
mod tail;
mod task;
mod topic;
mod user;

use crate::{failure::Outcome, output::Output};
use tracing::Level;

macro_rules! commands {
    ($($variant:ident: $module:ident,)*) => {
        #[derive(Debug, clap::Subcommand)]
        pub(crate) enum Command {
            $($variant(Box<$module::Args>),)*
        }

        impl Command {
            pub(crate) async fn run(self, out: Output) -> Outcome {
                match self { $(Self::$variant(args) => Box::pin(args.run(out)).await,)* }
            }
        }
    };
}

commands! {
    Demo: demo,
    Serve: serve,
    Topic: topic,
    Publisher: publisher,
    Subscriber: subscriber,
    Publish: publish,
    Tail: tail,
    Process: process,
    Run: run,
    User: user,
    Group: group,
    Contract: contract,
    Task: task,
    Service: service,
    Bench: bench,
}

impl Command {
    /// How much of the log to show.
    pub(crate) fn log_level(&self) -> Level {
        match self {
            Self::Serve(_) => Level::INFO,
            // They make things fail on purpose, and tell of that in their own words.
            Self::Demo(_) => Level::ERROR,
            Self::Bench(bench) if bench.has_faults() => Level::ERROR,
            _ => Level::WARN,
        }
    }
}

//! The commands, a module each.
//!
//! A module has a type `Args` that derives `clap::Args`, whose doc comment is the command's help, with a method
//! `async fn run(self, out: Output) -> Outcome`.

mod apply;
mod backup;
mod bench;
mod completions;
mod contract;
mod dead_letter;
mod demo;
mod group;
mod process;
mod publish;
mod publisher;
mod restore;
mod run;
mod serve;
mod service;
mod status;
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
    Status: status,
    Topic: topic,
    Publisher: publisher,
    Subscriber: subscriber,
    DeadLetter: dead_letter,
    Apply: apply,
    Publish: publish,
    Tail: tail,
    Process: process,
    Run: run,
    User: user,
    Group: group,
    Contract: contract,
    Task: task,
    Service: service,
    Backup: backup,
    Restore: restore,
    Bench: bench,
    Completions: completions,
}

impl Command {
    pub(crate) fn logs_json(&self) -> bool {
        matches!(self, Self::Serve(serve) if serve.log_format == serve::LogFormat::Json)
    }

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

//! The commands, a module each.
//!
//! A module has a type `Args` that derives `clap::Args`, whose doc comment is the command's help, with a method
//! `async fn run(self, out: Output) -> Outcome`.

mod contract;
mod publisher;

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
    Publisher: publisher,
    Contract: contract,
}

impl Command {
    /// How much of the log to show.
    pub(crate) fn log_level(&self) -> Level {
        Level::WARN
    }
}

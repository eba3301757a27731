//! The embedded NATS server: finding or installing the program, running it, and keeping it running.

mod binary;
mod config;
mod install;
mod permissions;
mod server;
mod supervisor;

pub use binary::NatsBinary;
pub(crate) use binary::series;
pub(crate) use config::Config;
pub(crate) use permissions::Keeper;
pub use server::NatsServer;
pub(crate) use supervisor::Supervisor;

use crate::limits;

/// The end of a program's output, on one line.
fn last_words(output: &[u8]) -> String {
    let output = String::from_utf8_lossy(output);
    let lines: Vec<_> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(limits::QUOTED_LINES)..].join(" / ")
}

//! The benchmarks behind `soapbox bench`. Each starts its own servers, and measures its peer in the same run.

pub mod adaff;
pub mod cluster;
pub mod fanout;
pub mod pull_vs_push;
pub mod rarity;
pub mod replication;
pub mod rest;
mod site;
pub mod units;
mod vehicles;

pub use site::Machine;

/// Hears what a benchmark is about to do, in a few words.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// The middle sample, or the greater of two. There must be one.
fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_unstable_by(f64::total_cmp);
    samples[samples.len() / 2]
}

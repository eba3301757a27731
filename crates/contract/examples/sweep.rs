//! Measures how many of a folder's WSDLs can become topics.
//!
//! `cargo run --release -p soapbox-contract --example sweep -- FOLDER` prints a line for each file in which some
//! operation fails, and then the totals.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use soapbox_contract::{Bundle, Contract, ContractError, Limits, Source};

/// The outcomes, from the worst to the best.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Unreadable,
    LacksAnImport,
    Uncheckable,
    CompilesButHasNoSample,
    Compiles,
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().nth(1).ok_or("usage: sweep FOLDER")?;
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    let mut totals = BTreeMap::<_, usize>::new();
    for path in &paths {
        let outcome = match try_every_operation(path) {
            Ok(()) => Outcome::Compiles,
            Err((outcome, error)) => {
                println!("{outcome:?}\t{}\t{error}", path.display());
                outcome
            }
        };
        *totals.entry(outcome).or_default() += 1;
    }
    for (outcome, count) in totals {
        println!("{outcome:?}: {count} of {} ({:.1}%)", paths.len(), 100.0 * count as f64 / paths.len() as f64);
    }
    Ok(())
}

fn try_every_operation(path: &Path) -> Result<(), (Outcome, ContractError)> {
    let read = |source: Source<'_>| match source {
        Source::File(path) => std::fs::read(path),
        Source::Url(_) => Err(std::io::Error::other("the sweep fetches nothing")),
    };
    let blame = |otherwise| {
        move |error: ContractError| {
            (if error.to_string().contains("could not be read") { Outcome::LacksAnImport } else { otherwise }, error)
        }
    };
    let contract = Bundle::gather(&path.to_string_lossy(), &[], Limits::default(), read)
        .and_then(|bundle| Contract::read(bundle, Limits::default()))
        .map_err(blame(Outcome::Unreadable))?;
    let mut samples = Ok(());
    for operation in contract.operations() {
        let interface = contract.interface(Some(&operation.selector));
        let mut schema = interface.and_then(|interface| interface.compile()).map_err(blame(Outcome::Uncheckable))?;
        samples = samples.and_then(|()| schema.sample().and(schema.smallest_reply()).map(drop));
    }
    samples.map_err(|error| (Outcome::CompilesButHasNoSample, error))
}

//! Measures how fast one thread checks messages, and turns them into JSON and back.
//!
//! `cargo run --release -p soapbox-contract --example throughput -- WSDL OPERATION MESSAGE...`

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use soapbox_contract::{Bundle, Contract, Limits, Source, decode};

const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_millis(100);

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [wsdl, operation, messages @ ..] = &arguments[..] else {
        return Err("usage: throughput WSDL OPERATION MESSAGE...".into());
    };
    let read = |source: Source<'_>| match source {
        Source::File(path) => std::fs::read(path),
        Source::Url(_) => Err(std::io::Error::other("this fetches nothing")),
    };
    let contract = Contract::read(Bundle::gather(wsdl, &[], Limits::default(), read)?, Limits::default())?;
    let interface = contract.interface(Some(operation))?;
    let mut schema = interface.compile()?;
    for path in messages {
        let bytes = std::fs::read(path)?;
        let xml = decode(&bytes, None)?;
        let json = interface.to_json(&xml)?;
        println!("{path}: {} bytes, {} problems", xml.len(), schema.check(&xml, &[])?.problems.len());
        report("unwrap", xml.len(), || interface.unwrap(&xml, &[]));
        report("validate", xml.len(), || schema.check(&xml, &[]));
        report("to JSON", xml.len(), || interface.to_json(&xml));
        report("from JSON", xml.len(), || interface.to_xml(&json));
    }
    Ok(())
}

/// Prints the median round.
fn report<T>(what: &str, bytes: usize, mut work: impl FnMut() -> T) {
    let mut rates = [(); ROUNDS].map(|()| {
        let (began, mut count) = (Instant::now(), 0.0);
        while began.elapsed() < ROUND {
            black_box(work());
            count += 1.0;
        }
        count / began.elapsed().as_secs_f64()
    });
    rates.sort_by(f64::total_cmp);
    let rate = rates[ROUNDS / 2];
    println!("  {what:<10}{rate:>10.1} a second{:>8.1} MB/s", rate * bytes as f64 / 1e6);
}

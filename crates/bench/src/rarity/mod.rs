//! The rarity paper's experiment, with our exact setting beside its four.
//!
//! The peers are the nodes' own code, each with a connection of its own to one real NATS server.

mod corpus;
mod network;
mod queries;

use crate::{Machine, Progress, site};
use anyhow::{Result, ensure};
use corpus::Corpus;
use network::Network;
use queries::Query;
use serde::Serialize;
use soapbox_contract::Words;
use soapbox_platform::Platform;
use soapbox_registry::search::{Rolls, Setting};
use std::collections::BTreeMap;

pub use corpus::Statistics;

/// The answers that are asked for, as in the paper.
const LIMIT: usize = 25;
/// The share of peers that fall silent, as in the paper.
const SILENT: f64 = 0.075;
/// Chooses the corpus, the order of publishing, the queries and the peers, alike for every setting.
const SEED: u64 = 2009;

/// The paper's Table 1.
const SETTINGS: [(&str, Setting, Option<Paper>); 5] = [
    ("All", Setting::All, Some(Paper { recall: 0.9467, messages_per_description: 66.97 })),
    ("Rarest-high", Setting::RarestHigh, Some(Paper { recall: 0.9345, messages_per_description: 17.19 })),
    ("Rarest-low", Setting::RarestLow, Some(Paper { recall: 0.7404, messages_per_description: 9.22 })),
    ("Random", Setting::Random, Some(Paper { recall: 0.5721, messages_per_description: 9.75 })),
    ("Exact", Setting::Exact, None),
];

/// What to measure.
#[derive(Debug)]
pub struct Settings {
    /// Whether to end within two minutes.
    pub quick: bool,
    /// How many peers there are.
    pub peers: usize,
    /// The contracts to index. Without them, descriptions are generated.
    pub corpus: Option<Vec<Words>>,
    /// How many are generated, if not the usual number.
    pub descriptions: Option<usize>,
}

/// What was measured.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The figures that have targets, and a few more.
    pub figures: BTreeMap<&'static str, f64>,
    /// A row for each setting.
    pub rows: Vec<Row>,
    /// What was indexed.
    pub corpus: Statistics,
    /// How many peers there were.
    pub peers: usize,
    /// How many of them fell silent in the runs with failures.
    pub silent: usize,
    /// The queries of each run.
    pub queries: usize,
    /// Where it ran.
    pub machine: Machine,
}

/// One setting's two runs.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// Its name.
    pub setting: &'static str,
    /// With every peer answering.
    pub whole: Measured,
    /// With peers falling silent halfway through publishing. A quick benchmark has it for the exact setting alone.
    pub with_failures: Option<Measured>,
    /// What the paper reports, on its own corpus and with failures.
    pub paper: Option<Paper>,
}

/// A row of the paper's table.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct Paper {
    /// As in [`Measured`].
    pub recall: f64,
    /// As in [`Measured`].
    pub messages_per_description: f64,
}

/// One run. Messages are requests, counted by the peers that get them.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Measured {
    /// The mean share of a query's answers that were found, of 25 at most.
    pub recall: f64,
    /// Hits that lacked one of the query's words.
    pub wrong_hits: usize,
    /// With those of any refill.
    pub messages_per_description: f64,
    /// The mean.
    pub messages_per_query: f64,
    /// The median.
    pub median_messages_per_query: u64,
    /// The mean messages of both kinds that a peer got.
    pub load_mean: f64,
    /// Their standard deviation.
    pub load_deviation: f64,
    /// The most that any peer got.
    pub load_most: f64,
}

/// Runs each setting on new peers, without failures and with them.
pub async fn run(settings: Settings, progress: Progress<'_>) -> Result<Report> {
    let Settings { quick, peers, corpus, descriptions } = settings;
    site::require_connections(peers)?;
    let mut rng = fastrand::Rng::with_seed(SEED);
    let corpus = match corpus {
        Some(contracts) => Corpus::of(&contracts, &mut rng),
        None => Corpus::generate(descriptions.unwrap_or(if quick { 3_000 } else { 6_000 }), &mut rng),
    };
    ensure!(!corpus.descriptions.is_empty(), "the corpus has no WSDL with a word in it");
    let queries = queries::draw(&corpus, if quick { 1_400 } else { 2_800 }, &mut rng);
    let silent = (peers as f64 * SILENT).ceil() as usize;

    let (server, _folder) = site::own_nats().await?;
    let platform = Platform::connect(&server.url(), 1).await?;
    let (url, rolls, mut rows) = (server.url(), Rolls::open(&platform).await?, Vec::new());
    for (name, setting, paper) in SETTINGS {
        progress(name);
        let run = async |silent| {
            let mut network = Network::start(&url, &rolls, setting, peers, SEED).await?;
            let measured = measure(&mut network, &corpus, &queries, silent).await;
            network.stop().await.and(measured)
        };
        let whole = run(0).await?;
        let with_failures = if quick && paper.is_some() { None } else { Some(run(silent).await?) };
        rows.push(Row { setting: name, whole, with_failures, paper });
    }
    let machine = Machine::of(platform.nats());
    // Left open, the connection would warn that it has lost its server.
    platform.nats().drain().await?;
    while platform.nats().flush().await.is_ok() {}
    server.kill().await;
    Ok(Report {
        figures: figures(&rows),
        rows,
        corpus: corpus.statistics(),
        peers,
        silent,
        queries: queries.len(),
        machine,
    })
}

async fn measure(network: &mut Network, corpus: &Corpus, queries: &[Query], silent: usize) -> Result<Measured> {
    let half = corpus.descriptions.len() / 2;
    network.publish(corpus, 0..half).await?;
    network.silence(silent).await?;
    network.publish(corpus, half..corpus.descriptions.len()).await?;
    network.settle().await?;

    let (mut recall, mut wrong_hits, mut messages) = (0., 0, Vec::new());
    let asked = |network: &Network| network.loads().map(|load| load.queries).sum::<u64>();
    for (number, query) in queries.iter().enumerate() {
        let before = asked(network);
        let hits = network.search(number, &query.words, LIMIT).await?;
        messages.push(asked(network) - before);
        let right = hits.iter().filter(|hit| query.answers.binary_search(hit).is_ok()).count();
        recall += right as f64 / query.answers.len().min(LIMIT) as f64;
        wrong_hits += hits.len() - right;
    }
    messages.sort_unstable();

    let loads: Vec<_> = network.loads().map(|load| (load.descriptions + load.queries) as f64).collect();
    let load_mean = loads.iter().sum::<f64>() / loads.len() as f64;
    let variance = loads.iter().map(|load| (load - load_mean).powi(2)).sum::<f64>() / loads.len() as f64;
    let stored: u64 = network.loads().map(|load| load.descriptions).sum();
    Ok(Measured {
        recall: recall / queries.len() as f64,
        wrong_hits,
        messages_per_description: stored as f64 / corpus.descriptions.len() as f64,
        messages_per_query: messages.iter().sum::<u64>() as f64 / queries.len() as f64,
        median_messages_per_query: messages[messages.len() / 2],
        load_mean,
        load_deviation: variance.sqrt(),
        load_most: loads.into_iter().fold(0., f64::max),
    })
}

fn figures(rows: &[Row]) -> BTreeMap<&'static str, f64> {
    let [all, high, low, random, exact] = std::array::from_fn(|at| &rows[at].whole);
    let runs = rows.iter().flat_map(|row| row.with_failures.iter().chain([&row.whole]));
    let wrong_hits: usize = runs.map(|run| run.wrong_hits).sum();
    BTreeMap::from([
        ("recall_exact", exact.recall),
        ("recall_exact_after_failures", rows[4].with_failures.as_ref().map_or(f64::NAN, |run| run.recall)),
        ("exact_messages_vs_rarest_high", exact.messages_per_description / high.messages_per_description),
        ("exact_messages_per_query", exact.messages_per_query),
        ("recall_rarest_high", high.recall),
        ("all_messages_vs_rarest_high", all.messages_per_description / high.messages_per_description),
        ("recall_rarest_low_vs_random", low.recall / random.recall),
        ("wrong_hits", wrong_hits as f64),
    ])
}

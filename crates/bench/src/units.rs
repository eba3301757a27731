//! The storage unit: beside the paper's tables, beside a `DashMap`, and as the catalog grows.

use crate::median;
use crate::site::Site;
use crate::{Machine, Progress};
use anyhow::{Result, ensure};
use dashmap::DashMap;
use fastrand::Rng;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use soapbox_node::{Nats, Node, Settings};
use soapbox_protocol::Name;
use soapbox_protocol::registry::{Better, CreateTask, Feature, RegisterService, ShowTask};
use soapbox_registry::{Ranking, Survey, Unit, Units};
use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::Instant;
use wyhash::WyHasherBuilder;

const SEED: u64 = 2009;
const KEYS: usize = 1_000_000;
/// As in the paper's example.
const FEATURES: usize = 6;
/// No service is best at everything, so a find has to pass over configurations that nobody has.
const HIGHEST_TOTAL: u8 = 24;
const BEST: usize = 10;
const REGISTRATIONS_IN_FLIGHT: usize = 64;

/// The columns of the paper's tables.
pub const COUNTERS: [u8; 5] = [90, 95, 100, 105, 110];

/// Services, hashes, and their rows of Table 2 and Table 3 in Cheng, Chang and Zhang.
const PAPER: [(u64, u8, [u16; 5], [u16; 5]); 6] = [
    (20_000, 4, [848, 794, 761, 729, 695], [493, 459, 442, 438, 431]),
    (20_000, 6, [1269, 1211, 1120, 1099, 1036], [672, 673, 583, 563, 558]),
    (20_000, 8, [1688, 1603, 1515, 1427, 1367], [887, 851, 804, 806, 740]),
    (40_000, 4, [1725, 1598, 1540, 1471, 1407], [997, 968, 842, 873, 825]),
    (40_000, 6, [2562, 2449, 2303, 2204, 2109], [1343, 1323, 1285, 1105, 1064]),
    (40_000, 8, [3352, 3229, 3092, 2867, 2776], [1707, 1704, 1653, 1587, 1437]),
];

/// What was measured.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// By name. A time has its unit in its name.
    pub figures: BTreeMap<&'static str, f64>,
    /// The paper's Table 2: the value of a stored key's smallest counter.
    pub counters: Vec<Row>,
    /// Its Table 3: the length of the list that a stored key's lookup searches.
    pub lists: Vec<Row>,
    /// Where.
    pub machine: Machine,
}

/// A row of one of the paper's tables, with a cell for each of [`COUNTERS`].
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The keys that are stored.
    pub services: u64,
    /// The hashes of each.
    pub hashes: u8,
    /// What the paper has.
    pub paper: [u16; 5],
    /// What we have.
    pub ours: [f64; 5],
}

type Figures = BTreeMap<&'static str, f64>;

/// Runs it all. `quick` takes fewer rounds, and a smaller catalog for the node that starts.
pub async fn run(quick: bool, progress: Progress<'_>) -> Result<Report> {
    let (rounds, services) = if quick { (9, 10_000) } else { (31, 100_000) };
    let mut figures = Figures::new();
    progress("the paper's tables");
    let (counters, lists) = tokio::task::spawn_blocking(move || tables(rounds)).await?;
    figures.extend([("counter_error", worst_error(&counters)), ("list_error", worst_error(&lists))]);
    progress("a million keys");
    figures.extend(tokio::task::spawn_blocking(move || million_keys(rounds)).await??);
    progress("finding among a million services");
    figures.extend(tokio::task::spawn_blocking(move || finding(rounds)).await??);
    progress("a node's start");
    let site = Site::start(None).await?;
    figures.extend(starting(&site, services).await?);
    let machine = site.machine();
    site.stop().await?;
    Ok(Report { figures, counters, lists, machine })
}

fn tables(rounds: u64) -> (Vec<Row>, Vec<Row>) {
    let rows = PAPER.into_iter().map(|(services, hashes, counters, lists)| {
        let surveys = COUNTERS.map(|counters| {
            Vec::from_iter((0..rounds).map(|round| Survey::of_one_block(services, counters, hashes, SEED + round)))
        });
        let row = |paper, figure: fn(&Survey) -> f64| {
            let ours = surveys.each_ref().map(|surveys| surveys.iter().map(figure).sum::<f64>() / rounds as f64);
            Row { services, hashes, paper, ours }
        };
        (row(counters, |survey| survey.counter), row(lists, |survey| survey.list))
    });
    rows.unzip()
}

fn worst_error(rows: &[Row]) -> f64 {
    let cells = rows.iter().flat_map(|row| row.ours.into_iter().zip(row.paper));
    cells.map(|(ours, paper)| (ours / f64::from(paper) - 1.).abs()).fold(0., f64::max)
}

/// Both maps start empty, hash alike, and take a lock for each call.
fn million_keys(rounds: u64) -> Result<Figures> {
    let mut chance = Rng::with_seed(SEED);
    let mut keys = Vec::from_iter((0..KEYS).map(|_| chance.u64(..) | 1));
    let absent = Vec::from_iter((0..KEYS).map(|_| chance.u64(..) & !1));
    let (unit, peer) = (Unit::with_seed(SEED), DashMap::with_hasher(WyHasherBuilder::new(SEED)));
    let mut figures = Figures::new();
    figures.insert("insert_ns", time_each(&keys, |&key| unit.insert(key, key).is_none())?);
    figures.insert("dashmap_insert_ns", time_each(&keys, |&key| peer.insert(key, key).is_none())?);
    figures.insert("bytes_per_key", unit.bytes() as f64 / KEYS as f64);
    // Its tables fill seven slots in eight at most, and a slot has a control byte.
    let slots = peer.capacity() as f64 * 8. / 7.;
    figures.insert("dashmap_bytes_per_key", slots * (size_of::<(u64, u64)>() + 1) as f64 / KEYS as f64);

    let comparisons: usize = keys.iter().map(|key| unit.probe(key).comparisons).sum();
    figures.insert("comparisons", comparisons as f64 / KEYS as f64);
    let passed = absent.iter().filter(|key| unit.probe(key).passes_filter).count();
    figures.insert("false_positives", passed as f64 / KEYS as f64);

    let mut times = Vec::new();
    for _ in 0..rounds {
        chance.shuffle(&mut keys);
        times.push([
            time_each(&keys, |key| unit.read(key, |value| value == key) == Some(true))?,
            time_each(&keys, |key| peer.get(key).is_some_and(|value| *value == *key))?,
            time_each(&absent, |key| unit.read(key, |_| ()).is_none())?,
            time_each(&absent, |key| peer.get(key).is_none())?,
        ]);
    }
    for (arm, name) in ["lookup_ns", "dashmap_lookup_ns", "miss_ns", "dashmap_miss_ns"].into_iter().enumerate() {
        figures.insert(name, median(times.iter().map(|round| round[arm])));
    }
    figures.insert("lookup_time_vs_dashmap", median(times.iter().map(|round| round[0] / round[1])));
    figures.insert("remove_ns", time_each(&keys, |key| unit.remove(key).is_some())?);
    figures.insert("dashmap_remove_ns", time_each(&keys, |key| peer.remove(key).is_some())?);

    let (unit, peer) = (Unit::with_seed(SEED), DashMap::with_hasher(WyHasherBuilder::new(SEED)));
    figures.insert("longest_insert_us", longest(&keys, |key| unit.insert(key, key)));
    figures.insert("dashmap_longest_insert_us", longest(&keys, |key| peer.insert(key, key)));
    Ok(figures)
}

/// The best ten by least scores, among 100,000 services and among a million.
fn finding(rounds: u64) -> Result<Figures> {
    let (mut chance, units) = (Rng::with_seed(SEED), Units::default());
    let [fewer, more] = ["fewer", "more"].map(|name| Ranking::in_unit(&units, name));
    for index in 0..KEYS {
        let (scores, name) = (scores(&mut chance), service_name(&mut chance)?);
        if index < KEYS / 10 {
            fewer.add(&scores, name.clone());
        }
        more.add(&scores, name);
    }
    // Three features have a least score, which some service has, and the others are open.
    let query = |_| {
        let mut wanted = scores(&mut chance).map(|score| score..=5);
        wanted[..FEATURES / 2].fill(1..=5);
        chance.shuffle(&mut wanted);
        wanted
    };
    let queries = Vec::from_iter((0..500).map(query));
    let time = |ranking: &Ranking| time_each(&queries, |wanted| ranking.best(wanted, BEST, |_| true).len() == BEST);
    let times = (0..rounds).map(|_| Ok([time(&fewer)?, time(&more)?])).collect::<Result<Vec<_>>>()?;
    Ok(Figures::from([
        ("find_100000_us", median(times.iter().map(|[fewer, _]| fewer / 1e3))),
        ("find_1000000_us", median(times.iter().map(|[_, more]| more / 1e3))),
        ("find_time_growth", median(times.iter().map(|[fewer, more]| more / fewer))),
    ]))
}

/// How long one more node takes to be ready, with an empty catalog and with a full one.
async fn starting(site: &Site, services: u64) -> Result<Figures> {
    let start = async || {
        let mut settings = Settings::on_free_ports(&std::env::temp_dir());
        settings.nats = Nats::Existing(site.nats_url.clone());
        let began = Instant::now();
        let node = Node::start(settings).await?;
        let taken = began.elapsed();
        node.stop().await;
        anyhow::Ok(taken.as_secs_f64() * 1e3)
    };
    let empty = start().await?;

    let task: Name = "quote".parse()?;
    let names = (0..FEATURES).map(|index| format!("feature{index}").parse()).collect::<Result<Vec<Name>, _>>()?;
    let mut create = CreateTask::new(task.clone());
    create.features = names.iter().map(|name| Feature::new(name.clone(), [2., 3., 4., 5.], Better::Higher)).collect();
    site.admin.call(&create).await?;
    let mut chance = Rng::with_seed(SEED);
    let requests = (0..services).map(|_| {
        let mut request = RegisterService::new(service_name(&mut chance)?);
        request.values = names.iter().cloned().zip(scores(&mut chance).map(f64::from)).collect();
        (request.task, request.endpoint) = (Some(task.clone()), Some(format!("https://{}.example/soap", request.name)));
        anyhow::Ok(request)
    });
    let register = |request: RegisterService| async move { Ok(site.admin.call(&request).await.map(drop)?) };
    let requests = stream::iter(requests.collect::<Result<Vec<_>>>()?).map(anyhow::Ok);
    requests.try_for_each_concurrent(REGISTRATIONS_IN_FLIGHT, register).await?;
    ensure!(site.admin.call(&ShowTask::new(task)).await?.services == services, "some services were not registered");
    Ok(Figures::from([("start_empty_ms", empty), ("start_ms", start().await?), ("start_services", services as f64)]))
}

fn scores(chance: &mut Rng) -> [u8; FEATURES] {
    loop {
        let scores = [(); FEATURES].map(|()| chance.u8(1..=5));
        if scores.iter().sum::<u8>() <= HIGHEST_TOTAL {
            return scores;
        }
    }
}

fn service_name(chance: &mut Rng) -> Result<Name> {
    Ok(format!("s{:016x}", chance.u64(..)).parse()?)
}

/// Nanoseconds for each input. `is_right` does the work, and says whether its answer was the right one.
fn time_each<T>(inputs: &[T], is_right: impl Fn(&T) -> bool) -> Result<f64> {
    let began = Instant::now();
    let right = inputs.iter().filter(|input| is_right(input)).count();
    let taken = began.elapsed();
    ensure!(right == inputs.len(), "{} answers were wrong", inputs.len() - right);
    Ok(taken.as_nanos() as f64 / inputs.len() as f64)
}

/// The longest single call, in microseconds, which is how long a reader could be kept waiting.
fn longest<R>(keys: &[u64], insert: impl Fn(u64) -> R) -> f64 {
    let time = |&key| {
        let began = Instant::now();
        black_box(insert(key));
        began.elapsed().as_secs_f64() * 1e6
    };
    keys.iter().map(time).fold(0., f64::max)
}

//! Nawrocki and Mamla's test of a repository: a thousand calls that each create an entry with a WSDL, shared among 10,
//! 100 and 1,000 users.

mod bare;
mod entry;
mod users;

use crate::site::{Site, require_connections};
use crate::{Machine, Progress, median};
use anyhow::{Result, ensure};
use bare::BareWrites;
use entry::Entry;
use serde::Serialize;
use soapbox_protocol::registry::{GetContract, ListServices, Search};
use soapbox_protocol::{Client, Name};
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

/// The users at once in each of the paper's tests, with the calls a second and the mean milliseconds that it reports.
const PAPER: [(usize, f64, f64); 3] = [(10, 165., 55.), (100, 273., 316.), (1_000, 257., 1_587.)];
/// The calls in each of them, and in each round here.
pub const CALLS: usize = 1_000;

/// What was measured.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// By name.
    pub figures: BTreeMap<&'static str, f64>,
    /// From the fewest users to the most.
    pub crowds: Vec<Crowd>,
    /// The size of each WSDL.
    pub wsdl_bytes: usize,
    /// Why the first call to fail did.
    pub first_failure: Option<String>,
    /// Where.
    pub machine: Machine,
}

/// The medians of the rounds with one number of users.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Crowd {
    /// That number.
    pub users: usize,
    /// Entries created over REST.
    pub calls_per_second: f64,
    /// The mean time that a call took.
    pub response_ms: f64,
    /// Entries written straight to JetStream.
    pub bare_per_second: f64,
    /// The one rate over the other, round by round.
    pub vs_bare_writes: f64,
    /// What the paper reports.
    pub paper_calls_per_second: f64,
    /// The same.
    pub paper_response_ms: f64,
}

/// One user, who makes one call at a time.
trait User: Send + 'static {
    fn create(&mut self, entry: &Entry) -> impl Future<Output = Result<()>> + Send;
}

struct Round {
    per_second: f64,
    response_ms: f64,
    failures: Vec<(Name, anyhow::Error)>,
}

/// Runs this many rounds of each test, of which there must be one.
pub async fn run(rounds: usize, progress: Progress<'_>) -> Result<Report> {
    ensure!(rounds > 0, "there must be a round");
    require_connections(CALLS)?;
    let site = Site::start(None).await?;
    let bare = BareWrites::open(&site.nats_url).await?;
    let (mut measured, mut failed, mut first_failure) = (PAPER.map(|_| Vec::new()), HashSet::new(), None);
    // The tests take turns, so that a catalog that grows or a machine that tires tells on all alike.
    for round in 0..rounds {
        progress(&format!("round {} of {rounds}", round + 1));
        for (test, (users, ..)) in PAPER.into_iter().enumerate() {
            let first = (round * PAPER.len() + test) * CALLS;
            let entries = || (first..first + CALLS).map(Entry::numbered);
            let mut ours = time(users::connect(&site.http_url, users).await?, entries()).await;
            for (name, cause) in ours.failures.drain(..) {
                first_failure.get_or_insert(format!("{name}: {cause:#}"));
                failed.insert(name);
            }
            settle(&site.admin).await?;
            let theirs = time(vec![bare.clone(); users], entries()).await;
            ensure!(theirs.failures.is_empty(), "a bare write failed: {:#}", theirs.failures[0].1);
            measured[test].push((ours, theirs.per_second));
        }
    }
    progress("that every entry is there");
    let calls = rounds * PAPER.len() * CALLS;
    failed.extend(missing(&site.admin, calls).await?);
    let machine = site.machine();
    site.stop().await?;

    let crowds = Vec::from_iter(PAPER.into_iter().zip(&measured).map(|(paper, rounds)| Crowd::of(paper, rounds)));
    let figures = [
        ("vs_bare_writes", crowds[1].vs_bare_writes),
        ("throughput_1000_vs_10_users", crowds[2].calls_per_second / crowds[0].calls_per_second),
        ("calls", calls as f64),
        ("failed", failed.len() as f64),
    ];
    Ok(Report { figures: figures.into(), crowds, wsdl_bytes: Entry::numbered(0).wsdl.len(), first_failure, machine })
}

impl Crowd {
    fn of((users, paper_calls_per_second, paper_response_ms): (usize, f64, f64), rounds: &[(Round, f64)]) -> Self {
        Self {
            users,
            calls_per_second: median(rounds.iter().map(|(ours, _)| ours.per_second)),
            response_ms: median(rounds.iter().map(|(ours, _)| ours.response_ms)),
            bare_per_second: median(rounds.iter().map(|(_, bare)| *bare)),
            vs_bare_writes: median(rounds.iter().map(|(ours, bare)| ours.per_second / bare)),
            paper_calls_per_second,
            paper_response_ms,
        }
    }
}

/// Shares the entries among the users, who all begin at once. Only calls that succeed count toward the rate.
async fn time(users: Vec<impl User>, mut entries: impl Iterator<Item = Entry>) -> Round {
    let share = CALLS / users.len();
    let shares = Vec::from_iter(users.into_iter().map(|user| (user, Vec::from_iter(entries.by_ref().take(share)))));
    let began = Instant::now();
    let work = JoinSet::from_iter(shares.into_iter().map(|(mut user, entries)| async move {
        let (began, mut failures) = (Instant::now(), Vec::new());
        for entry in entries {
            failures.extend(user.create(&entry).await.err().map(|cause| (entry.name, cause)));
        }
        // The user is given back so that no connection is closed while others are being timed.
        (began.elapsed(), failures, user)
    }));
    let done = work.join_all().await;
    let (seconds, waited) = (began.elapsed().as_secs_f64(), done.iter().map(|it| it.0).sum::<Duration>());
    let failures = Vec::from_iter(done.into_iter().flat_map(|it| it.1));
    let response_ms = waited.as_secs_f64() * 1e3 / CALLS as f64;
    Round { per_second: (CALLS - failures.len()) as f64 / seconds, response_ms, failures }
}

/// A search waits until all entries are indexed, which would otherwise slow the peer that is measured next.
async fn settle(admin: &Client) -> Result<()> {
    admin.call(&Search::new(vec!["nothing".to_owned()])).await?;
    Ok(())
}

/// The entries that the catalog lacks, or has without a WSDL. One in a hundred is read back as well.
async fn missing(admin: &Client, count: usize) -> Result<Vec<Name>> {
    let services = admin.list(ListServices::new()).await?.into_iter();
    let stored: HashSet<_> = services.filter(|service| service.contract.is_some()).map(|it| it.name).collect();
    let mut missing = Vec::new();
    for number in 0..count {
        let Entry { name, wsdl, .. } = Entry::numbered(number);
        let reads_back = async || admin.call(&GetContract::new(name.clone())).await.is_ok_and(|it| it.text == wsdl);
        if !stored.contains(&name) || (number % 100 == 0 && !reads_back().await) {
            missing.push(name);
        }
    }
    Ok(missing)
}

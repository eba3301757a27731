//! How long a change takes to reach every site of a group, as in Nawrocki and Mamla's test of 23.

mod faults;
mod sites;

use crate::{Machine, Progress, median};
use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use serde::Serialize;
use sites::{Site, Sites};
use soapbox_protocol::{Name, registry::ShowGroupStatus};
use soapbox_registry::Shape;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The sites in the paper's test.
pub const PAPER_SITES: usize = 23;
/// The seconds that a change took there, in a balanced tree and in an unbalanced one.
pub const PAPER_SECONDS: [f64; 2] = [89.3, 152.2];

/// Lets the echoes of one change die away before the next.
const PAUSE: Duration = Duration::from_millis(100);
const REGISTRATIONS_IN_FLIGHT: usize = 32;

/// What to run.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// Fewer trials, fewer faults, and smaller catalogs to catch up with.
    pub quick: bool,
    /// How many sites the group has: at least two.
    pub sites: usize,
}

/// What was measured.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// By name. A time has its unit in its name.
    pub figures: BTreeMap<&'static str, f64>,
    /// Where.
    pub machine: Machine,
}

/// Runs it all.
pub async fn run(Settings { quick, sites: count }: Settings, progress: Progress<'_>) -> Result<Report> {
    ensure!(count >= 2, "a group needs two sites to replicate");
    let (trials, rounds, entries) = if quick { (21, 4, 500) } else { (101, 12, 5_000) };

    progress("two sites");
    let pair = Sites::start(2, Shape::Balanced).await?;
    let (machine, one_hop) = (Machine::of(pair.sites[0].client()?.nats()), spread_ms(&pair, trials).await?);
    pair.stop().await;

    progress(&format!("{count} sites in a chain"));
    let sites = Sites::start(count, Shape::Chain).await?;
    let chain = spread_ms(&sites, trials).await?;
    sites.stop().await;

    progress(&format!("{count} sites in a balanced tree"));
    let mut sites = Sites::start(count, Shape::Balanced).await?;
    let balanced = spread_ms(&sites, trials).await?;
    progress("the same under cuts, kills and concurrent edits");
    let aftermath = faults::run(&mut sites, rounds).await?;
    sites.stop().await;

    progress("a new site catching up");
    let [fewer, more] = [catch_up_ms(entries).await?, catch_up_ms(10 * entries).await?];

    let figures = [
        ("sites", count as f64),
        ("one_hop_ms", one_hop),
        ("balanced_ms", balanced),
        ("chain_ms", chain),
        ("farthest_vs_one_hop", balanced / one_hop),
        ("chain_vs_balanced", chain / balanced),
        ("catch_up_entries", entries as f64),
        ("catch_up_ms", fewer),
        ("catch_up_tenfold_ms", more),
        ("catch_up_growth", more / fewer),
        ("edits", aftermath.edits as f64),
        ("conflicts", aftermath.conflicts as f64),
        ("diverged", aftermath.diverged as f64),
    ];
    Ok(Report { figures: figures.into(), machine })
}

/// The median time from asking a site at the tree's far end to register a service, until every site has stored it.
async fn spread_ms(Sites { sites, .. }: &Sites, trials: usize) -> Result<f64> {
    let origin = &sites[farthest(sites).await?];
    let mut times = Vec::new();
    for trial in 0..trials {
        let (name, began): ([Name; 1], _) = ([format!("service{trial}").parse()?], Instant::now());
        let arrivals = try_join_all(sites.iter().map(|site| site.has(&name)));
        let ((), arrivals) = tokio::try_join!(origin.register(&name[0], "https://provider.example/"), arrivals)?;
        times.extend(arrivals.into_iter().max().map(|last| last - began));
        tokio::time::sleep(PAUSE).await;
    }
    Ok(median(times.iter().map(|time| time.as_secs_f64() * 1e3)))
}

/// The last member of the last subgroup, which is as deep as any site.
async fn farthest(sites: &[Site]) -> Result<usize> {
    let status = sites[0].client()?.call(&ShowGroupStatus::new(sites::group())).await?;
    let deepest = status.subgroups.last().and_then(|subgroup| subgroup.members.last());
    Ok(status.sites.iter().position(|site| Some(site) == deepest).unwrap_or_default())
}

/// From asking a new site to join, until it has stored all the entries.
async fn catch_up_ms(entries: usize) -> Result<f64> {
    let group = Sites::start(1, Shape::Balanced).await?;
    let names = (0..entries).map(|number| format!("service{number}").parse()).collect::<Result<Vec<Name>, _>>()?;
    let register = |name| group.sites[0].register(name, "https://provider.example/");
    stream::iter(&names).map(Ok).try_for_each_concurrent(REGISTRATIONS_IN_FLIGHT, register).await?;
    group.sites[0].has(&names).await?;

    let newcomer = Site::start(1, Shape::Balanced).await?;
    let began = Instant::now();
    let ((), ended) = tokio::try_join!(newcomer.join(&group.invite), newcomer.has(&names))?;
    tokio::join!(newcomer.stop(), group.stop());
    Ok((ended - began).as_secs_f64() * 1e3)
}

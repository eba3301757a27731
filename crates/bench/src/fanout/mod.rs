//! Acknowledged deliveries a second, against JetStream with one consumer for each subscriber.
//!
//! A run is timed from its first publish until its last acknowledgement has been taken. `docs/performance.md` has the
//! method in full.

mod arm;
pub mod backlog;
mod chart;
mod endpoints;
mod jetstream;
mod push;
mod tally;

use crate::site::{Machine, Site, require_connections};
use crate::{Progress, vehicles::Vehicles};
use anyhow::Result;
use arm::Arm;
use endpoints::BareLoop;
use jetstream::{Acks, JetStream};
use push::Push;
use serde::Serialize;
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// The subscribers whose memory is measured, and the connections that they share. A node never sees those.
const CROWD: (usize, usize) = (10_000, 100);
/// The messages that they are sent first.
const CROWD_MESSAGES: u64 = 100;

/// The parts of the benchmark, in the order in which they run.
pub const CASES: [&str; 6] = ["memory", "100", "1000", "1", "40kb", "http"];

/// What to run.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Fewer and shorter rounds.
    pub quick: bool,
    /// Some of [`CASES`]. None means all.
    pub cases: Vec<String>,
    /// Compare a node that runs with `--auth` with one that does not. Memory is not measured.
    pub auth: bool,
}

impl Settings {
    /// How many timed runs each arm has, and about how long each lasts.
    fn rounds(&self) -> (usize, Duration) {
        if self.quick { (3, Duration::from_millis(1_500)) } else { (5, Duration::from_secs(4)) }
    }

    fn wants(&self, case: &str) -> bool {
        self.cases.is_empty() || self.cases.iter().any(|wanted| wanted == case)
    }
}

/// All that was measured.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Soapbox over its peer, and the other headline numbers, by name.
    pub figures: BTreeMap<&'static str, f64>,
    /// The rates behind the ratios.
    pub cases: Vec<Case>,
    /// The median time until 100 subscribers have one message, for Soapbox and for JetStream.
    pub latency_ms: Option<[f64; 2]>,
    /// Where.
    pub machine: Machine,
}

/// One load, under each arm.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Case {
    /// The load, in words.
    pub name: &'static str,
    /// Soapbox first.
    pub arms: Vec<Rate>,
}

/// One arm's acknowledged deliveries a second.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Rate {
    /// The arm.
    pub name: &'static str,
    /// In its median run.
    pub per_second: f64,
    /// In its slowest.
    pub least: f64,
    /// In its fastest.
    pub most: f64,
}

struct Load {
    case: &'static str,
    name: &'static str,
    subscribers: usize,
    bytes: usize,
    /// The name of the figure that compares a node with `--auth` with one without.
    auth_figure: &'static str,
    /// Each with the name of the figure that compares Soapbox with it.
    peers: &'static [(Peer, &'static str)],
}

#[derive(Clone, Copy, PartialEq)]
enum Peer {
    JetStream(Acks),
    BareLoop,
}

const EACH: Peer = Peer::JetStream(Acks::Each);

#[rustfmt::skip]
const LOADS: [Load; 5] = [
    Load { case: "100", name: "100 subscribers, 1 KB", subscribers: 100, bytes: 1 << 10,
           auth_figure: "auth_vs_open",
           peers: &[(EACH, "vs_jetstream"), (Peer::JetStream(Acks::Hundredth), "vs_jetstream_ack_all")] },
    Load { case: "1000", name: "1,000 subscribers, 1 KB", subscribers: 1_000, bytes: 1 << 10,
           auth_figure: "auth_vs_open_1000_subscribers", peers: &[(EACH, "vs_jetstream_1000_subscribers")] },
    Load { case: "1", name: "1 subscriber, 1 KB", subscribers: 1, bytes: 1 << 10,
           auth_figure: "auth_vs_open_1_subscriber", peers: &[(EACH, "vs_jetstream_1_subscriber")] },
    Load { case: "40kb", name: "100 subscribers, 40 KB", subscribers: 100, bytes: 40 << 10,
           auth_figure: "auth_vs_open_40kb", peers: &[(EACH, "vs_jetstream_40kb")] },
    Load { case: "http", name: "100 SOAP endpoints, 1 KB", subscribers: 100, bytes: 1 << 10,
           auth_figure: "auth_vs_open_http", peers: &[(Peer::BareLoop, "http_vs_bare_loop")] },
];

/// Runs the benchmark. This program must be `soapbox`, which is started again as the node.
pub async fn run(settings: &Settings, progress: Progress<'_>) -> Result<Report> {
    let loads: Vec<_> = LOADS.iter().filter(|load| settings.wants(load.case)).collect();
    // An endpoint takes a listener and both ends of a connection.
    require_connections(loads.iter().map(|load| load.subscribers * 3).max().unwrap_or(CROWD.1))?;
    let site = Site::start(None).await?;
    let mut report = Report::on(&site);
    // First, while the node has done nothing else.
    if settings.wants("memory") && !settings.auth {
        progress("memory at 10,000 subscribers");
        report.weigh(&site).await?;
    }
    site.stop().await?;
    for load in loads {
        progress(load.name);
        let site = Site::start(None).await?;
        if settings.auth {
            let guarded = Site::start_guarded().await?;
            report.compare_guarded(&guarded, &site, load, settings).await?;
            guarded.stop().await?;
        } else {
            report.compare(&site, load, settings).await?;
        }
        site.stop().await?;
    }
    Ok(report)
}

/// The first case alone, on a site that is running.
pub(crate) async fn run_on(site: &Site, quick: bool) -> Result<Report> {
    let load = Load { case: "replicated", ..LOADS[0] };
    let mut report = Report::on(site);
    report.compare(site, &load, &Settings { quick, ..Settings::default() }).await?;
    Ok(report)
}

impl Load {
    async fn push(&self, site: &Site, vehicles: &Arc<Vehicles>) -> Result<Box<dyn Arm>> {
        Ok(Box::new(match self.peers[0].0 {
            Peer::JetStream(_) => Push::to_sdk(site, vehicles.clone(), self.subscribers, self.subscribers).await?,
            Peer::BareLoop => Push::to_soap(site, vehicles.clone(), self.subscribers).await?,
        }))
    }
}

impl Report {
    fn on(site: &Site) -> Self {
        Self { figures: BTreeMap::new(), cases: Vec::new(), latency_ms: None, machine: site.machine() }
    }

    async fn compare_guarded(&mut self, guarded: &Site, open: &Site, load: &Load, settings: &Settings) -> Result<()> {
        let vehicles = Arc::new(Vehicles::of_size(load.bytes));
        let mut arms = [load.push(guarded, &vehicles).await?, load.push(open, &vehicles).await?];
        let rates = arm::rates(&mut arms, load.subscribers, settings).await?;
        self.figures.insert(load.auth_figure, rates[0].per_second / rates[1].per_second);
        self.cases.push(Case { name: load.name, arms: rates });
        arms.iter().for_each(|arm| self.count_lost(arm.as_ref()));
        Ok(())
    }

    async fn compare(&mut self, site: &Site, load: &Load, settings: &Settings) -> Result<()> {
        let (vehicles, count) = (Arc::new(Vehicles::of_size(load.bytes)), load.subscribers);
        let mut arms = vec![load.push(site, &vehicles).await?];
        for (peer, _) in load.peers {
            arms.push(match peer {
                Peer::JetStream(acks) => Box::new(JetStream::open(site, vehicles.clone(), count, *acks).await?),
                Peer::BareLoop => Box::new(BareLoop::open(vehicles.clone(), count).await?),
            });
        }
        let rates = arm::rates(&mut arms, count, settings).await?;
        for ((_, figure), peer) in load.peers.iter().zip(&rates[1..]) {
            self.figures.insert(figure, rates[0].per_second / peer.per_second);
        }
        self.cases.push(Case { name: load.name, arms: rates });
        if load.case == "100" {
            let times = arm::latencies(&mut arms[..2], if settings.quick { 150 } else { 1_000 }).await?;
            self.figures.insert("latency_vs_jetstream", times[0] / times[1]);
            self.latency_ms = Some([times[0], times[1]]);
        }
        arms.iter().for_each(|arm| self.count_lost(arm.as_ref()));
        Ok(())
    }

    async fn weigh(&mut self, site: &Site) -> Result<()> {
        let (subscribers, connections) = CROWD;
        let mut push = Push::to_sdk(site, Arc::new(Vehicles::of_size(1 << 10)), subscribers, connections).await?;
        for count in [1, CROWD_MESSAGES] {
            arm::time(&mut push, count).await?;
        }
        self.figures.extend(site.peak_memory().map(|kb| ("kb_per_subscriber", kb as f64 / subscribers as f64)));
        self.count_lost(&push);
        Ok(())
    }

    fn count_lost(&mut self, arm: &dyn Arm) {
        *self.figures.entry("lost").or_default() += arm.tally().lost() as f64;
        *self.figures.entry("repeated").or_default() += arm.tally().repeated() as f64;
    }
}

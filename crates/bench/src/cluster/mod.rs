//! Three NATS servers and three nodes: how long a kill stops deliveries, and fan-out with three copies of everything.

mod failover;
mod machines;

use crate::fanout::{self, Case};
use crate::site::{Machine, require_connections};
use crate::{Progress, median};
use anyhow::Result;
use failover::Feed;
use machines::Machines;
use serde::Serialize;
use std::collections::BTreeMap;

/// Those of the subscribers in the three arms of fan-out.
const CONNECTIONS: usize = 300;

/// All that was measured.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The headline numbers, by name. Times are medians.
    pub figures: BTreeMap<&'static str, f64>,
    /// Each kill.
    pub kills: Vec<Kill>,
    /// The rates behind the ratios of fan-out.
    pub cases: Vec<Case>,
    /// Where.
    pub machine: Machine,
}

/// A `kill -9` of the node that was delivering a topic.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Kill {
    /// The seconds until deliveries were steady again.
    pub resume_s: f64,
    /// If the NATS server that led the topic's log was killed too, the seconds until a bare stream that it also led took
    /// a message again.
    pub election_s: Option<f64>,
}

/// Runs the benchmark. This program must be `soapbox`, which is started again as each node.
pub async fn run(quick: bool, progress: Progress<'_>) -> Result<Report> {
    require_connections(CONNECTIONS)?;
    progress("fan-out at three replicas");
    let machines = Machines::start().await?;
    let fanout::Report { mut figures, cases, machine, .. } = fanout::run_on(&machines.nodes[0], quick).await?;
    // A server that comes back would spend the trials on catching up with those streams.
    drop(machines);

    let mut machines = Machines::start().await?;
    let (feed, mut kills) = (Feed::start(&machines).await?, Vec::new());
    for with_server in [false, true].repeat(if quick { 1 } else { 7 }) {
        progress(if with_server { "the loss of a node and a NATS server" } else { "the loss of a node" });
        kills.push(feed.kill(&mut machines, with_server).await?);
    }
    *figures.entry("lost").or_default() += feed.finish().await? as f64;

    let both = || kills.iter().filter_map(|kill| Some((kill.resume_s, kill.election_s?)));
    figures.extend([
        ("resume_node_s", median(kills.iter().filter(|kill| kill.election_s.is_none()).map(|kill| kill.resume_s))),
        ("resume_s", median(both().map(|(resume, _)| resume))),
        ("election_s", median(both().map(|(_, election)| election))),
        ("resume_after_election_s", median(both().map(|(resume, election)| resume - election))),
    ]);
    Ok(Report { figures, kills, cases, machine })
}

//! Polling, pull, push and hybrid, over NATS and over SOAP: the experiment of Numnonda and Poonsuph.
//!
//! Each publisher sends one message, and the time runs from the broker's first receipt to the last acknowledgement, by
//! the broker's own clock. `docs/performance.md` has the method in full.

mod arm;
mod borrowed_nats;
mod chart;
mod desk;
mod feed;
mod ledger;
mod limits;
mod model;
mod network;
mod over_nats;
mod over_soap;
mod page;
mod polling;
mod report;
mod settings;
mod summary;
mod topic;

pub use feed::Feed;
pub use model::Model;
pub use report::{Measurement, Report};
pub use settings::{Architecture, Factor, Load, Scenario, Settings, Transport};
pub use summary::Table;

use crate::Progress;
use crate::site::{Site, require_connections};
use anyhow::{Context, Result, anyhow};
use arm::{Arm, Stage};
use borrowed_nats::BorrowedNats;
use futures_util::future::try_join_all;
use soapbox_platform::HttpClient;

/// Runs the experiment, unless `stop` comes first. This program must be `soapbox`, which is started again as the node.
pub async fn run(
    settings: &Settings,
    feed: &mut Feed,
    progress: Progress<'_>,
    stop: impl Future<Output = ()>,
) -> Result<Report> {
    require_connections(settings.sockets())?;
    let (mut borrowed, mut site) = (None, None);
    let work = async {
        if let Some(url) = &settings.nats_url {
            borrowed = Some(BorrowedNats::inspect(url, settings).await?);
        }
        let site = site.insert(Site::start(settings.nats_url.as_deref()).await?);
        measure_all(site, settings, feed, progress).await
    };
    let report = tokio::select! {
        report = work => report,
        () = stop => Err(anyhow!("the benchmark was stopped")),
    };
    // The node goes first, or it would write again what is being removed.
    let stopped = async { Some(site?.stop().await) }.await;
    let cleared = async { Some(borrowed?.give_back().await) }.await;
    match (report, cleared.transpose().and(stopped.transpose())) {
        (Err(cause), Err(mess)) => Err(anyhow!("{cause:#}; and {mess:#}")),
        (report, tidied) => tidied.and(report),
    }
}

async fn measure_all(site: &Site, settings: &Settings, feed: &mut Feed, progress: Progress<'_>) -> Result<Report> {
    // With room for an envelope.
    let http = HttpClient::new()?.with_reply_limit(2 * limits::MESSAGE_BYTES);
    let steps = settings.scenarios.iter().flat_map(|it| it.loads.iter().map(|load| (it.factor, *load)));
    let (steps, mut measurements): (Vec<_>, _) = (steps.collect(), Vec::new());
    for (index, (factor, load)) in steps.iter().enumerate() {
        progress(&format!("{} of {}: {load}", index + 1, steps.len()));
        let stage = Stage { site, settings, http: &http, load: *load };
        measurements.extend(measure(stage, *factor, feed).await.with_context(|| format!("with {load}"))?);
    }
    Ok(Report::new(settings, feed, measurements, site.machine()))
}

/// The arms take turns, in an order that is shuffled each time, so that none always runs in another's wake.
async fn measure(stage: Stage<'_>, factor: Factor, feed: &mut Feed) -> Result<Vec<Measurement>> {
    let Stage { settings, load, .. } = stage;
    let kinds = settings.transports.iter().flat_map(|transport| Architecture::ALL.map(|it| (*transport, it)));
    let open = kinds.map(|(transport, architecture)| Arm::open(stage, feed, transport, architecture));
    let mut arms = try_join_all(open).await?;
    let (mut order, mut random) = (Vec::from_iter(0..arms.len()), fastrand::Rng::with_seed(load.deliveries() as u64));
    for round in 1..=settings.warm_ups + settings.repetitions {
        let messages = feed.messages(load, round as u64)?;
        random.shuffle(&mut order);
        for index in &order {
            arms[*index].take_turn(&messages, round > settings.warm_ups).await?;
        }
    }
    try_join_all(arms.into_iter().map(|arm| arm.close(factor))).await
}

//! One architecture over one transport, at one load.

use super::desk::{Desk, Work};
use super::feed::{Feed, Messages};
use super::ledger::Ledger;
use super::network::Network;
use super::polling::Polling;
use super::topic::Topic;
use super::{Architecture, Factor, Load, Measurement, Settings, Transport, over_nats, over_soap};
use crate::site::Site;
use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::future::{BoxFuture, try_join_all};
use soapbox_platform::HttpClient;
use std::{sync::Arc, time::Duration};

/// What all the arms at one load share.
#[derive(Clone, Copy)]
pub(super) struct Stage<'a> {
    pub(super) site: &'a Site,
    pub(super) settings: &'a Settings,
    /// The client that the broker calls subscribers with.
    pub(super) http: &'a HttpClient,
    pub(super) load: Load,
}

pub(super) trait Publisher: Send + Sync {
    /// Does what a provider does when it has a new message.
    fn publish(&self, number: u64, body: Bytes) -> BoxFuture<'_, Result<()>>;

    /// All that it has done so far.
    fn work(&self) -> Work;
}

/// How subscribers learn of a message.
pub(super) enum Route {
    Broker(Box<Topic>),
    Polls(Polling),
}

/// The parties of an arm, which a transport sets up.
pub(super) struct Parties {
    pub(super) publishers: Vec<Box<dyn Publisher>>,
    pub(super) ledger: Arc<Ledger>,
    pub(super) network: Network,
}

pub(super) struct Arm<'a> {
    stage: Stage<'a>,
    transport: Transport,
    architecture: Architecture,
    parties: Parties,
    route: Route,
    times: Vec<Duration>,
    /// The providers' work before the first round that counts.
    warm_up: Work,
}

impl<'a> Arm<'a> {
    pub(super) async fn open(
        stage: Stage<'a>,
        feed: &Feed,
        transport: Transport,
        architecture: Architecture,
    ) -> Result<Self> {
        let (ledger, network) = (Ledger::new(stage.load), Network::new(stage.settings));
        let mut parties = Parties { publishers: Vec::new(), ledger, network };
        let route = match transport {
            Transport::Nats => over_nats::open(stage, feed, architecture, &mut parties).await,
            Transport::Soap => over_soap::open(stage, feed, architecture, &mut parties).await,
        };
        let route =
            route.with_context(|| format!("cannot set up {} over {}", architecture.name(), transport.name()))?;
        Ok(Self { stage, transport, architecture, parties, route, times: Vec::new(), warm_up: Work::default() })
    }

    /// Has every publisher send one message, all at once, and waits until all is delivered.
    pub(super) async fn take_turn(&mut self, messages: &Messages, counts: bool) -> Result<()> {
        if counts && self.times.is_empty() {
            self.warm_up = self.work();
        }
        let Parties { publishers, ledger, network } = &mut self.parties;
        let (number, bodies) = (messages.number, messages.over(self.transport));
        ledger.begin(number, bodies);
        let publish = async {
            let calls = publishers.iter().zip(bodies).map(|(publisher, body)| publisher.publish(number, body.clone()));
            try_join_all(calls).await.map(drop)
        };
        let round = async {
            match &mut self.route {
                Route::Polls(polling) => polling.time_round(number, ledger, publish).await,
                Route::Broker(topic) => {
                    publish.await?;
                    topic.time_round(bodies.len(), ledger, self.stage.settings.link_delay).await
                }
            }
        };
        let time = tokio::select! {
            time = round => time,
            cause = network.failure() => Err(cause),
        };
        let time =
            time.with_context(|| format!("{} over {} failed", self.architecture.name(), self.transport.name()))?;
        self.times.extend(counts.then_some(time));
        Ok(())
    }

    pub(super) async fn close(self, factor: Factor) -> Result<Measurement> {
        let (work, before, load) = (self.work(), self.warm_up, self.stage.load);
        let per_message = |count: u64| count as f64 / (self.times.len() * load.publishers) as f64;
        let measurement = Measurement {
            provider_calls: per_message(work.calls - before.calls),
            provider_bytes: per_message(work.bytes - before.bytes),
            wasted_polls: per_message(work.wasted - before.wasted),
            lost: self.parties.ledger.lost(),
            ..Measurement::of_times(factor, self.transport, self.architecture, load, &self.times)
        };
        drop(self.parties);
        if let Route::Broker(topic) = self.route {
            topic.remove().await?;
        }
        Ok(measurement)
    }

    fn work(&self) -> Work {
        self.parties.publishers.iter().map(|publisher| publisher.work()).sum()
    }
}

/// A provider that is polled tells nobody.
impl Publisher for Arc<Desk> {
    fn publish(&self, number: u64, body: Bytes) -> BoxFuture<'_, Result<()>> {
        self.put(number, body);
        Box::pin(std::future::ready(Ok(())))
    }

    fn work(&self) -> Work {
        Desk::work(self)
    }
}

//! The peers of one run, each with a connection of its own.

use super::corpus::Corpus;
use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use soapbox_protocol::Name;
use soapbox_registry::search::{self, Load, Peer, Rolls, Running, Setting};
use std::collections::{BTreeSet, HashSet};
use std::{ops::Range, sync::Arc};

/// The descriptions that are on their way at once, so that peers decide on knowledge that is a little out of date.
const IN_FLIGHT: usize = 16;
/// The same, where peers decide on no knowledge and only the time that it takes is at stake.
const IN_FLIGHT_BLIND: usize = 512;

pub(super) struct Network {
    setting: Setting,
    live: Vec<(Running, async_nats::Client)>,
    /// What the silent had been sent.
    silent: Vec<Load>,
    catalog: Arc<search::Corpus>,
}

impl Network {
    /// The peers of every run with one `seed` have the same names, so they can take over the roll of the run before.
    pub(super) async fn start(url: &str, rolls: &Rolls, setting: Setting, peers: usize, seed: u64) -> Result<Self> {
        let catalog = Arc::<search::Corpus>::default();
        let (mut live, mut rng) = (Vec::new(), fastrand::Rng::with_seed(seed));
        for _ in 0..peers {
            let nats = async_nats::connect(url).await?;
            live.push((Peer::start(rng.u64(..), setting, nats.clone(), rolls.clone(), catalog.clone()).await?, nats));
        }
        for (running, _) in &live {
            running.peer.read_roll().await?;
        }
        Ok(Self { setting, live, silent: Vec::new(), catalog })
    }

    fn peers(&self) -> impl Iterator<Item = &Peer> {
        self.live.iter().map(|(running, _)| &*running.peer)
    }

    fn in_turn(&self, number: usize) -> &Peer {
        &self.live[number % self.live.len()].0.peer
    }

    pub(super) async fn publish(&self, corpus: &Corpus, numbers: Range<usize>) -> Result<()> {
        let publish = |number: usize| async move {
            let (name, terms): (Name, _) = (number.to_string().parse()?, corpus.descriptions[number].clone());
            if self.setting != Setting::Exact {
                return Ok(self.in_turn(number).insert(name, terms).await?);
            }
            self.catalog.add(name.clone(), terms);
            // If its home has fallen silent, it waits in the catalog for the refill.
            if let Some(home) = self.peers().find(|peer| peer.is_home_of(&name)) {
                home.publish().await?;
            }
            anyhow::Ok(())
        };
        let in_flight = if self.setting.is_blind() { IN_FLIGHT_BLIND } else { IN_FLIGHT };
        stream::iter(numbers).map(publish).buffer_unordered(in_flight).try_collect().await
    }

    /// Closes the connections of `count` peers, as a crash does. The others are not told.
    pub(super) async fn silence(&mut self, count: usize) -> Result<()> {
        for (running, nats) in self.live.split_off(self.live.len() - count) {
            self.silent.push(running.peer.load());
            drop(running);
            nats.drain().await?;
        }
        Ok(())
    }

    /// Does what nodes do by themselves: each reads the roll and publishes what is left, until all are at one fill.
    pub(super) async fn settle(&self) -> Result<()> {
        if self.setting != Setting::Exact {
            return Ok(());
        }
        loop {
            let settle = |at| async move {
                self.in_turn(at).read_roll().await?;
                self.in_turn(at).publish().await
            };
            let fills = stream::iter(0..self.live.len()).map(settle).buffer_unordered(IN_FLIGHT);
            if fills.try_collect::<HashSet<_>>().await?.len() == 1 {
                return Ok(());
            }
        }
    }

    /// The numbers of the descriptions that are found, when the peer whose turn it is asks.
    pub(super) async fn search(&self, turn: usize, words: &[String], limit: usize) -> Result<BTreeSet<usize>> {
        let hits = self.in_turn(turn).search(words, limit).await?;
        ensure!(hits.len() <= limit, "{words:?} got {} hits, and {limit} were asked for", hits.len());
        hits.iter().map(|name| Ok(name.parse()?)).collect()
    }

    pub(super) fn loads(&self) -> impl Iterator<Item = Load> {
        self.peers().map(Peer::load).chain(self.silent.iter().copied())
    }

    pub(super) async fn stop(mut self) -> Result<()> {
        self.silence(self.live.len()).await
    }
}

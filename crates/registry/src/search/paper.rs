//! The paper's insertion, for comparison. It never removes a description, and never refills a bin.

use super::bins::Answer;
use super::corpus;
use super::description::Description;
use super::messages::{Reply, Request, Setback};
use super::peer::Peer;
use super::query::Query;
use super::ranking::{Candidate, Frequencies};
use super::ring::PeerId;
use super::roll::Roll;
use super::walk::InsertionWalk;
use soapbox_protocol::{Error, Name};
use std::borrow::Cow;
use std::sync::Arc;

/// What a peer of a blind setting holds. It needs no frequencies, and to index so many copies would take minutes.
#[derive(Default)]
pub(super) struct Pile(pub Vec<Description>);

impl Pile {
    pub(super) fn search(&self, query: &Query) -> Answer {
        let candidates = self.0.iter().filter_map(|description| Candidate::of(description, query)).take(query.limit);
        let frequencies = Frequencies { descriptions: self.0.len(), words: vec![0; query.words.len()] };
        Answer { candidates: candidates.collect(), frequencies, complete: false }
    }
}

impl Peer {
    /// Walks a description from here to the peers that one of the paper's settings chooses.
    pub async fn insert(&self, name: Name, terms: Arc<Vec<String>>) -> Result<(), Error> {
        let description = &Description::new(corpus::in_default_group(name), &*terms);
        let mut routed_by = self.roll();
        let mut walk =
            InsertionWalk::new(self.setting, &description.terms, &routed_by.peers, corpus::key(&description.id));
        if !self.setting.is_blind() {
            let state = self.state.lock();
            walk.prune(|term| state.bins.frequency(term), self.setting.f_max());
        }
        while walk.next_peer().is_some() {
            let (before, old) = (&walk, &routed_by);
            let hop = |roll: Arc<Roll>| async move {
                let mut walk = before.clone();
                if !Arc::ptr_eq(&roll, old) {
                    walk.reroute(&roll.peers);
                }
                Ok((self.hop(roll.fill, description, walk).await?, roll))
            };
            (walk, routed_by) = self.persist(hop).await?;
        }
        Ok(())
    }

    async fn hop(
        &self,
        fill: u64,
        description: &Description,
        mut walk: InsertionWalk,
    ) -> Result<InsertionWalk, Setback> {
        let Some(peer) = walk.next_peer() else { return Ok(walk) };
        walk.visited(peer);
        let request = Request::Hop(Cow::Borrowed(description), (!self.setting.is_blind()).then(|| walk.clone()));
        match self.ask(peer, fill, request).await? {
            Reply::Walk(pruned) => Ok(pruned.unwrap_or(walk)),
            _ => Err(Setback::Behind),
        }
    }

    /// As a hash table's routing does: the terms of `silent` go to others from now on, and what they held is lost.
    pub(super) fn route_around(&self, silent: &[PeerId]) {
        Arc::make_mut(&mut self.state.lock().roll).peers.0.retain(|peer| !silent.contains(peer));
    }
}

//! The exact insertion. Each description has a home, the peer of its name, which sends it to those that must hold it.

use super::bins::Popular;
use super::corpus::{self, Change};
use super::description::Description;
use super::messages::{Parcel, Reply, Request, Setback};
use super::peer::Peer;
use super::ring::{PeerId, Ring};
use super::roll::Roll;
use super::walk;
use crate::{catalog::Id, limits};
use futures_util::future::try_join_all;
use soapbox_protocol::{Error, Name};
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

/// What a home has sent in one fill.
#[derive(Default)]
pub(super) struct Sent {
    fill: u64,
    /// The position in the corpus up to which all has arrived.
    done: u64,
    /// For each description, the peers that may hold it.
    holders: HashMap<Id, Vec<PeerId>>,
}

/// A service's new description, or none if it has gone.
pub(super) type Revised = (Id, Option<Description>);

impl Sent {
    /// The parcels that bring the bins up to date with `revised`.
    ///
    /// A holder stays one until the service goes. If a description moved, a search that asked its new holder just
    /// before and its old one just after would miss it.
    pub(super) fn parcels<'a>(
        &mut self,
        revised: &'a [Revised],
        popular: &Popular,
        ring: &Ring,
        home: PeerId,
    ) -> BTreeMap<PeerId, Parcel<'a>> {
        let mut parcels = BTreeMap::<_, Parcel<'_>>::new();
        for (id, description) in revised {
            let holders = self.holders.entry(id.clone()).or_default();
            let Some(description) = description else {
                holders.iter().for_each(|&peer| parcels.entry(peer).or_default().remove.push(id.clone()));
                continue;
            };
            for (peer, terms) in walk::holders(&description.terms, |term| popular.contains(term), ring, home) {
                parcels.entry(peer).or_default().terms.extend(terms);
                holders.extend((!holders.contains(&peer)).then_some(peer));
            }
            holders.iter().for_each(|&peer| parcels.entry(peer).or_default().put.push(Cow::Borrowed(description)));
        }
        parcels.values_mut().for_each(|parcel| parcel.news = popular.news().to_vec());
        parcels
    }

    /// Every one of the parcels for `revised` has been applied. Until then, a removal may have to be sent again.
    pub(super) fn arrived(&mut self, revised: &[Revised]) {
        for (id, _) in revised.iter().filter(|(_, description)| description.is_none()) {
            self.holders.remove(id);
        }
    }
}

impl Peer {
    /// Whether it is the home of the description `name`, as far as it knows.
    pub fn is_home_of(&self, name: &Name) -> bool {
        self.roll().peers.owns(self.id, corpus::key(&corpus::in_default_group(name.clone())))
    }

    /// Sends out the changes in the corpus that it is home to, and gives back the fill in which they have arrived.
    pub async fn publish(&self) -> Result<u64, Error> {
        let end = self.corpus.end();
        self.persist(|roll| async move { self.publish_up_to(end, &roll).await.map(|()| roll.fill) }).await
    }

    async fn publish_up_to(&self, end: u64, roll: &Roll) -> Result<(), Setback> {
        let mut sent = self.sent.lock().await;
        if roll.fill != self.roll().fill {
            return Err(Setback::Behind);
        }
        if sent.fill != roll.fill {
            *sent = Sent { fill: roll.fill, ..Sent::default() };
        }
        while sent.done < end {
            let is_own = |key| roll.peers.owns(self.id, key);
            let (changes, reached) = self.corpus.after(sent.done, limits::PARCEL_DESCRIPTIONS, is_own);
            let revise = |Change { id, text, .. }| (id.clone(), text.map(|text| Description::new(id, &*text)));
            let is_news = |change: &Change| change.text.is_some() || sent.holders.contains_key(&change.id);
            let revised: Vec<Revised> = changes.into_iter().filter(is_news).map(revise).collect();
            let parcels = {
                let state = self.state.lock();
                // What is popular in one fill may be rare in the next.
                if state.roll.fill != roll.fill {
                    return Err(Setback::Behind);
                }
                sent.parcels(&revised, &state.bins.popular, &roll.peers, self.id)
            };
            let asks = parcels.into_iter().map(|(peer, parcel)| self.ask(peer, roll.fill, Request::Store(parcel)));
            let asks: Vec<_> = asks.collect();
            let replies = try_join_all(asks).await?;
            sent.arrived(&revised);
            sent.done = reached;

            let mut state = self.state.lock();
            for reply in replies {
                match reply {
                    Reply::Stored { news } if state.roll.fill == roll.fill => state.bins.popular.learn(&news),
                    _ => return Err(Setback::Behind),
                }
            }
        }
        Ok(())
    }
}

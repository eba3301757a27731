//! Where a description goes and whom a query asks. Nothing here sends or waits.

use super::bins::{Answer, Bins};
use super::description::Term;
use super::query::Query;
use super::ranking::{Candidate, Frequencies};
use super::ring::{PeerId, Ring, weight};
use crate::{catalog::Id, limits};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap, VecDeque};

/// A way to choose the terms whose peers hold a description. Nodes use `Exact`, and the rest are the paper's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    /// Every term.
    All,
    /// The rarity walk, with an `f_max` of 20.
    RarestHigh,
    /// The rarity walk, with an `f_max` of 3.
    RarestLow,
    /// Ten terms, taken at random.
    Random,
    /// Every term that its own peer has not declared popular.
    Exact,
}

impl Setting {
    /// Whether it chooses terms without knowing how frequent they are.
    pub fn is_blind(self) -> bool {
        matches!(self, Self::All | Self::Random)
    }

    /// The frequency above which a term is popular.
    pub(super) fn f_max(self) -> usize {
        match self {
            Self::RarestHigh => 20,
            Self::RarestLow => 3,
            Self::Exact => limits::RARE_TERM_DESCRIPTIONS,
            Self::All | Self::Random => usize::MAX,
        }
    }
}

/// The exact insertion: the peer of each term that is not popular, with those terms. If no keeper is among them,
/// one is added: `home`, if that is one.
pub(super) fn holders(
    terms: &[Term],
    is_popular: impl Fn(Term) -> bool,
    ring: &Ring,
    home: PeerId,
) -> BTreeMap<PeerId, Vec<Term>> {
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    for &term in terms.iter().filter(|&&term| !is_popular(term)) {
        holders.entry(ring.owner(term)).or_default().push(term);
    }
    let keepers = ring.keepers();
    if !keepers.iter().any(|keeper| holders.contains_key(keeper)) {
        let keeper = keepers.iter().copied().max_by_key(|&keeper| (keeper == home, weight(keeper, home)));
        holders.insert(keeper.unwrap_or(home), Vec::new());
    }
    holders
}

/// The paper's insertion: the terms that have not been used yet, each with its peer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct InsertionWalk(Vec<(Term, PeerId)>);

impl InsertionWalk {
    /// `seed` shuffles the terms, which breaks ties between equally rare ones.
    pub(super) fn new(setting: Setting, terms: &[Term], ring: &Ring, seed: u64) -> Self {
        const RANDOM_TERMS: usize = 10;
        let mut terms = terms.to_vec();
        terms.sort_unstable_by_key(|&term| weight(seed, term));
        if setting == Setting::Random {
            terms.truncate(RANDOM_TERMS);
        }
        Self(terms.into_iter().map(|term| (term, ring.owner(term))).collect())
    }

    /// What a peer does before the description travels on: it passes over the terms that are popular there, and puts
    /// the rarest first.
    pub(super) fn prune(&mut self, frequency: impl Fn(Term) -> usize, f_max: usize) {
        let mut rarest = (usize::MAX, 0);
        let mut kept = 0;
        self.0.retain(|&(term, _)| {
            let count = frequency(term);
            if count <= f_max {
                rarest = rarest.min((count, kept));
                kept += 1;
            }
            count <= f_max
        });
        if !self.0.is_empty() {
            self.0.swap(0, rarest.1);
        }
    }

    /// The next peer to hold the description.
    pub(super) fn next_peer(&self) -> Option<PeerId> {
        self.0.first().map(|&(_, peer)| peer)
    }

    /// `peer` holds it, for all of its terms at once.
    pub(super) fn visited(&mut self, peer: PeerId) {
        self.0.retain(|&(_, other)| other != peer);
    }

    /// Gives the terms to their peers in `ring`, after one has fallen silent.
    pub(super) fn reroute(&mut self, ring: &Ring) {
        self.0.iter_mut().for_each(|(term, peer)| *peer = ring.owner(*term));
    }
}

/// A query on its way: first to the peers of its terms, rarest first, and then, if it is exact, to the keepers.
pub(super) struct QueryWalk {
    own_peers: VecDeque<PeerId>,
    others: Vec<PeerId>,
    asked: usize,
    limit: usize,
    is_exact: bool,
    is_complete: bool,
    found: HashMap<Id, Candidate>,
    frequencies: Frequencies,
}

impl QueryWalk {
    /// `bins` are the asker's own, which hint at what is rare.
    pub(super) fn new(setting: Setting, query: &Query, ring: &Ring, bins: &Bins) -> Self {
        let mut terms: Vec<_> = query.terms().collect();
        terms.sort_by_cached_key(|&term| (bins.popular.contains(term), bins.frequency(term)));
        let mut own_peers = VecDeque::new();
        for peer in terms.iter().map(|&term| ring.owner(term)) {
            if !own_peers.contains(&peer) {
                own_peers.push_back(peer);
            }
        }
        let is_exact = setting == Setting::Exact;
        let mut others: Vec<_> =
            ring.keepers().iter().copied().filter(|peer| is_exact && !own_peers.contains(peer)).collect();
        // An order of the query's own, so that no peer is always the first to be asked.
        let seed = terms.iter().fold(0, |seed, &term| weight(seed, term));
        others.sort_unstable_by_key(|&peer| weight(peer, seed));
        let (found, frequencies) = Default::default();
        Self { own_peers, others, asked: 0, limit: query.limit, is_exact, is_complete: false, found, frequencies }
    }

    /// The peers to ask next, all at once. There are none when the walk is over.
    pub(super) fn next_wave(&mut self) -> Vec<PeerId> {
        if self.is_complete || self.found.len() >= self.limit {
            return Vec::new();
        }
        let wave = match self.own_peers.pop_front() {
            Some(peer) => vec![peer],
            None => {
                let size = self.asked.div_ceil(limits::WIDENING_DIVISOR);
                self.others.split_off(self.others.len().saturating_sub(size))
            }
        };
        self.asked += wave.len();
        wave
    }

    pub(super) fn hear(&mut self, answer: Answer) {
        self.is_complete |= self.is_exact && answer.complete;
        self.frequencies.add(&answer.frequencies);
        self.found.extend(answer.candidates.into_iter().map(|candidate| (candidate.id.clone(), candidate)));
    }

    /// The hits, best first, each with its relevance.
    pub(super) fn finish(self) -> Vec<(f64, Candidate)> {
        self.frequencies.rank(self.found.into_values(), self.limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rarity_walk_passes_over_popular_terms_and_takes_the_rarest_next() {
        let mut walk = InsertionWalk(vec![(50, 1), (3, 2), (4, 3), (1, 4), (2, 4)]);
        let mut route = Vec::new();
        // Each term is as frequent as its number says.
        walk.prune(|term| term as usize, 3);
        while let Some(peer) = walk.next_peer() {
            route.push(peer);
            walk.visited(peer);
            walk.prune(|term| term as usize, 3);
        }
        assert_eq!(route, [4, 2]);
    }

    #[test]
    fn random_takes_ten_terms_and_all_takes_all() {
        let (terms, ring) = (Vec::from_iter(0..30), Ring(vec![1, 2]));
        assert_eq!(
            [Setting::Random, Setting::All].map(|it| InsertionWalk::new(it, &terms, &ring, 7).0.len()),
            [10, 30]
        );
    }

    #[test]
    fn a_description_of_popular_terms_stays_at_home() {
        let ring = Ring(Vec::from_iter(1..=9));
        assert_eq!(holders(&[10, 20], |_| true, &ring, 4), [(4, vec![])].into());
        assert_eq!(holders(&[10, 20], |term| term == 10, &ring, 4), [(ring.owner(20), vec![20])].into());
    }
}

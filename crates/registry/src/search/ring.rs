//! Which peer a term belongs to. Rendezvous hashing takes the place of the paper's distributed hash table.

use crate::limits;
use serde::{Deserialize, Serialize};

/// One run of one node.
pub(super) type PeerId = u64;

/// The live peers. One that comes or goes moves no key but its own.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Ring(pub Vec<PeerId>);

impl Ring {
    /// The peer of `key`. Nobody routes by a ring that they are not in, so it is never empty.
    pub(super) fn owner(&self, key: u64) -> PeerId {
        self.0.iter().copied().max_by_key(|&peer| weight(peer, key)).unwrap_or_default()
    }

    /// The peers that hold every description between them, so that no query has to ask more. In a small ring, all.
    pub(super) fn keepers(&self) -> &[PeerId] {
        &self.0[..self.0.len().min(limits::KEEPERS)]
    }

    /// Whether `key` belongs to `peer`, which mostly shows after a few others.
    pub(super) fn owns(&self, peer: PeerId, key: u64) -> bool {
        let own = weight(peer, key);
        self.0.iter().all(|&other| weight(other, key) <= own)
    }
}

/// SplitMix64's finaliser. It is one-to-one, so two peers never tie.
pub(super) fn weight(peer: u64, key: u64) -> u64 {
    let mut mixed = peer ^ key;
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::description::hash;

    #[test]
    fn keys_spread_evenly_and_only_those_of_a_lost_peer_move() {
        let (five, four) = (Ring(vec![1, 2, 3, 4, 5]), Ring(vec![1, 2, 3, 4]));
        let mut counts = [0; 5];
        for key in (0..5_000).map(|n| hash(&n.to_string())) {
            let owner = five.owner(key);
            counts[owner as usize - 1] += 1;
            assert!(owner == 5 || four.owner(key) == owner);
            assert!(five.0.iter().all(|&peer| five.owns(peer, key) == (peer == owner)));
        }
        assert!(counts.iter().all(|count| (900..1_100).contains(count)), "{counts:?}");
    }
}

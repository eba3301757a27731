//! The sites that one site has heard, and how far it has read the feed of each. The time is passed in.

use super::ledger::Edits;
use super::tree::{Shape, Tree};
use crate::limits;
use serde::{Deserialize, Serialize};
use soapbox_protocol::{Name, registry::Subgroup};
use std::collections::BTreeMap;
use std::time::Instant;

/// One spell of a site on the link, within which its feed's positions and its messages' counters hold.
pub(super) type SessionId = u64;

/// A member of a group. The number tells apart two that have taken one name at the same time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Site {
    pub(crate) name: Name,
    pub(crate) number: u64,
}

/// What a site says of itself: to all each second, and to its edges at each change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Beacon {
    pub(super) site: Site,
    /// The end of its feed.
    pub(super) head: u64,
    pub(super) edits: Edits,
    /// Its checkpoints in its edges' feeds.
    pub(super) read: Vec<(SessionId, u64)>,
    pub(super) leaving: bool,
}

struct Peer {
    session: SessionId,
    beacon: Beacon,
    /// That of the message which brought the beacon.
    counter: u64,
    /// `None` once it has said goodbye.
    heard: Option<Instant>,
    checkpoint: u64,
}

pub(super) struct Roll {
    me: Site,
    shape: Shape,
    peers: BTreeMap<Site, Peer>,
}

impl Roll {
    pub(super) fn new(me: Site, shape: Shape) -> Self {
        Self { me, shape, peers: BTreeMap::new() }
    }

    /// Notes a beacon, and says whether its session is new.
    pub(super) fn hear(&mut self, session: SessionId, counter: u64, beacon: Beacon, now: Instant) -> bool {
        match self.peers.get_mut(&beacon.site) {
            _ if beacon.site == self.me => {}
            Some(peer) if peer.session == session && peer.counter > counter => {}
            Some(peer) if peer.session == session => {
                (peer.beacon, peer.counter, peer.heard) = (beacon, counter, Some(now))
            }
            _ => {
                let peer = Peer { session, beacon, counter, heard: Some(now), checkpoint: 0 };
                self.peers.insert(peer.beacon.site.clone(), peer);
                return true;
            }
        }
        false
    }

    pub(super) fn hear_goodbye(&mut self, session: SessionId) {
        if let Some(peer) = self.peer(session) {
            (peer.heard, peer.counter) = (None, u64::MAX);
        }
    }

    /// We have all of that session's feed up to `checkpoint`.
    pub(super) fn advance(&mut self, session: SessionId, checkpoint: u64) {
        if let Some(peer) = self.peer(session) {
            peer.checkpoint = checkpoint;
        }
    }

    fn peer(&mut self, session: SessionId) -> Option<&mut Peer> {
        self.peers.values_mut().find(|peer| peer.session == session)
    }

    fn others(&self, now: Instant) -> impl Iterator<Item = &Peer> {
        self.peers
            .values()
            .filter(move |peer| peer.heard.is_some_and(|at| now.duration_since(at) < limits::SITE_SILENCE))
    }

    /// The live sites in order, with this one.
    pub(super) fn live(&self, now: Instant) -> Vec<&Site> {
        let mut live = Vec::from_iter(self.others(now).map(|peer| &peer.beacon.site).chain([&self.me]));
        live.sort_unstable();
        live
    }

    fn adjacent(&self, now: Instant) -> impl Iterator<Item = &Peer> {
        let live = self.live(now);
        let edges = Tree::new(self.shape, live.len()).edges(live.partition_point(|site| **site < self.me));
        edges.into_iter().map(move |place| &self.peers[live[place]])
    }

    /// The sessions at the other ends of our edges, each with our checkpoint in its feed.
    pub(super) fn edges(&self, now: Instant) -> Vec<(SessionId, u64)> {
        self.adjacent(now).map(|peer| (peer.session, peer.checkpoint)).collect()
    }

    /// Those of them that have more in their feed.
    pub(super) fn unread(&self, now: Instant) -> Vec<(SessionId, u64)> {
        let ahead = self.adjacent(now).filter(|peer| peer.checkpoint < peer.beacon.head);
        ahead.map(|peer| (peer.session, peer.checkpoint)).collect()
    }

    /// Whether a site that is staying has read our session's feed up to `head`.
    pub(super) fn has_handed_over(&self, session: SessionId, head: u64, now: Instant) -> bool {
        let has_all = |beacon: &Beacon| beacon.read.iter().any(|&(whose, read)| whose == session && read >= head);
        self.others(now).any(|peer| !peer.beacon.leaving && has_all(&peer.beacon))
    }

    /// For each live site, how many writes it lacks that another has. `edits` are our own.
    pub(super) fn lag(&self, edits: &Edits, now: Instant) -> BTreeMap<Name, u64> {
        let others = self.others(now).map(|peer| (&peer.beacon.site.name, &peer.beacon.edits));
        let sites = Vec::from_iter(others.chain([(&self.me.name, edits)]));
        let mut most = BTreeMap::<&Name, u64>::new();
        for (writer, count) in sites.iter().flat_map(|(_, edits)| *edits) {
            most.entry(writer).and_modify(|most| *most = (*most).max(*count)).or_insert(*count);
        }
        let lag = |edits: &Edits| {
            let lacks = most.iter().map(|(writer, most)| most - edits.get(*writer).unwrap_or(&0));
            lacks.fold(0, u64::saturating_add)
        };
        sites.iter().map(|(site, edits)| (Name::clone(site), lag(edits))).collect()
    }

    pub(super) fn subgroups(&self, now: Instant) -> Vec<Subgroup> {
        let live = self.live(now);
        let (tree, name) = (Tree::new(self.shape, live.len()), |place: usize| live[place].name.clone());
        let subgroup =
            |it| Subgroup::new(name(it), tree.members(it).map(name).collect(), tree.neighbours(it).map(name).collect());
        tree.leaders().map(subgroup).collect()
    }
}

//! The exact walks against a scan, from a seed, with parcels and news of popular terms getting lost.

use super::bins::{Bins, Postings};
use super::corpus;
use super::description::Description;
use super::peer::store;
use super::publish::Sent;
use super::query::Query;
use super::ring::{PeerId, Ring};
use super::walk::{QueryWalk, Setting};
use crate::catalog::Id;
use fastrand::Rng;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) fn id(number: usize) -> Id {
    let group = if number % 7 == 6 { "partners" } else { "default" };
    Id { group: group.parse().unwrap(), name: format!("s{number}").parse().unwrap() }
}

struct World {
    rng: Rng,
    ring: Ring,
    peers: BTreeMap<PeerId, (Bins, Sent)>,
    truth: BTreeMap<Id, Vec<String>>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let ring = Ring((0..[1, 3, 80][seed as usize % 3]).map(|_| rng.u64(..)).collect());
        let empty = |&peer| (peer, (Bins::new(Arc::new(Postings::new())), Sent::default()));
        Self { rng, peers: ring.0.iter().map(empty).collect(), ring, truth: BTreeMap::new() }
    }

    /// The low numbers are popular.
    fn words(&mut self, most: usize) -> Vec<String> {
        (0..self.rng.usize(1..=most)).map(|_| (200_f64.powf(self.rng.f64()) as u32).to_string()).collect()
    }

    /// A round in which a parcel is lost is followed by another, by when the service may have changed again.
    fn change(&mut self, id: &Id) {
        let terms = (self.rng.u8(..5) > 0).then(|| self.words(8));
        if !self.publish(id, terms) {
            self.change(id);
        }
    }

    /// Whether every parcel arrived.
    fn publish(&mut self, id: &Id, terms: Option<Vec<String>>) -> bool {
        let revised = [(id.clone(), terms.as_ref().map(|terms| Description::new(id.clone(), terms)))];
        let home = self.ring.owner(corpus::key(id));
        let (bins, sent) = self.peers.get_mut(&home).unwrap();
        let parcels = sent.parcels(&revised, &bins.popular, &self.ring, home);
        let mut is_whole = true;
        for (peer, parcel) in parcels {
            if self.rng.u8(..20) == 0 {
                is_whole = false;
                continue;
            }
            let news = store(&mut self.peers.get_mut(&peer).unwrap().0, parcel);
            if self.rng.bool() {
                self.peers.get_mut(&home).unwrap().0.popular.learn(&news);
            }
        }
        if !is_whole {
            return false;
        }
        self.peers.get_mut(&home).unwrap().1.arrived(&revised);
        match terms {
            Some(terms) => self.truth.insert(id.clone(), terms),
            None => self.truth.remove(id),
        };
        true
    }

    /// The hits, and how many peers were asked.
    fn search(&mut self, query: &Query) -> (Vec<Id>, usize) {
        self.search_while(query, |_, _| {})
    }

    /// `meanwhile` follows each wave, and is told how many have been asked.
    fn search_while(&mut self, query: &Query, mut meanwhile: impl FnMut(&mut Self, usize)) -> (Vec<Id>, usize) {
        let asker = self.rng.choice(&self.ring.0).unwrap();
        let (mut walk, mut asked) = (QueryWalk::new(Setting::Exact, query, &self.ring, &self.peers[asker].0), 0);
        while let wave @ [_, ..] = &walk.next_wave()[..] {
            asked += wave.len();
            for peer in wave {
                walk.hear(self.peers[peer].0.search(query, |term| self.ring.owns(*peer, term)));
            }
            meanwhile(self, asked);
        }
        (walk.finish().into_iter().map(|(_, hit)| hit.id).collect(), asked)
    }
}

#[test]
fn every_hit_is_right_and_there_are_as_many_as_were_asked_for_or_exist() {
    let mut widened = 0;
    for seed in 0..6 {
        let mut world = World::new(seed);
        for step in 0..800 {
            let changed = id(world.rng.usize(..250));
            world.change(&changed);

            let (words, limit) = (world.words(3), world.rng.usize(1..60));
            let mut query = Query::parse(&words, limit).unwrap();
            query.groups = (step % 4 == 0).then(|| vec![id(6).group]);
            let (hits, asked) = world.search(&query);
            let fits = |id: &Id, terms: &[String]| {
                words.iter().all(|word| terms.contains(word)) && query.groups.iter().all(|it| it.contains(&id.group))
            };
            let relevant = world.truth.iter().filter(|(id, terms)| fits(id, terms)).count();
            assert!(hits.iter().all(|id| fits(id, &world.truth[id])), "seed {seed}, step {step}");
            assert_eq!(hits.len(), relevant.min(limit), "seed {seed}, step {step}");
            assert!(asked <= words.len() + crate::limits::KEEPERS, "seed {seed}, step {step}");
            widened += usize::from(asked > words.len());
        }
    }
    assert!(widened > 100, "only {widened} queries had to widen");
}

#[test]
fn a_service_that_registers_again_during_a_search_is_not_missed() {
    for seed in [2, 5, 8] {
        let mut world = World::new(seed);
        (0..600).for_each(|number| world.change(&id(number)));
        let word = "2".to_owned();
        let expected = Vec::from_iter(world.truth.clone().into_iter().filter(|(_, terms)| terms.contains(&word)));
        let (hits, _) = world.search_while(&Query::parse(&[word], 1_000).unwrap(), |world, asked| {
            for (id, terms) in expected.iter().filter(|_| asked > 10) {
                while !world.publish(id, Some(terms.clone())) {}
            }
        });
        assert_eq!(hits.len(), expected.len(), "seed {seed}");
    }
}

#[test]
fn a_rare_word_is_answered_in_one_message() {
    let mut world = World::new(2);
    (0..300).for_each(|number| world.change(&id(number)));
    for word in (150..250).map(|number| number.to_string()) {
        assert_eq!(world.search(&Query::parse(&[word], 25).unwrap()).1, 1);
    }
}

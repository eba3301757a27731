//! Discovery: a task's services by their scores.

pub(crate) mod scale;

use crate::{Unit, Units};
use soapbox_protocol::Name;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// The paper's feature configuration: a service's scores as a string of bits, four for each feature.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Configuration(u64);

impl Configuration {
    fn of(scores: &[u8]) -> Self {
        scores.iter().fold(Self(0), |earlier, &score| earlier.then(score))
    }

    fn then(self, score: u8) -> Self {
        Self(self.0 << 4 | u64::from(score))
    }

    fn scores(self, features: usize) -> impl Iterator<Item = u8> {
        (0..features).rev().map(move |at| (self.0 >> (4 * at) & 0xf) as u8)
    }

    fn total(self, features: usize) -> u8 {
        self.scores(features).sum()
    }

    /// How many points it is from what is wanted.
    fn distance(self, wanted: &[RangeInclusive<u8>]) -> u8 {
        self.scores(wanted.len()).zip(wanted).map(|(score, wanted)| score.abs_diff(nearest_in(wanted, score))).sum()
    }
}

pub(crate) fn nearest_in(wanted: &RangeInclusive<u8>, score: u8) -> u8 {
    score.clamp(*wanted.start(), *wanted.end())
}

/// One task's services, in a unit that maps each configuration to those that have it.
///
/// Scores are from 1 to 5, and are given for all of the task's features, in order.
pub struct Ranking(Arc<Unit<Configuration, BTreeSet<Name>>>);

impl Ranking {
    /// The ranking that is kept in the unit called `name`.
    pub fn in_unit(units: &Units, name: &str) -> Self {
        Self(units.of(name))
    }

    /// Adds a service.
    pub fn add(&self, scores: &[u8], service: Name) {
        self.0.upsert(Configuration::of(scores), |services| services.insert(service));
    }

    pub(crate) fn remove(&self, scores: &[u8], service: &Name) {
        self.0.retain_at(&Configuration::of(scores), |services| {
            services.remove(service);
            !services.is_empty()
        });
    }

    /// The best `limit` services that have the `wanted` scores and are admitted: by total score, and then by name.
    ///
    /// It looks up the configurations that would do, from the highest total down, so its work depends on the features
    /// and not on the number of services. Where there could be more of those than the unit holds, it reads the unit.
    pub fn best(&self, wanted: &[RangeInclusive<u8>], limit: usize, admit: impl Fn(&Name) -> bool) -> Vec<Name> {
        let (mut best, mut lookups_left) = (Vec::new(), self.0.len());
        let top: u8 = wanted.iter().map(RangeInclusive::end).sum();
        for total in (wanted.iter().map(RangeInclusive::start).sum()..=top).rev() {
            let mut equals = Vec::new();
            if best.len() == limit {
                break;
            }
            if !list_with_total(Configuration(0), wanted, total, &mut equals, lookups_left) {
                for equals in self.held(wanted, total).chunk_by(|one, next| one.0 == next.0) {
                    self.take_first(equals.iter().map(|(_, held)| held), limit, &admit, &mut best);
                }
                break;
            }
            lookups_left -= equals.len();
            self.take_first(&equals, limit, &admit, &mut best);
        }
        best
    }

    /// The admitted service whose scores are the fewest points from those wanted; of equals, the best.
    pub(crate) fn nearest(&self, wanted: &[RangeInclusive<u8>], admit: impl Fn(&Name) -> bool) -> Option<(u8, Name)> {
        let mut nearest = None;
        self.0.for_each(|held, services| {
            let rank = (held.distance(wanted), Reverse(held.total(wanted.len())));
            if nearest.as_ref().is_none_or(|(known, _)| rank <= *known) {
                let first = services.iter().find(|name| admit(name)).map(|name| (rank, name.clone()));
                nearest = nearest.take().into_iter().chain(first).min();
            }
        });
        nearest.map(|((distance, _), name)| (distance, name))
    }

    /// The configurations in the unit that would do and total `most` or less, with their totals, highest first.
    fn held(&self, wanted: &[RangeInclusive<u8>], most: u8) -> Vec<(u8, Configuration)> {
        let mut fitting = Vec::new();
        self.0.for_each(|&held, _| {
            let total = held.total(wanted.len());
            fitting.extend((total <= most && held.distance(wanted) == 0).then_some((total, held)));
        });
        fitting.sort_unstable_by_key(|&(total, _)| Reverse(total));
        fitting
    }

    /// Fills `best` towards `limit` with the first names among configurations of equal total.
    fn take_first<'a>(
        &self,
        equals: impl IntoIterator<Item = &'a Configuration>,
        limit: usize,
        admit: &impl Fn(&Name) -> bool,
        best: &mut Vec<Name>,
    ) {
        let (room, mut first) = (limit - best.len(), BTreeSet::new());
        for configuration in equals.into_iter().take_while(|_| room > 0) {
            self.0.read(configuration, |services| {
                for service in services {
                    if first.len() == room && first.last() < Some(service) {
                        break;
                    }
                    if admit(service) && first.insert(service.clone()) && first.len() > room {
                        first.pop_last();
                    }
                }
            });
        }
        best.extend(first);
    }
}

/// Lists the ways to go on from `start` with `wanted` scores that add up to `total`. False if there are over `most`.
fn list_with_total(
    start: Configuration,
    wanted: &[RangeInclusive<u8>],
    total: u8,
    list: &mut Vec<Configuration>,
    most: usize,
) -> bool {
    let Some((next, rest)) = wanted.split_first() else {
        list.push(start);
        return list.len() <= most;
    };
    let reach = rest.iter().map(RangeInclusive::start).sum::<u8>()..=rest.iter().map(RangeInclusive::end).sum();
    let mut scores = next.clone().filter(|&score| total.checked_sub(score).is_some_and(|left| reach.contains(&left)));
    scores.all(|score| list_with_total(start.then(score), rest, total - score, list, most))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn the_best_and_the_nearest_are_those_of_a_scan() {
        for seed in 0..60 {
            let mut chance = fastrand::Rng::with_seed(seed);
            let (features, ranking) =
                ([0, 1, 2, 3, 6, 16][seed as usize % 6], Ranking(Arc::new(Unit::with_seed(seed))));
            let mut plain = BTreeMap::<Name, Vec<u8>>::new();
            for _ in 0..chance.usize(..400) {
                let name: Name = format!("s{}", chance.u8(..)).parse().unwrap();
                if let Some(scores) = plain.remove(&name) {
                    ranking.remove(&scores, &name);
                }
                if chance.u8(..4) > 0 {
                    let scores = Vec::from_iter((0..features).map(|_| chance.u8(1..=5)));
                    ranking.add(&scores, name.clone());
                    plain.insert(name, scores);
                }
            }
            let admit = |name: &Name| !name.ends_with('7');
            for _ in 0..30 {
                let range = |_| match (chance.usize(..features.max(3)), chance.u8(1..=5)) {
                    (0, score) => score..=score,
                    (1, score) => score..=5,
                    _ => 1..=5,
                };
                let (wanted, limit) = (Vec::from_iter((0..features).map(range)), [1, 10, 1_000][chance.usize(..3)]);
                let ranked = plain.iter().filter(|(name, _)| admit(name)).map(|(name, scores)| {
                    let off = |(score, wanted): (&u8, &RangeInclusive<u8>)| {
                        wanted.start().saturating_sub(*score) + score.saturating_sub(*wanted.end())
                    };
                    (scores.iter().zip(&wanted).map(off).sum::<u8>(), Reverse(scores.iter().sum::<u8>()), name.clone())
                });
                let ranked = BTreeSet::from_iter(ranked);
                let fitting = ranked.iter().filter(|(off, ..)| *off == 0).map(|(.., name)| name.clone()).take(limit);
                assert_eq!(ranking.best(&wanted, limit, admit), Vec::from_iter(fitting), "seed {seed}, {wanted:?}");
                let nearest = ranked.first().map(|(off, _, name)| (*off, name.clone()));
                assert_eq!(ranking.nearest(&wanted, admit), nearest, "seed {seed}, {wanted:?}");
            }
        }
    }
}

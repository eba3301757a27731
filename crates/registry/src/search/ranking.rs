//! Which hits come first: those whose rarest words stand in the most telling places.

use super::{description::Description, query::Query};
use crate::catalog::Id;
use serde::{Deserialize, Serialize};
use soapbox_contract::Place;

/// A description that has every word.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Candidate {
    pub id: Id,
    /// Where each of the query's words stands.
    pub places: Vec<Place>,
    /// How many terms it has. Of two that are otherwise equal, the smaller is more surely about the words.
    pub size: usize,
}

/// How common a query's words are, among the descriptions of the peers that were asked.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Frequencies {
    pub descriptions: usize,
    pub words: Vec<usize>,
}

impl Candidate {
    pub(super) fn of(description: &Description, query: &Query) -> Option<Self> {
        let places = query.places_in(description)?;
        Some(Self { id: description.id.clone(), places, size: description.terms.len() })
    }
}

impl Frequencies {
    pub(super) fn add(&mut self, other: &Self) {
        self.descriptions += other.descriptions;
        self.words.resize(other.words.len(), 0);
        self.words.iter_mut().zip(&other.words).for_each(|(sum, count)| *sum += count);
    }

    /// The best `limit` of `candidates`, best first, each with its relevance.
    pub(super) fn rank(&self, candidates: impl Iterator<Item = Candidate>, limit: usize) -> Vec<(f64, Candidate)> {
        let rarity = |&count: &usize| (self.descriptions.max(1) as f64 / count.max(1) as f64).ln_1p();
        let rarities: Vec<_> = self.words.iter().map(rarity).collect();
        let whole: f64 = rarities.iter().sum();
        let relevance = |candidate: &Candidate| {
            let sum: f64 = candidate.places.iter().zip(&rarities).map(|(&place, rarity)| weight(place) * rarity).sum();
            (sum / whole * 1_000.).round() / 1_000.
        };
        let order = |(a, one): &(f64, Candidate), (b, other): &(f64, Candidate)| {
            b.total_cmp(a).then_with(|| (one.size, &one.id).cmp(&(other.size, &other.id)))
        };
        let mut ranked: Vec<_> = candidates.map(|candidate| (relevance(&candidate), candidate)).collect();
        if ranked.len() > limit {
            ranked.select_nth_unstable_by(limit, order);
            ranked.truncate(limit);
        }
        ranked.sort_unstable_by(order);
        ranked
    }
}

fn weight(place: Place) -> f64 {
    match place {
        Place::Service => 1.,
        Place::Operation => 0.7,
        Place::Port | Place::Binding => 0.5,
        Place::Message | Place::Element | Place::Type => 0.4,
        Place::Url => 0.3,
        _ => 0.2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::simulation::id;
    use Place::{Documentation, Operation, Service};

    #[test]
    fn the_place_of_a_rare_word_counts_for_more_than_that_of_a_common_one() {
        let frequencies = Frequencies { descriptions: 1_000, words: vec![5, 900] };
        let candidates = [
            ([Documentation, Service], 10),
            ([Operation, Documentation], 10),
            ([Service, Service], 90),
            ([Service, Service], 10),
            ([Documentation, Documentation], 1),
        ];
        let candidates =
            (0..).zip(candidates).map(|(n, (places, size))| Candidate { id: id(n), places: places.into(), size });
        let (relevance, ids): (Vec<_>, Vec<_>) =
            frequencies.rank(candidates, 4).into_iter().map(|(relevance, one)| (relevance, one.id)).unzip();
        assert_eq!(ids, [3, 2, 1, 0].map(id));
        assert_eq!(relevance[..2], [1., 1.]);
    }
}

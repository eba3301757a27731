//! The descriptions that are indexed: those of real contracts, or generated ones with the paper's statistics.

use fastrand::Rng;
use serde::Serialize;
use soapbox_contract::Words;
use soapbox_registry::search::terms_of;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub(super) struct Corpus {
    /// Sets of terms, in the order in which they are published.
    pub descriptions: Vec<Arc<Vec<String>>>,
}

/// What a corpus is like.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// Its size.
    pub descriptions: usize,
    /// The mean: 76 in the paper.
    pub terms_per_description: f64,
    /// How many different terms it has.
    pub terms: usize,
    /// The share of those that only one description has: 63% in the paper.
    pub terms_seen_once: f64,
}

impl Corpus {
    pub(super) fn of(contracts: &[Words], rng: &mut Rng) -> Self {
        let mut descriptions: Vec<_> =
            contracts.iter().map(terms_of).filter(|it| !it.is_empty()).map(Arc::new).collect();
        rng.shuffle(&mut descriptions);
        Self { descriptions }
    }

    /// The paper's corpus, scaled to `count` descriptions. Unlike real terms, these come independently of each other.
    pub(super) fn generate(count: usize, rng: &mut Rng) -> Self {
        // A Zipf-Mandelbrot law with this tail leaves 63% of terms seen once, 12% twice and 5% three times. Its offset
        // gives the paper's 251,436 terms at 54,245 descriptions, and the same number for each at any other size.
        const TAIL: f64 = 0.63 / (1. - 0.63);
        let offset = 494. * count as f64 / 54_245.;
        let describe = |_| {
            // 82% have fewer than 92 terms, one in 900 has over 1,000, and the mean is 76.
            let size = if rng.f64() < 0.82 { 16. + 76. * rng.f64() } else { 92. * (1. - rng.f64()).powf(-1. / 2.1) };
            // One term is in nine descriptions of ten.
            let mut ranks = BTreeSet::from_iter((rng.f64() < 0.9).then_some(0));
            while ranks.len() < size.min(3_000.) as usize {
                // A repeat takes the next rank. To draw again would give a small corpus too many rare terms.
                let mut rank = (1. + offset * ((1. - rng.f64()).powf(-TAIL) - 1.)) as u64;
                while !ranks.insert(rank) {
                    rank = rank.wrapping_add(1);
                }
            }
            Arc::new(ranks.into_iter().map(|rank| rank.to_string()).collect())
        };
        Self { descriptions: (0..count).map(describe).collect() }
    }

    /// For each term, the descriptions that have it, in order.
    pub(super) fn postings(&self) -> HashMap<&str, Vec<usize>> {
        let mut postings = HashMap::<_, Vec<_>>::new();
        for (number, terms) in self.descriptions.iter().enumerate() {
            terms.iter().for_each(|term| postings.entry(term.as_str()).or_default().push(number));
        }
        postings
    }

    pub(super) fn statistics(&self) -> Statistics {
        let (postings, descriptions) = (self.postings(), self.descriptions.len());
        Statistics {
            descriptions,
            terms_per_description: postings.values().map(Vec::len).sum::<usize>() as f64 / descriptions as f64,
            terms: postings.len(),
            terms_seen_once: postings.values().filter(|it| it.len() == 1).count() as f64 / postings.len() as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generated_corpus_has_the_papers_statistics() {
        let statistics = Corpus::generate(3_000, &mut Rng::with_seed(1)).statistics();
        // The paper has 4.6.
        let terms_for_each = statistics.terms as f64 / 3_000.;
        assert!((72. ..80.).contains(&statistics.terms_per_description), "{statistics:?}");
        assert!((0.6..0.66).contains(&statistics.terms_seen_once), "{statistics:?}");
        assert!((4.2..5.).contains(&terms_for_each), "{statistics:?}");
    }
}

//! The queries, with their true answers. The paper's own log is not public.

use super::corpus::Corpus;
use fastrand::Rng;

pub(super) struct Query {
    pub words: Vec<String>,
    /// Every description that has all the words, in order. There is at least one.
    pub answers: Vec<usize>,
}

/// One, two or three words (60, 30 and 10%) of one description, each weighted by the inverse square root of its
/// frequency: people ask for what tells a service apart.
pub(super) fn draw(corpus: &Corpus, count: usize, rng: &mut Rng) -> Vec<Query> {
    let postings = corpus.postings();
    let query = |_| {
        let terms = &corpus.descriptions[rng.usize(..corpus.descriptions.len())];
        let length = [1, 1, 1, 1, 1, 1, 2, 2, 2, 3][rng.usize(..10)];
        // The first to end of exponential waits, each at its weight's rate, are a weighted sample.
        let wait = |term: &String| -(1. - rng.f64()).ln() * (postings[term.as_str()].len() as f64).sqrt();
        let mut waits: Vec<_> = terms.iter().map(wait).zip(terms.iter()).collect();
        waits.sort_by(|one, other| one.0.total_cmp(&other.0));
        let words: Vec<_> = waits.into_iter().take(length).map(|(_, term)| term.clone()).collect();
        let has_all = |number: &usize| words.iter().all(|word| postings[word.as_str()].binary_search(number).is_ok());
        let answers = postings[words[0].as_str()].iter().copied().filter(has_all).collect();
        Query { words, answers }
    };
    (0..count).map(query).collect()
}

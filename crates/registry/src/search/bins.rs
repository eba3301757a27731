//! What one peer holds: the descriptions that were sent to it, and what it knows of popular terms.

use super::description::{Description, Term};
use super::query::{Query, Word};
use super::ranking::{Candidate, Frequencies};
use crate::{Unit, catalog::Id, limits};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// For each term, the slots of the descriptions that have it, in order.
pub(super) type Postings = Unit<Term, Slots>;
/// Most terms have one or two, which need no allocation.
type Slots = SmallVec<[u32; 4]>;

pub(super) struct Bins {
    postings: Arc<Postings>,
    slots: Vec<Option<Description>>,
    free: Vec<u32>,
    by_id: HashMap<Id, u32>,
    pub popular: Popular,
}

/// Terms whose own peers have seen them pass `f_max`. It only grows, and knowing too few costs only messages.
#[derive(Default)]
pub(super) struct Popular {
    terms: HashSet<Term>,
    as_learnt: Vec<Term>,
}

/// One peer's part of a search.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Answer {
    /// Its best, up to the limit.
    pub candidates: Vec<Candidate>,
    pub frequencies: Frequencies,
    /// Whether it holds every description that has the words.
    pub complete: bool,
}

impl Popular {
    pub(super) fn contains(&self, term: Term) -> bool {
        self.terms.contains(&term)
    }

    pub(super) fn learn(&mut self, terms: &[Term]) {
        self.as_learnt.extend(terms.iter().filter(|&&term| self.terms.insert(term)));
    }

    /// The latest, which ride on messages that are sent anyway. So sharing them takes no message of its own.
    pub(super) fn news(&self) -> &[Term] {
        &self.as_learnt[self.as_learnt.len().saturating_sub(limits::NEWS_TERMS)..]
    }
}

impl Bins {
    /// Empty bins, whatever `postings` held.
    pub(super) fn new(postings: Arc<Postings>) -> Self {
        postings.clear();
        Self { postings, slots: Vec::new(), free: Vec::new(), by_id: HashMap::new(), popular: Popular::default() }
    }

    pub(super) fn emptied(&self) -> Self {
        Self::new(self.postings.clone())
    }

    /// How many of the descriptions held have `term`.
    pub(super) fn frequency(&self, term: Term) -> usize {
        self.postings.read(&term, Slots::len).unwrap_or(0)
    }

    /// Holds `description`, in place of any earlier one of its service.
    pub(super) fn put(&mut self, description: Description) {
        self.remove(&description.id);
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        for &term in &description.terms {
            self.postings.upsert(term, |slots| match slots.last() {
                Some(&last) if last > slot => slots.insert(slots.partition_point(|&other| other < slot), slot),
                _ => slots.push(slot),
            });
        }
        self.by_id.insert(description.id.clone(), slot);
        self.slots[slot as usize] = Some(description);
    }

    pub(super) fn remove(&mut self, id: &Id) {
        let Some(slot) = self.by_id.remove(id) else { return };
        for term in self.slots[slot as usize].take().into_iter().flat_map(|description| description.terms) {
            self.postings.retain_at(&term, |slots| {
                if let Ok(at) = slots.binary_search(&slot) {
                    slots.remove(at);
                }
                !slots.is_empty()
            });
        }
        self.free.push(slot);
    }

    /// Declares popular those of this peer's `own` terms that have passed `f_max`, and gives them back.
    pub(super) fn judge(&mut self, own: &[Term], f_max: usize) -> Vec<Term> {
        let passed: Vec<_> = own.iter().copied().filter(|&term| self.frequency(term) > f_max).collect();
        self.popular.learn(&passed);
        passed
    }

    pub(super) fn search(&self, query: &Query, is_own: impl Fn(Term) -> bool) -> Answer {
        let frequency = |word: &Word| word.terms.iter().map(|&term| self.frequency(term)).min().unwrap_or(0);
        let words = query.words.iter().map(frequency).collect();
        let frequencies = Frequencies { descriptions: self.by_id.len(), words };

        let candidate = |&slot: &u32| Candidate::of(self.slots[slot as usize].as_ref()?, query);
        let best = |slots: &Slots| frequencies.rank(slots.iter().filter_map(candidate), query.limit);
        let rarest = query.terms().min_by_key(|&term| self.frequency(term));
        let ranked = rarest.and_then(|term| self.postings.read(&term, best)).unwrap_or_default();

        // Nobody passes over a term before its own peer has declared it popular.
        let complete = query.terms().any(|term| !self.popular.contains(term) && is_own(term));
        Answer { candidates: ranked.into_iter().map(|(_, candidate)| candidate).collect(), frequencies, complete }
    }
}

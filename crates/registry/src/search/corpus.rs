//! The texts that are to be in the index, in the order of their last changes. Bins are filled and refilled from here.

use super::description::{Text, hash};
use crate::catalog::Id;
use parking_lot::Mutex;
use soapbox_protocol::{Name, registry::default_group};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

/// A node's follows its catalog. The benchmark's peers share one.
#[derive(Default)]
pub struct Corpus(Mutex<Log>);

#[derive(Default)]
struct Log {
    changes: BTreeMap<u64, Change>,
    positions: HashMap<Id, u64>,
    removals: VecDeque<u64>,
    end: u64,
}

#[derive(Clone)]
pub(super) struct Change {
    pub id: Id,
    /// Nothing, if the service has gone.
    pub text: Option<Arc<dyn Text>>,
    key: u64,
}

/// What decides a service's home: the peer that sends its description to the others.
pub(super) fn key(id: &Id) -> u64 {
    hash(&id.group) ^ hash(&id.name).rotate_left(1)
}

pub(super) fn in_default_group(name: Name) -> Id {
    Id { group: default_group(), name }
}

impl Corpus {
    /// Adds a description that is a bare set of terms, as the paper's are.
    pub fn add(&self, name: Name, terms: Arc<Vec<String>>) {
        self.set(in_default_group(name), Some(terms));
    }

    pub(super) fn set(&self, id: Id, text: Option<Arc<dyn Text>>) {
        let log = &mut *self.0.lock();
        log.end += 1;
        if let Some(earlier) = log.positions.insert(id.clone(), log.end) {
            log.changes.remove(&earlier);
        }
        if text.is_none() {
            log.removals.push_back(log.end);
        }
        log.changes.insert(log.end, Change { key: key(&id), id, text });
    }

    pub(super) fn remove_all(&self) {
        let ids: Vec<_> = self.0.lock().positions.keys().cloned().collect();
        ids.into_iter().for_each(|id| self.set(id, None));
    }

    pub(super) fn text(&self, id: &Id) -> Option<Arc<dyn Text>> {
        let log = self.0.lock();
        log.changes.get(log.positions.get(id)?)?.text.clone()
    }

    /// The position of the last change.
    pub(super) fn end(&self) -> u64 {
        self.0.lock().end
    }

    /// At most `most` of the changes after `done` whose keys are wanted, and the position that they reach.
    /// Removals up to `done` have been dealt with, and are forgotten.
    pub(super) fn after(&self, done: u64, most: usize, is_wanted: impl Fn(u64) -> bool) -> (Vec<Change>, u64) {
        let log = &mut *self.0.lock();
        while let Some(position) = log.removals.pop_front_if(|position| *position <= done) {
            if let Some(removal) = log.changes.remove(&position) {
                log.positions.remove(&removal.id);
            }
        }
        let wanted = log.changes.range(done + 1..).filter(|(_, change)| is_wanted(change.key)).take(most);
        let (positions, changes): (Vec<u64>, Vec<_>) = wanted.map(|(&at, change)| (at, change.clone())).unzip();
        (changes, positions.get(most - 1).copied().unwrap_or(log.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::simulation::id;

    #[test]
    fn only_the_last_change_of_a_service_is_kept_and_a_removal_only_until_it_is_done() {
        let corpus = Corpus::default();
        let text = || Some(Arc::new(Vec::<String>::new()) as Arc<dyn Text>);
        [(0, text()), (1, text()), (2, text()), (0, None), (1, None), (1, text())]
            .into_iter()
            .for_each(|(n, text)| corpus.set(id(n), text));
        let read = |done, most| {
            let (changes, reached) = corpus.after(done, most, |_| true);
            (Vec::from_iter(changes.into_iter().map(|change| (change.id, change.text.is_some()))), reached)
        };
        assert_eq!(read(0, 2), (vec![(id(2), true), (id(0), false)], 4));
        assert_eq!(read(4, 2), (vec![(id(1), true)], 6));
        assert_eq!(read(6, 2), (vec![], 6));
        assert_eq!(read(0, 9), (vec![(id(2), true), (id(1), true)], 6));
    }
}

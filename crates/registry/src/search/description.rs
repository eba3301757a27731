//! A service as the index knows it: its terms, and where each stands.

use crate::catalog::{Entry, Id};
use serde::{Deserialize, Serialize};
use soapbox_contract::{Place, Words};
use std::collections::{BTreeMap, BTreeSet};

/// The hash of a term, which is all that peers need of it.
pub(super) type Term = u64;

/// The places that a typed word can name.
pub(super) const KINDS: [Place; 6] =
    [Place::Service, Place::Operation, Place::Port, Place::Binding, Place::Message, Place::Element];

/// Nodes must agree on this, so it changes only with the version in their subjects.
pub(super) fn hash(text: &str) -> u64 {
    wyhash::wyhash(text.as_bytes(), 0)
}

/// Whatever has words.
pub(super) trait Text: Send + Sync {
    /// Its names and its prose, each with its place.
    fn parts(&self) -> Box<dyn Iterator<Item = (Place, &str)> + '_>;
}

impl Text for Entry {
    fn parts(&self) -> Box<dyn Iterator<Item = (Place, &str)> + '_> {
        let names = std::iter::once(&self.id.name).chain(&self.task).map(|name| (Place::Service, name.as_str()));
        let endpoint = self.endpoint.iter().map(|url| (Place::Url, url.as_str()));
        let fields = self.fields.values().map(|value| (Place::Documentation, value.as_str()));
        Box::new(names.chain(self.words.iter()).chain(endpoint).chain(fields))
    }
}

impl Text for Vec<String> {
    fn parts(&self) -> Box<dyn Iterator<Item = (Place, &str)> + '_> {
        Box::new(self.iter().map(|term| (Place::Documentation, term.as_str())))
    }
}

/// Gives `each` the terms by which `text` is found, with repeats.
pub(super) fn terms(place: Place, text: &str, mut each: impl FnMut(&str)) {
    soapbox_contract::terms(text, &mut each);
    // These are the names that people know by heart, and type with no care for case: `getquote`.
    if matches!(place, Place::Service | Place::Operation) {
        soapbox_contract::terms(&text.to_lowercase(), each);
    }
}

/// The terms by which a contract is found.
pub fn terms_of(words: &Words) -> Vec<String> {
    let mut all = BTreeSet::new();
    words.iter().for_each(|(place, text)| terms(place, text, |term| _ = all.insert(term.to_owned())));
    all.into_iter().collect()
}

/// What peers send and hold.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Description {
    pub id: Id,
    /// In order, each once.
    pub terms: Vec<Term>,
    /// For each term, a bit for each place in which it stands.
    places: Vec<u16>,
    /// The names of several terms that a typed word can ask for, as positions in `terms`.
    names: Vec<(Place, Vec<u32>)>,
}

impl Description {
    pub(super) fn new(id: Id, text: &dyn Text) -> Self {
        let (mut places, mut names) = (BTreeMap::<Term, u16>::new(), Vec::new());
        for (place, part) in text.parts() {
            let mut name = Vec::new();
            terms(place, part, |term| name.push(hash(term)));
            name.sort_unstable();
            name.dedup();
            name.iter().for_each(|&term| *places.entry(term).or_default() |= bit(place));
            if name.len() > 1 && KINDS.contains(&place) {
                names.push((place, name));
            }
        }
        let (terms, places): (Vec<_>, _) = places.into_iter().unzip();
        let position = |term: Term| terms.partition_point(|&other| other < term) as u32;
        let names = names.into_iter().map(|(place, name)| (place, name.into_iter().map(position).collect())).collect();
        Self { id, terms, places, names }
    }

    /// The most telling place of `term`.
    pub(super) fn place_of(&self, term: Term) -> Option<Place> {
        let places = self.places_of(term)?;
        let mut all = KINDS.into_iter().chain([Place::Type, Place::Url, Place::Documentation]);
        all.find(|&place| places & bit(place) != 0)
    }

    /// Whether one name of this kind has all of `terms`.
    pub(super) fn has_name(&self, kind: Place, terms: &[Term]) -> bool {
        let is_in = |name: &[u32], term| name.iter().any(|&at| self.terms.get(at as usize) == Some(term));
        let fits = |(place, name): &(Place, Vec<u32>)| *place == kind && terms.iter().all(|term| is_in(name, term));
        terms.iter().all(|&term| self.places_of(term).is_some_and(|places| places & bit(kind) != 0))
            && (terms.len() == 1 || self.names.iter().any(fits))
    }

    fn places_of(&self, term: Term) -> Option<u16> {
        self.places.get(self.terms.binary_search(&term).ok()?).copied()
    }
}

fn bit(place: Place) -> u16 {
    1 << place as u16
}

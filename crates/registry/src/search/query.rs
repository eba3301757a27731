//! What is asked for, and whether a description has it.

use super::description::{self, Description, KINDS, Term, Text, hash};
use crate::{catalog::Id, limits, refusal::bad};
use serde::{Deserialize, Serialize};
use soapbox_contract::Place;
use soapbox_protocol::{Error, Name, index::Match};

/// One term, or a typed word with all of its terms.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Word {
    shown: String,
    kind: Option<Place>,
    /// In order, each once, and at least one.
    pub terms: Vec<Term>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Query {
    pub words: Vec<Word>,
    pub limit: usize,
    /// The groups to look in, if not all.
    pub groups: Option<Vec<Name>>,
    /// Services that the asker knows to be gone.
    pub except: Vec<Id>,
}

impl Query {
    pub(super) fn parse(given: &[String], limit: usize) -> Result<Self, Error> {
        let refuse = |why: String| Err(bad(why));
        let bytes: usize = given.iter().map(String::len).sum();
        if bytes > limits::QUERY_BYTES {
            return refuse(format!("the query has {bytes} bytes, and the limit is {}", limits::QUERY_BYTES));
        }
        let mut words = Vec::<Word>::new();
        for text in given.iter().flat_map(|text| text.split_whitespace()) {
            match typed(text) {
                None => soapbox_contract::terms(text, |term| {
                    words.push(Word { shown: term.to_owned(), kind: None, terms: vec![hash(term)] });
                }),
                Some((kind, name)) => {
                    let mut terms = Vec::new();
                    soapbox_contract::terms(name, |term| terms.push(hash(term)));
                    if terms.is_empty() {
                        return refuse(format!("{text:?} needs a name right after the colon, as in {kind}:quote"));
                    }
                    terms.sort_unstable();
                    terms.dedup();
                    words.push(Word { shown: text.to_owned(), kind: Some(kind), terms });
                }
            }
        }
        if words.is_empty() {
            return refuse("the query is empty: give at least one word with a letter or a digit".to_owned());
        }
        let mut seen = std::collections::HashSet::new();
        words.retain(|word| seen.insert((word.kind, word.terms.clone())));
        Ok(Self { words, limit, groups: None, except: Vec::new() })
    }

    pub(super) fn terms(&self) -> impl Iterator<Item = Term> {
        self.words.iter().flat_map(|word| word.terms.iter().copied())
    }

    /// Where each word stands, if the description has them all and is one that is wanted.
    pub(super) fn places_in(&self, description: &Description) -> Option<Vec<Place>> {
        let id = &description.id;
        if self.groups.as_ref().is_some_and(|groups| !groups.contains(&id.group)) || self.except.contains(id) {
            return None;
        }
        let place = |word: &Word| match word.kind {
            Some(kind) => description.has_name(kind, &word.terms).then_some(kind),
            None => description.place_of(*word.terms.first()?),
        };
        self.words.iter().map(place).collect()
    }

    /// Says what matched, given the places that a peer found.
    pub(super) fn explain(&self, places: &[Place], text: &dyn Text) -> Vec<Match> {
        let explain = |(word, &place): (&Word, &Place)| {
            let mut names = text.parts().filter(|&(other, _)| other == place && place.holds_names());
            let mut found = Match::new(word.shown.clone(), place.to_string());
            found.name = names.find(|(_, name)| word.is_in(place, name)).map(|(_, name)| name.to_owned());
            found
        };
        self.words.iter().zip(places).map(explain).collect()
    }
}

impl Word {
    fn is_in(&self, place: Place, name: &str) -> bool {
        let mut terms = Vec::new();
        description::terms(place, name, |term| terms.push(hash(term)));
        self.terms.iter().all(|term| terms.contains(term))
    }
}

/// Any other word with a colon is most likely a URL or a URN.
fn typed(text: &str) -> Option<(Place, &str)> {
    let (prefix, name) = text.split_once(':')?;
    Some((KINDS.into_iter().find(|kind| kind.to_string().eq_ignore_ascii_case(prefix))?, name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::simulation::id;
    use soapbox_protocol::ErrorCode;

    struct Ferries;

    impl Text for Ferries {
        fn parts(&self) -> Box<dyn Iterator<Item = (Place, &str)> + '_> {
            let parts = [
                (Place::Service, "IslandFerries"),
                (Place::Operation, "getTimetable"),
                (Place::Operation, "bookCabin"),
                (Place::Element, "receipt"),
                (Place::Url, "urn:harbour"),
                (Place::Documentation, "cabin"),
            ];
            Box::new(parts.into_iter())
        }
    }

    fn parse(text: &str) -> Result<Query, Error> {
        Query::parse(&[text.to_owned()], 25)
    }

    fn matched(text: &str) -> Option<String> {
        let query = parse(text).unwrap();
        let places = query.places_in(&Description::new(id(0), &Ferries))?;
        let show = |one: Match| format!("{} in {} {}", one.word, one.place, one.name.unwrap_or_default());
        Some(query.explain(&places, &Ferries).into_iter().map(show).collect::<Vec<_>>().join(", "))
    }

    #[test]
    fn a_hit_has_every_word_and_shows_its_most_telling_place() {
        let expected = "cabin in operation bookCabin, island in service IslandFerries";
        assert_eq!(matched("CABIN island cabin").unwrap(), expected);
        assert_eq!(matched("urn:harbour").unwrap(), "urn in url , harbour in url ");
        assert_eq!(matched("gettimetable").unwrap(), "gettimetable in operation getTimetable");
        assert_eq!(matched("cabin train"), None);
    }

    #[test]
    fn a_typed_word_stands_in_one_name_of_its_kind() {
        for (word, fits) in [
            ("operation:bookCabin", true),
            ("Operation:BOOKCABIN", true),
            ("operation:book", true),
            ("element:receipt", true),
            ("operation:getCabin", false),
            ("operation:receipt", false),
            ("service:cabin", false),
        ] {
            assert_eq!(matched(word).is_some(), fits, "{word}");
        }
    }

    #[test]
    fn a_query_without_words_or_with_too_many_is_refused() {
        let long = "tide ".repeat(limits::QUERY_BYTES);
        for (text, why) in [("", "empty"), (" *? ", "empty"), ("port: 80", "after the colon"), (&long, "limit")] {
            let error = parse(text).unwrap_err();
            assert!(error.code == ErrorCode::BadRequest && error.message.contains(why), "{error}");
        }
    }
}

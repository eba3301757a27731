//! What a contract says, for search: its names, its documentation and its URLs.

mod tokenizer;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

pub use self::tokenizer::terms;
use crate::bundle::Bundle;
use crate::error::ContractError;
use crate::limits::{Limits, SEARCHED_NAME_CHARS, WORDS_BYTES};
use crate::xml::Node;

/// Where in a contract a word stands. Those that say most about a service come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Place {
    /// The name of a service, or of the WSDL itself.
    Service,
    /// The name of an operation.
    Operation,
    /// The name of a port or a port type; in WSDL 2.0, of an endpoint or an interface.
    Port,
    /// The name of a binding.
    Binding,
    /// The name of a message or a fault.
    Message,
    /// The name of an element, an attribute or a message's part.
    Element,
    /// Any other name, which is most often a type's.
    Type,
    /// An address, a namespace, an action or an import's location.
    Url,
    /// Prose.
    Documentation,
}

impl Place {
    /// Whether whole names stand here. Of the rest only the terms are kept.
    pub fn holds_names(self) -> bool {
        !matches!(self, Self::Url | Self::Documentation)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A contract's names as they are written, and the terms of its documentation and URLs, each once.
///
/// They take at most 256 KB as JSON. A contract that has more loses those of the last [`Place`]s.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Words(BTreeMap<Place, Vec<Box<str>>>);

impl Words {
    /// Each with its place, in the order of the places.
    pub fn iter(&self) -> impl Iterator<Item = (Place, &str)> {
        self.0.iter().flat_map(|(&place, texts)| texts.iter().map(move |text| (place, &**text)))
    }
}

impl Bundle {
    /// The words of all its files. Nothing is resolved or compiled, so imports may be missing and schemas flawed.
    pub fn words(&self, limits: Limits) -> Result<Words, ContractError> {
        let documents = self.parse(limits)?;
        let first = documents.first().ok_or_else(|| ContractError::new("the contract has no files"))?;
        if first.root.local() == "schema" {
            return Err(ContractError::new(format!("{} is a schema, not a WSDL", first.file.name)));
        }
        let mut found = Found::default();
        documents.iter().for_each(|document| found.element(&document.root));
        Ok(found.within(WORDS_BYTES))
    }
}

#[derive(Default)]
struct Found(BTreeMap<Place, BTreeSet<Box<str>>>);

impl Found {
    fn element(&mut self, node: &Node<'_>) {
        if node.local() == "documentation" {
            return self.prose(node);
        }
        for attribute in node.tag.attributes.iter().filter(|attribute| attribute.ns.is_empty()) {
            let value = attribute.value.trim();
            match (attribute.local, node.local()) {
                ("name", kind) => self.name(place_of(kind), value),
                // All that there is of an element whose schema is missing.
                ("element", _) | ("ref", "element") if !value.starts_with('#') => {
                    self.name(Place::Element, value.rsplit(':').next().unwrap_or(value));
                }
                ("namespace", "import")
                | ("targetNamespace" | "location" | "schemaLocation" | "address" | "soapAction", _) => {
                    self.text(Place::Url, &percent_decode_str(value).decode_utf8_lossy());
                }
                _ => {}
            }
        }
        node.children.iter().for_each(|child| self.element(child));
    }

    fn prose(&mut self, node: &Node<'_>) {
        self.text(Place::Documentation, &node.text);
        for child in &node.children {
            self.prose(child);
            self.text(Place::Documentation, &child.tail);
        }
    }

    fn name(&mut self, place: Place, name: &str) {
        // What JSON would escape is no part of a term, and without it a name's size is its length.
        let plain = |c: char| if c.is_control() || matches!(c, '"' | '\\') { ' ' } else { c };
        let name: String = name.chars().take(SEARCHED_NAME_CHARS).map(plain).collect();
        self.0.entry(place).or_default().insert(name.into());
    }

    fn text(&mut self, place: Place, text: &str) {
        let known = self.0.entry(place).or_default();
        terms(text, |term| {
            if !known.contains(term) {
                known.insert(term.into());
            }
        });
    }

    fn within(self, mut bytes: usize) -> Words {
        let mut fits = |length: usize| bytes.checked_sub(length + r#""","#.len()).map(|left| bytes = left).is_some();
        let kept = self.0.into_iter().map(|(place, texts)| {
            (place, texts.into_iter().filter(|text| !text.is_empty() && fits(text.len())).collect::<Vec<_>>())
        });
        Words(kept.filter(|(_, texts)| !texts.is_empty()).collect())
    }
}

fn place_of(element: &str) -> Place {
    match element {
        "definitions" | "description" | "service" => Place::Service,
        "operation" => Place::Operation,
        "port" | "portType" | "endpoint" | "interface" => Place::Port,
        "binding" => Place::Binding,
        "message" | "input" | "output" | "fault" => Place::Message,
        "element" | "attribute" | "part" => Place::Element,
        _ => Place::Type,
    }
}

//! An operation's request, put together from wherever its fields were given.

use super::endpoint::{Endpoint, Field};
use super::kind::{Item, Kind, raw};
use super::{Refusal, contracts};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use soapbox_contract::Limits;
use soapbox_protocol::wire;
use std::collections::{BTreeMap, btree_map::Entry};

/// Says that an uploaded contract is a schema, and which of its elements is sent. It goes no further than the gateway.
pub(super) const ELEMENT: &str = "element";

pub(super) struct Fields {
    endpoint: &'static Endpoint,
    given: BTreeMap<&'static str, Given>,
    contract: Option<(&'static str, Vec<Item>)>,
    element: Option<String>,
}

/// Values stay as text, which takes far less room than a tree and keeps every digit.
#[derive(Serialize)]
#[serde(untagged)]
enum Given {
    Whole(Box<RawValue>),
    List(Vec<Box<RawValue>>),
    Map(BTreeMap<String, Box<RawValue>>),
}

impl Fields {
    pub(super) fn new(endpoint: &'static Endpoint) -> Self {
        Self { endpoint, given: BTreeMap::new(), contract: None, element: None }
    }

    /// Takes a member of a JSON body.
    pub(super) fn add_json(&mut self, name: &str, value: Box<RawValue>) -> Result<(), Refusal> {
        self.field(name).and_then(|(name, _)| self.put(name, Given::Whole(value))).map_err(|it| it.about(name))
    }

    /// Takes a value of a path, a query or a form.
    pub(super) fn add(&mut self, label: &str, item: Item) -> Result<(), Refusal> {
        self.try_add(label, item).map_err(|refusal| refusal.about(label))
    }

    fn try_add(&mut self, label: &str, item: Item) -> Result<(), Refusal> {
        if label == ELEMENT && self.endpoint.takes_contract() {
            return self.element.replace(item.text()?.into_owned()).map_or(Ok(()), |_| Err(twice()));
        }
        let entry = label.strip_suffix(']').and_then(|label| label.split_once('['));
        let (name, field) = self.field(entry.map_or(label, |(name, _)| name))?;
        let given = match (&field.kind, entry) {
            (Kind::Map(kind), Some((_, key))) => Given::Map([(key.to_owned(), kind.read(item)?)].into()),
            (_, Some(_)) => return Err(Refusal::bad(format!("write {name} without brackets"))),
            (Kind::List(kind), None) => Given::List(vec![kind.read(item)?]),
            (Kind::Contract, None) => {
                self.contract.get_or_insert((name, Vec::new())).1.push(item);
                return Ok(());
            }
            (kind, None) => Given::Whole(kind.read(item)?),
        };
        self.put(name, given)
    }

    fn field(&self, name: &str) -> Result<(&'static str, &'static Field), Refusal> {
        let fields = &self.endpoint.fields;
        fields.get_key_value(name).map(|(name, field)| (name.as_str(), field)).ok_or_else(|| {
            let known = Vec::from_iter(fields.keys().map(String::as_str)).join(", ");
            let known = if known.is_empty() { "none" } else { &known };
            Refusal::bad(format!("there is no such field. This route takes {known}"))
        })
    }

    fn put(&mut self, name: &'static str, more: Given) -> Result<(), Refusal> {
        match (self.given.entry(name), more) {
            (Entry::Vacant(place), more) => drop(place.insert(more)),
            (Entry::Occupied(mut held), more) => match (held.get_mut(), more) {
                // A body may well repeat the name that is in the path.
                (Given::Whole(held), Given::Whole(more)) if held.get() == more.get() => {}
                (Given::List(held), Given::List(more)) => held.extend(more),
                (Given::Map(held), Given::Map(more)) if more.keys().all(|key| !held.contains_key(key)) => {
                    held.extend(more);
                }
                _ => return Err(twice()),
            },
        }
        Ok(())
    }

    /// All has been added.
    pub(super) fn finish(mut self, limits: Limits) -> Result<Self, Refusal> {
        match (self.contract.take(), self.element.take()) {
            (Some((name, files)), element) => contracts::bundle(files, element.as_deref(), limits)
                .and_then(|bundle| self.put(name, Given::Whole(raw(&bundle)?)))
                .map_err(|refusal| refusal.about(name))?,
            (None, Some(_)) => return Err(Refusal::bad("upload the schema that has it, as `contract`").about(ELEMENT)),
            (None, None) => {}
        }
        let mut required = self.endpoint.fields.iter().filter(|(_, field)| field.is_required);
        match required.find(|(name, _)| !self.given.contains_key(name.as_str())) {
            Some((name, _)) => Err(Refusal::bad("this field is required").about(name)),
            None => Ok(self),
        }
    }

    pub(super) fn is_true(&self, name: &str) -> bool {
        matches!(self.given.get(name), Some(Given::Whole(value)) if value.get() == "true")
    }

    /// The field that the operation cannot read, if there is one. A service only tells of a column in the whole.
    pub(super) fn flaw(&self) -> Option<Refusal> {
        let flaw_in = |wanted: &dyn Fn(&str) -> bool| {
            let part = BTreeMap::from_iter(self.given.iter().filter(|(name, _)| wanted(name)));
            (self.endpoint.flaw)(&wire::to_json(&part).ok()?)
        };
        let flaw = flaw_in(&|_| true)?;
        let (flaw, field) = if flaw.path().iter().next().is_some() {
            let field = flaw.path().to_string();
            (flaw, field)
        } else {
            // No path leads into a flattened record, so each field is tried by itself.
            let alone = |suspect: &str| flaw_in(&|name| name == suspect || self.endpoint.fields[name].is_required);
            self.given.keys().find_map(|name| Some((alone(name)?, name.to_string())))?
        };
        let mut cause = flaw.inner().to_string();
        // The value may be a secret in the wrong form.
        if let Some((_, wanted)) =
            cause.strip_prefix("invalid type: string").and_then(|it| it.rsplit_once(", expected "))
        {
            cause = format!("a string will not do: expected {wanted}");
        }
        Some(Refusal::bad(cause.rsplit_once(" at line ").map_or(&*cause, |(why, _)| why)).about(&field))
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.given.serialize(serializer)
    }
}

fn twice() -> Refusal {
    Refusal::bad("it is given twice")
}

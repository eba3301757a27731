//! What a new version of an operation changes, and whom each change breaks.
//!
//! A change breaks publishers if a message that was valid no longer is. It breaks subscribers if a message may now
//! arrive that they could not have expected, or whose JSON form has another shape.

mod content;
mod value;

use std::collections::{HashSet, VecDeque};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{ContractError, printable};
use crate::interface::Interface;
use crate::model::{Body, Element, Layout, Model, TypeId, UNBOUNDED};

/// The differences between two versions of an operation.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diff {
    /// Whether no change breaks anyone.
    pub compatible: bool,
    /// The shallowest first. A change to a type is listed once, at the first place that uses it.
    pub changes: Vec<Change>,
}

/// One difference.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// Where it is: `Alert/source/@id`.
    pub path: String,
    /// What changed.
    pub description: String,
    /// Whether publishers that follow the old version may fail.
    pub breaks_publishers: bool,
    /// Whether subscribers that follow the old version may fail.
    pub breaks_subscribers: bool,
}

impl Change {
    /// Whether it breaks anyone.
    pub fn is_breaking(&self) -> bool {
        self.breaks_publishers || self.breaks_subscribers
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whom = match (self.breaks_publishers, self.breaks_subscribers) {
            (true, true) => "breaks publishers and subscribers",
            (true, false) => "breaks publishers",
            (false, true) => "breaks subscribers",
            (false, false) => "compatible",
        };
        write!(f, "{}: {} ({whom})", self.path, self.description)
    }
}

/// Whom a change breaks: those who write the message, and those who read it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Breaks {
    writers: bool,
    readers: bool,
}

const NOBODY: Breaks = Breaks { writers: false, readers: false };
const WRITERS: Breaks = Breaks { writers: true, readers: false };
const READERS: Breaks = Breaks { writers: false, readers: true };
const BOTH: Breaks = Breaks { writers: true, readers: true };

/// Compares two versions of an operation. It fails if the new version's message needs something undefined that
/// the old one's did not, since nothing can then be said of it.
pub fn diff(old: &Interface, new: &Interface) -> Result<Diff, ContractError> {
    if old.require_complete().is_ok() {
        new.require_complete()?;
    }
    let mut differ =
        Differ { old: old.model(), new: new.model(), is_reply: false, queue: VecDeque::new(), changes: Vec::new() };
    let (before, after) = (old.operation(), new.operation());
    if before.action != after.action {
        differ.note(&before.name, format!("the action was \"{}\" and is \"{}\"", before.action, after.action), READERS);
    }
    if before.soap_version != after.soap_version {
        differ.note(&before.name, format!("the version of SOAP is now {}", after.soap_version), NOBODY);
    }
    if before.encoded != after.encoded {
        differ.note(&before.name, if after.encoded { "now uses SOAP encoding" } else { "is now literal" }, BOTH);
    }
    differ.bodies(old.input(), new.input(), "");
    match (&old.built().output, &new.built().output) {
        (Some(old), Some(new)) => {
            differ.is_reply = true;
            differ.bodies(old, new, "reply");
        }
        (Some(_), None) => differ.note(&before.name, "no longer has a reply", WRITERS),
        (None, Some(_)) => differ.note(&before.name, "now has a reply", NOBODY),
        (None, None) => {}
    }
    Ok(Diff { compatible: !differ.changes.iter().any(Change::is_breaking), changes: differ.changes })
}

struct Differ<'m> {
    old: &'m Model,
    new: &'m Model,
    is_reply: bool,
    queue: VecDeque<(String, TypeId, TypeId)>,
    changes: Vec<Change>,
}

impl Differ<'_> {
    fn note(&mut self, path: &str, description: impl AsRef<str>, breaks: Breaks) {
        // Publishers read the reply. The broker writes it, and does not validate those of subscribers.
        let (breaks_publishers, breaks_subscribers) =
            if self.is_reply { (breaks.readers, false) } else { (breaks.writers, breaks.readers) };
        let path = if path.is_empty() { "body" } else { path.trim_start_matches('/') }.to_owned();
        self.changes.push(Change {
            path,
            description: printable(description.as_ref(), usize::MAX),
            breaks_publishers,
            breaks_subscribers,
        });
    }

    fn bodies(&mut self, old: &Body, new: &Body, path: &str) {
        let mut seen = HashSet::new();
        self.queue.push_back((path.to_owned(), old.ty, new.ty));
        while let Some((path, old, new)) = self.queue.pop_front() {
            // A type is the same wherever it is used, but a pair of built-in ones stands for many values.
            if seen.insert((old, new)) || (self.old.is_simple(old) && self.new.is_simple(new)) {
                self.types(&path, old, new);
            }
        }
    }

    fn types(&mut self, path: &str, old: TypeId, new: TypeId) {
        let (before, after) = (self.old.layout(old), self.new.layout(new));
        match (before.text, after.text) {
            (Some(old), Some(new)) => self.values(path, old, new),
            (None, None) => self.elements(path, before, after),
            (Some(_), None) => return self.note(path, "holds elements instead of text", BOTH),
            (None, Some(_)) => return self.note(path, "holds text instead of elements", BOTH),
        }
        self.flag(path, (before.mixed, after.mixed), "hold text between its elements");
        self.flag(path, (!self.old.is_abstract(old), !self.new.is_abstract(new)), "appear without an xsi:type");
        self.attributes(path, before, after);
        if before.text.is_some() && before.attributes.is_empty() != after.attributes.is_empty() {
            self.note(path, "changes between a plain value and an object in JSON", READERS);
        }
        let named = |model: &Model, ty| {
            model.subtypes(ty).into_iter().filter_map(|ty| Some((model[ty].name.clone()?, ty))).collect()
        };
        let (before, after): (std::collections::BTreeMap<_, _>, std::collections::BTreeMap<_, _>) =
            (named(self.old, old), named(self.new, new));
        for (name, &old) in &before {
            match after.get(name) {
                Some(&new) => self.queue.push_back((format!("{path}({})", name.local), old, new)),
                None => self.note(path, format!("can no longer have the xsi:type {}", name.local), WRITERS),
            }
        }
        for name in after.keys().filter(|name| !before.contains_key(name)) {
            self.note(path, format!("can now have the xsi:type {}", name.local), READERS);
        }
    }

    /// Notes that something is now, or is no longer, allowed.
    fn flag(&mut self, path: &str, allowed: (bool, bool), what: &str) {
        match allowed {
            (false, true) => self.note(path, format!("may now {what}"), READERS),
            (true, false) => self.note(path, format!("may no longer {what}"), WRITERS),
            _ => {}
        }
    }

    fn elements(&mut self, path: &str, before: &Layout, after: &Layout) {
        let (old, new) = (self.old, self.new);
        let known = self.changes.len();
        for field in &before.fields {
            let element = &old[field.element];
            let path = format!("{path}/{}", field.key);
            match after.field(new, &element.name.ns, &element.name.local).map(|at| &after.fields[at]) {
                Some(now) => {
                    let writers = now.min > field.min || now.max < field.max;
                    let readers = now.min < field.min || now.max > field.max || now.repeats() != field.repeats();
                    if writers || readers {
                        let text = format!(
                            "occurred {} and now occurs {}",
                            times(field.min, field.max),
                            times(now.min, now.max)
                        );
                        self.note(&path, text, Breaks { writers, readers });
                    }
                    self.element(path, element, &new[now.element]);
                }
                None => match after.keys.get(&field.key).map(|&at| &new[after.fields[at].element].name) {
                    Some(now) => self.note(
                        &path,
                        format!("moved from the namespace \"{}\" to \"{}\"", element.name.ns, now.ns),
                        BOTH,
                    ),
                    None => self.note(&path, "was removed", Breaks { writers: true, readers: field.min > 0 }),
                },
            }
        }
        for field in after.fields.iter().filter(|field| !before.keys.contains_key(&field.key)) {
            // Readers pass over an extra element that they do not know, but not one that replaces what they need.
            let replaces = field.min == 0 && content::is_alternative(old, before, new, after, field);
            let text = match (field.min, replaces) {
                (1.., _) => "was added, and is required",
                (0, true) => "was added as an alternative",
                (0, false) => "was added, and is optional",
            };
            self.note(&format!("{path}/{}", field.key), text, Breaks { writers: field.min > 0, readers: replaces });
        }
        let noted = &self.changes[known..];
        if !noted.iter().any(Change::is_breaking) {
            let breaks = content::compare(old, before, new, after);
            if breaks != NOBODY {
                self.note(path, "the order or the choice of its elements changed", breaks);
            }
        }
    }

    fn element(&mut self, path: String, old: &Element, new: &Element) {
        self.flag(&path, (old.nillable, new.nillable), "be nil");
        self.preset(&path, (&old.fixed, &new.fixed), (&old.default, &new.default));
        let keys = |element: &Element| {
            element.constraints.iter().map(|key| (key.kind.clone(), key.paths.clone())).collect::<HashSet<_>>()
        };
        let (before, after) = (keys(old), keys(new));
        if before != after {
            self.note(
                &path,
                "its keys changed",
                Breaks { writers: !after.is_subset(&before), readers: !before.is_subset(&after) },
            );
        }
        self.queue.push_back((path, old.ty, new.ty));
    }

    fn preset(
        &mut self,
        path: &str,
        fixed: (&Option<String>, &Option<String>),
        default: (&Option<String>, &Option<String>),
    ) {
        let shown = |value: &Option<String>| value.as_ref().map_or("none".to_owned(), |value| format!("\"{value}\""));
        if fixed.0 != fixed.1 {
            let breaks = Breaks { writers: fixed.1.is_some(), readers: fixed.0.is_some() };
            self.note(path, format!("its fixed value was {} and is {}", shown(fixed.0), shown(fixed.1)), breaks);
        } else if default.0 != default.1 {
            let breaks = if default.0.is_some() { WRITERS } else { NOBODY };
            self.note(path, format!("its default was {} and is {}", shown(default.0), shown(default.1)), breaks);
        }
    }

    fn attributes(&mut self, path: &str, before: &Layout, after: &Layout) {
        for (key, old) in &before.attributes {
            let path = format!("{path}/{key}");
            let Some((_, new)) = after.attribute(&old.name.ns, &old.name.local) else {
                self.note(&path, "was removed", Breaks { writers: true, readers: old.required });
                continue;
            };
            self.flag(&path, (!old.required, !new.required), "be left out");
            self.preset(&path, (&old.fixed, &new.fixed), (&old.default, &new.default));
            self.values(&path, old.ty, new.ty);
        }
        for (key, new) in
            after.attributes.iter().filter(|(_, new)| before.attribute(&new.name.ns, &new.name.local).is_none())
        {
            let (text, breaks) = if new.required {
                ("was added, and is required", WRITERS)
            } else {
                ("was added, and is optional", NOBODY)
            };
            self.note(&format!("{path}/{key}"), text, breaks);
        }
        if before.any_attribute.is_some() && before.any_attribute != after.any_attribute {
            self.note(path, "the other attributes that it allows changed", WRITERS);
        }
    }

    fn values(&mut self, path: &str, old: TypeId, new: TypeId) {
        if let Some((description, breaks)) = value::compare(self.old, old, self.new, new) {
            self.note(path, description, breaks);
        }
    }
}

fn times(min: u32, max: u32) -> String {
    match (min, max) {
        (1, 1) => "once".to_owned(),
        (0, 1) => "at most once".to_owned(),
        (_, UNBOUNDED) => format!("{min} or more times"),
        _ => format!("{min} to {max} times"),
    }
}

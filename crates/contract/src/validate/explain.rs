//! Says what is wrong with a message: the element, the value and what is expected.

use xsd_schema::validation::ValidationError;

use crate::error::{brief, one_of, printable};
use crate::limits::{NUMBER_DIGITS, REASON_CHARS};
use crate::model::{Model, TypeId};
use crate::xml::Name;

/// Whether the error is that an element is out of place or missing.
pub(super) fn is_about_content(error: &ValidationError) -> bool {
    error.constraint.starts_with("cvc-complex-type.2.4")
}

pub(super) fn unexpected(found: &Name, parent: Option<&str>, expected: &[Name]) -> String {
    let local = brief(&found.local);
    if let Some(meant) = expected.iter().find(|name| name.local == found.local && name.ns != found.ns) {
        return format!("<{local}> must be in {}, but is in {}", namespace(meant), namespace(found));
    }
    let place = parent.map_or("the body".to_owned(), |parent| format!("<{}>", brief(parent)));
    match expected {
        [] => format!("<{local}> is not expected at this point of {place}"),
        _ => format!("<{local}> is not expected at this point of {place}: expected {}", listed(expected)),
    }
}

pub(super) fn incomplete(element: &str, expected: &[Name]) -> String {
    match expected {
        [] => format!("<{}> ends too soon: it needs another element", brief(element)),
        _ => format!("<{}> ends too soon: expected {}", brief(element), listed(expected)),
    }
}

pub(super) fn wrong_value(model: &Model, subject: &str, ty: TypeId, value: &str) -> String {
    format!("{subject} must be {}, found \"{}\"", model.describe(ty), brief(value))
}

pub(super) fn too_many_digits(element: &str) -> String {
    format!("<{}> has a number of more than {NUMBER_DIGITS} digits", brief(element))
}

pub(super) fn stray_text(element: &str, text: &str, error: &ValidationError) -> String {
    if error.constraint.starts_with("cvc-complex-type") {
        format!("<{}> may not hold text, found \"{}\"", brief(element), brief(text))
    } else {
        in_its_words(element, error)
    }
}

/// For the rarer errors, the library's own words are clear enough.
pub(super) fn in_its_words(element: &str, error: &ValidationError) -> String {
    format!("<{}>: {}", brief(element), printable(&error.message, REASON_CHARS))
}

fn namespace(name: &Name) -> String {
    if name.ns.is_empty() { "no namespace".to_owned() } else { format!("the namespace {}", brief(&name.ns)) }
}

fn listed(names: &[Name]) -> String {
    let mut seen = std::collections::HashSet::new();
    one_of(names.iter().filter(|name| seen.insert(*name)).map(|name| format!("<{}>", name.local)))
}

//! Compares two simple types. Where it cannot tell that one includes the other, it says that it does not.

use super::Breaks;
use crate::error::{brief, one_of};
use crate::model::{Form, Model, Scalar, TypeId};

pub(super) fn compare(old: &Model, before: TypeId, new: &Model, after: TypeId) -> Option<(String, Breaks)> {
    let (was, is) = (old.scalar(before), new.scalar(after));
    let breaks = Breaks {
        writers: !includes(new, is, old, was),
        readers: !includes(old, was, new, is)
            || is_number(was) != is_number(is)
            || (was.form == Form::Boolean) != (is.form == Form::Boolean),
    };
    if breaks == Breaks::default() {
        return None;
    }
    let lacking = |these: &Scalar, those: &Scalar| {
        let values = these.enumeration.iter().filter(|value| !those.enumeration.contains(value));
        Some(one_of(values.map(|value| format!("\"{}\"", brief(value)))))
            .filter(|listed| !listed.is_empty() && !those.enumeration.is_empty())
    };
    let description = match (lacking(was, is), lacking(is, was)) {
        (Some(gone), Some(added)) => format!("can no longer be {gone}, and can now be {added}"),
        (Some(gone), None) => format!("can no longer be {gone}"),
        (None, Some(added)) => format!("can now be {added}"),
        (None, None) if was.white_space() != is.white_space() && old.describe(before) == new.describe(after) => {
            format!("its whiteSpace was {} and is now {}", was.white_space(), is.white_space())
        }
        (None, None) => format!("was {} and is now {}", old.describe(before), new.describe(after)),
    };
    Some((description, breaks))
}

fn is_number(scalar: &Scalar) -> bool {
    matches!(scalar.form, Form::Integer | Form::Decimal | Form::Float)
}

/// Whether every value of `narrow` is one of `wide`.
fn includes(wide_model: &Model, wide: &Scalar, narrow_model: &Model, narrow: &Scalar) -> bool {
    let member_included = |wide: &TypeId, narrow: &TypeId| {
        includes(wide_model, wide_model.scalar(*wide), narrow_model, narrow_model.scalar(*narrow))
    };
    let rank = |builtin| {
        ["NCName", "Name", "NMTOKEN", "token", "normalizedString", "string"].iter().position(|known| *known == builtin)
    };
    let base = match (wide.builtin, narrow.builtin) {
        ("list", "list") | ("union", "union") => {
            narrow.members.iter().all(|narrow| wide.members.iter().any(|wide| member_included(wide, narrow)))
        }
        ("union", _) => {
            wide.members.iter().any(|&member| includes(wide_model, wide_model.scalar(member), narrow_model, narrow))
        }
        ("string" | "anySimpleType", _) | ("double", "float") => true,
        (wide_name, narrow_name) => match (wide.form, narrow.form) {
            (Form::Integer | Form::Decimal | Form::Float, Form::Integer) | (Form::Float, Form::Decimal) => true,
            _ => wide_name == narrow_name || rank(narrow_name).is_some_and(|narrow| Some(narrow) < rank(wide_name)),
        },
    };
    let enumerated = wide.enumeration.is_empty()
        || (!narrow.enumeration.is_empty() && narrow.enumeration.iter().all(|value| wide.enumeration.contains(value)));
    let patterned = wide.patterns.iter().all(|pattern| {
        narrow.patterns.iter().any(|own| own.sources.iter().all(|source| pattern.sources.contains(source)))
            || (!narrow.enumeration.is_empty() && narrow.enumeration.iter().all(|value| pattern.matches(value)))
    });
    base && enumerated && patterned && bounds_include(wide, narrow) && spacing_includes(wide, narrow)
}

/// Facets judge a value after its white space is treated, so the same facets may admit other texts.
fn spacing_includes(wide: &Scalar, narrow: &Scalar) -> bool {
    let has = |facet| wide.bounds.contains_key(facet);
    let minds_less = has("length") || has("minLength") || !wide.patterns.is_empty() || !wide.enumeration.is_empty();
    let is_unspaced = |word: &String| !word.contains(char::is_whitespace);
    match (wide.white_space(), narrow.white_space()) {
        (wide, narrow) if wide == narrow => true,
        (_, "collapse") => !minds_less && !has("maxLength"),
        _ => !minds_less || (!narrow.enumeration.is_empty() && narrow.enumeration.iter().all(is_unspaced)),
    }
}

fn bounds_include(wide: &Scalar, narrow: &Scalar) -> bool {
    let most = |scalar: &Scalar, facets: &[&str]| {
        facets.iter().find_map(|facet| scalar.bound::<u64>(facet)).unwrap_or(u64::MAX)
    };
    let least = |scalar: &Scalar| scalar.bound::<u64>("length").or(scalar.bound("minLength")).unwrap_or(0);
    let places = |scalar: &Scalar| if scalar.form == Form::Integer { 0 } else { most(scalar, &["fractionDigits"]) };
    let ranged = if is_number(wide) {
        [-1, 1].into_iter().all(|side| edge(wide, side) >= edge(narrow, side))
    } else {
        let is_edge = |facet: &&str| facet.ends_with("clusive");
        wide.bounds
            .iter()
            .filter(|(facet, _)| is_edge(facet))
            .all(|(facet, value)| narrow.bounds.get(facet) == Some(value))
    };
    ranged
        && least(wide) <= least(narrow)
        && places(wide) >= places(narrow)
        && [&["length", "maxLength"][..], &["totalDigits"]]
            .into_iter()
            .all(|facets| most(wide, facets) >= most(narrow, facets))
}

/// How far the values reach on one side (-1 or 1), and whether they include that edge.
fn edge(scalar: &Scalar, side: i8) -> (f64, bool) {
    let (range, prefix) = (scalar.integer_range(), if side < 0 { "min" } else { "max" });
    let stated = |kind: &str| scalar.bound::<f64>(&format!("{prefix}{kind}")).map(|edge| edge * f64::from(side));
    let builtin = if side < 0 { range.0.map(|least| -least) } else { range.1 };
    let exclusive =
        stated("Exclusive").map(|edge| if scalar.form == Form::Integer { (edge - 1.0, true) } else { (edge, false) });
    let edges = [stated("Inclusive").map(|edge| (edge, true)), exclusive, builtin.map(|edge| (edge as f64, true))];
    edges.into_iter().flatten().fold((f64::INFINITY, true), |nearest, edge| if edge < nearest { edge } else { nearest })
}

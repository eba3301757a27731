//! The wording of refusals.

use crate::limits;
use soapbox_protocol::{Error, ErrorCode};
use std::fmt::Display;

pub(crate) fn bad(message: impl Display) -> Error {
    Error::new(ErrorCode::BadRequest, message)
}

/// How many services a find or a search is to give.
pub(crate) fn checked_limit(asked: Option<usize>) -> Result<usize, Error> {
    match asked.unwrap_or(limits::FOUND) {
        limit @ 1..=limits::FOUND_MOST => Ok(limit),
        limit => Err(bad(format!("the limit must be from 1 to {}, not {limit}", limits::FOUND_MOST))),
    }
}

/// `problem`, and the name among `known` that is nearest to `name`; or all of them, if none is near and they are few.
pub(crate) fn unknown<'a>(
    code: ErrorCode,
    problem: impl Display,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Error {
    let (known, name) = (Vec::from_iter(known), name.to_lowercase());
    let edits = known.iter().map(|known| (strsim::osa_distance(&known.to_lowercase(), &name), known));
    let hint = match edits.min() {
        Some((edits, nearest)) if 2 * edits <= nearest.len().max(name.len()) => format!(". Did you mean {nearest}?"),
        Some(_) if known.len() <= limits::NAMES_LISTED => format!(": there is only {}", known.join(", ")),
        _ => String::new(),
    };
    Error::new(code, format!("{problem}{hint}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_offered_the_nearest_name_and_a_stranger_all_of_them() {
        let said = |name, known: &[&'static str]| unknown(ErrorCode::NotFound, "no", name, known.to_vec()).message;
        assert_eq!(said("QOUTE", &["hotel", "quote"]), "no. Did you mean quote?");
        assert_eq!(said("weather", &["hotel", "quote"]), "no: there is only hotel, quote");
        assert_eq!(said("weather", &[]), "no");
    }
}

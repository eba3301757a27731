//! The text of a process or a requirement, and errors that point into it.

use crate::limits::{LISTED, QUOTED_CHARS, SOURCE_BYTES};
use soapbox_protocol::{Error, ErrorCode};
use std::fmt::Display;

/// Finds the line of a place in a text, without reading the text again.
#[derive(Debug, Clone, Default)]
pub(crate) struct Lines(Vec<usize>);

impl Lines {
    pub(crate) fn of(text: &str) -> Self {
        let ends = text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
        Self(ends.map(|(at, _)| at).collect())
    }

    pub(crate) fn line(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset) + 1
    }

    pub(crate) fn refuse(&self, offset: usize, message: impl Display) -> Error {
        refusal(format!("line {}: {message}", self.line(offset)))
    }
}

pub(crate) fn refusal(message: impl Display) -> Error {
    Error::new(ErrorCode::BadRequest, one_line(&message.to_string(), usize::MAX))
}

/// The text of a `what`, if it is not too large. A client may have left the file's byte order mark in.
pub(crate) fn admitted<'a>(text: &'a str, what: &str) -> Result<&'a str, Error> {
    if text.len() > SOURCE_BYTES {
        let message = format!("the {what} is larger than the limit of {SOURCE_BYTES} bytes");
        return Err(Error::new(ErrorCode::TooLarge, message));
    }
    Ok(text.trim_start_matches('\u{feff}'))
}

/// Other people's text as one line of at most `chars` characters.
pub(crate) fn one_line(text: &str, chars: usize) -> String {
    let mut rest = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut line: String = rest.by_ref().take(chars).collect();
    line.extend(rest.next().map(|_| '…'));
    line
}

pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", one_line(text, QUOTED_CHARS))
}

/// "a, b and c", cut short when there are many.
pub(crate) fn listed(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<_> = names.by_ref().take(LISTED).map(|name| name.to_string()).collect();
    shown.extend(Some(names.count()).filter(|&more| more > 0).map(|more| format!("{more} more")));
    match shown.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => shown.concat(),
    }
}

/// The end of a sentence about a name that is not among the `real` ones.
pub(crate) fn nearest<'a>(wrong: &str, real: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = one_line(wrong, QUOTED_CHARS).to_lowercase();
    let nearest = real.into_iter().min_by_key(|name| strsim::osa_distance(&wrong, &name.to_lowercase()));
    nearest.map(|name| format!("; the nearest is \"{name}\"")).unwrap_or_default()
}

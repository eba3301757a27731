//! What goes wrong with a contract, and with a message.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::limits::{LISTED, QUOTED_CHARS};
use crate::text::line_at;

/// A contract cannot be read, or cannot do what was asked. The text names the cause, the place and the remedy.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ContractError {
    message: String,
    uncheckable: bool,
}

impl ContractError {
    pub(crate) fn new(message: impl AsRef<str>) -> Self {
        Self { message: printable(message.as_ref(), usize::MAX), uncheckable: false }
    }

    pub(crate) fn uncheckable(operation: &str, why: impl fmt::Display) -> Self {
        Self { uncheckable: true, ..Self::new(format!("messages of {operation} cannot be checked: {why}")) }
    }

    pub(crate) fn in_file(file: &str, rejection: &Rejection) -> Self {
        Self::new(format!("{file}: {rejection}"))
    }

    /// The operation is understood, but its schema cannot check a message. It can still be used without validation.
    pub fn is_uncheckable(&self) -> bool {
        self.uncheckable
    }
}

/// One thing that is wrong with a message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// Names the element, the value and what is expected.
    pub message: String,
    /// The line of the text that was given, counted from 1.
    pub line: Option<u32>,
}

impl Problem {
    pub(crate) fn new(message: impl AsRef<str>, line: Option<u32>) -> Self {
        Self { message: printable(message.as_ref(), usize::MAX), line }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// A message that cannot be taken at all: ill-formed, past a limit, or JSON that has no XML form.
#[derive(Debug, Clone, Serialize)]
pub struct Rejection {
    /// At least one.
    pub problems: Vec<Problem>,
    #[serde(skip)]
    too_large: bool,
}

impl Rejection {
    pub(crate) fn new(message: impl AsRef<str>) -> Self {
        vec![Problem::new(message, None)].into()
    }

    pub(crate) fn at(text: &str, offset: usize, message: impl AsRef<str>) -> Self {
        vec![Problem::new(message, Some(line_at(text.as_bytes(), offset)))].into()
    }

    pub(crate) fn too_large(what: &str, limit: usize) -> Self {
        Self { too_large: true, ..Self::new(format!("{what} is larger than the limit of {limit} bytes")) }
    }

    /// The message is past the size limit.
    pub fn is_too_large(&self) -> bool {
        self.too_large
    }
}

impl From<Vec<Problem>> for Rejection {
    fn from(problems: Vec<Problem>) -> Self {
        Self { problems, too_large: false }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problems: Vec<_> = self.problems.iter().map(Problem::to_string).collect();
        f.write_str(&problems.join("; "))
    }
}

impl std::error::Error for Rejection {}

/// Other people's text as one line of at most `chars` characters, safe for a terminal or a log.
pub(crate) fn printable(text: &str, chars: usize) -> String {
    let mut rest = text.chars();
    let mut line = String::new();
    for c in rest.by_ref().take(chars) {
        if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line.extend(rest.next().map(|_| '…'));
    line
}

pub(crate) fn brief(text: &str) -> String {
    printable(text, QUOTED_CHARS)
}

/// "a, b or c", cut short when there are many.
pub(crate) fn one_of(choices: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let mut choices: Vec<_> = choices.into_iter().map(|choice| choice.to_string()).collect();
    if choices.len() > LISTED {
        let more = choices.split_off(LISTED - 1).len();
        choices.push(format!("{more} more"));
    }
    match choices.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => choices.concat(),
    }
}

/// Remarks in the order made, each once, up to a limit.
#[derive(Debug, Clone, Default)]
pub(crate) struct Warnings(pub Vec<String>);

impl Warnings {
    /// Takes a closure because finding a remark's line reads its whole file.
    pub(crate) fn add(&mut self, remark: impl FnOnce() -> String) {
        if self.0.len() < crate::limits::WARNINGS {
            let remark = printable(&remark(), usize::MAX);
            if !self.0.contains(&remark) {
                self.0.push(remark);
            }
        }
    }
}

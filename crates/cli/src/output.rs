//! What commands print: JSON for programs, or tables and sentences for people.
//!
//! All text passes through here, and is escaped here, so nothing that a user or a peer wrote can steer a terminal.

use crate::failure::{Failure, Outcome};
use serde::Serialize;
use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};
use tabwriter::TabWriter;

/// Standard output, in the form that was asked for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Output {
    json: bool,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        Self { json }
    }

    pub(crate) fn is_json(self) -> bool {
        self.json
    }

    /// Prints a command's result: `value` with `--json`, and otherwise whatever `for_people` prints.
    pub(crate) fn result<T: Serialize + ?Sized>(self, value: &T, for_people: impl FnOnce(&T) -> Outcome) -> Outcome {
        if self.json { self.json(value) } else { for_people(value) }
    }

    /// Prints `value` on one line.
    pub(crate) fn json(self, value: &(impl Serialize + ?Sized)) -> Outcome {
        let json = serde_json::to_string(value).map_err(io::Error::from)?;
        // JSON leaves some control characters bare. They can only be inside a string, where this means the same.
        print(&replace_unsafe(&json, &[], |out, c| write!(out, "\\u{:04x}", u32::from(c))))
    }

    /// Prints one line for people. With `--json` it prints nothing.
    pub(crate) fn line(self, text: impl Display) -> Outcome {
        if self.json { Ok(()) } else { print(&escape(&text.to_string())) }
    }

    /// Prints a message or a contract: exactly into a file or a pipe, and escaped on a terminal.
    pub(crate) fn document(self, text: &str) -> Outcome {
        let text = text.strip_suffix('\n').unwrap_or(text);
        if io::stdout().is_terminal() { print(&escape_lines(text)) } else { print(text) }
    }

    /// Prints a file of any kind: exactly into a file or a pipe, and on a terminal only if it is text.
    pub(crate) fn file(self, bytes: &[u8]) -> Outcome {
        match (io::stdout().is_terminal(), str::from_utf8(bytes)) {
            (false, _) => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()).map_err(unwritten),
            (true, Ok(text)) => self.document(text),
            (true, Err(_)) => Err(Failure::usage("it is not text: add > FILE to save it")),
        }
    }

    /// Prints rows under their headings.
    pub(crate) fn table<const N: usize>(
        self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Outcome {
        self.columns(std::iter::once(headings.map(str::to_uppercase)).chain(rows))
    }

    /// Prints labels with their values, leaving out those that are empty.
    pub(crate) fn fields<'a>(self, fields: impl IntoIterator<Item = (&'a str, String)>) -> Outcome {
        let filled = fields.into_iter().filter(|(_, value)| !value.is_empty());
        self.columns(filled.map(|(label, value)| [format!("{label}:"), value]))
    }

    /// Prints rows of cells, aligned. With `--json` it prints nothing.
    pub(crate) fn columns(self, rows: impl IntoIterator<Item = impl AsRef<[String]>>) -> Outcome {
        if self.json { Ok(()) } else { print(&align(rows)?) }
    }

    /// Prints on standard error something that did not stop the command.
    pub(crate) fn warn(self, text: impl Display) {
        self.remark(format_args!("warning: {text}"));
    }

    /// Prints on standard error a line that is no part of the result.
    pub(crate) fn remark(self, text: impl Display) {
        let _ = writeln!(io::stderr(), "{}", escape(&text.to_string()));
    }
}

fn print(text: &str) -> Outcome {
    writeln!(io::stdout(), "{text}").map_err(unwritten)
}

fn unwritten(cause: io::Error) -> Failure {
    match cause.kind() {
        io::ErrorKind::BrokenPipe => Failure::ReaderGone,
        _ => io::Error::other(format!("cannot write the output: {cause}")).into(),
    }
}

fn align(rows: impl IntoIterator<Item = impl AsRef<[String]>>) -> io::Result<String> {
    let mut aligned = Vec::new();
    let mut writer = TabWriter::new(&mut aligned);
    for row in rows {
        writeln!(writer, "{}", row.as_ref().iter().map(|cell| escape(cell)).collect::<Vec<_>>().join("\t"))?;
    }
    writer.flush()?;
    Ok(String::from_utf8_lossy(&aligned).lines().map(str::trim_end).collect::<Vec<_>>().join("\n"))
}

/// `text` as one line that a terminal will show and not obey.
pub(crate) fn escape(text: &str) -> String {
    replace_unsafe(text, &[], |out, c| write!(out, "{}", c.escape_default()))
}

/// The same, keeping its lines and its indentation.
pub(crate) fn escape_lines(text: &str) -> String {
    replace_unsafe(&text.replace("\r\n", "\n"), &['\n', '\t'], |out, c| write!(out, "{}", c.escape_default()))
}

/// Replaces control characters, and those that reverse the direction of the text that follows them.
fn replace_unsafe(text: &str, kept: &[char], replace: impl Fn(&mut String, char) -> std::fmt::Result) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut out, c| {
        let is_unsafe = c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let _ = if is_unsafe && !kept.contains(&c) { replace(&mut out, c) } else { out.write_char(c) };
        out
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_steer_a_terminal() {
        assert_eq!(escape("Tōhoku\u{1b}[2J\r\n\u{9b}\u{202e}"), r"Tōhoku\u{1b}[2J\r\n\u{9b}\u{202e}");
        assert_eq!(escape_lines("a\r\n\tb\rc\u{7}"), "a\n\tb\\rc\\u{7}");
    }

    #[test]
    fn a_cell_cannot_add_a_column_or_a_row() {
        let rows = [["東北", "a\tb\nc"], ["Andaman", ""]].map(|row| row.map(String::from));
        assert_eq!(align(rows).unwrap(), "東北     a\\tb\\nc\nAndaman");
    }
}

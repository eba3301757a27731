//! TOML files whose keys are a command's flags, so that a file and a command line can never differ in what they take.

use crate::failure::{Failure, Outcome};
use crate::{input, limits};
use clap::{Arg, Command};
use soapbox_protocol::ErrorCode;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

pub(crate) struct SettingsFile {
    name: String,
    /// What its paths are relative to.
    folder: PathBuf,
}

impl SettingsFile {
    pub(crate) fn read(path: &Path) -> Outcome<(Self, Table)> {
        let text = input::read_text(path, limits::SETTINGS_FILE_BYTES)?;
        let file = Self { name: input::name(path), folder: path.parent().unwrap_or(path).to_owned() };
        // The library's own report quotes the line, which may hold a secret.
        let table = text.parse().map_err(|cause: toml::de::Error| {
            let before = cause.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            file.error(&format!("line {}", before.matches('\n').count() + 1), cause.message())
        })?;
        Ok((file, table))
    }

    /// A fault at `place` in the file.
    pub(crate) fn error(&self, place: &str, cause: impl std::fmt::Display) -> Failure {
        Failure::new(ErrorCode::BadRequest, format!("{}: {place}: {cause}", self.name))
    }

    /// The same failure, saying where in the file its cause is.
    pub(crate) fn locate(&self, place: &str, failure: impl Into<Failure>) -> Failure {
        match failure.into() {
            Failure::Error(error) => Failure::new(error.code, format!("{}: {place}: {error}", self.name)),
            // The parser's first paragraph says what is wrong, and the rest is about the command line.
            Failure::Usage(text) => self.error(
                place,
                Vec::from_iter(text.split("\n\n").take(1).flat_map(str::split_whitespace).skip(1)).join(" "),
            ),
            other => other,
        }
    }

    /// `text` as a path from the file's folder, unless it is a URL.
    pub(crate) fn path(&self, text: &str) -> String {
        if text.contains("://") { text.to_owned() } else { self.folder.join(text).display().to_string() }
    }

    /// The flag of `command` that `key` names, and the words that give it `value`. `place` is the key's in the file.
    pub(crate) fn flag<'c>(
        &self,
        command: &'c Command,
        place: &str,
        key: &str,
        value: &Value,
    ) -> Outcome<(&'c Arg, Vec<String>)> {
        let long = key.to_ascii_lowercase().replace('_', "-");
        let flags = || command.get_arguments().filter(|arg| !matches!(arg.get_long(), None | Some("help" | "config")));
        // A list reads better under a name in the plural.
        let is_it =
            |arg: &&Arg| [Some(&*long), long.strip_suffix('s').filter(|_| !value.is_bool())].contains(&arg.get_long());
        let arg = flags().find(is_it).ok_or_else(|| {
            self.error(
                place,
                format!(
                    "there is no such key. There are: {}",
                    Vec::from_iter(flags().filter_map(Arg::get_long)).join(", ")
                ),
            )
        })?;
        let (long, form) = (
            arg.get_long().unwrap_or_default(),
            arg.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str()),
        );
        if !arg.get_action().takes_values() {
            let is_on = value.as_bool().ok_or_else(|| self.error(place, "write true or false"))?;
            return Ok((arg, Vec::from_iter(is_on.then(|| format!("--{long}")))));
        }
        let text = |value| {
            self.text(place, value)
                .map(|text| if form.ends_with("FILE") || form == "DIR" { self.path(&text) } else { text })
        };
        let values = match (value, form.chars().find(|c| matches!(c, '=' | ':'))) {
            (Value::Array(items), None) => items.iter().map(text).collect::<Outcome<_>>()?,
            (Value::Array(items), Some(_)) => {
                items.iter().map(|item| self.text(place, item)).collect::<Outcome<_>>()?
            }
            (Value::Table(pairs), Some(separator)) => pairs
                .iter()
                .map(|(name, value)| Ok(format!("{name}{separator}{}", text(value)?)))
                .collect::<Outcome<_>>()?,
            (one, None) => vec![text(one)?],
            (one, Some(_)) => vec![self.text(place, one)?],
        };
        Ok((arg, values.into_iter().map(|value: String| format!("--{long}={value}")).collect()))
    }

    /// The flags that `table` gives, after the `positional` arguments.
    pub(crate) fn parse<T: clap::Args>(
        &self,
        place: &str,
        table: &Table,
        positional: Vec<String>,
        adapt: fn(Command) -> Command,
    ) -> Outcome<T> {
        let (command, mut words) = (adapt(T::augment_args(Command::new("file").no_binary_name(true))), Vec::new());
        for (key, value) in table {
            words.extend(self.flag(&command, &format!("{place}.{key}"), key, value)?.1);
        }
        let matches = command.try_get_matches_from(words.into_iter().chain(["--".to_owned()]).chain(positional));
        matches
            .and_then(|matches| T::from_arg_matches(&matches))
            .map_err(|cause| self.locate(place, Failure::Usage(cause.render().to_string())))
    }

    /// A single value, with each `${NAME}` replaced from the environment. `$${` stands for `${`.
    pub(crate) fn text(&self, place: &str, value: &Value) -> Outcome<String> {
        let mut rest = match value {
            Value::String(text) => text.as_str(),
            Value::Integer(number) => return Ok(number.to_string()),
            Value::Float(number) => return Ok(number.to_string()),
            Value::Boolean(flag) => return Ok(flag.to_string()),
            Value::Datetime(time) => return Ok(time.to_string()),
            Value::Array(_) | Value::Table(_) => {
                return Err(self.error(place, format!("write one value, and no {}", value.type_str())));
            }
        };
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                text.extend([before, "${"]);
                rest = after;
                continue;
            }
            let (name, after) = after.split_once('}').ok_or_else(|| self.error(place, "a ${ has no }"))?;
            let value = std::env::var(name).ok().filter(|value| !value.is_empty());
            text.extend([
                before,
                &value.ok_or_else(|| {
                    self.error(place, format!("the environment variable {name} is not set, or is empty"))
                })?,
            ]);
            rest = after;
        }
        Ok(text + rest)
    }
}

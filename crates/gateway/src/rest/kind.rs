//! A path, a query and a form have only text and files. A field's schema says what JSON they stand for.

use super::Refusal;
use bytes::Bytes;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Number, Value};
use soapbox_protocol::{registry::File, wire};
use std::borrow::Cow;

/// The most of a wrong value that an error quotes.
const QUOTED_BYTES: usize = 64;

#[derive(Debug, PartialEq)]
pub(super) enum Kind {
    Text,
    Flag,
    Number,
    /// Written as JSON.
    Record,
    /// JSON, or else text.
    Any,
    File,
    /// A WSDL and then its imports, which only make a value together.
    Contract,
    /// Given once for each item.
    List(Box<Kind>),
    /// Given as `NAME[KEY]` for each entry.
    Map(Box<Kind>),
}

/// One value of a path, a query or a form.
pub(super) struct Item {
    pub(super) file_name: Option<String>,
    pub(super) charset: Option<String>,
    pub(super) bytes: Bytes,
}

impl Item {
    pub(super) fn of(text: impl Into<String>) -> Self {
        Self { file_name: None, charset: None, bytes: text.into().into() }
    }

    pub(super) fn text(&self) -> Result<Cow<'_, str>, Refusal> {
        soapbox_contract::decode(&self.bytes, self.charset.as_deref()).map_err(Refusal::bad)
    }
}

impl Kind {
    pub(super) fn of(schema: &Value, definitions: &Map<String, Value>) -> Self {
        let inner = |schema| Box::new(Self::of(schema, definitions));
        if let Some((_, name)) = schema["$ref"].as_str().and_then(|reference| reference.rsplit_once('/')) {
            return match name {
                "File" => Self::File,
                "Contract" => Self::Contract,
                _ => Self::of(&definitions[name], definitions),
            };
        }
        // Of an optional value the `null` comes last, and a setting's words are all text.
        if let Some(first) = schema["anyOf"].get(0).or(schema["oneOf"].get(0)) {
            return Self::of(first, definitions);
        }
        let by_pattern = schema["patternProperties"].as_object().and_then(|patterns| patterns.values().next());
        let entries = by_pattern.or(schema.get("additionalProperties").filter(|it| it.is_object()));
        match schema["type"].as_str().or(schema["type"][0].as_str()) {
            Some("string") => Self::Text,
            Some("boolean") => Self::Flag,
            Some("integer" | "number") => Self::Number,
            Some("array") => Self::List(inner(&schema["items"])),
            Some(_) => entries.map_or(Self::Record, |entries| Self::Map(inner(entries))),
            None => Self::Any,
        }
    }

    /// The JSON that `item` stands for, as a whole value of this kind.
    pub(super) fn read(&self, item: Item) -> Result<Box<RawValue>, Refusal> {
        if *self == Self::File {
            let name = item.file_name.ok_or_else(|| Refusal::bad("send a file with its name, as a part of a form"))?;
            return raw(&File::new(name, item.bytes));
        }
        let text = item.text()?;
        let refuse = |wanted: &str| {
            Refusal::bad(format!("must be {wanted}, not {:?}", wire::clipped(text.to_string(), QUOTED_BYTES)))
        };
        let json = || serde_json::from_str(&text).map_err(|cause| Refusal::bad(format!("must be JSON: {cause}")));
        match (self, text.trim()) {
            (Self::Text, _) => raw(&text),
            (Self::Flag, "" | "true") => raw(&true),
            (Self::Flag, "false") => raw(&false),
            (Self::Flag, _) => Err(refuse("true or false")),
            (Self::Number, number) => raw(&number.parse::<Number>().map_err(|_| refuse("a number"))?),
            (Self::Any, start) if !start.starts_with(['{', '[']) => json().or_else(|_| raw(&text)),
            _ => json(),
        }
    }
}

pub(super) fn raw(value: &impl serde::Serialize) -> Result<Box<RawValue>, Refusal> {
    to_raw_value(value).map_err(Refusal::bad)
}

//! The JSON Schemas of what is not written as its Rust type would suggest.

use crate::registry::InBase64;
use crate::wire::limits;
use crate::{MessageId, Name, Spelled, Token, broker::Start};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use std::borrow::Cow;
use std::time::{Duration, SystemTime};

/// Stands for a field that holds a contract. The gateway knows such a field by this schema's name.
pub(crate) struct Contract;

macro_rules! schemas {
    ($($type:ty as $name:literal $schema:tt)*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    Name as "Name" {
        "type": "string",
        "pattern": format!("^[A-Za-z0-9_-]{{1,{}}}$", limits::NAME_BYTES),
    }
    MessageId as "Id" {
        "type": "string",
        "description": "Printable ASCII, with no space at either end.",
        "minLength": 1,
        "maxLength": limits::ID_BYTES,
    }
    Token as "Secret" {"type": "string", "format": "password"}
    Spelled<Duration> as "Duration" {"type": "string", "examples": ["200ms", "5s", "2h 30m"]}
    Spelled<SystemTime> as "Time" {"type": "string", "format": "date-time"}
    InBase64 as "Base64" {"type": "string", "contentEncoding": "base64"}
    Start as "Start" {
        "type": ["string", "integer"],
        "description": "A place in a topic: `beginning`, a sequence, a time in UTC, or a duration ago.",
    }
    Contract as "Contract" {
        "type": ["string", "object"],
        "description": "The text of a WSDL. Upload one that has imports as a form, which makes a bundle of the files.",
    }
}

impl<T> JsonSchema for Spelled<Option<T>>
where
    Spelled<T>: JsonSchema,
{
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Option::<Spelled<T>>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Option::<Spelled<T>>::json_schema(generator)
    }
}

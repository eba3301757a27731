//! Names and ids. Each is checked where it enters, so that it is safe in any subject, key or header afterwards.

use crate::{Error, ErrorCode, wire::limits};
use serde::{Deserialize, Serialize};
use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr, sync::Arc};

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $is_legal:expr, $rule:literal) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            /// The text itself.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                if $is_legal(text) {
                    return Ok(Self(text.into()));
                }
                let shown: String = text.chars().take(limits::ID_BYTES + 1).collect();
                Err(Error::new(ErrorCode::BadRequest, format!("{shown:?} {}", $rule)))
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                text.parse()
            }
        }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, formatter)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, formatter)
            }
        }
    };
}

checked_text! {
    /// The name of a topic or a user: 1-64 of `A-Za-z0-9_-`.
    Name,
    |text: &str| {
        (1..=limits::NAME_BYTES).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    },
    "is not a name: use 1-64 of A-Z, a-z, 0-9, _ and -"
}

checked_text! {
    /// What a publisher calls a message, so that sending it twice stores it once: 1-255 printable ASCII characters.
    MessageId,
    // Headers lose the spaces around a value, which would make two ids one.
    |text: &str| {
        (1..=limits::ID_BYTES).contains(&text.len())
            && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
            && text.trim() == text
    },
    "is not a message id: use 1-255 printable ASCII characters, with no space at either end"
}

checked_text! {
    /// What an installation's subjects and streams begin with, so that several can share a NATS account: 1-32 of
    /// `a-z0-9-`, and `soapbox` by default.
    Prefix,
    // With no underscore, one installation's stream is never taken for another's.
    |text: &str| {
        (1..=limits::PREFIX_BYTES).contains(&text.len())
            && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    },
    "is not a prefix: use 1-32 of a-z, 0-9 and -"
}

impl Default for Prefix {
    fn default() -> Self {
        Self("soapbox".into())
    }
}

impl MessageId {
    /// An id that no other message has.
    pub fn unique() -> Self {
        Self(crate::wire::unique_token().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_reach_beyond_its_subject_token() {
        for text in ["", "a.b", "*", ">", "a b", "a\r\n", "é", &"x".repeat(65)] {
            assert_eq!(text.parse::<Name>().unwrap_err().code, ErrorCode::BadRequest, "{text:?}");
        }
        assert_eq!("Coast_7-a".parse::<Name>().unwrap().as_str(), "Coast_7-a");
        assert!(serde_json::from_str::<Name>("\"a.b\"").is_err());
    }

    #[test]
    fn an_id_is_safe_in_a_header() {
        for text in ["", " a", "a ", "a\nb", "é", &"x".repeat(256)] {
            assert!(text.parse::<MessageId>().is_err(), "{text:?}");
        }
        assert!("order 7/2026:a".parse::<MessageId>().is_ok());
        assert_ne!(MessageId::unique(), MessageId::unique());
    }
}

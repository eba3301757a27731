//! The one error that every operation can end with, and how it travels.

use crate::wire::{headers, limits};
use async_nats::HeaderMap;
use serde::{Deserialize, Serialize};
use std::fmt::{self, Write};

/// Why an operation was refused or failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The kind of error, for programs.
    pub code: ErrorCode,
    /// The cause and what to do about it, for people.
    pub message: String,
}

macro_rules! error_codes {
    ($($(#[$doc:meta])* $variant:ident = $text:literal, $status:literal;)*) => {
        /// The kinds of [`Error`]. One that this version does not know is read as [`Internal`](Self::Internal).
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(from = "String", into = "String")]
        #[non_exhaustive]
        pub enum ErrorCode {
            $($(#[$doc])* $variant,)*
        }

        impl ErrorCode {
            /// The code as JSON has it.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            /// The matching HTTP status, which is also the NATS service error code.
            pub fn status(self) -> u16 {
                match self { $(Self::$variant => $status,)* }
            }
        }

        impl From<String> for ErrorCode {
            fn from(text: String) -> Self {
                match text.as_str() { $($text => Self::$variant,)* _ => Self::Internal }
            }
        }
    };
}

error_codes! {
    /// The request itself is wrong: a bad name, a missing field, a setting out of range.
    BadRequest = "bad_request", 400;
    /// The message is ill-formed, or breaks the topic's contract.
    InvalidMessage = "invalid_message", 400;
    /// The contract cannot be read, or cannot make the topic that was asked for.
    InvalidContract = "invalid_contract", 400;
    /// The caller has shown no token, or a wrong one.
    Unauthorized = "unauthorized", 401;
    /// The caller is not a publisher of the topic.
    NotPublisher = "not_publisher", 403;
    /// The caller may not do this.
    Forbidden = "forbidden", 403;
    /// There is no such topic.
    UnknownTopic = "unknown_topic", 404;
    /// There is no such subscriber, publisher, message or file.
    NotFound = "not_found", 404;
    /// It exists already, or is in a state that rules the request out.
    Conflict = "conflict", 409;
    /// The new contract would break publishers or subscribers.
    BreakingChange = "breaking_change", 409;
    /// A size limit was passed.
    TooLarge = "too_large", 413;
    /// Too many wrong tokens have come from the caller's address.
    TooManyAttempts = "too_many_attempts", 429;
    /// A fault in Soapbox, or in what it stored.
    Internal = "internal", 500;
    /// No node answered, or NATS is not ready. The same request may succeed later.
    Unavailable = "unavailable", 503;
    /// There is no room to store the message.
    Full = "full", 507;
}

impl From<ErrorCode> for String {
    fn from(code: ErrorCode) -> Self {
        code.as_str().to_owned()
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl Error {
    /// An error with its message, which is cut short at 4 KiB.
    pub fn new(code: ErrorCode, message: impl fmt::Display) -> Self {
        Self { code, message: crate::wire::clipped(message.to_string(), limits::ERROR_BYTES) }
    }

    /// Whether the same request may succeed if it is sent again.
    pub fn is_transient(&self) -> bool {
        self.code == ErrorCode::Unavailable
    }

    /// The headers of a reply that carries this error: the two of a NATS service, and the whole error as JSON.
    #[doc(hidden)]
    pub fn to_headers(&self) -> HeaderMap {
        let mut map = HeaderMap::new();
        map.insert(headers::SERVICE_ERROR, self.header_text());
        map.insert(headers::SERVICE_ERROR_CODE, self.code.status().to_string());
        map.insert(headers::ERROR, self.header_json());
        map
    }

    /// The whole error as JSON, in ASCII.
    #[doc(hidden)]
    pub fn header_json(&self) -> String {
        ascii(&serde_json::json!(self).to_string())
    }

    /// The message on one line of ASCII, which is all that some NATS clients can read in a header.
    #[doc(hidden)]
    pub fn header_text(&self) -> String {
        ascii(&self.message.replace(char::is_control, " "))
    }

    /// The error in a reply's headers, if there is one.
    #[doc(hidden)]
    pub fn from_headers(map: Option<&HeaderMap>) -> Option<Self> {
        let whole = headers::get(map, headers::ERROR).and_then(|json| serde_json::from_str(json).ok());
        whole.or_else(|| {
            let text = headers::get(map, headers::SERVICE_ERROR).or(headers::get(map, headers::SERVICE_ERROR_CODE))?;
            Some(Self::new(ErrorCode::Internal, text))
        })
    }
}

/// Writes all but printable ASCII as JSON's `\uXXXX`.
fn ascii(text: &str) -> String {
    text.encode_utf16().fold(String::new(), |mut out, unit| {
        let _ = match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => out.write_char(byte.into()),
            _ => write!(out, "\\u{unit:04x}"),
        };
        out
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_crosses_headers_whole_and_cannot_add_one() {
        let error = Error::new(ErrorCode::InvalidMessage, "line 2: \"Tōhoku 🌊\"\r\nX-Added: 1");
        let map = error.to_headers();
        assert!(map.iter().flat_map(|(_, values)| values).all(|value| value.as_str().is_ascii()));
        assert!(!headers::get(Some(&map), headers::SERVICE_ERROR).unwrap().contains('\n'));
        assert_eq!(Error::from_headers(Some(&map)), Some(error));
    }

    #[test]
    fn a_code_from_a_later_version_is_still_an_error() {
        let error: Error = serde_json::from_str(r#"{"code": "brand_new", "message": "no"}"#).unwrap();
        assert_eq!(error.code, ErrorCode::Internal);
    }
}

//! SOAP 1.1 and 1.2 on the wire.

pub(crate) mod encoding;
pub(crate) mod envelope;
mod fault;
mod multipart;
mod security;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use xmlparser::{Token, Tokenizer};

pub use self::envelope::Message;
pub use self::fault::{Blame, certain_fault_reason, fault_reason};
pub use self::multipart::{MimePart, root_part};
pub use self::security::{Password, security_header, username_token};
use crate::text::decode;

/// What cannot stand inside a quoted header value, beside everything that is not ASCII.
const UNQUOTABLE: &AsciiSet = &CONTROLS.add(b'"').add(b'\\');

/// A version of SOAP.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SoapVersion {
    /// SOAP 1.1.
    #[serde(rename = "1.1")]
    V11,
    /// SOAP 1.2.
    #[serde(rename = "1.2")]
    V12,
}

impl SoapVersion {
    pub(crate) fn namespace(self) -> &'static str {
        match self {
            Self::V11 => "http://schemas.xmlsoap.org/soap/envelope/",
            Self::V12 => "http://www.w3.org/2003/05/soap-envelope",
        }
    }

    pub(crate) fn of_namespace(namespace: &str) -> Option<Self> {
        [Self::V11, Self::V12].into_iter().find(|version| version.namespace() == namespace)
    }

    /// A whole envelope around header blocks and a body's content, which are XML already.
    pub fn envelope(self, headers: &str, body: &str) -> String {
        let (open, close) = if headers.is_empty() { ("", "") } else { ("<soap:Header>", "</soap:Header>") };
        let start = r#"<?xml version="1.0" encoding="UTF-8"?><soap:Envelope xmlns:soap=""#;
        [start, self.namespace(), "\">", open, headers, close, "<soap:Body>", body, "</soap:Body></soap:Envelope>"]
            .concat()
    }

    /// The value of `Content-Type`.
    pub fn content_type(self, action: &str) -> String {
        match self {
            Self::V11 => "text/xml; charset=utf-8".to_owned(),
            Self::V12 if action.is_empty() => "application/soap+xml; charset=utf-8".to_owned(),
            Self::V12 => format!("application/soap+xml; charset=utf-8; action={}", quoted(action)),
        }
    }

    /// The value of `SOAPAction`, which only SOAP 1.1 has.
    pub fn soap_action(self, action: &str) -> Option<String> {
        (self == Self::V11).then(|| quoted(action))
    }

    /// The version in which to answer a request: its envelope's, else its content type's.
    pub fn of_request(content_type: Option<&str>, body: &[u8]) -> Self {
        let by_type = if has_type(content_type, "application/soap+xml") { Self::V12 } else { Self::V11 };
        Self::of_envelope(&beginning(body, 16 << 10)).unwrap_or(by_type)
    }

    fn of_envelope(text: &str) -> Option<Self> {
        let mut tokens = lenient_tokens(text).skip_while(|token| !matches!(token, Token::ElementStart { .. }));
        let Token::ElementStart { prefix: used, .. } = tokens.next()? else { return None };
        let declaration = if used.is_empty() { ("", "xmlns") } else { ("xmlns", used.as_str()) };
        loop {
            let Token::Attribute { prefix, local, value, .. } = tokens.next()? else { return None };
            if (prefix.as_str(), local.as_str()) == declaration {
                return Self::of_namespace(&value);
            }
        }
    }
}

impl std::fmt::Display for SoapVersion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::V11 { "1.1" } else { "1.2" })
    }
}

/// The WS-Addressing header blocks of a call.
pub fn addressing_headers(to: &str, action: &str, message_id: &str) -> String {
    let mut blocks = String::new();
    for (name, value) in [("To", to), ("Action", action), ("MessageID", message_id)] {
        blocks.extend(["<", name, r#" xmlns="http://www.w3.org/2005/08/addressing">"#]);
        crate::xml::escape(value, false, &mut blocks);
        blocks.extend(["</", name, ">"]);
    }
    blocks
}

fn quoted(action: &str) -> String {
    format!("\"{}\"", utf8_percent_encode(action, UNQUOTABLE))
}

fn has_type(content_type: Option<&str>, media_type: &str) -> bool {
    let given = content_type.and_then(|value| value.split(';').next());
    given.is_some_and(|given| given.trim().eq_ignore_ascii_case(media_type))
}

/// The first `length` bytes as text, although they may end inside a character.
fn beginning(bytes: &[u8], length: usize) -> std::borrow::Cow<'_, str> {
    let bytes = &bytes[..bytes.len().min(length)];
    decode(bytes, None).unwrap_or_else(|_| encoding_rs::UTF_8.decode(bytes).0)
}

/// As many tokens as can be read, with no regard for nesting or namespaces. A DOCTYPE is passed over.
fn lenient_tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let text = &text[crate::xml::declaration(text).end..];
    let root = Tokenizer::from(text).map_while(Result::ok).find(|token| matches!(token, Token::ElementStart { .. }));
    Tokenizer::from_fragment(text, root.map_or(0, |root| root.span().start())..text.len()).map_while(Result::ok)
}

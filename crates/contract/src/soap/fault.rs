//! Faults: ours to write, and subscribers' to recognise.

use std::borrow::Cow;

use xmlparser::{ElementEnd, Token};

use super::{SoapVersion, beginning, has_type, lenient_tokens};
use crate::error::printable;
use crate::limits::REASON_CHARS;
use crate::xml::{Node, escape};

const UNSEEN: &str = "the reply's SOAP Header is too long, or too broken, to see whether a Fault follows";

/// Whose fault it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// The request is wrong, and will be refused again.
    Sender,
    /// The request may succeed later.
    Receiver,
}

impl SoapVersion {
    /// A whole envelope holding a Fault. `code` is for programs, and goes into the detail.
    pub fn fault(self, blame: Blame, code: &str, reason: &str) -> String {
        let [code, reason] = [code, reason].map(|text| {
            let mut escaped = String::new();
            escape(text, false, &mut escaped);
            escaped
        });
        let detail = format!(r#"<code xmlns="urn:soapbox:fault">{code}</code>"#);
        let content = match self {
            Self::V11 => {
                let blamed = if blame == Blame::Sender { "Client" } else { "Server" };
                format!(
                    "<faultcode>soap:{blamed}</faultcode><faultstring>{reason}</faultstring><detail>{detail}</detail>"
                )
            }
            Self::V12 => format!(
                "<soap:Code><soap:Value>soap:{blame:?}</soap:Value></soap:Code>\
                 <soap:Reason><soap:Text xml:lang=\"en\">{reason}</soap:Text></soap:Reason>\
                 <soap:Detail>{detail}</soap:Detail>"
            ),
        };
        self.envelope("", &format!("<soap:Fault>{content}</soap:Fault>"))
    }
}

/// If `reply` is a SOAP Fault, its reason, on one line.
///
/// Mistaking a Fault for an acknowledgement loses a message, so this asks little: the reply may be cut short, be a
/// part of `multipart/related`, or use prefixes that it never declares. An Envelope that breaks off before its Body's
/// content may hide a Fault, and so has a reason too.
pub fn fault_reason(content_type: Option<&str>, reply: &[u8]) -> Option<String> {
    if reply.is_empty() {
        return None;
    }
    let charset = content_type.and_then(crate::charset);
    let labelled = charset.and_then(|charset| crate::decode(reply, Some(charset)).ok());
    let text = labelled.unwrap_or_else(|| beginning(reply, reply.len()));
    if !text.contains("Envelope") {
        return None;
    }
    if has_type(content_type, "multipart/related") || text.trim_start().starts_with("--") {
        // Each part's content follows a blank line. The root part is usually the first, but need not be.
        let text = text.replace("\r\n", "\n");
        return text.split("\n--").find_map(|part| reason_in(part.split_once("\n\n")?.1));
    }
    reason_in(&text)
}

/// Like [`fault_reason`], but only for a Fault that is there to be seen. Taking a broken reply for a refusal would leave
/// its call's effect behind.
pub fn certain_fault_reason(content_type: Option<&str>, reply: &[u8]) -> Option<String> {
    fault_reason(content_type, reply).filter(|reason| reason != UNSEEN)
}

fn reason_in(text: &str) -> Option<String> {
    let mut path = Vec::new();
    let (mut is_fault, mut has_seen_body) = (false, false);
    let (mut code, mut reason) = (String::new(), String::new());
    for token in lenient_tokens(text) {
        if let Token::ElementEnd { end, .. } = token {
            has_seen_body |= match path[..] {
                ["Envelope", "Body"] => end != ElementEnd::Open,
                ["Envelope", "Body", _] => true,
                _ => false,
            };
        }
        let words = match token {
            Token::ElementStart { local, .. } => {
                path.push(local.as_str());
                is_fault |= path == ["Envelope", "Body", "Fault"];
                continue;
            }
            Token::ElementEnd { end: ElementEnd::Close(..) | ElementEnd::Empty, .. } => {
                // SOAP 1.2 may repeat the reason in other languages.
                if path.pop().is_some() && !reason.trim().is_empty() {
                    break;
                }
                continue;
            }
            Token::Text { text } if is_fault => unescaped(text.as_str()),
            Token::Cdata { text, .. } => text.as_str().into(),
            _ => continue,
        };
        match path[..] {
            ["Envelope", "Body", "Fault", "faultstring" | "Reason", ..] => reason.push_str(&words),
            ["Envelope", "Body", "Fault", "faultcode" | "Code", ..] => code.push_str(&words),
            _ => {}
        }
    }
    if !is_fault && !has_seen_body && path.first() == Some(&"Envelope") {
        return Some(UNSEEN.to_owned());
    }
    let said = [&reason, &code].into_iter().find(|said| !said.trim().is_empty()).map_or("no reason given", |said| said);
    is_fault.then(|| printable(&said.split_whitespace().collect::<Vec<_>>().join(" "), REASON_CHARS))
}

fn unescaped(text: &str) -> Cow<'_, str> {
    Node::parse(&format!("<_>{text}</_>")).map_or(text.into(), |node| node.text.into_owned().into())
}

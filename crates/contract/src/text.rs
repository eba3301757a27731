//! Bytes to text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use crate::error::{Problem, Rejection, brief};

/// Decodes a message or a contract's file: by its byte order mark, else by `charset` (from HTTP), else by its XML
/// declaration, else as UTF-8. Clean UTF-8 is borrowed.
pub fn decode<'a>(bytes: &'a [u8], charset: Option<&str>) -> Result<Cow<'a, str>, Rejection> {
    let labelled = match charset {
        Some(label) => Encoding::for_label_no_replacement(label.trim_matches('"').as_bytes())
            .ok_or_else(|| Rejection::new(format!("the charset \"{}\" is unknown: send UTF-8", brief(label))))?,
        None => xmldecl::parse(bytes.trim_ascii_start()).unwrap_or(UTF_8),
    };
    let (mut text, encoding, malformed) = labelled.decode(bytes);
    if malformed {
        let line = text.find(char::REPLACEMENT_CHARACTER).map(|offset| line_at(text.as_bytes(), offset));
        let message = format!(
            "the text is not valid {}: save it as UTF-8, or name its encoding in the XML declaration",
            encoding.name()
        );
        return Err(vec![Problem::new(message, line)].into());
    }
    // The declaration now names the wrong encoding, and would garble the text if it were decoded again.
    if let Cow::Owned(text) = &mut text {
        let declaration = crate::xml::declaration(text);
        text.replace_range(declaration, "");
    }
    Ok(text)
}

/// The charset that a `Content-Type` names.
pub fn charset(content_type: &str) -> Option<&str> {
    let mut parameters = content_type.split(';').filter_map(|parameter| parameter.split_once('='));
    Some(parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?.1.trim())
}

pub(crate) fn line_at(text: &[u8], offset: usize) -> u32 {
    let before = &text[..offset.min(text.len())];
    let ends = memchr::memchr2_iter(b'\n', b'\r', before).filter(|&at| !text[at..].starts_with(b"\r\n")).count();
    u32::try_from(ends + 1).unwrap_or(u32::MAX)
}

//! The WS-Security UsernameToken in an envelope's header.

use super::{SoapVersion, beginning};
use crate::error::Rejection;
use crate::limits::{CONTRACT_DEPTH, MESSAGE_BREADTH, SECURITY_BYTES};
use crate::xml::{Event, Reader, escape};

const WSSE: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd";

const PROFILE: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss";

/// How a UsernameToken proves its user.
#[derive(Clone, Copy)]
pub enum Password<'a> {
    /// With the password itself.
    Text(&'a str),
    /// With the SHA-1 of the nonce, the time and the password, in base64.
    Digest(&'a str),
}

/// A `Security` header block with a UsernameToken. `nonce` is in base64, and `created` is an `xs:dateTime`.
pub fn security_header(user: &str, password: Password<'_>, nonce: &str, created: &str) -> String {
    let (kind, password) = match password {
        Password::Text(text) => ("PasswordText", text),
        Password::Digest(digest) => ("PasswordDigest", digest),
    };
    let [user, password, nonce, created] = [user, password, nonce, created].map(|text| {
        let mut escaped = String::new();
        escape(text, false, &mut escaped);
        escaped
    });
    format!(
        "<wsse:Security xmlns:wsse=\"{WSSE}\" soap:mustUnderstand=\"1\"><wsse:UsernameToken>\
         <wsse:Username>{user}</wsse:Username>\
         <wsse:Password Type=\"{PROFILE}-username-token-profile-1.0#{kind}\">{password}</wsse:Password>\
         <wsse:Nonce EncodingType=\"{PROFILE}-soap-message-security-1.0#Base64Binary\">{nonce}</wsse:Nonce>\
         <Created xmlns=\"{PROFILE}-wssecurity-utility-1.0.xsd\">{created}</Created>\
         </wsse:UsernameToken></wsse:Security>"
    )
}

/// The name and the password in an envelope's first UsernameToken, if it has one. The Body is not read.
pub fn username_token(message: &[u8]) -> Result<Option<(String, String)>, Rejection> {
    let text = beginning(message, SECURITY_BYTES);
    let mut reader = Reader::new(&text, CONTRACT_DEPTH, MESSAGE_BREADTH);
    // How many of the open elements are on the way to the token, and which of its two fields is being read.
    let (mut matched, mut field, mut fields) = (0, None, [String::new(), String::new()]);
    while let Some(event) = reader.next()? {
        match event {
            Event::Start(tag) => {
                let (soap, wsse) = (SoapVersion::of_namespace(&tag.ns).is_some(), tag.ns == WSSE);
                match (reader.depth(), matched, tag.local) {
                    (1, 0, "Envelope") | (2, 1, "Header") if soap => matched += 1,
                    (1 | 2, ..) => break,
                    (3, 2, "Security") | (4, 3, "UsernameToken") if wsse => matched += 1,
                    (5, 4, "Username") if wsse => field = Some(0),
                    (5, 4, "Password") if wsse => {
                        if tag.attribute("", "Type").is_some_and(|kind| !kind.ends_with("PasswordText")) {
                            let advice = "only a hash of the token is stored, so send it as PasswordText, over TLS";
                            return Err(Rejection::new(advice));
                        }
                        field = Some(1);
                    }
                    _ => field = None,
                }
            }
            Event::Text(text) => field.into_iter().for_each(|index: usize| fields[index].push_str(&text)),
            Event::End(_) if matched == 4 && reader.depth() < matched => {
                return Ok(Some(fields.map(|text| text.trim().to_owned()).into()));
            }
            Event::End(_) => (matched, field) = (matched.min(reader.depth()), None),
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn security(kind: &str) -> String {
        format!(
            "<o:Security xmlns:o='{WSSE}'><Timestamp/><o:UsernameToken>\r\n<o:Username> buoy </o:Username>\
             <o:Password {kind}>a&amp;b</o:Password><o:Nonce>7</o:Nonce></o:UsernameToken></o:Security>"
        )
    }

    #[test]
    fn the_token_is_found_in_either_version_and_any_encoding() {
        for version in [SoapVersion::V11, SoapVersion::V12] {
            let headers = format!("<To>here</To>{}", security("Type='urn:profile#PasswordText'"));
            let envelope = version.envelope(&headers, &"<a/>".repeat(SECURITY_BYTES));
            let utf16: Vec<_> = format!("\u{feff}{envelope}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            for bytes in [envelope.as_bytes(), &utf16] {
                assert_eq!(username_token(bytes).unwrap(), Some(("buoy".to_owned(), "a&b".to_owned())));
            }
        }
    }

    #[test]
    fn only_a_token_in_its_place_counts() {
        let envelope = |headers: &str, body: &str| SoapVersion::V11.envelope(headers, body);
        let token = security("");
        let elsewhere = [
            envelope("", &token),
            envelope(&format!("<Quote>{token}</Quote>"), ""),
            envelope(&token.replace(WSSE, "urn:other"), ""),
            token,
        ];
        for text in elsewhere {
            assert_eq!(username_token(text.as_bytes()).unwrap(), None, "{text}");
        }
        let digest = envelope(&security("Type='urn:profile#PasswordDigest'"), "");
        assert!(username_token(digest.as_bytes()).unwrap_err().to_string().contains("PasswordText"));
    }
}

//! What proves the broker to a subscriber: Standard Webhooks signatures and WS-Security's UsernameToken.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::{digest, hmac};
use soapbox_contract::{Password, security_header};
use soapbox_protocol::{Error, ErrorCode, Token, broker::Login};
use std::time::SystemTime;
use uuid::Uuid;

/// The key in a secret of the form `whsec_BASE64`.
pub(super) fn key(secret: &Token) -> Result<hmac::Key, Error> {
    let bytes = secret.reveal().strip_prefix("whsec_").and_then(|text| BASE64_STANDARD.decode(text).ok());
    let bytes = bytes.filter(|bytes| (24..=64).contains(&bytes.len())).ok_or_else(|| {
        let advice = "Make one with: echo whsec_$(head -c 32 /dev/urandom | base64)";
        Error::new(ErrorCode::BadRequest, format!("--secret must be whsec_ and 24 to 64 bytes in base64. {advice}"))
    })?;
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

/// The value of `webhook-signature`.
pub(super) fn signatures(keys: &[hmac::Key], id: &str, timestamp: &str, body: &[u8]) -> String {
    let sign = |key| {
        let mut context = hmac::Context::with_key(key);
        [id.as_bytes(), b".", timestamp.as_bytes(), b".", body].into_iter().for_each(|part| context.update(part));
        format!("v1,{}", BASE64_STANDARD.encode(context.sign()))
    };
    keys.iter().map(sign).collect::<Vec<_>>().join(" ")
}

/// Names a message among those of all topics and publishers. It is the same at each attempt.
pub(super) fn universal_id(topic: &str, publisher: &str, id: &str) -> Uuid {
    let hash = digest::digest(&digest::SHA256, format!("{topic} {publisher} {id}").as_bytes());
    uuid::Builder::from_custom_bytes(std::array::from_fn(|index| hash.as_ref()[index])).into_uuid()
}

/// A header block with a nonce and a time of its own, as receivers refuse one that they have seen.
pub(super) fn username_token(login: &Login, as_digest: bool) -> Result<String, Error> {
    let nonce = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new());
    let nonce = nonce.map_err(|_| Error::new(ErrorCode::Internal, "the system gives no random bytes"))?.expose();
    let (created, password) =
        (humantime::format_rfc3339_millis(SystemTime::now()).to_string(), login.password.reveal());
    let digest = password_digest(&nonce, &created, password);
    let proof = if as_digest { Password::Digest(&digest) } else { Password::Text(password) };
    Ok(security_header(&login.user, proof, &BASE64_STANDARD.encode(nonce), &created))
}

fn password_digest(nonce: &[u8], created: &str, password: &str) -> String {
    let text = [nonce, created.as_bytes(), password.as_bytes()].concat();
    BASE64_STANDARD.encode(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_of_the_nonce_the_time_and_the_password_in_that_order() {
        // The SHA-1 of "abc".
        assert_eq!(password_digest(b"a", "b", "c"), "qZk+NkcGgWq6PiVxeFDCbJzQ2J0=");
    }

    #[test]
    fn a_secret_that_is_refused_is_not_quoted() {
        for secret in ["c2hvcnQtc2hvcnQtc2hvcnQtc2hvcnQtc2hvcnQ=", "whsec_c2hvcnQ=", "whsec_c2hvcnQ?"] {
            assert!(!key(&secret.into()).unwrap_err().message.contains("c2hv"));
        }
    }
}

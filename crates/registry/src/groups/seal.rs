//! What crosses the link: a random nonce, then XChaCha20-Poly1305 over the sender's session, a counter and the message.
//!
//! The subject is authenticated too. So a message for one session opens for no other, and as a session's number is new
//! each time, such a message also proves that its sender is alive now. Nothing else from a sender counts until one has.

use super::roll::SessionId;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use ring::{hmac, rand};
use serde::{Deserialize, Serialize};
use soapbox_protocol::{Error, ErrorCode, wire};
use std::collections::HashMap;

const NONCE_BYTES: usize = 24;

/// A group's secret. Its `Debug` hides it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct GroupKey([u8; 32]);

impl std::fmt::Debug for GroupKey {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("GroupKey(..)")
    }
}

impl GroupKey {
    pub(crate) fn new() -> Result<Self, Error> {
        random().map(Self)
    }

    fn derive(&self, purpose: &str) -> [u8; 32] {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), purpose.as_bytes());
        std::array::from_fn(|at| tag.as_ref()[at])
    }
}

fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    let filled = rand::SecureRandom::fill(&rand::SystemRandom::new(), &mut bytes);
    filled.map(|()| bytes).map_err(|_| Error::new(ErrorCode::Internal, "the system gives no random numbers"))
}

/// A message that has opened, and that has not been heard before.
#[derive(Debug)]
pub(super) struct Opened {
    pub(super) from: SessionId,
    pub(super) counter: u64,
    /// Whether it was sent during our session. One that was not may be an old recording.
    pub(super) is_fresh: bool,
    pub(super) body: Bytes,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    /// Sealed with another key, or for another subject, or altered.
    Unopened,
    Replayed,
}

/// The last counters of a sender. They are kept apart, as two subscriptions are not read in step.
#[derive(Default)]
struct Heard {
    to_all: u64,
    to_us: u64,
    first_to_us: Option<u64>,
}

/// One session's end of the link.
pub(super) struct Seal {
    cipher: XChaCha20Poly1305,
    prefix: String,
    session: SessionId,
    counter: u64,
    heard: HashMap<SessionId, Heard>,
}

impl Seal {
    pub(super) fn new(key: &GroupKey, session: SessionId) -> Self {
        let cipher = XChaCha20Poly1305::new(&key.derive("soapbox link 1 cipher").into());
        let prefix =
            format!("soapbox.link.{}", BASE64_URL_SAFE_NO_PAD.encode(&key.derive("soapbox link 1 subject")[..15]));
        Self { cipher, prefix, session, counter: 0, heard: HashMap::new() }
    }

    /// That of one session, or of all.
    pub(super) fn subject(&self, to: Option<SessionId>) -> String {
        to.map_or_else(|| format!("{}.all", self.prefix), |session| format!("{}.{session:x}", self.prefix))
    }

    /// The subject and the payload. Messages must be sent in the order in which they were sealed.
    pub(super) fn seal(&mut self, to: Option<SessionId>, body: &[u8]) -> Result<(String, Vec<u8>), Error> {
        self.counter += 1;
        let (subject, nonce) = (self.subject(to), random::<NONCE_BYTES>()?);
        let text = [&wire::pack(&(self.session, self.counter)), body].concat();
        let sealed = self.cipher.encrypt(&nonce.into(), Payload { msg: &text, aad: subject.as_bytes() });
        let sealed = sealed.map_err(|_| Error::new(ErrorCode::Internal, "a message is too long to seal"))?;
        Ok((subject, [nonce.as_slice(), &sealed].concat()))
    }

    /// Opens what came on our own subject if `is_for_us`, and otherwise on that of all.
    pub(super) fn open(&mut self, is_for_us: bool, payload: &[u8]) -> Result<Opened, Refusal> {
        let (nonce, sealed) = payload.split_first_chunk::<NONCE_BYTES>().ok_or(Refusal::Unopened)?;
        let subject = self.subject(is_for_us.then_some(self.session));
        let text = self.cipher.decrypt(&XNonce::from(*nonce), Payload { msg: sealed, aad: subject.as_bytes() });
        let text = Bytes::from(text.map_err(|_| Refusal::Unopened)?);
        let ((from, counter), body) = wire::unpack::<(SessionId, u64)>(&text).map_err(|_| Refusal::Unopened)?;

        let heard = self.heard.entry(from).or_default();
        let last = if is_for_us { &mut heard.to_us } else { &mut heard.to_all };
        if counter <= *last || from == self.session {
            return Err(Refusal::Replayed);
        }
        *last = counter;
        heard.first_to_us = heard.first_to_us.or(is_for_us.then_some(counter));
        let is_fresh = heard.first_to_us.is_some_and(|first| counter >= first);
        Ok(Opened { from, counter, is_fresh, body: text.slice_ref(body) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends<const N: usize>() -> [Seal; N] {
        let key = GroupKey::new().unwrap();
        std::array::from_fn(|session| Seal::new(&key, session as u64))
    }

    #[test]
    fn a_message_opens_once_and_only_whole_with_its_key_and_on_its_subject() {
        let ([mut one, mut two, mut three], [_, mut stranger]) = (ends(), ends());
        let (subject, payload) = one.seal(Some(1), b"seawatch").unwrap();
        assert!(subject == two.subject(Some(1)) && subject != stranger.subject(Some(1)));
        assert!(!payload.windows(8).any(|text| text == b"seawatch"));
        for at in 0..payload.len() {
            let mut altered = payload.clone();
            altered[at] ^= 1;
            assert_eq!(two.open(true, &altered).unwrap_err(), Refusal::Unopened);
            assert_eq!(two.open(true, &payload[..at]).unwrap_err(), Refusal::Unopened);
        }
        for wrong in [stranger.open(true, &payload), three.open(true, &payload), two.open(false, &payload)] {
            assert_eq!(wrong.unwrap_err(), Refusal::Unopened);
        }
        assert_eq!(two.open(true, &payload).unwrap().body, "seawatch");
        assert_eq!(two.open(true, &payload).unwrap_err(), Refusal::Replayed);
    }

    #[test]
    fn a_recording_from_before_our_session_is_never_fresh() {
        let [mut one, mut two] = ends();
        let [first, second, direct, later] = [None, None, Some(1), None].map(|to| one.seal(to, b"").unwrap().1);
        let heard = [(false, &first), (true, &direct), (false, &second), (false, &later)];
        assert_eq!(heard.map(|(is_for_us, it)| two.open(is_for_us, it).unwrap().is_fresh), [false, true, false, true]);
        assert_eq!(one.open(false, &later).unwrap_err(), Refusal::Replayed);
    }
}

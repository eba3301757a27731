//! How a subscriber is to be called: what is stored of that, and the same made ready for use.

use crate::limits;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use soapbox_contract::{Assignment, SoapVersion, XPath};
use soapbox_platform::Passage;
use soapbox_protocol::broker::{Format, Login, SubscriberSettings};
use soapbox_protocol::{Name, Token, wire::Time};
use std::time::Duration;

/// What is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub(crate) asked: SubscriberSettings,
    /// The contract's version when the subscriber was added, so that an update of the topic does not change it.
    pub(crate) soap: SoapVersion,
    /// A secret that has been replaced, and until when it still signs.
    pub(crate) old_secret: Option<(Token, Time)>,
    pub(crate) heartbeat: Option<Heartbeat>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Heartbeat {
    /// With no envelope.
    pub(crate) body: String,
    /// That of the contract's operation which takes it, if there is one.
    pub(crate) action: Option<String>,
}

impl Heartbeat {
    /// `body` as it is to be sent now.
    pub(super) fn stamp(body: &str) -> String {
        body.replace("{now}", &humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string())
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Route {
    Sdk,
    Nats(Format),
    Http(Format),
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) name: Name,
    /// That of its subscription.
    pub(crate) id: u64,
    pub(crate) profile: Profile,
    pub(crate) route: Route,
    pub(crate) timeout: Duration,
    pub(crate) retry_delay: Duration,
    pub(crate) max_attempts: u32,
    pub(crate) filter: Option<XPath>,
    pub(super) ack_when: Option<XPath>,
    pub(super) set: Vec<Assignment>,
}

impl Settings {
    pub(crate) fn new(name: Name, id: u64, profile: Profile) -> Self {
        let asked = &profile.asked;
        let path = |text: &String| XPath::new(text, asked.namespaces.clone());
        let soap = if profile.soap == SoapVersion::V11 { Format::Soap11 } else { Format::Soap12 };
        Self {
            name,
            id,
            route: match asked.url {
                Some(_) => Route::Http(asked.format.unwrap_or(soap)),
                None => asked.format.map_or(Route::Sdk, Route::Nats),
            },
            timeout: asked.timeout.unwrap_or(limits::CALL_TIMEOUT),
            retry_delay: asked.retry_delay.unwrap_or(limits::RETRY_DELAY),
            max_attempts: asked.max_attempts.unwrap_or(limits::MAX_ATTEMPTS),
            filter: asked.filter.as_ref().map(path),
            ack_when: asked.ack_when.as_ref().map(path),
            set: asked.set.iter().map(|it| Assignment::new(path(&it.path), &it.value)).collect(),
            profile,
        }
    }

    pub(crate) fn asked(&self) -> &SubscriberSettings {
        &self.profile.asked
    }

    /// Whether it is not to see every message as it was published.
    pub(crate) fn is_apart(&self) -> bool {
        self.filter.is_some() || !self.set.is_empty()
    }

    /// Whether it takes the frames that all SDK subscribers share.
    pub(crate) fn takes_frames(&self) -> bool {
        self.route == Route::Sdk && !self.is_apart() && self.asked().rate.is_none()
    }

    pub(super) fn passage(&self) -> Passage<'_> {
        let asked = self.asked();
        let identity = asked.client_cert.as_deref().zip(asked.client_key.as_ref().map(Token::reveal));
        Passage { ca: asked.ca.as_deref(), identity, proxy: asked.proxy.as_ref().map(Token::reveal) }
    }

    /// What users are shown: with the defaults filled in, and in place of each secret its name.
    pub(crate) fn shown(&self) -> (SubscriberSettings, Vec<String>) {
        let mut it = self.asked().clone();
        (it.timeout, it.retry_delay, it.max_attempts) =
            (Some(self.timeout), Some(self.retry_delay), Some(self.max_attempts));
        if let Route::Http(format) = self.route {
            it.format = Some(format);
        }
        let taken = [
            ("secret", it.secret.take().is_some()),
            ("basic", it.basic.take().is_some()),
            ("bearer", it.bearer.take().is_some()),
            ("username_token", it.username_token.take().is_some()),
            ("headers", !std::mem::take(&mut it.headers).is_empty()),
            ("client_key", it.client_key.take().is_some()),
            ("proxy", it.proxy.take().is_some()),
        ];
        (it, taken.iter().filter(|(_, was_there)| *was_there).map(|(name, _)| (*name).to_owned()).collect())
    }

    /// `text` without the secrets that the subscriber is sent, as its replies may quote them.
    pub(super) fn hide(&self, mut text: String) -> String {
        let asked = self.asked();
        let logins = || asked.basic.iter().chain(&asked.username_token);
        let tokens = logins()
            .map(|login| &login.password)
            .chain(&asked.bearer)
            .chain(&asked.secret)
            .chain(asked.headers.values());
        let basic = asked.basic.as_ref().map(basic_credentials);
        for secret in basic.as_deref().into_iter().chain(tokens.map(Token::reveal)) {
            // So short a value is no secret, and would blot out innocent text.
            if secret.len() >= limits::SECRET_LEAST_BYTES {
                let escaped = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                text = blot_out(&blot_out(&text, &escaped), secret);
            }
        }
        text
    }
}

pub(super) const HIDDEN: &str = "[hidden]";

/// Also where a long secret has been cut short, as a Fault's reason is.
fn blot_out(mut text: &str, secret: &str) -> String {
    let (start, mut clean) = (&secret[..secret.floor_char_boundary(limits::SECRET_START_BYTES)], String::new());
    while let Some(at) = text.find(start) {
        let same = text[at..].chars().zip(secret.chars()).take_while(|(ours, its)| ours == its);
        clean.extend([&text[..at], HIDDEN]);
        text = &text[at + same.map(|(ours, _)| ours.len_utf8()).sum::<usize>()..];
    }
    clean + text
}

pub(super) fn basic_credentials(login: &Login) -> String {
    BASE64_STANDARD.encode(format!("{}:{}", login.user, login.password.reveal()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_secret_is_hidden_whole_or_cut_short() {
        let secret = "é0123456789".repeat(60);
        let text = format!("bad {secret}, é0 and {}…", &secret[..480]);
        assert_eq!(super::blot_out(&text, &secret), "bad [hidden], é0 and [hidden]…");
    }
}

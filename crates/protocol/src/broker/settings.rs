use super::Format;
use crate::Token;
use std::{collections::BTreeMap, time::Duration};

request! {
    /// A user's name and password at a subscriber.
    #[derive(PartialEq)]
    Login {
        /// The name.
        user: String,
        /// The password.
        password: Token,
    }
}

request! {
    /// A value that one subscriber gets in place of the publisher's.
    #[derive(PartialEq)]
    Replacement {
        /// An XPath that selects attributes, or elements with only text in them.
        path: String,
        /// What they are to hold.
        value: String,
    }
}

request! {
    /// How a subscriber is called, and with what. In an XPath, a name without a prefix matches by its local name.
    ///
    /// With a `url` it is called over HTTP; with only a `format`, by plain NATS requests; with neither, through the SDK.
    #[derive(Default, PartialEq)]
    SubscriberSettings {}
    optional {
        /// An `http` or `https` URL.
        url: Option<String>,
        /// With a `url`, the contract's SOAP version by default.
        format: Option<Format>,
        /// With a `url`: send messages with `Content-Encoding: gzip`.
        gzip: bool,
        /// For the SDK: the size in bytes above which it gets a notice, and fetches the body if its handler asks.
        pull_above: Option<u64>,
        /// How long a call may take: 15 seconds by default.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        timeout: Option<Duration>,
        /// The first wait after a failure, which then doubles: 1 second by default.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        retry_delay: Option<Duration>,
        /// How often a message may be refused before it becomes a dead letter: 8 by default.
        max_attempts: Option<u32>,
        /// The most calls a second.
        rate: Option<f64>,
        /// Messages older than this are skipped.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        expire_after: Option<Duration>,
        /// When more messages than this are pending, the oldest are skipped.
        max_backlog: Option<u64>,
        /// An XPath that must be true of a message's body, or the message is not sent.
        filter: Option<String>,
        /// An XPath that must be true of the whole reply, or the message counts as refused.
        ack_when: Option<String>,
        /// What differs for this subscriber.
        set: Vec<Replacement>,
        /// The namespace of each prefix in those XPaths.
        namespaces: BTreeMap<String, String>,
        /// With a `url`: a message to send while the feed is quiet. `{now}` in it stands for the time.
        heartbeat: Option<String>,
        /// How long a quiet brings a heartbeat.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        every: Option<Duration>,
        /// With a `url`: the Standard Webhooks secret to sign with, as `whsec_` and base64.
        secret: Option<Token>,
        /// With a `url`: credentials for HTTP Basic.
        basic: Option<Login>,
        /// With a `url`: a bearer token.
        bearer: Option<Token>,
        /// With SOAP: credentials for a WS-Security UsernameToken.
        username_token: Option<Login>,
        /// Sends that token's password as a digest.
        password_digest: bool,
        /// With a `url`: headers for every call. Their values are kept as secrets.
        headers: BTreeMap<String, Token>,
        /// With SOAP: whether to send WS-Addressing headers. By default, as the WSDL says.
        addressing: Option<bool>,
        /// With a `url`: the authorities to trust in place of the system's, in PEM.
        ca: Option<String>,
        /// With a `url`: a client certificate and its chain, in PEM.
        client_cert: Option<String>,
        /// That certificate's private key, in PEM.
        client_key: Option<Token>,
        /// With a `url`: the URL of an HTTP proxy to call through. It may hold `USER:PASSWORD@`.
        proxy: Option<Token>,
    }
}

//! One POST to a subscriber, with all that its settings add to the message.

use super::courier::{Parcel, Purpose};
use super::settings::{HIDDEN, basic_credentials};
use super::{Feed, Settings, signing};
use crate::log::{Content, Logged, Record};
use crate::render::{self, Form, render};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use ring::hmac;
use soapbox_contract::addressing_headers;
use soapbox_platform::{HttpClient, HttpReply, HttpUrl};
use soapbox_protocol::broker::Format;
use soapbox_protocol::wire::{Time, headers};
use soapbox_protocol::{Error, ErrorCode};
use std::fmt::Display;

/// Headers that the broker or HTTP itself must decide.
const RESERVED: [&str; 13] = [
    "connection",
    "content-encoding",
    "content-length",
    "expect",
    "keep-alive",
    "proxy-authorization",
    "te",
    "traceparent",
    "tracestate",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "webhook-",
];

/// The labels that every call has, with names that need not be parsed and copied each time.
static LABELS: [(&str, HeaderName); 4] = [
    (headers::ID, HeaderName::from_static("soapbox-id")),
    (headers::SEQUENCE, HeaderName::from_static("soapbox-sequence")),
    (headers::PUBLISHER, HeaderName::from_static("soapbox-publisher")),
    (headers::ATTEMPT, HeaderName::from_static("soapbox-attempt")),
];

pub(super) struct Endpoint {
    client: HttpClient,
    url: HttpUrl,
    form: Form,
    /// The subscriber's own headers, which take the place of the usual ones.
    own: HeaderMap,
    /// Each with the time at which it stops signing.
    keys: Vec<(hmac::Key, Time)>,
    usual: Option<Usual>,
}

/// What is the same for all messages of one version of the topic.
struct Usual {
    version: u32,
    action: String,
    has_addressing: bool,
    headers: HeaderMap,
}

pub(super) struct Request {
    pub(super) headers: HeaderMap,
    body: Bytes,
    /// The body before any gzip, where that was needed.
    pub(super) text: Bytes,
}

impl Endpoint {
    pub(super) fn new(client: &HttpClient, settings: &Settings, format: Format) -> Result<Self, Error> {
        let (asked, mut own) = (settings.asked(), HeaderMap::new());
        let basic = asked.basic.as_ref().map(|login| ("--basic", format!("Basic {}", basic_credentials(login))));
        if let Some((flag, value)) =
            basic.or(asked.bearer.as_ref().map(|token| ("--bearer", format!("Bearer {}", token.reveal()))))
        {
            own.insert(AUTHORIZATION, secret_value(flag, &value)?);
        }
        for (name, value) in &asked.headers {
            let flag = format!("--header {name:?}");
            let name = HeaderName::try_from(name).map_err(|_| refuse(&flag, "that is no header name"))?;
            let is_it =
                |reserved: &&str| name == *reserved || (reserved.ends_with('-') && name.as_str().starts_with(reserved));
            if RESERVED.iter().chain(&["soapbox-"]).any(is_it) {
                return Err(refuse(&flag, "the broker sets that header itself"));
            }
            if own.insert(name, secret_value(&flag, value.reveal())?).is_some() {
                return Err(refuse(&flag, "that header is given twice"));
            }
        }
        for login in asked.basic.iter().chain(&asked.username_token) {
            let is_unfit = |text: &str| text.contains(char::is_control);
            if login.user.is_empty()
                || login.user.contains(':')
                || is_unfit(&login.user)
                || is_unfit(login.password.reveal())
            {
                return Err(refuse(
                    "USER:PASSWORD",
                    "the user must be there and have no colon, and neither may have a line break",
                ));
            }
        }
        let secrets = asked.secret.iter().map(|secret| (secret, Time(u64::MAX)));
        let secrets = secrets.chain(settings.profile.old_secret.iter().map(|(secret, until)| (secret, *until)));
        Ok(Self {
            client: client.by(settings.passage())?,
            url: asked.url.as_deref().unwrap_or_default().parse()?,
            form: Form { format, gzip: asked.gzip },
            own,
            keys: secrets.map(|(secret, until)| Ok((signing::key(secret)?, until))).collect::<Result<_, Error>>()?,
            usual: None,
        })
    }

    /// Refuses an address that will not be called.
    pub(super) fn check(&self) -> Result<(), Error> {
        self.client.check(&self.url)
    }

    pub(super) async fn request(
        &mut self,
        feed: &Feed,
        settings: &Settings,
        parcel: &Parcel<'_>,
    ) -> Result<Request, Error> {
        let (state, topic, message) = (&feed.state, &feed.topic, parcel.message);
        let (version, heartbeat) = (
            message.record.version,
            settings.profile.heartbeat.as_ref().filter(|_| parcel.purpose == Purpose::Heartbeat),
        );
        let usual = match self.usual.take().filter(|usual| usual.version == version && heartbeat.is_none()) {
            Some(usual) => usual,
            None => {
                Box::pin(self.usual_for(feed, settings, version, heartbeat.and_then(|it| it.action.clone()))).await?
            }
        };
        // A clone would have no room for the labels.
        let mut headers = HeaderMap::with_capacity(usual.headers.len() + LABELS.len());
        for (name, value) in &usual.headers {
            headers.insert(name, value.clone());
        }
        for (name, value) in parcel.labels() {
            headers.insert(label_name(name)?, HeaderValue::try_from(value.into_owned()).map_err(internal)?);
        }
        // A heartbeat has no schema to be converted by, and so is kept as it is sent.
        let format =
            if heartbeat.is_some() && self.form.format == Format::Json { Format::Xml } else { self.form.format };
        let own_copy = match usual.has_addressing || settings.asked().username_token.is_some() {
            true => Some(Box::pin(with_header_blocks(feed, settings, message, &usual)).await?),
            false => None,
        };
        self.usual = Some(usual).filter(|_| heartbeat.is_none());
        let message = own_copy.as_ref().unwrap_or(message);
        let body = render(state, topic, message, Form { format, ..self.form }).await?;
        let text = match self.form.gzip && (!self.keys.is_empty() || parcel.purpose == Purpose::Test) {
            true => Box::pin(render(state, topic, message, format.into())).await?,
            false => body.clone(),
        };
        let mut request = Request { headers, body, text };
        if !self.keys.is_empty() {
            Box::pin(self.sign(feed, &message.record, &mut request)).await?;
        }
        Ok(request)
    }

    pub(super) async fn post(&self, request: Request, settings: &Settings) -> Result<HttpReply, String> {
        self.client.post(&self.url, request.headers, request.body, settings.timeout).await
    }

    async fn usual_for(
        &self,
        feed: &Feed,
        settings: &Settings,
        version: u32,
        action: Option<String>,
    ) -> Result<Usual, Error> {
        let edition = render::edition(&feed.state, &feed.topic, version).await?;
        let (action, soap) = (action.unwrap_or(edition.action), render::soap_version(self.form.format));
        let content_type = match soap {
            Some(soap) => soap.content_type(&action),
            None if self.form.format == Format::Json => "application/json".to_owned(),
            None => "application/xml; charset=utf-8".to_owned(),
        };
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, content_type.try_into().map_err(internal)?);
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("Soapbox/", env!("CARGO_PKG_VERSION"))));
        if let Some(action) = soap.and_then(|soap| soap.soap_action(&action)) {
            headers.insert("soapaction", action.try_into().map_err(internal)?);
        }
        if self.form.gzip {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        headers.extend(self.own.clone());
        let has_addressing = soap.is_some() && settings.asked().addressing.unwrap_or(edition.addressing);
        Ok(Usual { version, action, has_addressing, headers })
    }

    async fn sign(&self, feed: &Feed, record: &Record, request: &mut Request) -> Result<(), Error> {
        let (now, text) = (Time::now(), request.text.clone());
        let keys: Vec<_> = self.keys.iter().filter(|(_, until)| now < *until).map(|(key, _)| key.clone()).collect();
        let id = format!("msg_{}", signing::universal_id(&feed.topic.name, &record.publisher, &record.id).simple());
        let timestamp = (now.0 / 1_000_000).to_string();
        let sign = move |_: &mut _| Ok([signing::signatures(&keys, &id, &timestamp, &text), id, timestamp]);
        let values = feed.state.workers.run(sign).await?;
        for (name, value) in ["webhook-signature", "webhook-id", "webhook-timestamp"].into_iter().zip(values) {
            request.headers.insert(name, value.try_into().map_err(internal)?);
        }
        Ok(())
    }
}

/// A copy of `message` with WS-Addressing and WS-Security before the header blocks that were kept.
async fn with_header_blocks(
    feed: &Feed,
    settings: &Settings,
    message: &Logged,
    usual: &Usual,
) -> Result<Logged, Error> {
    let (asked, mut record, mut blocks) = (settings.asked(), message.record.heading(), String::new());
    if usual.has_addressing {
        let id = signing::universal_id(&feed.topic.name, &record.publisher, &record.id).urn().to_string();
        blocks += &addressing_headers(asked.url.as_deref().unwrap_or_default(), &usual.action, &id);
    }
    if let Some(login) = &asked.username_token {
        blocks += &signing::username_token(login, asked.password_digest)?;
    }
    blocks += record.attribute(headers::SOAP_HEADERS).unwrap_or_default();
    record.attributes = vec![(headers::SOAP_HEADERS.to_owned(), blocks)];
    let xml = render(&feed.state, &feed.topic, message, Format::Xml.into()).await?;
    record.content = Content::Inline(String::from_utf8_lossy(&xml).into_owned());
    Ok(Logged::new(message.sequence, record))
}

/// Headers as people may see them.
pub(super) fn shown(headers: &HeaderMap, settings: &Settings) -> Vec<(String, String)> {
    let show = |(name, value): (&HeaderName, &HeaderValue)| {
        let is_secret = value.is_sensitive() || name == http::header::SET_COOKIE;
        let value = if is_secret { HIDDEN.into() } else { String::from_utf8_lossy(value.as_bytes()) };
        (name.to_string(), settings.hide(value.into_owned()))
    };
    headers.iter().map(show).collect()
}

fn label_name(label: &str) -> Result<HeaderName, Error> {
    match LABELS.iter().find(|(known, _)| *known == label) {
        Some((_, name)) => Ok(name.clone()),
        None => HeaderName::try_from(label).map_err(internal),
    }
}

fn secret_value(flag: &str, text: &str) -> Result<HeaderValue, Error> {
    let value = HeaderValue::try_from(text);
    let mut value = value
        .map_err(|_| refuse(flag, "the value has a line break, or another character that a header cannot hold"))?;
    value.set_sensitive(true);
    Ok(value)
}

fn refuse(flag: &str, why: &str) -> Error {
    Error::new(ErrorCode::BadRequest, format!("{flag}: {why}"))
}

fn internal(cause: impl Display) -> Error {
    Error::new(ErrorCode::Internal, format!("a header cannot be written: {cause}"))
}

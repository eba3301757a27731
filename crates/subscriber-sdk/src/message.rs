//! A delivered message, and fetching its body when the frame had only a notice.

use crate::{Error, ErrorCode, Failure, limits};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use soapbox_protocol::wire::fetch::{self, Fetch};
use soapbox_protocol::wire::frame::{Body, Entry};
use soapbox_protocol::wire::{self, headers, line::Line};
use soapbox_protocol::{Client, Name, broker::Format};
use std::collections::{HashMap, hash_map};
use std::{fmt, sync::OnceLock, time::SystemTime};
use tokio::sync::Mutex;

/// One message, lent to the handler for the length of its call.
pub struct Message<'a> {
    entry: Entry<'a>,
    attempt: u32,
    fetcher: &'a Fetcher,
    fetched: OnceLock<String>,
}

impl<'a> Message<'a> {
    pub(crate) fn new(entry: Entry<'a>, attempt: u32, fetcher: &'a Fetcher) -> Self {
        Self { entry, attempt, fetcher, fetched: OnceLock::new() }
    }

    /// What its publisher calls it. With [`publisher`](Self::publisher), this tells a repeat from a new message.
    pub fn id(&self) -> &str {
        self.entry.id
    }

    /// Its place in the topic, from 1. A test has none, and gives 0.
    pub fn sequence(&self) -> u64 {
        if self.is_test() { 0 } else { self.entry.position.sequence }
    }

    /// Whether it comes from `soapbox subscriber test`, and so is no news to act on.
    pub fn is_test(&self) -> bool {
        self.attribute(headers::TEST).is_some()
    }

    /// Whether it is a dead letter that is being sent again, after later messages.
    pub fn is_redrive(&self) -> bool {
        self.attribute(headers::REDRIVE).is_some()
    }

    /// Who published it.
    pub fn publisher(&self) -> &str {
        self.entry.publisher
    }

    /// Which try at delivering it this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// When the broker received it.
    pub fn received(&self) -> SystemTime {
        self.entry.position.time.known().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// About how many bytes its body has. This never fetches it.
    pub fn size(&self) -> u64 {
        match self.entry.body {
            Body::Inline(body) => body.len() as u64,
            Body::AtBroker { size } => size,
            Body::AtProvider(announcement) => announcement.size,
            Body::Skip | Body::Refused(_) => 0,
        }
    }

    /// The W3C trace context that it was published with.
    pub fn traceparent(&self) -> Option<&str> {
        self.attribute(headers::TRACEPARENT)
    }

    /// The SOAP header blocks that the topic keeps, as XML, if it came with any.
    pub fn soap_headers(&self) -> Option<&str> {
        self.attribute(headers::SOAP_HEADERS)
    }

    /// Its body, in the handler's [`FORMAT`](crate::Handler::FORMAT).
    ///
    /// This is immediate, unless the message is larger than a frame or than
    /// [`pull_above`](crate::Builder::pull_above). Then the first call fetches it.
    pub async fn body(&self) -> Result<&str, Error> {
        if let Body::Inline(body) = self.entry.body {
            return Ok(body);
        }
        if let Some(body) = self.fetched.get() {
            return Ok(body);
        }
        // Boxed, so that a handler's future stays small for the messages that need no fetch.
        let body = Box::pin(self.fetcher.fetch(&self.entry)).await?;
        Ok(self.fetched.get_or_init(|| body))
    }

    /// Its body as a `T`, for a handler whose format is JSON. A body that does not fit is refused.
    pub async fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_json::from_str(self.body().await?).map_err(|cause| Failure::refuse(format!("unexpected JSON: {cause}")))
    }

    /// Fetches a body that only its provider has, so that no handler can acknowledge a message that is lost.
    pub(crate) async fn secure(&self) -> Result<(), Failure> {
        match self.entry.body {
            Body::AtProvider(_) => {}
            Body::Refused(reason) => return Err(Failure::refuse(reason)),
            _ => return Ok(()),
        }
        let failure = |error: Error| Failure { refused: !error.is_transient(), reason: error.message };
        let is_json = self.body().await.map_err(failure)?.trim_start().starts_with('{');
        if is_json != (self.fetcher.format == Format::Json) {
            return Err(Failure::refuse(format!(
                "the handler takes {}, which is not what {} serves, and in pull mode the broker converts nothing",
                self.fetcher.format,
                self.publisher()
            )));
        }
        Ok(())
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.entry.attributes.iter().find(|(key, _)| *key == name).map(|(_, value)| *value)
    }
}

impl fmt::Debug for Message<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Message");
        fields.field("sequence", &self.sequence()).field("id", &self.id()).field("publisher", &self.publisher());
        fields.field("attempt", &self.attempt).finish_non_exhaustive()
    }
}

/// Fetches bodies for one subscription.
pub(crate) struct Fetcher {
    client: Client,
    topic: Name,
    format: Format,
    providers: Mutex<HashMap<Name, Line>>,
}

impl Fetcher {
    pub(crate) fn new(client: Client, topic: Name, format: Format) -> Self {
        Self { client, topic, format, providers: Mutex::default() }
    }

    pub(crate) fn user(&self) -> &str {
        self.client.user()
    }

    async fn fetch(&self, entry: &Entry<'_>) -> Result<String, Error> {
        let sequence = entry.position.sequence;
        let (source, fetched) = match entry.body {
            Body::AtProvider(announcement) => (entry.publisher, self.pull(entry, announcement.instance).await),
            _ => {
                let request = wire::pack(&Fetch { sequence, id: entry.id, format: self.format });
                let subject = self.client.prefix().fetch(self.client.user(), &self.topic);
                ("the broker", self.client.request(subject, Default::default(), request).await)
            }
        };
        let text = |bytes: Bytes| {
            String::from_utf8(bytes.into()).map_err(|cause| Error::new(ErrorCode::InvalidMessage, cause))
        };
        fetched
            .and_then(text)
            .map_err(|cause| Error::new(cause.code, format!("cannot fetch message {sequence} from {source}: {cause}")))
    }

    async fn pull(&self, entry: &Entry<'_>, instance: u64) -> Result<Bytes, Error> {
        let (user, provider) = (self.client.user(), entry.publisher.parse::<Name>()?);
        let subject = self.client.prefix().pull(user, &provider, &self.topic, instance);
        let mut providers = self.providers.lock().await;
        let line = match providers.entry(provider) {
            hash_map::Entry::Occupied(line) => line.into_mut(),
            hash_map::Entry::Vacant(place) => {
                let line = Line::open(self.client.nats(), &self.client.prefix().pull_reply(place.key(), user)).await?;
                place.insert(line)
            }
        };
        fetch::pull(line, &subject, entry.id, limits::PULL_TIMEOUT).await
    }
}

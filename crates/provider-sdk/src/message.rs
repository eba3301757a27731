//! A message to publish.

use crate::{Error, ErrorCode};
use bytes::Bytes;
use serde::Serialize;
use soapbox_protocol::wire;

/// A body, with an id if you want to choose it. Strings and bytes convert into one.
#[derive(Debug, Clone)]
#[must_use]
pub struct Message {
    pub(crate) body: Bytes,
    pub(crate) id: Option<String>,
    pub(crate) traceparent: Option<String>,
}

impl Message {
    /// A SOAP envelope, a bare body element, or its JSON form.
    pub fn new(body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), id: None, traceparent: None }
    }

    /// The JSON form of `value`, which is usually of a type written by `soapbox contract rust`.
    pub fn json(value: &impl Serialize) -> Result<Self, Error> {
        wire::to_json(value).map(Self::new).map_err(|cause| Error::new(ErrorCode::InvalidMessage, cause))
    }

    /// Gives it an id of yours, of 1-255 printable ASCII characters, so that a repeat is harmless even when it comes
    /// from another run of your program. The broker knows a publisher's id for two minutes.
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Passes a W3C trace context on to subscribers.
    pub fn with_traceparent(mut self, traceparent: impl Into<String>) -> Self {
        self.traceparent = Some(traceparent.into());
        self
    }
}

impl From<String> for Message {
    fn from(body: String) -> Self {
        Self::new(body)
    }
}

impl From<&str> for Message {
    fn from(body: &str) -> Self {
        Self::new(body.to_owned())
    }
}

impl From<&String> for Message {
    fn from(body: &String) -> Self {
        Self::new(body.clone())
    }
}

impl From<Vec<u8>> for Message {
    fn from(body: Vec<u8>) -> Self {
        Self::new(body)
    }
}

impl From<Bytes> for Message {
    fn from(body: Bytes) -> Self {
        Self::new(body)
    }
}

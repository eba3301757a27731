use super::Format;
use crate::{MessageId, Name};
use bytes::Bytes;
use std::time::SystemTime;

/// One message on its way to [`Client::publish`](crate::Client::publish).
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Publication {
    /// A SOAP envelope, a bare body element or JSON, in any encoding that it or `charset` declares.
    pub body: Bytes,
    /// Makes a repeat harmless. Without one the broker makes one up.
    pub id: Option<MessageId>,
    /// The encoding that the transport named, such as the `charset` of an HTTP request.
    pub charset: Option<String>,
    /// The W3C trace context to pass on to subscribers.
    pub traceparent: Option<String>,
    /// Its vendor-specific part.
    pub tracestate: Option<String>,
    /// Asks for the topic's fixed reply in the receipt.
    pub want_reply: bool,
}

impl Publication {
    /// A publication of `body`.
    pub fn new(body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }
}

record! {
    /// Proof that a message is stored.
    Receipt {
        /// Its place in the topic, from 1.
        sequence: u64,
        /// Its id.
        id: MessageId,
        /// Whether it had been stored before, under this id and at this sequence.
        duplicate: bool,
    }
    optional {
        /// How it breaks the schema, on a topic that only warns.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
        /// The topic's fixed reply, if it has one and it was asked for.
        #[serde(skip_serializing_if = "Option::is_none")]
        reply: Option<String>,
    }
}

record! {
    /// A message in a topic's log.
    StoredMessage {
        /// Its place in the topic.
        sequence: u64,
        /// Its id.
        id: String,
        /// Who published it.
        publisher: String,
        /// When the broker received it.
        #[serde(with = "crate::Spelled::<SystemTime>")]
        received: SystemTime,
    }
    optional {
        /// The message. Absent in pull mode, where only its provider has it.
        body: Option<String>,
    }
}

record! {
    /// A stretch of a topic's log.
    Messages {
        /// The messages, in order.
        items: Vec<StoredMessage>,
        /// What to send as `after` to read on.
        next: u64,
    }
}

operation! {
    /// Reads a topic's log, as a subscriber would get it but with nothing to acknowledge.
    broker."message-list" for Admin -> Messages,
    GET "/topics/{topic}/messages";
    ListMessages {
        /// The topic.
        topic: Name,
        /// The sequence after which to start.
        #[serde(default)]
        after: u64,
    }
    optional {
        /// The form of the bodies: XML by default.
        format: Option<Format>,
    }
}

record! {
    /// How far all of a topic's subscribers have come.
    #[doc(hidden)]
    Settled {
        /// No subscriber will be sent this sequence, or an earlier one, again.
        sequence: u64,
    }
}

operation! {
    /// Asks which announced messages a provider need no longer hold.
    #[doc(hidden)]
    broker."message-settled" for Publisher(topic) -> Settled;
    GetSettled {
        /// The topic.
        topic: Name,
    }
}

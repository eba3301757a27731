//! A message as it is stored, and as it is held in memory.

use crate::{delivery::Verdicts, limits, render::Renderings};
use serde::{Deserialize, Serialize};
use soapbox_platform::access::permissions::NODE_USER;
use soapbox_protocol::wire::{self, Position, Time, batch::Announcement};

/// The payload of a message in the log, in postcard. A later format may add variants to [`Content`] and fields after it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) id: String,
    pub(crate) publisher: String,
    pub(crate) received: Time,
    /// The version of the topic that it was checked against.
    pub(crate) version: u32,
    /// Its trace context and kept SOAP headers, by name.
    pub(crate) attributes: Vec<(String, String)>,
    pub(crate) content: Content,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Content {
    /// The body, as XML.
    Inline(String),
    /// The body is in the topic's object store.
    Object { name: String, size: u64 },
    /// The body is with its provider.
    Announced(Announcement),
    /// Never stored: stands for messages that the log no longer has, up to this sequence.
    #[default]
    Gone,
}

impl Record {
    /// A message of the node's own: an event, a heartbeat or a test.
    pub(crate) fn of_node(version: u32, body: String) -> Self {
        let (id, publisher) = (wire::unique_token(), NODE_USER.to_owned());
        Self { id, publisher, received: Time::now(), version, attributes: Vec::new(), content: Content::Inline(body) }
    }

    /// A copy of all but its content.
    pub(crate) fn heading(&self) -> Self {
        let (id, publisher, attributes) = (self.id.clone(), self.publisher.clone(), self.attributes.clone());
        Self { id, publisher, attributes, content: Content::Gone, ..*self }
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// About the memory that it takes once its body is loaded.
    pub(crate) fn weight(&self) -> usize {
        let body = match &self.content {
            Content::Inline(body) => body.len(),
            Content::Object { size, .. } => *size as usize,
            Content::Announced(_) | Content::Gone => 0,
        };
        body + self.attributes.iter().map(|(_, value)| value.len()).sum::<usize>() + limits::MESSAGE_OVERHEAD_BYTES
    }
}

/// A message at its place in the log. Subscribers share it, and with it the forms that it has been put into.
#[derive(Debug)]
pub(crate) struct Logged {
    pub(crate) sequence: u64,
    pub(crate) record: Record,
    pub(crate) renderings: Renderings,
    pub(crate) verdicts: Verdicts,
}

impl Logged {
    pub(crate) fn new(sequence: u64, record: Record) -> Self {
        Self { sequence, record, renderings: Renderings::default(), verdicts: Verdicts::default() }
    }

    pub(crate) fn position(&self) -> Position {
        Position { sequence: self.sequence, time: self.record.received }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_bytes_stay_readable() {
        let stored = b"\x02a1\x04buoy\xac\x02\x03\x01\x01k\x01v\x00\x04<x/>";
        let record = Record {
            id: "a1".to_owned(),
            publisher: "buoy".to_owned(),
            received: Time(300),
            version: 3,
            attributes: vec![("k".to_owned(), "v".to_owned())],
            content: Content::Inline("<x/>".to_owned()),
        };
        assert_eq!(wire::pack(&record), stored.as_slice());
        assert_eq!(wire::unpack::<Record>(stored).unwrap().0, record);
        assert_eq!(wire::pack(&Content::Object { name: "b".to_owned(), size: 9 }), b"\x01\x01b\x09".as_slice());
        assert_eq!(wire::pack(&Content::Announced(Announcement { instance: 5, size: 9 })), [2, 5, 9].as_slice());
    }
}

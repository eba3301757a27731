//! Many messages in one request, from the provider SDK.
//!
//! A publisher's batches form a *lane*, numbered from 0. Any node takes batch 0 and names itself in the answer; the
//! rest go to that node without waiting for each other. The node stores a batch only once the one before it is stored,
//! so a failure stops everything behind it. The publisher then opens a new lane, from its first unanswered batch.
//!
//! A batch with no messages has two uses. As batch 0 it finds a node that works, and can be given up on soon. With the
//! number of a batch that was sent earlier it is a *probe*, which succeeds only while the node is at work on that one.

use crate::Error;
use serde::{Deserialize, Serialize};

/// The start of a batch. Its [`Item`]s follow, to the end of the request.
#[derive(Debug, Serialize, Deserialize)]
pub struct BatchHead {
    /// The publisher's name for the lane.
    pub lane: u64,
    /// The batch's place in it.
    pub number: u64,
}

/// One message of a batch.
#[derive(Debug, Serialize, Deserialize)]
pub struct Item<'a> {
    /// Its id.
    pub id: &'a str,
    /// Its trace context, by header name. Names that a node does not know are ignored.
    pub attributes: Vec<(&'a str, &'a str)>,
    /// Its body, or where that is.
    pub content: Content<'a>,
}

/// What a publisher sends of a message.
#[derive(Debug, Serialize, Deserialize)]
pub enum Content<'a> {
    /// The message itself.
    Body(#[serde(serialize_with = "as_bytes")] &'a [u8]),
    /// In pull mode, only word of it.
    Announcement(Announcement),
}

/// Word of a message that its provider holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Announcement {
    /// Which running instance of the provider holds it.
    pub instance: u64,
    /// Its size in bytes.
    pub size: u64,
}

/// The answer to a batch of which every message was either stored or refused.
#[derive(Debug, Serialize, Deserialize)]
pub struct BatchReply {
    /// The node that holds the lane.
    pub node: String,
    /// What became of each message.
    pub outcomes: Vec<Result<Stored, Error>>,
}

/// A receipt, less what the publisher knows already.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stored {
    /// The message's sequence.
    pub sequence: u64,
    /// Whether it had been stored before.
    pub duplicate: bool,
    /// How it breaks the schema, on a topic that only warns.
    pub warnings: Vec<String>,
}

/// Left to itself, serde would write a slice a byte at a time.
fn as_bytes<S: serde::Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

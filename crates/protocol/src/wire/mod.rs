//! What the node and the SDKs share to talk to each other. The bytes are a promise; these Rust items are not.

pub mod batch;
pub mod chunks;
pub mod fetch;
pub mod frame;
pub mod headers;
pub mod limits;
pub mod line;
pub mod receiver;
pub mod subjects;

use crate::{Error, ErrorCode};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

/// Writes a request or a reply as JSON.
pub fn to_json(value: &impl Serialize) -> Result<Bytes, Error> {
    serde_json::to_vec(value).map(Bytes::from).map_err(|cause| Error::new(ErrorCode::BadRequest, cause))
}

/// Reads a node's reply.
pub fn from_json<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Error> {
    serde_json::from_slice(bytes).map_err(|cause| Error::new(ErrorCode::Internal, format!("unreadable reply: {cause}")))
}

/// Appends a value to `buffer` in postcard, the format of the fast path.
pub fn pack_onto(mut buffer: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    postcard::to_io(value, &mut buffer).expect("our types have known lengths, and a vector takes every write");
    buffer
}

/// Writes a value in postcard.
pub fn pack(value: &impl Serialize) -> Bytes {
    pack_onto(Vec::new(), value).into()
}

/// Reads a value in postcard, and gives back what follows it. A later version may put more there.
pub fn unpack<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8]), Error> {
    postcard::take_from_bytes(bytes).map_err(|cause| Error::new(ErrorCode::BadRequest, format!("unreadable: {cause}")))
}

/// A number that is not 0 and that nobody else has, as far as 53 bits go. JSON keeps it whole.
pub fn unique_number() -> u64 {
    // The standard hasher's keys come from the operating system, so two machines that start alike still differ.
    (RandomState::new().hash_one(()) >> 11).max(1)
}

/// A token for a subject, a key or an id that nobody else has.
pub fn unique_token() -> String {
    format!("{:014x}{:014x}", unique_number(), unique_number())
}

/// `text`, cut short with an ellipsis if it is longer than `bytes`.
pub fn clipped(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes));
        text.push('…');
    }
    text
}

/// Microseconds since 1970, or 0 for unknown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub u64);

impl Time {
    /// By this machine's clock.
    pub fn now() -> Self {
        Self::of(SystemTime::now())
    }

    /// The same moment as `time`.
    pub fn of(time: SystemTime) -> Self {
        Self(time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_micros() as u64))
    }

    /// This much later.
    #[must_use]
    pub fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_micros().try_into().unwrap_or(u64::MAX)))
    }

    /// This much earlier.
    #[must_use]
    pub fn minus(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span.as_micros().try_into().unwrap_or(u64::MAX)))
    }

    /// The time, if it is known. Never later than RFC 3339 can write.
    pub fn known(self) -> Option<SystemTime> {
        const YEAR_9999: u64 = 253_370_764_800_000_000;
        (self.0 != 0).then(|| SystemTime::UNIX_EPOCH + Duration::from_micros(self.0.min(YEAR_9999)))
    }
}

/// A place in a topic's log. Sequences can come round again after a power cut, and the time shows when they have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The message's sequence.
    pub sequence: u64,
    /// When the broker received it.
    pub time: Time,
}

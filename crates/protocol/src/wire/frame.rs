//! Frames from the broker to the subscriber SDK, and the reports that answer them.
//!
//! A frame is a [`Signal`] in postcard. One that carries messages is followed by a page: [`Entry`]s in postcard,
//! compressed as one LZ4 block. A page is the same for every subscriber, so it is made once.

use super::batch::Announcement;
use super::{Position, limits, pack_onto, unpack};
use crate::{Error, ErrorCode};
use bytes::Bytes;
use lz4::block::CompressionMode;
use serde::{Deserialize, Serialize};

/// The messages after one sequence, up to and including another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The sequence that it follows.
    pub after: u64,
    /// Its last sequence.
    pub through: u64,
}

/// What a frame says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Signal {
    /// Begins a session, which voids any earlier one.
    Open {
        /// The session.
        session: u64,
        /// The subscriber's cursor.
        after: u64,
        /// Which try at the next message this is.
        attempt: u32,
    },
    /// A page follows. It names no session when it goes to all on a shared channel.
    Page {
        /// The session.
        session: Option<u64>,
        /// What the page covers.
        span: Span,
    },
    /// Asks for a report, and says where shared frames are to be heard.
    Probe {
        /// The session.
        session: u64,
        /// The last sequence that was sent.
        sent: u64,
        /// The shared channel to listen to, if any.
        channel: Option<u64>,
    },
    /// Ends a session once the message in hand is done.
    Halt {
        /// The session.
        session: u64,
    },
}

/// A signal with its page, which is empty for all but [`Signal::Page`].
#[derive(Debug, Clone)]
pub struct Frame {
    /// What it says.
    pub signal: Signal,
    /// The page, still compressed.
    pub page: Bytes,
}

impl Frame {
    /// The frame as it travels.
    pub fn encode(&self) -> Bytes {
        let mut bytes = pack_onto(Vec::with_capacity(self.page.len() + 40), &self.signal);
        bytes.extend_from_slice(&self.page);
        bytes.into()
    }

    /// Reads a frame's signal.
    pub fn decode(bytes: &Bytes) -> Result<Self, Error> {
        let (signal, page) = unpack(bytes)?;
        Ok(Self { signal, page: bytes.slice_ref(page) })
    }
}

/// One message in a page.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry<'a> {
    /// Its place in the log.
    pub position: Position,
    /// Its id.
    pub id: &'a str,
    /// Its publisher.
    pub publisher: &'a str,
    /// Its trace context and kept SOAP headers, by name. Names that an SDK does not know are ignored.
    pub attributes: Vec<(&'a str, &'a str)>,
    /// Its body, or where that is.
    pub body: Body<'a>,
}

/// Where a delivered message's body is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Body<'a> {
    /// Here.
    Inline(#[serde(deserialize_with = "text")] &'a str),
    /// With the broker, to be fetched if it is wanted.
    AtBroker {
        /// Its size in bytes, as XML.
        size: u64,
    },
    /// With its provider.
    AtProvider(Announcement),
    /// Nowhere: there is nothing to handle up to this sequence.
    Skip,
    /// The broker cannot make it for this subscriber, for this reason. That counts as a refusal.
    Refused(&'a str),
}

/// Every subscriber checks every body, and the standard library is slow at text that is not all ASCII.
fn text<'a, D: serde::Deserializer<'a>>(deserializer: D) -> Result<&'a str, D::Error> {
    simdutf8::basic::from_utf8(Deserialize::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

/// Compresses entries, each written with [`pack_onto`], into a page.
///
/// Doing it `tightly` takes six times as long and makes XML a quarter smaller, which pays when many will be sent it.
pub fn compress(entries: &[u8], tightly: bool) -> Bytes {
    let mode = tightly.then_some(CompressionMode::HIGHCOMPRESSION(3));
    let mut page = pack_onto(Vec::new(), &entries.len());
    page.extend(lz4::block::compress(entries, mode, false).expect("LZ4 takes up to 2 GB, and a page is far smaller"));
    page.into()
}

/// Reads a page's entries. `buffer` is kept from one page to the next, so that this allocates nothing.
pub fn entries<'a>(
    page: &[u8],
    buffer: &'a mut Vec<u8>,
) -> Result<impl Iterator<Item = Result<Entry<'a>, Error>> + use<'a>, Error> {
    let (length, block) = unpack::<usize>(page)?;
    let damaged = || Error::new(ErrorCode::Internal, "a frame is damaged");
    if length > limits::FRAME_BYTES {
        return Err(damaged());
    }
    if buffer.len() < length {
        buffer.resize(length, 0);
    }
    if lz4::block::decompress_to_buffer(block, Some(length as i32), &mut buffer[..length]).ok() != Some(length) {
        return Err(damaged());
    }
    Ok(sequence_of(&buffer[..length]))
}

/// Reads values in postcard to the end of `bytes`, or to the first that is unreadable.
pub fn sequence_of<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<T, Error>> {
    std::iter::from_fn(move || {
        let unread = std::mem::take(&mut bytes);
        (!unread.is_empty()).then(|| {
            let (value, rest) = unpack(unread)?;
            bytes = rest;
            Ok(value)
        })
    })
}

/// Where an instance stands in a session. Every figure is cumulative, so a lost report costs nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The instance.
    pub instance: u64,
    /// The session.
    pub session: u64,
    /// It is done with everything up to here.
    pub done: Position,
    /// How many messages its handler has acknowledged in this session.
    pub handled: u64,
    /// It has everything up to this sequence.
    pub received: u64,
    /// The shared channel that it listens to.
    pub channel: Option<u64>,
    /// What else the broker should know.
    pub state: State,
}

/// The state of a session, as its instance sees it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// All is well.
    Running,
    /// A probe told of frames that did not come.
    Missing,
    /// The instance does not know the session.
    Unknown,
    /// The handler failed on the message after `done`, and nothing later will be handled.
    Failed {
        /// Whether it refused this message, as opposed to being unable to take any.
        refused: bool,
        /// What it said.
        reason: String,
    },
    /// The session has ended, as the broker asked or because the instance is stopping.
    Ended,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Time;

    fn entry() -> Entry<'static> {
        let position = Position { sequence: 7, time: Time(300) };
        Entry { position, id: "a", publisher: "b", attributes: vec![("k", "v")], body: Body::Inline("<x/>") }
    }

    #[test]
    fn the_bytes_that_released_sdks_read_stay_the_same() {
        let signal = Signal::Page { session: Some(5), span: Span { after: 6, through: 7 } };
        assert_eq!(Frame { signal, page: Bytes::new() }.encode(), [1, 1, 5, 6, 7].as_slice());
        assert_eq!(pack_onto(Vec::new(), &entry()), b"\x07\xac\x02\x01a\x01b\x01\x01k\x01v\x00\x04<x/>");
    }

    #[test]
    fn a_page_reads_back_and_a_damaged_one_never_panics() {
        let page = compress(&pack_onto(pack_onto(Vec::new(), &entry()), &entry()), true);
        let mut buffer = Vec::new();
        assert_eq!(entries(&page, &mut buffer).unwrap().collect::<Result<Vec<_>, _>>().unwrap(), [entry(), entry()]);

        let mut random = fastrand::Rng::with_seed(1);
        let refused = (0..5_000).filter(|_| {
            let mut damaged = page.to_vec();
            damaged[random.usize(..page.len())] = random.u8(..);
            entries(&damaged, &mut buffer).and_then(Iterator::collect::<Result<Vec<_>, _>>).is_err()
        });
        assert!(refused.count() > 0);
    }
}

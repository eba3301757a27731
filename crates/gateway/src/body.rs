//! Reading a request's body, and unpacking it, in bounded memory.

use crate::limits;
use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, header};
use bytes::Bytes;
use http_body_util::BodyExt;
use soapbox_protocol::{Error, ErrorCode, wire::limits::BODY_BYTES};
use std::io::{self, Write};
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// The limit on one body, and the room that all of them share.
#[derive(Debug, Clone)]
pub(crate) struct Bodies {
    limit: usize,
    /// What to do about a body past the limit.
    advice: &'static str,
    room: Arc<Semaphore>,
}

impl Bodies {
    pub(crate) fn new(limit: usize, room: usize) -> Self {
        let advice = "Split the message, or start the node with a larger --max-message-size";
        Self { limit, advice, room: Arc::new(Semaphore::new(room)) }
    }

    /// The same room, for bodies that are as large as any that a service takes.
    pub(crate) fn for_uploads(&self) -> Self {
        Self { limit: BODY_BYTES, advice: "Send fewer files at a time", room: Arc::clone(&self.room) }
    }

    /// The same room, with another limit on one body.
    pub(crate) fn with_limit(&self, limit: usize) -> Self {
        Self { limit, ..self.clone() }
    }

    /// The whole body, unpacked. It takes up room until its last clone is dropped.
    pub(crate) async fn read(&self, headers: &HeaderMap, mut body: Body) -> Result<Bytes, Error> {
        let is_announced_too_large = body.size_hint().lower() > self.limit as u64;
        let outcome = if is_announced_too_large { Err(self.too_large()) } else { self.receive(&mut body).await };
        // One who asks before sending has sent nothing yet, and reading would tell them to go ahead.
        if outcome.is_err() && !(is_announced_too_large && headers.contains_key(header::EXPECT)) {
            discard(body).await;
        }
        let sent = outcome?;
        let encoding = headers.get(header::CONTENT_ENCODING).map(|name| name.as_bytes().to_ascii_lowercase());
        match encoding.as_deref() {
            None | Some(b"" | b"identity") => Ok(sent),
            Some(b"gzip" | b"x-gzip") => {
                let bodies = self.clone();
                let unpacked = tokio::task::spawn_blocking(move || bodies.unpack(&sent)).await;
                unpacked.map_err(|cause| Error::new(ErrorCode::Internal, cause))?
            }
            Some(other) => Err(Error::new(
                ErrorCode::BadRequest,
                format!("cannot unpack the Content-Encoding \"{}\": send gzip, or none", other.escape_ascii()),
            )),
        }
    }

    async fn receive(&self, body: &mut Body) -> Result<Bytes, Error> {
        let broken = |why: String| Error::new(ErrorCode::BadRequest, format!("the body did not arrive whole: {why}"));
        let silent = |_| broken(format!("nothing came for {:?}", limits::BODY_SILENCE));
        let mut buffer = self.buffer();
        while let Some(frame) = timeout(limits::BODY_SILENCE, body.frame()).await.map_err(silent)? {
            buffer.push(&frame.map_err(|cause| broken(cause.to_string()))?.into_data().unwrap_or_default())?;
        }
        Ok(Bytes::from_owner(buffer))
    }

    /// Stops at the limit, however much more there would be.
    fn unpack(&self, packed: &[u8]) -> Result<Bytes, Error> {
        let mut buffer = self.buffer();
        io::copy(&mut flate2::read::MultiGzDecoder::new(packed), &mut buffer).map_err(|cause| {
            cause.downcast().unwrap_or_else(|cause| {
                Error::new(ErrorCode::BadRequest, format!("Content-Encoding says gzip, but the body is not: {cause}"))
            })
        })?;
        Ok(Bytes::from_owner(buffer))
    }

    fn buffer(&self) -> Buffer {
        Buffer { bytes: Vec::new(), taken: None, bodies: self.clone() }
    }

    fn too_large(&self) -> Error {
        let Self { limit, advice, .. } = self;
        Error::new(ErrorCode::TooLarge, format!("the body is larger than the limit of {limit} bytes. {advice}"))
    }
}

/// Reads on for a moment and keeps nothing, so that a caller who is refused gets to hear why.
pub(crate) async fn discard(mut body: Body) {
    let _ = timeout(limits::LINGER, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}

/// Takes room as it grows, so that a caller who announces much and sends little holds nothing.
struct Buffer {
    bytes: Vec<u8>,
    taken: Option<OwnedSemaphorePermit>,
    bodies: Bodies,
}

impl Buffer {
    fn push(&mut self, more: &[u8]) -> Result<(), Error> {
        if self.bytes.len() + more.len() > self.bodies.limit {
            return Err(self.bodies.too_large());
        }
        // Waiting for room could deadlock, with every body half read.
        let room = Arc::clone(&self.bodies.room).try_acquire_many_owned(more.len().try_into().unwrap_or(u32::MAX));
        let full = |_| Error::new(ErrorCode::Unavailable, "the node is busy with other large messages: try again");
        let mut room = room.map_err(full)?;
        if let Some(earlier) = self.taken.take() {
            room.merge(earlier);
        }
        self.taken = Some(room);
        self.bytes.extend_from_slice(more);
        Ok(())
    }
}

impl Write for Buffer {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        self.push(more).map(|()| more.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn bodies_share_their_room_and_give_it_back() {
        let (bodies, headers) = (Bodies::new(8, 12), HeaderMap::new());
        let read = async |length| bodies.read(&headers, Body::from(vec![b'x'; length])).await;
        assert_eq!(read(9).await.unwrap_err().code, ErrorCode::TooLarge);
        let held = read(8).await.unwrap();
        assert_eq!(read(5).await.unwrap_err().code, ErrorCode::Unavailable);
        drop(held);
        assert_eq!(read(5).await.unwrap(), "xxxxx");
    }
}

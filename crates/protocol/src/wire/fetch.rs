//! Fetching a body that a frame only gave notice of: from the broker (hybrid), or from its provider (pull).

use super::line::Line;
use super::{chunks, headers, limits, pack};
use crate::{Error, ErrorCode, broker::Format};
use async_nats::{Client, HeaderMap};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Asks the broker for a body. The reply is the body itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fetch<'a> {
    /// The message's sequence.
    pub sequence: u64,
    /// Its id, in case the sequence has come round again.
    pub id: &'a str,
    /// The form in which it is wanted.
    pub format: Format,
}

/// Asks a provider for as much of a body as one NATS payload takes. The provider keeps nothing between two of these.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pull<'a> {
    /// The message's id.
    pub id: &'a str,
    /// Where in the body to start.
    pub offset: usize,
}

impl Pull<'_> {
    /// The provider's answer, given the whole body.
    pub fn answer(&self, nats: &Client, body: &Bytes) -> (HeaderMap, Bytes) {
        let start = self.offset.min(body.len());
        let part = body.slice(start..body.len().min(start + chunks::size(nats)));
        let mut map = HeaderMap::new();
        if part.len() < body.len() {
            map.insert(headers::LENGTH, body.len().to_string());
        }
        (map, part)
    }
}

/// Fetches a whole body from the provider that listens on `subject`.
pub async fn pull(line: &mut Line, subject: &str, id: &str, timeout: Duration) -> Result<Bytes, Error> {
    let mut part = async |offset| {
        let answer = line.call(subject.to_owned(), HeaderMap::new(), pack(&Pull { id, offset }), timeout).await;
        let answer = answer.map_err(|cause| Error::new(ErrorCode::Unavailable, format!("it is gone: {cause}")))?;
        Error::from_headers(answer.headers.as_ref()).map_or(Ok(answer), Err)
    };
    let first = part(0).await?;
    let Some(length) = chunks::length(&first, limits::BODY_BYTES)? else { return Ok(first.payload) };
    let mut whole = first.payload.to_vec();
    while whole.len() < length {
        let next = part(whole.len()).await?;
        chunks::extend(&mut whole, &next.payload, length)?;
    }
    Ok(whole.into())
}

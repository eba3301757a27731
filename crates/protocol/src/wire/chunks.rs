//! Requests and replies that are larger than a NATS payload.
//!
//! The first chunk travels as an ordinary request or reply, with the whole length in `Soapbox-Length`. The node names a
//! subject of its own in `Soapbox-Continue`, where the caller sends, or asks for, each further chunk by request. So
//! all chunks meet the same node, and only one is in flight. The answer to a request's last chunk is the reply.

use super::{headers, limits, subjects, unique_token};
use crate::{Error, ErrorCode};
use async_nats::{Client, HeaderMap, Message, Request, RequestErrorKind, Subject, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use std::time::Duration;

/// The most body that one NATS message carries on this connection.
pub fn size(nats: &Client) -> usize {
    let most = nats.max_payload().min(limits::CHUNK_BYTES);
    most - limits::HEADER_ROOM_BYTES.min(most / 2)
}

/// Sends a request and gives back its reply, both of any size.
pub async fn request(
    nats: &Client,
    subject: String,
    mut map: HeaderMap,
    mut body: Bytes,
    timeout: Duration,
) -> Result<Bytes, Error> {
    let size = size(nats);
    if body.len() > size {
        map.insert(headers::LENGTH, body.len().to_string());
    }
    let mut reply = round_trip(nats, subject, map, take(&mut body, size), timeout).await?;
    while !body.is_empty() {
        reply = round_trip(nats, continuation(&reply)?, HeaderMap::new(), take(&mut body, size), timeout).await?;
    }

    let Some(length) = length(&reply, limits::BODY_BYTES)? else { return Ok(reply.payload) };
    let mut whole = reply.payload.to_vec();
    while whole.len() < length {
        let next = round_trip(nats, continuation(&reply)?, HeaderMap::new(), Bytes::new(), timeout).await?;
        extend(&mut whole, &next.payload, length)?;
    }
    Ok(whole.into())
}

/// The node's side of one request: gathers its chunks, and hands out the reply's.
pub struct Exchange {
    nats: Client,
    /// That of the first chunk.
    subject: Subject,
    /// Where the caller is waiting now.
    reply: Option<Subject>,
    rest: Option<(String, Subscriber)>,
    /// Whether a user may ask to be answered on a subject.
    may_answer: fn(&str, &str) -> bool,
}

impl Exchange {
    /// The exchange that `first` begins.
    pub fn new(nats: Client, first: &Message) -> Self {
        Self { nats, subject: first.subject.clone(), reply: first.reply.clone(), rest: None, may_answer: |_, _| true }
    }

    /// Gives up at a later chunk whose reply subject fails `may_answer`, which is given the user and that subject.
    #[must_use]
    pub fn answering_only(self, may_answer: fn(&str, &str) -> bool) -> Self {
        Self { may_answer, ..self }
    }

    /// The request's whole body. One longer than `limit` is refused at its first chunk.
    pub async fn gather(&mut self, first: &Message, limit: usize) -> Result<Bytes, Error> {
        let Some(length) = length(first, limit)? else { return Ok(first.payload.clone()) };
        let mut whole = first.payload.to_vec();
        while whole.len() < length {
            let next = self.send_and_wait(HeaderMap::new(), Bytes::new()).await?;
            extend(&mut whole, &next, length)?;
        }
        Ok(whole.into())
    }

    /// Sends all of a reply's chunks but the last, and gives that back, to be sent to [`Self::reply_subject`].
    pub async fn send_all_but_last(&mut self, mut body: Bytes) -> Result<Bytes, Error> {
        let (size, length) = (size(&self.nats), body.len());
        while body.len() > size {
            let mut map = HeaderMap::new();
            map.insert(headers::LENGTH, length.to_string());
            self.send_and_wait(map, body.split_to(size)).await?;
        }
        Ok(body)
    }

    /// Where the caller is waiting, if they want an answer.
    pub fn reply_subject(&self) -> Option<Subject> {
        self.reply.clone()
    }

    async fn send_and_wait(&mut self, mut map: HeaderMap, chunk: Bytes) -> Result<Bytes, Error> {
        let gone = || Error::new(ErrorCode::Unavailable, "the caller stopped halfway through a large body");
        let (subject, rest) = match &mut self.rest {
            Some(rest) => rest,
            none => {
                let subject = subjects::chunk(&self.subject, &unique_token());
                let rest = self.nats.subscribe(subject.clone()).await.map_err(unavailable)?;
                none.insert((subject, rest))
            }
        };
        map.insert(headers::CONTINUE, subject.as_str());
        let reply = self.reply.take().ok_or_else(gone)?;
        self.nats.publish_with_headers(reply, map, chunk).await.map_err(unavailable)?;
        let next = tokio::time::timeout(limits::CHUNK_TIMEOUT, rest.next()).await.ok().flatten().ok_or_else(gone)?;
        if next.reply.as_ref().is_some_and(|reply| !(self.may_answer)(subjects::sender(&self.subject), reply)) {
            return Err(gone());
        }
        self.reply = next.reply;
        Ok(next.payload)
    }
}

/// The error for a connection that would not take a message or a subscription.
pub fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Unavailable, format!("NATS is unavailable: {cause}"))
}

async fn round_trip(
    nats: &Client,
    subject: String,
    map: HeaderMap,
    body: Bytes,
    timeout: Duration,
) -> Result<Message, Error> {
    let mut request = Request::new().payload(body).timeout(None);
    if !map.is_empty() {
        request = request.headers(map);
    }
    // The library's own timeout leaves out the wait for room in its queue, which is full while it reconnects.
    let reply = match tokio::time::timeout(timeout, nats.send_request(subject, request)).await {
        Ok(Ok(reply)) => reply,
        Ok(Err(cause)) if cause.kind() == RequestErrorKind::NoResponders => {
            let text = "no Soapbox node is running on this NATS server. Start one with `soapbox serve`";
            return Err(Error::new(ErrorCode::Unavailable, text));
        }
        Ok(Err(cause)) => return Err(unavailable(cause)),
        Err(_) => {
            return Err(Error::new(ErrorCode::Unavailable, format!("no answer from the node within {timeout:?}")));
        }
    };
    Error::from_headers(reply.headers.as_ref()).map_or(Ok(reply), Err)
}

fn take(body: &mut Bytes, size: usize) -> Bytes {
    body.split_to(size.min(body.len()))
}

fn continuation(reply: &Message) -> Result<String, Error> {
    let subject = headers::get(reply.headers.as_ref(), headers::CONTINUE);
    subject.map(str::to_owned).ok_or_else(|| Error::new(ErrorCode::Internal, "the node ended a large body early"))
}

/// The length that a first chunk announces, or `None` for a body that is whole.
pub fn length(first: &Message, limit: usize) -> Result<Option<usize>, Error> {
    let announced = headers::get(first.headers.as_ref(), headers::LENGTH).map(str::parse::<usize>).transpose();
    let announced =
        announced.map_err(|_| Error::new(ErrorCode::BadRequest, format!("{} must be a number", headers::LENGTH)))?;
    match announced.unwrap_or(0).max(first.payload.len()) {
        length if length > limit => {
            Err(Error::new(ErrorCode::TooLarge, format!("the body has {length} bytes, and the limit is {limit}")))
        }
        _ => Ok(announced),
    }
}

pub(super) fn extend(whole: &mut Vec<u8>, chunk: &[u8], length: usize) -> Result<(), Error> {
    if chunk.is_empty() || whole.len() + chunk.len() > length {
        return Err(Error::new(ErrorCode::BadRequest, format!("the chunks do not add up to {length} bytes")));
    }
    whole.extend_from_slice(chunk);
    Ok(())
}

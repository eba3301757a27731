//! Reading stored messages on request. Any node does it.

use crate::delivery::as_seen_by;
use crate::log::Content;
use crate::{State, render::render};
use bytes::Bytes;
use soapbox_platform::Call;
use soapbox_protocol::broker::{Format, ListMessages, Messages, StoredMessage};
use soapbox_protocol::wire::{self, fetch::Fetch, subjects};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::{sync::Arc, time::SystemTime};

pub(crate) async fn list(state: Arc<State>, _: Name, request: ListMessages) -> Result<Messages, Error> {
    let topic = state.topics.recent(&request.topic).await?;
    let extent = topic.log.extent().await?;
    let mut page = Messages::new(Vec::new(), request.after.max(extent.first - 1));
    while page.items.is_empty() && page.next < extent.last {
        for message in topic.log.read(page.next, extent.last).await? {
            let before = std::mem::replace(&mut page.next, message.sequence);
            let record = &message.record;
            let body = match record.content {
                Content::Gone => continue,
                Content::Announced(_) => None,
                _ => match render(&state, &topic, &message, request.format.unwrap_or(Format::Xml).into()).await {
                    // The error is for whoever asks for the next page, and must not hide the messages before it.
                    Err(_) if !page.items.is_empty() => return Ok(Messages::new(page.items, before)),
                    body => Some(body?),
                },
            };
            let received = record.received.known().unwrap_or(SystemTime::UNIX_EPOCH);
            let mut item = StoredMessage::new(message.sequence, record.id.clone(), record.publisher.clone(), received);
            item.body = body.map(|body| String::from_utf8_lossy(&body).into_owned());
            page.items.push(item);
        }
    }
    Ok(page)
}

/// Gives the subscriber SDK a body of which it had only a notice.
pub(crate) async fn fetch(state: Arc<State>, call: Call) -> Result<Bytes, Error> {
    let topic = state.topics.recent(&subjects::topic(&call.subject).parse()?).await?;
    let (Fetch { sequence, id, format }, _) = wire::unpack(&call.body)?;
    let gone = || Error::new(ErrorCode::NotFound, format!("message {sequence} is no longer kept"));
    let (message, settings) =
        tokio::try_join!(topic.log.message(sequence), state.books.settings(topic.record.id, &call.user))?;
    let message = match &settings {
        _ if message.record.id == id => message,
        Some(settings) => {
            state.letters.find(topic.record.id, settings.id, sequence, id).await?.ok_or_else(gone)?.into()
        }
        None => return Err(gone()),
    };
    match &settings {
        Some(settings) => as_seen_by(&state, &topic, &message, settings, format).await?.ok_or_else(gone),
        None => render(&state, &topic, &message, format.into()).await,
    }
}

//! Describing topics.

use super::TopicRecord;
use crate::{State, contracts, events, limits, users};
use futures_util::{StreamExt, TryStreamExt, stream};
use soapbox_platform::{Caller, Schemas};
use soapbox_protocol::broker::{Document, GetDocument, GetSample, ListTopics, ShowTopic, Topic};
use soapbox_protocol::{Error, ErrorCode, Name, Page};
use std::{sync::Arc, time::SystemTime};

pub(crate) async fn show(state: Arc<State>, _: Name, request: ShowTopic) -> Result<Topic, Error> {
    describe(&state, &request.name).await
}

pub(crate) async fn list(state: Arc<State>, caller: Caller, request: ListTopics) -> Result<Page<Topic>, Error> {
    let (state, caller) = (&state, &caller);
    // Before paging, as a page's `next` is a name too.
    let names = state.topics.names().await?.into_iter().filter(|name| request.all || !events::is_theirs(name));
    let seen = stream::iter(Vec::from_iter(names)).map(|name| async move {
        Ok::<_, Error>(users::may_see(state, caller, &name).await?.then(|| (name.clone(), name)))
    });
    let names: Vec<_> = seen.buffered(limits::RECORDS_IN_FLIGHT).try_collect().await?;
    let page = Page::of(names.into_iter().flatten(), request.after.as_ref(), request.limit);
    let described = stream::iter(page.items.clone()).map(|name| async move {
        match describe(state, &name).await {
            Err(error) if error.code == ErrorCode::UnknownTopic => Ok(None),
            topic => topic.map(Some),
        }
    });
    let topics: Vec<_> = described.buffered(limits::RECORDS_IN_FLIGHT).try_collect().await?;
    Ok(page.with_items(topics.into_iter().flatten().collect()))
}

pub(crate) async fn document(state: Arc<State>, _: Name, request: GetDocument) -> Result<Document, Error> {
    let topic = state.topics.recent(&request.topic).await?;
    let interface = contracts::interface(&state, &topic, &topic.record.edition.contract).await?;
    let write = move |_: &mut _| {
        let missing = || {
            format!("the WSDL of {} refers to no file {:?}", request.topic, request.file.as_deref().unwrap_or_default())
        };
        let text = interface.document(&request.address, request.file.as_deref());
        text.map(Document::new).ok_or_else(|| Error::new(ErrorCode::NotFound, missing()))
    };
    state.workers.run(write).await
}

pub(crate) async fn sample(state: Arc<State>, _: Name, request: GetSample) -> Result<Document, Error> {
    let topic = state.topics.recent(&request.topic).await?;
    let key = topic.record.edition.contract.clone();
    let interface = contracts::interface(&state, &topic, &key).await?;
    let make = move |schemas: &mut Schemas| {
        schemas.of(&key, &interface).and_then(|schema| schema.sample()).map_err(contracts::invalid)
    };
    state.workers.run(make).await.map(Document::new)
}

pub(super) async fn describe(state: &State, name: &Name) -> Result<Topic, Error> {
    let stored = state.topics.current(name).await?;
    let (extent, size, invalid, subscribers) = tokio::try_join!(
        stored.log.extent(),
        stored.size(),
        stored.log.count_invalid(),
        state.books.count_subscribers(stored.record.id)
    )?;
    let mut topic = outline(name, stored.record.clone());
    (topic.messages, topic.bytes, topic.last_sequence) = (extent.messages, size, extent.last);
    (topic.invalid, topic.subscribers) = (invalid, subscribers);
    Ok(topic)
}

/// As much as the record alone says.
pub(super) fn outline(name: &Name, record: TopicRecord) -> Topic {
    let created = record.created.known().unwrap_or(SystemTime::UNIX_EPOCH);
    let mut topic = Topic::new(name.clone(), record.edition.operation, record.version, created);
    (topic.contract, topic.validate, topic.mode) = (record.edition.contract.sha256, record.validate, record.mode);
    (topic.keep_headers, topic.reply, topic.replay_window) = (record.keep_headers, record.reply, record.replay_window);
    (topic.max_size, topic.publishers, topic.warnings) =
        (record.max_size, record.publishers.len() as u64, record.warnings);
    topic
}

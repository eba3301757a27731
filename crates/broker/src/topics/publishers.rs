//! Who may publish to a topic.

use super::{Topic, TopicRecord, outlast_copies};
use crate::{State, events, limits};
use soapbox_protocol::broker::{AddPublisher, ListPublishers, Publisher, RemovePublisher, Removed, ShowPublisher};
use soapbox_protocol::{Error, ErrorCode, Name, Page};
use std::sync::Arc;

/// The topic, if `user` may publish to it.
pub(crate) async fn admit(state: &State, topic: &Name, user: &Name) -> Result<Arc<Topic>, Error> {
    let mut known = state.topics.recent(topic).await?;
    if !known.record.publishers.contains(user) {
        known = state.topics.current(topic).await?;
    }
    if !known.record.publishers.contains(user) {
        return Err(not_one(ErrorCode::NotPublisher, topic, user));
    }
    Ok(known)
}

pub(crate) async fn add(state: Arc<State>, _: Name, request: AddPublisher) -> Result<Publisher, Error> {
    events::spare(&request.topic, "have publishers")?;
    let insert = |record: &mut TopicRecord| {
        if record.publishers.insert(request.name.clone()) && record.publishers.len() > limits::PUBLISHERS {
            return Err(Error::new(ErrorCode::Conflict, format!("a topic takes {} publishers", limits::PUBLISHERS)));
        }
        Ok(())
    };
    state.topics.change(&request.topic, insert).await?;
    Ok(Publisher::new(request.topic, request.name))
}

pub(crate) async fn show(state: Arc<State>, _: Name, request: ShowPublisher) -> Result<Publisher, Error> {
    if !state.topics.current(&request.topic).await?.record.publishers.contains(&request.name) {
        return Err(not_one(ErrorCode::NotFound, &request.topic, &request.name));
    }
    Ok(Publisher::new(request.topic, request.name))
}

pub(crate) async fn list(state: Arc<State>, _: Name, request: ListPublishers) -> Result<Page<Publisher>, Error> {
    let topic = state.topics.current(&request.topic).await?;
    let described = |name: &Name| (name.clone(), Publisher::new(request.topic.clone(), name.clone()));
    Ok(Page::of(topic.record.publishers.iter().map(described), request.after.as_ref(), request.limit))
}

pub(crate) async fn remove(state: Arc<State>, _: Name, request: RemovePublisher) -> Result<Removed, Error> {
    let (topic, name) = (&request.topic, &request.name);
    let absent = || Error::new(ErrorCode::NotFound, format!("{name} is not a publisher of {topic}"));
    state.topics.change(topic, |record| record.publishers.take(name).map(drop).ok_or_else(absent)).await?;
    outlast_copies().await;
    Ok(Removed::new(request.name))
}

fn not_one(code: ErrorCode, topic: &Name, user: &Name) -> Error {
    let advice = format!("Add them with `soapbox publisher add {topic} {user}`");
    Error::new(code, format!("{user} is not a publisher of {topic}. {advice}"))
}

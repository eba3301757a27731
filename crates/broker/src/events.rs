//! The built-in topic on which nodes tell the operator what needs attention.

use crate::log::{Draft, Record};
use crate::topics::{self, Topic};
use crate::{State, contracts, limits, room};
use soapbox_protocol::broker::{CreateTopic, EVENTS_TOPIC, Event};
use soapbox_protocol::{Error, ErrorCode, Name, wire};
use std::sync::Arc;

/// Tells of something in `topic`. What happens to the events themselves is only logged, or it would feed on itself.
pub(crate) fn tell(state: &State, topic: &Name, mut event: Event) {
    if is_theirs(topic) {
        return tracing::warn!(parent: None, event = %event.kind, text = ?event.text);
    }
    event.topic = Some(topic.clone());
    state.platform.tell(event);
}

pub(crate) fn is_theirs(topic: &str) -> bool {
    topic == EVENTS_TOPIC
}

/// Refuses to do `what` to the topic of events.
pub(crate) fn spare(topic: &str, what: &str) -> Result<(), Error> {
    match is_theirs(topic) {
        true => Err(Error::new(ErrorCode::Conflict, format!("{topic} is built in, so it cannot {what}"))),
        false => Ok(()),
    }
}

/// The topic, which is made if it is not there.
pub(crate) async fn topic(state: &State) -> Result<Arc<Topic>, Error> {
    let name: Name = EVENTS_TOPIC.parse()?;
    if let Some(topic) = state.topics.read(&name).await? {
        return Ok(topic);
    }
    let mut request = CreateTopic::new(name.clone(), include_str!("events.wsdl").into());
    request.max_size = Some(limits::EVENTS_BYTES);
    match topics::make(state, None, request).await {
        // Another node was first.
        Err(error) if error.code != ErrorCode::Conflict => Err(error),
        _ => state.topics.current(&name).await,
    }
}

/// Publishes this node's events, until it is dropped.
pub(crate) async fn publish_all(state: Arc<State>) {
    while let Some(event) = state.platform.next_event().await {
        let (id, mut tries) = (wire::unique_token(), 1);
        while let Err(error) = publish(&state, &id, &event).await {
            if !error.is_transient() || tries == limits::EVENT_TRIES {
                tracing::warn!(%error, event = %event.kind, "an event is not published");
                break;
            }
            tries += 1;
            tokio::time::sleep(limits::READ_RETRY).await;
        }
    }
}

async fn publish(state: &Arc<State>, id: &str, event: &Event) -> Result<(), Error> {
    let topic = topic(state).await?;
    let interface = contracts::interface(state, &topic, &topic.record.edition.contract).await?;
    let body = interface.to_xml(&String::from_utf8_lossy(&wire::to_json(event)?));
    let body = body.map_err(|cause| Error::new(ErrorCode::Internal, cause))?;
    let record = Record { id: id.to_owned(), ..Record::of_node(topic.record.version, body) };
    room::claim(state, &topic, record.weight()).await?;
    topic.log.append(vec![Draft { record, valid: true }], &mut None).await.map(drop)
}

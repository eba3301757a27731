//! Which function answers which subject.

use crate::topics::{self, publishers};
use crate::{State, limits, messages, owner, publish, users};
use soapbox_platform::Service;
use soapbox_protocol::broker::{AddSubscriber, Attach, GetSettled, ListSubscribers, RemoveSubscriber, ShowSubscriber};
use soapbox_protocol::wire::{self, subjects};
use soapbox_protocol::{Error, Name, Right};
use std::sync::Arc;

pub(crate) async fn serve(state: Arc<State>) -> Result<Service<State>, Error> {
    let description = "Checks messages against their topic's contract, and calls every subscriber with them";
    let service = Service::start(&state.platform, "broker", description, Arc::clone(&state)).await?;
    let service = service.with_ties(users::holds);

    let message_bytes = state.limits.message_bytes;
    service.endpoint("publish", subjects::publish("*", "*"), Right::Publisher, message_bytes, publish::one).await?;
    for (name, node) in [("batch", None), ("batch-in-lane", Some(state.platform.node()))] {
        let bytes = message_bytes.max(wire::limits::BATCH_BYTES) + limits::BATCH_OVERHEAD_BYTES;
        service.endpoint(name, subjects::batch("*", "*", node), Right::Publisher, bytes, publish::batch).await?;
    }
    let fetch_bytes = 2 * wire::limits::ID_BYTES;
    service.endpoint("fetch", subjects::fetch("*", "*"), Right::Subscriber, fetch_bytes, messages::fetch).await?;
    service.operation(messages::list).await?;
    service.operation(owner::forward::<GetSettled>).await?;

    service.operation(topics::create).await?;
    service.operation(topics::update).await?;
    service.operation(topics::show).await?;
    service.operation(topics::list).await?;
    service.operation(topics::remove).await?;
    service.operation(topics::document).await?;

    service.operation(publishers::add).await?;
    service.operation(publishers::show).await?;
    service.operation(publishers::list).await?;
    service.operation(publishers::remove).await?;

    service.operation(change_audience::<AddSubscriber>).await?;
    service.operation(owner::forward::<ShowSubscriber>).await?;
    service.operation(owner::forward::<ListSubscribers>).await?;
    service.operation(change_audience::<RemoveSubscriber>).await?;
    service.operation(owner::forward::<Attach>).await?;

    service.operation(users::add).await?;
    service.operation(users::update).await?;
    service.operation(users::replace_token).await?;
    service.operation(users::show).await?;
    service.operation(users::list).await?;
    service.operation(users::remove).await?;
    service.operation(users::nats_permissions).await?;

    // A round trip: once it ends, the server knows of every subscription above.
    state.topics.names().await?;
    Ok(service)
}

/// Answers once NATS, too, knows who may hear the topic.
async fn change_audience<O: owner::ForOwner>(state: Arc<State>, user: Name, request: O) -> Result<O::Reply, Error> {
    let reply = owner::forward(Arc::clone(&state), user, request).await?;
    state.platform.update_permissions(None).await?;
    Ok(reply)
}

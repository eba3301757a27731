//! Which function answers which subject.

use crate::topics::{self, publishers};
use crate::{State, limits, messages, owner, publish, snapshots, status, users};
use soapbox_platform::Service;
use soapbox_protocol::broker::{
    self, AddSubscriber, Attach, GetSettled, ListSubscribers, RemoveSubscriber, ShowSubscriber, SkipMessages,
    Subscriber,
};
use soapbox_protocol::wire;
use soapbox_protocol::{Error, Name, Right};
use std::sync::Arc;

pub(crate) async fn serve(state: Arc<State>) -> Result<Service<State>, Error> {
    let description = "Checks messages against their topic's contract, and calls every subscriber with them";
    let service = Service::start(&state.platform, "broker", description, Arc::clone(&state)).await?;
    let service = service.with_ties(users::holds);

    let (message_bytes, prefix) = (state.limits.message_bytes, state.platform.prefix());
    service.endpoint("publish", prefix.publish("*", "*"), Right::Publisher, message_bytes, publish::one).await?;
    let here = prefix.publish_through("*", "*", state.platform.node());
    service.endpoint("publish-here", here, Right::Publisher, message_bytes, publish::one).await?;
    for (name, node) in [("batch", None), ("batch-in-lane", Some(state.platform.node()))] {
        let bytes = message_bytes.max(wire::limits::BATCH_BYTES) + limits::BATCH_OVERHEAD_BYTES;
        service.endpoint(name, prefix.batch("*", "*", node), Right::Publisher, bytes, publish::batch).await?;
    }
    let fetch_bytes = 2 * wire::limits::ID_BYTES;
    service.endpoint("fetch", prefix.fetch("*", "*"), Right::Subscriber, fetch_bytes, messages::fetch).await?;
    service.operation(messages::list).await?;
    service.operation(owner::forward::<GetSettled>).await?;

    service.operation(topics::create).await?;
    service.operation(topics::update).await?;
    service.operation(topics::show).await?;
    service.operation(topics::list).await?;
    service.operation(topics::remove).await?;
    service.operation(topics::document).await?;
    service.operation(topics::sample).await?;

    service.operation(publishers::add).await?;
    service.operation(publishers::show).await?;
    service.operation(publishers::list).await?;
    service.operation(publishers::remove).await?;

    service.operation(change_audience::<AddSubscriber>).await?;
    service.operation(owner::forward::<ShowSubscriber>).await?;
    service.operation(owner::forward::<ListSubscribers>).await?;
    service.operation(change_audience::<RemoveSubscriber>).await?;
    service.operation(owner::forward::<Attach>).await?;

    service.operation(change_audience::<broker::UpdateSubscriber>).await?;
    service.operation(skip).await?;
    service.operation(owner::forward::<broker::PauseSubscriber>).await?;
    service.operation(owner::forward::<broker::ResumeSubscriber>).await?;
    service.operation(owner::forward::<broker::RetrySubscriber>).await?;
    service.operation(owner::forward::<broker::ReplayMessages>).await?;
    service.operation(owner::forward::<broker::ListAttempts>).await?;
    service.operation(owner::forward::<broker::TestSubscriber>).await?;
    service.operation(owner::forward::<broker::ListDeadLetters>).await?;
    service.operation(owner::forward::<broker::ShowDeadLetter>).await?;
    service.operation(owner::forward::<broker::RedriveDeadLetters>).await?;
    service.operation(owner::forward::<broker::DiscardDeadLetters>).await?;
    service.operation(owner::forward::<broker::GetActivity>).await?;
    service.operation(status::report).await?;
    service.operation(users::add).await?;
    service.operation(users::update).await?;
    service.operation(users::replace_token).await?;
    service.operation(users::show).await?;
    service.operation(users::list).await?;
    service.operation(users::remove).await?;
    service.operation(users::nats_permissions).await?;
    snapshots::serve(&service, &state).await?;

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

/// Names the message first, so that a request which has to be passed on twice does not skip two.
async fn skip(state: Arc<State>, user: Name, mut request: SkipMessages) -> Result<Subscriber, Error> {
    if request.through.is_none() {
        let show = ShowSubscriber::new(request.topic.clone(), request.name.clone());
        request.through = Some(owner::forward(Arc::clone(&state), user.clone(), show).await?.cursor + 1);
    }
    owner::forward(state, user, request).await
}

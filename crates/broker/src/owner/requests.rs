//! Requests that only a topic's owner can answer. Whichever node gets one passes it on, even to itself.

use super::Owner;
use crate::delivery::Feed;
use crate::{State, limits};
use async_nats::{HeaderMap, Message, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use soapbox_protocol::broker::{
    AddSubscriber, Attach, DiscardDeadLetters, GetActivity, GetSettled, ListAttempts, ListDeadLetters, ListSubscribers,
    PauseSubscriber, RedriveDeadLetters, RemoveSubscriber, ReplayMessages, ResumeSubscriber, RetrySubscriber,
    ShowDeadLetter, ShowSubscriber, SkipMessages, TestSubscriber, UpdateSubscriber,
};
use soapbox_protocol::wire::chunks::{self, unavailable};
use soapbox_protocol::wire::{self, subjects};
use soapbox_protocol::{Error, ErrorCode, Name, Operation, Right};
use std::sync::Arc;
use tokio::time::{Instant, sleep};

pub(crate) trait ForOwner: Operation {
    fn topic(&self) -> &Name;
}

/// Asks for room for a publication in a topic that is at its limit. Only nodes send it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MakeRoom {
    pub(crate) topic: Name,
    pub(crate) bytes: u64,
}

impl Operation for MakeRoom {
    type Reply = u64;
    const SERVICE: &'static str = "broker";
    const VERB: &'static str = "topic-make-room";
    const RIGHT: Right = Right::Admin;
}

macro_rules! for_owner {
    ($($request:ident => $method:ident,)*) => {
        $(impl ForOwner for $request {
            fn topic(&self) -> &Name {
                &self.topic
            }
        })*

        async fn perform(owner: &Owner, request: &Message) -> Result<Bytes, Error> {
            let user = subjects::sender(&request.subject).parse()?;
            match request.subject.rsplit('.').next().unwrap_or_default() {
                $($request::VERB => wire::to_json(&Box::pin(owner.$method(user, wire::from_json(&request.payload)?)).await?),)*
                verb => Err(Error::new(ErrorCode::BadRequest, format!("the topic's owner is too old for {verb}"))),
            }
        }
    };
}

for_owner! {
    AddSubscriber => add,
    ShowSubscriber => show,
    ListSubscribers => list,
    RemoveSubscriber => remove,
    Attach => attach,
    GetSettled => settled,
    UpdateSubscriber => update,
    PauseSubscriber => pause,
    ResumeSubscriber => resume,
    RetrySubscriber => retry,
    SkipMessages => skip,
    ReplayMessages => replay,
    ListAttempts => attempts,
    TestSubscriber => test,
    ListDeadLetters => list_letters,
    ShowDeadLetter => show_letter,
    RedriveDeadLetters => redrive,
    DiscardDeadLetters => discard,
    GetActivity => activity,
    MakeRoom => make_room,
}

/// Asks the owner, waiting for there to be one.
pub(crate) async fn forward<O: ForOwner>(state: Arc<State>, user: Name, request: O) -> Result<O::Reply, Error> {
    let (nats, body, deadline) = (state.platform.nats(), wire::to_json(&request)?, Instant::now() + limits::OWNER_WAIT);
    if body.len() > chunks::size(nats) {
        return Err(Error::new(ErrorCode::TooLarge, format!("{}: the request has {} bytes", O::VERB, body.len())));
    }
    let timeout =
        limits::OWNER_TIMEOUT + if O::VERB == TestSubscriber::VERB { limits::TEST_TIMEOUT } else { Default::default() };
    loop {
        let topic = state.topics.recent(request.topic()).await?;
        let subject = subject(&state, &user, topic.record.id, O::VERB);
        match chunks::request(nats, subject, HeaderMap::new(), body.clone(), timeout).await {
            Err(error) if error.is_transient() && (Instant::now() > deadline || state.stopping.is_cancelled()) => {
                let text = format!("no node is delivering {} just now. Try again, or see the node's log", topic.name);
                return Err(Error::new(error.code, text));
            }
            Err(error) if error.is_transient() => sleep(limits::OWNER_POLL).await,
            reply => return wire::from_json(&reply?),
        }
    }
}

pub(super) async fn listen(feed: &Feed) -> Result<Subscriber, Error> {
    feed.state
        .platform
        .nats()
        .subscribe(subject(&feed.state, "*", feed.topic.record.id, "*"))
        .await
        .map_err(unavailable)
}

pub(super) async fn serve(owner: &Owner, requests: Subscriber) {
    let answer = |request| async move {
        let outcome = perform(owner, &request).await;
        soapbox_platform::answer(owner.feed.state.platform.nats().clone(), request, outcome).await;
    };
    requests.for_each_concurrent(limits::OWNER_REQUESTS, answer).await;
}

/// The user stands where [`subjects::sender`] looks.
fn subject(state: &State, user: &str, topic: u64, verb: &str) -> String {
    state.platform.prefix().internal(format_args!("owner.{user}.{topic}.{verb}"))
}

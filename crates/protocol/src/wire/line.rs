//! Requests to a user, one at a time, whose answers come under that user's own subjects.

use super::{chunks::unavailable, unique_token};
use crate::Error;
use async_nats::{Client, HeaderMap, Message, StatusCode, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use std::time::Duration;

/// A standing subscription for one party's answers.
#[derive(Debug)]
pub struct Line {
    nats: Client,
    prefix: String,
    answers: Subscriber,
    calls: u64,
}

/// Why a call got no answer.
#[derive(Debug, thiserror::Error)]
pub enum Silence {
    /// Nobody listens on the subject.
    #[error("nobody listens")]
    NoResponder,
    /// The time ran out.
    #[error("no answer within {0:?}")]
    TimedOut(Duration),
    /// The request did not leave.
    #[error(transparent)]
    NotSent(Error),
}

impl Line {
    /// Listens for answers under `prefix`.
    pub async fn open(nats: &Client, prefix: &str) -> Result<Self, Error> {
        let prefix = format!("{prefix}.{}", unique_token());
        let answers = nats.subscribe(format!("{prefix}.*")).await.map_err(unavailable)?;
        Ok(Self { nats: nats.clone(), prefix, answers, calls: 0 })
    }

    /// Sends a request and waits for its answer. A late answer to an earlier call is never taken for it.
    pub async fn call(
        &mut self,
        subject: String,
        map: HeaderMap,
        body: Bytes,
        timeout: Duration,
    ) -> Result<Message, Silence> {
        self.calls += 1;
        let reply = format!("{}.{}", self.prefix, self.calls);
        let exchange = async {
            let sent = self.nats.publish_with_reply_and_headers(subject, reply.clone(), map, body).await;
            sent.map_err(|cause| Silence::NotSent(unavailable(cause)))?;
            while let Some(answer) = self.answers.next().await {
                if *answer.subject == reply {
                    let heard = answer.status != Some(StatusCode::NO_RESPONDERS);
                    return if heard { Ok(answer) } else { Err(Silence::NoResponder) };
                }
            }
            Err(Silence::NotSent(unavailable("the connection is closed")))
        };
        tokio::time::timeout(timeout, exchange).await.unwrap_or(Err(Silence::TimedOut(timeout)))
    }
}

//! Where calls come in from NATS, and their answers go out.

use super::ledger::Ledger;
use super::{Failure, Performer};
use crate::limits;
use async_nats::{Client, HeaderMap, Message};
use bytes::Bytes;
use soapbox_protocol::wire::{self, chunks, headers};
use soapbox_protocol::{Error, ErrorCode};
use std::sync::Arc;

pub(super) struct Desk<P> {
    nats: Client,
    /// What the subject of an answer must begin with.
    answers: String,
    ledger: Ledger<P>,
}

impl<P: Performer> Desk<P> {
    pub(super) fn new(nats: Client, answers: &str, performer: P) -> Self {
        Self { nats, answers: format!("{answers}."), ledger: Ledger::new(performer) }
    }

    pub(super) async fn answer(self: Arc<Self>, call: Message) {
        // Answering anywhere else would lend this user's rights to the caller.
        let Some(reply) = call.reply.clone().filter(|reply| reply.starts_with(&self.answers)) else { return };
        let sent = match self.outcome(&call).await {
            Ok(output) => self.nats.publish(reply, output).await,
            Err(failure) => {
                let (map, body) = refusal(&failure);
                self.nats.publish_with_headers(reply, map, body).await
            }
        };
        if let Err(cause) = sent {
            tracing::warn!(%cause, "could not answer a call");
        }
    }

    pub(super) async fn flush(&self) {
        if !matches!(tokio::time::timeout(limits::FLUSH_TIMEOUT, self.nats.flush()).await, Ok(Ok(()))) {
            tracing::warn!("NATS was gone before the last answers could be sent");
        }
    }

    async fn outcome(&self, call: &Message) -> Result<Bytes, Failure> {
        let key = |name| {
            headers::get(call.headers.as_ref(), name).ok_or_else(|| Failure::refused(format!("the call has no {name}")))
        };
        let output = match call.subject.rsplit('.').next().unwrap_or_default() {
            "perform" => self.ledger.perform(key(headers::IDEMPOTENCY_KEY)?, &call.payload).await?,
            "restore" => self.ledger.restore(key(headers::UNDOES)?, &call.payload).await.map(|()| "{}".into())?,
            "abort" => self.ledger.abort(key(headers::UNDOES)?, &call.payload).await.map(|()| "{}".into())?,
            verb => return Err(Failure::refused(format!("a provider cannot {verb}"))),
        };
        match chunks::size(&self.nats) {
            room if output.len() <= room => Ok(output),
            room => {
                Err(Failure::unknown(format!("the output has {} bytes, and a NATS message takes {room}", output.len())))
            }
        }
    }
}

fn refusal(failure: &Failure) -> (HeaderMap, Bytes) {
    let error = Error::new(ErrorCode::Conflict, wire::clipped(failure.reason.clone(), wire::limits::REASON_BYTES));
    let mut map = HeaderMap::new();
    map.insert(headers::SERVICE_ERROR, error.header_text());
    map.insert(headers::SERVICE_ERROR_CODE, (failure.kind as u16).to_string());
    (map, serde_json::json!({"message": error.message}).to_string().into())
}

//! One request to a provider on NATS, and what its answer says of the call's effect.

use super::{Call, Failed, Operation, not_sent};
use crate::service::lock;
use crate::{engine::Outcome, limits};
use async_nats::{HeaderMap, Message};
use serde_json::Value;
use soapbox_platform::Platform;
use soapbox_protocol::Name;
use soapbox_protocol::wire::line::{Line, Silence};
use soapbox_protocol::wire::{self, chunks, headers};
use std::collections::VecDeque;
use std::sync::Mutex;

/// Lines that no call is using, each with its user, the last used last.
#[derive(Default)]
pub(super) struct Lines(Mutex<VecDeque<(Name, Line)>>);

impl Lines {
    pub(super) async fn call(
        &self,
        platform: &Platform,
        owner: &Name,
        operation: Option<&Operation>,
        call: &Call<'_>,
    ) -> Result<Value, Failed> {
        let (nats, prefix) = (platform.nats(), platform.prefix());
        if let Some(operation) = operation {
            Box::pin(operation.request(call.input)).await?;
        }
        let (body, room) = (wire::to_json(call.input).map_err(not_sent)?, chunks::size(nats));
        if body.len() > room {
            return Err(not_sent(format!("the input has {} bytes, and a NATS message takes {room}", body.len())));
        }
        let mut map = HeaderMap::new();
        call.labels().for_each(|(name, value)| map.insert(name, value));

        let mut line = match self.take(owner) {
            Some(line) => line,
            None => Line::open(nats, &prefix.call_reply(owner)).await.map_err(not_sent)?,
        };
        let subject = prefix.call(owner, call.service, call.verb);
        let answer = line.call(subject, map, body, call.timeout).await;
        self.put_back(owner, line);
        let answer = answer.map_err(|silence| match silence {
            Silence::NoResponder => {
                not_sent(format!("nobody listens on {}", prefix.call(owner, call.service, call.verb)))
            }
            silence => Outcome::Unknown(silence.to_string()),
        })?;
        judge(&answer)?;
        match operation {
            Some(operation) => Box::pin(operation.output(answer.payload.into(), None)).await,
            // Nothing is read of an undo's answer.
            None if call.undoes.is_some() => Ok(Value::Null),
            None if answer.payload.trim_ascii().is_empty() => Err(Outcome::Unknown("the reply is empty".to_owned())),
            None => serde_json::from_slice(&answer.payload)
                .map_err(|why| Outcome::Unknown(format!("the reply is not JSON: {why}"))),
        }
    }

    fn take(&self, owner: &Name) -> Option<Line> {
        let mut idle = lock(&self.0);
        let place = idle.iter().rposition(|(user, _)| user == owner)?;
        idle.remove(place).map(|(_, line)| line)
    }

    fn put_back(&self, owner: &Name, line: Line) {
        let mut idle = lock(&self.0);
        idle.push_back((owner.clone(), line));
        if idle.len() > limits::IDLE_LINES {
            idle.pop_front();
        }
    }
}

/// An error is a refusal, unless its code is one by which HTTP says "I do not know" or "not now".
fn judge(answer: &Message) -> Result<(), Failed> {
    let header = |name| headers::get(answer.headers.as_ref(), name);
    let code = header(headers::SERVICE_ERROR_CODE);
    let Some(reason) = header(headers::SERVICE_ERROR).or(code) else { return Ok(()) };
    // A header holds only ASCII, so the SDK sends the whole reason as the body too.
    let whole = serde_json::from_slice::<Value>(&answer.payload).unwrap_or_default();
    let reason = whole["message"].as_str().unwrap_or(reason).to_owned();
    Err(match code {
        Some("502" | "504") => Outcome::Unknown(reason),
        Some("429" | "503") => Outcome::TurnedAway(reason),
        _ => Outcome::Fault(reason),
    })
}

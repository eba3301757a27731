//! What a node does for `soapbox backup`, as not even an admin may talk to JetStream.
//!
//! The node asks for a stream's snapshot, and JetStream sends it straight to the caller's inbox. No node keeps anything
//! between two requests.

use crate::{State, limits};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use soapbox_platform::{Call, Service, Store};
use soapbox_protocol::wire::chunks::{self, unavailable};
use soapbox_protocol::wire::subjects;
use soapbox_protocol::{Error, ErrorCode, Name, Operation, Right};
use std::sync::Arc;

/// The verb of a request whose lines are the reply subjects of chunks that the caller has stored.
pub const ACKNOWLEDGE: &str = "snapshot-acknowledge";

/// Asks which streams the installation has.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListStreams {}

/// The answer.
#[derive(Debug, Serialize, Deserialize)]
pub struct Streams {
    /// Their names, in order.
    pub names: Vec<String>,
    /// The version of the node's NATS server.
    pub nats_version: String,
}

impl Operation for ListStreams {
    type Reply = Streams;
    const SERVICE: &'static str = "broker";
    const VERB: &'static str = "snapshot-list";
    const RIGHT: Right = Right::Admin;
}

/// Has a stream sent in chunks, of which the last is empty.
#[derive(Debug, Serialize, Deserialize)]
pub struct TakeSnapshot {
    /// The stream.
    pub name: String,
    /// Where the caller listens, under their own inbox.
    pub inbox: String,
}

/// What JetStream says of a snapshot, and wants to be told again to restore it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    /// The stream's settings.
    pub config: serde_json::Map<String, Value>,
    /// Its sequences and its size.
    pub state: Value,
}

impl Operation for TakeSnapshot {
    type Reply = Snapshot;
    const SERVICE: &'static str = "broker";
    const VERB: &'static str = "snapshot-take";
    const RIGHT: Right = Right::Admin;
}

pub(crate) async fn serve(service: &Service<State>, state: &State) -> Result<(), Error> {
    service.operation(list).await?;
    service.operation(take).await?;
    let subject = state.platform.prefix().api("*", "broker", ACKNOWLEDGE);
    service.endpoint(ACKNOWLEDGE, subject, Right::Admin, limits::SNAPSHOT_ACKNOWLEDGEMENT_BYTES, acknowledge).await
}

async fn list(state: Arc<State>, _: Name, _: ListStreams) -> Result<Streams, Error> {
    let names = state.platform.stores().await?.into_iter().map(|store| store.stream).collect();
    Ok(Streams { names, nats_version: state.platform.nats().server_info().version })
}

async fn take(state: Arc<State>, user: Name, TakeSnapshot { name, inbox }: TakeSnapshot) -> Result<Snapshot, Error> {
    let platform = &state.platform;
    require_under(&inbox, &subjects::inbox(&user))?;
    if name.len() > limits::SNAPSHOT_SUBJECT_BYTES || Store::of(platform.prefix(), &name).is_none() {
        return Err(Error::new(ErrorCode::NotFound, format!("{name:?} is no stream of this installation")));
    }
    let chunk_size = chunks::size(platform.nats()).min(limits::SNAPSHOT_CHUNK_BYTES);
    let request = json!({"deliver_subject": inbox, "no_consumers": true, "chunk_size": chunk_size});
    let answer = platform.ask_jetstream(&format!("STREAM.SNAPSHOT.{name}"), &request).await?;
    serde_json::from_value(answer).map_err(unavailable)
}

async fn acknowledge(state: Arc<State>, call: Call) -> Result<Bytes, Error> {
    for subject in String::from_utf8_lossy(&call.body).lines() {
        require_under(subject, "$JS.SNAPSHOT.ACK")?;
        state.platform.nats().publish(subject.to_owned(), Bytes::new()).await.map_err(unavailable)?;
    }
    Ok(Bytes::new())
}

/// What is sent to a caller's subject is sent with the node's rights.
fn require_under(subject: &str, prefix: &str) -> Result<(), Error> {
    let is_plain = |token: &str| {
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"$_-".contains(&byte))
    };
    let is_fit = subject.len() <= limits::SNAPSHOT_SUBJECT_BYTES && subject.split('.').all(is_plain);
    match is_fit && subjects::is_under(subject, prefix) {
        true => Ok(()),
        false => Err(Error::new(ErrorCode::BadRequest, format!("{subject:?} is not a subject under {prefix}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_goes_only_to_the_askers_inbox() {
        assert!(require_under("_INBOX.ada.x1", "_INBOX.ada").is_ok());
        for subject in
            ["_INBOX.adam.x", "_INBOX.ada", "_INBOX.ada.>", "_INBOX.ada.x y", "_INBOX.ada..x", "$JS.API.INFO"]
        {
            assert!(require_under(subject, "_INBOX.ada").is_err(), "{subject}");
        }
    }
}

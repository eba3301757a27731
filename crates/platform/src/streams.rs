//! Creating and removing streams, and what JetStream's errors mean to a caller.

use crate::{Platform, through_reloads};
use async_nats::jetstream::context::{CreateStreamErrorKind, DeleteStreamErrorKind};
use async_nats::jetstream::{self, ErrorCode as Code, stream};
use soapbox_protocol::{Error, ErrorCode};

/// The server's codes for a store with no room left.
const NO_ROOM: [Code; 4] = [
    Code::INSUFFICIENT_RESOURCES,
    Code::STORAGE_RESOURCES_EXCEEDED,
    Code::ACCOUNT_RESOURCES_EXCEEDED,
    Code::STREAM_STORE_FAILED,
];

/// Turns any JetStream failure into the error that a caller should see.
pub fn store_error(cause: impl std::error::Error + 'static) -> Error {
    let mut causes = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source());
    match causes.find_map(|cause| cause.downcast_ref::<jetstream::Error>()) {
        Some(refusal) if NO_ROOM.contains(&refusal.error_code()) => Error::new(
            ErrorCode::Full,
            format!("JetStream cannot store any more: {refusal}. Give it more room, or remove a topic"),
        ),
        _ => Error::new(ErrorCode::Unavailable, format!("JetStream is unavailable: {cause}")),
    }
}

impl Platform {
    /// Creates a stream on disk with this node's number of replicas, unless it exists.
    pub async fn ensure_stream(&self, config: stream::Config) -> Result<(), Error> {
        let name = config.name.clone();
        let config = stream::Config { num_replicas: self.replicas, discard: stream::DiscardPolicy::New, ..config };
        let Err(cause) = through_reloads(|| self.jetstream.create_stream(config.clone())).await else { return Ok(()) };
        match cause.kind() {
            // An operator may have tuned it, or it has other replicas; either way it is theirs to keep.
            CreateStreamErrorKind::JetStream(refusal) if refusal.error_code() == Code::STREAM_NAME_EXIST => Ok(()),
            CreateStreamErrorKind::JetStream(refusal) if refusal.code() != 503 => {
                let code = if NO_ROOM.contains(&refusal.error_code()) { ErrorCode::Full } else { ErrorCode::Conflict };
                Err(Error::new(code, format!("JetStream will not create the stream {name}: {refusal}")))
            }
            _ => Err(store_error(cause)),
        }
    }

    /// Removes a stream, if it exists.
    pub async fn remove_stream(&self, name: &str) -> Result<(), Error> {
        let Err(cause) = through_reloads(|| self.jetstream.delete_stream(name)).await else { return Ok(()) };
        match cause.kind() {
            DeleteStreamErrorKind::JetStream(refusal) if refusal.error_code() == Code::STREAM_NOT_FOUND => Ok(()),
            _ => Err(store_error(cause)),
        }
    }
}

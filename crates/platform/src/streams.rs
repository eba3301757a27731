//! Creating and removing streams, and what JetStream's errors mean to a caller.

use crate::{Platform, limits, through_reloads};
use async_nats::jetstream::context::{CreateStreamErrorKind, DeleteStreamErrorKind};
use async_nats::jetstream::{self, ErrorCode as Code, response::Response, stream};
use serde_json::Value;
use soapbox_protocol::{Error, ErrorCode};
use tokio::time::{Instant, sleep};

/// The server's codes for a store with no room left.
const NO_ROOM: [Code; 4] = [
    Code::INSUFFICIENT_RESOURCES,
    Code::STORAGE_RESOURCES_EXCEEDED,
    Code::ACCOUNT_RESOURCES_EXCEEDED,
    Code::STREAM_STORE_FAILED,
];

/// Those for more replicas than there are servers to hold them.
const TOO_FEW_SERVERS: [Code; 2] = [Code::STREAM_REPLICAS_NOT_SUPPORTED, Code::CLUSTER_NO_PEERS];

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
        self.create_stream(config.clone()).await?;
        self.standing.note(&self.prefix, &config);
        Ok(())
    }

    async fn create_stream(&self, config: stream::Config) -> Result<(), Error> {
        let (name, replicas) = (config.name.clone(), self.replicas);
        let config = stream::Config { num_replicas: replicas, discard: stream::DiscardPolicy::New, ..config };
        let deadline = Instant::now() + limits::SERVERS_JOIN;
        let mut has_overlapped = false;
        let cause = loop {
            let Err(cause) = through_reloads(|| self.jetstream.create_stream(config.clone())).await else {
                return Ok(());
            };
            let CreateStreamErrorKind::JetStream(refusal) = cause.kind() else { break cause };
            match refusal.error_code() {
                // 2.9 looks for the name and then for the subjects, so a stream that another node makes in between
                // overlaps with itself. The second request finds the name.
                Code::STREAM_SUBJECT_OVERLAP if !has_overlapped => has_overlapped = true,
                Code::CLUSTER_NO_PEERS if Instant::now() < deadline => sleep(limits::HEDGE_INTERVAL).await,
                _ => break cause,
            }
        };
        match cause.kind() {
            // An operator may have tuned it, or it has other replicas; either way it is theirs to keep.
            CreateStreamErrorKind::JetStream(refusal) if refusal.error_code() == Code::STREAM_NAME_EXIST => Ok(()),
            CreateStreamErrorKind::JetStream(refusal) if TOO_FEW_SERVERS.contains(&refusal.error_code()) => {
                let text = format!(
                    "--replicas {replicas} needs a cluster with that many servers up, and JetStream cannot place {name}: \
                     {refusal}. Start more servers, or ask for fewer replicas"
                );
                Err(Error::new(ErrorCode::Conflict, text))
            }
            CreateStreamErrorKind::JetStream(refusal) if refusal.code() != 503 => {
                let code = if NO_ROOM.contains(&refusal.error_code()) { ErrorCode::Full } else { ErrorCode::Conflict };
                Err(Error::new(code, format!("JetStream will not create the stream {name}: {refusal}")))
            }
            // A server that is down is still given its copy, and then nobody may answer.
            _ if replicas > 1 => {
                let advice = format!("Creating anything takes {replicas} NATS servers: see `soapbox status`");
                Err(Error::new(ErrorCode::Unavailable, format!("JetStream did not create {name}: {cause}. {advice}")))
            }
            _ => Err(store_error(cause)),
        }
    }

    /// Makes a request of JetStream's API for which the library has no call, or none that 2.9 can answer.
    pub async fn ask_jetstream(&self, subject: &str, request: &impl serde::Serialize) -> Result<Value, Error> {
        let ask = || self.jetstream.request::<_, _, Response<Value>>(subject.to_owned(), request);
        match through_reloads(ask).await.map_err(store_error)? {
            Response::Ok(answer) => Ok(answer),
            Response::Err { error } => Err(store_error(error)),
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

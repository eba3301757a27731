//! The service `soapbox-broker`.
//!
//! Any node takes a message (`publish`), checks it and appends it to its topic's `log`. One node, the
//! topic's `owner`, keeps the subscribers' cursors and runs their `delivery`. `docs/architecture.md` has the whole.

mod contracts;
mod delivery;
mod directory;
mod endpoints;
mod limits;
mod log;
mod messages;
mod owner;
mod publish;
mod render;
mod topics;
mod users;

pub use directory::{Directory, Listed};
pub use users::Audiences;

use soapbox_platform::{HttpClient, Platform, Service, Workers};
use soapbox_protocol::Error;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// A running broker.
pub struct Broker {
    state: Arc<State>,
    service: Service<State>,
    supervisor: AbortOnDropHandle<()>,
}

/// What a node keeps for all topics. It can all be rebuilt from JetStream.
struct State {
    platform: Platform,
    limits: soapbox_contract::Limits,
    topics: topics::Topics,
    workers: Workers,
    lanes: publish::Lanes,
    books: owner::Books,
    notices: directory::Notices,
    http: HttpClient,
    stopping: CancellationToken,
}

impl Broker {
    /// Starts answering requests, and delivering the topics that no other node does.
    pub async fn start(platform: Platform, limits: soapbox_contract::Limits) -> Result<Self, Error> {
        let state = Arc::new(State {
            limits,
            topics: topics::Topics::open(&platform).await?,
            workers: platform.workers().clone(),
            lanes: publish::Lanes::new(),
            books: owner::Books::open(&platform).await?,
            notices: directory::Notices::new(),
            http: platform.http().clone(),
            stopping: CancellationToken::new(),
            platform,
        });
        let supervisor = owner::supervise(Arc::clone(&state)).await?;
        let service = endpoints::serve(Arc::clone(&state)).await?;
        Ok(Self { state, service, supervisor })
    }

    /// Its topics, for the registry.
    pub fn directory(&self) -> Directory {
        Directory(Arc::clone(&self.state))
    }

    /// Who subscribes to what.
    pub fn audiences(&self) -> Audiences {
        Audiences(Arc::clone(&self.state))
    }

    /// Finishes the requests and calls in flight, stores the cursors and gives up the topics. It takes at most 12 s.
    pub async fn stop(self) {
        self.state.stopping.cancel();
        let stopped = async { tokio::join!(self.service.stop(), self.supervisor).1 };
        match tokio::time::timeout(limits::STOP_TIMEOUT, stopped).await {
            Ok(Ok(())) => {}
            Ok(Err(cause)) => tracing::error!(%cause, "delivery had failed"),
            Err(_) => tracing::warn!("NATS is unavailable, so the last messages may be delivered again"),
        }
    }
}

/// No lock here guards an invariant that a panic could leave half made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

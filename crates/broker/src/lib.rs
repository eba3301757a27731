//! The service `soapbox-broker`.
//!
//! Any node takes a message (`publish`), checks it and appends it to its topic's `log`. One node, the
//! topic's `owner`, keeps the subscribers' cursors and runs their `delivery`. `docs/architecture.md` has the whole.

mod contracts;
mod dead_letters;
mod delivery;
mod directory;
mod endpoints;
mod events;
mod limits;
mod log;
mod messages;
mod meters;
mod owner;
mod publish;
mod render;
mod room;
pub mod snapshots;
mod status;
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
    _chores: [AbortOnDropHandle<()>; 3],
}

/// What a node keeps for all topics. It can all be rebuilt from JetStream.
struct State {
    platform: Platform,
    limits: soapbox_contract::Limits,
    topics: topics::Topics,
    workers: Workers,
    lanes: publish::Lanes,
    books: owner::Books,
    letters: dead_letters::Letters,
    meters: meters::Meters,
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
            letters: dead_letters::Letters::open(&platform).await?,
            meters: meters::Meters::new(platform.telemetry()),
            notices: directory::Notices::new(),
            http: platform.http().clone(),
            stopping: CancellationToken::new(),
            platform,
        });
        events::topic(&state).await?;
        let reserve = tokio::spawn(state.platform.keep_reserve().await?);
        let (events, stores) = (events::publish_all(Arc::clone(&state)), keep_stores(Arc::clone(&state)));
        let _chores = [reserve, tokio::spawn(events), tokio::spawn(stores)].map(AbortOnDropHandle::new);
        let supervisor = owner::supervise(Arc::clone(&state)).await?;
        let service = endpoints::serve(Arc::clone(&state)).await?;
        Ok(Self { state, service, supervisor, _chores })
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

/// Leaves a JetStream that has come back empty as a first start would.
async fn keep_stores(state: Arc<State>) {
    loop {
        state.platform.remake_lost_stores().await;
        if let Err(error) = events::topic(&state).await {
            tracing::debug!(%error, "the topic of events is left for the next event to make");
        }
    }
}

/// No lock here guards an invariant that a panic could leave half made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

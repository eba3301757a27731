//! JetStream's API is away while nats-server 2.9 reloads its configuration, as it does at each change of users. So it
//! is on 2.10, if the server has accounts.
//!
//! Streams go on taking messages meanwhile, so only the other requests need this.

use crate::{Platform, limits};
use tokio::sync::{RwLock, RwLockWriteGuard};
use tokio::time::{Instant, sleep, timeout};

/// How "no responders" and "not enabled for this account" read. The library wraps both in many kinds of error, and
/// some keep only their words. Either means that the request had no effect.
const AWAY: [&str; 3] = ["jetstream unavailable", "requested JetStream resource does not exist", "error code 10039"];

/// Shared by the requests in flight. Nodes in one process share it too, which only makes them wait a moment.
static IN_FLIGHT: RwLock<()> = RwLock::const_new(());

impl Platform {
    /// Holds this node's requests back for as long as the guard lives, as 2.9 can lose the answer to one that a reload
    /// overtakes.
    pub async fn pause_for_reload(&self) -> Option<RwLockWriteGuard<'static, ()>> {
        if self.nats.is_server_compatible(2, 10, 0) {
            return None;
        }
        timeout(limits::RELOAD_PAUSE, IN_FLIGHT.write()).await.ok()
    }
}

/// Makes a request of JetStream's API, and makes it again for as long as the API is away, up to a few seconds.
pub async fn through_reloads<T, E, F>(request: impl Fn() -> F) -> Result<T, E>
where
    E: std::fmt::Display,
    F: IntoFuture<Output = Result<T, E>>,
{
    let deadline = Instant::now() + limits::JETSTREAM_TIMEOUT;
    loop {
        let in_flight = IN_FLIGHT.read().await;
        match request().await {
            Err(cause) if Instant::now() < deadline && is_away(&cause.to_string()) => {}
            outcome => return outcome,
        }
        drop(in_flight);
        sleep(limits::RELOAD_POLL).await;
    }
}

fn is_away(cause: &str) -> bool {
    AWAY.iter().any(|words| cause.contains(words))
}

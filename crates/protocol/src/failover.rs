//! What a client does so that the loss of a node or of a NATS server is only a delay.

use crate::wire::limits;
use crate::{Client, Error, Operation};
use async_nats::ConnectOptions;
use futures_util::FutureExt;
use std::sync::{Mutex, PoisonError};
use tokio::time::{Instant, sleep};

/// Since when every request on a connection has failed.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct Drought(Mutex<Option<Instant>>);

impl Drought {
    /// Notes how a request went. A server that is cut off from its cluster still answers pings, so a connection on
    /// which nothing works for long is made again, to any of the servers.
    pub fn note(&self, nats: &async_nats::Client, has_failed: bool) {
        let is_stranded = {
            let mut since = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            *since = has_failed.then(|| since.unwrap_or_else(Instant::now));
            since.take_if(|since| since.elapsed() > limits::STRANDED).is_some()
        };
        if is_stranded && is_clustered(nats) {
            tracing::warn!("nothing gets through this NATS server, so the connection is made again");
            // A queue with no room is that of a connection which is being made already.
            let _ = nats.force_reconnect().now_or_never();
        }
    }
}

fn is_clustered(nats: &async_nats::Client) -> bool {
    nats.server_info().cluster.is_some()
}

#[doc(hidden)]
impl Client {
    /// Makes a connection to `url` notice within seconds that its server has gone silent.
    pub fn watchful(url: &str, options: ConnectOptions) -> ConnectOptions {
        let (with_choice, without) = limits::PINGS;
        if url.contains(',') {
            options.ping_interval(with_choice).connection_timeout(limits::DIAL_TIMEOUT)
        } else {
            options.ping_interval(without)
        }
    }

    /// Performs an operation that does no harm if it is repeated. In a cluster it is tried until a failover is over.
    pub async fn insist<O: Operation>(&self, request: &O) -> Result<O::Reply, Error> {
        if !is_clustered(self.nats()) {
            return self.call(request).await;
        }
        let (deadline, mut timeout) = (Instant::now() + limits::FAILOVER_PATIENCE, limits::FIRST_TRY);
        loop {
            let began = Instant::now();
            match self.with_timeout(timeout).call(request).await {
                Err(error) if error.is_transient() && Instant::now() < deadline => {
                    tracing::debug!(%error, operation = O::VERB, "trying again");
                }
                outcome => return outcome,
            }
            // It may only be slow.
            if began.elapsed() >= timeout {
                timeout += timeout / 2;
            }
            sleep(limits::RETRY_PAUSE).await;
        }
    }
}

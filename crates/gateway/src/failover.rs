//! Holding a request while a cluster fails over, as few SOAP stacks would send it again by themselves.

use crate::limits;
use soapbox_platform::Platform;
use soapbox_protocol::Error;
use tokio::time::{Instant, sleep};

/// Takes a step that does no harm if it is repeated. In a cluster it is tried until a failover is over.
pub(crate) async fn insist<T, F>(platform: &Platform, step: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let deadline = Instant::now() + limits::FAILOVER_PATIENCE;
    loop {
        match step().await {
            Err(error) if error.is_transient() && platform.replicas() > 1 && Instant::now() < deadline => {}
            outcome => return outcome,
        }
        sleep(limits::FAILOVER_PAUSE).await;
    }
}

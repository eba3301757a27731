//! Reading from a stream's leader, which alone has every write that was acknowledged, while leaders come and go.

use crate::{limits, store_error, through_reloads};
use async_nats::jetstream::stream::{Info, InfoError, Stream};
use futures_util::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use soapbox_protocol::{Error, ErrorCode};
use tokio::time::sleep;

/// Makes a small read, and makes it again each second for as long as none of them has ended. So an election delays it
/// by little more than the election takes.
pub async fn through_elections<T, E, F>(request: impl Fn() -> F) -> Result<T, E>
where
    E: std::fmt::Display,
    F: IntoFuture<Output = Result<T, E>>,
{
    let mut tries = FuturesUnordered::new();
    loop {
        tries.push(through_reloads(&request));
        tokio::select! {
            biased;
            Some(outcome) = tries.next() => return outcome,
            () = sleep(limits::HEDGE_INTERVAL) => {}
        }
    }
}

/// What a stream's leader says of it.
pub async fn stream_info<I>(stream: &Stream<I>) -> Result<Info, Error> {
    let info = through_elections(|| stream.get_info()).await.map_err(store_error)?;
    require_leader(&info).map(|()| info)
}

/// How many messages each subject that matches `filter` has, by the leader's count.
pub async fn stream_subjects<I>(stream: &Stream<I>, filter: &str) -> Result<Vec<(String, usize)>, Error> {
    // Each page is a request of its own.
    let read = async || {
        let subjects = stream.info_with_subjects(filter).await?;
        Ok::<_, InfoError>((require_leader(&subjects.info), subjects.try_collect().await?))
    };
    let (from_leader, subjects) = through_elections(read).await.map_err(store_error)?;
    from_leader.map(|()| subjects)
}

/// While a stream has no leader its replicas answer for it, however far behind they are. Each lists all but itself.
fn require_leader(info: &Info) -> Result<(), Error> {
    let Some(cluster) = info.cluster.as_ref().filter(|cluster| !cluster.replicas.is_empty()) else { return Ok(()) };
    match &cluster.leader {
        Some(leader) if cluster.replicas.iter().all(|replica| replica.name != *leader) => Ok(()),
        _ => Err(Error::new(ErrorCode::Unavailable, format!("JetStream has no leader for {}", info.config.name))),
    }
}

//! `soapbox status`: the nodes, what each owns, and the health of the streams.

use crate::{State, limits};
use async_nats::jetstream::stream::Info;
use futures_util::{StreamExt, TryStreamExt, stream};
use soapbox_platform::{Platform, store_error, through_reloads};
use soapbox_protocol::broker::{GetStatus, NodeStatus, Status, StreamStatus};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) async fn report(state: Arc<State>, _: Name, _: GetStatus) -> Result<Status, Error> {
    let (nodes, streams) = tokio::join!(in_time(nodes(&state)), streams(&state.platform));
    let mut status = Status::new(Vec::new(), Vec::new(), Vec::new());
    match nodes {
        Ok((nodes, unowned)) => {
            status.nodes = nodes;
            status.problems.extend(unowned.iter().map(|topic| format!("no node is delivering {topic}")));
        }
        Err(error) => status.problems.push(format!("the nodes cannot be listed: {}", error.message)),
    }
    match streams {
        Ok(streams) => status.streams = streams,
        Err(error) => status.problems.push(format!("the streams cannot be listed: {}", error.message)),
    }
    status.problems.extend(ailments(&status.streams, state.platform.replicas()));
    status.problems.extend(state.platform.require_room().err().map(|error| error.message));
    Ok(status)
}

/// The live nodes, and the topics that none of them has.
async fn nodes(state: &State) -> Result<(Vec<NodeStatus>, BTreeSet<Name>), Error> {
    let leases = &state.books.leases;
    let (mut nodes, topics, groups, names) =
        tokio::try_join!(leases.nodes(), leases.holders("topic"), leases.holders("group"), state.topics.names())?;
    let mut unowned = BTreeSet::from_iter(names);
    for node in &mut nodes {
        let own = |held: &[(String, String)]| -> Vec<Name> {
            held.iter().filter(|(holder, _)| *holder == node.id).filter_map(|(_, name)| name.parse().ok()).collect()
        };
        (node.topics, node.groups) = (own(&topics), own(&groups));
        node.topics.retain(|topic| unowned.remove(topic));
    }
    nodes.sort_by_key(|node| node.started);
    Ok((nodes, unowned))
}

async fn streams(platform: &Platform) -> Result<Vec<StreamStatus>, Error> {
    let names = through_reloads(|| platform.jetstream().stream_names().try_collect::<Vec<_>>());
    let (mut names, start) = (in_time(async { names.await.map_err(store_error) }).await?, platform.prefix().store(""));
    names.retain(|name| ["", "KV_", "OBJ_"].iter().any(|kind| name.starts_with(&format!("{kind}{start}"))));
    names.sort_unstable();
    let describe = |name: String| async move {
        let stream =
            in_time(async { through_reloads(|| platform.jetstream().get_stream(&name)).await.map_err(store_error) });
        match stream.await {
            Ok(stream) => health(stream.cached_info(), platform),
            Err(_) => StreamStatus::new(name),
        }
    };
    Ok(stream::iter(names).map(describe).buffered(limits::STATUS_STREAMS).collect().await)
}

fn health(info: &Info, platform: &Platform) -> StreamStatus {
    let mut status = StreamStatus::new(info.config.name.clone());
    (status.replicas, status.bytes) = (info.config.num_replicas, info.state.bytes);
    match &info.cluster {
        Some(cluster) => {
            status.leader.clone_from(&cluster.leader);
            let behind = cluster.replicas.iter().filter(|peer| {
                peer.offline
                    || peer.active > limits::REPLICA_SILENCE
                    || (!peer.current && peer.lag > Some(limits::REPLICA_LAG))
            });
            status.behind = behind.map(|peer| peer.name.clone()).collect();
        }
        None => status.leader = Some(platform.nats().server_info().server_name),
    }
    status
}

/// One sentence for each thing that is wrong, however many streams it is wrong with.
fn ailments(streams: &[StreamStatus], wanted: usize) -> Vec<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    for stream in streams {
        let mut note = |ailment| *counts.entry(ailment).or_default() += 1;
        if stream.leader.is_none() {
            note("there is no leader for".to_owned());
            continue;
        }
        if stream.replicas < wanted {
            note(format!("there are fewer than {wanted} copies of"));
        }
        stream.behind.iter().for_each(|server| note(format!("the NATS server {server} is down or behind with")));
    }
    counts.iter().map(|(ailment, count)| format!("{ailment} {count} of {} streams", streams.len())).collect()
}

async fn in_time<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = |_| Error::new(ErrorCode::Unavailable, "JetStream does not answer");
    tokio::time::timeout(limits::STATUS_TIMEOUT, request).await.map_err(late)?
}

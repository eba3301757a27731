//! Which nodes are live, and whose share each piece of work is.
//!
//! A node rewrites its own key among the leases twice a second, so the key lasts as long as the node does. Shares go by
//! rendezvous hashing, so a node that comes or goes moves none but its own. They are only a preference: nodes may
//! disagree on who is live, and the lease decides.

use crate::{Bucket, Platform, Record, limits};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use soapbox_protocol::{Drought, Error, broker::NodeStatus};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
struct Present(NodeStatus);

impl Record for Present {
    const NAME: &'static str = "leases";
    const FORMAT: u32 = 1;
    const LIFE: Option<Duration> = Some(limits::LEASE_LIFE);
}

/// What a node knows of the nodes, itself included.
#[derive(Debug, Default)]
pub(crate) struct Roll {
    /// The other nodes that were live when it last looked.
    pub(crate) others: watch::Sender<Vec<String>>,
    /// When it last wrote its own key.
    written: watch::Sender<Option<Instant>>,
    /// When it was last seen to be running, and when it last woke from a freeze.
    pulse: watch::Sender<(Option<Instant>, Option<Instant>)>,
}

impl Roll {
    pub(crate) fn can_write(&self) -> bool {
        self.written.borrow().is_some_and(|at| at.elapsed() < limits::LEASE_TRUST)
    }

    /// Whether the node has just woken among others. The callers of the requests that it finds then have long given
    /// up, and may have had later changes made by another node.
    pub(crate) fn is_thawing(&self) -> bool {
        self.has_woken() && !self.others.borrow().is_empty()
    }

    pub(crate) fn has_woken(&self) -> bool {
        let (seen, woke) = *self.pulse.borrow();
        seen.is_some_and(|at| at.elapsed() > limits::LEASE_LIFE) || woke.is_some_and(|at| at.elapsed() < limits::THAW)
    }

    async fn take_pulse(&self) {
        loop {
            self.pulse.send_modify(|(seen, woke)| {
                if seen.replace(Instant::now()).is_some_and(|at| at.elapsed() > limits::LEASE_LIFE) {
                    *woke = *seen;
                }
            });
            sleep(limits::PRESENCE_INTERVAL).await;
        }
    }
}

/// The node of `me` and `others` whose share `key` is.
pub(crate) fn preferred<'a>(key: &str, me: &'a str, others: &'a [String]) -> &'a str {
    let weight = |node: &&str| wyhash::wyhash(format!("{node} {key}").as_bytes(), 0);
    others.iter().map(String::as_str).chain([me]).max_by_key(weight).unwrap_or(me)
}

/// Keeps a node among the live ones. Dropping it is a crash.
#[derive(Debug)]
pub struct Presence {
    bucket: Bucket<Present>,
    platform: Platform,
    task: AbortOnDropHandle<()>,
}

impl Presence {
    /// Tells the other nodes of this one, as `describe` has it from time to time.
    pub async fn join(platform: &Platform, describe: impl Fn() -> NodeStatus + Send + 'static) -> Result<Self, Error> {
        let bucket = Bucket::open(platform).await?;
        match sign(platform, &bucket, describe()).await {
            Err(error) if error.is_transient() => return Err(error),
            // A full JetStream must not keep away the node that would make room.
            _ => {}
        }
        let (own, own_bucket) = (platform.clone(), bucket.clone());
        let task = tokio::spawn(async move {
            let (roll, drought) = (own.roll.clone(), Drought::default());
            let stay = async move {
                loop {
                    sleep(limits::PRESENCE_INTERVAL).await;
                    let signed = timeout(limits::RENEWAL_TIMEOUT, sign(&own, &own_bucket, describe())).await;
                    drought.note(
                        &own.nats,
                        signed.is_err() || signed.is_ok_and(|it| it.is_err_and(|it| it.is_transient())),
                    );
                }
            };
            tokio::join!(stay, roll.take_pulse());
        });
        Ok(Self { bucket, platform: platform.clone(), task: AbortOnDropHandle::new(task) })
    }

    /// Lets the other nodes know at once that its shares are theirs.
    pub async fn leave(self) {
        self.task.abort();
        let _ = self.task.await;
        let key = key(self.platform.node());
        if !matches!(timeout(limits::READY_TIMEOUT, self.bucket.remove_all(&key)).await, Ok(Ok(()))) {
            tracing::debug!("the other nodes will have to find out that this one has gone");
        }
    }
}

async fn sign(platform: &Platform, bucket: &Bucket<Present>, mut status: NodeStatus) -> Result<(), Error> {
    let server = platform.nats.server_info();
    (status.nats_server, status.nats_version) = (server.server_name, server.version);
    bucket.put(&key(platform.node()), &Present(status)).await?;
    platform.roll.written.send_replace(Some(Instant::now()));
    let keys = bucket.keys(&key("*")).await?;
    let nodes = keys.iter().filter_map(|key| Some(key.split_once('.')?.1.to_owned()));
    let others = Vec::from_iter(nodes.filter(|node| node != platform.node()));
    platform.roll.others.send_if_modified(|known| std::mem::replace(known, others) != *known);
    Ok(())
}

impl crate::Leases {
    /// The live nodes, as each describes itself.
    pub async fn nodes(&self) -> Result<Vec<NodeStatus>, Error> {
        let bucket = self.bucket.holding::<Present>();
        let keys = bucket.keys(&key("*")).await?;
        let nodes = try_join_all(keys.iter().map(|key| bucket.get(key))).await?;
        Ok(nodes.into_iter().flatten().map(|(Present(node), _)| node).collect())
    }
}

fn key(node: &str) -> String {
    format!("node.{node}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_even_and_agreed_and_only_those_of_a_lost_node_move() {
        let [a, b, c] = ["a", "b", "c"].map(String::from);
        let (seen_by_a, seen_by_c, without_c) = ([b.clone(), c.clone()], [b.clone(), a.clone()], [b.clone()]);
        let mut counts = std::collections::BTreeMap::<&str, u32>::new();
        for key in (0..3_000).map(|number| format!("topic.t{number}")) {
            let node = preferred(&key, &a, &seen_by_a);
            assert_eq!(node, preferred(&key, &c, &seen_by_c));
            assert!(node == c || node == preferred(&key, &a, &without_c));
            *counts.entry(node).or_default() += 1;
        }
        assert!(counts.len() == 3 && counts.values().all(|count| (900..1_100).contains(count)), "{counts:?}");
    }
}

//! A steady feed between the two SDKs, and the gap that a kill leaves in it.

use super::Kill;
use super::machines::{Machines, until};
use crate::vehicles::{self, Vehicles};
use anyhow::{Context, Result};
use async_nats::jetstream::{self, stream::Config};
use futures_util::future::try_join_all;
use soapbox_protocol::broker::{CreateTopic, Status};
use soapbox_protocol::{Client, Error};
use soapbox_provider_sdk::Provider;
use soapbox_subscriber_sdk::{Failure, Handler, Message, Subscriber};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, interval, timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

const TOPIC: &str = "failover";
/// The bare stream, and its subject.
const PEER: &str = "peer";
/// The time between two messages.
const PACE: Duration = Duration::from_millis(20);
/// A longer wait between two deliveries is a gap.
const GAP: Duration = Duration::from_secs(1);
/// Deliveries have resumed if they then go on for this long with none: longer than a lease, or a hand-over's delay.
const STEADY: Duration = Duration::from_secs(6);
/// How long the peer waits for each of its tries.
const PEER_TRY: Duration = Duration::from_millis(250);

/// What the subscriber has had, repeats aside.
#[derive(Clone, Copy)]
struct Arrivals {
    last_number: u64,
    missed: u64,
    last: Instant,
    gap_ended: Instant,
}

struct Listener(watch::Sender<Arrivals>);

impl Handler for Listener {
    async fn handle(&mut self, message: &Message<'_>) -> Result<(), Failure> {
        let (number, now) = (vehicles::number(message.body().await?.as_bytes()).unwrap_or_default(), Instant::now());
        self.0.send_modify(|seen| {
            if number > seen.last_number {
                let gap_ended = if now - seen.last > GAP { now } else { seen.gap_ended };
                *seen = Arrivals {
                    last_number: number,
                    missed: seen.missed + number - seen.last_number - 1,
                    last: now,
                    gap_ended,
                };
            }
        });
        Ok(())
    }
}

pub(super) struct Feed {
    peer: jetstream::Context,
    arrivals: watch::Receiver<Arrivals>,
    stop: CancellationToken,
    /// Ends with the number of messages that have a receipt.
    publisher: AbortOnDropHandle<Result<u64>>,
    _subscriber: AbortOnDropHandle<Result<(), Error>>,
}

impl Feed {
    pub(super) async fn start(machines: &Machines) -> Result<Self> {
        let (url, site) = (machines.url(), &machines.nodes[0]);
        site.admin.call(&CreateTopic::new(TOPIC.parse()?, vehicles::WSDL.into())).await?;
        let peer = jetstream::new(Client::dial(&url, Default::default()).await?);
        peer.create_stream(Config { name: PEER.to_owned(), num_replicas: site.replicas, ..Config::default() }).await?;

        let now = Instant::now();
        let (seen, arrivals) = watch::channel(Arrivals { last_number: 0, missed: 0, last: now, gap_ended: now });
        let subscriber = tokio::spawn(Subscriber::connect(&url, "listener", TOPIC).await?.run(Listener(seen)));
        let (provider, stop) = (Provider::connect(&url, "operator", TOPIC).await?, CancellationToken::new());
        let publisher = AbortOnDropHandle::new(tokio::spawn(publish(provider, stop.clone())));
        Ok(Self { peer, arrivals, stop, publisher, _subscriber: AbortOnDropHandle::new(subscriber) })
    }

    /// Kills the topic's owner, and if asked the server that leads its log. Afterwards both are started again.
    pub(super) async fn kill(&self, machines: &mut Machines, with_server: bool) -> Result<Kill> {
        self.steady_since(Instant::now()).await?;
        let mut status = machines.status().await?;
        if with_server {
            self.move_peer_to(log_leader(&status)?).await?;
            status = machines.status().await?;
        }
        let owner = status.nodes.iter().find(|node| node.topics.iter().any(|topic| topic.as_str() == TOPIC));
        let (owner, server) = (owner.context("the topic has no owner")?, log_leader(&status)?);

        let killed = Instant::now();
        machines.kill(&owner.http, with_server.then_some(server)).await?;
        let election = async {
            let write = async || self.peer.publish(PEER, Default::default()).await.ok()?.await.ok();
            until("the bare stream has a leader", async || timeout(PEER_TRY, write()).await.ok()?).await?;
            Ok(killed.elapsed().as_secs_f64())
        };
        let (resumed, election_s) = tokio::try_join!(self.steady_since(killed), election)?;
        machines.mend().await?;
        Ok(Kill { resume_s: (resumed - killed).as_secs_f64(), election_s: with_server.then_some(election_s) })
    }

    /// Waits until deliveries are steady, and gives back since when they have been, or `start` if that is later.
    async fn steady_since(&self, start: Instant) -> Result<Instant> {
        let look = async || {
            let Arrivals { last, gap_ended, .. } = *self.arrivals.borrow();
            Some(gap_ended.max(start)).filter(|since| last > *since + STEADY)
        };
        until("deliveries are steady", look).await
    }

    /// Has the bare stream elect leaders until `server` is the one.
    async fn move_peer_to(&self, server: &str) -> Result<()> {
        let look = async || {
            let stream = self.peer.get_stream(PEER).await.ok()?;
            if stream.cached_info().cluster.as_ref()?.leader.as_ref()? == server {
                return Some(());
            }
            let _: serde_json::Value =
                self.peer.request(format!("STREAM.LEADER.STEPDOWN.{PEER}"), &serde_json::json!({})).await.ok()?;
            None
        };
        until("the bare stream has the log's leader", look).await
    }

    /// Stops publishing, and gives back how many messages with a receipt were passed over or never came.
    pub(super) async fn finish(mut self) -> Result<u64> {
        self.stop.cancel();
        let count = self.publisher.await??;
        let _ = timeout(STEADY, self.arrivals.wait_for(|seen| seen.last_number == count)).await;
        let Arrivals { last_number, missed, .. } = *self.arrivals.borrow();
        Ok(missed + count - last_number)
    }
}

async fn publish(provider: Provider, stop: CancellationToken) -> Result<u64> {
    let (vehicles, mut ticks, mut receipts) = (Vehicles::of_size(1 << 10), interval(PACE), Vec::new());
    while stop.run_until_cancelled(ticks.tick()).await.is_some() {
        receipts.push(provider.send(vehicles.message(receipts.len() as u64 + 1)).await?);
    }
    Ok(try_join_all(receipts).await?.len() as u64)
}

fn log_leader(status: &Status) -> Result<&str> {
    let log = status.streams.iter().find(|stream| stream.name.contains(&format!("_log_v1_{TOPIC}_")));
    log.and_then(|log| log.leader.as_deref()).context("the topic's log has no leader")
}

//! The peer: a JetStream stream on disk, with one durable pull consumer and one connection for each subscriber.
//!
//! It validates nothing, and its publisher sends no ids.

use super::arm::Arm;
use super::tally::{Reader, Tally};
use crate::site::Site;
use crate::vehicles::Vehicles;
use anyhow::{Result, anyhow};
use async_nats::jetstream::consumer::pull::{self, MessagesErrorKind};
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer};
use async_nats::jetstream::{self, Context, stream::Config};
use futures_util::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use soapbox_protocol::wire;
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::{sync::Arc, time::Duration};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

/// The consumers that are set up at once.
const SETUP_WIDTH: usize = 16;
/// The answers that the publisher may be waiting for. The client library hangs at 5,000.
const RECEIPTS: usize = 4_096;
/// The messages that a consumer asks for at once: the client library's default. More is no faster.
const PULL_MESSAGES: usize = 200;
/// The same in bytes. With large messages the default is slower than this, as it has so much in flight.
const PULL_BYTES: usize = 1_280 << 10;
/// The wait before a consumer that did not answer is asked again.
const PULL_AGAIN: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Acks {
    Each,
    /// `AckAll` for every hundredth message.
    Hundredth,
}

pub(super) struct JetStream {
    context: Context,
    /// Of the stream, and of its subject.
    name: String,
    acks: Acks,
    vehicles: Arc<Vehicles>,
    tally: Arc<Tally>,
    /// A permit from each consumer whose last acknowledgement the server has confirmed.
    confirmed: Arc<Semaphore>,
    consumers: JoinSet<Result<()>>,
}

impl JetStream {
    pub(super) async fn open(site: &Site, vehicles: Arc<Vehicles>, subscribers: usize, acks: Acks) -> Result<Self> {
        let (name, bytes) = (format!("bench-{}", wire::unique_number()), vehicles.message(0).len());
        let context = jetstream::new(site.connect().await?);
        context.create_stream(Config { name: name.clone(), num_replicas: site.replicas, ..Config::default() }).await?;
        let consume = async |index: usize| {
            let context = jetstream::new(site.connect().await?);
            let ack_policy = if acks == Acks::Each { AckPolicy::Explicit } else { AckPolicy::All };
            let config = pull::Config { durable_name: Some(format!("s{index}")), ack_policy, ..Default::default() };
            anyhow::Ok(context.get_stream(&name).await?.create_consumer(config).await?)
        };
        let pulls: Vec<_> = stream::iter(0..subscribers).map(consume).buffered(SETUP_WIDTH).try_collect().await?;
        let (tally, confirmed, mut consumers) =
            (Tally::new(subscribers, bytes), Arc::new(Semaphore::new(0)), JoinSet::new());
        let batch = PULL_MESSAGES.min(PULL_BYTES.div_ceil(bytes));
        for consumer in pulls {
            consumers.spawn(read(consumer, batch, tally.reader(), acks, Arc::clone(&confirmed)));
        }
        Ok(Self { context, name, acks, vehicles, tally, confirmed, consumers })
    }
}

async fn read(
    consumer: PullConsumer,
    batch: usize,
    mut reader: Reader,
    acks: Acks,
    confirmed: Arc<Semaphore>,
) -> Result<()> {
    let open = || consumer.stream().max_messages_per_batch(batch).messages();
    let (mut messages, mut count) = (open().await?, 0_u64);
    while let Some(message) = messages.next().await {
        // In a cluster, a consumer is deaf until this server has heard of its leader. The library would go on waiting for
        // the batch that nobody was asked for.
        if message.as_ref().is_err_and(|cause| cause.kind() == MessagesErrorKind::NoResponders) {
            tokio::time::sleep(PULL_AGAIN).await;
            messages = open().await?;
            continue;
        }
        let message = message?;
        count += 1;
        if reader.read(&message.payload) {
            message.double_ack().await.map_err(|cause| anyhow!(cause))?;
            confirmed.add_permits(1);
        } else if acks == Acks::Each || count.is_multiple_of(100) {
            message.ack().await.map_err(|cause| anyhow!(cause))?;
        }
    }
    Ok(())
}

impl Arm for JetStream {
    fn name(&self) -> &'static str {
        if self.acks == Acks::Each { "JetStream" } else { "JetStream, AckAll" }
    }

    fn tally(&self) -> &Tally {
        &self.tally
    }

    fn deliver(&mut self, numbers: RangeInclusive<u64>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let mut receipts = VecDeque::new();
            for number in numbers {
                if let Some(oldest) = (receipts.len() == RECEIPTS).then(|| receipts.pop_front()).flatten() {
                    oldest.await?;
                }
                receipts.push_back(self.context.publish(self.name.clone(), self.vehicles.message(number)).await?);
            }
            for receipt in receipts {
                receipt.await?;
            }
            let consumers = self.consumers.len() as u32;
            let done = async {
                self.tally.finished().await?;
                self.confirmed.acquire_many(consumers).await?.forget();
                Ok(())
            };
            tokio::select! {
                done = done => done,
                Some(ended) = self.consumers.join_next() => ended?.and(Err(anyhow!("a JetStream consumer has ended"))),
            }
        })
    }
}

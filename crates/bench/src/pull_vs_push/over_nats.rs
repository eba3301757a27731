//! The arms over NATS. Pull, push and hybrid are the two SDKs' own modes. Polling asks with the requests of pull.
//!
//! Every party has a connection to itself.

use super::arm::{Parties, Publisher, Route, Stage};
use super::desk::{Desk, Work};
use super::ledger::Ledger;
use super::network::Pace;
use super::polling::{Counter, Polling};
use super::topic::Topic;
use super::{Architecture, Feed, Load, limits};
use anyhow::Result;
use async_nats::HeaderMap;
use bytes::Bytes;
use futures_util::{StreamExt, future::BoxFuture};
use soapbox_protocol::broker::Mode;
use soapbox_protocol::wire::fetch::{self, Pull};
use soapbox_protocol::wire::{self, line::Line};
use soapbox_provider_sdk::{Message as Outgoing, Provider};
use soapbox_subscriber_sdk::{Failure, Handler, Message, Subscriber};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) async fn open(
    stage: Stage<'_>,
    feed: &Feed,
    architecture: Architecture,
    parties: &mut Parties,
) -> Result<Route> {
    let Stage { site, settings, load, .. } = stage;
    let (mut providers, mut subscribers) = (Vec::new(), Vec::new());
    for name in (0..load.publishers).map(|index| load.publisher_name(index)) {
        providers.push(parties.network.nats(&site.nats_url, &name, Pace::of(settings.provider_time)).await?);
    }
    for name in (0..load.subscribers).map(Load::subscriber_name) {
        subscribers.push(parties.network.nats(&site.nats_url, &name, None).await?);
    }
    let mode = match architecture {
        Architecture::Polling => return open_polling(stage, providers, &subscribers, parties).await,
        Architecture::Pull => Mode::Pull,
        Architecture::Push | Architecture::Hybrid => Mode::Push,
    };
    let topic = Topic::create(&site.admin, &feed.bundle, Some(feed.interface.selector()), mode).await?;
    for (index, nats) in providers.into_iter().enumerate() {
        let provider = Provider::builder(&load.publisher_name(index), &topic.name).with_nats(nats.clone()).await?;
        parties.publishers.push(Box::new(Sdk { provider, nats, mode, pushed_bytes: AtomicU64::new(0) }));
    }
    for (index, nats) in subscribers.into_iter().enumerate() {
        let mut builder = Subscriber::builder(&Load::subscriber_name(index), &topic.name);
        if architecture == Architecture::Hybrid {
            builder = builder.pull_above(settings.pull_above as u64);
        }
        let (subscriber, ledger) = (builder.with_nats(nats).await?, Arc::clone(&parties.ledger));
        parties.network.spawn(async move { Ok(subscriber.run(Reader { index, ledger }).await?) });
    }
    Ok(Route::Broker(Box::new(topic)))
}

struct Sdk {
    provider: Provider,
    nats: async_nats::Client,
    mode: Mode,
    pushed_bytes: AtomicU64,
}

impl Publisher for Sdk {
    fn publish(&self, number: u64, body: Bytes) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            if self.mode == Mode::Push {
                self.pushed_bytes.fetch_add(body.len() as u64, Relaxed);
            }
            self.provider.publish(Outgoing::new(body).with_id(number.to_string())).await?;
            Ok(())
        })
    }

    fn work(&self) -> Work {
        // Whatever the SDK sends is counted, by its connection. That one's count of bytes takes each of them twice.
        let calls = self.nats.statistics().out_messages.load(Relaxed);
        Work { calls, bytes: self.pushed_bytes.load(Relaxed) + self.provider.served().bytes, wasted: 0 }
    }
}

/// The one handler of pull, push and hybrid. It always wants the body.
struct Reader {
    index: usize,
    ledger: Arc<Ledger>,
}

impl Handler for Reader {
    async fn handle(&mut self, message: &Message<'_>) -> Result<(), Failure> {
        let (publisher, body) = (self.ledger.publisher(message.publisher()), message.body().await?);
        self.ledger.receive(self.index, publisher, message.id().parse().ok(), body.as_bytes());
        Ok(())
    }
}

async fn open_polling(
    stage: Stage<'_>,
    providers: Vec<async_nats::Client>,
    subscribers: &[async_nats::Client],
    parties: &mut Parties,
) -> Result<Route> {
    let mut polling = Polling::new(stage.settings);
    for (publisher, nats) in providers.into_iter().enumerate() {
        let (subject, desk) = (format!("soapbox.bench.poll.{}", wire::unique_token()), Arc::<Desk>::default());
        parties.network.spawn(answer_polls(nats.clone(), nats.subscribe(subject.clone()).await?, Arc::clone(&desk)));
        // Once it has answered itself, the server knows of the subscription.
        nats.request(subject.clone(), wire::pack(&Pull { id: "", offset: 0 })).await?;
        parties.publishers.push(Box::new(desk));
        for subscriber in stage.load.audience(publisher) {
            let line = Line::open(&subscribers[subscriber], "soapbox.bench.answer").await?;
            polling.add(subscriber, publisher, Asker { line, subject: subject.clone() });
        }
    }
    Ok(Route::Polls(polling))
}

async fn answer_polls(nats: async_nats::Client, mut polls: async_nats::Subscriber, desk: Arc<Desk>) -> Result<()> {
    while let Some(poll) = polls.next().await {
        let ((pull, _), mut headers) = (wire::unpack::<Pull<'_>>(&poll.payload)?, HeaderMap::new());
        let answer = desk.answer(pull.id.parse().ok(), |body| {
            let part;
            (headers, part) = pull.answer(&nats, body);
            part
        });
        if let Some(reply) = poll.reply {
            nats.publish_with_headers(reply, headers, answer).await?;
        }
    }
    Ok(())
}

struct Asker {
    line: Line,
    subject: String,
}

impl Counter for Asker {
    fn ask(&mut self, number: u64) -> BoxFuture<'_, Result<Bytes>> {
        Box::pin(
            async move { Ok(fetch::pull(&mut self.line, &self.subject, &number.to_string(), limits::PATIENCE).await?) },
        )
    }
}

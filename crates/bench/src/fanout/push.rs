//! Soapbox: the provider SDK, a topic that validates, and subscribers on the SDK or on SOAP endpoints.

use super::arm::Arm;
use super::endpoints::Endpoints;
use super::tally::{Reader, Tally};
use crate::site::Site;
use crate::vehicles::{self, Vehicles};
use anyhow::Result;
use futures_util::future::{BoxFuture, try_join_all};
use futures_util::{StreamExt, TryStreamExt, stream};
use soapbox_protocol::broker::{AddPublisher, AddSubscriber, CreateTopic, GetSettled};
use soapbox_protocol::{Client, Name, wire};
use soapbox_provider_sdk::Provider;
use soapbox_subscriber_sdk::{Failure, Handler, Message, Subscriber};
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use tokio::task::JoinSet;

/// The subscribers that are set up at once.
const SETUP_WIDTH: usize = 32;
/// The receipts that the publisher may be waiting for.
const RECEIPTS: usize = 4_096;

pub(super) struct Push {
    name: &'static str,
    admin: Client,
    pub(super) topic: Name,
    provider: Provider,
    vehicles: Arc<Vehicles>,
    tally: Arc<Tally>,
    /// Whether the topic has subscribers that are not in the tally, and will not keep up.
    pub(super) has_laggards: bool,
    subscribers: JoinSet<Result<(), soapbox_protocol::Error>>,
    _endpoints: Option<Endpoints>,
}

impl Handler for Reader {
    async fn handle(&mut self, message: &Message<'_>) -> Result<(), Failure> {
        self.read(message.body().await?.as_bytes());
        Ok(())
    }
}

impl Push {
    /// With SDK subscribers, spread over `connections`. Under `--auth` each is a user, with a connection of their own.
    pub(super) async fn to_sdk(
        site: &Site,
        vehicles: Arc<Vehicles>,
        subscribers: usize,
        connections: usize,
    ) -> Result<Self> {
        let tally = Tally::new(subscribers, vehicles.message(0).len());
        let mut push = Self::open(site, vehicles, tally, None).await?;
        if site.has_auth() {
            push.subscribe_users(site, subscribers).await?;
            return Ok(push);
        }
        let connect = stream::iter(0..connections).map(|_| site.connect());
        let connections: Vec<_> = connect.buffered(SETUP_WIDTH).try_collect().await?;
        let topic = push.topic.clone();
        let subscribe = |index: usize| {
            Subscriber::builder(&format!("s{index}"), &topic).with_nats(connections[index % connections.len()].clone())
        };
        let mut subscribed = stream::iter(0..subscribers).map(subscribe).buffered(SETUP_WIDTH);
        while let Some(subscriber) = subscribed.try_next().await? {
            push.subscribers.spawn(subscriber.run(push.tally.reader()));
        }
        Ok(push)
    }

    async fn subscribe_users(&mut self, site: &Site, count: usize) -> Result<()> {
        let topic = &self.topic;
        let enrol = |index: usize| async move {
            let user = format!("s{index}");
            site.admin.call(&AddSubscriber::new(topic.clone(), user.parse()?)).await?;
            anyhow::Ok(Subscriber::builder(&user, topic).token(site.add_user(&user).await?.reveal()))
        };
        // All before any connects, as NATS checks every connection again at each change.
        let users: Vec<_> = stream::iter(0..count).map(enrol).buffered(SETUP_WIDTH).try_collect().await?;
        let mut connected = stream::iter(users).map(|user| user.connect(&site.nats_url)).buffered(SETUP_WIDTH);
        while let Some(subscriber) = connected.try_next().await? {
            self.subscribers.spawn(subscriber.run(self.tally.reader()));
        }
        Ok(())
    }

    pub(super) async fn to_soap(site: &Site, vehicles: Arc<Vehicles>, subscribers: usize) -> Result<Self> {
        let endpoints = Endpoints::start(&vehicles, subscribers).await?;
        let (addresses, tally) = (endpoints.addresses.clone(), Arc::clone(&endpoints.tally));
        let push = Self::open(site, vehicles, tally, Some(endpoints)).await?;
        for (index, address) in addresses.iter().enumerate() {
            let mut request = AddSubscriber::new(push.topic.clone(), format!("s{index}").parse()?);
            request.settings.url = Some(format!("http://{address}/"));
            site.admin.call(&request).await?;
        }
        Ok(push)
    }

    async fn open(
        site: &Site,
        vehicles: Arc<Vehicles>,
        tally: Arc<Tally>,
        endpoints: Option<Endpoints>,
    ) -> Result<Self> {
        let topic: Name = format!("bench-{}", wire::unique_number()).parse()?;
        site.admin.call(&CreateTopic::new(topic.clone(), vehicles::WSDL.into())).await?;
        let (mut name, mut provider) = ("Soapbox", Provider::builder("operator", &topic));
        if site.has_auth() {
            site.admin.call(&AddPublisher::new(topic.clone(), "operator".parse()?)).await?;
            (name, provider) = ("Soapbox with --auth", provider.token(site.add_user("operator").await?.reveal()));
        }
        let (admin, provider) = (site.admin.clone(), provider.connect(&site.nats_url).await?);
        let subscribers = JoinSet::new();
        Ok(Self {
            name,
            admin,
            topic,
            provider,
            vehicles,
            tally,
            has_laggards: false,
            subscribers,
            _endpoints: endpoints,
        })
    }

    /// Gives back the sequence of the last, once all are stored.
    pub(super) async fn publish(&self, numbers: RangeInclusive<u64>) -> Result<u64> {
        let mut receipts = VecDeque::new();
        for number in numbers {
            if let Some(oldest) = (receipts.len() == RECEIPTS).then(|| receipts.pop_front()).flatten() {
                oldest.await?;
            }
            receipts.push_back(self.provider.send(self.vehicles.message(number)).await?);
        }
        Ok(try_join_all(receipts).await?.last().map_or(0, |receipt| receipt.sequence))
    }
}

impl Arm for Push {
    fn name(&self) -> &'static str {
        self.name
    }

    fn tally(&self) -> &Tally {
        &self.tally
    }

    fn deliver(&mut self, numbers: RangeInclusive<u64>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let last = self.publish(numbers).await?;
            self.tally.finished().await?;
            // Answered once the cursors are stored, so the time includes the acknowledgements' way to the disk.
            while !self.has_laggards && self.admin.call(&GetSettled::new(self.topic.clone())).await?.sequence < last {}
            Ok(())
        })
    }
}

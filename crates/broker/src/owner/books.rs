//! What is stored of a topic's subscribers. Only the topic's owner writes it.
//!
//! A subscriber's settings seldom change, and have a key of their own. Cursors change all the time, so they share
//! keys, called shelves: 10,000 busy subscribers cost 80 writes, not 10,000.

use crate::delivery::{Profile, Progress, Settings};
use serde::{Deserialize, Serialize};
use soapbox_platform::{Bucket, Leases, Platform, Record};
use soapbox_protocol::{Error, Name, wire::Position};
use std::collections::BTreeMap;

/// Stored under `TOPIC_ID.USER`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Subscription {
    /// Tells it from an earlier subscription of the same user.
    pub(super) id: u64,
    /// Its cursor, until one is on its shelf.
    pub(super) start: Position,
    pub(super) shelf: usize,
    pub(super) profile: Profile,
}

impl Record for Subscription {
    const NAME: &'static str = "subscribers";
    const FORMAT: u32 = 1;
}

/// Stored under the key of each subscription that is not to hear all of its topic, so that one listing finds them.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Apart {}

impl Record for Apart {
    const NAME: &'static str = "apart";
    const FORMAT: u32 = 1;
}

/// Stored under `TOPIC_ID.NUMBER`: the progress of each subscription, by its id.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Shelf(pub(super) BTreeMap<u64, Progress>);

impl Record for Shelf {
    const NAME: &'static str = "cursors";
    const FORMAT: u32 = 1;
}

/// Stored under `TOPIC_ID`. A new owner rewrites it first, and an old one finds out when it next does.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Fence {
    /// The log may have been purged up to and including this message.
    pub(super) floor: Position,
}

impl Record for Fence {
    const NAME: &'static str = "fences";
    const FORMAT: u32 = 1;
}

pub(crate) struct Books {
    pub(crate) leases: Leases,
    pub(super) subscriptions: Bucket<Subscription>,
    pub(super) apart: Bucket<Apart>,
    pub(super) shelves: Bucket<Shelf>,
    pub(super) fences: Bucket<Fence>,
}

impl Books {
    pub(crate) async fn open(platform: &Platform) -> Result<Self, Error> {
        Ok(Self {
            leases: Leases::open(platform).await?,
            subscriptions: Bucket::open(platform).await?,
            apart: Bucket::open(platform).await?,
            shelves: Bucket::open(platform).await?,
            fences: Bucket::open(platform).await?,
        })
    }

    pub(crate) async fn count_subscribers(&self, topic: u64) -> Result<u64, Error> {
        Ok(self.subscribers(topic).await?.len() as u64)
    }

    pub(crate) async fn has_subscriber(&self, topic: u64, user: &Name) -> Result<bool, Error> {
        Ok(self.subscriptions.get(&key(topic, user)).await?.is_some())
    }

    pub(crate) async fn settings(&self, topic: u64, user: &Name) -> Result<Option<Settings>, Error> {
        Ok(self
            .subscriptions
            .get(&key(topic, user))
            .await?
            .map(|(it, _)| Settings::new(user.clone(), it.id, it.profile)))
    }

    /// The subscribers of every topic that get each of its messages as it is, with the topic's id.
    pub(crate) async fn all_who_hear_everything(&self) -> Result<Vec<(u64, Name)>, Error> {
        let split =
            |key: &String| key.split_once('.').and_then(|(id, user)| Some((id.parse().ok()?, user.parse().ok()?)));
        // In this order, because a mark is written before its subscription.
        let (all, apart) = (self.subscriptions.keys("*.*").await?, self.apart.keys("*.*").await?);
        Ok(all.iter().filter(|key| apart.binary_search(key).is_err()).filter_map(split).collect())
    }

    pub(super) async fn subscribers(&self, topic: u64) -> Result<Vec<Name>, Error> {
        let keys = self.subscriptions.keys(&key(topic, "*")).await?;
        Ok(keys.iter().filter_map(|key| key.split_once('.')?.1.parse().ok()).collect())
    }

    pub(super) async fn erase(&self, topic: u64) -> Result<(), Error> {
        self.subscriptions.remove_all(&key(topic, "*")).await?;
        self.apart.remove_all(&key(topic, "*")).await?;
        self.shelves.remove_all(&key(topic, "*")).await?;
        self.fences.remove_all(&topic.to_string()).await
    }
}

pub(super) fn key(topic: u64, item: impl std::fmt::Display) -> String {
    format!("{topic}.{item}")
}

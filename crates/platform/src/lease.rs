//! Leases give work that needs one owner to one node at a time.
//!
//! A lease is a key that expires unless it is rewritten. Two nodes can still believe that they hold it, if one was
//! paused, so a holder also writes everything else by compare-and-set.

use crate::presence::{Roll, preferred};
use crate::{Bucket, Platform, Record, Revision, limits};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use soapbox_protocol::Error;
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, timeout, timeout_at};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Holder {
    node: String,
}

impl Record for Holder {
    const NAME: &'static str = "leases";
    const FORMAT: u32 = 1;
    const LIFE: Option<Duration> = Some(limits::LEASE_LIFE);
}

/// Where this node asks for leases.
#[derive(Debug, Clone)]
pub struct Leases {
    pub(crate) bucket: Bucket<Holder>,
    me: Holder,
    roll: Arc<Roll>,
}

/// A lease that this node holds.
#[derive(Debug)]
pub struct Lease {
    leases: Leases,
    key: String,
    revision: Revision,
    trusted_until: Instant,
}

impl Leases {
    /// Opens the bucket of leases.
    pub async fn open(platform: &Platform) -> Result<Self, Error> {
        let me = Holder { node: platform.node().to_owned() };
        Ok(Self { bucket: Bucket::open(platform).await?, me, roll: Arc::clone(&platform.roll) })
    }

    /// Takes the lease `key`, unless another node has it. Expiry sends no event, so callers ask again from time to time.
    pub async fn take(&self, key: &str) -> Result<Option<Lease>, Error> {
        let expected = match self.bucket.get(key).await? {
            None => Revision::ABSENT,
            Some((holder, revision)) if holder == self.me => revision,
            Some(_) => return Ok(None),
        };
        let trusted_until = Instant::now() + limits::LEASE_TRUST;
        let revision = self.bucket.swap(key, &self.me, expected).await?;
        Ok(revision.map(|revision| Lease { leases: self.clone(), key: key.to_owned(), revision, trusted_until }))
    }

    /// The same for work that is spread over the nodes. A free lease that is another node's share is first left to it.
    pub async fn take_share(&self, key: &str) -> Result<Option<Lease>, Error> {
        let mut others = self.roll.others.subscribe();
        let is_mine = |others: &Vec<String>| preferred(key, &self.me.node, others) == self.me.node;
        if !is_mine(&others.borrow()) {
            if self.is_held(key).await? {
                return Ok(None);
            }
            let _ = timeout(limits::FIRST_REFUSAL, others.wait_for(is_mine)).await;
        }
        self.take(key).await
    }

    /// The node that has each lease `KIND.NAME`, with that name.
    pub async fn holders(&self, kind: &str) -> Result<Vec<(String, String)>, Error> {
        let read = |key: String| async move {
            let holder = self.bucket.get(&key).await?;
            Ok::<_, Error>(holder.map(|(holder, _)| (holder.node, key[kind.len() + 1..].to_owned())))
        };
        let holders = stream::iter(self.bucket.keys(&format!("{kind}.*")).await?).map(read);
        Ok(holders.buffered(limits::LEASES_IN_FLIGHT).try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// Whether any node has the lease `key`.
    pub async fn is_held(&self, key: &str) -> Result<bool, Error> {
        Ok(self.bucket.get(key).await?.is_some())
    }
}

impl Lease {
    /// Renews the lease for as long as it can. When this returns, the work must stop at once.
    pub async fn keep(&mut self) {
        while let Ok(true) = timeout_at(self.trusted_until, self.renew()).await {}
    }

    /// Waits until the lease has become the share of another node, to which the work should then be handed over.
    ///
    /// A node that has just left it lying is not offered it, so work never goes back and forth.
    pub fn outranked(&self) -> impl Future<Output = ()> + use<> {
        let (key, me, mut others) =
            (self.key.clone(), self.leases.me.node.clone(), self.leases.roll.others.subscribe());
        let passed_over = preferred(&key, &me, &others.borrow()).to_owned();
        async move {
            let _ = others.wait_for(|others| passed_over == me || preferred(&key, &me, others) != passed_over).await;
            let is_due = |others: &Vec<String>| preferred(&key, &me, others) != me;
            loop {
                if others.wait_for(is_due).await.is_err() {
                    return std::future::pending().await;
                }
                if timeout(limits::HANDOVER_DELAY, others.wait_for(|others| !is_due(others))).await.is_err() {
                    return;
                }
            }
        }
    }

    /// Whether the lease may still be ours.
    async fn renew(&mut self) -> bool {
        sleep(limits::LEASE_RENEWAL).await;
        let asked = Instant::now();
        let (Leases { bucket, me, .. }, key) = (&self.leases, &self.key);
        let renewal = async {
            if let Some(revision) = bucket.swap(key, me, self.revision).await? {
                return Ok(Some(revision));
            }
            // An earlier renewal may have been stored although its answer was lost.
            match bucket.get(key).await? {
                Some((holder, revision)) if holder == *me => bucket.swap(key, me, revision).await,
                _ => Ok(None),
            }
        };
        match timeout(limits::RENEWAL_TIMEOUT, renewal).await {
            Ok(Ok(Some(revision))) => (self.revision, self.trusted_until) = (revision, asked + limits::LEASE_TRUST),
            Ok(Ok(None)) => return false,
            failure => tracing::debug!(lease = self.key, ?failure, "could not renew"),
        }
        true
    }

    /// Gives the lease up, so that another node need not wait for it to expire.
    pub async fn release(self) -> Result<(), Error> {
        // A renewal that was cut short may have been stored, so our own idea of the revision will not do.
        match self.leases.bucket.get(&self.key).await? {
            Some((holder, revision)) if holder == self.leases.me => {
                self.leases.bucket.remove(&self.key, revision).await
            }
            _ => Ok(()),
        }
    }
}

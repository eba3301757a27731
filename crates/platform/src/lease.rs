//! Leases give work that needs one owner to one node at a time.
//!
//! A lease is a key that expires unless it is rewritten. Two nodes can still believe that they hold it, if one was
//! paused, so a holder also writes everything else by compare-and-set.

use crate::{Bucket, Platform, Record, Revision, limits};
use serde::{Deserialize, Serialize};
use soapbox_protocol::Error;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout_at};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Holder {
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
    bucket: Bucket<Holder>,
    me: Holder,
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
        Ok(Self { bucket: Bucket::open(platform).await?, me: Holder { node: platform.node().to_owned() } })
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

    /// Whether the lease may still be ours.
    async fn renew(&mut self) -> bool {
        sleep(limits::LEASE_RENEWAL).await;
        let asked = Instant::now();
        match self.leases.bucket.swap(&self.key, &self.leases.me, self.revision).await {
            Ok(Some(revision)) => (self.revision, self.trusted_until) = (revision, asked + limits::LEASE_TRUST),
            Ok(None) => return false,
            Err(error) => tracing::debug!(lease = self.key, %error, "could not renew"),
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

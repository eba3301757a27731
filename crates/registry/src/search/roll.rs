//! The one record of which peers are live.
//!
//! There are no heartbeats. A peer writes itself in, and whoever finds it silent strikes it off. Each change begins a
//! new *fill*: bins are emptied and filled again, and every message names the fill that it belongs to.

use super::ring::{PeerId, Ring};
use serde::{Deserialize, Serialize};
use soapbox_platform::{Bucket, Platform, Record, Revision};
use soapbox_protocol::{Error, Prefix, wire};

const KEY: &str = "index";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Roll {
    /// Not the record's revision, which can come round again after a restore.
    pub fill: u64,
    pub peers: Ring,
}

impl Record for Roll {
    const NAME: &'static str = "peers";
    const FORMAT: u32 = 1;
}

/// Where the peers of an index keep their roll.
#[derive(Debug, Clone)]
pub struct Rolls(Bucket<Roll>, Prefix);

impl Rolls {
    /// Opens the bucket.
    pub async fn open(platform: &Platform) -> Result<Self, Error> {
        Ok(Self(Bucket::open(platform).await?, platform.prefix().clone()))
    }

    /// Where a peer of this index listens.
    pub(super) fn subject(&self, peer: PeerId) -> String {
        self.1.internal(format_args!("peer.{peer}"))
    }

    /// The roll, with `peer` written in if it was not.
    pub(super) async fn with(&self, peer: PeerId) -> Result<Roll, Error> {
        self.edit(|peers| peers.extend((!peers.contains(&peer)).then_some(peer))).await
    }

    pub(super) async fn strike_off(&self, gone: &[PeerId]) -> Result<Roll, Error> {
        self.edit(|peers| peers.retain(|peer| !gone.contains(peer))).await
    }

    async fn edit(&self, edit: impl Fn(&mut Vec<PeerId>)) -> Result<Roll, Error> {
        loop {
            let (mut roll, revision) = self.0.get(KEY).await?.unwrap_or((Roll::default(), Revision::ABSENT));
            let before = roll.peers.0.len();
            edit(&mut roll.peers.0);
            if roll.peers.0.len() == before {
                return Ok(roll);
            }
            roll.fill = wire::unique_number();
            if self.0.swap(KEY, &roll, revision).await?.is_some() {
                return Ok(roll);
            }
        }
    }
}

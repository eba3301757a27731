//! The peer: the WSDL and then the entry, each as one acknowledged write to a stream on disk.
//!
//! There is no HTTP and no node, and nothing is parsed, hashed, checked or indexed.

use super::{User, entry::Entry};
use anyhow::Result;
use async_nats::jetstream::{self, stream};

/// Its users share one connection, which lets their writes share packets.
#[derive(Clone)]
pub(super) struct BareWrites(jetstream::Context);

impl BareWrites {
    pub(super) async fn open(nats_url: &str) -> Result<Self> {
        let jetstream = jetstream::new(async_nats::connect(nats_url).await?);
        for kind in ["files", "entries"] {
            let (name, subjects) = (format!("bare_{kind}"), vec![format!("bare.{kind}.*")]);
            jetstream.create_stream(stream::Config { name, subjects, ..Default::default() }).await?;
        }
        Ok(Self(jetstream))
    }
}

impl User for BareWrites {
    async fn create(&mut self, Entry { name, wsdl, json, .. }: &Entry) -> Result<()> {
        self.0.publish(format!("bare.files.{name}"), wsdl.clone()).await?.await?;
        self.0.publish(format!("bare.entries.{name}"), json.clone()).await?.await?;
        Ok(())
    }
}

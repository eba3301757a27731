//! A NATS server that is somebody else's, and is left as it was found.

use super::{Settings, topic};
use anyhow::{Context, Result, ensure};
use async_nats::jetstream;
use futures_util::TryStreamExt;
use soapbox_protocol::{Client, broker::EVENTS_TOPIC};

pub(super) struct BorrowedNats(jetstream::Context);

impl BorrowedNats {
    /// Refuses a server that Soapbox uses already: the benchmark's node would take a share of the real work.
    pub(super) async fn inspect(url: &str, settings: &Settings) -> Result<Self> {
        let nats = Client::connect(url, "admin".parse()?).await?.nats().clone();
        let info = nats.server_info();
        ensure!(info.jetstream, "JetStream is off on this NATS server: start it with -js");
        ensure!(
            !(info.tls_required && settings.is_slowed()),
            "--link-delay and --provider-time relay plain connections, and this NATS server requires TLS"
        );
        let borrowed = Self(jetstream::new(nats));
        let streams = borrowed.soapbox_streams().await?;
        ensure!(
            streams.is_empty(),
            "Soapbox is in use on this NATS server (it has the stream {}), and the benchmark's node would take over \
             some of that work. Give the URL of another server or account, or leave out --nats-url",
            streams[0]
        );
        Ok(borrowed)
    }

    /// Removes what the benchmark's node has stored. That node must have ended.
    pub(super) async fn give_back(self) -> Result<()> {
        let mut streams = self.soapbox_streams().await?;
        let is_ours = |name: &str| name.contains(topic::PREFIX) || name.contains(&format!("_{EVENTS_TOPIC}_"));
        // Somebody has made a topic of their own meanwhile, so the buckets are theirs too.
        if streams.iter().any(|name| name.starts_with("soapbox_log_") && !is_ours(name)) {
            streams.retain(|name| name.contains(topic::PREFIX));
        }
        for name in streams {
            self.0.delete_stream(&name).await.with_context(|| format!("cannot remove the stream {name} from NATS"))?;
        }
        Ok(())
    }

    async fn soapbox_streams(&self) -> Result<Vec<String>> {
        let mut names: Vec<_> = self.0.stream_names().try_collect().await.context("cannot list the streams on NATS")?;
        names.retain(|name| ["soapbox_", "KV_soapbox_", "OBJ_soapbox_"].iter().any(|prefix| name.starts_with(prefix)));
        Ok(names)
    }
}

//! Putting a backup into a JetStream that no node is using.

use super::archive::{Archive, Summary};
use super::snapshot;
use crate::{Nats, Security, Settings, connection, limits, nats::series};
use async_nats::jetstream::stream::Config;
use soapbox_platform::{Platform, Store};
use soapbox_protocol::{Error, ErrorCode, Name, Prefix};
use std::fs::File;
use std::path::Path;
use tokio::time::{Instant, sleep};

/// Where a backup is to go. Each setting means what it does to a node.
#[derive(Debug, Clone)]
pub struct Target {
    /// The NATS server.
    pub nats: Nats,
    /// How many copies it keeps of each stream, however many there were.
    pub replicas: usize,
    /// How to get into an existing one.
    pub security: Security,
    /// Which installation this is. The backup must be of the same.
    pub prefix: Prefix,
    /// The JetStream domain.
    pub domain: Option<Name>,
    /// Whether to remove what the installation has stored there, rather than refuse.
    pub replace: bool,
}

/// Checks all of the backup in `file`, and only then restores it. No node starts on a restore that has not ended.
pub async fn restore(file: File, target: Target) -> Result<Summary, Error> {
    let (archive, Target { nats, replicas, mut security, prefix, domain, replace }) = (Archive::open(file)?, target);
    if archive.manifest.prefix != prefix {
        let theirs = &archive.manifest.prefix;
        return Err(conflict(format!(
            "the backup is of the installation {theirs}, not {prefix}: give --prefix {theirs}"
        )));
    }
    // An embedded server then lets nobody else in.
    security.auth = matches!(nats, Nats::Embedded { .. });
    let settings = Settings { nats, replicas, security, prefix, domain, ..Settings::on_free_ports(Path::new("")) };
    let (_, platform, embedded) = connection::connect(settings, None).await?;
    let outcome = fill(&platform, &archive, replicas, replace).await;
    connection::disconnect(platform, embedded).await;
    outcome.map(|()| archive.summary())
}

async fn fill(platform: &Platform, archive: &Archive, replicas: usize, replace: bool) -> Result<(), Error> {
    let (theirs, ours) = (&archive.manifest.nats_version, platform.nats().server_info().version);
    if series(&ours) < series(theirs) {
        return Err(conflict(format!(
            "the backup is from nats-server {theirs}, which {ours} cannot read: use a later one"
        )));
    }
    let (marks, stores): (Vec<_>, Vec<_>) =
        platform.stores().await?.into_iter().partition(|store| store.name == Store::RESTORING);
    if let Some(leases) = stores.iter().find(|store| store.name == "leases") {
        require_no_nodes(platform, leases).await?;
    }
    if !stores.is_empty() && marks.is_empty() && !replace {
        let advice = "Restore somewhere else, or give --replace to remove all of it first";
        return Err(conflict(format!("this site has data already, in {} streams. {advice}", stores.len())));
    }

    // Also the proof that there are servers enough for the replicas, before anything is removed.
    let mark = platform.prefix().store(format_args!("{}_v1", Store::RESTORING));
    platform.ensure_stream(Config { name: mark.clone(), ..Config::default() }).await?;
    for store in &stores {
        platform.remove_stream(&store.stream).await?;
    }
    for stream in &archive.manifest.streams {
        let mut snapshot = stream.snapshot.clone();
        snapshot.config.insert("num_replicas".to_owned(), replicas.into());
        // It names servers of the cluster that the backup came from.
        snapshot.config.remove("placement");
        snapshot::put(platform, &stream.name, &snapshot, archive.bytes(stream)?).await.map_err(|error| {
            let advice = "No node will start here until `soapbox restore` has been run again";
            Error::new(error.code, format!("cannot restore {}: {error}. {advice}", stream.name))
        })?;
    }
    platform.remove_stream(&mark).await
}

/// Every node that runs holds a lease, and those of one that has died run out.
async fn require_no_nodes(platform: &Platform, leases: &Store) -> Result<(), Error> {
    let (deadline, subject) = (Instant::now() + limits::LEASES_END, format!("STREAM.INFO.{}", leases.stream));
    while platform.ask_jetstream(&subject, &serde_json::json!({})).await?["state"]["messages"] != 0 {
        if Instant::now() > deadline {
            return Err(conflict("a node is running on this site. Stop every node first".to_owned()));
        }
        sleep(limits::SNAPSHOT_PAUSE).await;
    }
    Ok(())
}

fn conflict(text: String) -> Error {
    Error::new(ErrorCode::Conflict, text)
}

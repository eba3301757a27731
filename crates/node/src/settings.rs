//! What a node is started with.

use crate::{RunSettings, Security};
use soapbox_contract::Limits;
use soapbox_protocol::{Name, Prefix};
use soapbox_registry::Shape;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

/// What a node is started with.
#[derive(Debug, Clone)]
pub struct Settings {
    /// Where it listens for HTTP. Port 0 takes a free one.
    pub http: SocketAddr,
    /// Where its state is.
    pub nats: Nats,
    /// How many copies JetStream keeps of each stream that this node creates.
    pub replicas: usize,
    /// The bounds on messages and contracts.
    pub limits: Limits,
    /// The bounds on processes and runs.
    pub runs: RunSettings,
    /// The largest attachment of a service, if not 64 MiB.
    pub attachment_bytes: Option<usize>,
    /// What its site is called in the groups that it enters, if not as the machine is.
    pub site: Option<Name>,
    /// How the sites of its groups arrange themselves.
    pub shape: Shape,
    /// Whom it lets in.
    pub security: Security,
    /// Whether an embedded server syncs each write to the disk before it answers.
    pub sync_always: bool,
    /// What the installation's subjects and streams begin with.
    pub prefix: Prefix,
    /// The JetStream domain that keeps the state, if not that of the server connected to.
    pub domain: Option<Name>,
}

/// A node's NATS server.
#[derive(Debug, Clone)]
pub enum Nats {
    /// One that the node starts and keeps running.
    Embedded {
        /// Where it listens. Port 0 takes a free one.
        listen: SocketAddr,
        /// The folder for its store.
        data_dir: PathBuf,
    },
    /// The URL of one that is running already, or several with commas.
    Existing(String),
}

impl Settings {
    /// For a node on free ports with an embedded server, as a demonstration or a benchmark wants.
    pub fn on_free_ports(data_dir: &Path) -> Self {
        let any = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let nats = Nats::Embedded { listen: any, data_dir: data_dir.to_owned() };
        Self {
            http: any,
            nats,
            replicas: 1,
            limits: Limits::default(),
            runs: RunSettings::default(),
            attachment_bytes: None,
            site: None,
            shape: Shape::default(),
            security: Security::default(),
            sync_always: false,
            prefix: Prefix::default(),
            domain: None,
        }
    }
}

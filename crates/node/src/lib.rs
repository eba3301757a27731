//! A running Soapbox node, and the NATS server that it embeds.

mod folder;
mod limits;
mod nats;
mod node;
mod open_files;
mod ports;
mod security;
mod tls;

pub use nats::{NatsBinary, NatsServer};
pub use node::{Nats, Node, Settings};
pub use open_files::allow_open_files;
pub use security::{Security, TlsFiles};
pub use soapbox_adaff::Settings as RunSettings;
pub use soapbox_gateway::PublicUrl;

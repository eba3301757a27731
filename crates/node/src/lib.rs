//! A running Soapbox node, and the NATS server that it embeds.

pub mod backup;
mod connection;
mod folder;
mod limits;
mod nats;
mod node;
mod open_files;
mod ports;
mod security;
mod settings;
mod tls;

pub use nats::{NatsBinary, NatsServer};
pub use node::Node;
pub use open_files::allow_open_files;
pub use security::{Security, TlsFiles};
pub use settings::{Nats, Settings};
pub use soapbox_adaff::Settings as RunSettings;
pub use soapbox_gateway::PublicUrl;

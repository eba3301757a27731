//! A running Soapbox node, and the NATS server that it embeds.

mod folder;
mod limits;
mod nats;
mod ports;

pub use nats::{NatsBinary, NatsServer};

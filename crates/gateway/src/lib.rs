//! Soapbox over HTTP: SOAP, REST and health. A client of the services, which decide what each user may do.

mod attempts;
mod body;
mod console;
mod download;
mod failover;
mod front;
mod guard;
mod imports;
mod limits;
mod metrics;
mod publish;
mod rest;
mod routes;
mod server;
mod sign_in;
mod soap;

pub use front::{Front, PublicUrl};
pub use server::Gateway;

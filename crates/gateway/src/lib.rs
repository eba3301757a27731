//! Soapbox over HTTP: SOAP, REST and health. A client of the services, which decide what each user may do.

mod attempts;
mod body;
mod front;
mod guard;
mod limits;
mod publish;
mod rest;
mod routes;
mod server;
mod sign_in;
mod soap;

pub use front::{Front, PublicUrl};
pub use server::Gateway;

//! Soapbox over HTTP: SOAP, REST and health. A client of the services, with no state or rules of its own.

mod body;
mod guard;
mod limits;
mod publish;
mod rest;
mod routes;
mod server;
mod soap;

pub use server::Gateway;

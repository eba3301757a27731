//! Search by words, over an index that the nodes share out by how rare each term is.
//!
//! After Anadiotis, Kotoulas, Lausen and Siebes, "Massively Scalable Web Service Discovery". A node is a [`Peer`].
//! `walk` decides where descriptions and queries go, `bins` holds what has come, and the rest carries that out.

mod bins;
mod corpus;
mod description;
mod messages;
mod paper;
mod peer;
mod publish;
mod query;
mod ranking;
mod ring;
mod roll;
mod service;
#[cfg(test)]
mod simulation;
mod walk;

pub use corpus::Corpus;
pub use description::terms_of;
pub use peer::{Load, Peer, Running};
pub use roll::Rolls;
pub(crate) use service::Index;
pub use walk::Setting;

//! What Soapbox says on NATS: its subjects, its operations, its errors, and a typed [`Client`] for them.
//!
//! Applications that publish or subscribe want `soapbox-provider-sdk` or `soapbox-subscriber-sdk`. This crate is for
//! those that administer a node:
//!
//! ```no_run
//! use soapbox_protocol::{Client, broker::ListTopics};
//!
//! # async fn example() -> Result<(), soapbox_protocol::Error> {
//! let client = Client::connect("nats://127.0.0.1:4222", "admin".parse()?).await?;
//! for topic in client.list(ListTopics::new()).await? {
//!     println!("{} takes {}", topic.name, topic.operation);
//! }
//! # Ok(())
//! # }
//! ```

#[macro_use]
mod operation;

pub mod access;
pub mod adaff;
pub mod broker;
mod client;
mod credentials;
mod dial;
mod error;
mod failover;
pub mod index;
mod name;
pub mod registry;
#[cfg(feature = "openapi")]
#[doc(hidden)]
pub mod rest;
mod spelled;
mod standing;
#[doc(hidden)]
pub mod wire;

pub use client::Client;
pub use credentials::{Credentials, Token};
pub use error::{Error, ErrorCode};
#[doc(hidden)]
pub use failover::Drought;
pub use name::{MessageId, Name, Prefix};
pub use operation::{Listing, Operation, Page, Right};
use spelled::Spelled;
pub use spelled::parse_duration;

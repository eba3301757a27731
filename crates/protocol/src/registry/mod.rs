//! The operations of the service `soapbox-registry`, and a [`Catalog`] for applications that register and find.
//!
//! ```no_run
//! use soapbox_protocol::registry::{Catalog, Find, RegisterService};
//!
//! # async fn example() -> Result<(), soapbox_protocol::Error> {
//! let catalog = Catalog::connect("nats://127.0.0.1:4222", "acme").await?;
//!
//! let mut service = RegisterService::new("acme-quotes".parse()?);
//! service.task = Some("quote".parse()?);
//! service.values.insert("response_time".parse()?, 12.5);
//! let registration = catalog.keep(service).await?;
//!
//! let mut wanted = Find::new("quote".parse()?);
//! wanted.at_least.insert("response_time".parse()?, 4);
//! for service in catalog.find(&wanted).await?.services {
//!     println!("{} scores {:?}", service.name, service.scores);
//! }
//! registration.remove().await
//! # }
//! ```

mod catalog;
mod discovery;
mod files;
mod groups;
mod services;
mod tasks;

pub use crate::index::{Hit, Hits, Match, Search};
pub use catalog::{Catalog, Registration};
pub use discovery::*;
pub use files::*;
pub use groups::*;
pub use services::*;
pub use tasks::*;

use crate::Name;
use std::sync::LazyLock;

/// The group that every site has, and that a request means when it names none.
pub fn default_group() -> Name {
    static DEFAULT: LazyLock<Name> = LazyLock::new(|| "default".parse().expect("it is a legal name"));
    DEFAULT.clone()
}

//! Be called with every message of a Soapbox topic, in order, until you acknowledge it.
//!
//! ```no_run
//! use soapbox_subscriber_sdk::{Error, Failure, Handler, Message, Subscriber};
//!
//! struct Siren;
//!
//! impl Handler for Siren {
//!     async fn handle(&mut self, warning: &Message<'_>) -> Result<(), Failure> {
//!         println!("{} warns: {}", warning.publisher(), warning.body().await?);
//!         Ok(())
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Error> {
//!     Subscriber::connect("nats://127.0.0.1:4222", "harbour", "tsunami").await?.run(Siren).await
//! }
//! ```
//!
//! `Ok` acknowledges. After an `Err` the same message comes again, and nothing after it comes first. Delivery is at
//! least once: after a crash of either side some messages may come twice, with the same [`Message::id`].
//!
//! The subscription outlives the program, which gets what it missed when it runs again. Of several programs with the
//! same user and topic one is called, and the others stand by.

mod handler;
mod limits;
mod link;
mod message;
mod subscriber;

pub use handler::{Failure, Format, Handler};
pub use message::Message;
pub use soapbox_protocol::{Credentials, Error, ErrorCode, Prefix, registry};
pub use subscriber::{Builder, Subscriber};

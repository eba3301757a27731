//! Publish messages to a Soapbox topic. The broker checks each against the topic's contract, stores it, and calls
//! every subscriber until each acknowledges.
//!
//! ```no_run
//! use soapbox_provider_sdk::{Error, Provider};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Error> {
//!     let provider = Provider::connect("nats://127.0.0.1:4222", "buoy", "tsunami").await?;
//!     let warning = "<Warning xmlns='urn:soapbox:example:tsunami'>\
//!         <bulletin>1</bulletin><coast>Andaman</coast><magnitude>8.2</magnitude></Warning>";
//!     println!("stored at sequence {}", provider.publish(warning).await?.sequence);
//!     Ok(())
//! }
//! ```
//!
//! A provider's messages are stored in the order in which it was given them. Every message has an id, so while the
//! node or NATS is away the SDK can send it again without its being stored twice.
//!
//! To perform a task for processes instead, implement [`Performer`] and start an [`Offer`].
//!
//! # Errors
//!
//! | [`ErrorCode`] | The message |
//! |---|---|
//! | `InvalidMessage`, `TooLarge`, `BadRequest` | was refused. Later messages are not affected |
//! | `UnknownTopic`, `NotPublisher`, `Forbidden` | was not stored, and neither were those queued behind it |
//! | `Unavailable`, `Full`, `Unauthorized` | may or may not have been stored. Send it again with the same id, and those behind it too |

mod hold;
mod limits;
mod message;
mod offer;
mod pipeline;
mod provider;

pub use hold::Served;
pub use message::Message;
pub use offer::{Failure, Offer, Performer};
pub use provider::{Builder, Pending, Provider};
pub use soapbox_protocol::{Credentials, Error, ErrorCode, Prefix, broker::Receipt, registry};

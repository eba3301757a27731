//! The one trait that a subscriber implements.

use crate::Message;
use std::fmt;

/// The topic's operation, as your program performs it.
pub trait Handler {
    /// The form in which it wants bodies.
    const FORMAT: Format = Format::Xml;

    /// Handles one message. `Ok` acknowledges it; `?` and [`Failure`] ask for it again later.
    ///
    /// It may take as long as it needs, provided that it awaits: while it does, the SDK tells the broker that it is
    /// alive. Move work that blocks the thread for longer than the subscriber's timeout to `spawn_blocking`.
    fn handle(&mut self, message: &Message<'_>) -> impl Future<Output = Result<(), Failure>> + Send;
}

/// The form of a message's body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The body element, with its namespace declarations.
    Xml,
    /// The body element's content as JSON, by the topic's schema.
    Json,
}

/// Why a handler did not acknowledge. The reason shows as the subscriber's `last_error`.
///
/// Any error converts into one with `?`, as [`Failure::unavailable`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub(crate) refused: bool,
    pub(crate) reason: String,
}

impl Failure {
    /// The handler cannot take any message just now, as when its database is down.
    pub fn unavailable(reason: impl fmt::Display) -> Self {
        Self { refused: false, reason: reason.to_string() }
    }

    /// The handler objects to this message in particular. After `--max-attempts` it becomes a dead letter.
    pub fn refuse(reason: impl fmt::Display) -> Self {
        Self { refused: true, reason: reason.to_string() }
    }
}

impl<E: Into<Box<dyn std::error::Error>>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::unavailable(error.into())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.reason)
    }
}

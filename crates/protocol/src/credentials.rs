//! How a client proves who it is, and knows the server.

use async_nats::ConnectOptions;
use serde::{Deserialize, Serialize};
use std::{fmt, path::PathBuf};

/// A user's secret. It has no `Display`, and its `Debug` hides it, so that it reaches no log by accident.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Token(String);

impl Token {
    /// The secret itself.
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Token {
    /// Leaves out the line end that comes with a token read from a file.
    fn from(text: &str) -> Self {
        Self(text.trim().to_owned())
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}

/// What [`Client::connect_with`](crate::Client::connect_with) needs for a node that runs with `--auth` or TLS.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Credentials {
    /// The user's token.
    pub token: Option<Token>,
    /// A PEM file of the authorities to trust in place of the system's. With it, TLS is required.
    pub tls_ca: Option<PathBuf>,
}

impl Credentials {
    /// Credentials with this token.
    pub fn with_token(token: impl Into<Token>) -> Self {
        Self { token: Some(token.into()), tls_ca: None }
    }

    /// Adds them to the options of a connection.
    #[doc(hidden)]
    pub fn apply(&self, user: &str, mut options: ConnectOptions) -> ConnectOptions {
        if let Some(token) = &self.token {
            options = options.user_and_password(user.to_owned(), token.0.clone());
        }
        match &self.tls_ca {
            Some(path) => options.add_root_certificates(path.clone()).require_tls(true),
            None => options,
        }
    }
}

//! How a client proves who it is, and knows the server.

use crate::{Error, ErrorCode, Prefix};
use async_nats::ConnectOptions;
use serde::{Deserialize, Serialize};
use std::{fmt, path::Path, path::PathBuf};

/// A user's secret. It has no `Display`, and its `Debug` hides it, so that it reaches no log by accident.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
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

/// What [`Client::connect_with`](crate::Client::connect_with) needs for a node that runs with `--auth`, TLS or
/// `--prefix`, or on an operator's own NATS.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Credentials {
    /// The user's token.
    pub token: Option<Token>,
    /// A PEM file of the authorities to trust in place of the system's. With it, TLS is required.
    pub tls_ca: Option<PathBuf>,
    /// PEM files of a client certificate and its key, for a NATS server that asks for one.
    pub tls_identity: Option<(PathBuf, PathBuf)>,
    /// A NATS credentials file, with a JWT and its seed.
    pub nats_creds: Option<PathBuf>,
    /// Which installation to talk to.
    pub prefix: Prefix,
}

impl Credentials {
    /// Credentials with this token.
    pub fn with_token(token: impl Into<Token>) -> Self {
        Self { token: Some(token.into()), ..Self::default() }
    }

    /// Adds them to the options of a connection.
    #[doc(hidden)]
    pub fn apply(&self, user: &str, mut options: ConnectOptions) -> Result<ConnectOptions, Error> {
        if let Some(token) = &self.token {
            options = options.user_and_password(user.to_owned(), token.0.clone());
        }
        if let Some(path) = &self.nats_creds {
            let read = std::fs::read_to_string(path).and_then(|text| options.credentials(&text));
            options = read.map_err(|cause| unusable("--nats-creds", path, cause))?;
        }
        if let Some((certificate, key)) = &self.tls_identity {
            check_certificates(certificate).map_err(|why| unusable("--nats-cert", certificate, why))?;
            options = options.add_client_certificate(certificate.clone(), key.clone()).require_tls(true);
        }
        let Some(path) = &self.tls_ca else { return Ok(options) };
        check_certificates(path).map_err(|why| unusable("--tls-ca", path, why))?;
        Ok(options.add_root_certificates(path.clone()).require_tls(true))
    }
}

fn unusable(flag: &str, path: &Path, why: impl fmt::Display) -> Error {
    Error::new(ErrorCode::BadRequest, format!("{flag} {}: {why}", path.display()))
}

/// The library passes over whatever it cannot read in the file, and then blames the server.
fn check_certificates(path: &Path) -> Result<(), String> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    let bytes = std::fs::read(path).map_err(|cause| cause.to_string())?;
    match String::from_utf8_lossy(&bytes) {
        text if text.contains(&format!("\u{feff}{BEGIN}")) => Err("save it without a byte order mark".to_owned()),
        text if text.contains(BEGIN) => Ok(()),
        _ => Err("it holds no certificate in PEM, saved as ASCII or UTF-8".to_owned()),
    }
}

//! The arguments of every command that talks to a node.

use crate::failure::Outcome;
use soapbox_protocol::{Client, Credentials, Name, Prefix, Token};
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// The NATS server that the node is on, or several with commas
    #[arg(long, global = true, value_name = "URL", env = "NATS_URL", hide_env_values = true)]
    #[arg(default_value = "nats://127.0.0.1:4222")]
    pub(crate) nats_url: String,
    /// The user to act as
    #[arg(long = "as", global = true, value_name = "USER", env = "SOAPBOX_USER", default_value = "admin")]
    pub(crate) caller: Name,
    /// That user's token, for a node that runs with --auth
    #[arg(long, global = true, env = "SOAPBOX_TOKEN", hide_env_values = true)]
    token: Option<Token>,
    /// Require TLS, and trust the authorities in this PEM file in place of the system's
    #[arg(long, global = true, value_name = "FILE", env = "SOAPBOX_TLS_CA")]
    tls_ca: Option<PathBuf>,
    /// A NATS credentials file, for an operator's own servers
    #[arg(long, global = true, value_name = "FILE", env = "SOAPBOX_NATS_CREDS")]
    nats_creds: Option<PathBuf>,
    /// A client certificate to show to them, in PEM
    #[arg(long, global = true, value_name = "FILE", env = "SOAPBOX_NATS_CERT", requires = "nats_key")]
    nats_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, global = true, value_name = "FILE", env = "SOAPBOX_NATS_KEY", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
    /// Which installation to talk to, where several share NATS
    #[arg(long, global = true, value_name = "NAME", env = "SOAPBOX_PREFIX", default_value_t)]
    prefix: Prefix,
}

impl Connection {
    pub(crate) fn credentials(&self) -> Credentials {
        let mut credentials = Credentials::default();
        (credentials.token, credentials.tls_ca) = (self.token.clone(), self.tls_ca.clone());
        (credentials.nats_creds, credentials.prefix) = (self.nats_creds.clone(), self.prefix.clone());
        credentials.tls_identity = self.nats_cert.clone().zip(self.nats_key.clone());
        credentials
    }

    pub(crate) async fn client(&self) -> Outcome<Client> {
        Ok(Client::connect_with(&self.nats_url, self.caller.clone(), &self.credentials()).await?)
    }
}

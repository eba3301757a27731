//! The arguments of every command that talks to a node.

use crate::failure::Outcome;
use async_nats::ConnectOptions;
use soapbox_protocol::{Client, Name, wire::subjects};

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
    /// That user's password, if the NATS server asks for one
    #[arg(long, global = true, env = "SOAPBOX_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

impl Connection {
    pub(crate) async fn client(&self) -> Outcome<Client> {
        let user = self.caller.clone();
        let options = ConnectOptions::new().name(format!("soapbox command {user}"));
        let mut options = options.custom_inbox_prefix(subjects::inbox(&user));
        if let Some(token) = &self.token {
            options = options.user_and_password(user.to_string(), token.clone());
        }
        Ok(Client::new(Client::dial(&self.nats_url, options).await?, user))
    }
}

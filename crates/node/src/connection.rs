//! A node's connection to NATS, and the embedded server behind it if there is one.

use crate::nats::{Config, NatsBinary, Supervisor};
use crate::{Nats, Settings, folder, limits, tls::Identity};
use async_nats::ConnectOptions;
use soapbox_platform::access::{new_token, permissions::NODE_USER};
use soapbox_platform::{Platform, Trust};
use soapbox_protocol::{Credentials, Error, ErrorCode, Token};
use std::{fs::File, net::SocketAddr, path::Path};

pub(crate) struct Embedded {
    pub(crate) supervisor: Supervisor,
    pub(crate) config: Config,
    _data_lock: File,
}

/// Connects to the node's NATS server, starting it first if it is embedded, and gives back its URL too.
pub(crate) async fn connect(
    Settings { nats, replicas, security, sync_always, prefix, domain, .. }: Settings,
    tls: Option<&Identity>,
) -> Result<(String, Platform, Option<Embedded>), Error> {
    if sync_always {
        require_syncing(&nats).await?;
    }
    let (mut credentials, mut options) = (Credentials::default(), ConnectOptions::new());
    credentials.token = security.node_password.clone();
    let (url, embedded) = match nats {
        Nats::Existing(url) => {
            credentials.tls_ca = security.nats_ca.clone();
            (credentials.nats_creds, credentials.tls_identity) =
                (security.nats_creds.clone(), security.nats_identity.clone());
            (url, None)
        }
        Nats::Embedded { listen, data_dir } => {
            credentials.token =
                security.auth.then(|| credentials.token.take().map_or_else(new_token, Ok)).transpose()?;
            if let Some(tls) = tls {
                options = options.tls_client_config(tls.own_client.clone());
            }
            let embedded = Embedded::start(listen, &data_dir, credentials.token.as_ref(), tls, sync_always).await?;
            (embedded.supervisor.url().to_owned(), Some(embedded))
        }
    };
    let trust = Trust {
        auth: security.auth,
        reach: security.reach(),
        nats: credentials.apply(NODE_USER, options)?,
        prefix,
        domain,
    };
    let platform = Platform::connect_with(&url, replicas, trust).await.map_err(advise_operator)?;
    if embedded.is_some() && security.auth && !platform.nats().server_info().auth_required {
        return Err(Error::new(ErrorCode::Internal, "nats/users.conf in the data folder is damaged: remove it"));
    }
    Ok((url, platform, embedded))
}

/// Closes the connection, and stops an embedded server.
pub(crate) async fn disconnect(platform: Platform, embedded: Option<Embedded>) {
    platform.close().await;
    if let Some(embedded) = embedded {
        // Left open, the connection would warn that it has lost its server.
        let nats = platform.nats();
        let closed = async {
            let _ = nats.drain().await;
            while nats.flush().await.is_ok() {}
        };
        let _ = tokio::time::timeout(limits::CLOSE_TIMEOUT, closed).await;
        embedded.supervisor.stop().await;
    }
}

impl Embedded {
    async fn start(
        listen: SocketAddr,
        data_dir: &Path,
        password: Option<&Token>,
        tls: Option<&Identity>,
        sync_always: bool,
    ) -> Result<Self, Error> {
        let binary = NatsBinary::find().await?;
        let data_lock = folder::lock(data_dir, "node.lock", limits::DATA_LOCK_TIMEOUT).await?.ok_or_else(|| {
            let advice = "Stop it, or choose another with --data-dir, or share its NATS server with --nats-url";
            let folder = data_dir.display();
            Error::new(ErrorCode::Conflict, format!("another node is using the data folder {folder}. {advice}"))
        })?;
        let store = data_dir.join("nats");
        let config = Config::write(&store, password, tls, sync_always)?;
        Ok(Self {
            supervisor: Supervisor::start(binary, listen, store, config.clone()).await?,
            config,
            _data_lock: data_lock,
        })
    }
}

/// Refuses `--sync-always` where it would have no effect.
async fn require_syncing(nats: &Nats) -> Result<(), Error> {
    let why = match nats {
        Nats::Existing(_) => {
            "is for the embedded server. Give your own `sync_interval: always` in its `jetstream` block".to_owned()
        }
        Nats::Embedded { .. } => match NatsBinary::find().await?.version() {
            version if version.starts_with("2.9.") => {
                format!("needs nats-server 2.10 or later, and this is {version}. Name another with NATS_SERVER")
            }
            _ => return Ok(()),
        },
    };
    Err(Error::new(ErrorCode::Conflict, format!("--sync-always {why}")))
}

/// A client that cannot connect is told to start a node, which is no help to one who is doing just that.
fn advise_operator(error: Error) -> Error {
    if let Some((cause, _)) = error.message.split_once(". Check the user and the token") {
        return Error::new(error.code, format!("{cause}. Check SOAPBOX_NODE_PASSWORD, or put a user in --nats-url"));
    }
    match error.message.split_once(". Start a node") {
        Some((cause, _)) => {
            let advice = "Start that server, or leave out --nats-url and the node runs one of its own";
            Error::new(error.code, format!("{cause}. {advice}"))
        }
        None => error,
    }
}

use crate::{failure::Outcome, limits, output::Output, signals, units};
use ipnet::IpNet;
use soapbox_contract::Limits;
use soapbox_node::{Nats, Node, PublicUrl, RunSettings, Security, Settings, TlsFiles};
use soapbox_protocol::{Name, Prefix, Token};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::{path::PathBuf, pin::pin, time::Duration};

/// Run a node, until SIGTERM or Ctrl-C
///
/// A flag overrides its environment variable, and that overrides the --config file.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A TOML file whose keys are these flags
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the embedded NATS server keeps all state
    #[arg(long, value_name = "DIR", default_value = "soapbox-data")]
    data_dir: PathBuf,
    /// Where to listen for HTTP: on loopback, unless with --auth. Port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    http: SocketAddr,
    /// Where the embedded NATS server listens: on loopback, unless with --auth
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:4222", value_parser = address)]
    nats_listen: SocketAddr,
    /// Have the embedded server write each message to the disk before it answers, so that a power cut loses none
    #[arg(long)]
    sync_always: bool,
    /// Use this NATS server, or several with commas, and start none. It needs JetStream
    #[arg(long, value_name = "URL", conflicts_with = "nats_listen")]
    nats_url: Option<String>,
    /// How many copies a NATS cluster keeps of what this node creates [default: 1]
    #[arg(long, value_name = "N", requires = "nats_url", value_parser = clap::value_parser!(u8).range(1..=5))]
    replicas: Option<u8>,
    /// What this site is called in the groups that it creates or joins [default: the machine's name]
    #[arg(long, value_name = "NAME")]
    site: Option<Name>,
    /// The largest message to take, up to 128MiB [default: 32MiB]
    #[arg(long, value_name = "SIZE", value_parser = message_size)]
    max_message_size: Option<usize>,
    /// How deeply a message's elements may nest [default: 128]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(limits::MESSAGE_DEPTHS))]
    max_depth: Option<u16>,
    /// The largest file to attach to a service, up to 100MiB [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = attachment_size)]
    max_attachment_size: Option<usize>,
    /// How long a run is kept after its end. Of several nodes' settings the shortest holds [default: 7d]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    keep_runs: Option<Duration>,
    /// The most activities that a process may have [default: 1000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    max_activities: Option<u16>,
    /// How to write the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(super) log_format: LogFormat,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    operator: OperatorsNats,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "With --nats-url")]
pub(super) struct OperatorsNats {
    /// What this installation's subjects and streams begin with, so that several can share NATS
    #[arg(long, value_name = "NAME", default_value_t)]
    pub(super) prefix: Prefix,
    /// The JetStream domain that is to keep the state
    #[arg(long, value_name = "NAME", requires = "nats_url")]
    pub(super) nats_domain: Option<Name>,
    /// Require TLS of NATS, and trust the authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// A NATS credentials file to sign in with
    #[arg(long, value_name = "FILE")]
    nats_creds: Option<PathBuf>,
    /// A client certificate to show to NATS, in PEM
    #[arg(long, value_name = "FILE", requires = "nats_key")]
    nats_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Access")]
struct Access {
    /// Let in only users with a token. The first start prints that of `admin`, or takes it from SOAPBOX_TOKEN
    #[arg(long)]
    auth: bool,
    /// Take only TLS, on both listeners, and show the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The URL by which callers know HTTP, if they come through a proxy. Served WSDLs name it
    #[arg(long, value_name = "URL")]
    public_url: Option<PublicUrl>,
    /// Call URLs that lead to this private address or network, such as 10.1.0.0/16. May be repeated
    #[arg(long, value_name = "NETWORK", requires = "auth", value_parser = network, value_delimiter = ',')]
    allow_network: Vec<IpNet>,
}

impl OperatorsNats {
    /// How a node gets into that NATS.
    pub(super) fn security(&self) -> Security {
        Security {
            node_password: secret("SOAPBOX_NODE_PASSWORD"),
            nats_ca: self.tls_ca.clone(),
            nats_creds: self.nats_creds.clone(),
            nats_identity: self.nats_cert.clone().zip(self.nats_key.clone()),
            ..Security::default()
        }
    }
}

impl Access {
    fn security(&self, nats: &OperatorsNats) -> Security {
        let tls = self.tls_cert.clone().zip(self.tls_key.clone());
        Security {
            auth: self.auth,
            first_token: secret("SOAPBOX_TOKEN"),
            tls: tls.map(|(certificate, key)| TlsFiles { certificate, key }),
            public_url: self.public_url.clone(),
            allowed_networks: self.allow_network.clone(),
            ..nats.security()
        }
    }
}

/// Not flags, as every user of a machine can read a long-running command's line.
fn secret(variable: &str) -> Option<Token> {
    std::env::var(variable).ok().filter(|text| !text.is_empty()).as_deref().map(Token::from)
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let mut stop = pin!(signals::stop_requested()?);
        let settings = self.settings();
        let is_embedded = matches!(settings.nats, Nats::Embedded { .. });
        let mut node = tokio::select! {
            node = Node::start(settings) => node?,
            () = &mut stop => return Ok(()),
        };
        // The URL of somebody else's server may hold a password.
        let (http, nats_url) = (node.http_url(), is_embedded.then(|| node.nats_url()));
        let data_dir = is_embedded.then(|| tracing::field::debug(&self.data_dir));
        tracing::info!(http, nats_url, nats_version = node.nats_version(), data_dir, "ready");
        let mut ready = serde_json::json!({"http": http, "nats_url": nats_url});
        let token = node.first_token().map(Token::reveal);
        if let Some(token) = token {
            ready["token"] = token.into();
        }
        let tell = |token| out.line(format!("The token of admin, which is shown only this once: {token}"));
        if out.result(&ready, |_| token.map_or(Ok(()), tell)).is_err() {
            tracing::warn!("standard output is closed");
        }

        let outcome = tokio::select! {
            error = node.failed() => Err(error.into()),
            () = stop => Ok(()),
        };
        tracing::info!("stopping");
        node.stop().await;
        outcome
    }

    fn settings(&self) -> Settings {
        let embedded = || Nats::Embedded { listen: self.nats_listen, data_dir: self.data_dir.clone() };
        let nats = self.nats_url.clone().map_or_else(embedded, Nats::Existing);
        let mut limits = Limits::default();
        limits.message_bytes = self.max_message_size.unwrap_or(limits.message_bytes);
        limits.depth = self.max_depth.map_or(limits.depth, usize::from);
        let mut runs = RunSettings::default();
        runs.keep_runs = self.keep_runs.unwrap_or(runs.keep_runs);
        runs.activities = self.max_activities.map_or(runs.activities, usize::from);
        Settings {
            http: self.http,
            nats,
            replicas: self.replicas.unwrap_or(1).into(),
            limits,
            runs,
            attachment_bytes: self.max_attachment_size,
            site: self.site.clone(),
            shape: Default::default(),
            security: self.access.security(&self.operator),
            sync_always: self.sync_always,
            prefix: self.operator.prefix.clone(),
            domain: self.operator.nats_domain.clone(),
        }
    }
}

/// Of a name's addresses, the one that every client can reach: IPv4 if there is one.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("write an address and a port, such as 127.0.0.1:8080")
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.trim().parse().ok().or_else(|| text.trim().parse::<IpAddr>().ok().map(IpNet::from));
    network.ok_or("write an address or a network, such as 10.1.0.0/16")
}

fn message_size(text: &str) -> Result<usize, String> {
    let (least, most) = (limits::MESSAGE_BYTES_LEAST, limits::MESSAGE_BYTES_MOST);
    let size = usize::try_from(units::parse_size(text)?).ok().filter(|size| (least..=most).contains(size));
    size.ok_or_else(|| format!("choose from {} to {}", units::size(least as u64), units::size(most as u64)))
}

fn attachment_size(text: &str) -> Result<usize, String> {
    let size = usize::try_from(units::parse_size(text)?).ok().filter(|&size| size <= limits::ATTACHMENT_BYTES_MOST);
    size.ok_or_else(|| format!("choose up to {}", units::size(limits::ATTACHMENT_BYTES_MOST as u64)))
}

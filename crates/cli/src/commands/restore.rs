use super::backup::{report, unless_stopped};
use super::serve::OperatorsNats;
use crate::{failure::Outcome, input, output::Output, units};
use soapbox_node::Nats;
use soapbox_node::backup::{self, Target};
use std::net::Ipv4Addr;
use std::path::PathBuf;

/// Put a backup into a data folder or a NATS server, while no node runs there
///
/// The whole file is checked before anything is changed.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What `soapbox backup` wrote
    file: PathBuf,
    /// The data folder to restore into
    #[arg(long, value_name = "DIR", default_value = "soapbox-data")]
    data_dir: PathBuf,
    /// Restore into this NATS server instead, or several with commas
    #[arg(long, value_name = "URL")]
    nats_url: Option<String>,
    /// How many copies a NATS cluster is to keep, however many there were [default: 1]
    #[arg(long, value_name = "N", requires = "nats_url", value_parser = clap::value_parser!(u8).range(1..=5))]
    replicas: Option<u8>,
    /// Remove all that the site has stored there first
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    operator: OperatorsNats,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let embedded = Nats::Embedded { listen: (Ipv4Addr::LOCALHOST, 0).into(), data_dir: self.data_dir };
        let target = Target {
            nats: self.nats_url.map_or(embedded, Nats::Existing),
            replicas: self.replicas.unwrap_or(1).into(),
            security: self.operator.security(),
            prefix: self.operator.prefix,
            domain: self.operator.nats_domain,
            replace: self.replace,
        };
        let restore = backup::restore(input::open(&self.file)?, target);
        let summary = unless_stopped(restore, "run `soapbox restore` again").await?;
        report(
            out,
            &summary,
            format!("Restored the site as it was at {}. Start its nodes.", units::time(summary.taken)),
        )
    }
}

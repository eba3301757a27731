use super::agency::Agency;
use crate::{connection::Connection, failure::Outcome, output::Output, signals};
use std::pin::pin;

/// Run the providers of examples/travel for a node of your own, and show what they book, until Ctrl-C
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub(super) async fn run(self, out: Output) -> Outcome {
        let mut stop = pin!(signals::stop_requested()?);
        let mut agency = Agency::open(&self.connection.client().await?).await?;
        let (services, url) = (agency.services(), &agency.url);
        out.result(&serde_json::json!({"services": services, "http": url}), |_| {
            out.line(format!("{} are registered, and take calls until Ctrl-C.", services.join(", ")))
        })?;
        loop {
            tokio::select! {
                biased;
                Some(news) = agency.news.recv() => out.line(news)?,
                () = &mut stop => return agency.close().await,
            }
        }
    }
}

use crate::failure::{Failure, Outcome};
use crate::{connection::Connection, input, limits, output::Output};
use soapbox_protocol::broker::{Publication, Receipt};
use soapbox_protocol::{Client, ErrorCode, MessageId, Name};
use std::path::{Path, PathBuf};

/// Publish messages to a topic, in order, stopping at the first that is refused
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The topic
    topic: Name,
    /// One message each: a SOAP envelope, a bare body element or JSON. - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The id of the one message. Sent again within two minutes, it is stored once
    #[arg(long)]
    id: Option<MessageId>,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        if self.id.is_some() && self.files.len() > 1 {
            return Err(Failure::usage("--id names one message, and all but the first would be taken for repeats"));
        }
        // A slip in the last name should not leave the job half done.
        self.files.iter().try_for_each(|file| input::check(file))?;
        let client = self.connection.client().await?;
        let mut receipts = Vec::new();
        for file in &self.files {
            let receipt = self.publish(&client, file).await.map_err(|failure| self.stopped(failure, receipts.len()))?;
            if !out.is_json() {
                receipt.warnings.iter().for_each(|warning| out.warn(format!("{}: {warning}", input::name(file))));
            }
            receipts.push(receipt);
        }
        out.result(&receipts, |receipts| {
            let rows = receipts.iter().zip(&self.files).map(|(receipt, file)| {
                let outcome = if receipt.duplicate { "duplicate" } else { "stored" };
                [receipt.sequence.to_string(), receipt.id.to_string(), outcome.to_owned(), input::name(file)]
            });
            out.table(["sequence", "id", "outcome", "file"], rows)
        })
    }

    async fn publish(&self, client: &Client, file: &Path) -> Outcome<Receipt> {
        let mut publication = Publication::new(input::read(file, limits::MESSAGE_BYTES_MOST)?);
        publication.id = self.id.clone();
        client.publish(&self.topic, publication).await.map_err(|error| match error.code {
            ErrorCode::InvalidMessage | ErrorCode::TooLarge => {
                Failure::new(error.code, format!("{}: {error}", input::name(file)))
            }
            _ => error.into(),
        })
    }

    /// Says where to take the job up again. That comes first, as a long error is cut short.
    fn stopped(&self, failure: Failure, stored: usize) -> Failure {
        match failure {
            Failure::Error(error) if self.files.len() > 1 => {
                Failure::new(error.code, format!("stopped with {stored} of {} files stored: {error}", self.files.len()))
            }
            other => other,
        }
    }
}

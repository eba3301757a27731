use crate::failure::{Failure, Outcome};
use crate::{connection::Connection, input, output::Output, signals, units};
use soapbox_node::backup::{self, Summary};
use soapbox_protocol::{Error, ErrorCode};
use std::path::PathBuf;

/// Copy all that a running site has stored into one file
///
/// The file holds secrets, so only its owner may read it.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Where to write. An earlier backup is replaced once the new one is whole
    file: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        if self.file == std::path::Path::new(input::STDIN) {
            return Err(Failure::usage("name a file: a backup cannot go to standard output"));
        }
        let client = self.connection.client().await?;
        let summary = unless_stopped(backup::back_up(&client, &self.file), "no backup was written").await?;
        let (size, file) = (units::size(summary.bytes), self.file.display());
        report(out, &summary, format!("Wrote {} streams to {file}, which has {size}.", summary.streams))
    }
}

/// Drops `work` at Ctrl-C, so that it leaves no temporary file and no server behind.
pub(super) async fn unless_stopped(
    work: impl Future<Output = Result<Summary, Error>>,
    sequel: &str,
) -> Outcome<Summary> {
    let stop = signals::stop_requested()?;
    tokio::select! {
        summary = work => Ok(summary?),
        () = stop => Err(Failure::new(ErrorCode::Unavailable, format!("interrupted: {sequel}"))),
    }
}

pub(super) fn report(out: Output, summary: &Summary, for_people: String) -> Outcome {
    let Summary { taken, prefix, streams, bytes, .. } = summary;
    let json = serde_json::json!({"taken": units::time(*taken), "prefix": prefix, "streams": streams, "bytes": bytes});
    out.result(&json, |_| out.line(for_people))
}

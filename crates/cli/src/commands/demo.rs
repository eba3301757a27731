mod agency;
mod cast;
mod discovery;
mod providers;
mod search;
mod tour;
mod travel;

use crate::{failure::Outcome, output::Output, signals};
use soapbox_node::{Node, Settings};
use std::path::Path;
use std::pin::pin;
use tour::Tour;

macro_rules! examples {
    ($($folder:literal: $($name:literal),*;)*) => {
        &[$($(($name, include_str!(concat!("../../../../examples/", $folder, "/", $name)))),*),*]
    };
}

/// Carried in the program, so that the demo works wherever that is installed.
const FILES: &[(&str, &str)] = examples! {
    "tsunami": "tsunami.wsdl", "tsunami.xsd", "warning.xml", "warning.json", "invalid.xml";
    "travel": "travel.toml", "trip.json", "must-fly.xml", "has-a-tent.json";
};

/// See Soapbox at work: a tsunami warning service and a travel agency, on free ports, with temporary data
#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    /// Exit after the tour, instead of staying up
    #[arg(long)]
    once: bool,
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(Debug, clap::Subcommand)]
enum Part {
    Providers(providers::Args),
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        if let Some(Part::Providers(providers)) = self.part {
            return providers.run(out).await;
        }
        let mut stop = pin!(signals::stop_requested()?);
        let folder = tempfile::Builder::new().prefix("soapbox-demo-").tempdir()?;
        FILES.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
        let mut node = tokio::select! {
            node = Node::start(Settings::on_free_ports(&folder.path().join("data"))) => node?,
            () = &mut stop => return Ok(()),
        };
        let urls = Urls { http: node.http_url(), nats: node.nats_url().to_owned() };
        let outcome = tokio::select! {
            outcome = self.show(out, &urls, folder.path()) => outcome,
            error = node.failed() => Err(error.into()),
            () = stop => Ok(()),
        };
        node.stop().await;
        outcome
    }

    async fn show(&self, out: Output, urls: &Urls, folder: &Path) -> Outcome {
        let mut tour = Tour::prepare(out, urls, folder).await?;
        let summary = tour.tell().await?;
        out.result(&summary, |_| if self.once { Ok(()) } else { invite(out, urls, folder) })?;
        if self.once { Ok(()) } else { tour.keep_listening().await }
    }
}

/// Where the demo's node listens.
struct Urls {
    http: String,
    nats: String,
}

fn invite(out: Output, Urls { http, nats }: &Urls, folder: &Path) -> Outcome {
    // As it was typed, since after `cargo run` there is no `soapbox` on the path.
    let soapbox = quoted(&std::env::args_os().next().unwrap_or_default().to_string_lossy());
    let file = |name| quoted(&folder.join(name).to_string_lossy());
    out.line("")?;
    out.line("The node stays up until Ctrl-C, and what its subscribers and providers get is shown here.")?;
    out.line("In another terminal, in this folder, try:")?;
    out.line("")?;
    let commands = [
        format!("export NATS_URL={nats}"),
        format!("{soapbox} publish tsunami {} --as buoy", file("warning.xml")),
        format!("{soapbox} publish tsunami {} --as buoy", file("invalid.xml")),
        format!("curl -u buoy: --data-binary @{} {http}/api/v1/topics/tsunami/messages", file("warning.json")),
        format!("curl '{http}/soap/tsunami?wsdl'"),
        format!("{soapbox} subscriber list tsunami"),
        format!("{soapbox} service find siren --at-least reach_km=3"),
        format!("{soapbox} service search warning"),
        format!("{soapbox} process plan travel --requirement {}", file("must-fly.xml")),
        format!("{soapbox} process run travel --input {} --requirement {}", file("trip.json"), file("must-fly.xml")),
        format!("{soapbox} tail tsunami"),
    ];
    commands.iter().try_for_each(|command| out.line(format!("  {command}")))?;
    out.line("")?;
    out.line(format!("Or see it all in the console: {http}/"))
}

/// `word` as a shell must be given it.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

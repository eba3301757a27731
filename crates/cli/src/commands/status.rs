use crate::{
    connection::Connection,
    failure::{Failure, Outcome},
    output::Output,
    units,
};
use soapbox_protocol::broker::{GetStatus, Status};
use soapbox_protocol::{ErrorCode, Name};
use std::collections::BTreeMap;

/// Show the live nodes, what each owns, and the health of NATS
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// List each stream, with its leader and its copies
    #[arg(long)]
    streams: bool,
    /// Exit with status 1 if there is a problem
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let status = self.connection.client().await?.insist(&GetStatus::new()).await?;
        if self.check && !status.problems.is_empty() {
            return Err(Failure::new(ErrorCode::Unavailable, status.problems.join("; ")));
        }
        out.result(&status, |status| self.print(status, out))
    }

    fn print(&self, status: &Status, out: Output) -> Outcome {
        let names = |names: &[Name]| Vec::from_iter(names.iter().map(Name::as_str)).join(", ");
        let nodes = status.nodes.iter().map(|node| {
            let nats = format!("{} ({})", short(&node.nats_server), node.nats_version);
            let [host, http, version] = [&node.host, &node.http, &node.version].map(String::clone);
            [host, http, version, nats, node.runs.to_string(), names(&node.groups), names(&node.topics)]
        });
        out.table(["node", "http", "version", "on nats", "runs", "links", "topics"], nodes)?;
        out.line("")?;
        if self.streams {
            let streams = status.streams.iter().map(|stream| {
                let leader = stream.leader.as_deref().map_or("none", short).to_owned();
                [
                    stream.name.clone(),
                    units::size(stream.bytes),
                    stream.replicas.to_string(),
                    leader,
                    stream.behind.join(", "),
                ]
            });
            out.table(["stream", "size", "copies", "leader", "behind"], streams)?;
        } else {
            let mut led = BTreeMap::<_, usize>::new();
            for leader in status.streams.iter().filter_map(|stream| stream.leader.as_deref()) {
                *led.entry(leader).or_default() += 1;
            }
            let led = Vec::from_iter(led.iter().map(|(server, count)| format!("{count} by {}", short(server))));
            let bytes = units::size(status.streams.iter().map(|stream| stream.bytes).sum());
            out.fields([("streams", format!("{}, with {bytes}", status.streams.len())), ("led", led.join(", "))])?;
        }
        out.line("")?;
        if status.problems.is_empty() {
            return out.line("All is well.");
        }
        status.problems.iter().try_for_each(|problem| out.line(format_args!("problem: {problem}")))
    }
}

/// A server that has been given no name goes by a key of 56 capitals and digits.
fn short(server: &str) -> &str {
    if server.len() == 56 && server.bytes().all(|byte| byte.is_ascii_alphanumeric()) { &server[..8] } else { server }
}

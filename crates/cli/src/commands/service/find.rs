use super::{address, assignments};
use crate::failure::{Failure, Outcome};
use crate::output::Output;
use soapbox_protocol::registry::{Find, Service};
use soapbox_protocol::{Client, ErrorCode, Name};
use std::collections::BTreeSet;

/// Find a task's services by their scores, best first
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The task
    task: Name,
    /// A feature that must have just this score, from 1 to 5; may be repeated
    #[arg(long = "score", value_name = "NAME=N")]
    scores: Vec<String>,
    /// A feature that must have this score or a better one; may be repeated
    #[arg(long, value_name = "NAME=N")]
    at_least: Vec<String>,
    /// The most services to give, up to 1000 [default: 25]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

impl Args {
    pub(super) async fn run(self, client: &Client, group: Option<Name>, out: Output) -> Outcome {
        let mut request = Find::new(self.task);
        request.scores = assignments(&self.scores, "--score NAME=N", score)?;
        request.at_least = assignments(&self.at_least, "--at-least NAME=N", score)?;
        (request.groups, request.limit) = (Vec::from_iter(group), self.limit);
        let found = client.call(&request).await?;
        let why_none = match found.nearest {
            Some(nearest) => format!("no service fits: {nearest}"),
            None => format!("no service performs the task {}", request.task),
        };
        if found.services.is_empty() && out.is_json() {
            out.remark(&why_none);
        }
        out.result(
            &found.services,
            |services| if services.is_empty() { out.line(why_none) } else { table(out, services) },
        )
    }
}

fn score(feature: &str, text: &str) -> Outcome<u8> {
    let refusal =
        |_| Failure::new(ErrorCode::BadRequest, format!("the score of {feature} must be from 1 to 5, not {text:?}"));
    text.trim().parse().map_err(refusal)
}

/// Services of one task, with a column for each feature.
pub(in crate::commands) fn table(out: Output, services: &[Service]) -> Outcome {
    let features = BTreeSet::from_iter(services.iter().flat_map(|service| service.scores.keys()));
    let headings = ["name", "total"].into_iter().chain(features.iter().map(|name| name.as_str())).chain(["endpoint"]);
    let name =
        |it: &Service| if it.site.is_some() { format!("{} ({})", it.name, it.group) } else { it.name.to_string() };
    let rows = services.iter().map(|service| {
        let cells = features.iter().map(|&feature| match (service.scores.get(feature), service.values.get(feature)) {
            (Some(score), Some(value)) => format!("{score} ({value})"),
            (score, _) => super::text(score),
        });
        let total: u32 = service.scores.values().copied().map(u32::from).sum();
        Vec::from_iter([name(service), total.to_string()].into_iter().chain(cells).chain([address(service)]))
    });
    out.columns(std::iter::once(Vec::from_iter(headings.map(str::to_uppercase))).chain(rows))
}

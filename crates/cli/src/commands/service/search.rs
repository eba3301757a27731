use crate::{failure::Outcome, output::Output};
use soapbox_protocol::index::{Hit, Match, Search};
use soapbox_protocol::{Client, Name};

/// Find the services that have all of some words, the most relevant first
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Case is ignored. A word that begins with service:, operation:, port:, binding:, message: or element: must stand
    /// in a name of that kind
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    /// The most services to show [default: 25]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

impl Args {
    pub(super) async fn run(self, client: &Client, group: Option<Name>, out: Output) -> Outcome {
        let mut request = Search::new(self.words);
        (request.limit, request.groups) = (self.limit, Vec::from_iter(group));
        out.result(&client.call(&request).await?.services, |hits| {
            if hits.is_empty() { out.line("No service has every one of those words.") } else { table(out, hits) }
        })
    }
}

pub(crate) fn table(out: Output, hits: &[Hit]) -> Outcome {
    let row = |Hit { service, relevance, matched, .. }: &Hit| {
        [service.name.to_string(), service.group.to_string(), format!("{relevance:.2}"), places(matched)]
    };
    out.table(["name", "group", "relevance", "matched"], hits.iter().map(row))
}

/// Each once, though several words stand in it.
fn places(matched: &[Match]) -> String {
    let mut places = Vec::new();
    for Match { word, place, name, .. } in matched {
        let place = name.as_ref().map_or_else(|| format!("{word} in {place}"), |name| format!("{place} {name}"));
        if !places.contains(&place) {
            places.push(place);
        }
    }
    places.join(", ")
}

//! Conflicts, side by side, and the command that ends one.

use crate::commands::service;
use crate::{failure::Outcome, output::Output};
use soapbox_protocol::Name;
use soapbox_protocol::registry::{Conflict, ConflictKind, Feature, Version};

#[derive(Debug, clap::Args)]
pub(in crate::commands) struct Resolution {
    /// Its name
    pub(in crate::commands) name: Name,
    /// The version to keep, or its site, from `soapbox group conflicts` [default: the one that counts now]
    #[arg(long, value_name = "VERSION")]
    pub(in crate::commands) keep: Option<String>,
}

impl Resolution {
    pub(in crate::commands) fn report(&self, kept: &Version, out: Output) -> Outcome {
        let what = if kept.removed { "removal" } else { "version" };
        out.result(kept, |_| out.line(format!("kept the {what} of {} from {}", self.name, kept.site)))
    }
}

pub(super) fn print(group: &Name, conflicts: &[Conflict], out: Output) -> Outcome {
    for (at, Conflict { kind, name, site, versions, .. }) in conflicts.iter().enumerate() {
        let name = super::user(name, site.as_ref());
        let command = match kind {
            ConflictKind::Right => format!("group grant {group} {name} RIGHT` or `group revoke"),
            _ => format!("{kind} resolve {name} --group {group} [--keep VERSION]"),
        };
        if at > 0 {
            out.line("")?;
        }
        out.line(format!("{kind} {name}: end it with `soapbox {command}`"))?;
        let facts = Vec::from_iter(versions.iter().map(facts));
        let rows = versions.iter().zip(&facts).enumerate().map(|(at, (version, own))| {
            let differs = |fact: &&String| !facts.iter().all(|other| other.contains(fact));
            let said = Vec::from_iter(own.iter().filter(differs).map(String::as_str)).join("; ");
            [format!("  {}", version.id), if at == 0 { "counts" } else { "lost" }.to_owned(), said]
        });
        out.columns(rows)?;
    }
    if conflicts.is_empty() { out.line(format!("{group} has no conflicts")) } else { Ok(()) }
}

/// What a version says, in parts that can be compared.
fn facts(version: &Version) -> Vec<String> {
    let of_service = version.service.iter().flat_map(service::facts);
    let of_service =
        of_service.filter(|(label, value)| !value.is_empty() && !["name", "group", "expires"].contains(label));
    let features = version.task.iter().flat_map(|task| &task.features);
    let feature =
        |Feature { name, thresholds: [a, b, c, d], better, .. }: &Feature| format!("{name}={a},{b},{c},{d}:{better}");
    let word = version.right.map(|right| right.to_string()).or(version.removed.then(|| "removed".to_owned()));
    of_service.map(|(label, value)| format!("{label} {value}")).chain(features.map(feature)).chain(word).collect()
}

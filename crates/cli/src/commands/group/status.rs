//! A group's status, with its tree drawn.

use crate::{failure::Outcome, output::Output};
use soapbox_protocol::Name;
use soapbox_protocol::registry::{GroupStatus, Subgroup};

pub(super) fn names(names: &[Name]) -> String {
    Vec::from_iter(names.iter().map(Name::as_str)).join(", ")
}

pub(super) fn print(status: &GroupStatus, out: Output) -> Outcome {
    let GroupStatus { name, dropped, conflicts, .. } = status;
    let is_alone = status.connected && status.sites.len() == 1 && !status.absent.is_empty();
    let counts =
        [(dropped.unopened, "that did not open"), (dropped.replayed, "replayed"), (dropped.unreadable, "unreadable")];
    let dropped = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
    out.fields([
        ("group", name.to_string()),
        ("link", format!("{} ({})", status.link, if status.connected { "connected" } else { "down" })),
        ("key", format!("number {}", status.key_generation)),
        ("trouble", status.trouble.clone().unwrap_or_default()),
        (
            "absent",
            names(&status.absent)
                + if is_alone { " (down, or on another key: see `soapbox group rekey --help`)" } else { "" },
        ),
        (
            "conflicts",
            if *conflicts > 0 { format!("{conflicts}: see `soapbox group conflicts {name}`") } else { String::new() },
        ),
        ("dropped", Vec::from_iter(dropped).join(", ")),
    ])?;
    let Some(root) = status.subgroups.first() else { return Ok(()) };
    let mut rows = Vec::new();
    draw(status, root, ["", ""], &mut rows);
    out.line("")?;
    out.table(["site", "role", "lag"], rows)
}

/// Adds a row for each site from `subgroup` down. `indents` go before its leader's row, and before all the others.
fn draw(status: &GroupStatus, subgroup: &Subgroup, indents: [&str; 2], rows: &mut Vec<[String; 3]>) {
    let row = |indent: &str, site: &Name, role: &str| {
        let lag = match status.lag.get(site).copied().unwrap_or_default() {
            0 => "in step".to_owned(),
            1 => "1 edit behind".to_owned(),
            edits => format!("{edits} edits behind"),
        };
        [format!("{indent}{site}{}", if *site == status.site { " (here)" } else { "" }), role.to_owned(), lag]
    };
    rows.push(row(indents[0], &subgroup.leader, "leader"));
    // Subgroups are listed from the root down, so those that come later are this one's children.
    let later = status.subgroups.iter().skip_while(|it| !std::ptr::eq(*it, subgroup)).skip(1);
    let children = later.filter(|it| subgroup.neighbours.contains(&it.leader)).map(|it| (&it.leader, Some(it)));
    let below = Vec::from_iter(subgroup.members.iter().skip(1).map(|site| (site, None)).chain(children));
    for (at, (site, child)) in below.iter().enumerate() {
        let [branch, stem] =
            if at + 1 < below.len() { ["├─ ", "│  "] } else { ["└─ ", "   "] }.map(|it| [indents[1], it].concat());
        match child {
            Some(child) => draw(status, child, [&branch, &stem], rows),
            None => rows.push(row(&branch, site, "member")),
        }
    }
}

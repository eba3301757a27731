use super::{describe, failed};
use crate::{failure::Outcome, output::Output};
use soapbox_bench::replication::{self, PAPER_SECONDS, PAPER_SITES, Report, Settings};

/// How long a change takes to reach every site of a group, in a balanced tree and in a chain
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Take fewer trials and faults, and catch up with 5,000 entries, not 50,000
    #[arg(long)]
    quick: bool,
    /// The sites in the group
    #[arg(long, value_name = "N", default_value_t = PAPER_SITES as u8, value_parser = clap::value_parser!(u8).range(2..=100))]
    sites: u8,
}

impl Args {
    pub(super) async fn run(self, out: Output) -> Outcome {
        let settings = Settings { quick: self.quick, sites: self.sites.into() };
        let report = replication::run(settings, &|part| out.remark(format_args!("measuring {part}"))).await;
        out.result(&report.map_err(failed)?, |report| print(report, out))
    }
}

fn print(report: &Report, out: Output) -> Outcome {
    let figure = |name: &str| report.figures.get(name).copied().unwrap_or(f64::NAN);
    let (sites, [balanced, unbalanced]) = (figure("sites"), PAPER_SECONDS);
    let row = |label: String, name, paper: String| {
        [label, format!("{:.1} ms", figure(name)), format!("{:.1}", figure(name) / figure("one_hop_ms")), paper]
    };
    let rows = [
        row("2 sites".to_owned(), "one_hop_ms", String::new()),
        row(format!("{sites}, balanced"), "balanced_ms", format!("{balanced} s")),
        row(format!("{sites}, in a chain"), "chain_ms", format!("{unbalanced} s")),
    ];
    out.table(["a change reaches all of", "in", "× one hop", &format!("the paper's {PAPER_SITES}")], rows)?;
    out.line("The paper's sites look for changes every 30 s, and its unbalanced tree is shorter than a chain.")?;
    out.line("")?;
    let [entries, fewer, more, growth] =
        ["catch_up_entries", "catch_up_ms", "catch_up_tenfold_ms", "catch_up_growth"].map(figure);
    let [edits, conflicts, diverged] = ["edits", "conflicts", "diverged"].map(figure);
    out.fields([
        (
            "A new site has",
            format!("{entries} entries in {fewer:.0} ms, and ten times as many in {more:.0} ms ({growth:.1}×)"),
        ),
        ("Under faults", format!("{edits} edits left {conflicts} conflicts, and {diverged} sites that differ")),
    ])?;
    describe(&report.machine, out)
}

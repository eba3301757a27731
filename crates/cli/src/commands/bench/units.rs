use super::{describe, failed};
use crate::{failure::Outcome, output::Output};
use soapbox_bench::units::{self, COUNTERS, Report, Row};

/// The registry's storage unit, against its paper's tables and against a DashMap
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Take fewer rounds, and start a node on 10,000 services, not 100,000
    #[arg(long)]
    quick: bool,
}

impl Args {
    pub(super) async fn run(self, out: Output) -> Outcome {
        let report = units::run(self.quick, &|part| out.remark(format_args!("measuring {part}"))).await;
        out.result(&report.map_err(failed)?, |report| print(report, out))
    }
}

fn print(report: &Report, out: Output) -> Outcome {
    let figure = |name: &str| report.figures.get(name).copied().unwrap_or(f64::NAN);
    paper_table("Table 2, a key's smallest counter", &report.counters, figure("counter_error"), out)?;
    paper_table("Table 3, the list that its lookup searches", &report.lists, figure("list_error"), out)?;
    let measures = [
        ("ns to find a key", "lookup_ns"),
        ("ns to miss one", "miss_ns"),
        ("ns to insert", "insert_ns"),
        ("ns to remove", "remove_ns"),
        ("µs of the longest insert", "longest_insert_us"),
        ("bytes for each key", "bytes_per_key"),
    ];
    let rows = measures.map(|(label, name)| {
        [label.to_owned(), format!("{:.0}", figure(name)), format!("{:.0}", figure(&format!("dashmap_{name}")))]
    });
    out.table(["a million keys", "unit", "dashmap"], rows)?;
    out.line("")?;
    let [fewer, more, growth] = ["find_100000_us", "find_1000000_us", "find_time_growth"].map(figure);
    let [empty, full, services] = ["start_empty_ms", "start_ms", "start_services"].map(figure);
    out.fields([
        ("Lookup time over DashMap's", format!("{:.2}", figure("lookup_time_vs_dashmap"))),
        ("Comparisons for each hit", format!("{:.4}", figure("comparisons"))),
        ("False positives", format!("{:.2}%", 100. * figure("false_positives"))),
        ("The best ten", format!("{fewer:.0} µs among 100,000 services, {more:.0} µs among a million ({growth:.2}×)")),
        ("A node starts in", format!("{full:.0} ms with {services} services, {empty:.0} ms with none")),
    ])?;
    describe(&report.machine, out)
}

fn paper_table(title: &str, rows: &[Row], error: f64, out: Output) -> Outcome {
    out.line(format_args!("{title}: ours (the paper's). They differ by {:.1}% at most.", 100. * error))?;
    let line = |first: [String; 2], cells: Vec<String>| [first.to_vec(), cells].concat();
    let headings = line(["SERVICES", "HASHES"].map(String::from), COUNTERS.map(|it| format!("{it} COUNTERS")).into());
    let rows = rows.iter().map(|row| {
        let cells = row.ours.iter().zip(row.paper).map(|(ours, paper)| format!("{ours:.0} ({paper})"));
        line([row.services.to_string(), row.hashes.to_string()], cells.collect())
    });
    out.columns(std::iter::once(headings).chain(rows))?;
    out.line("")
}

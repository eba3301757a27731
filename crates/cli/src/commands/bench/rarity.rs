use super::{describe, failed};
use crate::{failure::Outcome, output::Output, wsdl_folder};
use soapbox_bench::rarity::{self, Measured, Report, Row, Settings};
use soapbox_contract::{Limits, Words};
use std::path::{Path, PathBuf};

/// The search index on 400 peers: recall and messages of the paper's four settings, and of ours
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Take under two minutes: fewer generated descriptions, half the queries, and failures for our setting alone
    #[arg(long)]
    quick: bool,
    /// A folder of WSDLs to index, in place of a generated corpus
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// The number of peers
    #[arg(long, value_name = "N", default_value_t = 400, value_parser = clap::value_parser!(u16).range(2..=2_000))]
    peers: u16,
    /// The size of the generated corpus [default: 6000, or 3000 with --quick]
    #[arg(long, value_name = "N", conflicts_with = "corpus", value_parser = clap::value_parser!(u16).range(10..))]
    descriptions: Option<u16>,
}

impl Args {
    pub(super) async fn run(self, out: Output) -> Outcome {
        let settings = Settings {
            quick: self.quick,
            peers: self.peers.into(),
            corpus: self.corpus.map(|folder| read(&folder, out)).transpose()?,
            descriptions: self.descriptions.map(usize::from),
        };
        let report = rarity::run(settings, &|run| out.remark(format_args!("measuring {run}"))).await.map_err(failed)?;
        out.result(&report, |report| print(report, out))
    }
}

fn read(folder: &Path, out: Output) -> Outcome<Vec<Words>> {
    let files = wsdl_folder::files(folder)?;
    let words = files.iter().filter_map(|file| wsdl_folder::bundle(file).ok()?.words(Limits::default()).ok());
    let words: Vec<_> = words.collect();
    if words.len() < files.len() {
        out.warn(format_args!("{} of {} files are no WSDLs, and are left out", files.len() - words.len(), files.len()));
    }
    Ok(words)
}

fn print(report: &Report, out: Output) -> Outcome {
    let Report { peers, silent, queries, corpus, rows, .. } = report;
    out.line(format_args!(
        "{peers} peers, {queries} queries and {} descriptions, with {:.0} terms each and {} in all. In a run with \
         failures, as the paper's was, {silent} peers fall silent.",
        corpus.descriptions, corpus.terms_per_description, corpus.terms
    ))?;
    out.line("")?;
    let cells = |recall: f64, messages: f64| [format!("{:.1}%", recall * 100.), format!("{messages:.1}")];
    let ours = |run: &Measured| cells(run.recall, run.messages_per_description);
    let compare = |Row { setting, whole, with_failures, paper, .. }: &Row| {
        let paper = paper.map(|paper| cells(paper.recall, paper.messages_per_description));
        let [[a, b], [c, d], [e, f]] =
            [Some(ours(whole)), with_failures.as_ref().map(ours), paper].map(Option::unwrap_or_default);
        [(*setting).to_owned(), a, c, e, b, d, f]
    };
    let headings = ["setting", "recall", "with failures", "paper", "messages a description", "with failures", "paper"];
    out.table(headings, rows.iter().map(compare))?;
    out.line("")?;
    let load = |Row { setting, whole, .. }: &Row| {
        let [mean, deviation, most] =
            [whole.load_mean, whole.load_deviation, whole.load_most].map(|n| format!("{n:.0}"));
        let (query, median) = (format!("{:.1}", whole.messages_per_query), whole.median_messages_per_query.to_string());
        [(*setting).to_owned(), query, median, mean, deviation, most]
    };
    out.table(
        ["setting", "messages a query", "median", "messages a peer", "standard deviation", "most"],
        rows.iter().map(load),
    )?;
    out.line("")?;
    out.line(format_args!("Hits that lacked a word: {}.", report.figures["wrong_hits"]))?;
    describe(&report.machine, out)
}

use super::{describe, failed};
use crate::{failure::Outcome, output::Output, wsdl_folder};
use soapbox_bench::rarity::{self, Report, Row, Settings};
use soapbox_contract::{Limits, Words};
use std::path::{Path, PathBuf};

/// The search index on 400 peers: recall and messages of the paper's four settings, and of ours
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Take under two minutes: fewer generated descriptions, and half the queries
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
        "{peers} peers, {queries} queries and {} descriptions, with {:.0} terms each and {} in all. In a second run of \
         each setting, {silent} peers fall silent.",
        corpus.descriptions, corpus.terms_per_description, corpus.terms
    ))?;
    out.line("")?;
    let percent = |share: f64| format!("{:.1}%", share * 100.);
    let recall = |row: &Row| {
        [
            row.setting.to_owned(),
            percent(row.whole.recall),
            percent(row.with_failures.recall),
            row.paper.map(|paper| percent(paper.recall)).unwrap_or_default(),
            format!("{:.1}", row.whole.messages_per_description),
            row.paper.map(|paper| format!("{:.1}", paper.messages_per_description)).unwrap_or_default(),
            format!("{:.1}", row.whole.messages_per_query),
            row.whole.median_messages_per_query.to_string(),
        ]
    };
    let headings =
        ["setting", "recall", "with failures", "paper", "messages a description", "paper", "a query", "median"];
    out.table(headings, rows.iter().map(recall))?;
    out.line("")?;
    let load = |Row { setting, whole, .. }: &Row| {
        let [mean, deviation, most] =
            [whole.load_mean, whole.load_deviation, whole.load_most].map(|n| format!("{n:.0}"));
        [(*setting).to_owned(), mean, deviation, most]
    };
    out.table(["setting", "messages a peer", "standard deviation", "most"], rows.iter().map(load))?;
    out.line("")?;
    out.line(format_args!("Hits that lacked a word: {}.", report.figures["wrong_hits"]))?;
    describe(&report.machine, out)
}

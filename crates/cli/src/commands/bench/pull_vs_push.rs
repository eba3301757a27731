use super::{describe, failed};
use crate::contract_args::ContractOptions;
use crate::failure::{Failure, Outcome};
use crate::{input, limits, output::Output, units};
use clap::builder::RangedU64ValueParser;
use soapbox_bench::pull_vs_push::{self, Feed, Report, Scenario, Settings, Table, Transport};
use soapbox_contract::{Contract, Limits};
use soapbox_protocol::ErrorCode;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

const OWN_CASE: &str = "Your own case";
const FILES: &str = "Files to write";

/// Polling, pull, push and hybrid, over NATS and over SOAP
///
/// With no counts it runs three scenarios: 10-100 subscribers, 4-40 KiB, and 1-10 publishers. With counts of your own,
/// each list of several values is a scenario, in which the other two stay at their first value.
#[derive(Debug, clap::Args)]
#[command(mut_args(with_contract))]
pub(super) struct Args {
    /// Take 10 repetitions, and about a minute
    #[arg(long, conflicts_with = "repetitions")]
    quick: bool,
    /// The timed rounds of each arm at each step
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = count())]
    repetitions: usize,
    /// Measure over this one only
    #[arg(long, value_parser = ["nats", "soap"], ignore_case = true)]
    transport: Option<String>,

    /// Numbers of subscribers, with commas [default: 20]
    #[arg(long, value_name = "N,..", value_delimiter = ',', value_parser = count(), help_heading = OWN_CASE)]
    subscribers: Vec<usize>,
    /// Sizes of message, such as 500,4KiB,1MB [default: 1KiB]
    #[arg(long, value_name = "SIZE,..", value_delimiter = ',', value_parser = size, help_heading = OWN_CASE)]
    sizes: Vec<usize>,
    /// Numbers of publishers, of which every second also subscribes [default: 1]
    #[arg(long, value_name = "N,..", value_delimiter = ',', value_parser = count(), help_heading = OWN_CASE)]
    publishers: Vec<usize>,
    /// The one-way delay of each link to a provider or a subscriber
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = units::parse_duration, help_heading = OWN_CASE)]
    link_delay: Duration,
    /// What each request costs a thin provider, which takes one at a time
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = units::parse_duration, help_heading = OWN_CASE)]
    provider_time: Duration,
    /// How often a subscriber polls
    #[arg(long, value_name = "DURATION", default_value = "10ms", value_parser = units::parse_duration, help_heading = OWN_CASE)]
    poll_interval: Duration,
    /// How often there is a new message, which decides how many polls are wasted [default: two polling intervals]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration, help_heading = OWN_CASE)]
    message_interval: Option<Duration>,
    /// The size above which hybrid fetches
    #[arg(long, value_name = "SIZE", default_value = "16KiB", value_parser = size, help_heading = OWN_CASE)]
    pull_above: usize,
    /// Use this NATS server, and leave it as it was. It needs JetStream, and no Soapbox in the same account
    #[arg(long, value_name = "URL", help_heading = OWN_CASE)]
    nats_url: Option<String>,
    /// Your contract: a file or a URL
    #[arg(long, value_name = "FILE", conflicts_with = "sizes", help_heading = OWN_CASE)]
    wsdl: Option<String>,
    /// Your message: an envelope, a bare body or JSON [default: a sample made from the contract]
    #[arg(long, value_name = "FILE", requires = "wsdl", help_heading = OWN_CASE)]
    message: Option<PathBuf>,
    #[command(flatten)]
    contract: ContractOptions,

    /// One page with the charts and all the numbers
    #[arg(long, value_name = "FILE", help_heading = FILES)]
    html: Option<PathBuf>,
    /// A row for each arm at each step
    #[arg(long, value_name = "FILE", help_heading = FILES)]
    csv: Option<PathBuf>,
    /// A folder for the charts, as pull-vs-push-SCENARIO.svg
    #[arg(long, value_name = "DIR", help_heading = FILES)]
    charts: Option<PathBuf>,
}

/// The options that say how to read a contract mean nothing without one.
fn with_contract(option: clap::Arg) -> clap::Arg {
    let is_about_contract = ["operation", "element", "locations", "fetch_imports"].contains(&option.get_id().as_str());
    if is_about_contract { option.requires("wsdl").help_heading(OWN_CASE) } else { option }
}

fn count() -> RangedU64ValueParser<usize> {
    (1..=1_000_000).into()
}

fn size(text: &str) -> Result<usize, &'static str> {
    units::parse_size(text).map(|bytes| bytes.try_into().unwrap_or(usize::MAX))
}

/// What is written to a file.
enum Content<'a> {
    Page,
    Rows,
    Chart(&'a Scenario),
}

impl Args {
    pub(super) async fn run(self, out: Output, stop: impl Future<Output = ()>) -> Outcome {
        let mut feed = self.feed()?;
        let settings = self.settings(&feed);
        settings.check(feed.own_bytes().is_some()).map_err(Failure::usage)?;
        let files = self.files(&settings)?;
        let progress = |step: &str| out.remark(format_args!("measuring {step}"));
        let report = pull_vs_push::run(&settings, &mut feed, &progress, stop).await.map_err(failed)?;
        // The files first: printing ends early when a pipe's reader has had enough.
        for (path, content) in &files {
            let bytes = match content {
                Content::Page => report.page().map(String::into_bytes),
                Content::Rows => report.csv(),
                Content::Chart(scenario) => report.chart(scenario).map(String::into_bytes),
            };
            fs::write(path, bytes.map_err(failed)?).map_err(|cause| unwritable(path, &cause))?;
            out.remark(format_args!("wrote {}", path.display()));
        }
        out.result(&report, |report| print(report, out))?;
        if report.measurements.iter().any(|it| it.lost > 0) { Err(Failure::Reported) } else { Ok(()) }
    }

    fn feed(&self) -> Outcome<Feed> {
        let Some(wsdl) = &self.wsdl else { return Feed::vehicles().map_err(failed) };
        let bundle = self.contract.bundle(wsdl)?;
        let contract = Contract::read(bundle.clone(), Limits::default())?;
        let interface = contract.interface(self.contract.operation.as_deref())?;
        let mut schema = interface.compile()?;
        let (name, text) = match &self.message {
            Some(file) => (input::name(file), input::read_text(file, limits::MESSAGE_BYTES_MOST)?),
            None => ("the contract's sample".to_owned(), schema.sample()?),
        };
        let checked = schema.check(&text, &[]).and_then(|checked| match checked.problems.is_empty() {
            true => Ok(checked.message.body),
            false => Err(checked.problems.into()),
        });
        let body = checked.map_err(|cause| Failure::new(ErrorCode::InvalidMessage, format!("{name}: {cause}")))?;
        // A report is passed around, and a whole path or a URL's query may be private.
        let file = wsdl.split('?').next().and_then(|path| Path::new(path).file_name()).unwrap_or_default();
        Ok(Feed::own(file.display().to_string(), bundle, interface, body))
    }

    fn settings(&self, feed: &Feed) -> Settings {
        let is_wanted =
            |it: &Transport| self.transport.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(it.name()));
        Settings {
            scenarios: Scenario::plan(&self.subscribers, &self.sizes, &self.publishers, feed.own_bytes()),
            transports: [Transport::Nats, Transport::Soap].into_iter().filter(is_wanted).collect(),
            warm_ups: 3,
            repetitions: if self.quick { 10 } else { self.repetitions },
            link_delay: self.link_delay,
            provider_time: self.provider_time,
            poll_interval: self.poll_interval,
            message_interval: self.message_interval.unwrap_or(self.poll_interval.saturating_mul(2)),
            pull_above: self.pull_above,
            nats_url: self.nats_url.clone(),
        }
    }

    /// Tried before the run, so that a wrong path costs no minutes. What they hold now stays until the run has ended.
    fn files<'a>(&self, settings: &'a Settings) -> Outcome<Vec<(PathBuf, Content<'a>)>> {
        if self.html.is_some() && self.html == self.csv {
            return Err(Failure::usage("--html and --csv name the same file"));
        }
        let named = [(&self.html, Content::Page), (&self.csv, Content::Rows)];
        let mut files: Vec<_> =
            named.into_iter().filter_map(|(path, content)| Some((path.clone()?, content))).collect();
        if let Some(folder) = &self.charts {
            fs::create_dir_all(folder).map_err(|cause| unwritable(folder, &cause))?;
            let path = |scenario: &Scenario| folder.join(format!("pull-vs-push-{}.svg", scenario.factor().name()));
            files.extend(settings.scenarios.iter().map(|scenario| (path(scenario), Content::Chart(scenario))));
        }
        for (path, _) in &files {
            let tried = match path.symlink_metadata() {
                Ok(_) => File::options().append(true).open(path).map(drop),
                Err(_) => File::create_new(path).and_then(|_| fs::remove_file(path)),
            };
            tried.map_err(|cause| unwritable(path, &cause))?;
        }
        Ok(files)
    }
}

fn unwritable(path: &Path, cause: &std::io::Error) -> Failure {
    Failure::new(ErrorCode::BadRequest, format!("cannot write {}: {cause}", path.display()))
}

fn print(report: &Report, out: Output) -> Outcome {
    let Settings { scenarios, transports, .. } = &report.settings;
    let times = scenarios.iter().flat_map(|scenario| transports.iter().map(|it| report.times(scenario, *it)));
    for Table { title, headings, rows, .. } in times.chain(report.costs()) {
        out.line(title)?;
        out.columns(std::iter::once(headings.iter().map(|it| it.to_uppercase()).collect()).chain(rows))?;
        out.line("")?;
    }
    report.findings().iter().try_for_each(|finding| out.line(finding))?;
    out.line("")?;
    out.line(report.conditions())?;
    describe(&report.machine, out)
}

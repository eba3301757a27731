//! The report in sentences and tables, for the terminal and for the page.

use super::{Architecture, Factor, Measurement, Report, Scenario, Transport, settings::size};

const WORK: [&str; 3] = ["provider calls", "bytes sent", "wasted polls"];

/// Rows under their headings.
#[derive(Debug)]
#[non_exhaustive]
pub struct Table {
    /// What it shows.
    pub title: String,
    /// The first `labels` columns say which row it is, and the rest are numbers.
    pub labels: usize,
    /// One for each column.
    pub headings: Vec<&'static str>,
    /// The cells.
    pub rows: Vec<Vec<String>>,
}

/// With three figures, or as many as its whole part has.
pub(super) fn number(value: f64) -> String {
    let decimals = [100., 10.].iter().filter(|bound| value < **bound).count();
    format!("{value:.decimals$}")
}

fn count(value: f64) -> String {
    if value < 100. { format!("{value:.1}").trim_end_matches(".0").to_owned() } else { format!("{value:.0}") }
}

impl Report {
    /// How pull and polling fared against push, over each transport, and whether anything was lost.
    pub fn findings(&self) -> Vec<String> {
        let rivals =
            self.settings.transports.iter().flat_map(|it| [(*it, Architecture::Pull), (*it, Architecture::Polling)]);
        let mut findings: Vec<_> = rivals.map(|(transport, rival)| self.verdict(transport, rival)).collect();
        findings.push(match self.measurements.iter().map(|it| it.lost).sum() {
            0 => "Every subscriber got every message, byte for byte.".to_owned(),
            lost => format!("{lost} deliveries were missing, damaged or went to the wrong subscriber."),
        });
        findings
    }

    /// By the medians.
    fn verdict(&self, transport: Transport, rival: Architecture) -> String {
        let (mut ratios, mut wins) = (Vec::new(), Vec::new());
        for Scenario { factor, .. } in &self.settings.scenarios {
            let [theirs, pushed] = [rival, Architecture::Push].map(|it| self.series(*factor, transport, it));
            let steps = theirs.iter().zip(pushed).map(|(it, push)| (factor.label(it.load()), it.p50_ms / push.p50_ms));
            let won: Vec<_> = steps.clone().filter(|(_, ratio)| *ratio < 1.).map(|(step, _)| step).collect();
            ratios.extend(steps.map(|(_, ratio)| ratio));
            match (factor, won.join(", ").as_str()) {
                (_, "") => {}
                (Factor::Size, sizes) => wins.push(sizes.to_owned()),
                (_, "1") => wins.push(format!("1 {}", factor.name().trim_end_matches('s'))),
                (_, counts) => wins.push(format!("{counts} {}", factor.name())),
            }
        }
        ratios.sort_by(f64::total_cmp);
        let [least, most] = [ratios[0], ratios[ratios.len() - 1]].map(number);
        let range = if least == most { least } else { format!("{least} to {most}") };
        let wins =
            if wins.is_empty() { String::new() } else { format!(" It was the faster at {}.", wins.join(", and at ")) };
        format!("Over {}, {} took {range} times as long as push.{wins}", transport.name(), rival.name())
    }

    /// How it was run.
    pub fn conditions(&self) -> String {
        let it = &self.settings;
        let mut text = format!(
            "The operation {} of {}; {} repetitions after {} to warm up. A poll every {:?}, for a message every {:?}. Hybrid fetches \
             above {}.",
            self.operation,
            self.contract,
            it.repetitions,
            it.warm_ups,
            it.poll_interval,
            it.message_interval,
            size(it.pull_above)
        );
        if it.is_slowed() {
            text +=
                &format!(" Each link adds {:?}, and each call takes a provider {:?}.", it.link_delay, it.provider_time);
        }
        text
    }

    /// Every arm's times at each load of `scenario`.
    pub fn times(&self, scenario: &Scenario, transport: Transport) -> Table {
        let own = self.measurements.iter().filter(|it| (it.scenario, it.transport) == (scenario.factor, transport));
        let row = |it: &Measurement| {
            let is_first = it.architecture == Architecture::ALL[0];
            let step = if is_first { scenario.factor.label(it.load()) } else { String::new() };
            let times = [it.mean_ms, it.sd_ms, it.p50_ms, it.p99_ms].map(number);
            let model = it.model_ms.map(number).unwrap_or_default();
            [step, it.architecture.name().to_owned()].into_iter().chain(times).chain([model]).chain(work(it)).collect()
        };
        let headings = [scenario.factor.name(), "arm", "mean ms", "± sd", "p50 ms", "p99 ms", "model ms"];
        Table {
            title: format!("{}, over {}", scenario.title(), transport.name()),
            labels: 2,
            headings: headings.into_iter().chain(WORK).collect(),
            rows: own.map(row).collect(),
        }
    }

    /// What a provider does for each message, at the most subscribers.
    pub fn provider_work(&self) -> Table {
        let heaviest = self.measurements.iter().max_by_key(|it| (it.subscribers, it.bytes));
        let step = heaviest.map(|it| (it.scenario, it.load()));
        let own = self.measurements.iter().filter(|it| Some((it.scenario, it.load())) == step);
        let row = |it: &Measurement| {
            let transport = if it.architecture == Architecture::ALL[0] { it.transport.name() } else { "" };
            [transport, it.architecture.name()].map(str::to_owned).into_iter().chain(work(it)).collect()
        };
        Table {
            title: format!(
                "The provider's work for each message, at {}",
                step.map(|it| it.1.to_string()).unwrap_or_default()
            ),
            labels: 2,
            headings: ["over", "arm"].into_iter().chain(WORK).collect(),
            rows: own.map(row).collect(),
        }
    }

    /// The fitted costs, if the run had enough loads to fit them.
    pub fn costs(&self) -> Option<Table> {
        let rows = self.models.iter().map(|it| {
            let costs = [it.fixed_ms, it.per_message_ms, it.per_delivery_ms, it.per_kib_ms].map(|ms| number(ms * 1e3));
            let errors = [it.error, it.error_without_fixed].map(|error| format!("{:.1}%", error * 100.));
            [it.transport.name(), it.architecture.name()]
                .map(str::to_owned)
                .into_iter()
                .chain(costs)
                .chain(errors)
                .collect()
        });
        (!self.models.is_empty()).then(|| Table {
            title: "Costs fitted to the medians, in microseconds".to_owned(),
            labels: 2,
            headings: vec![
                "over",
                "arm",
                "fixed",
                "a message",
                "a delivery",
                "a KiB delivered",
                "median error",
                "error if none fixed",
            ],
            rows: rows.collect(),
        })
    }
}

fn work(it: &Measurement) -> [String; 3] {
    let wasted = if it.architecture == Architecture::Polling { count(it.wasted_polls) } else { String::new() };
    [count(it.provider_calls), count(it.provider_bytes), wasted]
}

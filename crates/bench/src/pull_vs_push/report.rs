//! All that was measured, for programs.

use super::{Architecture, Factor, Feed, Load, Model, Settings, Transport};
use crate::Machine;
use anyhow::Result;
use serde::Serialize;
use std::{collections::BTreeMap, time::Duration};

/// One arm at one load. Times are of whole rounds; a provider's work is for each message.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// The scenario, by what it varies.
    pub scenario: Factor,
    /// The transport.
    pub transport: Transport,
    /// The architecture.
    pub architecture: Architecture,
    /// As in [`Load`].
    pub subscribers: usize,
    /// As in [`Load`].
    pub bytes: usize,
    /// As in [`Load`].
    pub publishers: usize,
    /// The mean.
    pub mean_ms: f64,
    /// The sample's standard deviation.
    pub sd_ms: f64,
    /// The first quartile. Percentiles are by nearest rank.
    pub p25_ms: f64,
    /// The median.
    pub p50_ms: f64,
    /// The third quartile.
    pub p75_ms: f64,
    /// With fewer than 100 repetitions, this is the slowest.
    pub p99_ms: f64,
    /// What the fitted model gives for the median.
    pub model_ms: Option<f64>,
    /// The requests that the provider made or answered.
    pub provider_calls: f64,
    /// The bytes of the bodies that it sent.
    pub provider_bytes: f64,
    /// The polls for which it had nothing.
    pub wasted_polls: f64,
    /// The deliveries, in all rounds, that were missing, damaged or went to the wrong subscriber.
    pub lost: u64,
}

impl Measurement {
    /// With no counts yet. There must be a time.
    pub(super) fn of_times(
        scenario: Factor,
        transport: Transport,
        architecture: Architecture,
        Load { subscribers, bytes, publishers }: Load,
        times: &[Duration],
    ) -> Self {
        let mut times: Vec<_> = times.iter().map(|time| time.as_nanos() as f64 / 1e6).collect();
        let mean_ms = times.iter().sum::<f64>() / times.len() as f64;
        let squares: f64 = times.iter().map(|time| (time - mean_ms).powi(2)).sum();
        let [p25_ms, p50_ms, p75_ms, p99_ms] = [25, 50, 75, 99].map(|rank| percentile(&mut times, rank));
        Self {
            scenario,
            transport,
            architecture,
            subscribers,
            bytes,
            publishers,
            mean_ms,
            sd_ms: (squares / (times.len() - 1).max(1) as f64).sqrt(),
            p25_ms,
            p50_ms,
            p75_ms,
            p99_ms,
            model_ms: None,
            provider_calls: 0.,
            provider_bytes: 0.,
            wasted_polls: 0.,
            lost: 0,
        }
    }

    /// Its load.
    pub fn load(&self) -> Load {
        Load { subscribers: self.subscribers, bytes: self.bytes, publishers: self.publishers }
    }
}

/// By nearest rank, of at least one value.
pub(super) fn percentile(values: &mut [f64], rank: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * rank).div_ceil(100) - 1]
}

/// A whole run.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The headline numbers, by name.
    pub figures: BTreeMap<&'static str, f64>,
    /// The contract, as the user named it.
    pub contract: String,
    /// Its operation.
    pub operation: String,
    /// How it was run.
    pub settings: Settings,
    /// By scenario, load, transport and architecture.
    pub measurements: Vec<Measurement>,
    /// None if the run had too few loads.
    pub models: Vec<Model>,
    /// Where.
    pub machine: Machine,
}

impl Report {
    pub(super) fn new(settings: &Settings, feed: &Feed, mut measurements: Vec<Measurement>, machine: Machine) -> Self {
        let arms = settings.transports.iter().flat_map(|it| [(*it, Architecture::Pull), (*it, Architecture::Push)]);
        let models: Vec<_> = arms.filter_map(|(over, by)| Model::fit(over, by, &measurements)).collect();
        for it in &mut measurements {
            let model =
                models.iter().find(|model| (model.transport, model.architecture) == (it.transport, it.architecture));
            it.model_ms = model.map(|model| model.predict(it.load()));
        }
        let (contract, operation) = (feed.name.clone(), feed.interface.name().to_owned());
        Self {
            figures: figures(&measurements),
            contract,
            operation,
            settings: settings.clone(),
            measurements,
            models,
            machine,
        }
    }

    /// One arm's measurements in one scenario, from the lightest load.
    pub fn series(&self, scenario: Factor, transport: Transport, architecture: Architecture) -> Vec<&Measurement> {
        let wanted = (scenario, transport, architecture);
        self.measurements.iter().filter(|it| (it.scenario, it.transport, it.architecture) == wanted).collect()
    }

    /// A row for each measurement.
    pub fn csv(&self) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Subject {
            contract: String,
            operation: String,
        }

        let subject = Subject { contract: cell(&self.contract), operation: cell(&self.operation) };
        let mut writer = csv::Writer::from_writer(Vec::new());
        for measurement in &self.measurements {
            writer.serialize((measurement, &subject))?;
        }
        Ok(writer.into_inner()?)
    }
}

fn figures(all: &[Measurement]) -> BTreeMap<&'static str, f64> {
    let most = all.iter().map(|it| it.subscribers).max();
    let calls = |architecture| {
        let at_most = all.iter().filter(move |it| it.architecture == architecture && Some(it.subscribers) == most);
        at_most.map(|it| it.provider_calls)
    };
    let mut errors: Vec<_> = all.iter().filter_map(|it| Some((it.model_ms? / it.p50_ms - 1.).abs())).collect();
    let figures = [
        ("points", Some((all.len() / Architecture::ALL.len()) as f64)),
        ("model_error", (!errors.is_empty()).then(|| percentile(&mut errors, 50))),
        // At the most subscribers, each over the transport that is the worse for push.
        ("provider_calls_push", calls(Architecture::Push).reduce(f64::max)),
        ("provider_calls_pull", calls(Architecture::Pull).reduce(f64::min)),
        ("lost", Some(all.iter().map(|it| it.lost as f64).sum())),
    ];
    figures.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// `text` such that a spreadsheet shows it, and does not take it for a formula.
fn cell(text: &str) -> String {
    let is_formula = text.starts_with(char::is_control) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_summed_up_by_nearest_rank() {
        let times: Vec<_> = (1..=20).rev().map(Duration::from_millis).collect();
        let load = Load { subscribers: 1, bytes: 1, publishers: 1 };
        let it = Measurement::of_times(Factor::Size, Transport::Nats, Architecture::Push, load, &times);
        assert_eq!([it.mean_ms, it.p25_ms, it.p50_ms, it.p75_ms, it.p99_ms], [10.5, 5., 10., 15., 20.]);
        assert_eq!(it.sd_ms, 35f64.sqrt());
    }

    #[test]
    fn a_name_is_never_a_formula() {
        assert_eq!(["=1+1", " @a", "\t-1", "a=b"].map(cell), ["'=1+1", "' @a", "'\t-1", "a=b"]);
    }
}

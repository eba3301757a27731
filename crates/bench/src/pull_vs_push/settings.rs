//! What to measure, and whether it can be measured.

use super::limits;
use crate::vehicles;
use anyhow::{Result, ensure};
use serde::Serialize;
use std::{fmt, time::Duration};

const KIB: usize = 1 << 10;

/// What carries the messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    /// Between the two SDKs.
    Nats,
    /// SOAP over HTTP.
    Soap,
}

impl Transport {
    /// For people.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nats => "NATS",
            Self::Soap => "SOAP",
        }
    }
}

/// How a subscriber comes by a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    /// It asks the provider again and again.
    Polling,
    /// The broker gives it a notice, and it fetches the message from the provider.
    Pull,
    /// The broker gives it the message.
    Push,
    /// Small messages are pushed, and large ones fetched.
    Hybrid,
}

impl Architecture {
    /// In the order in which they are reported.
    pub const ALL: [Self; 4] = [Self::Polling, Self::Pull, Self::Push, Self::Hybrid];

    /// For people.
    pub fn name(self) -> &'static str {
        match self {
            Self::Polling => "polling",
            Self::Pull => "pull",
            Self::Push => "push",
            Self::Hybrid => "hybrid",
        }
    }
}

/// What a scenario varies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Factor {
    /// The number of subscribers.
    Subscribers,
    /// The size of a message.
    Size,
    /// The number of publishers.
    Publishers,
}

impl Factor {
    /// For people, and for the names of files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Subscribers => "subscribers",
            Self::Size => "size",
            Self::Publishers => "publishers",
        }
    }

    /// Its value in `load`, for people.
    pub fn label(self, load: Load) -> String {
        match self {
            Self::Subscribers => load.subscribers.to_string(),
            Self::Size => size(load.bytes),
            Self::Publishers => load.publishers.to_string(),
        }
    }
}

/// One step of a scenario. Every second publisher is a subscriber too, and is not sent its own message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Load {
    /// How many subscribe.
    pub subscribers: usize,
    /// The size of a message, without its envelope.
    pub bytes: usize,
    /// How many publish at the same moment, one message each.
    pub publishers: usize,
}

impl Load {
    /// The subscriber that `publisher` also is.
    pub(super) fn other_role(self, publisher: usize) -> Option<usize> {
        Some(publisher / 2).filter(|subscriber| publisher % 2 == 1 && *subscriber < self.subscribers)
    }

    pub(super) fn subscriber_name(subscriber: usize) -> String {
        format!("s{subscriber}")
    }

    pub(super) fn publisher_name(self, publisher: usize) -> String {
        self.other_role(publisher).map_or_else(|| format!("p{publisher}"), Self::subscriber_name)
    }

    /// The subscribers that are owed `publisher`'s message.
    pub(super) fn audience(self, publisher: usize) -> impl Iterator<Item = usize> {
        (0..self.subscribers).filter(move |subscriber| Some(*subscriber) != self.other_role(publisher))
    }

    pub(super) fn deliveries(self) -> usize {
        self.subscribers * self.publishers - self.subscribers.min(self.publishers / 2)
    }

    fn phrases(self) -> [(Factor, String); 3] {
        [
            (Factor::Subscribers, count(self.subscribers, "subscriber")),
            (Factor::Size, size(self.bytes)),
            (Factor::Publishers, count(self.publishers, "publisher")),
        ]
    }
}

impl fmt::Display for Load {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.phrases().map(|(_, phrase)| phrase).join(", "))
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// In the unit in which it is a round number.
pub(super) fn size(bytes: usize) -> String {
    let units = [(KIB * KIB, "MiB"), (1_000_000, "MB"), (KIB, "KiB"), (1_000, "KB")];
    let round = units.iter().find(|(unit, _)| bytes >= *unit && bytes.is_multiple_of(*unit));
    round.map_or_else(|| count(bytes, "byte"), |(unit, name)| format!("{} {name}", bytes / unit))
}

/// Loads that differ in one factor. There is at least one.
#[derive(Debug, Clone)]
pub struct Scenario {
    pub(super) factor: Factor,
    pub(super) loads: Vec<Load>,
}

impl Scenario {
    fn new(factor: Factor, base: Load, values: impl IntoIterator<Item = usize>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_unstable();
        values.dedup();
        let load = |value| match factor {
            Factor::Subscribers => Load { subscribers: value, ..base },
            Factor::Size => Load { bytes: value, ..base },
            Factor::Publishers => Load { publishers: value, ..base },
        };
        Self { factor, loads: values.into_iter().map(load).collect() }
    }

    /// The paper's three if no list has a value. Otherwise one for each list that has several, with the other factors
    /// at their first. A user's own message has `own_bytes`, which takes the place of every size.
    pub fn plan(subscribers: &[usize], sizes: &[usize], publishers: &[usize], own_bytes: Option<usize>) -> Vec<Self> {
        let first = |values: &[usize], otherwise| values.first().copied().unwrap_or(otherwise);
        let bytes = own_bytes.unwrap_or(first(sizes, KIB));
        let base = Load { subscribers: first(subscribers, 20), bytes, publishers: first(publishers, 1) };
        let lists = [(Factor::Subscribers, subscribers), (Factor::Size, sizes), (Factor::Publishers, publishers)];
        let mut scenarios = if lists.iter().all(|(_, values)| values.is_empty()) {
            vec![
                Self::new(Factor::Subscribers, base, (1..=10).map(|step| step * 10)),
                Self::new(Factor::Size, Load { subscribers: 40, ..base }, (1..=10).map(|step| step * 4 * KIB)),
                Self::new(Factor::Publishers, base, 1..=10),
            ]
        } else {
            lists.map(|(factor, values)| Self::new(factor, base, values.iter().copied())).into()
        };
        scenarios.retain(|it| it.loads.len() > 1 && (it.factor != Factor::Size || own_bytes.is_none()));
        if scenarios.is_empty() { vec![Self { factor: Factor::Subscribers, loads: vec![base] }] } else { scenarios }
    }

    /// What it varies.
    pub fn factor(&self) -> Factor {
        self.factor
    }

    /// Its steps, from the lightest.
    pub fn loads(&self) -> &[Load] {
        &self.loads
    }

    pub(super) fn heaviest(&self) -> Load {
        self.loads[self.loads.len() - 1]
    }

    /// Such as "10 to 100 subscribers, with 1 KiB and 1 publisher".
    pub fn title(&self) -> String {
        let (varied, fixed): (Vec<_>, _) = self.heaviest().phrases().into_iter().partition(|it| it.0 == self.factor);
        let from = if self.loads.len() > 1 { self.factor.label(self.loads[0]) + " to " } else { String::new() };
        format!("{from}{}, with {} and {}", varied[0].1, fixed[0].1, fixed[1].1)
    }
}

/// What to run.
#[derive(Debug, Clone, Serialize)]
pub struct Settings {
    /// From [`Scenario::plan`].
    #[serde(skip)]
    pub scenarios: Vec<Scenario>,
    /// Each has all four architectures.
    pub transports: Vec<Transport>,
    /// The rounds of each arm at each step that are not counted.
    pub warm_ups: usize,
    /// Those that are.
    pub repetitions: usize,
    /// The one-way delay of every link that ends at a provider or a subscriber.
    #[serde(rename = "link_delay_ms", serialize_with = "milliseconds")]
    pub link_delay: Duration,
    /// What each call costs a provider, which makes or answers one at a time.
    #[serde(rename = "provider_time_ms", serialize_with = "milliseconds")]
    pub provider_time: Duration,
    /// How often a subscriber polls each provider.
    #[serde(rename = "poll_interval_ms", serialize_with = "milliseconds")]
    pub poll_interval: Duration,
    /// How often a provider that is polled has a new message.
    #[serde(rename = "message_interval_ms", serialize_with = "milliseconds")]
    pub message_interval: Duration,
    /// The size in bytes above which hybrid fetches.
    pub pull_above: usize,
    /// A server to use in place of our own. It may hold a password.
    #[serde(skip)]
    pub nats_url: Option<String>,
}

fn milliseconds<S: serde::Serializer>(span: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(span.as_nanos() as f64 / 1e6)
}

impl Settings {
    /// Refuses what cannot be run, and names the flag to change.
    pub fn check(&self, has_own_message: bool) -> Result<()> {
        let (tick, longest) = (limits::TIMER_TICK, limits::MESSAGE_INTERVAL);
        ensure!(
            (tick..=longest / 2).contains(&self.poll_interval),
            "--poll-interval must be from {tick:?} to {:?}",
            longest / 2
        );
        ensure!(
            (self.poll_interval..=longest).contains(&self.message_interval),
            "--message-interval must be from the polling interval, {:?}, to {longest:?}",
            self.poll_interval
        );
        ensure!(self.link_delay.is_zero() || self.link_delay >= tick, "--link-delay must be 0s, or {tick:?} or more");
        for load in self.loads() {
            let (least, most) = (if has_own_message { 1 } else { vehicles::LEAST_BYTES }, limits::MESSAGE_BYTES);
            ensure!(
                (least..=most).contains(&load.bytes),
                "a message must have from {} to {}, not {}: change {}",
                size(least),
                size(most),
                size(load.bytes),
                if has_own_message { "--message" } else { "--sizes" }
            );
            ensure!(
                load.deliveries().saturating_mul(load.bytes) <= limits::ROUND_BYTES,
                "{load} would put more than {} in memory at once: use fewer or smaller messages",
                size(limits::ROUND_BYTES)
            );
            // A fetch over NATS crosses four links, and a subscriber fetches one message after another.
            let fetch = load.subscribers as f64 * self.provider_time.as_secs_f64() + 4. * self.link_delay.as_secs_f64();
            let delay = fetch * load.publishers as f64;
            ensure!(
                delay <= limits::ROUND_DELAY.as_secs_f64(),
                "with {load}, pull could wait {delay:.1}s, and its calls time out after {:?}: \
                 lower --provider-time or --link-delay",
                limits::ROUND_DELAY
            );
        }
        Ok(())
    }

    /// Whether links or providers are slowed, which takes a relay.
    pub(super) fn is_slowed(&self) -> bool {
        !(self.link_delay.is_zero() && self.provider_time.is_zero())
    }

    /// The most sockets that this process has open at once. The node and NATS have fewer.
    pub(super) fn sockets(&self) -> usize {
        let at = |load: Load, transport: &Transport| match transport {
            Transport::Nats => 4 * (load.subscribers + load.publishers),
            // Three arms have endpoints, and up to three fetch, with a listener and both ends of a connection.
            Transport::Soap => 3 * (2 * load.subscribers + load.publishers) + 3 * 3 * load.deliveries(),
        };
        let most = self.loads().map(|load| self.transports.iter().map(|it| at(load, it)).sum()).max();
        // A relay adds a listener and two ends to each connection.
        most.unwrap_or(0) * if self.is_slowed() { 4 } else { 1 }
    }

    fn loads(&self) -> impl Iterator<Item = Load> {
        self.scenarios.iter().flat_map(|scenario| scenario.loads.iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn titles(scenarios: Vec<Scenario>) -> Vec<String> {
        scenarios.iter().map(|it| format!("{} steps: {}", it.loads.len(), it.title())).collect()
    }

    #[test]
    fn with_no_counts_the_scenarios_are_the_papers() {
        let papers = [
            "10 steps: 10 to 100 subscribers, with 1 KiB and 1 publisher",
            "10 steps: 4 KiB to 40 KiB, with 40 subscribers and 1 publisher",
            "10 steps: 1 to 10 publishers, with 20 subscribers and 1 KiB",
        ];
        assert_eq!(titles(Scenario::plan(&[], &[], &[], None)), papers);
        let own = [papers[0], papers[2]].map(|title| title.replace("1 KiB", "777 bytes"));
        assert_eq!(titles(Scenario::plan(&[], &[], &[], Some(777))), own);
    }

    #[test]
    fn each_list_with_several_values_is_a_scenario() {
        assert_eq!(
            titles(Scenario::plan(&[50, 5, 50], &[2_000], &[], None)),
            ["2 steps: 5 to 50 subscribers, with 2 KB and 1 publisher"]
        );
        assert_eq!(
            titles(Scenario::plan(&[], &[], &[3], None)),
            ["1 steps: 20 subscribers, with 1 KiB and 3 publishers"]
        );
    }

    #[test]
    fn a_publisher_that_subscribes_is_not_owed_its_own_message() {
        for (subscribers, publishers, owed) in [(20, 1, 20), (20, 10, 195), (1, 6, 5)] {
            let load = Load { subscribers, bytes: KIB, publishers };
            let counted = (0..publishers).flat_map(|publisher| load.audience(publisher)).count();
            assert_eq!((load.deliveries(), counted), (owed, owed));
        }
    }
}

//! One way of getting messages to subscribers, and how the ways are timed against each other.

use super::tally::Tally;
use super::{Rate, Settings};
use crate::median;
use anyhow::Result;
use futures_util::future::BoxFuture;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// The quiet between two messages at light load.
const LATENCY_PAUSE: Duration = Duration::from_millis(5);

pub(super) trait Arm: Send {
    fn name(&self) -> &'static str;

    fn tally(&self) -> &Tally;

    /// Publishes these messages as fast as it can, and returns once every acknowledgement of them has been taken.
    fn deliver(&mut self, numbers: RangeInclusive<u64>) -> BoxFuture<'_, Result<()>>;
}

/// Deliveries a second for each arm. They take turns, so that a machine's changes of mood fall on all alike.
pub(super) async fn rates(arms: &mut [Box<dyn Arm>], subscribers: usize, settings: &Settings) -> Result<Vec<Rate>> {
    let (rounds, length) = settings.rounds();
    let mut counts = Vec::new();
    for arm in arms.iter_mut() {
        counts.push(warm_up(arm.as_mut(), length).await?);
    }
    let mut samples = vec![Vec::new(); arms.len()];
    for _ in 0..rounds {
        for ((arm, count), samples) in arms.iter_mut().zip(&mut counts).zip(&mut samples) {
            let per_second = *count as f64 / time(arm.as_mut(), *count).await?.as_secs_f64();
            samples.push(per_second * subscribers as f64);
            *count = ((per_second * length.as_secs_f64()) as u64).max(1);
        }
    }
    let rate = |(arm, mut samples): (&mut Box<dyn Arm>, Vec<f64>)| {
        samples.sort_by(f64::total_cmp);
        let per_second = median(samples.iter().copied());
        Rate { name: arm.name(), per_second, least: samples[0], most: samples[samples.len() - 1] }
    };
    Ok(arms.iter_mut().zip(samples).map(rate).collect())
}

/// For each arm, the median milliseconds from publishing one message until every subscriber has it.
pub(super) async fn latencies(arms: &mut [Box<dyn Arm>], messages: usize) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); arms.len()];
    for _ in 0..messages {
        for (arm, samples) in arms.iter_mut().zip(&mut samples) {
            tokio::time::sleep(LATENCY_PAUSE).await;
            let (numbers, began) = (arm.tally().begin(1), Instant::now());
            arm.deliver(numbers).await?;
            samples.push((arm.tally().finished().await? - began).as_secs_f64() * 1e3);
        }
    }
    Ok(samples.into_iter().map(median).collect())
}

pub(super) async fn time(arm: &mut dyn Arm, count: u64) -> Result<Duration> {
    let (numbers, began) = (arm.tally().begin(count), Instant::now());
    arm.deliver(numbers).await?;
    Ok(began.elapsed())
}

/// Runs ever longer, and gives back how many messages the arm delivers in `length`.
async fn warm_up(arm: &mut dyn Arm, length: Duration) -> Result<u64> {
    // The first waits for connections and compiles the schema.
    time(arm, 1).await?;
    let mut count = 4;
    loop {
        let taken = time(arm, count).await?;
        if taken > length / 6 {
            return Ok(((count as f64 * length.div_duration_f64(taken)) as u64).max(1));
        }
        count *= 3;
    }
}

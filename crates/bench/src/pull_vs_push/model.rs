//! The paper's cost model, fitted to a run.
//!
//! Summing the paper's steps for `m` messages of size `s` and `d` deliveries gives one shape for both architectures:
//!
//! ```text
//! time = m·p + d·(b + τ·s)      push: b = p_bi + p_s + t_a
//!                               pull: b = p_n + t_n + p_s + t_r + p_pi + t_a
//! ```
//!
//! Only these sums can be told apart by measuring. The paper has every step wait for the one before; where steps
//! overlap, a round also has a part that is paid once, so a constant is added. The error without it is reported too.

use super::{Architecture, Load, Measurement, Transport, report::percentile};
use serde::Serialize;

/// Enough for coordinate descent to settle on terms that are nearly in proportion.
const SWEEPS: usize = 20_000;
const TERMS: usize = 4;

/// One architecture's costs over one transport, fitted to its medians.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Model {
    /// The transport.
    pub transport: Transport,
    /// Pull or push: the paper models no other.
    pub architecture: Architecture,
    /// Paid once a round.
    pub fixed_ms: f64,
    /// For each message published.
    pub per_message_ms: f64,
    /// For each message to each subscriber.
    pub per_delivery_ms: f64,
    /// For each KiB to each subscriber.
    pub per_kib_ms: f64,
    /// The median of its relative errors.
    pub error: f64,
    /// The same for the best fit with no constant, as the paper has it.
    pub error_without_fixed: f64,
}

impl Model {
    /// `None` if there are so few different loads that any model would fit them.
    pub(super) fn fit(transport: Transport, architecture: Architecture, all: &[Measurement]) -> Option<Self> {
        let own = all.iter().filter(|it| (it.transport, it.architecture) == (transport, architecture));
        let points: Vec<_> = own.map(|it| (it.load(), it.p50_ms)).collect();
        let is_new = |index: &usize| points[..*index].iter().all(|(load, _)| *load != points[*index].0);
        if (0..points.len()).filter(is_new).count() <= TERMS {
            return None;
        }
        let (costs, papers) = (least_squares(&points, 0), least_squares(&points, 1));
        let error = |costs| {
            let errors = points.iter().map(|(load, measured)| (predict(costs, *load) / measured - 1.).abs());
            percentile(&mut errors.collect::<Vec<_>>(), 50)
        };
        let ([fixed_ms, per_message_ms, per_delivery_ms, per_kib_ms], error, error_without_fixed) =
            (costs, error(costs), error(papers));
        Some(Self {
            transport,
            architecture,
            fixed_ms,
            per_message_ms,
            per_delivery_ms,
            per_kib_ms,
            error,
            error_without_fixed,
        })
    }

    /// In milliseconds.
    pub(super) fn predict(&self, load: Load) -> f64 {
        predict([self.fixed_ms, self.per_message_ms, self.per_delivery_ms, self.per_kib_ms], load)
    }
}

/// How often a round pays each cost.
fn terms(load: Load) -> [f64; TERMS] {
    let deliveries = load.deliveries() as f64;
    [1., load.publishers as f64, deliveries, deliveries * load.bytes as f64 / 1024.]
}

fn predict(costs: [f64; TERMS], load: Load) -> f64 {
    terms(load).iter().zip(costs).map(|(times, cost)| times * cost).sum()
}

/// The costs, none negative and those before `first` zero, with the least sum of squared relative errors.
fn least_squares(points: &[(Load, f64)], first: usize) -> [f64; TERMS] {
    let rows: Vec<_> = points.iter().map(|(load, measured)| terms(*load).map(|times| times / measured)).collect();
    let product = |a: usize, b: usize| rows.iter().map(|row| row[a] * row[b]).sum::<f64>();
    let products: [[f64; TERMS]; TERMS] = std::array::from_fn(|a| std::array::from_fn(|b| product(a, b)));
    let sums: [f64; TERMS] = std::array::from_fn(|term| rows.iter().map(|row| row[term]).sum());
    let mut costs = [0.; TERMS];
    for term in (0..SWEEPS).flat_map(|_| first..TERMS) {
        let explained: f64 = products[term].iter().zip(costs).map(|(product, cost)| product * cost).sum();
        costs[term] = (costs[term] + (sums[term] - explained) / products[term][term]).max(0.);
    }
    costs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pull_vs_push::Scenario;
    use std::time::Duration;

    const COSTS: [f64; TERMS] = [0.4, 0.1, 0.02, 0.001];

    /// Fitted to the first `steps` of the paper's scenarios, on a machine that takes `time`.
    fn fit(steps: usize, mut time: impl FnMut(Load) -> f64) -> Option<Model> {
        let (transport, architecture, mut measurements) = (Transport::Nats, Architecture::Push, Vec::new());
        for Scenario { factor, loads } in Scenario::plan(&[], &[], &[], None) {
            for load in loads {
                let times = [Duration::from_secs_f64(time(load) / 1e3)];
                measurements.push(Measurement::of_times(factor, transport, architecture, load, &times));
            }
        }
        Model::fit(transport, architecture, &measurements[..steps])
    }

    fn costs(model: &Model) -> [f64; TERMS] {
        [model.fixed_ms, model.per_message_ms, model.per_delivery_ms, model.per_kib_ms]
    }

    #[test]
    fn known_costs_are_found_again_through_noise() {
        for (noise, tolerance) in [(0., 0.001), (0.04, 0.15)] {
            let mut random = fastrand::Rng::with_seed(3);
            let model = fit(30, |load| predict(COSTS, load) * (1. + noise * (random.f64() - 0.5))).unwrap();
            for (found, known) in costs(&model).into_iter().zip(COSTS) {
                assert!((found / known - 1.).abs() < tolerance, "{model:?}");
            }
            assert!(model.error < noise / 2. + 1e-4 && model.error_without_fixed > model.error, "{model:?}");
        }
    }

    #[test]
    fn times_of_another_shape_have_a_large_error_and_no_negative_cost() {
        let model = fit(30, |load| 1e6 / (load.deliveries() as f64 * load.bytes as f64)).unwrap();
        assert!(model.error > 0.5 && costs(&model).iter().all(|cost| *cost >= 0.), "{model:?}");
    }

    #[test]
    fn a_model_needs_more_loads_than_it_has_costs() {
        assert!(fit(4, |load| predict(COSTS, load)).is_none());
        assert!(fit(5, |load| predict(COSTS, load)).unwrap().error < 1e-3);
    }
}

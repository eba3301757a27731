//! Runs the engine against random processes, requirements, faults, late replies and crashes, all chosen by a seed, and
//! then audits the providers' books. The benchmark puts real runs through the same audit.

mod books;
mod case;
mod providers;
mod world;

pub use books::{Books, Ending};
pub use case::{PRICE_LIMIT, RandomProcess, RandomRequirement, TASKS};
pub use world::{Verdict, simulate};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_books_are_right_after_every_run() {
        let mut met = std::collections::BTreeMap::<_, u32>::new();
        for seed in 0..2_000 {
            let verdict = simulate(seed);
            assert!(verdict.violations.is_empty(), "seed {seed}: {}", verdict.violations.join("\n"));
            verdict.met.into_iter().for_each(|what| *met.entry(what).or_default() += 1);
        }
        let statuses = ["completed", "partial", "failed", "parked"];
        for what in statuses.into_iter().chain(["crash", "repeat", "abort", "restore", "late success", "by hand"]) {
            assert!(met.get(what) >= Some(&20), "too few runs met with {what}: {met:?}");
        }
    }

    #[test]
    fn the_audit_notices_a_provider_that_only_says_it_restores() {
        let caught = (0..100).filter(|&seed| !world::simulate_with(seed, true).violations.is_empty());
        assert!(caught.count() > 10);
    }
}

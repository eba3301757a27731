//! What providers did for one run, and whether that is what its requirement asked for.

use super::{PRICE_LIMIT, RandomProcess, RandomRequirement};
use soapbox_protocol::Name;
use soapbox_protocol::adaff::{Activity, ActivityStatus as Status, RunStatus};
use std::collections::{BTreeMap, BTreeSet};

/// The providers' own record of one run, by the keys of its calls.
#[derive(Debug, Default)]
pub struct Books(BTreeMap<String, Booking>);

#[derive(Debug)]
struct Booking {
    activity: usize,
    made: u32,
    stands: bool,
}

/// What a run that has ended, with nothing unsettled, says of itself.
#[derive(Debug)]
pub struct Ending<'a> {
    /// Its status.
    pub status: RunStatus,
    /// Its activities.
    pub activities: &'a BTreeMap<Name, Activity>,
    /// A person cancelled it, or its deadline passed.
    pub is_cut_short: bool,
}

impl Books {
    /// Records that a call took effect.
    pub fn book(&mut self, key: &str, activity: usize) {
        let booking = self.0.entry(key.to_owned()).or_insert(Booking { activity, made: 0, stands: true });
        (booking.made, booking.stands) = (booking.made + 1, true);
    }

    /// Takes back a call's effect, if it had one.
    pub fn take_back(&mut self, key: &str) {
        self.0.get_mut(key).into_iter().for_each(|booking| booking.stands = false);
    }

    pub(super) fn stands(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|booking| booking.stands)
    }

    /// Every way in which the books, or the run's account of them, break the requirement.
    pub fn audit(&self, process: &RandomProcess, requirement: &RandomRequirement, ending: &Ending<'_>) -> Vec<String> {
        let (status, cancelled) = expected(process, requirement, ending);
        let mut violations = Vec::new();
        violations.extend((status != ending.status).then(|| format!("it is {}, not {status}", ending.status)));
        for (place, written) in process.activities.iter().enumerate() {
            let activity = ending.activity(place);
            let mut forbid = |is_so: bool, what: &str| {
                violations.extend(is_so.then(|| format!("a{place} is {}, but {what}", activity.status)));
            };
            let is_completed = activity.status == Status::Completed;
            let bookings = || self.0.iter().filter(|(_, booking)| booking.activity == place);
            let standing = Vec::from_iter(bookings().filter(|(_, booking)| booking.stands).map(|(key, _)| &**key));
            if !written.is_read_only {
                let reported = Vec::from_iter(is_completed.then(|| activity.output["booking"].as_str().unwrap_or("?")));
                forbid(standing != reported, &format!("the bookings that stand are {standing:?}"));
                forbid(bookings().any(|(_, booking)| booking.made > 1), "one of its calls took effect twice");
                forbid(is_completed && cancelled.contains(&place), "the requirement cancels it");
            }
            let is_undone = [Status::Aborted, Status::Restored].contains(&activity.status);
            forbid(is_undone && !cancelled.contains(&place), "the requirement keeps it");
            forbid([Status::Pending, Status::Running].contains(&activity.status), "the run has ended");
            forbid(!written.is_needed && activity.tries > 0, "its condition is false");

            let is_kept = !cancelled.contains(&place);
            let is_dear = written.has_price_limit && activity.output["price"].as_u64() > Some(PRICE_LIMIT.into());
            forbid(is_completed && is_kept && is_dear, "its reply misses what is expected");
            let is_due = written.is_needed && is_kept && status != RunStatus::Failed;
            forbid(activity.status == Status::Skipped && is_due, "nothing stood in its way");

            let is_ignored = requirement.ignored.contains(&place);
            forbid(
                activity.status == if is_ignored { Status::Failed } else { Status::Ignored },
                "the requirement differs",
            );
            let tries = 1 + if requirement.best_try.contains(&place) { requirement.max_retry } else { 0 };
            let gave_up_early =
                activity.status == Status::Ignored && status != RunStatus::Failed && activity.tries < tries;
            // A task with no service fails with no try at all.
            forbid(activity.tries > tries || (gave_up_early && activity.tries > 0), &format!("it has {tries} tries"));
        }
        violations
    }
}

impl Ending<'_> {
    pub(super) fn activity(&self, place: usize) -> &Activity {
        &self.activities[format!("a{place}").as_str()]
    }
}

/// Given which activities failed: how the run should end, and which should be cancelled.
fn expected(
    process: &RandomProcess,
    requirement: &RandomRequirement,
    ending: &Ending<'_>,
) -> (RunStatus, BTreeSet<usize>) {
    let all = || 0..process.activities.len();
    let has_failed = |place: &usize| [Status::Failed, Status::Ignored].contains(&ending.activity(*place).status);
    let mut lost: BTreeSet<_> = all().filter(has_failed).collect();
    let is_unmentioned = |place: &usize| {
        !requirement.ignored.contains(place) && !requirement.dependencies.iter().any(|(cause, _)| cause == place)
    };
    let cancels_everything = ending.is_cut_short || lost.iter().any(is_unmentioned);
    while let Some((_, next)) =
        requirement.dependencies.iter().find(|(cause, next)| lost.contains(cause) && !lost.contains(next))
    {
        lost.insert(*next);
    }
    let is_stopped = lost.iter().any(|place| !requirement.ignored.contains(place));
    let misses_goal = process.goal.is_some_and(|goal| lost.contains(&goal) || !process.activities[goal].is_needed);
    if cancels_everything || (misses_goal && !is_stopped) {
        (RunStatus::Failed, all().collect())
    } else if is_stopped {
        (RunStatus::Failed, lost)
    } else {
        (if lost.is_empty() { RunStatus::Completed } else { RunStatus::Partial }, lost)
    }
}

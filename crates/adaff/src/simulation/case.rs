//! Random processes and requirements. They are kept apart from the plan, so that the audit shares no code with it.

use fastrand::Rng;
use serde_json::{Value, json};
use std::time::Duration;

/// The tasks that random processes need.
pub const TASKS: [&str; 3] = ["t0", "t1", "t2"];

/// The highest `price` that their activities expect.
pub const PRICE_LIMIT: u32 = 900;

/// A process whose activities are `a0`, `a1` and so on.
///
/// Each is called with its `activity` (that number) and the `run` of the run's input. It must answer with a `booking`,
/// which is the call's key, and a `price`.
#[derive(Debug)]
pub struct RandomProcess {
    pub(super) activities: Vec<RandomActivity>,
    /// The activity that must have an output at the end.
    pub(super) goal: Option<usize>,
    pub(super) timeout: Duration,
    pub(super) deadline: Option<Duration>,
}

#[derive(Debug)]
pub(super) struct RandomActivity {
    pub task: usize,
    pub after: Vec<usize>,
    pub is_needed: bool,
    pub has_price_limit: bool,
    pub is_read_only: bool,
}

/// A requirement for a [`RandomProcess`].
#[derive(Debug)]
pub struct RandomRequirement {
    pub(super) best_try: Vec<usize>,
    pub(super) ignored: Vec<usize>,
    pub(super) dependencies: Vec<(usize, usize)>,
    /// The run's `max_retry`.
    pub max_retry: u32,
}

impl RandomProcess {
    /// One of up to seven activities, each with this `timeout`.
    pub fn new(rng: &mut Rng, timeout: Duration) -> Self {
        let count = rng.usize(1..=7);
        let activity = |place| RandomActivity {
            task: rng.usize(..TASKS.len()),
            after: (0..place).filter(|_| rng.u8(..3) == 0).collect(),
            is_needed: rng.u8(..10) > 0,
            has_price_limit: rng.bool(),
            is_read_only: rng.u8(..10) == 0,
        };
        let activities = (0..count).map(activity).collect();
        Self { activities, goal: (rng.u8(..5) == 0).then(|| rng.usize(..count)), timeout, deadline: None }
    }

    /// Its file.
    pub fn source(&self, name: &str) -> String {
        let mut lines = vec![format!("name = '{name}'")];
        lines.extend(self.goal.map(|place| format!("goal = 'a{place}.booking'")));
        lines.extend(self.deadline.map(|deadline| format!("deadline = '{}ms'", deadline.as_millis())));
        // Written last first, so that places differ from the order of running.
        for (place, activity) in self.activities.iter().enumerate().rev() {
            let after = Vec::from_iter(activity.after.iter().map(|earlier| format!("'a{earlier}'"))).join(", ");
            lines.extend([
                format!("[activity.a{place}]\ntask = '{}'\nafter = [{after}]", TASKS[activity.task]),
                format!("input = '{{run: input.run, activity: `{place}`}}'\nwhen = '`{}`'", activity.is_needed),
                format!("timeout = '{}ms'\nread_only = {}", self.timeout.as_millis(), activity.is_read_only),
            ]);
            lines.extend(activity.has_price_limit.then(|| format!("expect = 'price <= `{PRICE_LIMIT}`'")));
        }
        lines.join("\n")
    }

    pub(super) fn is_before(&self, earlier: usize, later: usize) -> bool {
        self.activities[later].after.iter().any(|&next| next == earlier || self.is_before(earlier, next))
    }
}

impl RandomRequirement {
    /// Anything from no requirement at all to one that mentions every activity.
    pub fn new(rng: &mut Rng, process: &RandomProcess) -> Self {
        let count = process.activities.len();
        let mut some = || {
            let share = rng.u8(..=4);
            Vec::from_iter((0..count).filter(|_| rng.u8(..4) < share))
        };
        let (best_try, ignored) = (some(), some());
        let dependencies = (0..rng.usize(..=count)).map(|_| (rng.usize(..count), rng.usize(..count))).collect();
        Self { best_try, ignored, dependencies, max_retry: rng.u32(..=3) }
    }

    /// Its JSON form.
    pub fn json(&self) -> Value {
        let name = |place: &usize| format!("a{place}");
        let dependency = |(cause, other): &(usize, usize)| json!({"if-fail": name(cause), "then-cancel": name(other)});
        json!({
            "bestTry": Vec::from_iter(self.best_try.iter().map(name)),
            "ignoreFailure": Vec::from_iter(self.ignored.iter().map(name)),
            "dependency": Vec::from_iter(self.dependencies.iter().map(dependency)),
        })
    }
}

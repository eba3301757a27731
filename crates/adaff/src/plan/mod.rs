//! A plan: a process, with the failure handling that one requirement asks for. The paper calls it the executable
//! business process with adaptive failure handling.

mod bpel;
mod mermaid;
mod text;

use crate::limits::{DEFAULT_RETRIES, MOST_RETRIES};
use crate::process::Process;
use crate::requirement::{Dependency, Mention, Requirement};
use crate::source::{nearest, quoted, refusal};
use soapbox_protocol::adaff::{PlanFormat, Recovery};
use soapbox_protocol::{Error, Name};
use std::{collections::BTreeMap, sync::Arc};

/// What a run follows.
#[derive(Debug)]
pub struct Plan {
    process: Arc<Process>,
    requirement: Option<String>,
    /// For each activity, by its place.
    pub(crate) handling: Vec<Handling>,
}

/// What is done when one activity fails, in this order.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Handling {
    pub retries: u32,
    pub is_ignored: bool,
    /// The activities that its own dependencies name.
    pub cancels: Vec<usize>,
}

/// What follows once an activity has failed for good.
#[derive(Debug, PartialEq)]
pub(crate) enum Consequence {
    CancelEverything,
    Cancel {
        /// Nearest first.
        activities: Vec<usize>,
        /// Why the run cannot go on: an activity, failed or cancelled, that is not ignored.
        needed: Option<usize>,
    },
}

impl Plan {
    /// The paper's Algorithm 1. It refuses a requirement that names what the process does not have.
    pub fn new(process: Arc<Process>, requirement: &Requirement, max_retry: Option<u32>) -> Result<Self, Error> {
        let retries = max_retry.unwrap_or(DEFAULT_RETRIES);
        if retries > MOST_RETRIES {
            return Err(refusal(format!("max_retry is {retries}, and the limit is {MOST_RETRIES}")));
        }
        let place = |Mention { activity, line }: &Mention| {
            process.place(activity).ok_or_else(|| {
                let (name, hint) = (process.name(), nearest(activity, process.names()));
                let activity = quoted(activity);
                refusal(format!("line {line}: the requirement names {activity}, which is no activity of {name}{hint}"))
            })
        };
        let mut handling = vec![Handling::default(); process.activities().len()];
        for mention in &requirement.best_try {
            handling[place(mention)?].retries = retries;
        }
        for mention in &requirement.ignore_failure {
            handling[place(mention)?].is_ignored = true;
        }
        for Dependency { if_fail, then_cancel } in &requirement.dependencies {
            handling[place(if_fail)?].cancels.push(place(then_cancel)?);
        }
        for Handling { cancels, .. } in &mut handling {
            cancels.sort_unstable();
            cancels.dedup();
        }
        Ok(Self { requirement: requirement.name().map(str::to_owned), process, handling })
    }

    /// The process that it was made of.
    pub fn process(&self) -> &Arc<Process> {
        &self.process
    }

    /// The plan as a document.
    pub fn write(&self, format: PlanFormat) -> Result<String, Error> {
        match format {
            PlanFormat::Bpel => bpel::write(self),
            PlanFormat::Mermaid => Ok(mermaid::write(self)),
            _ => Ok(text::write(self)),
        }
    }

    /// What is done when each activity fails.
    pub(crate) fn recovery(&self) -> BTreeMap<Name, Recovery> {
        let name = |place: &usize| self.process.activities()[*place].name.clone();
        let describe = |(place, handling): (usize, &Handling)| {
            let (cancels_everything, goes_on) = match self.consequence(place) {
                Consequence::CancelEverything => (true, false),
                Consequence::Cancel { needed, .. } => (false, needed.is_none()),
            };
            let cancels = handling.cancels.iter().map(name).collect();
            (name(&place), Recovery::new(handling.retries, cancels, cancels_everything, goes_on))
        };
        self.handling.iter().enumerate().map(describe).collect()
    }

    /// This depends on the plan alone, never on how far a run has got, so the order of replies cannot change it.
    pub(crate) fn consequence(&self, failed: usize) -> Consequence {
        if !self.handling[failed].is_ignored && self.handling[failed].cancels.is_empty() {
            return Consequence::CancelEverything;
        }
        let mut is_reached = vec![false; self.handling.len()];
        is_reached[failed] = true;
        let (mut reached, mut followed) = (vec![failed], 0);
        while let Some(&place) = reached.get(followed) {
            let cancels = self.handling[place].cancels.iter().copied();
            reached.extend(cancels.filter(|&next| !std::mem::replace(&mut is_reached[next], true)));
            followed += 1;
        }
        let needed = reached.iter().copied().find(|&place| !self.handling[place].is_ignored);
        Consequence::Cancel { activities: reached.split_off(1), needed }
    }

    pub(crate) fn name(&self, place: usize) -> &str {
        &self.process.activities()[place].name
    }

    fn title(&self) -> String {
        let requirement = self.requirement.as_deref().map(|name| format!(", with the requirement {}", quoted(name)));
        format!("The plan of {}{}", self.process.name(), requirement.unwrap_or_default())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) const TRIP: &str = r#"
        name = "trip"
        [activity]
        flight = { task = "fly", input = "input.to", expect = "price < `900`", timeout = "1s" }
        hotel = { task = "stay", when = "input.nights != `0`", timeout = "2s" }
        pay = { task = "pay", after = ["flight", "hotel"], input = "[flight.price, hotel.price]" }
    "#;

    pub(crate) const ANY_FLIGHT: &str =
        r#"{"name": "mine", "bestTry": ["flight"], "dependency": [{"if-fail": "flight", "then-cancel": "hotel"}]}"#;

    pub(crate) fn plan(process: &str, requirement: &str) -> Result<Plan, Error> {
        Plan::new(Arc::new(Process::parse(process)?), &Requirement::parse(requirement)?, None)
    }

    #[test]
    fn dependencies_are_followed_round_a_circle_once() {
        let requirement = r#"{"ignoreFailure": ["flight", "hotel"], "dependency": [
            {"if-fail": "flight", "then-cancel": "hotel"}, {"if-fail": "hotel", "then-cancel": "flight"},
            {"if-fail": "hotel", "then-cancel": "pay"}]}"#;
        let plan = plan(TRIP, requirement).unwrap();
        assert_eq!(plan.consequence(0), Consequence::Cancel { activities: vec![1, 2], needed: Some(2) });
        assert_eq!(plan.consequence(2), Consequence::CancelEverything);
    }

    #[test]
    fn a_requirement_must_name_real_activities() {
        let message = plan(TRIP, "<FRR>\n<bestTry activity='fligth'/></FRR>").unwrap_err().message;
        let expected =
            r#"line 2: the requirement names "fligth", which is no activity of trip; the nearest is "flight""#;
        assert_eq!(message, expected);
        let process = Arc::new(Process::parse(TRIP).unwrap());
        assert!(Plan::new(process, &Requirement::default(), Some(101)).unwrap_err().message.contains("limit is 100"));
    }
}

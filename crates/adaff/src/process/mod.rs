//! A process: the normal flow, as its designer writes it. The paper calls it the common business process.

mod file;
mod graph;

use crate::expression::Expression;
use crate::limits::ACTIVITIES;
use crate::source::{listed, nearest, refusal};
use soapbox_protocol::{Error, Name, adaff::ActivityOutline};
use std::{collections::HashMap, time::Duration};

/// The name under which expressions find the run's input.
pub(crate) const INPUT: &str = "input";

/// A graph of activities that has no cycle, and whose expressions read only what comes before them.
#[derive(Debug)]
pub struct Process {
    name: Name,
    description: Option<String>,
    groups: Vec<Name>,
    pub(crate) goal: Option<Expression>,
    pub(crate) deadline: Option<Duration>,
    activities: Vec<Activity>,
    places: HashMap<Name, usize>,
    pub(crate) graph: graph::Graph,
}

/// One step of a process: a call to some service of a task.
#[derive(Debug)]
pub struct Activity {
    /// Its name in the process.
    pub name: Name,
    /// What a service must perform to be bound to it.
    pub task: Name,
    /// The places of the activities that it waits for.
    pub after: Vec<usize>,
    /// How long one try may take.
    pub timeout: Duration,
    /// Its call changes nothing, so it never needs an undo.
    pub read_only: bool,
    /// Without one, it gets the run's input.
    pub(crate) input: Option<Expression>,
    pub(crate) when: Option<Expression>,
    pub(crate) expect: Option<Expression>,
    task_line: usize,
}

impl Process {
    /// Reads and checks a process in TOML.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::parse_within(text, ACTIVITIES)
    }

    /// The same, with another limit on the number of activities.
    pub fn parse_within(text: &str, most_activities: usize) -> Result<Self, Error> {
        file::read(text, most_activities)
    }

    /// Its name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// What its designer says of it.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// The groups whose services it may call.
    pub fn groups(&self) -> &[Name] {
        &self.groups
    }

    /// Its activities in the order written. Journals name them by their places here.
    pub fn activities(&self) -> &[Activity] {
        &self.activities
    }

    /// Its activities, each after those that it waits for.
    pub fn outline(&self) -> Vec<ActivityOutline> {
        let outline = |Activity { name, task, after, .. }: &Activity| {
            let after = after.iter().map(|&earlier| self.activities[earlier].name.clone());
            ActivityOutline::new(name.clone(), task.clone(), after.collect())
        };
        self.graph.order.iter().map(|&place| outline(&self.activities[place])).collect()
    }

    /// Refuses it if it names a task that is not `known`.
    pub fn require_tasks(&self, known: &[Name]) -> Result<(), Error> {
        let Some(Activity { name, task, task_line, .. }) = self.activities.iter().find(|it| !known.contains(&it.task))
        else {
            return Ok(());
        };
        let hint = nearest(task, known.iter().map(Name::as_str));
        let (needs, groups) = (format!("activity {name} needs the task \"{task}\""), listed(&self.groups));
        Err(refusal(format!("line {task_line}: {needs}, which `task create` has not made in the group {groups}{hint}")))
    }

    pub(crate) fn place(&self, activity: &str) -> Option<usize> {
        self.places.get(activity).copied()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.activities.iter().map(|activity| activity.name.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(activities: &str) -> String {
        Process::parse(&format!("name = 'trip'\n[activity.flight]\ntask = 'fly'\n{activities}")).unwrap_err().message
    }

    #[test]
    fn each_mistake_is_refused_with_its_line_and_name() {
        let hotel = "[activity.hotel]\ntask = 'stay'\n";
        let cases = [
            (
                "after = ['fligth']",
                "line 4: activity flight comes after \"fligth\", which is not an activity; the nearest is \"flight\"",
            ),
            ("after = ['flight']", "line 4: these activities wait for each other: flight after flight"),
            (
                &format!("after = ['hotel']\n{hotel}after = 'flight'"),
                "wait for each other: flight after hotel after flight",
            ),
            ("input = '{a: '", "line 4: `input` of activity flight is not JMESPath"),
            ("expect = 'price <'", "line 4: `expect` of activity flight is not JMESPath at its end"),
            (
                "input = 'inptu.to'",
                "line 4: `input` of activity flight reads \"inptu\", which is neither `input` nor an activity; the nearest is \"input\"",
            ),
            (
                &format!("{hotel}when = 'flight.price'"),
                "line 6: `when` of activity hotel reads flight, which is not before it: add it to `after`",
            ),
            ("when = 'flight'", "line 4: `when` of activity flight reads flight, which is not before it"),
            ("timeout = '2 parsecs'", "line 4: \"2 parsecs\" is not a duration"),
            ("timeout = '0s'", "line 4: \"0s\" is not a duration"),
            ("timeuot = '2s'", "line 4: unknown field `timeuot`"),
            ("[activity.input]\ntask = 'a'", "line 4: an activity cannot be named \"input\""),
            ("[activity.'a b']\ntask = 'a'", "line 4: \"a b\" is not a name"),
            ("[activity.hotel]", "line 4: missing field `task`"),
            ("[activity.flight]", "line 4: duplicate key"),
        ];
        for (activities, expected) in cases {
            let message = refused(activities);
            assert!(message.contains(expected), "{activities}: {message}");
        }
        assert!(Process::parse("name = 'trip'").unwrap_err().message.contains("no activity"));
        let goal = Process::parse("name = 'a'\ngoal = 'c'\nactivity.b.task = 't'").unwrap_err().message;
        assert!(goal.starts_with("line 2: `goal` reads \"c\""), "{goal}");
    }

    #[test]
    fn an_expression_may_read_what_is_before_it_by_any_path() {
        let text = "name = 'p'\n[activity]\nc = {task = 't', after = ['b', 'b'], input = 'a'}\n\
                    b = {task = 't', after = 'a'}\na = {task = 't'}";
        let process = Process::parse(text).unwrap();
        assert_eq!(process.names().collect::<Vec<_>>(), ["c", "b", "a"]);
        assert_eq!((&process.graph.order[..], &process.activities[0].after[..]), (&[2, 1, 0][..], &[1][..]));
    }

    #[test]
    fn an_unknown_task_is_named_with_the_nearest() {
        let process = Process::parse("\u{feff}name = 'p'\r\n\r\n[activity.a]\r\ntask = 'hotle'\r\n").unwrap();
        let known = ["flight", "hotel"].map(|name| name.parse().unwrap());
        let message = process.require_tasks(&known).unwrap_err().message;
        assert!(message.starts_with("line 4:") && message.ends_with("the nearest is \"hotel\""), "{message}");
        assert!(process.require_tasks(&["hotle".parse().unwrap()]).is_ok());
    }

    #[test]
    fn size_and_depth_are_bounded() {
        let many: String = (0..1_000).map(|place| format!("[activity.a{place}]\ntask = 't'\n")).collect();
        assert!(refused(&many).contains("1001 activities"));
        assert!(refused(&"#".repeat(1 << 20)).contains("larger than"));
        assert!(refused(&format!("after = {}", "[".repeat(100_000))).starts_with("line 4"));
    }
}

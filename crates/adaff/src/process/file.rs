//! Reads a process from TOML, and refuses a wrong one with the line of its mistake.

use super::{Activity, INPUT, Process, graph::Graph};
use crate::expression::Expression;
use crate::limits::{DEFAULT_TIMEOUT, LONGEST_WAIT};
use crate::source::{Lines, admitted, nearest, quoted, refusal};
use serde::Deserialize;
use soapbox_protocol::{Error, Name};
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;
use toml::Spanned;

type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: Name,
    description: Option<String>,
    groups: Option<Spanned<Vec<Name>>>,
    goal: Option<Text>,
    deadline: Option<Text>,
    #[serde(default)]
    activity: BTreeMap<Spanned<Name>, Table>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    task: Spanned<Name>,
    after: Option<Spanned<After>>,
    input: Option<Text>,
    when: Option<Text>,
    expect: Option<Text>,
    timeout: Option<Text>,
    #[serde(default)]
    read_only: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`after` must be an activity's name, or a list of them")]
enum After {
    One(String),
    Many(Vec<String>),
}

struct Reader {
    lines: Lines,
    names: Vec<Name>,
    places: HashMap<Name, usize>,
}

pub(super) fn read(text: &str, most_activities: usize) -> Result<Process, Error> {
    let text = admitted(text, "process")?;
    let lines = Lines::of(text);
    let file: File =
        toml::from_str(text).map_err(|error| lines.refuse(error.span().unwrap_or_default().start, error.message()))?;
    let mut tables = Vec::from_iter(file.activity);
    tables.sort_by_key(|(name, _)| name.span().start);
    match tables.len() {
        0 => return Err(refusal("the process has no activity: add a table [activity.NAME] with a `task`")),
        count if count > most_activities => {
            return Err(refusal(format!("the process has {count} activities, and the limit is {most_activities}")));
        }
        _ => {}
    }
    let names: Vec<_> = tables.iter().map(|(name, _)| name.get_ref().clone()).collect();
    let reader = Reader { lines, places: names.iter().cloned().zip(0..).collect(), names };

    let after = tables.iter().map(|(name, table)| reader.after(name, table)).collect::<Result<Vec<_>, _>>()?;
    let graph = Graph::new(&after.iter().map(Vec::as_slice).collect::<Vec<_>>()).map_err(|cycle| {
        let start = cycle.first().and_then(|&place| tables[place].1.after.as_ref()).map_or(0, |it| it.span().start);
        let round: Vec<_> = cycle.iter().chain(cycle.first()).map(|&place| reader.names[place].as_str()).collect();
        reader.lines.refuse(start, format!("these activities wait for each other: {}", round.join(" after ")))
    })?;
    let activities = tables.iter().zip(after).enumerate();
    let activities = activities.map(|(place, ((_, table), after))| reader.activity(place, table, after, &graph));
    Ok(Process {
        name: file.name,
        description: file.description,
        groups: reader.groups(file.groups)?,
        activities: activities.collect::<Result<_, _>>()?,
        goal: file.goal.map(|goal| reader.over_run(&goal, "`goal`", |_| true)).transpose()?,
        deadline: file.deadline.map(|deadline| reader.duration(&deadline)).transpose()?,
        places: reader.places,
        graph,
    })
}

impl Reader {
    fn after(&self, name: &Spanned<Name>, table: &Table) -> Result<Vec<usize>, Error> {
        if name.get_ref().as_str() == INPUT {
            let message = "an activity cannot be named \"input\", which expressions use for the run's input";
            return Err(self.lines.refuse(name.span().start, message));
        }
        let Some(after) = &table.after else { return Ok(Vec::new()) };
        let written = match after.get_ref() {
            After::One(earlier) => std::slice::from_ref(earlier),
            After::Many(earlier) => earlier,
        };
        let place = |earlier: &String| {
            self.places.get(earlier.as_str()).copied().ok_or_else(|| {
                let hint = nearest(earlier, self.names.iter().map(Name::as_str));
                let (name, earlier) = (name.get_ref(), quoted(earlier));
                let message = format!("activity {name} comes after {earlier}, which is not an activity{hint}");
                self.lines.refuse(after.span().start, message)
            })
        };
        let mut places = written.iter().map(place).collect::<Result<Vec<_>, _>>()?;
        places.sort_unstable();
        places.dedup();
        Ok(places)
    }

    fn activity(&self, place: usize, table: &Table, after: Vec<usize>, graph: &Graph) -> Result<Activity, Error> {
        let name = self.names[place].clone();
        let over_run = |text: &Option<Text>, key: &str| {
            let what = format!("`{key}` of activity {name}");
            text.as_ref().map(|text| self.over_run(text, &what, |other| graph.is_before(other, place))).transpose()
        };
        let expect = table.expect.as_ref().map(|text| self.expression(text, &format!("`expect` of activity {name}")));
        Ok(Activity {
            task: table.task.get_ref().clone(),
            task_line: self.lines.line(table.task.span().start),
            after,
            timeout: table.timeout.as_ref().map_or(Ok(DEFAULT_TIMEOUT), |timeout| self.duration(timeout))?,
            read_only: table.read_only,
            input: over_run(&table.input, "input")?,
            when: over_run(&table.when, "when")?,
            expect: expect.transpose()?,
            name,
        })
    }

    fn expression(&self, text: &Text, what: &str) -> Result<Expression, Error> {
        Expression::parse(text.get_ref()).map_err(|why| self.lines.refuse(text.span().start, format!("{what} {why}")))
    }

    /// An expression over the run's input and the outputs of the activities that it `may_read`.
    fn over_run(&self, text: &Text, what: &str, may_read: impl Fn(usize) -> bool) -> Result<Expression, Error> {
        let expression = self.expression(text, what)?;
        for name in expression.reads().names.iter().filter(|name| *name != INPUT) {
            let why = match self.places.get(name.as_str()) {
                Some(&place) if may_read(place) => continue,
                Some(_) => format!("{name}, which is not before it: add it to `after`"),
                None => {
                    let hint = nearest(name, self.names.iter().map(Name::as_str).chain([INPUT]));
                    format!(
                        "{}, which is neither `input` nor an activity{hint}. Text goes in 'single quotes'",
                        quoted(name)
                    )
                }
            };
            return Err(self.lines.refuse(text.span().start, format!("{what} reads {why}")));
        }
        Ok(expression)
    }

    fn duration(&self, text: &Text) -> Result<Duration, Error> {
        let allowed = Duration::from_millis(1)..=LONGEST_WAIT;
        soapbox_protocol::parse_duration(text.get_ref()).filter(|duration| allowed.contains(duration)).ok_or_else(
            || {
                let (written, longest) = (quoted(text.get_ref()), humantime::format_duration(LONGEST_WAIT));
                let message = format!("{written} is not a duration from 1ms to {longest}: write it as 200ms, 5s or 2h");
                self.lines.refuse(text.span().start, message)
            },
        )
    }

    fn groups(&self, groups: Option<Spanned<Vec<Name>>>) -> Result<Vec<Name>, Error> {
        match groups {
            None => Ok(vec!["default".parse()?]),
            Some(groups) if groups.get_ref().is_empty() => {
                Err(self.lines.refuse(groups.span().start, "`groups` is empty, so no service could be called"))
            }
            Some(groups) => Ok(groups.into_inner()),
        }
    }
}

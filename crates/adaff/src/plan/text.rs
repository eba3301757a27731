//! A plan in sentences.

use super::{Consequence, Plan};
use crate::source::{listed, one_line};
use humantime::format_duration;

pub(super) fn write(plan: &Plan) -> String {
    let process = &plan.process;
    let mut lines = vec![plan.title()];
    lines.extend(process.description().map(str::to_owned));
    for &place in &process.graph.order {
        let activity = &process.activities()[place];
        let names = |places: &[usize]| listed(places.iter().map(|&place| plan.name(place)));
        let after =
            if activity.after.is_empty() { String::new() } else { format!(", after {}", names(&activity.after)) };
        lines.extend([String::new(), format!("{}{after}", activity.name)]);
        lines.extend(activity.when.iter().map(|when| format!("  only if {when}")));
        let timeout = format_duration(activity.timeout);
        lines.push(format!("  call the best service of the task {}, and wait up to {timeout}", activity.task));
        lines.extend(activity.input.iter().map(|input| format!("  with {input}")));
        lines.extend(activity.expect.iter().map(|expect| format!("  expect {expect}")));
        lines.extend(activity.read_only.then(|| "  it changes nothing, so it needs no undo".to_owned()));

        let mut steps = Vec::new();
        match plan.handling[place].retries {
            0 => {}
            1 => steps.push("rebind and retry, once".to_owned()),
            retries => steps.push(format!("rebind and retry, up to {retries} times")),
        }
        match plan.consequence(place) {
            Consequence::CancelEverything => steps.push("cancel everything, last first, and fail".to_owned()),
            Consequence::Cancel { activities, needed } => {
                steps.extend((!activities.is_empty()).then(|| format!("cancel {}", names(&activities))));
                steps.push(match needed {
                    None => "go on with an empty output".to_owned(),
                    Some(needed) if needed == place => "keep the rest, and fail".to_owned(),
                    Some(needed) => format!("keep the rest, and fail, as {} is not ignored", plan.name(needed)),
                });
            }
        }
        lines.push(format!("  if it fails: {}", steps.join("; then ")));
    }
    let goal = process.goal.iter().map(|goal| format!("At the end, unless {goal}: cancel everything, and fail"));
    let deadline = process.deadline.map(|wait| format!("After {}: cancel everything, and fail", format_duration(wait)));
    lines.extend(goal.chain(deadline).flat_map(|line| [String::new(), line]));
    lines.iter().map(|line| one_line(line, usize::MAX) + "\n").collect()
}

#[cfg(test)]
mod tests {
    use crate::plan::tests::{ANY_FLIGHT, TRIP, plan};

    #[test]
    fn each_activity_says_what_its_failure_leads_to() {
        let text = super::write(&plan(TRIP, ANY_FLIGHT).unwrap());
        let handling: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("  if it fails: ")).collect();
        let flight = "rebind and retry, up to 3 times; then cancel hotel; then keep the rest, and fail";
        let others = "cancel everything, last first, and fail";
        assert_eq!(handling, [flight, others, others]);
        assert!(text.contains("\npay, after flight and hotel\n"), "{text}");
    }
}

//! A plan as a Mermaid flowchart: the normal flow in solid lines, recovery in dotted ones.

use super::Plan;
use crate::source::one_line;

/// Nodes are named by their places, as an activity may be called `end`, which Mermaid reserves.
pub(super) fn write(plan: &Plan) -> String {
    let process = &plan.process;
    let mut lines = vec![format!("accTitle: {}", label(&plan.title())), "start((start))".to_owned()];
    let mut cancels_everything = process.goal.is_some() || process.deadline.is_some();
    let mut may_stop = false;
    for &place in &process.graph.order {
        let (activity, handling) = (&process.activities()[place], &plan.handling[place]);
        lines.push(format!("a{place}[\"{}\"]", label(&activity.name)));
        let when = activity.when.as_ref().map(|when| format!("|\"if {}\"|", label(&when.to_string())));
        let when = when.unwrap_or_default();
        lines.extend(activity.after.is_empty().then(|| format!("start -->{when} a{place}")));
        match &activity.after[..] {
            [_, _, ..] if !when.is_empty() => {
                lines.extend(activity.after.iter().map(|earlier| format!("a{earlier} --> join{place}")));
                lines.push(format!("join{place}((all)) -->{when} a{place}"));
            }
            after => lines.extend(after.iter().map(|earlier| format!("a{earlier} -->{when} a{place}"))),
        }
        lines.extend(process.graph.followers[place].is_empty().then(|| format!("a{place} --> done")));

        let mut fails = format!("a{place} -.->|fails|");
        if handling.retries > 0 {
            lines.push(format!("{fails} rebind{place}([rebind])"));
            lines.push(format!("rebind{place} -.->|\"retry, up to {}\"| a{place}", handling.retries));
            fails = format!("a{place} -.->|fails for good|");
        }
        for &other in &handling.cancels {
            lines.push(format!("{fails} cancel{other}"));
        }
        if handling.is_ignored {
            lines.push(format!("{fails} ignore{place}([ignore])"));
        } else if handling.cancels.is_empty() {
            lines.push(format!("{fails} everything"));
            cancels_everything = true;
        } else {
            lines.push(format!("{fails} failed"));
            may_stop = true;
        }
    }
    let cancelled = plan.handling.iter().flat_map(|handling| handling.cancels.iter().copied());
    for place in cancelled.collect::<std::collections::BTreeSet<_>>() {
        let handling = &plan.handling[place];
        lines.push(format!("cancel{place}([\"abort or restore {}\"])", label(plan.name(place))));
        lines.extend(handling.cancels.iter().map(|other| format!("cancel{place} -.-> cancel{other}")));
        lines.extend((!handling.is_ignored).then(|| format!("cancel{place} -.-> failed")));
        may_stop |= !handling.is_ignored;
    }
    lines.push("done((done))".to_owned());
    let goal = process.goal.as_ref().map(|goal| label(&goal.to_string()));
    lines.extend(goal.map(|goal| format!("done -.->|\"unless {goal}\"| everything")));
    let deadline = process.deadline.map(humantime::format_duration);
    lines.extend(deadline.map(|deadline| format!("start -.->|\"after {deadline}\"| everything")));
    lines.extend(cancels_everything.then(|| "everything([cancel everything]) -.-> failed".to_owned()));
    lines.extend((cancels_everything || may_stop).then(|| "failed((failed))".to_owned()));
    lines.iter().fold("flowchart LR\n".to_owned(), |chart, line| chart + "  " + line + "\n")
}

/// Mermaid reads markup, Markdown and directives in a label, but shows `#96;` as the character with that number.
fn label(text: &str) -> String {
    let shown = |c: char| match c {
        ' ' | '-' | '.' | ',' => c.to_string(),
        _ if c.is_alphanumeric() => c.to_string(),
        _ => format!("#{};", u32::from(c)),
    };
    one_line(text, usize::MAX).chars().map(shown).collect()
}

#[cfg(test)]
mod tests {
    use crate::plan::tests::{ANY_FLIGHT, TRIP, plan};

    #[test]
    fn recovery_is_dotted_and_conditions_stay_text() {
        let chart = super::write(&plan(TRIP, ANY_FLIGHT).unwrap());
        for line in [
            "a0 --> a2",
            "a0 -.->|fails| rebind0([rebind])",
            "a0 -.->|fails for good| cancel1",
            "a2 -.->|fails| everything",
            "start -->|\"if input.nights #33;#61; #96;0#96;\"| a1",
        ] {
            assert!(chart.lines().any(|written| written.trim() == line), "{line} is not in {chart}");
        }
    }
}

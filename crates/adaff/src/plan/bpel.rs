//! A plan as a WS-BPEL 2.0 executable process.
//!
//! Each activity is a scope in one flow. Its fault handler is the requirement's, its compensation handler restores and
//! its termination handler aborts. WS-BPEL lets no scope compensate its sibling, so a dependency calls the `compensate`
//! handler instead, as the paper's prototype does.
//!
//! Every name made of an activity's has a prefix, which keeps it unique and lets that begin with a digit.

use super::{Consequence, Plan};
use crate::expression::Expression;
use crate::limits::BPEL_CANCELLATIONS;
use crate::process::Activity;
use soapbox_contract::Element;
use soapbox_protocol::{Error, ErrorCode};
use std::time::Duration;

const JMESPATH: &str = "https://jmespath.org/specification.html";

pub(super) fn write(plan: &Plan) -> Result<String, Error> {
    let process = &plan.process;
    let mut budget = BPEL_CANCELLATIONS;
    let scopes = process.graph.order.iter().map(|&place| scope(plan, place, &mut budget));
    let scopes = scopes.collect::<Result<Vec<_>, _>>()?;
    let edges = process.activities().iter().enumerate();
    let edges = edges.flat_map(|(later, activity)| activity.after.iter().map(move |&earlier| (earlier, later)));
    let links = edges.map(|(earlier, later)| Element::new("link").set("name", link(plan, earlier, later)));
    let flow = Element::new("flow").with(list("links", links)).with(scopes);

    let answer = || message("reply", "client", "run").set("variable", "result");
    let failure = || answer().set("faultName", "soapbox:failed");
    let goal = process.goal.iter().map(|goal| unless(goal, "", throw("goalMissed")));
    let ending = when("$stopped", failure()).with([Element::new("else").with([sequence(goal.chain([answer()]))])]);
    let run = Element::new("scope")
        .set("name", "run")
        .with([on_fault(sequence([Element::new("compensate"), failure()]))])
        .with(process.deadline.map(|deadline| alarm(deadline, throw("deadlinePassed"))))
        .with([sequence([flow, ending])]);
    let start = message("receive", "client", "run").set("variable", "input").set("createInstance", "yes");

    let name = process.name();
    let root = Element::new("process")
        .set("name", if name.starts_with(char::is_alphabetic) { name.to_string() } else { format!("_{name}") })
        .set("targetNamespace", format!("urn:soapbox:process:{name}"))
        .set("xmlns", "http://docs.oasis-open.org/wsbpel/2.0/process/executable")
        .set("xmlns:soapbox", "urn:soapbox:adaff")
        .set("xmlns:xsd", "http://www.w3.org/2001/XMLSchema");
    let parts =
        [Element::new("documentation").text(plan.title()), partners(plan), variables(plan), sequence([start, run])];
    Ok(root.with(parts).to_document())
}

fn partners(plan: &Plan) -> Element {
    let partner = |name: &str, kind: &str| {
        Element::new("partnerLink").set("name", name).set("partnerLinkType", format!("soapbox:{kind}"))
    };
    let services = plan.process.activities().iter().map(|Activity { name, task, .. }| {
        partner(&format!("service_{name}"), &format!("task_{task}")).set("partnerRole", "provider")
    });
    let client = partner("client", "client").set("myRole", "process");
    let handlers = partner("handlers", "handlers").set("partnerRole", "handlers");
    Element::new("partnerLinks").with([client, handlers]).with(services)
}

fn variables(plan: &Plan) -> Element {
    let holding = |name: &str, element: &str| {
        Element::new("variable").set("name", name).set("element", format!("soapbox:{element}"))
    };
    let simple = |name: &str, kind: &str, first: &str| {
        let first = Element::new("from").text(first);
        Element::new("variable").set("name", name).set("type", format!("xsd:{kind}")).with([first])
    };
    let of_activities = plan.process.names().flat_map(|name| {
        let messages = ["call", "output", "endpoint"].map(|part| holding(&format!("{part}_{name}"), part));
        let flags = ["done", "cancelled"].map(|flag| simple(&format!("{flag}_{name}"), "boolean", "false()"));
        messages.into_iter().chain(flags).chain([simple(&format!("tries_{name}"), "int", "0")])
    });
    let of_run = [holding("input", "input"), holding("result", "result"), simple("stopped", "boolean", "false()")];
    Element::new("variables").with(of_run).with(of_activities)
}

fn scope(plan: &Plan, place: usize, budget: &mut usize) -> Result<Element, Error> {
    let activity = &plan.process.activities()[place];
    let name = &activity.name;
    let end = |kind: &str, link: String| Element::new(kind).set("linkName", link);
    let targets = activity.after.iter().map(|&earlier| end("target", link(plan, earlier, place)));
    let sources = plan.process.graph.followers[place].iter().map(|&later| end("source", link(plan, place, later)));
    let undo = |handler: &str, condition: String, operation: &str| {
        Element::new(handler).with([when(&condition, undo(activity, operation))])
    };
    let undos = [
        undo("compensationHandler", format!("$done_{name} and not($cancelled_{name})"), "restore"),
        undo("terminationHandler", format!("$tries_{name} > 0 and not($cancelled_{name})"), "abort"),
    ];
    let work = tries(activity, plan.handling[place].retries);
    let work = match &activity.when {
        Some(condition) => Element::new("if").with([jmespath("condition", &condition.to_string()), work]),
        None => work,
    };
    Ok(Element::new("scope")
        .set("name", format!("do_{name}"))
        .with(list("targets", targets))
        .with(list("sources", sources))
        .with([on_fault(recovery(plan, place, budget)?)])
        .with(undos.into_iter().filter(|_| !activity.read_only))
        .with([when(&format!("not($stopped or $cancelled_{name})"), work)]))
}

/// Binds and calls a service, and does so again while retries are left.
fn tries(activity: &Activity, retries: u32) -> Element {
    let name = &activity.name;
    let (call, output) = (format!("call_{name}"), format!("output_{name}"));
    let (endpoint, service) = (format!("endpoint_{name}"), format!("service_{name}"));
    let failing = |operation: &str, fault: &str| {
        sequence((!activity.read_only).then(|| undo(activity, operation)).into_iter().chain([throw(fault)]))
    };
    let steps = [
        set(&format!("tries_{name}"), &format!("$tries_{name} + 1")),
        invoke("handlers", "rebind", &call).set("outputVariable", &endpoint),
        copy(Element::new("from").set("variable", endpoint), Element::new("to").set("partnerLink", &service)),
        invoke(&service, "perform", &call).set("outputVariable", output),
    ];
    let expect = activity.expect.iter().map(|expect| unless(expect, name, failing("restore", "unexpectedReply")));
    let spent = format!("$tries_{name} > {retries} or $stopped");
    let one_try = Element::new("scope")
        .set("name", format!("try_{name}"))
        .with((retries > 0).then(|| on_fault(when(&spent, Element::new("rethrow")))))
        .with([alarm(activity.timeout, failing("abort", "timeout"))])
        .with([sequence(steps.into_iter().chain(expect).chain([set(&format!("done_{name}"), "true()")]))]);
    let until = Element::new("condition").text(format!("$done_{name} or $cancelled_{name}"));
    let input = activity.input.as_ref().map_or("input".to_owned(), Expression::to_string);
    sequence([
        copy(jmespath("from", &input), Element::new("to").set("variable", call)),
        if retries > 0 { Element::new("repeatUntil").with([one_try, until]) } else { one_try },
    ])
}

/// What follows the last try.
fn recovery(plan: &Plan, place: usize, budget: &mut usize) -> Result<Element, Error> {
    let Consequence::Cancel { activities, needed } = plan.consequence(place) else {
        return Ok(Element::new("rethrow"));
    };
    *budget = budget.checked_sub(activities.len()).ok_or_else(|| {
        let message = format!("in WS-BPEL this plan would have more than {BPEL_CANCELLATIONS} cancellations");
        Error::new(ErrorCode::TooLarge, format!("{message}: ask for it as text or Mermaid"))
    })?;
    let handle = |handler: &str, name: &str| {
        invoke("handlers", handler, &format!("call_{name}")).set("outputVariable", format!("output_{name}"))
    };
    let cancel = |other: usize| {
        let (name, flag) = (plan.name(other), format!("cancelled_{}", plan.name(other)));
        when(&format!("not(${flag})"), sequence([set(&flag, "true()"), handle("compensate", name)]))
    };
    let first = if needed.is_some() { set("stopped", "true()") } else { handle("ignore", plan.name(place)) };
    Ok(sequence([first].into_iter().chain(activities.into_iter().map(cancel))))
}

fn link(plan: &Plan, earlier: usize, later: usize) -> String {
    format!("link.{}.{}", plan.name(earlier), plan.name(later))
}

/// The schema allows no empty list.
fn list(name: &str, items: impl Iterator<Item = Element>) -> Option<Element> {
    Some(Element::new(name).with(items)).filter(|list| !list.children.is_empty())
}

fn sequence(steps: impl IntoIterator<Item = Element>) -> Element {
    match <[Element; 1]>::try_from(Vec::from_iter(steps)) {
        Ok([only]) => only,
        Err(steps) => Element::new("sequence").with(steps),
    }
}

fn message(kind: &str, partner: &str, operation: &str) -> Element {
    Element::new(kind).set("partnerLink", partner).set("operation", operation)
}

fn invoke(partner: &str, operation: &str, input: &str) -> Element {
    message("invoke", partner, operation).set("inputVariable", input)
}

fn undo(Activity { name, .. }: &Activity, operation: &str) -> Element {
    let known = if operation == "restore" { "output" } else { "call" };
    invoke(&format!("service_{name}"), operation, &format!("{known}_{name}"))
}

fn copy(from: Element, to: Element) -> Element {
    Element::new("assign").with([Element::new("copy").with([from, to])])
}

fn set(variable: &str, xpath: &str) -> Element {
    copy(Element::new("from").text(xpath), Element::new("to").set("variable", variable))
}

fn jmespath(element: &str, expression: &str) -> Element {
    Element::new(element).set("expressionLanguage", JMESPATH).text(expression)
}

fn when(xpath: &str, then: Element) -> Element {
    Element::new("if").with([Element::new("condition").text(xpath), then])
}

/// `holds` is over the output of the activity `over`, or over the whole run if that is empty.
fn unless(holds: &Expression, over: &str, then: Element) -> Element {
    let scope = if over.is_empty() { String::new() } else { format!("\"{over}\" | ") };
    Element::new("if").with([jmespath("condition", &format!("{scope}!({holds})")), then])
}

fn throw(fault: &str) -> Element {
    Element::new("throw").set("faultName", format!("soapbox:{fault}"))
}

fn on_fault(then: Element) -> Element {
    Element::new("faultHandlers").with([Element::new("catchAll").with([then])])
}

fn alarm(after: Duration, then: Element) -> Element {
    let after = Element::new("for").text(format!("'PT{}S'", after.as_secs_f64()));
    Element::new("eventHandlers").with([Element::new("onAlarm").with([after, Element::new("scope").with([then])])])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::{ANY_FLIGHT, TRIP, plan};
    use crate::simulation::{RandomProcess, RandomRequirement};
    use soapbox_contract::{Bundle, Contract, Limits, Source};
    use std::io::Write;

    fn operations(element: &Element, inside: &str, is_inside: bool) -> Vec<String> {
        let own = element.attributes.iter().filter(|(name, _)| is_inside && name == "operation");
        let inner =
            element.children.iter().flat_map(|child| operations(child, inside, is_inside || child.name == inside));
        own.map(|(_, operation)| operation.clone()).chain(inner).collect()
    }

    #[test]
    fn the_requirement_decides_the_fault_handlers() {
        let document = |requirement| Element::parse(&write(&plan(TRIP, requirement).unwrap()).unwrap()).unwrap();
        assert_eq!(operations(&document(ANY_FLIGHT), "catchAll", false), ["run", "compensate"]);
        assert_eq!(operations(&document(r#"{"ignoreFailure": ["hotel"]}"#), "catchAll", false), ["run", "ignore"]);
        assert_eq!(operations(&document("{}"), "compensationHandler", false), ["restore"; 3]);
        assert_eq!(operations(&document(ANY_FLIGHT), "repeatUntil", false), ["abort", "rebind", "perform", "restore"]);
    }

    #[test]
    fn every_plan_is_valid_against_the_standards_schema() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/schemas/ws-bpel_executable.xsd");
        if !std::path::Path::new(path).exists() {
            // Not `eprintln!`, which is captured: a skipped test must not pass in silence.
            return writeln!(std::io::stderr(), "skipped the validation of WS-BPEL: there is no {path}").unwrap();
        }
        let read = |source: Source<'_>| match source {
            Source::File(path) => std::fs::read(path),
            Source::Url(_) => Err(std::io::Error::other("tests fetch nothing")),
        };
        let bundle = Bundle::gather_schema(path, "process", &[], Limits::default(), read).unwrap();
        let mut schema = Contract::read(bundle, Limits::default()).unwrap().interface(None).unwrap().compile().unwrap();

        let awkward = "name = '7'\ndeadline = '1500ms'\n[activity]\n-a.task = '1'\n\
                       0 = {task = '-', after = '-a', when = \"'</if>&'\"}";
        let mut rng = fastrand::Rng::with_seed(1);
        let random = (0..30).map(|_| {
            let process = RandomProcess::new(&mut rng, Duration::from_millis(250));
            plan(&process.source("p"), &RandomRequirement::new(&mut rng, &process).json().to_string())
        });
        for plan in random.chain([plan(TRIP, ANY_FLIGHT), plan(awkward, r#"{"name": "<&", "bestTry": ["0"]}"#)]) {
            let document = write(&plan.unwrap()).unwrap();
            assert_eq!(schema.check(&document, &[]).unwrap().problems, [], "{document}");
            assert_ne!(schema.check(&document.replace("catchAll", "catchSome"), &[]).unwrap().problems, []);
        }
    }

    #[test]
    fn a_long_chain_of_dependencies_is_refused() {
        let activities: String = (0..200).map(|place| format!("activity.a{place}.task = 't'\n")).collect();
        let dependency =
            |place| serde_json::json!({"if-fail": format!("a{place}"), "then-cancel": format!("a{}", place + 1)});
        let requirement = serde_json::json!({"dependency": Vec::from_iter((0..199).map(dependency))});
        let plan = plan(&format!("name = 'p'\n{activities}"), &requirement.to_string()).unwrap();
        assert_eq!(write(&plan).unwrap_err().code, ErrorCode::TooLarge);
    }
}

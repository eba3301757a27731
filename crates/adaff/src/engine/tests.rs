use super::*;
use crate::handlers::rebind;
use crate::plan::tests::{ANY_FLIGHT, TRIP, plan};
use serde_json::json;
use soapbox_protocol::adaff::UndoKind::{self, Abort, Restore};

const FLIGHT: usize = 0;
const HOTEL: usize = 1;
const PAY: usize = 2;

/// A run whose task `fly` has the services `fly1` and `fly2`, and so on. Those of `pay` have no undo.
struct Scene {
    engine: Engine,
    now: Millis,
    sent: Vec<String>,
    inputs: Vec<Value>,
}

impl Scene {
    fn new(process: &str, requirement: &str) -> Self {
        let plan = Arc::new(plan(process, requirement).unwrap());
        let engine = Engine::new(&"r".parse().unwrap(), plan, &json!({"to": "Apia"})).with_timeline();
        let mut scene = Self { engine, now: 1_000, sent: Vec::new(), inputs: Vec::new() };
        scene.on(Event::Started);
        scene
    }

    /// The calls and undos that follow from an event.
    fn on(&mut self, event: Event) -> String {
        self.sent.clear();
        self.apply(event);
        self.sent.join(", ")
    }

    fn apply(&mut self, event: Event) {
        for action in self.engine.apply(&Entry { at: self.now, event }) {
            match action {
                Action::Bind { activity, task, tried } => {
                    let services = [1, 2].map(|rank| Binding {
                        service: format!("{task}{rank}").parse().unwrap(),
                        group: task.clone(),
                        idempotent: &*task == "pay",
                        can_abort: &*task != "pay",
                        can_restore: &*task != "pay",
                        address: Value::Null,
                    });
                    let binding = rebind(&services, |one| tried.iter().rposition(|other| **other == *one), |_| false);
                    self.apply(Event::Bound { activity, binding: binding.filter(|_| &*task != "none").cloned() });
                }
                Action::Call { request, .. } => {
                    self.sent.push(format!("{} {}", request.binding.service, request.key));
                    self.inputs.push(Value::clone(&request.input));
                }
                Action::Undo { request, key, .. } => self.sent.push(format!("{} {key}", request.binding.service)),
                Action::Silent(_) => {}
            }
        }
    }

    fn reply(&mut self, activity: usize, number: u32, outcome: Outcome) -> String {
        self.on(Event::Replied { call: CallId { activity, number }, outcome })
    }

    fn book(&mut self, activity: usize, number: u32, price: u32) -> String {
        self.reply(activity, number, Outcome::Done(json!({"price": price})))
    }

    fn refuse(&mut self, activity: usize, number: u32) -> String {
        self.reply(activity, number, Outcome::Fault("full".to_owned()))
    }

    fn undo(&mut self, activity: usize, undo: UndoKind, error: Option<&str>) -> String {
        self.on(Event::Undone { call: CallId { activity, number: 1 }, undo, error: error.map(str::to_owned) })
    }

    fn wait(&mut self) -> String {
        self.now = self.engine.wake_at().unwrap();
        self.on(Event::Tick)
    }

    /// The run's status, then its activities' in order of name.
    fn state(&self) -> String {
        let activities = self.engine.activities().into_values().map(|activity| activity.status.to_string());
        format!("{}: {}", self.engine.status(), Vec::from_iter(activities).join(" "))
    }

    fn at_payment(process: &str) -> Self {
        let mut scene = Self::new(process, "{}");
        scene.book(FLIGHT, 1, 500);
        assert_eq!(scene.book(HOTEL, 1, 200), "pay1 r.pay.1");
        scene
    }
}

#[test]
fn branches_run_at_once_and_their_outputs_flow_on() {
    assert_eq!(Scene::new(TRIP, "{}").sent, ["fly1 r.flight.1", "stay1 r.hotel.1"]);
    let mut scene = Scene::at_payment(TRIP);
    scene.book(PAY, 1, 0);
    assert_eq!(scene.inputs, [json!("Apia"), json!({"to": "Apia"}), json!([500, 200])]);
    assert_eq!(scene.state(), "completed: completed completed completed");
    assert!(scene.engine.is_idle());
    assert_eq!((scene.on(Event::Cancelled), scene.refuse(PAY, 1), scene.refuse(9, 0)), Default::default());
    assert_eq!(scene.engine.timeline().last().unwrap().text, "ended as completed");
}

#[test]
fn retries_rebind_then_pause_then_cancel_what_depends_on_them() {
    let mut scene = Scene::new(TRIP, ANY_FLIGHT);
    scene.book(HOTEL, 1, 200);
    assert_eq!(scene.refuse(FLIGHT, 1), "fly2 r.flight.2");
    assert_eq!((scene.refuse(FLIGHT, 2), scene.wait()), (String::new(), "fly2 r.flight.3".to_owned()));
    scene.refuse(FLIGHT, 3);
    scene.wait();
    assert_eq!((scene.now, &*scene.refuse(FLIGHT, 4)), (1_300, "stay1 r.hotel.1.restore"));
    assert_eq!(scene.state(), "running: failed completed skipped");
    scene.undo(HOTEL, Restore, None);
    assert_eq!(scene.state(), "failed: failed restored skipped");
    assert_eq!(scene.engine.reason().unwrap(), "flight failed: fly2 refused: full");
}

#[test]
fn an_ignored_failure_leaves_an_empty_output() {
    let mut scene = Scene::new(&TRIP.replace("stay", "none"), r#"{"ignoreFailure": ["hotel"]}"#);
    scene.book(FLIGHT, 1, 500);
    scene.book(PAY, 1, 0);
    assert_eq!((&scene.inputs[1], &*scene.state()), (&json!([500, null]), "partial: completed ignored completed"));
    assert_eq!(scene.engine.activities()["hotel"].error.as_deref(), Some("no service performs the task none"));
}

#[test]
fn a_reply_that_misses_its_expectation_is_restored_first() {
    let mut scene = Scene::new(TRIP, ANY_FLIGHT);
    assert_eq!(scene.book(FLIGHT, 1, 2_000), "fly1 r.flight.1.restore");
    assert_eq!(scene.undo(FLIGHT, Restore, None), "fly2 r.flight.2");
}

#[test]
fn silence_is_aborted_while_the_run_goes_on_and_a_late_success_is_restored() {
    let mut scene = Scene::new(TRIP, ANY_FLIGHT);
    scene.book(HOTEL, 1, 200);
    assert_eq!(scene.wait(), "fly1 r.flight.1.abort, fly2 r.flight.2");
    scene.book(FLIGHT, 2, 600);
    scene.book(PAY, 1, 0);
    assert_eq!((scene.engine.status(), scene.engine.unsettled()[0].undo), (RunStatus::Completed, Abort));
    assert_eq!(scene.book(FLIGHT, 1, 500), "");
    assert_eq!(scene.undo(FLIGHT, Abort, None), "fly1 r.flight.1.restore");
    scene.undo(FLIGHT, Restore, None);
    assert!(scene.engine.unsettled().is_empty() && scene.engine.is_idle());
    assert_eq!(scene.engine.activities()["flight"].output, json!({"price": 600}));
}

#[test]
fn everything_is_undone_last_first() {
    let chain = "name = 'p'\n[activity]\na.task = 't'\nb = {task = 't', after = 'a', when = 'input.absent'}\n\
                 c = {task = 't', after = 'b'}\nd = {task = 't', after = 'c'}";
    let mut scene = Scene::new(chain, "{}");
    scene.book(0, 1, 1);
    scene.book(2, 1, 1);
    assert_eq!(scene.on(Event::Cancelled), "t1 r.d.1.abort");
    assert_eq!(scene.undo(3, Abort, None), "t1 r.c.1.restore");
    assert_eq!(scene.undo(2, Restore, None), "t1 r.a.1.restore");
    scene.undo(0, Restore, None);
    assert_eq!(scene.state(), "failed: restored skipped restored aborted");
}

#[test]
fn an_undo_that_keeps_failing_parks_the_run_until_it_is_resumed() {
    let mut scene = Scene::new(TRIP, "{}");
    scene.book(FLIGHT, 1, 500);
    scene.refuse(HOTEL, 1);
    scene.undo(FLIGHT, Restore, Some("closed"));
    for _ in 1..5 {
        assert_eq!(scene.engine.status(), RunStatus::Running);
        scene.wait();
        scene.undo(FLIGHT, Restore, Some("closed"));
    }
    assert_eq!(scene.state(), "parked: completed failed skipped");
    assert_eq!(scene.engine.reason().unwrap(), "flight must be taken back at fly1: closed");
    assert_eq!(scene.on(Event::Resumed { settled: false }), "fly1 r.flight.1.restore");
    scene.undo(FLIGHT, Restore, None);
    assert_eq!(scene.state(), "failed: restored failed skipped");
}

#[test]
fn an_unknown_outcome_with_no_abort_parks_the_run() {
    let parked = || {
        let mut scene = Scene::at_payment(TRIP);
        assert_eq!((&*scene.wait(), &*scene.state()), ("", "parked: completed completed running"));
        scene
    };
    let (mut late, mut asked, mut settled) = (parked(), parked(), parked());
    late.book(PAY, 1, 0);
    assert_eq!(late.state(), "completed: completed completed completed");
    assert_eq!(asked.on(Event::Resumed { settled: false }), "pay1 r.pay.1");
    assert_eq!(settled.on(Event::Resumed { settled: true }), "stay1 r.hotel.1.restore, fly1 r.flight.1.restore");
}

#[test]
fn after_a_crash_only_an_idempotent_call_is_sent_again() {
    let mut scene = Scene::new(TRIP, "{}");
    assert_eq!(scene.on(Event::Recovered), "stay1 r.hotel.1.abort, fly1 r.flight.1.abort");

    let mut scene = Scene::at_payment(TRIP);
    scene.now += 3_600_000;
    assert_eq!(scene.on(Event::Recovered), "pay1 r.pay.1");
    assert_eq!(scene.engine.wake_at(), Some(scene.now + 15_000));
    scene.reply(PAY, 1, Outcome::NotSent("down".to_owned()));
    assert_eq!(scene.engine.status(), RunStatus::Parked, "the first copy may have been paid");
}

#[test]
fn a_missed_goal_or_deadline_cancels_everything() {
    let mut scene = Scene::new("name = 'p'\ngoal = 'a.price < `5`'\nactivity.a.task = 't'", "{}");
    assert_eq!(scene.book(0, 1, 7), "t1 r.a.1.restore");
    assert_eq!(scene.engine.reason().unwrap(), "it missed its goal, a.price < `5`");

    let mut scene = Scene::new("name = 'p'\ndeadline = '3s'\nactivity.a.task = 't'", "{}");
    assert_eq!((&*scene.wait(), scene.now), ("t1 r.a.1.abort", 4_000));
    scene.undo(0, Abort, None);
    assert_eq!(scene.state(), "failed: aborted");
}

#[test]
fn an_expression_that_cannot_be_worked_out_fails_its_activity() {
    let scene = Scene::new("name = 'p'\nactivity.a = {task = 't', input = 'sum(input.to)'}", r#"{"bestTry": ["a"]}"#);
    assert_eq!((scene.sent.len(), &*scene.state()), (0, "failed: failed"));
    assert!(scene.engine.reason().unwrap().starts_with("a failed: `input` cannot be worked out"));
}

#[test]
fn the_longest_chain_is_done_and_undone() {
    let links: String =
        (1..1_000).map(|place| format!("a{place} = {{task = 't', after = 'a{}'}}\n", place - 1)).collect();
    let mut scene = Scene::new(&format!("name = 'p'\n[activity]\na0.task = 't'\n{links}"), "{}");
    (0..999).for_each(|place| drop(scene.book(place, 1, 1)));
    let mut sent = scene.refuse(999, 1);
    for place in (0..999).rev() {
        assert_eq!(sent, format!("t1 r.a{place}.1.restore"));
        sent = scene.undo(place, Restore, None);
    }
    assert_eq!(scene.engine.status(), RunStatus::Failed);
}

#[test]
fn nobody_is_called_beside_an_activity_whose_task_has_no_service() {
    let scene = Scene::new(&TRIP.replace("stay", "none"), "{}");
    assert_eq!((scene.sent.len(), &*scene.state()), (0, "failed: skipped failed skipped"));
}

#[test]
fn a_call_that_leaves_late_has_its_whole_timeout() {
    let mut scene = Scene::new(TRIP, "{}");
    let calls = [FLIGHT, HOTEL].map(|activity| CallId { activity, number: 1 }).into();
    assert_eq!((&*scene.on(Event::Delayed { calls, by: 8_000 }), scene.engine.wake_at()), ("", Some(10_000)));
    scene.now = 9_500;
    assert_eq!([scene.book(HOTEL, 1, 200), scene.book(FLIGHT, 1, 500)], ["", "pay1 r.pay.1"]);
}

#[test]
fn a_miss_names_the_field_that_the_reply_lacks() {
    let mut scene = Scene::new(&TRIP.replace("\"price <", "\"flight.price <"), "{}");
    scene.book(FLIGHT, 1, 500);
    assert!(scene.engine.activities()["flight"].error.as_ref().unwrap().ends_with("has no field \"flight\""));
}

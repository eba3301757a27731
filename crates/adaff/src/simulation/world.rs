//! One simulated run: a clock, a network that delays and loses, a journal, a node that crashes, and a person.

use super::providers::{Providers, activity_of};
use super::{Ending, PRICE_LIMIT, RandomProcess, RandomRequirement};
use crate::engine::{Action, CallId, Engine, Entry, Event, Millis, Outcome, Request};
use crate::handlers::rebind;
use crate::{plan::Plan, process::Process, requirement::Requirement};
use fastrand::Rng;
use serde_json::{Value, json};
use soapbox_protocol::Name;
use soapbox_protocol::adaff::{ActivityStatus, RunStatus, UndoKind};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::{sync::Arc, time::Duration};

const TIMEOUT: Millis = 1_000;

/// Far more than any run needs, so that one which never ends is reported.
const MOST_STEPS: usize = 50_000;

type Failure = Box<dyn std::error::Error>;

/// What came of one simulated run.
#[derive(Debug, Default)]
pub struct Verdict {
    /// What was wrong, if anything, followed by the run's timeline.
    pub violations: Vec<String>,
    /// The statuses and hazards that it met with.
    pub met: BTreeSet<String>,
}

/// Simulates the run that a seed stands for.
pub fn simulate(seed: u64) -> Verdict {
    simulate_with(seed, false)
}

pub(super) fn simulate_with(seed: u64, providers_lie: bool) -> Verdict {
    let verdict = World::new(seed).and_then(|mut world| {
        world.providers.are_lying = providers_lie;
        world.run()
    });
    verdict.unwrap_or_else(|error| Verdict { violations: vec![error.to_string()], ..Verdict::default() })
}

/// Those with a `life` are for one incarnation of the node, and are lost with it.
enum Happening {
    CallArrives { request: Request, life: u32, gives_up: Millis },
    UndoArrives { request: Request, undo: UndoKind, output: Arc<Value>, life: u32 },
    Answer { event: Event, life: u32 },
    Cancel,
    Crash,
    Restart,
}

struct World {
    rng: Rng,
    process: RandomProcess,
    requirement: RandomRequirement,
    plan: Arc<Plan>,
    id: Name,
    providers: Providers,
    /// In how many of a hundred cases something goes wrong.
    trouble: u8,
    now: Millis,
    agenda: BTreeMap<(Millis, usize), Happening>,
    scheduled: usize,
    life: u32,
    engine: Option<Engine>,
    journal: Vec<String>,
    /// How the run looked after the last write.
    written: String,
    /// What the journal holds: each call as last sent and when, those that succeeded, and the undos confirmed.
    calls: BTreeMap<CallId, (Request, Millis)>,
    succeeded: BTreeSet<String>,
    confirmed: BTreeSet<(CallId, UndoKind)>,
    /// The calls for which an undo has been sent, and has failed.
    resisted: BTreeSet<CallId>,
    /// The activities that got a good reply in time.
    served: BTreeSet<usize>,
    is_cancelled: bool,
    verdict: Verdict,
}

impl World {
    fn new(seed: u64) -> Result<Self, Failure> {
        let mut rng = Rng::with_seed(seed);
        let mut process = RandomProcess::new(&mut rng, Duration::from_millis(TIMEOUT));
        process.deadline = (rng.u8(..6) == 0).then(|| Duration::from_millis(rng.u64(1..4 * TIMEOUT)));
        let requirement = RandomRequirement::new(&mut rng, &process);
        let parsed = Arc::new(Process::parse(&process.source("p"))?);
        let plan =
            Plan::new(parsed, &Requirement::from_value(Some(&requirement.json()))?, Some(requirement.max_retry))?;
        Ok(Self {
            providers: Providers::new(&mut rng)?,
            trouble: [0, 5, 15, 30][rng.usize(..4)],
            rng,
            process,
            requirement,
            plan: Arc::new(plan),
            id: "r".parse()?,
            now: 0,
            agenda: BTreeMap::new(),
            scheduled: 0,
            life: 0,
            engine: None,
            journal: Vec::new(),
            written: String::new(),
            calls: BTreeMap::new(),
            succeeded: BTreeSet::new(),
            confirmed: BTreeSet::new(),
            resisted: BTreeSet::new(),
            served: BTreeSet::new(),
            is_cancelled: false,
            verdict: Verdict::default(),
        })
    }

    fn run(mut self) -> Result<Verdict, Failure> {
        for (happening, one_in) in [(Happening::Cancel, 10), (Happening::Crash, 4)] {
            if self.rng.u8(..one_in) == 0 {
                let delay = self.rng.u64(..2 * TIMEOUT);
                self.schedule(delay, happening);
            }
        }
        self.engine = Some(self.new_engine());
        self.deliver(Event::Started)?;
        for _ in 0..MOST_STEPS {
            let next = self.agenda.first_key_value().map(|((at, _), _)| *at);
            let wake_at = self.engine.as_ref().and_then(Engine::wake_at);
            let is_parked = self.engine.as_ref().is_some_and(|engine| engine.status() == RunStatus::Parked);
            if is_parked && self.rng.u8(..10) == 0 {
                self.attend()?;
            } else if let Some(at) = wake_at.filter(|&at| next.is_none_or(|next| at <= next)) {
                self.now = self.now.max(at);
                self.deliver(Event::Tick)?;
            } else if let Some(((at, _), happening)) = self.agenda.pop_first() {
                self.now = at;
                self.happen(happening)?;
            } else if is_parked || self.engine.as_ref().is_some_and(|engine| !engine.unsettled().is_empty()) {
                self.attend()?;
            } else {
                break;
            }
        }
        self.audit()
    }

    fn happen(&mut self, happening: Happening) -> Result<(), Failure> {
        match happening {
            Happening::CallArrives { request, life, gives_up } => {
                let (refuses, is_dear) = (self.goes_wrong(), self.goes_wrong());
                let outcome = self.providers.perform(&request, refuses, is_dear);
                let (delay, patience) = (self.delay(), gives_up.saturating_sub(self.now));
                let is_lost = delay >= patience || (self.goes_wrong() && self.rng.bool());
                let outcome = if is_lost { Outcome::Unknown("lost".to_owned()) } else { outcome };
                self.answer(delay.min(patience), Event::Replied { call: request.call, outcome }, life);
            }
            Happening::UndoArrives { request, undo, output, life } => {
                let error = self.providers.undo(&request, undo, &output, &mut self.rng);
                let (error, delay) = (error.or(self.goes_wrong().then(|| "lost".to_owned())), self.rng.u64(..300));
                self.answer(delay, Event::Undone { call: request.call, undo, error }, life);
            }
            Happening::Answer { event, life } if life == self.life => self.deliver(event)?,
            Happening::Answer { .. } => {}
            Happening::Cancel => self.deliver(Event::Cancelled)?,
            Happening::Crash => self.crash(),
            Happening::Restart => {
                self.engine = Some(self.replay()?);
                self.deliver(Event::Recovered)?;
            }
        }
        Ok(())
    }

    /// The node's loop: apply, bind, write, act. It may crash before the write, or between any two actions.
    fn deliver(&mut self, event: Event) -> Result<(), Failure> {
        let Some(mut engine) = self.engine.take() else { return Ok(()) };
        let is_confirmed_to_person = matches!(event, Event::Started | Event::Cancelled | Event::Resumed { .. });
        self.is_cancelled |= event == Event::Cancelled && engine.finished().is_none();
        let (mut events, mut entries, mut actions) = (VecDeque::from([event]), Vec::new(), Vec::new());
        while let Some(event) = events.pop_front() {
            let entry = Entry { at: self.now, event };
            for action in engine.apply(&entry) {
                let Action::Bind { activity, task, tried } = action else {
                    actions.push(action);
                    continue;
                };
                let offered = Vec::from_iter(self.providers.services.iter().filter(|service| *service.task == *task));
                let chosen = rebind(&offered, |it| tried.iter().rposition(|tried| **tried == it.binding), |_| false);
                let event = Event::Bound { activity, binding: chosen.map(|service| service.binding.clone()) };
                if self.goes_wrong() { self.answer(20, event, self.life) } else { events.push_back(event) }
            }
            entries.push(entry);
        }
        if !is_confirmed_to_person && self.may_crash() {
            return Ok(());
        }
        for entry in entries {
            self.journal.push(serde_json::to_string(&entry)?);
            self.learn(&entry.event);
        }
        self.written = describe(&engine);
        self.verdict.met.insert(engine.status().to_string());
        actions.iter().try_for_each(|action| self.check(action, &engine))?;
        for action in actions {
            if self.may_crash() {
                return Ok(());
            }
            self.act(action);
        }
        self.engine = Some(engine);
        Ok(())
    }

    fn learn(&mut self, event: &Event) {
        match event {
            Event::Undone { call, undo, error: None } => drop(self.confirmed.insert((*call, *undo))),
            Event::Undone { call, error: Some(_), .. } => drop(self.resisted.insert(*call)),
            Event::Replied { call, outcome: Outcome::Done(output) } => {
                let (request, sent) = &self.calls[call];
                self.succeeded.insert(request.key.clone());
                if self.now >= sent + TIMEOUT {
                    self.verdict.met.insert("late success".to_owned());
                } else if output["price"] == PRICE_LIMIT {
                    self.served.insert(activity_of(request));
                }
            }
            _ => {}
        }
    }

    fn check(&mut self, action: &Action, engine: &Engine) -> Result<(), Failure> {
        match action {
            Action::Call { request, .. } => {
                if self.calls.insert(request.call, (request.clone(), self.now)).is_some() {
                    self.verdict.met.insert("repeat".to_owned());
                    return Ok(());
                }
                let (activities, place) = (engine.activities(), activity_of(request));
                let is_unfinished = |earlier: usize| {
                    let status = activities[format!("a{earlier}").as_str()].status;
                    status == ActivityStatus::Pending || (status == ActivityStatus::Running && request.call.number == 1)
                };
                if (0..place).any(|earlier| self.process.is_before(earlier, place) && is_unfinished(earlier)) {
                    return Err(format!("{} was called before its turn", request.key).into());
                }
            }
            Action::Undo { request, undo, key, .. } => {
                self.verdict.met.insert(undo.to_string());
                if self.confirmed.contains(&(request.call, *undo)) {
                    return Err(format!("{key} was sent again once it had been confirmed").into());
                }
                self.check_order(request, engine)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// When everything is cancelled, an activity that was served is restored only after those that followed it.
    fn check_order(&self, undone: &Request, engine: &Engine) -> Result<(), Failure> {
        let (activities, place) = (engine.activities(), activity_of(undone));
        let is_last_try = |place| activities[format!("a{place}").as_str()].tries == undone.call.number;
        let is_standing = |later: usize| {
            let status = activities[format!("a{later}").as_str()].status;
            status == ActivityStatus::Completed && !self.process.activities[later].is_read_only
        };
        let cancels_everything = self.requirement.ignored.is_empty() && self.requirement.dependencies.is_empty();
        let mut later = (0..activities.len()).filter(|&later| self.process.is_before(place, later));
        match later.find(|&later| cancels_everything && is_last_try(place) && is_standing(later)) {
            Some(later) => Err(format!("{} was undone before a{later}", undone.key).into()),
            None => Ok(()),
        }
    }

    fn act(&mut self, action: Action) {
        let life = self.life;
        match action {
            Action::Call { request, .. } if self.goes_wrong() && self.rng.bool() => {
                let outcome = if self.rng.bool() { Outcome::NotSent } else { Outcome::TurnedAway }("down".to_owned());
                self.answer(1, Event::Replied { call: request.call, outcome }, life);
            }
            Action::Call { request, patience } => {
                let (delay, gives_up) = (self.delay(), self.now + patience.as_millis() as Millis);
                self.schedule(delay, Happening::CallArrives { request, life, gives_up });
            }
            Action::Undo { request, undo, output, .. } => {
                let delay = self.rng.u64(..300);
                self.schedule(delay, Happening::UndoArrives { request, undo, output, life });
            }
            _ => {}
        }
    }

    /// A person resumes the run, having first, half the time, taken back by hand whatever it lists.
    fn attend(&mut self) -> Result<(), Failure> {
        let (settled, listed) = (self.rng.bool(), Vec::from_iter(self.engine.iter().flat_map(Engine::unsettled)));
        // Otherwise an engine that left all its undos to a person would pass.
        let needs_person = |(request, _): &(Request, Millis)| {
            let offers_both = request.binding.can_abort && request.binding.can_restore;
            listed.iter().any(|undo| undo.key == request.key) && (!offers_both || self.resisted.contains(&request.call))
        };
        if !self.calls.values().any(needs_person) {
            return Err("it waits for a person, though no undo has failed or is lacking".into());
        }
        if settled {
            listed.iter().for_each(|undo| self.providers.take_back(&undo.key));
            self.verdict.met.insert("by hand".to_owned());
        }
        self.deliver(Event::Resumed { settled })
    }

    fn audit(mut self) -> Result<Verdict, Failure> {
        let engine = self.replay()?;
        // Only its reply could have shown that such an abort did nothing.
        for key in self.providers.wrongly_confirmed.clone().difference(&self.succeeded) {
            self.providers.take_back(key);
        }
        let deadline = self.process.deadline.map(|deadline| deadline.as_millis() as Millis);
        let is_overdue = deadline.is_some_and(|deadline| engine.finished() >= Some(deadline));
        let blames_deadline = engine.reason().is_none_or(|reason| reason.starts_with("the deadline"));
        let activities = engine.activities();
        let is_cut_short = self.is_cancelled || (is_overdue && blames_deadline);
        let ending = Ending { status: engine.status(), activities: &activities, is_cut_short };
        let mut violations = self.providers.books.audit(&self.process, &self.requirement, &ending);
        let has_failed =
            |place: usize| [ActivityStatus::Failed, ActivityStatus::Ignored].contains(&ending.activity(place).status);
        let wronged = self.served.iter().filter(|&&place| has_failed(place));
        violations.extend(wronged.map(|place| format!("a{place} failed, though it got a good reply in time")));
        violations
            .extend((!engine.is_idle() || !engine.unsettled().is_empty()).then(|| "it never came to rest".to_owned()));
        if !violations.is_empty() {
            violations.extend([self.process.source("p"), self.requirement.json().to_string()]);
            violations
                .extend(engine.timeline().into_iter().map(|moment| format!("{:?} {}", moment.activity, moment.text)));
        }
        Ok(Verdict { violations, ..self.verdict })
    }

    fn new_engine(&self) -> Engine {
        Engine::new(&self.id, self.plan.clone(), &json!({"run": 0})).with_timeline()
    }

    fn replay(&self) -> Result<Engine, Failure> {
        let mut engine = self.new_engine();
        for entry in &self.journal {
            engine.apply(&serde_json::from_str(entry)?);
        }
        if describe(&engine) == self.written { Ok(engine) } else { Err("its journal replays to another state".into()) }
    }

    fn may_crash(&mut self) -> bool {
        let crashes = self.life < 5 && self.rng.u16(..1_000) < u16::from(self.trouble);
        if crashes {
            self.go_down();
        }
        crashes
    }

    fn crash(&mut self) {
        if self.engine.take().is_some() {
            self.go_down();
        }
    }

    fn go_down(&mut self) {
        self.life += 1;
        self.verdict.met.insert("crash".to_owned());
        let downtime = self.rng.u64(..5 * TIMEOUT);
        self.schedule(downtime, Happening::Restart);
    }

    fn goes_wrong(&mut self) -> bool {
        self.rng.u8(..100) < self.trouble
    }

    /// Mostly well within the timeout; else past it, and now and then past the grace period too.
    fn delay(&mut self) -> Millis {
        let longest = if self.goes_wrong() { [3, 3, 3, 100][self.rng.usize(..4)] * TIMEOUT } else { TIMEOUT / 3 };
        self.rng.u64(..longest)
    }

    fn answer(&mut self, delay: Millis, event: Event, life: u32) {
        self.schedule(delay, Happening::Answer { event, life });
    }

    fn schedule(&mut self, delay: Millis, happening: Happening) {
        self.scheduled += 1;
        self.agenda.insert((self.now + delay, self.scheduled), happening);
    }
}

fn describe(engine: &Engine) -> String {
    format!("{:?}", (engine.status(), engine.reason(), engine.activities(), engine.unsettled(), engine.wake_at()))
}

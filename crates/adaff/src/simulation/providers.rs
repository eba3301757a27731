//! Simulated providers, each with its own abilities and bad habits.

use super::{Books, PRICE_LIMIT, TASKS};
use crate::engine::{Binding, Outcome, Request};
use fastrand::Rng;
use serde_json::{Value, json};
use soapbox_protocol::{Error, adaff::UndoKind};
use std::collections::{BTreeMap, BTreeSet};

/// What an abort does when its call has already taken effect.
#[derive(Debug, Clone, Copy, PartialEq)]
enum LateAbort {
    TakesItBack,
    IsRefused,
    DoesNothing,
}

#[derive(Debug)]
pub(super) struct Service {
    pub task: &'static str,
    pub binding: Binding,
    late_abort: LateAbort,
    /// In how many of a hundred attempts an undo fails.
    undo_failures: u8,
}

#[derive(Debug, Default)]
pub(super) struct Providers {
    pub services: Vec<Service>,
    pub books: Books,
    /// They confirm a restore, and do nothing.
    pub are_lying: bool,
    /// The calls whose undo has come. One that arrives after that is refused.
    barred: BTreeSet<String>,
    /// What idempotent services answered.
    answers: BTreeMap<String, Outcome>,
    /// The calls that stand although their abort was confirmed.
    pub wrongly_confirmed: BTreeSet<String>,
}

impl Providers {
    pub(super) fn new(rng: &mut Rng) -> Result<Self, Error> {
        let mut services = Vec::new();
        for task in TASKS {
            for rank in 0..if rng.u8(..30) == 0 { 0 } else { rng.u8(1..=3) } {
                let binding = Binding {
                    service: format!("{task}-{rank}").parse()?,
                    group: "default".parse()?,
                    idempotent: rng.bool(),
                    can_abort: rng.u8(..5) > 0,
                    can_restore: rng.u8(..10) > 0,
                    address: services.len().into(),
                };
                let late_abort = [LateAbort::TakesItBack, LateAbort::IsRefused, LateAbort::DoesNothing][rng.usize(..3)];
                services.push(Service {
                    task,
                    binding,
                    late_abort,
                    undo_failures: [0, 0, 30, 30, 80, 100][rng.usize(..6)],
                });
            }
        }
        Ok(Self { services, ..Self::default() })
    }

    pub(super) fn perform(&mut self, request: &Request, refuses: bool, is_dear: bool) -> Outcome {
        if let Some(answer) = self.answers.get(&request.key) {
            return answer.clone();
        }
        let outcome = if refuses || self.barred.contains(&request.key) {
            Outcome::Fault("refused".to_owned())
        } else {
            self.books.book(&request.key, activity_of(request));
            Outcome::Done(json!({"booking": request.key, "price": PRICE_LIMIT + u32::from(is_dear)}))
        };
        if request.binding.idempotent {
            self.answers.insert(request.key.clone(), outcome.clone());
        }
        outcome
    }

    /// Gives the error, if the undo fails. A restore goes by the call's `output`, and an abort by its key.
    pub(super) fn undo(&mut self, request: &Request, undo: UndoKind, output: &Value, rng: &mut Rng) -> Option<String> {
        let service = self.services.iter().find(|service| service.binding == *request.binding)?;
        let is_offered = if undo == UndoKind::Abort { service.binding.can_abort } else { service.binding.can_restore };
        if !is_offered || rng.u8(..100) < service.undo_failures {
            return Some("out of order".to_owned());
        }
        match (undo == UndoKind::Restore, self.books.stands(&request.key), service.late_abort) {
            (true, ..) if self.are_lying => {}
            (true, ..) => self.take_back(output["booking"].as_str().unwrap_or_default()),
            (false, true, LateAbort::IsRefused) => return Some("too late".to_owned()),
            (false, true, LateAbort::DoesNothing) => drop(self.wrongly_confirmed.insert(request.key.clone())),
            (false, ..) => self.take_back(&request.key),
        }
        None
    }

    pub(super) fn take_back(&mut self, key: &str) {
        self.books.take_back(key);
        self.barred.insert(key.to_owned());
    }
}

/// The number in the name of a call's activity.
pub(super) fn activity_of(request: &Request) -> usize {
    request.input["activity"].as_u64().unwrap_or_default() as usize
}

//! One try of an activity: what is known of its effect, and what is owed to take that back.

use super::{Action, Millis, Request, doubled, millis};
use crate::handlers::{Compensation, Progress, compensate};
use crate::limits::{
    DEFAULT_TIMEOUT, GRACE, LONGEST_UNDO_PAUSE, UNDO_FAILURES_TO_PARK, UNDO_FAILURES_TO_STOP, UNDO_PAUSE,
};
use serde_json::Value;
use soapbox_protocol::adaff::UndoKind;
use std::{sync::Arc, time::Duration};

#[derive(Debug)]
pub(super) struct Call {
    pub request: Request,
    pub progress: Progress,
    pub output: Arc<Value>,
    timeout: Duration,
    pub times_out: Millis,
    /// How often it has been sent, and how many of those may still be answered.
    pub sent: u32,
    pub awaited: u32,
    is_read_only: bool,
    /// Whatever effect it has must be taken back.
    pub is_unwanted: bool,
    /// A provider or a person has said that it was. A late success shows otherwise, and clears this.
    pub is_undone: bool,
    pub undo: Undoing,
}

/// The attempts at a call's undo. Only one is in flight at a time, so a restore never overtakes an abort.
#[derive(Debug, Default)]
pub(super) struct Undoing {
    pub in_flight: Option<UndoKind>,
    pub due: Millis,
    pub failures: u32,
    pub error: Option<String>,
}

impl Call {
    pub(super) fn new(request: Request, timeout: Duration, is_read_only: bool) -> Self {
        Self {
            request,
            progress: Progress::NotBegun,
            output: Arc::default(),
            timeout,
            times_out: 0,
            sent: 0,
            awaited: 0,
            is_read_only,
            is_unwanted: false,
            is_undone: false,
            undo: Undoing::default(),
        }
    }

    pub(super) fn send(&mut self, now: Millis) -> Action {
        self.progress = Progress::Running;
        self.times_out = now.saturating_add(millis(self.timeout));
        self.sent += 1;
        self.awaited += 1;
        Action::Call { request: self.request.clone(), patience: self.timeout + GRACE }
    }

    pub(super) fn succeed(&mut self, output: &Value) {
        (self.progress, self.output, self.is_undone) = (Progress::Done, Arc::new(output.clone()), false);
        self.undo = Undoing { in_flight: self.undo.in_flight, ..Undoing::default() };
    }

    pub(super) fn service(&self) -> &str {
        &self.request.binding.service
    }

    /// Sending it again cannot do it twice.
    pub(super) fn is_repeatable(&self) -> bool {
        self.is_read_only || self.request.binding.idempotent
    }

    pub(super) fn owed(&self) -> Compensation {
        if !self.is_unwanted || self.is_read_only || self.is_undone {
            return Compensation::Nothing;
        }
        compensate(self.progress, self.request.binding.can_abort, self.request.binding.can_restore)
    }

    pub(super) fn is_settled(&self) -> bool {
        self.owed() == Compensation::Nothing
    }

    /// The undo that fits what is known of it.
    pub(super) fn undo_kind(&self) -> UndoKind {
        if self.progress == Progress::Done { UndoKind::Restore } else { UndoKind::Abort }
    }

    /// When to send the undo next, if ever.
    pub(super) fn undo_due(&self) -> Option<Millis> {
        let is_possible = matches!(self.owed(), Compensation::Abort | Compensation::Restore);
        (is_possible && self.undo.in_flight.is_none() && self.undo.failures < UNDO_FAILURES_TO_STOP)
            .then_some(self.undo.due)
    }

    pub(super) fn send_undo(&mut self) -> Action {
        let undo = self.undo_kind();
        self.undo.in_flight = Some(undo);
        Action::Undo {
            request: self.request.clone(),
            undo,
            key: format!("{}.{undo}", self.request.key),
            output: self.output.clone(),
            // A service that was too slow for its call may be too slow for as short an undo.
            timeout: doubled(self.timeout, self.undo.failures, self.timeout.max(DEFAULT_TIMEOUT)),
        }
    }

    pub(super) fn fail_undo(&mut self, error: String, now: Millis) {
        self.undo.due = now.saturating_add(millis(doubled(UNDO_PAUSE, self.undo.failures, LONGEST_UNDO_PAUSE)));
        self.undo.failures += 1;
        self.undo.error = Some(error);
    }

    /// A run that waits for its undo had better ask a person. While it runs, its own reply may yet settle the matter.
    pub(super) fn is_stuck(&self) -> bool {
        match self.owed() {
            Compensation::Park => true,
            Compensation::Nothing => false,
            _ => self.progress != Progress::Running && self.undo.failures >= UNDO_FAILURES_TO_PARK,
        }
    }

    /// What is in the way of its undo.
    pub(super) fn trouble(&self) -> Option<String> {
        let lacks = || format!("{} has no {} operation", self.service(), self.undo_kind());
        (self.owed() == Compensation::Park).then(lacks).or_else(|| self.undo.error.clone())
    }
}

//! How far a subscriber has come. Its delivery moves it on, and the owner reads and stores it.

use crate::lock;
use serde::{Deserialize, Serialize};
use soapbox_protocol::wire::{self, Position, Time};
use std::sync::{Arc, Mutex};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The last message that it is done with.
    pub(crate) position: Position,
    pub(crate) acknowledged: u64,
    pub(crate) acknowledged_at: Time,
    /// The calls with the next message that have failed.
    pub(crate) attempts: u32,
    /// The same, with the times that there was nobody to call.
    pub(crate) failures: u32,
    pub(crate) last_error: Option<String>,
    pub(crate) failed_at: Time,
}

impl Progress {
    pub(crate) fn at(position: Position) -> Self {
        Self { position, ..Self::default() }
    }
}

/// Clones are the same cursor.
#[derive(Debug, Clone)]
pub(crate) struct Cursor(Arc<Mutex<Shared>>);

#[derive(Debug)]
struct Shared {
    progress: Progress,
    changed: bool,
}

impl Cursor {
    /// It counts as changed, so that a new owner rewrites every shelf and an old one cannot.
    pub(crate) fn new(progress: Progress) -> Self {
        Self(Arc::new(Mutex::new(Shared { progress, changed: true })))
    }

    pub(crate) fn progress(&self) -> Progress {
        lock(&self.0).progress.clone()
    }

    pub(crate) fn sequence_if_well(&self) -> Option<u64> {
        let progress = &lock(&self.0).progress;
        (progress.failures == 0).then_some(progress.position.sequence)
    }

    /// Whether it has changed since this was last asked.
    pub(crate) fn take_change(&self) -> bool {
        std::mem::take(&mut lock(&self.0).changed)
    }

    pub(crate) fn rewind(&self, position: Position) {
        self.change(|progress| (progress.position, progress.attempts) = (position, 0));
    }

    /// Moves on to `position`, past `acknowledged` messages and any that were not for this subscriber.
    pub(super) fn advance(&self, position: Position, acknowledged: u64) {
        self.change(|progress| {
            if position.sequence <= progress.position.sequence {
                return;
            }
            (progress.position, progress.attempts, progress.failures) = (position, 0, 0);
            if acknowledged > 0 {
                (progress.acknowledged, progress.acknowledged_at) = (progress.acknowledged + acknowledged, Time::now());
            }
        });
    }

    /// Records a call that failed, and gives back how many have.
    pub(super) fn fail(&self, reason: &str) -> u32 {
        self.complain(reason);
        self.change(|progress| {
            progress.attempts = progress.attempts.saturating_add(1);
            progress.attempts
        })
    }

    /// Records what holds a subscriber up, with no call to blame.
    pub(super) fn complain(&self, reason: &str) {
        // Much of it is the subscriber's own text, and it will be shown and logged.
        let reason = wire::clipped(reason.replace(char::is_control, " "), wire::limits::REASON_BYTES);
        self.change(|progress| {
            progress.failures = progress.failures.saturating_add(1);
            (progress.last_error, progress.failed_at) = (Some(reason), Time::now());
        });
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Progress) -> T) -> T {
        let mut shared = lock(&self.0);
        shared.changed = true;
        edit(&mut shared.progress)
    }
}

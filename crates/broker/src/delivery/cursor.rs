//! A subscriber's [`Progress`], shared between its delivery, which moves it on, and the owner, which stores it.

use super::outcome::Outcome;
use super::progress::{Pause, Progress, Sequel};
use super::{Settings, backoff};
use crate::{limits, lock};
use soapbox_protocol::broker::{Attempt, Verdict};
use soapbox_protocol::wire::{Position, Time};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::{ops::RangeInclusive, time::Duration};

/// Clones are the same cursor.
#[derive(Debug, Clone)]
pub(crate) struct Cursor(Arc<Mutex<Shared>>);

#[derive(Debug, Default)]
struct Shared {
    progress: Progress,
    changed: bool,
    next_try: Time,
    /// Where its dead letters are. They are stored by themselves.
    letters: BTreeSet<Position>,
    /// Apart, so that a busy feed does not push a failure out of sight. The oldest first.
    successes: VecDeque<Attempt>,
    failures: VecDeque<Attempt>,
    /// The calls that have failed, which the owner has not yet added to the node's metrics.
    uncounted: u64,
}

/// What a delivery does after a failed call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Next {
    Wait(Duration),
    Bury,
    Pause,
}

impl Shared {
    fn note(&mut self, sequence: u64, outcome: &Outcome) {
        let (recent, most) = match outcome.is_acknowledged() {
            true => (&mut self.successes, limits::SUCCESSES_KEPT),
            false => (&mut self.failures, limits::FAILURES_KEPT),
        };
        if recent.len() == most {
            recent.pop_front();
        }
        recent.push_back(outcome.attempt(sequence));
    }

    fn letters_in(&self, sequences: RangeInclusive<u64>) -> impl DoubleEndedIterator<Item = Position> {
        let (first, last) = sequences.into_inner();
        let from = self
            .letters
            .range(Position { sequence: first, time: Time(0) }..=Position { sequence: last, time: Time(u64::MAX) });
        from.copied()
    }
}

impl Cursor {
    /// It counts as changed, so that a new owner rewrites every shelf and an old one cannot.
    pub(crate) fn new(progress: Progress, letters: BTreeSet<Position>) -> Self {
        Self(Arc::new(Mutex::new(Shared { progress, letters, changed: true, ..Shared::default() })))
    }

    pub(crate) fn progress(&self) -> Progress {
        self.read(Progress::clone)
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&Progress) -> T) -> T {
        look(&lock(&self.0).progress)
    }

    pub(crate) fn sequence(&self) -> u64 {
        self.read(|progress| progress.position.sequence)
    }

    pub(crate) fn sequence_if_well(&self) -> Option<u64> {
        self.read(|it| (it.failures == 0 && it.paused.is_none()).then_some(it.position.sequence))
    }

    pub(crate) fn next_try(&self) -> Time {
        lock(&self.0).next_try
    }

    /// Its recent calls, the newest first.
    pub(crate) fn attempts(&self) -> Vec<Attempt> {
        let shared = lock(&self.0);
        let mut attempts: Vec<_> = shared.successes.iter().chain(&shared.failures).rev().cloned().collect();
        attempts.sort_by_key(|attempt| std::cmp::Reverse(attempt.time));
        attempts
    }

    /// Whether it has changed since this was last asked.
    pub(crate) fn take_change(&self) -> bool {
        std::mem::take(&mut lock(&self.0).changed)
    }

    /// How many calls have failed since this was last asked.
    pub(crate) fn take_failed_calls(&self) -> u64 {
        std::mem::take(&mut lock(&self.0).uncounted)
    }

    pub(crate) fn rewind(&self, position: Position) {
        self.change(|shared| shared.progress.move_to(position));
    }

    /// Passes over all up to `position`, unless it is there already.
    pub(crate) fn skip_to(&self, position: Position) {
        self.change(|Shared { progress, .. }| {
            if let Some(count @ 1..) = position.sequence.checked_sub(progress.position.sequence) {
                progress.skipped += count;
                progress.move_to(position);
            }
        });
    }

    pub(crate) fn pause(&self, by: Name) {
        self.change(|shared| shared.progress.paused = Some(Pause { by: Some(by), at: Time::now() }));
    }

    /// Ends any pause, and starts the waits again from the shortest.
    pub(crate) fn resume(&self) {
        self.change(|shared| shared.progress.paused = None);
        self.forgive();
    }

    /// Starts the waits again from the shortest.
    pub(crate) fn forgive(&self) {
        self.change(|shared| (shared.progress.failures, shared.next_try) = (shared.progress.refusals, Time::default()));
    }

    pub(crate) fn set_alarmed(&self, alarmed: bool) {
        self.change(|shared| shared.progress.alarmed = alarmed);
    }

    /// Moves on to `position`, past `acknowledged` messages and any that were not for this subscriber.
    pub(super) fn advance(&self, position: Position, acknowledged: u64, outcome: &Outcome) {
        self.change(|shared| {
            shared.progress.advance(position, acknowledged);
            if acknowledged > 0 {
                shared.note(position.sequence, outcome);
            }
        });
    }

    /// Records a call that went well and moves nothing: with a dead letter, which counts, or with a heartbeat.
    pub(super) fn succeed(&self, sequence: u64, outcome: &Outcome) {
        self.change(|shared| {
            shared.progress.succeed((sequence > 0).into());
            if sequence > 0 {
                shared.progress.buried_in_a_row = 0;
            }
            shared.note(sequence, outcome);
        });
    }

    /// Records a call that proves nothing of the next message.
    pub(super) fn note(&self, sequence: u64, outcome: &Outcome) {
        lock(&self.0).note(sequence, outcome);
    }

    /// Records a call with `sequence` that failed. `is_in_turn` unless that was a dead letter or a heartbeat.
    pub(super) fn fail(
        &self,
        sequence: u64,
        is_in_turn: bool,
        outcome: &Outcome,
        settings: &Settings,
        seed: u64,
    ) -> Next {
        self.change(|shared| {
            shared.note(sequence, outcome);
            shared.uncounted += 1;
            let progress = &mut shared.progress;
            // It may have been skipped meanwhile.
            let is_next = is_in_turn && sequence == progress.position.sequence + 1;
            let (refusals, has_room) = (progress.refusals, shared.letters.len() < limits::DEAD_LETTERS);
            let sequel = progress.fail(outcome, (is_next && has_room).then_some(settings.max_attempts));
            progress.attempts = progress.attempts.saturating_add(is_next.into());
            progress.is_excused = is_next && outcome.verdict == Verdict::Refusal && progress.refusals == refusals;
            let failures = match sequel {
                Sequel::Retry(failures) => failures,
                Sequel::Bury => return Next::Bury,
                Sequel::Pause => return Next::Pause,
            };
            let wait =
                backoff(failures, settings.retry_delay, *limits::RETRY_DELAYS.end(), seed).max(outcome.retry_after);
            shared.next_try = if sequence == 0 { Time::default() } else { Time::now().plus(wait) };
            Next::Wait(wait)
        })
    }

    /// Records what holds a subscriber up, with no call to blame.
    pub(crate) fn complain(&self, reason: &str) {
        self.change(|shared| shared.progress.complain(reason));
    }

    /// Moves past a message whose dead letter has been stored.
    pub(crate) fn bury(&self, position: Position) {
        self.change(|shared| {
            shared.letters.insert(position);
            shared.progress.bury(position);
        });
    }

    pub(crate) fn count_letters(&self) -> u64 {
        lock(&self.0).letters.len() as u64
    }

    /// Its dead letters: all, or those with one sequence.
    pub(crate) fn letters(&self, sequence: Option<u64>) -> Vec<Position> {
        lock(&self.0).letters_in(sequence.map_or(0..=u64::MAX, |one| one..=one)).collect()
    }

    pub(crate) fn forget_letter(&self, position: Position) {
        lock(&self.0).letters.remove(&position);
    }

    /// Asks for its dead letters from `first` to `last` to be sent again.
    pub(crate) fn redrive(&self, first: u64, last: u64) -> Result<(), Error> {
        self.change(|Shared { progress, .. }| {
            progress.redrive.retain(|(from, to)| *from < first || *to > last);
            if progress.redrive.len() >= limits::REDRIVES {
                let text = format!("{} redrives are waiting: let them finish, or redrive all", limits::REDRIVES);
                return Err(Error::new(ErrorCode::Conflict, text));
            }
            progress.redrive.push((first, last));
            Ok(())
        })
    }

    /// The oldest dead letter that is to be sent again.
    pub(crate) fn next_redrive(&self) -> Option<Position> {
        let mut shared = lock(&self.0);
        let next =
            shared.progress.redrive.iter().filter_map(|(first, last)| shared.letters_in(*first..=*last).next()).min();
        if next.is_none() && !shared.progress.redrive.is_empty() {
            (shared.progress.redrive, shared.changed) = (Vec::new(), true);
        }
        next
    }

    /// The dead letters up to `sequence` have had their turn.
    pub(super) fn end_redrive(&self, sequence: u64) {
        self.change(|shared| {
            shared.progress.redrive.retain_mut(|(first, last)| {
                *first = (*first).max(sequence + 1);
                first <= last
            });
        });
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Shared) -> T) -> T {
        let mut shared = lock(&self.0);
        shared.changed = true;
        edit(&mut shared)
    }
}

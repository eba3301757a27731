//! How far a subscriber has come, and the rules by which the end of each call changes that.

use super::outcome::{Outcome, one_line};
use crate::limits;
use serde::{Deserialize, Serialize};
use soapbox_protocol::wire::{Position, Time};
use soapbox_protocol::{Name, broker::Verdict};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    /// The last message that it is done with.
    pub(crate) position: Position,
    pub(crate) acknowledged: u64,
    pub(crate) acknowledged_at: Time,
    pub(crate) skipped: u64,
    /// The calls with the next message that have failed.
    pub(crate) attempts: u32,
    /// Those of them that count against it.
    pub(crate) refusals: u32,
    /// All that has failed since it last moved on by itself, with the times that there was nobody to call.
    pub(crate) failures: u32,
    pub(crate) last_error: Option<String>,
    pub(crate) failed_at: Time,
    /// The dead letters since the last acknowledgement.
    pub(crate) buried_in_a_row: u32,
    /// Whether the last failure was a refusal that was taken for an outage.
    pub(crate) is_excused: bool,
    /// Whether the operator has been told that it is failing.
    pub(crate) alarmed: bool,
    pub(crate) paused: Option<Pause>,
    /// The first and last sequence of each run of dead letters that is to be sent again.
    pub(crate) redrive: Vec<(u64, u64)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pause {
    /// Nobody, if it answered 410.
    pub(crate) by: Option<Name>,
    pub(crate) at: Time,
}

/// What follows a failed call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Sequel {
    /// Another try, after this many failures of its kind.
    Retry(u32),
    Bury,
    Pause,
}

impl Progress {
    pub(crate) fn at(position: Position) -> Self {
        Self { position, ..Self::default() }
    }

    pub(crate) fn outages(&self) -> u32 {
        self.failures.saturating_sub(self.refusals)
    }

    /// Moves on to `position`, past `acknowledged` messages and any that were not for this subscriber.
    pub(super) fn advance(&mut self, position: Position, acknowledged: u64) {
        // Those that were skipped while they were on their way have arrived after all.
        let ahead = position.sequence.saturating_sub(self.position.sequence);
        self.skipped = self.skipped.saturating_sub(acknowledged.saturating_sub(ahead));
        if ahead > 0 {
            self.move_to(position);
            self.failures = 0;
        }
        if acknowledged > 0 {
            self.succeed(acknowledged);
            self.buried_in_a_row = 0;
        }
    }

    pub(super) fn succeed(&mut self, acknowledged: u64) {
        (self.acknowledged, self.acknowledged_at) = (self.acknowledged + acknowledged, Time::now());
        self.failures = self.refusals;
    }

    pub(super) fn move_to(&mut self, position: Position) {
        self.failures = self.outages();
        (self.position, self.attempts, self.refusals, self.is_excused) = (position, 0, 0, false);
    }

    /// Records a failed call. Only one with the next message has `most_refusals`, and can end in a dead letter.
    pub(super) fn fail(&mut self, outcome: &Outcome, most_refusals: Option<u32>) -> Sequel {
        self.complain(&outcome.reason);
        let most_refusals = most_refusals.filter(|_| self.buried_in_a_row < limits::DEAD_LETTERS_IN_A_ROW);
        match (outcome.verdict, most_refusals) {
            (Verdict::Gone, _) => {
                self.paused.get_or_insert(Pause { by: None, at: Time::now() });
                Sequel::Pause
            }
            (Verdict::Refusal, Some(most)) => {
                self.refusals = self.refusals.saturating_add(1);
                if self.refusals >= most { Sequel::Bury } else { Sequel::Retry(self.refusals) }
            }
            _ => Sequel::Retry(self.outages()),
        }
    }

    /// Records what holds a subscriber up.
    pub(super) fn complain(&mut self, reason: &str) {
        (self.failures, self.is_excused) = (self.failures.saturating_add(1), false);
        (self.last_error, self.failed_at) = (Some(one_line(reason)), Time::now());
    }

    /// Moves past a message that is now a dead letter.
    pub(super) fn bury(&mut self, position: Position) {
        if position.sequence == self.position.sequence + 1 {
            self.advance(position, 0);
            self.buried_in_a_row += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(sequence: u64) -> Position {
        Position { sequence, ..Position::default() }
    }

    #[test]
    fn only_refusals_count_against_a_message() {
        let (mut progress, [outage, refusal]) = (Progress::default(), [Outcome::outage("503"), Outcome::refusal("no")]);
        let sequels = [&outage, &refusal, &outage, &outage, &refusal].map(|outcome| progress.fail(outcome, Some(2)));
        assert_eq!(sequels, [Sequel::Retry(1), Sequel::Retry(1), Sequel::Retry(2), Sequel::Retry(3), Sequel::Bury]);
        assert_eq!(progress.fail(&Outcome::new(Verdict::Gone, "410"), Some(2)), Sequel::Pause);
    }

    #[test]
    fn after_three_dead_letters_in_a_row_refusals_are_an_outage_until_one_gets_through() {
        let (mut progress, refusal) = (Progress::default(), Outcome::refusal("no"));
        for sequence in 1..=3 {
            assert_eq!(progress.fail(&refusal, Some(1)), Sequel::Bury);
            progress.bury(at(sequence));
        }
        assert_eq!([(); 2].map(|()| progress.fail(&refusal, Some(1))), [Sequel::Retry(1), Sequel::Retry(2)]);
        progress.advance(at(4), 0);
        assert_eq!(progress.fail(&refusal, Some(1)), Sequel::Retry(1), "a filtered message proves nothing");
        progress.advance(at(5), 1);
        assert_eq!(progress.fail(&refusal, Some(1)), Sequel::Bury);
    }

    #[test]
    fn a_message_that_was_skipped_on_its_way_counts_once() {
        let mut progress = Progress { skipped: 5, ..Progress::at(at(5)) };
        progress.advance(at(1), 1);
        assert_eq!((progress.position.sequence, progress.skipped, progress.acknowledged), (5, 4, 1));
    }
}

//! One subject on which every session of one shape that is keeping up hears the same frames.
//!
//! It goes at the pace of its fastest listener. When another falls too far behind, the channel takes a new subject and
//! the rest are invited to that. Asking the slow one to leave would not do: it may be frozen, and NATS holds up a
//! publisher for a subscriber that does not read.

use super::session::Room;
use super::{Outgoing, Shape, Step};
use crate::limits;
use soapbox_protocol::wire::frame::Span;
use std::collections::VecDeque;

#[derive(Debug, Default)]
pub(super) struct Channel {
    pub(super) id: u64,
    /// The sequence that its next frame follows.
    pub(super) head: u64,
    /// Its latest frames: the sequence that each follows, and its weight.
    recent: VecDeque<(u64, usize)>,
    recent_bytes: usize,
    pub(super) round: Round,
}

/// What sessions and the channel tell each other within a step.
#[derive(Debug, Default)]
pub(super) struct Round {
    pub(super) in_use: bool,
    /// The most that a listener at the head can take.
    pub(super) room: Room,
    /// The frames just sent, with their weights.
    pub(super) sent: Vec<(Span, usize)>,
    pub(super) overrun: bool,
    jumped: bool,
}

impl Channel {
    pub(super) fn new(step: &mut Step<'_>) -> Self {
        Self { id: step.fresh_number(), ..Self::default() }
    }

    /// Whether a session that has been sent everything through `sequence` is near enough to catch up.
    pub(super) fn is_within_reach(&self, sequence: u64) -> bool {
        sequence >= self.recent.front().map_or(self.head, |(after, _)| *after)
    }

    /// Skips what a listener has had already. The others get it in frames of their own.
    pub(super) fn keep_up_with(&mut self, sequence: u64) {
        if sequence > self.head {
            (self.head, self.round.jumped) = (sequence, true);
        }
    }

    /// Sends what there is room for. `false` if no session has this shape any more.
    pub(super) fn broadcast(&mut self, shape: Shape, step: &mut Step<'_>) -> bool {
        while !self.round.jumped
            && self.head < step.head
            && self.round.room.is_left()
            && let Some(page) = step.pages.page(self.head, shape)
        {
            let (span, weight) = (page.span, page.weight());
            step.outbox.push(Outgoing::Shared { channel: self.id, frame: page.into_frame(None) });
            self.round.room.spend(weight);
            self.round.sent.push((span, weight));
            self.remember(span.after, weight);
            self.head = span.through;
        }
        self.round.in_use
    }

    /// Whether the sessions must look again, because the channel has moved under them.
    pub(super) fn end_round(&mut self, step: &mut Step<'_>) -> bool {
        let round = std::mem::take(&mut self.round);
        if round.overrun {
            tracing::debug!(sequence = self.head, "a subscriber has fallen behind the shared subject");
            self.id = step.fresh_number();
        }
        if round.jumped {
            self.recent.clear();
            self.recent_bytes = 0;
        }
        round.overrun || round.jumped
    }

    fn remember(&mut self, after: u64, weight: usize) {
        self.recent.push_back((after, weight));
        self.recent_bytes += weight;
        while self.recent_bytes > limits::LAG_BYTES / 2
            && let Some((_, weight)) = self.recent.pop_front()
        {
            self.recent_bytes -= weight;
        }
    }
}

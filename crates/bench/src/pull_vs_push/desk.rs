//! Where a provider keeps its latest message for those who come to ask, and counts its work.

use bytes::Bytes;
use std::iter::Sum;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What providers have done.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Work {
    /// The requests that they made or answered.
    pub(super) calls: u64,
    /// The bytes of the bodies that they sent.
    pub(super) bytes: u64,
    /// The requests for which they had nothing.
    pub(super) wasted: u64,
}

impl Sum for Work {
    fn sum<I: Iterator<Item = Self>>(works: I) -> Self {
        works.fold(Self::default(), |all, one| Self {
            calls: all.calls + one.calls,
            bytes: all.bytes + one.bytes,
            wasted: all.wasted + one.wasted,
        })
    }
}

#[derive(Default)]
pub(super) struct Desk(Mutex<State>);

#[derive(Default)]
struct State {
    number: u64,
    body: Bytes,
    work: Work,
}

impl Desk {
    pub(super) fn put(&self, number: u64, body: Bytes) {
        let mut state = self.state();
        (state.number, state.body) = (number, body);
    }

    /// Answers a request for a message with what `part` takes of it, or with nothing if it is not there yet.
    pub(super) fn answer(&self, number: Option<u64>, part: impl FnOnce(&Bytes) -> Bytes) -> Bytes {
        let mut state = self.state();
        let answer = if number == Some(state.number) { part(&state.body) } else { Bytes::new() };
        state.work.calls += 1;
        state.work.bytes += answer.len() as u64;
        state.work.wasted += u64::from(answer.is_empty());
        answer
    }

    /// Counts a call that the provider makes itself.
    pub(super) fn note_call(&self, bytes: usize) {
        let work = &mut self.state().work;
        work.calls += 1;
        work.bytes += bytes as u64;
    }

    pub(super) fn work(&self) -> Work {
        self.state().work
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

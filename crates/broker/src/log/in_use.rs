//! The messages read from a log that somebody still holds.
//!
//! Forty subscribers behind one dead host all come back for the same message. They get the same copy, and with it the
//! same envelope.

use super::Logged;
use soapbox_protocol::wire::Time;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

#[derive(Default)]
pub(super) struct InUse(HashMap<(u64, Time), Weak<Logged>>);

impl InUse {
    /// The copy of `message` that is in use, or else `message` itself.
    pub(super) fn share(&mut self, message: Logged) -> Arc<Logged> {
        let key = (message.sequence, message.record.received);
        if let Some(copy) = self.0.get(&key).and_then(Weak::upgrade) {
            return copy;
        }
        // Swept only when it would otherwise grow, which spreads the cost evenly.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, copy| copy.strong_count() > 0);
            self.0.shrink_to(2 * self.0.len());
            self.0.reserve(self.0.len());
        }
        let message = Arc::new(message);
        self.0.insert(key, Arc::downgrade(&message));
        message
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::Record;

    #[test]
    fn a_message_is_shared_while_it_is_held_and_forgotten_after() {
        let mut in_use = InUse::default();
        let mut share =
            |sequence, time| in_use.share(Logged::new(sequence, Record { received: Time(time), ..Record::default() }));
        let held = share(1, 1);
        (2..10_000).for_each(|sequence| drop(share(sequence, 1)));
        assert!(Arc::ptr_eq(&held, &share(1, 1)) && !Arc::ptr_eq(&held, &share(1, 2)));
        assert!(in_use.0.len() < 10);
    }
}

//! What an operator with many partners needs of delivery.

mod apply;
mod content;
mod credentials;
mod dead_letters;
mod limits;
mod misbehaving;
mod steering;

use crate::lab::{Call, Command, Node, Reply, TOPIC, bulletin, fault};

impl Node {
    /// `soapbox subscriber VERB tsunami USER`.
    fn steer(&self, verb: &str, user: &str) -> Command {
        self.command(&["subscriber", verb, TOPIC, user])
    }

    /// `soapbox dead-letter VERB tsunami USER`.
    fn letters(&self, verb: &str, user: &str) -> Command {
        self.command(&["dead-letter", verb, TOPIC, user])
    }
}

/// Flags that make a dead letter soon.
const IMPATIENT: [&str; 4] = ["--retry-delay", "1ms", "--max-attempts", "2"];

/// An endpoint's script, which answers these warnings with a Fault.
fn refusing(bulletins: &'static [u64]) -> impl FnMut(&Call) -> Reply {
    |call| match bulletins.contains(&bulletin(call.text())) {
        true => Reply::new(500, fault("no such coast")),
        false => Reply::new(202, ""),
    }
}

/// An endpoint's script, which is down and asks to be left alone for longer than any test.
fn down(_: &Call) -> Reply {
    Reply::new(503, "back after lunch").header("retry-after", "3000")
}

//! What goes into the engine, which is what the journal holds, and what comes out.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use soapbox_protocol::{Name, adaff::UndoKind};
use std::{sync::Arc, time::Duration};

/// Milliseconds since the Unix epoch. The engine knows the time only from its entries.
pub type Millis = u64;

/// An event, and when it happened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// A time before that of the entry before counts as that one's.
    pub at: Millis,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened to a run. One that no longer applies, such as a second reply, changes nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Event {
    /// The first event of every run.
    Started,
    /// Answers [`Action::Bind`]. There is no `binding` if the task has no service.
    Bound { activity: usize, binding: Option<Binding> },
    /// Answers [`Action::Call`], however late.
    Replied { call: CallId, outcome: Outcome },
    /// Answers [`Action::Undo`]. There is no `error` if the provider confirmed it.
    Undone { call: CallId, undo: UndoKind, error: Option<String> },
    /// These calls left late, as the journal was slow. That time does not count against their providers.
    Delayed { calls: Vec<CallId>, by: Millis },
    /// The time of [`Engine::wake_at`](super::Engine::wake_at) has come.
    Tick,
    /// A new owner has replayed the journal. No action from before will be answered.
    Recovered,
    /// A person wants everything undone.
    Cancelled,
    /// A service that owes undos is now registered like this, and a person wants them sent accordingly.
    Mended { binding: Binding },
    /// A person wants the undos that gave up tried again, or has `settled` them with the providers by hand.
    Resumed { settled: bool },
}

/// The service that one try of an activity goes to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// Its name.
    pub service: Name,
    /// The group that it is in.
    pub group: Name,
    /// It performs a call once, however often that is sent with the same key.
    pub idempotent: bool,
    /// It has an operation that stops a call.
    pub can_abort: bool,
    /// It has an operation that reverses a finished call.
    pub can_restore: bool,
    /// How to reach it, which the engine only hands back. An undo must find the service that got the call, even if
    /// that has left the registry since.
    pub address: Value,
}

/// One try of one activity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallId {
    /// The activity's place in its process.
    pub activity: usize,
    /// Which try it is, from 1.
    pub number: u32,
}

/// How a call ended. Failures carry their reason, for people.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It took effect, with this output.
    Done(Value),
    /// The provider refused it, so it had no effect.
    Fault(String),
    /// It was not let in, as by an HTTP 503. Unlike a fault, that is no answer to an earlier copy with the same key.
    TurnedAway(String),
    /// It never left: there was no connection or responder, or its input does not fit the contract.
    NotSent(String),
    /// It may have taken effect: a broken connection, a 502 or 504, an empty or invalid reply.
    Unknown(String),
}

/// What the engine wants done. A call or an undo may be sent only once the entry that led to it is in the journal.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Action {
    /// Choose a service of `task`, given those `tried` so far, oldest first. Choosing has no effect outside, so its
    /// answer can share a journal write with the entry that asked.
    Bind { activity: usize, task: Name, tried: Vec<Arc<Binding>> },
    /// Call a provider, and wait as long as `patience` for its reply. The engine notices the timeout by itself.
    Call { request: Request, patience: Duration },
    /// Take back `request`, which gave `output` (null for an abort). This undo's own idempotency key is `key`. It must
    /// be answered, with an error if `timeout` passes.
    Undo { request: Request, undo: UndoKind, key: String, output: Arc<Value>, timeout: Duration },
    /// This service let a call time out, and should rank last for a while.
    Silent(Arc<Binding>),
}

/// A call as its provider gets it.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    /// Which call it is.
    pub call: CallId,
    /// Where it goes.
    pub binding: Arc<Binding>,
    /// Its `Idempotency-Key`, which its undo names in `Soapbox-Undoes`.
    pub key: String,
    /// Its input.
    pub input: Arc<Value>,
}

//! What the journal holds. A page is one write.

use crate::engine::{Engine, Entry, Millis};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use soapbox_protocol::adaff::{Run, RunStatus, Unsettled};
use soapbox_protocol::{Name, wire::Time};
use std::time::SystemTime;

/// All that a list or a heir needs to know of a run is outside its `content`, so they read two pages and no file.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Page {
    /// The node that wrote it, which owns the run if this is its last page.
    pub(crate) runner: String,
    pub(crate) standing: Standing,
    /// Only the first page has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) heading: Option<Heading>,
    /// The sequence of the page before, or 0 if that is the first.
    pub(super) previous: u64,
    pub(super) content: Stored,
}

/// A page's [`Content`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stored {
    Inline(Box<RawValue>),
    /// The name of an object.
    File(String),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Content {
    /// Only the first page has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) opening: Option<Opening>,
    pub(crate) entries: Vec<Entry>,
}

/// What tells a run from the others.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Heading {
    pub(crate) id: Name,
    pub(crate) user: Name,
    pub(crate) process: Name,
    pub(crate) version: u32,
    pub(crate) started: Millis,
    /// The hash of the request, if it had an idempotency key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<String>,
    /// The W3C trace context of its calls, so that they stay in one trace whichever node makes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) traceparent: Option<String>,
}

/// What a run's engine is made from.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Opening {
    /// The hash of the process's text.
    pub(crate) sha256: String,
    /// What its calls' keys begin with. The id will not do: an idempotency key gives the same again after a removal.
    pub(crate) stem: Name,
    pub(crate) requirement: Option<Value>,
    pub(crate) max_retry: Option<u32>,
    pub(crate) input: Value,
}

/// Where a run stands after a page.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub(crate) status: RunStatus,
    /// Nothing more happens unless a person asks, so it needs no owner.
    pub(crate) idle: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) finished: Option<Millis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unsettled: Vec<Unsettled>,
}

impl Standing {
    pub(crate) fn of(engine: &Engine) -> Self {
        let mut unsettled = engine.unsettled();
        unsettled.truncate(crate::limits::LISTED);
        Self {
            status: engine.status(),
            idle: engine.is_idle(),
            finished: engine.finished(),
            reason: engine.reason(),
            unsettled,
        }
    }

    /// Whether nothing can ever happen to it again.
    pub(crate) fn is_closed(&self) -> bool {
        self.idle && self.finished.is_some() && self.unsettled.is_empty() && self.status != RunStatus::Parked
    }
}

impl Heading {
    /// The run as a list has it.
    pub(crate) fn summary(&self, standing: Standing) -> Run {
        let Self { id, user, process, version, started, .. } = self.clone();
        let mut run = Run::new(id, process, version, user, standing.status, time(started));
        (run.finished, run.reason, run.unsettled) = (standing.finished.map(time), standing.reason, standing.unsettled);
        run
    }

    /// The run with its activities.
    pub(crate) fn describe(&self, engine: &Engine) -> Run {
        let mut run = self.summary(Standing::of(engine));
        (run.activities, run.unsettled) = (engine.activities(), engine.unsettled());
        run
    }
}

fn time(at: Millis) -> SystemTime {
    Time(at.saturating_mul(1_000)).known().unwrap_or(SystemTime::UNIX_EPOCH)
}

//! Every bound on processes and runs.

use std::time::Duration;

/// Activities in one process. Each keeps a bit for every other, to know which come before it.
pub(crate) const ACTIVITIES: usize = 1_000;

/// A process or a requirement as text: half a kilobyte for each activity, and well inside one NATS message.
pub(crate) const SOURCE_BYTES: usize = 512 << 10;

/// How much of a name or a value an error quotes.
pub(crate) const QUOTED_CHARS: usize = 80;

/// How much of a provider's words a run keeps.
pub(crate) const REASON_CHARS: usize = 500;

/// How many names a message lists.
pub(crate) const LISTED: usize = 12;

/// Levels of nesting, and links in a chain, of one expression. It is parsed and evaluated by recursion.
pub(crate) const EXPRESSION_DEPTH: usize = 100;

/// How many copies of its data an expression could make. `[@, @] | [@, @] | ...` doubles them at every step.
pub(crate) const EXPRESSION_COPIES: u64 = 4_096;

/// The step of a slice. The library adds it to an index without checking for overflow.
pub(crate) const SLICE_STEP: u32 = 1 << 20;

/// What an expression may give, counting its text and eight bytes for each value: the size of the largest message.
pub(crate) const RESULT_BYTES: usize = 32 << 20;

/// The cancellations that a plan in WS-BPEL spells out. A chain of dependencies gives the square of its length.
pub(crate) const BPEL_CANCELLATIONS: usize = 10_000;

/// How long a call may take if its activity does not say: as long as a delivery.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);

/// The longest timeout or deadline. A run holds its owner's memory until it ends.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(30 * 24 * 3600);

/// The paper's `max_retry`, if a run does not say.
pub(crate) const DEFAULT_RETRIES: u32 = 3;

/// The most that a run may say. Every try stays in its journal.
pub(crate) const MOST_RETRIES: u32 = 100;

/// The pause before a service that has failed gets the same call again. It doubles each time.
pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// The longest such pause, since someone is waiting for the run.
pub(crate) const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(5);

/// How long past its timeout a reply is awaited, so that a late success can be restored.
pub(crate) const GRACE: Duration = Duration::from_secs(60);

/// The pause before an undo that failed is sent again. It doubles each time.
pub(crate) const UNDO_PAUSE: Duration = Duration::from_millis(500);

/// The longest such pause.
pub(crate) const LONGEST_UNDO_PAUSE: Duration = Duration::from_secs(600);

/// An undo that a run waits for parks it after this many failures: about eight seconds, enough for a restart.
pub(crate) const UNDO_FAILURES_TO_PARK: u32 = 5;

/// After this many, about seven hours, an undo is left for a person. Every attempt stays in the journal.
pub(crate) const UNDO_FAILURES_TO_STOP: u32 = 50;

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

// The service

/// How long a run is kept after its end: enough to look into last week's failure.
pub(crate) const KEEP_RUNS: Duration = Duration::from_secs(7 * 24 * 3600);

/// The shortest and the longest time between two looks for expired runs, which is otherwise a tenth of their life.
pub(crate) const SWEEP_INTERVALS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(600));

/// The versions of one process that can still be started. They are stored in one record.
pub(crate) const VERSIONS: usize = 200;

/// The processes that a node keeps parsed.
pub(crate) const PROCESSES_CACHED: usize = 256;

/// How long a node goes by its copy of a process's versions, and so how long a change to them waits to answer.
pub(crate) const PROCESS_TRUST: Duration = Duration::from_millis(250);

/// How long a run goes by the node's copy of the catalog. A new run always asks whether that is up to date.
pub(crate) const CATALOG_TRUST: Duration = Duration::from_millis(250);

/// The runs that a node has in hand before it refuses to begin more. Its will names them all in one message.
pub(crate) const RUNS_PER_NODE: usize = 10_000;

/// How often a node stores its will, and looks for those of nodes that have gone.
pub(crate) const WILL_INTERVAL: Duration = Duration::from_secs(1);

/// What a page holds itself. More goes to the object store, so that a list of runs reads little.
pub(crate) const PAGE_BYTES: usize = 64 << 10;

/// The levels of an input or an output. The JSON reader takes 128, and a page puts a few around it.
pub(crate) const VALUE_DEPTH: usize = 100;

/// How long a write to the journal shows that the run is still this node's: less than the life of a lease.
pub(crate) const WRITE_TRUST: Duration = Duration::from_secs(4);

/// How long a reply that leads to nothing yet waits for another of its run, so that they share a write.
pub(crate) const REPLY_LINGER: Duration = Duration::from_millis(2);

/// A write to the journal that takes longer is not counted against the timeouts of the calls that waited for it.
pub(crate) const SLOW_WRITE: Duration = Duration::from_millis(250);

/// The pause before JetStream is asked again for what a run cannot do without.
pub(crate) const STORE_PAUSE: Duration = Duration::from_millis(250);

/// How many reads of JetStream one job has in flight.
pub(crate) const READS_AT_ONCE: usize = 32;

/// The longest that a request waits for a run or a provider: less than its caller waits for the answer.
pub(crate) const ANSWER_WAIT: Duration = Duration::from_secs(20);

/// How long a request waits for a run to have an owner: longer than a lease lasts, or a NATS cluster's election.
pub(crate) const OWNER_WAIT: Duration = Duration::from_secs(15);

/// How long an owner may take to answer: time for one write that is lost.
pub(crate) const OWNER_TIMEOUT: Duration = Duration::from_secs(6);

/// How often a request looks at a run that another node has.
pub(crate) const OWNER_POLL: Duration = Duration::from_millis(50);

/// How long a service that let a call time out ranks last.
pub(crate) const SILENCE_MEMORY: Duration = Duration::from_secs(60);

/// The subscriptions for providers' answers that a node keeps for later calls.
pub(crate) const IDLE_LINES: usize = 1_024;

/// How long a stopping node waits for the calls in flight.
pub(crate) const STOP_PATIENCE: Duration = Duration::from_secs(10);

/// How long it then takes to store its will. A node is gone within 15 seconds.
pub(crate) const LEAVE_TIMEOUT: Duration = Duration::from_secs(1);

//! The SDK's bounds.

use std::time::Duration;

/// Enough for the node to check one batch while it stores another and a third is on its way.
pub(crate) const BATCHES_IN_FLIGHT: usize = 4;
/// The bodies that may wait for a receipt. Past this, sending waits.
pub(crate) const QUEUE_BYTES: usize = 16 << 20;
/// What a message counts as on top of its body, which bounds the number of small ones.
pub(crate) const MESSAGE_OVERHEAD_BYTES: usize = 256;
/// How long a batch may take, and as long again for each that is ahead of it, before it is sent again. It is counted
/// afresh for each of its chunks.
pub(crate) const BATCH_TIMEOUT: Duration = Duration::from_secs(10);
/// How much longer it may take for each MiB that the node has to check.
pub(crate) const BATCH_TIMEOUT_PER_MIB: Duration = Duration::from_secs(1);
/// How often the node is asked whether it still has a batch that it has not answered.
pub(crate) const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// How long it has to say so, or to open a lane after a failure. Another node is tried then.
pub(crate) const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// Longer than a NATS cluster takes to elect a leader, and half the time for which the broker knows a repeat.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
/// The first and the longest wait before sending again.
pub(crate) const RETRY_DELAYS: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));
/// The bodies that a provider holds for subscribers in pull mode, unless it says otherwise.
pub(crate) const HOLD_BYTES: usize = 256 << 20;
/// How often a provider that is waiting on subscribers asks how far they have come.
pub(crate) const SETTLE_POLL: Duration = Duration::from_millis(100);
/// How often one that is not waiting asks, while it holds anything.
pub(crate) const SETTLE_INTERVAL: Duration = Duration::from_secs(5);
/// The calls that an offer performs at once. Further ones are refused, so that another service can be tried.
pub(crate) const CALLS_IN_HAND: usize = 4_096;
/// What an offer remembers of its calls: some 200,000 small ones.
pub(crate) const LEDGER_BYTES: usize = 64 << 20;
/// What a call counts as on top of its key and its output.
pub(crate) const CALL_OVERHEAD_BYTES: usize = 256;
/// How long an offer that stops waits for its last answers to leave.
pub(crate) const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

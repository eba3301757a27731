//! The command line's bounds.

use std::time::Duration;

/// How long a server may take over one file of a contract.
pub(crate) const FETCH_TIMEOUT: Duration = Duration::from_secs(30);
/// The smallest message limit that can be set: less would refuse nearly any envelope.
pub(crate) const MESSAGE_BYTES_LEAST: usize = 1 << 10;
/// The largest: it still crosses NATS in one chunked body. A file up to this size is left to the node to judge.
pub(crate) const MESSAGE_BYTES_MOST: usize = 128 << 20;
/// The largest attachment that can be allowed: in base64 it still crosses NATS in one chunked body.
pub(crate) const ATTACHMENT_BYTES_MOST: usize = 100 << 20;
/// The depth limits that can be set. JSON is converted by recursion, for which the node's XML threads have the stack.
pub(crate) const MESSAGE_DEPTHS: std::ops::RangeInclusive<i64> = 4..=1_000;
/// How often `tail` looks for more once it has caught up.
pub(crate) const TAIL_INTERVAL: Duration = Duration::from_millis(200);
/// How much of a subscriber's last error a table shows. `subscriber show` has all of it.
pub(crate) const CELL_BYTES: usize = 60;
/// A step of the demo that takes longer has gone wrong.
pub(crate) const DEMO_STEP_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause between the demo's steps on a terminal, so that a person can follow.
pub(crate) const DEMO_PAUSE: Duration = Duration::from_millis(1_500);
/// What the demo's subscribers may have received, or its providers done, and not yet shown.
pub(crate) const DEMO_ARRIVALS: usize = 64;
/// The files that `service import` has on their way at once: enough to keep a node busy, and each may be 64 MiB.
pub(crate) const IMPORTS_IN_FLIGHT: usize = 16;
/// How long one request waits for a run's end. Twice this is lost on a node that dies meanwhile.
pub(crate) const RUN_WAIT: Duration = Duration::from_secs(5);
/// How long a wait for a run outlasts its node: enough for a restart.
pub(crate) const RUN_PATIENCE: Duration = Duration::from_secs(60);
/// How often it asks meanwhile.
pub(crate) const RUN_POLL: Duration = Duration::from_millis(250);
/// How much of an activity's output or error a table shows. `--json` has all.
pub(crate) const RESULT_SHOWN_BYTES: usize = 100;
/// An invite on standard input, with whatever a mail has put around it.
pub(crate) const INVITE_BYTES: usize = 16 << 10;

/// A file that a subscriber's flag names, such as a bundle of authorities. The node takes a little less.
pub(crate) const SETTING_FILE_BYTES: usize = 512 << 10;

/// A file of settings, for `apply` or `serve`: enough for tens of thousands of subscribers.
pub(crate) const SETTINGS_FILE_BYTES: usize = 16 << 20;

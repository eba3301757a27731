//! The broker's bounds.

use std::ops::RangeInclusive;
use std::time::Duration;

// Topics

/// How long a node goes by its copy of a topic. A write that narrows a topic waits this long before it answers.
pub(crate) const TOPIC_FRESHNESS: Duration = Duration::from_millis(250);
/// They are stored in the topic's record, which must fit a NATS payload.
pub(crate) const PUBLISHERS: usize = 5_000;
/// So is the fixed reply.
pub(crate) const REPLY_BYTES: usize = 64 << 10;
/// And the names of the SOAP headers to keep: this many, of at most this many bytes.
pub(crate) const KEPT_HEADER_NAMES: (usize, usize) = (32, 512);
/// A message's kept headers travel in every frame that holds it, and cannot be fetched apart.
pub(crate) const KEPT_HEADER_BYTES: usize = 64 << 10;
/// How long a message is kept once every subscriber has it, unless its topic says.
pub(crate) const REPLAY_WINDOW: Duration = Duration::from_secs(24 * 3600);
/// How many breaking changes a refused update names.
pub(crate) const CHANGES_SHOWN: usize = 10;

// The log

/// How long a publisher's id is remembered. JetStream keeps the ids in memory.
pub(crate) const DUPLICATE_WINDOW: Duration = Duration::from_secs(120);
/// Appends that await JetStream's answer. The client library hangs at 5,000.
pub(crate) const APPENDS_IN_FLIGHT: usize = 4_096;
/// How often a message is offered under a new key, when JetStream has kept the old one of a message that it refused.
pub(crate) const APPEND_KEYS: u32 = 32;
/// What a message counts as in memory, on top of its text.
pub(crate) const MESSAGE_OVERHEAD_BYTES: usize = 256;
/// The newest messages of a topic that its owner keeps in memory, for the subscribers that are keeping up.
pub(crate) const TAIL_BYTES: usize = 32 << 20;
/// One read of the log ends with the message that passes this. It is about a page.
pub(crate) const READ_BYTES: usize = 512 << 10;
/// The messages that one read asks JetStream for at once.
pub(crate) const READ_AHEAD: usize = 32;
/// The reads of one topic's log that run at once, however many subscribers are behind.
pub(crate) const READS_IN_FLIGHT: usize = 8;
/// The wait before reading again after a failure.
pub(crate) const READ_RETRY: Duration = Duration::from_secs(1);
/// A stored body this old that no message refers to will never have one.
pub(crate) const ORPHAN_AGE: Duration = Duration::from_secs(3600);

// Publishing

/// The lanes that a node remembers. A provider whose lane is forgotten opens another.
pub(crate) const LANES: usize = 16_384;
/// How long a batch waits for the one before it. Its provider has sent it again by then.
pub(crate) const LANE_TIMEOUT: Duration = Duration::from_secs(15);
/// What a full batch needs for its last message's id and trace context.
pub(crate) const BATCH_OVERHEAD_BYTES: usize = 4 << 10;

// Owners

/// How often a node looks for topics with no owner.
pub(crate) const SCAN_INTERVAL: Duration = Duration::from_secs(1);
/// How long a request waits for an owner: a dead node's lease, and a change of NATS leader on top.
pub(crate) const OWNER_WAIT: Duration = Duration::from_secs(15);
/// How often it asks meanwhile.
pub(crate) const OWNER_POLL: Duration = Duration::from_millis(20);
/// How long it waits for an owner that has heard it.
pub(crate) const OWNER_TIMEOUT: Duration = Duration::from_secs(6);
/// The requests that an owner works on at once.
pub(crate) const OWNER_REQUESTS: usize = 64;
/// How often cursors are stored, which bounds what a crash repeats.
pub(crate) const CURSOR_INTERVAL: Duration = Duration::from_millis(500);
/// How often an owner looks at its topic and log, in case it has missed a notice.
pub(crate) const WATCH_INTERVAL: Duration = Duration::from_secs(2);
/// How often it purges the log, unless the replay window is shorter.
pub(crate) const PURGE_INTERVAL: Duration = Duration::from_secs(60);
/// The cursors under one key. With the longest errors they still fit a NATS payload.
pub(crate) const SHELF_SUBSCRIBERS: usize = 128;
/// The records that are read from or written to a bucket at once.
pub(crate) const RECORDS_IN_FLIGHT: usize = 32;
/// How long a stop waits for calls in flight.
pub(crate) const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
/// How long it takes in all, which leaves the node time to stop NATS within 15 s.
pub(crate) const STOP_TIMEOUT: Duration = Duration::from_secs(12);

// Delivery

/// How long a call may take, unless its subscriber says.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// What a subscriber may say.
pub(crate) const CALL_TIMEOUTS: RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(3600);
/// The first wait after a failure, unless its subscriber says.
pub(crate) const RETRY_DELAY: Duration = Duration::from_secs(1);
/// What a subscriber may say. The waits double up to the end of this range.
pub(crate) const RETRY_DELAYS: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_secs(300);
/// The longest `Retry-After` that is honoured, so that one wrong reply cannot stop a feed for a year.
pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(3600);
/// The first and the longest wait between roll calls for a subscriber with no instance.
pub(crate) const ROLL_CALL_DELAYS: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(5));
/// How long an instance that owes a report may be quiet before it is asked, unless its timeout is short.
pub(crate) const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// The most that a page of several messages unpacks to. Each frame costs every subscriber system calls both ways.
pub(crate) const PAGE_BYTES: usize = 500 << 10;
/// From this many subscribers on, compressing a page tightly costs less than it saves in carrying it.
pub(crate) const TIGHT_AUDIENCE: usize = 48;
/// The compressed pages that a topic keeps, for subscribers that are a little behind others.
pub(crate) const PAGE_CACHE_BYTES: usize = 4 << 20;
/// What a frame counts as on top of its page, which bounds the number of small ones.
pub(crate) const FRAME_OVERHEAD_BYTES: usize = 1 << 10;
/// The frames that an instance may have unacknowledged. When they run out, what is pending gathers into larger ones.
pub(crate) const WINDOW_FRAMES: usize = 8;
/// The same in bytes: enough to keep it busy for a round trip.
pub(crate) const WINDOW_BYTES: usize = 256 << 10;
/// How far an instance may fall behind on a shared channel. NATS and the instance hold this much for it.
pub(crate) const LAG_BYTES: usize = 2 << 20;
/// The reports that are taken in before frames are sent again.
pub(crate) const REPORTS_PER_STEP: usize = 4_096;
/// How long the answer to a change of a topic waits for the catalog to show it.
pub(crate) const CATALOG_WAIT: Duration = Duration::from_secs(5);

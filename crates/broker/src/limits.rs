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
/// How long any replica has to answer a read. One that is frozen or cut off still gets its share of them.
pub(crate) const REPLICA_TIMEOUT: Duration = Duration::from_secs(1);
/// How long reads then go to the leader alone, which is slower.
pub(crate) const REPLICA_DISTRUST: Duration = Duration::from_secs(30);
/// A stored body this old that no message refers to will never have one.
pub(crate) const ORPHAN_AGE: Duration = Duration::from_secs(3600);

// Publishing

/// The lanes that a node remembers. A provider whose lane is forgotten opens another.
pub(crate) const LANES: usize = 16_384;
/// How long a batch waits for the one before it. Its provider has sent it again by then.
pub(crate) const LANE_TIMEOUT: Duration = Duration::from_secs(40);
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
/// How long `status` waits for each thing that it asks of JetStream.
pub(crate) const STATUS_TIMEOUT: Duration = Duration::from_secs(3);
/// The streams that it asks about at once. Those with no leader take all that time.
pub(crate) const STATUS_STREAMS: usize = 512;
/// A replica answers its leader each second, so one that has been silent for this long is reported.
pub(crate) const REPLICA_SILENCE: Duration = Duration::from_secs(3);
/// So is one that lacks more writes than this. A busy stream's replicas always lack a few.
pub(crate) const REPLICA_LAG: u64 = 64;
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

// Subscribers' settings

/// They are stored under one key, and travel in one request. Enough for a bundle of authorities.
pub(crate) const SETTINGS_BYTES: usize = 384 << 10;
/// How often a message may be refused, unless its subscriber says. With the usual waits that takes about three minutes.
pub(crate) const MAX_ATTEMPTS: u32 = 8;
/// What a subscriber may say.
pub(crate) const ATTEMPTS: RangeInclusive<u32> = 1..=1_000_000;
/// Calls a second: from one a day to what a timer can pace.
pub(crate) const RATES: RangeInclusive<f64> = 0.000_01..=1_000.;
/// How late a timer may fire.
pub(crate) const TIMER_SLACK: Duration = Duration::from_millis(2);
/// How long a quiet may bring a heartbeat.
pub(crate) const HEARTBEAT_INTERVALS: RangeInclusive<Duration> =
    Duration::from_millis(10)..=Duration::from_secs(30 * 24 * 3600);
/// Any shorter, and a healthy subscriber would lose messages to the difference between two nodes' clocks.
pub(crate) const EXPIRY_LEAST: Duration = Duration::from_millis(100);
/// How long a replaced secret goes on signing, unless the admin says.
pub(crate) const OLD_SECRET_LIFE: Duration = Duration::from_secs(24 * 3600);
/// A shorter value is not looked for in replies.
pub(crate) const SECRET_LEAST_BYTES: usize = 4;
/// The latest messages that a `--set` is tried on.
pub(crate) const EXAMPLES: usize = 8;

// Steering

/// How long a pause, or any other change to a subscriber, waits for its call in flight before cutting that off.
pub(crate) const HOLD_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a test call may take, so that its caller is answered in time.
pub(crate) const TEST_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a call waits for an instance of the SDK to answer a roll call.
pub(crate) const ROLL_CALL_WAIT: Duration = Duration::from_secs(1);
/// The failed calls that are remembered of each subscriber.
pub(crate) const FAILURES_KEPT: usize = 10;
/// And those that went well.
pub(crate) const SUCCESSES_KEPT: usize = 4;
/// How much of each reply is.
pub(crate) const REPLY_SHOWN: usize = 1 << 10;
/// How much of a test's request is shown.
pub(crate) const REQUEST_SHOWN: usize = 64 << 10;
/// How often backlogs are cut to `--expire-after` and `--max-backlog`.
pub(crate) const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

// Dead letters

/// After this many in a row it is the subscriber that is broken, and not the messages.
pub(crate) const DEAD_LETTERS_IN_A_ROW: u32 = 3;
/// The most that one subscriber has. The owner keeps their places in memory.
pub(crate) const DEAD_LETTERS: usize = 10_000;
/// A larger body is stored apart, so that a list need not read it.
pub(crate) const LETTER_BODY_BYTES: usize = 32 << 10;
/// The redrives of single letters that may be waiting. They are stored with the cursor.
pub(crate) const REDRIVES: usize = 64;

// Room

/// The least `--max-size`: room for a few full batches.
pub(crate) const TOPIC_LEAST_BYTES: u64 = 1 << 20;
/// What a stored file takes beside its content, at most.
pub(crate) const OBJECT_OVERHEAD_BYTES: usize = 2 << 10;

/// How long a node goes by its own count of a topic's size, and by the owner's word that it is full.
pub(crate) const GAUGE_FRESHNESS: Duration = Duration::from_millis(250);
/// The share of its limit at which a topic warns.
pub(crate) const FILLING: f64 = 0.8;
/// That at which it gives up its replay window.
pub(crate) const CROWDED: f64 = 0.9;
/// That down to which it then purges.
pub(crate) const RELIEVED: f64 = 0.75;
/// That below which it may warn again.
pub(crate) const ROOMY: f64 = 0.7;

// Events

/// The outages in a row at which a subscriber is reported as failing.
pub(crate) const OUTAGES_TOLD: u32 = 3;
/// How often one subscriber's skipped messages are reported, or one topic's being full.
pub(crate) const EVENT_INTERVAL: Duration = Duration::from_secs(60);
/// The size of the topic of events, unless an admin changes it.
pub(crate) const EVENTS_BYTES: u64 = 64 << 20;
/// How long events are still kept while JetStream is full: time for an operator to come and read them.
pub(crate) const EVENTS_WHEN_FULL: Duration = Duration::from_secs(3600);
/// How often storing one event is tried, a second apart: long enough for a change of NATS leader.
pub(crate) const EVENT_TRIES: u32 = 30;
/// The reports whose spans are being made. Past this, spans are dropped so that delivery is not held up.
pub(crate) const TRACED_REPORTS: usize = 1_024;
/// The time over which rates are averaged.
pub(crate) const RATE_WINDOW: Duration = Duration::from_secs(5);

/// A snapshot's chunk. Each is acknowledged, and JetStream has 8 MiB of them under way.
pub(crate) const SNAPSHOT_CHUNK_BYTES: usize = 256 << 10;
/// Room for the longest name of a stream, and far below the length at which NATS drops a connection.
pub(crate) const SNAPSHOT_SUBJECT_BYTES: usize = 256;
/// The acknowledgements in one request: hundreds of subjects.
pub(crate) const SNAPSHOT_ACKNOWLEDGEMENT_BYTES: usize = 64 << 10;
/// Text that agrees with this much of the start of a secret is taken for a piece of it.
pub(crate) const SECRET_START_BYTES: usize = 24;

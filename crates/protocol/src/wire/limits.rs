//! The protocol's bounds.

use std::time::Duration;

/// Several names go into one subject, and NATS drops a connection whose subject passes 4 KB.
pub const NAME_BYTES: usize = 64;
/// It begins each stream's name, which is a folder's too.
pub const PREFIX_BYTES: usize = 32;
/// What other APIs allow for an idempotency key. JetStream keeps each id in memory for the duplicate window.
pub const ID_BYTES: usize = 255;
/// An error travels in headers, and may quote a user's text.
pub const ERROR_BYTES: usize = 4 << 10;
/// The W3C's advice for `tracestate`, and ample for the other values that a publisher may send as headers.
pub const HEADER_VALUE_BYTES: usize = 512;
/// Headers count toward a NATS payload, so bodies leave this much room for them.
pub const HEADER_ROOM_BYTES: usize = 8 << 10;
/// A larger chunk would hold up everything else on its connection.
pub const CHUNK_BYTES: usize = 1 << 20;
/// The largest body that is put together from chunks: a 64 MiB contract, with room for JSON's escapes.
pub const BODY_BYTES: usize = 160 << 20;
/// How long one side waits for the other to send or to ask for the next chunk.
pub const CHUNK_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than a node waits for a topic's owner, so that the caller hears the node's reason.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// The items in a page, unless the caller says.
pub const PAGE_ITEMS: usize = 200;
/// The most items in a page.
pub const PAGE_ITEMS_MOST: usize = 1_000;
/// The most messages in a batch. All of them are in flight to JetStream at once.
pub const BATCH_MESSAGES: usize = 512;
/// What a batch of several messages is filled to: little enough that the first of a burst are delivered while the
/// rest are being checked.
pub const BATCH_BYTES: usize = 256 << 10;
/// The most that a frame may unpack to: well above what the broker puts in one.
pub const FRAME_BYTES: usize = 4 << 20;
/// Frames that a receiver keeps while an earlier one is on its way. Past this they are dropped, and sent again.
pub const EARLY_FRAMES: usize = 64;
/// A handler's reason for failing is stored with the subscriber's cursor.
pub const REASON_BYTES: usize = 500;
/// The time to live of a service that an SDK keeps alive, unless it has its own: how long a dead provider is found.
pub const SERVICE_TTL: Duration = Duration::from_secs(30);
/// Often enough that two renewals may be lost.
pub const RENEWALS_PER_TTL: u32 = 4;
/// How often a quiet connection is pinged, with several servers to choose from and with one. Three pings without an
/// answer end it, and nothing else shows a server that is frozen or cut off.
pub const PINGS: (Duration, Duration) = (Duration::from_millis(1_500), Duration::from_secs(5));
/// How long one of several servers has to take a connection, before the next is tried.
pub const DIAL_TIMEOUT: Duration = Duration::from_secs(3);
/// How many refusals in a row mean that a token is wrong. Each reload of a server's users can cause one.
pub const SIGN_IN_TRIES: usize = 4;
/// The wait after the first of them. It doubles.
pub const SIGN_IN_PAUSE: Duration = Duration::from_millis(20);
/// When nothing has worked for this long, the server may be cut off from its cluster. An election takes less.
pub const STRANDED: Duration = Duration::from_secs(10);
/// How long an SDK tries a call again in a cluster: time for an election, and for a dead node's leases to end.
pub const FAILOVER_PATIENCE: Duration = Duration::from_secs(60);
/// How long its first try may take. A frozen node still gets its share of requests.
pub const FIRST_TRY: Duration = Duration::from_secs(6);
/// The wait between two tries.
pub const RETRY_PAUSE: Duration = Duration::from_millis(250);

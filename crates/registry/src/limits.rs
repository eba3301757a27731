//! The registry's bounds.

use std::ops::RangeInclusive;
use std::time::Duration;

/// The mean keys in a block past which a unit grows. It keeps false positives under 1% at every stage of growth.
pub(crate) const BLOCK_KEYS: usize = 8;
/// The mean below which it shrinks: far enough from the other that a unit never goes back and forth.
pub(crate) const BLOCK_KEYS_LEAST: usize = 3;
/// The blocks that are allocated together, and so the most that growth ever copies: 64 KiB.
pub(crate) const PAGE_BLOCKS: usize = 1_024;

/// A task's features. At four bits each, a configuration is one word.
pub(crate) const FEATURES: usize = 16;
/// The services that a find gives, unless the caller says.
pub(crate) const FOUND: usize = 25;
/// The most that it gives, as with a page of a list.
pub(crate) const FOUND_MOST: usize = 1_000;

/// A service's free fields. With the bounds below, its record is well within a NATS payload.
pub(crate) const FIELDS: usize = 64;
/// All of those fields together. Anything longer is an attachment.
pub(crate) const FIELDS_BYTES: usize = 32 << 10;
/// The name of a field, an attachment or an operation: what file systems allow.
pub(crate) const LABEL_BYTES: usize = 255;
/// An expression for the input of an undo. It is parsed by recursion, so its length also bounds its depth.
pub(crate) const EXPRESSION_BYTES: usize = 1_024;
/// A service's attachments.
pub(crate) const ATTACHMENTS: usize = 64;
/// One attachment, unless the operator says. In base64 it still crosses NATS as one chunked body.
pub const ATTACHMENT_BYTES: usize = 64 << 20;
/// A shorter time to live would end between two renewals on a busy node, and a longer one means "for ever".
pub(crate) const TTLS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(366 * 24 * 60 * 60);
/// The names that an error offers in place of one that is unknown.
pub(crate) const NAMES_LISTED: usize = FEATURES;

/// How often an idle node reads the catalog's changes and removes what has expired.
pub(crate) const UPKEEP_INTERVAL: Duration = Duration::from_millis(500);
/// Expired services that are being removed at once.
pub(crate) const WRITES_IN_FLIGHT: usize = 32;
/// Registrations that are being stored at once. The rest wait in the node, since a write that queued in JetStream
/// would use up the time that it has to be acknowledged in.
pub(crate) const REGISTRATIONS_IN_FLIGHT: usize = 128;
/// How often topics are compared with their entries, for a change that a node did not live to record.
pub(crate) const TOPICS_INTERVAL: Duration = Duration::from_secs(10);
/// A registration that has taken this long is given up, so that none can refer to a file that has been cleared away.
pub(crate) const WRITE_TIMEOUT: Duration = Duration::from_secs(120);
/// How often files are looked over. One that nothing has referred to between two looks is cleared away.
pub(crate) const FILES_INTERVAL: Duration = Duration::from_secs(300);

/// `f_max`: a term with more descriptions than this is popular, and its peer is sent no more of them.
/// A lower one saves copies, and makes more queries widen.
pub(crate) const RARE_TERM_DESCRIPTIONS: usize = 10;
/// The peers to which a query widens at most. Among 400, most descriptions reach one of so many for a term anyway.
pub(crate) const KEEPERS: usize = 32;
/// The popular terms that ride on a message: about as many as arise while word of one reaches 400 peers.
pub(crate) const NEWS_TERMS: usize = 256;
/// A widening query next asks this fraction of the peers that it has asked: few round trips, and few asked in vain.
pub(crate) const WIDENING_DIVISOR: usize = 4;
/// Ample for words that a person types. Each of their terms is looked for in every hit.
pub(crate) const QUERY_BYTES: usize = 1_000;
/// The descriptions that a home sends at once. A peer answers no search while it stores them.
pub(crate) const PARCEL_DESCRIPTIONS: usize = 32;
/// The requests of other peers that one works on at once. Most of them are waiting for it to settle.
pub(crate) const PEER_REQUESTS: usize = 8_192;
/// A peer that lets this pass twice running is struck off, which makes about the life of a lease.
pub(crate) const PEER_TIMEOUT: Duration = Duration::from_millis(2_500);
/// How long a peer works on before it says that it is behind: well before it would be taken for silent.
pub(crate) const SETTLE_WAIT: Duration = Duration::from_secs(1);
/// How long a search waits for a refill: enough to strike off a frozen node, and less than a node has to stop in.
pub(crate) const REFILL_WAIT: Duration = Duration::from_secs(10);
/// The pause before a peer that is behind is asked again.
pub(crate) const REFILL_POLL: Duration = Duration::from_millis(20);
/// How often an idle peer reads the roll, to learn that it was struck off while it was frozen or cut off.
pub(crate) const ROLL_INTERVAL: Duration = Duration::from_secs(1);
/// A node that stops waits this long to leave the roll and say so. If it cannot, the others will find it silent.
pub(crate) const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

/// The sites in a subgroup, with its leader, as in the paper.
pub(crate) const SUBGROUP_SITES: usize = 5;
/// The subgroups next to one, as in the paper.
pub(crate) const SUBGROUP_NEIGHBOURS: usize = 3;
/// How often a site announces itself to all, and how long it waits before it tries anything on the link again.
pub(crate) const BEACON_INTERVAL: Duration = Duration::from_secs(1);
/// A site that has not been heard for this long leaves the tree. A node's restart takes less.
pub(crate) const SITE_SILENCE: Duration = Duration::from_secs(10);
/// The versions of one key. Each needs a site that wrote while it was cut off from all the others that did.
pub(crate) const VERSIONS: usize = 64;
/// All of them as JSON. It holds two of the largest entries, and fits a NATS payload on the link and in the bucket.
pub(crate) const REGISTER_BYTES: usize = 960 << 10;
/// The files of a service that replicates. A site holds them in memory until it has them all.
pub(crate) const SHARED_FILES_BYTES: u64 = 256 << 20;
/// The `max_payload` that a link must have: NATS's default.
pub(crate) const LINK_PAYLOAD_BYTES: usize = 1 << 20;
/// The URL of a link, which is part of an invite.
pub(crate) const LINK_URL_BYTES: usize = 2_048;
/// The messages that wait to be opened, beyond which they are lost: two beacons from each of 200 sites, and answers.
pub(crate) const LINK_QUEUE: usize = 512;
/// The questions that a site works on at once: all that its seven edges can ask.
pub(crate) const LINK_ANSWERS: usize = 8 * RECORDS_IN_FLIGHT;
/// How often the link is pinged. Its silence is noticed after two or three.
pub(crate) const LINK_PING: Duration = Duration::from_secs(5);
/// How long a link may take to let us in.
pub(crate) const LINK_DIAL: Duration = Duration::from_secs(8);
/// How often a site knocks with an invite: long enough for a node to take over a dead one's lease.
pub(crate) const KNOCKS: usize = 7;
/// The stamps in one stretch of a feed: at most 100 KB.
pub(crate) const CHANGES: usize = 512;
/// How long they may take to come.
pub(crate) const CHANGES_TIMEOUT: Duration = Duration::from_secs(5);
/// The records, or the part of a file, in one answer. A single record may be larger.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;
/// How long that may take. With the files in flight, a site needs about 100 KB/s from the link.
pub(crate) const CHUNK_TIMEOUT: Duration = Duration::from_secs(20);
/// How often a chunk is asked for again before the whole file is.
pub(crate) const CHUNK_RETRIES: usize = 2;
/// How long a status tells of a failure to read a feed: until the next try would have failed too.
pub(crate) const SETBACK_SHOWN: Duration = Duration::from_secs(70);
/// The records from one edge that are being stored at once, with their files.
pub(crate) const RECORDS_IN_FLIGHT: usize = 16;
/// Records with more bytes of files than this go one at a time.
pub(crate) const SMALL_FILES_BYTES: usize = 64 << 10;
/// How often a node asks for the lease of a group that another has.
pub(crate) const SESSION_POLL: Duration = Duration::from_millis(500);
/// How often a site looks for rights in a group whose users have been removed.
pub(crate) const RIGHTS_INTERVAL: Duration = Duration::from_secs(5);
/// How long joining, leaving and forgetting wait for the other sites. With the steps around it, still less than a caller waits.
pub(crate) const HANDOVER_WAIT: Duration = Duration::from_secs(12);
/// How often they look meanwhile.
pub(crate) const HANDOVER_POLL: Duration = Duration::from_millis(50);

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
/// How often topics are compared with their entries, for a change that a node did not live to record.
pub(crate) const TOPICS_INTERVAL: Duration = Duration::from_secs(10);
/// A registration that has taken this long is given up, so that none can refer to a file that has been cleared away.
pub(crate) const WRITE_TIMEOUT: Duration = Duration::from_secs(120);
/// How often files are looked over. One that nothing has referred to between two looks is cleared away.
pub(crate) const FILES_INTERVAL: Duration = Duration::from_secs(300);

//! The node's bounds.

use std::time::Duration;

/// How often to look again at a lock, or at a starting server's log. Neither can be awaited.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A program that takes longer to print its version is not a NATS server.
pub(crate) const NATS_VERSION_TIMEOUT: Duration = Duration::from_secs(10);
/// After a crash NATS reads its whole store before it listens, which takes minutes for a large one.
pub(crate) const NATS_START_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// How long NATS may take to close its store before it is killed.
pub(crate) const NATS_STOP_TIMEOUT: Duration = Duration::from_secs(3);
/// The server of a node that was killed holds the store for `NATS_STOP_TIMEOUT` at most.
pub(crate) const STORE_LOCK_TIMEOUT: Duration = Duration::from_secs(6);
/// Lines of a failed program's output that are quoted: enough for the cause and what led to it.
pub(crate) const QUOTED_LINES: usize = 3;
/// Fetching the package lists and one package over a slow line.
pub(crate) const INSTALL_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// The embedded server is started again after this long, and twice as long each time that it does not last.
pub(crate) const NATS_RESTART_DELAY: Duration = Duration::from_millis(100);
/// Restarts in a row that did not last. More would only hide from the operator that the node cannot work.
pub(crate) const NATS_RESTARTS: u32 = 6;
/// A server that has run this long has lasted.
pub(crate) const NATS_STEADY: Duration = Duration::from_secs(10);

/// How long a starting node keeps trying while NATS elects leaders, or other servers and nodes are starting too.
pub(crate) const START_PATIENCE: Duration = Duration::from_secs(60);
/// The wait between two of those tries.
pub(crate) const START_PAUSE: Duration = Duration::from_secs(1);
/// A node that is just exiting lets go of its data folder within this.
pub(crate) const DATA_LOCK_TIMEOUT: Duration = Duration::from_millis(500);
/// A node is gone within 15 seconds of being told to stop, and exiting takes a moment too.
pub(crate) const STOP_TIMEOUT: Duration = Duration::from_millis(14_500);
/// Closing a connection takes no time unless its server is gone already.
pub(crate) const CLOSE_TIMEOUT: Duration = Duration::from_millis(200);

/// How long NATS may take to read its users again. It checks every connection's token anew, in about a millisecond each.
pub(crate) const NATS_RELOAD_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a client has for its TLS handshake with NATS. The server's own two seconds are short for a crowd.
pub(crate) const NATS_TLS_TIMEOUT: Duration = Duration::from_secs(10);
/// The notices of changed permissions that one reload answers.
pub(crate) const PERMISSION_NOTICES: usize = 1_024;
/// The time that a user's own new token has to reach them, before the connection that it travels on is closed.
pub(crate) const OWN_TOKEN_GRACE: Duration = Duration::from_millis(500);
/// How often all permissions are read again, in case a node died between storing a change and telling of it.
pub(crate) const PERMISSIONS_REVIEW: Duration = Duration::from_secs(30);
/// How soon they are read again after a failure.
pub(crate) const PERMISSIONS_RETRY: Duration = Duration::from_secs(1);

/// How often a backup, or one snapshot in it, is begun before that is given up.
pub(crate) const BACKUP_TRIES: u32 = 8;
/// The wait before a snapshot's second try. It grows, so that the tries outlast the election of a stream's leader.
pub(crate) const SNAPSHOT_PAUSE: Duration = Duration::from_millis(400);
/// The chunks of a snapshot that one request acknowledges: half of what JetStream has under way.
pub(crate) const SNAPSHOT_CHUNKS: usize = 16;
/// A transfer that is silent for this long has lost its server.
pub(crate) const SNAPSHOT_SILENCE: Duration = Duration::from_secs(20);
/// The wait before a chunk that nobody took is sent again.
pub(crate) const RESTORE_PAUSE: Duration = Duration::from_millis(20);
/// Enough of those for the five seconds after which NATS gives a restore up.
pub(crate) const RESTORE_TRIES: usize = 250;
/// Once it has all of a snapshot, NATS unpacks and reads it before it answers.
pub(crate) const RESTORE_TIMEOUT: Duration = Duration::from_secs(60 * 60);
/// A manifest takes about 1 KB for each stream.
pub(crate) const MANIFEST_BYTES: u64 = 256 << 20;
/// The leases of a node that has died are gone within this.
pub(crate) const LEASES_END: Duration = Duration::from_secs(8);

//! The platform's bounds.

use std::time::Duration;

/// A JetStream request that takes longer has been lost, as happens when a stream's leader dies.
pub(crate) const JETSTREAM_TIMEOUT: Duration = Duration::from_secs(5);
/// How soon a request is made again that met the server in the middle of a reload.
pub(crate) const RELOAD_POLL: Duration = Duration::from_millis(20);
/// How long a reload waits for the requests in flight. All others wait behind it, and a revocation must not.
pub(crate) const RELOAD_PAUSE: Duration = Duration::from_millis(500);
/// A health check must answer before its caller gives up.
pub(crate) const READY_TIMEOUT: Duration = Duration::from_secs(1);
/// Time enough to move the largest contract to or from the object store. Its reader hangs if the server dies.
pub(crate) const OBJECT_TIMEOUT: Duration = Duration::from_secs(25);

/// How long a dead node's work waits for another node.
pub(crate) const LEASE_LIFE: Duration = Duration::from_secs(5);
/// How long a holder trusts a renewal, counted from before it was sent. The rest of the life is for clock drift.
pub(crate) const LEASE_TRUST: Duration = Duration::from_secs(4);
/// Often enough that two renewals may be lost.
pub(crate) const LEASE_RENEWAL: Duration = Duration::from_secs(1);

/// The request bodies that one endpoint works on at once. Further requests wait in the subscription.
pub(crate) const ENDPOINT_BYTES: usize = 256 << 20;
/// What a small request counts as, which bounds their number at 1,024.
pub(crate) const REQUEST_LEAST_BYTES: usize = 256 << 10;

/// What is read of an HTTP reply: enough for any Fault's reason, and little enough for one that never ends.
pub(crate) const REPLY_BYTES: usize = 64 << 10;
/// What browsers and proxies take. A URL is stored with its subscriber.
pub(crate) const URL_BYTES: usize = 2_048;
/// Shorter than most servers keep an idle connection, so that a call seldom meets one that is just closing.
pub(crate) const IDLE_CONNECTION: Duration = Duration::from_secs(30);

/// The operations that a node keeps parsed.
pub(crate) const INTERFACES: usize = 256;
/// The schemas that each worker keeps compiled. The largest in public use takes about 20 MB.
pub(crate) const SCHEMAS_PER_WORKER: usize = 32;
/// Schemas are compiled by recursion. Only the pages that are touched cost memory.
pub(crate) const WORKER_STACK_BYTES: usize = 64 << 20;

/// A feed that is this far behind reads write by write. Further behind, making a consumer pays.
pub(crate) const FEED_SINGLY: u64 = 32;
/// The records and bytes that it then asks for at once: far below what makes NATS drop a slow reader.
pub(crate) const FEED_BATCH: (usize, usize) = (4_096, 16 << 20);
/// How long a node goes by its copy of a user. A change to a user waits this long before it answers.
pub(crate) const USER_FRESHNESS: Duration = Duration::from_millis(250);
/// How much of a file's name the audit log quotes.
pub(crate) const AUDITED_NAME: usize = 128;
/// The users that are read at once.
pub(crate) const USERS_IN_FLIGHT: usize = 32;
/// The random bytes in a token: too many to guess, so a fast hash protects it as well as a slow one.
pub(crate) const TOKEN_BYTES: usize = 24;
/// The length of a token that an operator chooses. bcrypt reads no further than 71 bytes.
pub(crate) const CHOSEN_TOKEN_BYTES: std::ops::RangeInclusive<usize> = 16..=70;
/// The least that bcrypt allows. NATS hashes every connection's token again at each change of users.
pub(crate) const BCRYPT_COST: u32 = 4;
/// How long the embedded NATS server may take over new permissions. Shorter than a caller waits.
pub(crate) const PERMISSIONS_TIMEOUT: Duration = Duration::from_secs(20);

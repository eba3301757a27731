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
/// Time enough to move the largest contract to the object store, or to list one. A listing hangs if the server dies.
pub(crate) const OBJECT_TIMEOUT: Duration = Duration::from_secs(25);
/// The chunks of a write that has been still for this long will never be an object's. It allows for clocks that differ.
pub(crate) const LOOSE_CHUNK_AGE: Duration = Duration::from_secs(300);

/// How long a dead node's work waits for another node.
pub(crate) const LEASE_LIFE: Duration = Duration::from_secs(5);
/// How long a holder trusts a renewal, counted from before it was sent. The rest of the life is for clock drift.
pub(crate) const LEASE_TRUST: Duration = Duration::from_secs(4);
/// Often enough that a renewal may be lost.
pub(crate) const LEASE_RENEWAL: Duration = Duration::from_secs(1);
/// How long a renewal is waited for, before the next is sent.
pub(crate) const RENEWAL_TIMEOUT: Duration = Duration::from_millis(1_500);

/// The leases that are read at once.
pub(crate) const LEASES_IN_FLIGHT: usize = 32;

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

/// The events that wait while they cannot be stored. Further ones are only logged.
pub(crate) const EVENTS_WAITING: usize = 1_024;

/// The room kept back for a full JetStream: enough for the cursors of thousands of subscribers, and some dead letters.
pub(crate) const RESERVE_BYTES: usize = 4 << 20;
/// How often a node looks whether the reserve is spent.
pub(crate) const RESERVE_POLL: Duration = Duration::from_secs(1);
/// How long other nodes have to find JetStream full, before the reserve is spent.
pub(crate) const RESERVE_NOTICE: Duration = Duration::from_millis(300);
/// How often the reserve is tried for size with no sign of more room, as when the operator has raised the limit.
pub(crate) const RESERVE_RETRY: Duration = Duration::from_secs(30);

/// How soon a node that has connected again looks whether its streams are still there.
pub(crate) const STORES_POLL: Duration = Duration::from_millis(250);
/// How often it looks otherwise.
pub(crate) const STORES_REVIEW: Duration = Duration::from_secs(15);

/// How long a node that is stopping waits for a collector to take its last spans.
pub(crate) const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// How soon a small read is sent again while the first is unanswered. One sent during an election is never answered.
pub(crate) const HEDGE_INTERVAL: Duration = Duration::from_secs(1);
/// How long a feed waits for a consumer, which NATS may place on a server that has died. It can read without.
pub(crate) const CONSUMER_TIMEOUT: Duration = Duration::from_secs(2);

/// How often a node says that it is live, and looks who else is.
pub(crate) const PRESENCE_INTERVAL: Duration = Duration::from_millis(500);
/// How long a free lease is left for the node whose share it is, in case that node cannot take it.
pub(crate) const FIRST_REFUSAL: Duration = Duration::from_secs(2);
/// How long a share must have been another node's before it is handed over. After an election nodes come back one by one.
pub(crate) const HANDOVER_DELAY: Duration = Duration::from_secs(3);
/// How long a node that has been frozen turns requests away: time to get through those that have piled up.
pub(crate) const THAW: Duration = Duration::from_secs(1);

/// How long a new stream waits for servers enough. A cluster that has just started answers before it knows them all.
pub(crate) const SERVERS_JOIN: Duration = Duration::from_secs(8);

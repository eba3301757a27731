//! The gateway's bounds.

use std::time::Duration;

/// Open connections. Further ones wait to be accepted, so that they cannot use up the files that delivery needs.
pub(crate) const CONNECTIONS: usize = 4_096;
/// How long a connection may be idle, or take over a request's headers. Longer than most clients keep one.
pub(crate) const HEAD_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a caller may be silent in the middle of a body.
pub(crate) const BODY_SILENCE: Duration = Duration::from_secs(30);
/// The request bodies in memory at once, packed and unpacked. Twice the largest message that can be configured.
pub(crate) const BODIES_BYTES: usize = 256 << 20;
/// How long the rest of a refused body is read and thrown away. Many clients read no answer until they have sent all.
pub(crate) const LINGER: Duration = Duration::from_secs(2);
/// A smaller answer fits one packet as it is.
pub(crate) const GZIP_ABOVE_BYTES: u16 = 1_024;
/// How long requests in hand may take once the node is stopping. The broker needs the rest of the node's 15 seconds.
pub(crate) const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// The bodies in memory at once of callers who have not signed in, as one with a UsernameToken has not until it is read.
/// They have a room of their own, so that they cannot crowd out those who have.
pub(crate) const STRANGERS_BYTES: usize = 256 << 20;
/// How long a TLS handshake may take.
pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The wrong tokens in a row that an address may send: enough for a person's slips.
pub(crate) const FAILURES: u32 = 10;
/// How long it takes for one of them to be forgiven.
pub(crate) const FAILURE_PENALTY: Duration = Duration::from_secs(6);
/// The addresses whose failures are remembered.
pub(crate) const FAILING_ADDRESSES: usize = 65_536;

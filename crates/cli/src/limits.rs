//! The command line's bounds.

use std::time::Duration;

/// How long a server may take over one file of a contract.
pub(crate) const FETCH_TIMEOUT: Duration = Duration::from_secs(30);

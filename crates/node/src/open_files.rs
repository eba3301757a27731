//! The limit on open files, which is also the limit on connections.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// What is asked for where the system sets no ceiling: macOS refuses "unlimited".
const UNCAPPED: u64 = 1 << 16;

/// Raises the limit as far as the system allows, for this process and those that it starts, and gives it back.
///
/// The usual 1,024 is there for programs that use `select`, and is fewer than one topic may have subscribers.
pub fn allow_open_files() -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let (current, wanted) = (current.unwrap_or(u64::MAX), maximum.unwrap_or(UNCAPPED));
    let raised = wanted > current && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok();
    if raised { wanted } else { current }
}

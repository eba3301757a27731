//! Groups: parts of the catalog that replicate between sites.
//!
//! The rules have no sockets and no clock: how versions merge (`register`), the feed of changes (`ledger`), who is live
//! (`roll`), who replicates with whom (`tree`), and what crosses the link (`seal`). A `session` carries them out, and a
//! seeded `simulation` runs them under faults. `docs/groups.md` has the whole.

mod answers;
mod invite;
mod keeper;
mod ledger;
mod link;
mod operations;
mod pull;
mod register;
mod roll;
mod seal;
mod session;
#[cfg(test)]
mod simulation;
mod tree;

pub(crate) use invite::Invite;
pub(crate) use keeper::{Keeper, subject as session_subject};
pub(crate) use ledger::{Changes, Edits, Ledger};
pub(crate) use link::shown as shown_link;
pub(crate) use operations::serve;
pub(crate) use register::{Register, Value, Version, Writer};
pub(crate) use roll::Site;
pub(crate) use seal::GroupKey;
pub use tree::Shape;

//! Who is calling, and what they may do. `docs/security.md` has the model.

pub(crate) mod audit;
pub mod permissions;
mod rights;
mod tokens;
mod users;

pub use rights::{Caller, Claim};
pub use tokens::{hash_for_nats, is_guessable, new_token};
pub(crate) use users::Directory;
pub use users::Users;

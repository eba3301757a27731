//! The crate's behaviour, on contracts of our own and on published ones.

#![allow(clippy::unwrap_used, reason = "a test's fixtures fail by panicking too")]

mod corpus;

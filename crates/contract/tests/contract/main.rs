//! The crate's behaviour, on contracts of our own and on published ones.

#![allow(clippy::unwrap_used, reason = "a test's fixtures fail by panicking too")]

mod bad_input;
mod corpus;
mod diff;
mod fixtures;
mod flaws;
mod imports;
mod json;
mod soap;
mod typed;
mod validation;
mod words;
mod wsdl;
mod xpath;

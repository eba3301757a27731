//! Compositions of services that handle failure as each user requires, after *AdaFF: Adaptive Failure-Handling
//! Framework for Composite Web Services* by Kim, Lee, Kim and Kim.
//!
//! A designer's [`process`] and a user's [`requirement`] make a [`plan`], which the [`engine`] runs. None of those
//! has a socket or a clock. [`Adaff`] is the service around them.

pub mod engine;
pub mod expression;
pub mod handlers;
mod limits;
pub mod plan;
pub mod process;
pub mod requirement;
mod service;
pub mod simulation;
mod source;

pub use service::{Adaff, Settings};

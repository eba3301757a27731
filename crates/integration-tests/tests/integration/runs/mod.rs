//! Processes and their runs, on `examples/travel`.

pub(crate) mod agency;
mod commands;
mod handlers;
mod owners;
mod providers;
mod scenarios;

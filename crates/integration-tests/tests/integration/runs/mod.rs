//! Processes and their runs, on `examples/travel`.

mod agency;
mod commands;
mod handlers;
mod owners;
mod providers;
mod scenarios;

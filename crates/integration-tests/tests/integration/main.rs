//! Tests of the whole program, a module for each feature. `lab` starts what they need.

#![expect(clippy::unwrap_used, reason = "in a test, and in what it calls, a panic is the report")]

mod access;
mod adaff_bench;
mod catalog;
mod catalog_refusals;
mod cluster;
mod commands;
mod configuration;
mod console;
mod contract_commands;
mod delivery;
mod demo;
mod fanout_bench;
mod feeds;
mod gateway;
mod groups;
mod lab;
mod node;
mod owners;
mod partners;
mod provider_sdk;
mod pull_and_hybrid;
mod pull_vs_push;
mod python;
mod rest;
mod runs;
mod search;
mod site;
mod subscriber_sdk;
mod telemetry;
mod topics;
mod typed_rust;

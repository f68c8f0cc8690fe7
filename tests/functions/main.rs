//! The deployable package, run by a stand-in for the Functions host against Azurite and the sandbox.

#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod connector;
mod delta;
mod imports;
mod links;
mod package;
mod parameters;
mod promises;
mod recovery;
mod startup;
mod submissions;
mod telemetry;
mod templates;

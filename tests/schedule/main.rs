//! Drop folders, the integration log and the guards of unattended runs.

#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod desk;
mod instances;

mod command_line;
mod folders;
mod guards;
mod handler;
mod log;
mod nights;
mod pickups;
mod times;

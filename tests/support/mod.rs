//! What the test binaries share.
#![allow(dead_code, reason = "each test binary uses its own part")]

#[cfg(unix)]
pub mod azurite;
pub mod bad_queue;
pub mod bad_store;
pub mod files;
#[cfg(unix)]
pub mod host;
pub mod outside_clients;
#[cfg(unix)]
pub mod site;
pub mod views;
pub mod world;

/// The built binary, which none of the developer's own settings or credentials reach.
pub fn command() -> std::process::Command {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_reach-import"));
    command.env_clear();
    command
}

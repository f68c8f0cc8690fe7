//! reach-import beside the tools that people use now, on the sandbox. Every figure is simulated.
//!
//! `cargo bench --bench compare` runs all parts and prints them as Markdown. Name parts after `--` to run only those.

#[path = "../../tests/support/azurite.rs"]
mod azurite;
#[path = "../../tests/support/outside_clients.rs"]
mod clients;
#[path = "../../tests/support/host.rs"]
mod host;

mod chart;
mod contender;
mod data;
mod features;
mod handler;
mod operations;
mod race;
mod reach_method;
mod service;
mod size;

#[tokio::main]
async fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|other| other == part);
    // Installed before anything is timed.
    drop((clients::python().await, clients::node(&contender::peer("web_api.mjs")).await));
    race::run(&wants).await;
    if wants("size") {
        size::run().await;
    }
    if wants("handler") {
        handler::run().await;
    }
    if wants("features") {
        features::run().await;
    }
    if wants("operations") {
        operations::run().await;
    }
}

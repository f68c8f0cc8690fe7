//! Loads CSV and Excel files into Microsoft Dataverse.

pub mod app;
pub mod apply;
pub mod authoring;
pub mod azure;
pub mod cli;
pub mod delta;
pub mod functions;
pub mod history;
pub mod http;
pub mod jobs;
pub mod migration;
pub mod model;
pub mod report;
pub mod run;
#[cfg(feature = "sandbox")]
pub mod sandbox;
pub mod schedule;
pub mod settings;
pub mod source;
pub mod spelling;
pub mod store;
pub mod targets;
pub mod telemetry;
pub mod template;

//! The command line.

mod backend;
mod completions;
mod connection;
mod delta;
mod drive;
mod files;
mod import;
mod output;
mod pickup;
mod progress;
mod remote;
mod repair;
#[cfg(feature = "sandbox")]
pub mod sandbox;
mod serve;
mod snapshot;
mod support;
mod template;
mod unfinished;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::settings::{Environment, SettingError};

/// A sentence for the user. The command ends with exit code 1.
type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Loads CSV and Excel files into Microsoft Dataverse.
#[derive(Parser)]
#[command(
    name = "reach-import",
    version,
    after_help = "\
Settings such as DataverseUrl come from environment variables. Each command's --help has examples.

Examples:
  reach-import import applicants.csv --template applicants.toml --sandbox
  reach-import status
  reach-import report"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Import(import::Arguments),
    #[command(flatten)]
    Repair(repair::Command),
    Runs(support::runs::Arguments),
    Status(support::status::Arguments),
    Report(support::report::Arguments),
    Doctor(support::doctor::Arguments),
    Snapshot(snapshot::Arguments),
    Pickup(pickup::Arguments),
    Template(template::Arguments),
    Delta(delta::Arguments),
    #[cfg(feature = "sandbox")]
    Sandbox(sandbox::Arguments),
    Serve(serve::Arguments),
    Completions(completions::Arguments),
}

/// Every command and option, with its help.
pub fn command() -> clap::Command {
    Arguments::command()
}

pub fn main() -> ExitCode {
    let run = || -> Result<ExitCode, Failure> {
        let command = match Arguments::try_parse() {
            Ok(Arguments { command }) => command,
            Err(usage) if usage.use_stderr() => usage.exit(),
            Err(help) => {
                output::note_printed(help.print());
                return Ok(ExitCode::SUCCESS);
            }
        };
        let environment = Environment::of_process();
        if !matches!(command, Command::Serve(_)) {
            start_logging(log_level(&environment)?.unwrap_or(LevelFilter::WARN), std::io::stderr);
        }
        let runtime = tokio::runtime::Runtime::new()?;
        let code = runtime.block_on(async {
            match command {
                Command::Import(arguments) => import::run(arguments, environment).await,
                Command::Repair(command) => repair::run(command, environment).await,
                Command::Runs(arguments) => support::runs::run(arguments, environment).await,
                Command::Status(arguments) => support::status::run(arguments, environment).await,
                Command::Report(arguments) => support::report::run(arguments, environment).await,
                Command::Doctor(arguments) => support::doctor::run(arguments, environment).await,
                Command::Snapshot(arguments) => snapshot::run(arguments, environment).await,
                Command::Completions(arguments) => Ok(completions::run(arguments)),
                Command::Pickup(arguments) => pickup::run(arguments, environment).await,
                Command::Template(arguments) => template::run(arguments, environment).await,
                Command::Delta(arguments) => delta::run(arguments),
                #[cfg(feature = "sandbox")]
                Command::Sandbox(arguments) => sandbox::run(arguments).await,
                Command::Serve(arguments) => serve::run(arguments, environment).await,
            }
        });
        // A file that is still being read must not hold up Ctrl-C.
        runtime.shutdown_background();
        code
    };
    let fail = |failure: Failure| {
        output::say(&failure.to_string());
        ExitCode::FAILURE
    };
    let code = run().unwrap_or_else(fail);
    output::check_printed().map_or_else(fail, |()| code)
}

fn log_level(environment: &Environment) -> Result<Option<LevelFilter>, SettingError> {
    let level = environment.text("LogLevel")?.map(str::parse).transpose();
    level.map_err(|_| SettingError::new("LogLevel", "must be off, error, warn, info, debug or trace"))
}

/// Only our own events: libraries log URLs and headers, which carry cell values and credentials.
fn start_logging<W: std::io::Write + 'static>(level: LevelFilter, stream: fn() -> W) {
    let layer = tracing_subscriber::fmt::layer().with_writer(stream).with_ansi(false);
    tracing_subscriber::registry().with(layer.with_filter(Targets::new().with_target("reach_import", level))).init();
}

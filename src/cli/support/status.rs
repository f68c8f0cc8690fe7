//! `reach-import status`

use std::process::ExitCode;

use uuid::Uuid;

use super::{print_json, table};
use crate::cli::backend::Location;
use crate::cli::{Failure, output};
use crate::report::Overview;
use crate::report::words::{apart, count, duration, moment, rate};
use crate::settings::Environment;

/// Show an import's progress, what it waits for, the settings it used, and advice
#[derive(clap::Args)]
#[command(after_help = "\
It exits with 0 whenever it can answer, however the import went.

Examples:
  reach-import status
  reach-import status 0b9d6c1e-5f4a-4c8e-9a37-2d1f8e6b7c40 --json
  FunctionKey=... reach-import status --app https://contoso-import.azurewebsites.net")]
pub struct Arguments {
    /// The newest import, unless given
    tracking_id: Option<Uuid>,
    /// Print JSON, with all measurements
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    location: Location,
}

pub async fn run(arguments: Arguments, environment: Environment) -> Result<ExitCode, Failure> {
    let backend = arguments.location.backend(&environment)?;
    let id = backend.given_or_newest(arguments.tracking_id).await?;
    let overview = backend.overview(id).await?;
    if arguments.json {
        print_json(&overview)
    } else {
        output::print(&output::printable(&readable(&overview)))
    }
    Ok(ExitCode::SUCCESS)
}

fn readable(overview: &Overview) -> String {
    let Overview { run, progress, measurements: measured, advice, .. } = overview;
    let next_try = progress.next_try_at.map(|at| format!(", until {}", moment(at))).unwrap_or_default();
    let requests = || {
        let (used, throttled, failed) = (count(measured.requests), count(measured.throttled), count(measured.failed));
        format!("{used}, with {throttled} throttled and {failed} that met a fault")
    };
    let facts = [
        ("Tracking id", Some(run.tracking_id.to_string())),
        ("File", Some(run.file_name.clone())),
        ("Template", Some(format!("{}, into {}", run.template, overview.destination))),
        ("Submitted", Some(moment(run.submitted_at))),
        ("Ended", run.ended_at.map(moment)),
        ("Time", (measured.seconds > 0.0).then(|| duration(measured.seconds))),
        ("Rate", progress.rows_per_second.map(|rows| format!("{} rows a second", rate(rows)))),
        ("Time left", progress.seconds_left.map(|seconds| format!("about {}", duration(seconds)))),
        ("Waiting for", progress.waiting_for.as_ref().map(|reason| format!("{reason}{next_try}"))),
        ("Requests", (measured.requests > 0).then(requests)),
    ];
    let facts = facts.into_iter().filter_map(|(name, fact)| Some([name.into(), fact?]));
    let mut parts = vec![format!("{}. {}", apart(&format!("{:?}", run.status)), overview.message), table(facts, "  ")];
    if !overview.settings.is_empty() {
        let settings = overview.settings.iter().map(|setting| {
            let ignored = setting.ignored.as_ref().map(|reason| format!("; ignored: {reason}")).unwrap_or_default();
            [setting.name.clone(), setting.value.clone(), format!("{}{ignored}", setting.source)]
        });
        parts.push(format!("Settings, as the run used them:\n{}", table(settings, "  ")));
        let lines =
            [&advice.finding].into_iter().chain(advice.change.iter().map(|change| &change.how)).chain(&advice.notes);
        parts.push(format!("Advice:\n{}", table(lines.map(|line| [line.clone()]), "  ")));
    }
    parts.join("\n\n")
}

//! `reach-import runs`

use std::process::ExitCode;

use super::{print_json, table};
use crate::cli::backend::Location;
use crate::cli::{Failure, output};
use crate::jobs::Kind;
use crate::report::{Listed, Search, words};
use crate::settings::Environment;

/// List imports, the newest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  reach-import runs
  reach-import runs --template Applicants --status failed --since 7d
  FunctionKey=... reach-import runs --app https://contoso-import.azurewebsites.net --json")]
pub struct Arguments {
    #[command(flatten)]
    search: Search,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    location: Location,
}

fn row(run: &Listed) -> [String; 7] {
    let kind = if run.kind == Kind::Import {
        String::new()
    } else {
        format!(" ({})", words::apart(&format!("{:?}", run.kind)).to_lowercase())
    };
    [
        run.tracking_id.to_string(),
        run.submitted_at.strftime("%Y-%m-%d %H:%M").to_string(),
        format!("{:?}{kind}", run.status),
        words::count(run.rows.total.into()),
        words::count(run.rows.failed.into()),
        run.template.clone(),
        run.file_name.clone(),
    ]
}

pub async fn run(arguments: Arguments, environment: Environment) -> Result<ExitCode, Failure> {
    let backend = arguments.location.backend(&environment)?;
    let listing = backend.list(&arguments.search).await?;
    if arguments.json {
        print_json(&listing);
        return Ok(ExitCode::SUCCESS);
    }
    let mut notes = listing.warnings;
    if listing.imports.is_empty() {
        notes.push(backend.nothing("no such import"));
    } else {
        let heading =
            ["Tracking id", "Submitted (UTC)", "Status", "Rows", "Failed", "Template", "File"].map(String::from);
        output::print(&output::printable(&table([heading].into_iter().chain(listing.imports.iter().map(row)), "")));
    }
    notes.extend(listing.has_more.then(|| "There are more: raise --limit, or give --before.".into()));
    notes.iter().for_each(|note| eprintln!("{}", output::printable(note)));
    Ok(ExitCode::SUCCESS)
}

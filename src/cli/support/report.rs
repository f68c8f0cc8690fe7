//! `reach-import report`

use std::path::PathBuf;
use std::process::ExitCode;

use uuid::Uuid;

use crate::cli::backend::Location;
use crate::cli::{Failure, output};
use crate::report;
use crate::settings::Environment;

/// Write an import's report as one HTML page, and print its path
#[derive(clap::Args)]
#[command(after_help = "\
The page quotes the cells of some failed rows, so share it as you would the error file.

Examples:
  reach-import report
  reach-import report 0b9d6c1e-5f4a-4c8e-9a37-2d1f8e6b7c40 --output applicants.html
  FunctionKey=... reach-import report --app https://contoso-import.azurewebsites.net")]
pub struct Arguments {
    /// The newest import, unless given
    tracking_id: Option<Uuid>,
    /// The file to write, or - for standard output; report-<tracking id>.html unless given
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    location: Location,
}

pub async fn run(arguments: Arguments, environment: Environment) -> Result<ExitCode, Failure> {
    let backend = arguments.location.backend(&environment)?;
    let id = backend.given_or_newest(arguments.tracking_id).await?;
    let page = backend.page(id).await?;
    match arguments.output.unwrap_or_else(|| format!("report-{id}.html").into()) {
        path if path.as_os_str() == "-" => output::print(&output::printable(&page)),
        path => {
            output::save_privately(&path, page.as_bytes(), report::OPENING)?;
            output::print(&path.display().to_string());
        }
    }
    Ok(ExitCode::SUCCESS)
}

//! `reach-import doctor`

use std::process::ExitCode;

use serde_json::json;

use super::print_json;
use crate::cli::backend::{Location, ask};
use crate::cli::files::read_template;
use crate::cli::remote::Remote;
use crate::cli::{Failure, output};
use crate::report::doctor::{Diagnosis, Verdict};
use crate::run::StallTimeout;
use crate::settings::{Environment, Settings};

/// Check settings, storage, sign-in, privileges, keys and bulk support, and write no record
#[derive(clap::Args)]
#[command(after_help = "\
Exit codes: 0 nothing failed, though there may be warnings; 1 a check failed, or could not run; 2 usage.

Examples:
  DataverseUrl=https://contoso.crm.dynamics.com reach-import doctor
  DataverseUrl=https://contoso.crm.dynamics.com reach-import doctor applicants.toml scores.toml
  FunctionKey=... reach-import doctor Applicants --app https://contoso-import.azurewebsites.net")]
pub struct Arguments {
    /// Template files whose tables to check; with --app, the names of stored templates
    #[arg(value_name = "TEMPLATE", value_hint = clap::ValueHint::FilePath)]
    templates: Vec<String>,
    /// One more of them
    #[arg(long, value_name = "TEMPLATE", hide = true)]
    template: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    location: Location,
}

pub async fn run(mut arguments: Arguments, environment: Environment) -> Result<ExitCode, Failure> {
    arguments.templates.append(&mut arguments.template);
    let diagnosis = match &arguments.location.app {
        Some(app) => {
            ask(&Remote::new(app, &environment)?, &["doctor"], &json!({"templates": arguments.templates.join("/")}))
                .await?
        }
        None => examine(&arguments, environment).await?,
    };
    if arguments.json {
        print_json(&diagnosis)
    } else {
        output::print(&output::printable(&readable(&diagnosis)))
    }
    if arguments.templates.is_empty() && !arguments.json {
        eprintln!("Name a template to check privileges, keys and bulk support too.");
    }
    Ok(if diagnosis.healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn examine(arguments: &Arguments, environment: Environment) -> Result<Diagnosis, Failure> {
    let mut diagnosis = Diagnosis::default();
    let settings = Settings::read(&environment).or_else(|error| {
        diagnosis.fail("Settings", error, "Mend or unset it. The other checks use the default settings.");
        Settings::read(&Environment::default())
    })?;
    let read = |path: &String| Ok((path.clone(), read_template(path.as_ref())?));
    let templates = arguments.templates.iter().map(read).collect::<Result<Vec<_>, Failure>>()?;
    diagnosis
        .examine(
            &arguments.location.place.runs_under(settings, environment, StallTimeout::AT_A_TERMINAL).await?,
            &templates,
        )
        .await;
    Ok(diagnosis)
}

fn readable(diagnosis: &Diagnosis) -> String {
    let mut text = String::new();
    for check in &diagnosis.checks {
        let mark = match check.verdict {
            Verdict::Passed => "ok",
            Verdict::Warning => "warning",
            Verdict::Failed => "FAILED",
        };
        let lines =
            check.finding.lines().map(Into::into).chain(check.remedy.iter().map(|remedy| format!("Remedy: {remedy}")));
        text += &format!("{mark:9}{:12}{}\n", check.area, lines.collect::<Vec<String>>().join(&format!("\n{:21}", "")));
    }
    let count = |verdict| diagnosis.checks.iter().filter(|check| check.verdict == verdict).count();
    text + &format!("\nFailed: {}. Warnings: {}.", count(Verdict::Failed), count(Verdict::Warning))
}

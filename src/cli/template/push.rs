//! `reach-import template push`

use std::path::PathBuf;
use std::process::ExitCode;

use http::Method;

use crate::cli::files::read_template;
use crate::cli::remote::Remote;
use crate::cli::{Failure, output};
use crate::settings::Environment;
use crate::template::Template;

/// Check a template, and store it in a deployed app
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  FunctionKey=... reach-import template push applicants.toml --app https://contoso-import.azurewebsites.net")]
pub struct Arguments {
    file: PathBuf,
    /// The Function App's address; its key comes from the setting FunctionKey
    #[arg(long, value_name = "URL")]
    app: String,
    /// The name that imports will use, if not the template's own
    #[arg(long)]
    name: Option<String>,
}

pub async fn run(arguments: Arguments, environment: Environment) -> Result<ExitCode, Failure> {
    let text = read_template(&arguments.file)?;
    let name = arguments.name.unwrap_or(Template::parse(&text)?.name);
    let reply = Remote::new(&arguments.app, &environment)?.call(Method::PUT, &["templates", &name], text).await?;
    for warning in reply["warnings"].as_array().into_iter().flatten().filter_map(|warning| warning.as_str()) {
        eprintln!("{}", output::printable(warning));
    }
    output::print(&output::printable(&format!("Stored the template \"{name}\".")));
    Ok(ExitCode::SUCCESS)
}

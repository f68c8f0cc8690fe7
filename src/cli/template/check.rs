//! `reach-import template check`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{describe, open_rows};
use crate::cli::connection::StateFolder;
use crate::cli::files::read_template;
use crate::cli::{Failure, output};
use crate::model::utc_day;
use crate::settings::Environment;
use crate::template::{Mapping, Problem, Template, review_file};

/// Check a template against the environment, and against a file
#[derive(clap::Args)]
#[command(after_help = "\
Exit codes: 0 no mistake, perhaps warnings; 1 a mistake, or the check could not run; 2 usage.

Examples:
  DataverseUrl=https://contoso.crm.dynamics.com reach-import template check applicants.toml applicants.csv
  reach-import template check applicants.toml --snapshot contoso.json")]
pub struct Arguments {
    /// The TOML template
    template: PathBuf,
    /// A file that the template should read
    file: Option<PathBuf>,
    #[command(flatten)]
    place: StateFolder,
}

#[derive(Default)]
struct Findings {
    mistakes: Vec<String>,
    warnings: Vec<String>,
    notes: Vec<String>,
}

fn lines(problems: &[Problem]) -> Vec<String> {
    problems.iter().map(Problem::to_string).collect()
}

pub async fn run(arguments: Arguments, environment: Environment) -> Result<ExitCode, Failure> {
    let mut findings = Findings::default();
    match Template::parse(&read_template(&arguments.template)?) {
        Ok(template) => {
            let mapping =
                findings.check_tables(&template, &arguments.place, environment).await.unwrap_or_else(|failure| {
                    findings.mistakes.push(failure.to_string());
                    None
                });
            if let Some(Err(failure)) =
                arguments.file.map(|file| findings.check_file(&template, mapping.as_ref(), &file))
            {
                findings.mistakes.push(failure.to_string());
            }
        }
        Err(mistakes) => {
            findings.mistakes = lines(&mistakes.0);
            findings.notes.push("Tables and columns are checked once these are mended.".into());
        }
    }
    let Findings { mistakes, warnings, notes } = &findings;
    for (kind, lines) in [("Mistake", mistakes), ("Warning", warnings), ("Note", notes)] {
        lines.iter().for_each(|line| output::print(&output::printable(&format!("{kind}: {line}"))));
    }
    output::print(&format!("Mistakes: {}. Warnings: {}.", mistakes.len(), warnings.len()));
    Ok(if mistakes.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Findings {
    async fn check_tables(
        &mut self,
        template: &Template,
        place: &StateFolder,
        environment: Environment,
    ) -> Result<Option<Mapping>, Failure> {
        let schema = describe(&place.runs(environment).await?, &template.target, &template.needs()).await?;
        let (mapping, warnings) = template.review(&schema);
        self.mistakes.extend(mapping.as_ref().err().iter().flat_map(|mistakes| lines(&mistakes.0)));
        self.warnings.extend(lines(&warnings).into_iter().chain(schema.remarks));
        Ok(mapping.ok())
    }

    fn check_file(&mut self, template: &Template, mapping: Option<&Mapping>, file: &Path) -> Result<(), Failure> {
        let mut reader = open_rows(file, &template.read_options, &template.wanted())?;
        let shape = reader.shape();
        let unused = shape
            .columns
            .iter()
            .enumerate()
            .filter(|(at, name)| !shape.positions.contains(at) && !name.trim().is_empty());
        let unused: Vec<_> = unused.map(|(_, name)| format!("\"{}\"", name.trim())).collect();
        self.notes.extend((!unused.is_empty()).then(|| format!("The template does not read {}.", unused.join(", "))));
        let reviewed = review_file(&mut reader, mapping, utc_day(jiff::Timestamp::now()));
        self.notes.extend(reader.notes());
        self.warnings.extend(reviewed?);
        Ok(())
    }
}

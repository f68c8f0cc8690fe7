//! `reach-import snapshot`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use super::files::read_template;
use super::{Failure, output};
use crate::app::{Services, system_random};
use crate::jobs::Connector;
use crate::model::{Clock, Fault, Needs};
use crate::settings::{Environment, Settings};
use crate::targets::dataverse::Dataverse;
use crate::template::{TargetKind, TargetOptions, Template};

const OPENING: &str = "{\"format\":1,\"takenAt\":";

/// Copy an environment's metadata for some templates, to rehearse imports in the sandbox
#[derive(clap::Args)]
#[command(after_help = "\
It only reads. Without --lookup-rows the file holds no records but currencies.

Examples:
  DataverseUrl=https://contoso.crm.dynamics.com reach-import snapshot applicants.toml --lookup-rows --output contoso.json
  reach-import import applicants.csv --template applicants.toml --sandbox --snapshot contoso.json")]
pub struct Arguments {
    /// The templates whose tables to copy
    #[arg(value_name = "TEMPLATE", required = true)]
    templates: Vec<PathBuf>,
    /// The file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Also copy the rows of the tables that lookups search, in the columns that the templates use
    #[arg(long)]
    lookup_rows: bool,
}

pub async fn run(arguments: Arguments, environment: Environment) -> Result<ExitCode, Failure> {
    let (mut needs, mut searched) = (Needs::default(), BTreeSet::new());
    let mut need = |table, columns: BTreeSet<String>| {
        needs.tables.entry(table).or_default().get_or_insert_default().extend(columns)
    };
    for path in &arguments.templates {
        let template = Template::parse(&read_template(path)?)?;
        if !matches!(template.target.kind, TargetKind::Dataverse) {
            return Err(
                format!("{} does not write to Dataverse, and only Dataverse can be copied.", path.display()).into()
            );
        }
        let own = template.needs();
        for table in own.duplicate_rules {
            eprintln!(
                "{}",
                output::printable(&format!(
                    "The duplicate detection rules of {table} are not copied: a rehearsal uses the sandbox's."
                ))
            );
        }
        own.tables.into_iter().for_each(|(table, columns)| need(table, columns.unwrap_or_default()));
        searched.extend(template.lookup_tables());
    }
    // An import with these settings uses those tables too.
    let Settings { mapping_table, log_table, .. } = Settings::read(&environment)?;
    for table in mapping_table.map(|place| place.table).into_iter().chain(log_table.map(|place| place.table)) {
        need(table, BTreeSet::new());
    }
    searched.retain(|_| arguments.lookup_rows);
    let connection = Services::new(environment, Clock::System).dataverse_connection()?;
    let service = Dataverse::new(connection, TargetOptions::default(), 1, Clock::System, system_random());
    let snapshot = service.snapshot(&needs, &searched, Clock::System).await.map_err(|fault| match fault {
        Fault::Permanent(sentence) => sentence,
        passing => format!("The snapshot could not be taken: {passing}. Check DataverseUrl, or try again."),
    })?;
    output::save_privately(&arguments.output, &serde_json::to_vec(&snapshot)?[..], OPENING)?;
    let tables = snapshot["tables"].as_array().into_iter().flatten();
    let rows: usize = tables.filter_map(|table| table["rows"].as_array()).map(Vec::len).sum();
    output::print(&format!("Wrote {}. Tables: {}. Rows: {rows}.", arguments.output.display(), needs.tables.len()));
    Ok(ExitCode::SUCCESS)
}

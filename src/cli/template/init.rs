//! `reach-import template init`

use std::path::PathBuf;
use std::process::ExitCode;

use super::{SourceArguments, deliver, describe, say};
use crate::authoring::draft::{Sample, draft, linked_tables};
use crate::cli::Failure;
use crate::cli::connection::StateFolder;
use crate::model::{Needs, did_you_mean, utc_day};
use crate::settings::Environment;
use crate::source::{Row, Wanted};
use crate::template::TargetOptions;

const SAMPLED_ROWS: usize = 2_000;
const SAMPLED_BYTES: usize = 20_000_000;

/// Draft a template by matching a file's headers to a table's columns
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  DataverseUrl=https://contoso.crm.dynamics.com reach-import template init people.csv --table contact --output people.toml")]
pub struct Arguments {
    /// A CSV or Excel file with a header
    file: PathBuf,
    /// The table's logical name, such as contact
    #[arg(long)]
    table: String,
    /// The workbook's sheet; by default, the first that is not empty
    #[arg(long)]
    sheet: Option<String>,
    /// Write to this new file instead of standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    source: SourceArguments,
    #[command(flatten)]
    place: StateFolder,
}

pub async fn run(arguments: Arguments, environment: Environment) -> Result<ExitCode, Failure> {
    let (sample, table) = (sample(&arguments)?, arguments.table.to_lowercase());
    let (runs, options) = (arguments.place.runs(environment).await?, TargetOptions::default());
    let needs = Needs { tables: [(table.clone(), None)].into(), user_zone: true, ..Needs::default() };
    let mut schema = describe(&runs, &options, &needs).await?;
    let Some(table) = schema.tables.get(&table).cloned() else {
        let hint = did_you_mean(&table, schema.table_names.iter().map(String::as_str));
        return Err(format!("There is no table with the logical name \"{table}\".{hint}").into());
    };
    // Their columns' names are enough.
    let linked = linked_tables(&sample, &table).into_iter().filter(|name| *name != table.name);
    let needs = Needs { tables: linked.map(|name| (name, Some([].into()))).collect(), ..Needs::default() };
    schema.tables.extend(describe(&runs, &options, &needs).await?.tables);

    let stem = arguments.file.file_stem().unwrap_or_default().to_string_lossy();
    let name: String = stem.chars().filter(|letter| !letter.is_control()).take(100).collect();
    let name = if name.trim().is_empty() { &table.name } else { &name };
    let source = arguments.source.source(schema.chosen_user_zone());
    let drafted = draft(name, &sample, &schema, &table, &source, arguments.sheet.is_some())?;
    deliver(&drafted.text, arguments.output.as_deref(), &arguments.file)?;
    say(&format!("Columns mapped: {}. Left as comments: {}.", drafted.mapped, drafted.unmapped));
    drafted.doubt.into_iter().chain(source.doubt()).for_each(|doubt| say(&doubt));
    Ok(ExitCode::SUCCESS)
}

fn sample(arguments: &Arguments) -> Result<Sample, Failure> {
    let (mut rows, mut bytes) = (Vec::new(), 0);
    let reader =
        arguments.source.read(&arguments.file, arguments.sheet.clone(), &Wanted::default(), |_, row: Row| {
            bytes += row.text_len() + row.width() * size_of::<usize>();
            rows.extend(row.defect().is_none().then_some(row));
            rows.len() < SAMPLED_ROWS && bytes < SAMPLED_BYTES
        })?;
    Ok(Sample { shape: reader.shape().clone(), rows, today: utc_day(jiff::Timestamp::now()) })
}

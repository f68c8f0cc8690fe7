//! `reach-import delta`: the new and changed rows of a file, as a file.

use std::fmt::Write as _;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tempfile::NamedTempFile;

use super::files::{open_source, read_template};
use super::{Failure, output};
use crate::delta::files::{self, Input, Options, Report};
use crate::source::is_workbook;
use crate::store::private::draft_from;
use crate::template::Template;

const SHOWN_ROWS: usize = 10;

/// Write the rows of NEW that are new or changed since OLD, and report those that vanished
#[derive(clap::Args)]
#[command(after_help = "\
Exit codes: 0 the output was written, with or without rows; 1 it was not; 2 usage.

Example:
  reach-import delta monday.csv tuesday.csv --key \"Student ID\" --output changes.csv")]
pub struct Arguments {
    old: PathBuf,
    new: PathBuf,
    /// A column that identifies a row; repeat it for a key of several columns
    #[arg(long = "key", value_name = "COLUMN", required = true)]
    keys: Vec<String>,
    /// Where to write the rows, in the format of NEW
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// Also write the vanished rows, in the format of OLD
    #[arg(long, value_name = "FILE")]
    vanished: Option<PathBuf>,
    /// Read the files as this template does: its layout, sheet, separator, encoding and header row
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// The sheet to read in a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Print only the report, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    match (compare(&arguments), arguments.json) {
        (Ok(report), true) => output::print(&serde_json::to_string_pretty(&report)?),
        (Ok(report), false) => output::print(&output::printable(&readable(&report))),
        (Err(failure), json) => {
            if json {
                output::print(&serde_json::json!({ "message": failure.to_string() }).to_string());
            }
            return Err(failure);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn compare(arguments: &Arguments) -> Result<Report, Failure> {
    let Arguments { old, new, output, vanished, template, .. } = arguments;
    let mut taken: Vec<_> =
        [old, new].into_iter().chain(template).filter_map(|path| path.canonicalize().ok()).collect();
    let parsed = template.as_deref().map(read_template).transpose()?.as_deref().map(Template::parse).transpose()?;
    let options = Options::new(arguments.keys.clone(), parsed.as_ref(), arguments.sheet.clone());
    let input = |path: &Path| open_source(path).map(|file| Input { file, name: path.display().to_string() });
    let ((old, new), paths) = ((input(old)?, input(new)?), [new, old]);
    // Each output tells something of both files. These are asked by path, since a pipe has been copied by now.
    let inputs = paths.into_iter().map(std::fs::metadata).collect::<Result<Vec<_>, _>>()?;
    let output = Draft::beside(output, &new, &inputs, &mut taken)?;
    let vanished = vanished.as_deref().map(|path| Draft::beside(path, &old, &inputs, &mut taken)).transpose()?;
    let report = files::compare(
        &old,
        &new,
        &options,
        output.file.as_file(),
        vanished.as_ref().map(|draft| draft.file.as_file()),
    )?;
    vanished.into_iter().chain([output]).try_for_each(Draft::publish)?;
    Ok(report)
}

/// A file that gets its name only once it is whole.
struct Draft {
    file: NamedTempFile,
    path: PathBuf,
}

fn unwritable(path: &Path, error: std::io::Error) -> Failure {
    format!("The file {} cannot be written: {error}.", path.display()).into()
}

impl Draft {
    /// It gets the format of `source`, and is no more readable than `inputs`.
    ///
    /// `taken` holds the real paths of the command's other files, and gains this one's.
    fn beside(path: &Path, source: &Input, inputs: &[Metadata], taken: &mut Vec<PathBuf>) -> Result<Self, Failure> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let unborn = |_| folder.canonicalize().map(|folder| folder.join(path.file_name().unwrap_or_default()));
        let real = path.canonicalize().or_else(unborn).map_err(|error| unwritable(path, error))?;
        let shown = path.display();
        if taken.contains(&real) {
            return Err(format!("{shown} is one of the command's other files. Choose another name.").into());
        }
        if real.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(format!("{shown} is a folder or a device. Name a file.").into());
        }
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match (is_workbook(&source.file)?, extension.as_str()) {
            (true, "csv" | "tsv" | "txt" | "xlsm") => {
                return Err(format!("{shown} will be a workbook, as {} is. End its name in .xlsx.", source.name).into());
            }
            (false, "xlsx" | "xlsm") => {
                return Err(format!("{shown} will be text, as {} is. Give it the same extension.", source.name).into());
            }
            _ => {}
        }
        let file = draft_from(inputs, real.parent().unwrap_or(folder)).map_err(|error| unwritable(path, error))?;
        taken.push(real.clone());
        Ok(Self { file, path: real })
    }

    fn publish(self) -> Result<(), Failure> {
        let Self { file, path } = self;
        file.as_file()
            .sync_all()
            .and_then(|()| Ok(file.persist(&path)?))
            .map(drop)
            .map_err(|error| unwritable(&path, error))
    }
}

fn readable(report: &Report) -> String {
    let mut text = report.message.clone();
    if report.rows.vanished > 0 {
        text.push_str("\n\nVanished (nothing is deleted):");
        for vanished in report.vanished.iter().take(SHOWN_ROWS) {
            let _ = write!(text, "\n  line {}: {}", vanished.row, vanished.key.join(", "));
        }
        if let more @ 1.. = report.rows.vanished.saturating_sub(SHOWN_ROWS as u64) {
            let _ = write!(text, "\n  and {more} more; --vanished FILE writes them all");
        }
    }
    if !report.warnings.is_empty() {
        let _ = write!(text, "\n\nWarnings:\n  {}", report.warnings.join("\n  "));
    }
    text
}

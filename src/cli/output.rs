//! A run's summary for a person or a script, and its exit code.

use std::fmt::Write as _;
use std::io::{Read, Write as _};
use std::path::Path;
use std::process::ExitCode;
use std::sync::OnceLock;

use super::Failure;
use super::backend::Report;
use crate::jobs::{Summary, UndoSummary};

const SOME_ROWS_FAILED: u8 = 3;

/// Cell values reach messages, and must not act as terminal commands.
pub fn printable(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() && letter != '\n' { '\u{fffd}' } else { letter }).collect()
}

/// The first write to standard output that failed.
static LOST_OUTPUT: OnceLock<std::io::Error> = OnceLock::new();

/// The command goes on if this fails, and [`check_printed`] fails it at the end.
pub fn print(text: &str) {
    note_printed(writeln!(std::io::stdout(), "{text}"));
}

/// A closed pipe, as with `| head`, is no failure of the command.
pub fn note_printed(outcome: std::io::Result<()>) {
    if let Err(error) = outcome
        && error.kind() != std::io::ErrorKind::BrokenPipe
    {
        LOST_OUTPUT.get_or_init(|| error);
    }
}

pub fn check_printed() -> Result<(), Failure> {
    note_printed(std::io::stdout().flush());
    LOST_OUTPUT.get().map_or(Ok(()), |error| {
        Err(format!("The output could not be written: {error}. Whatever else the command did still stands.").into())
    })
}

/// To standard error. Unlike `eprintln!`, it does not end an import when the log's disk is full.
pub fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(text));
}

/// For its owner's eyes only. It replaces only a file of its own kind, which begins with `opening`.
pub fn save_privately(path: &Path, mut content: impl Read, opening: &str) -> Result<(), Failure> {
    let mut save = || {
        if let Ok(about) = std::fs::metadata(path) {
            let mut start = Vec::new();
            if about.is_file() {
                std::fs::File::open(path)?.take(opening.len() as u64).read_to_end(&mut start)?;
            }
            if !about.is_file() || !opening.as_bytes().starts_with(&start) {
                return Err(std::io::Error::other("something else has that name; choose another"));
            }
        }
        let mut draft = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        std::io::copy(&mut content, &mut draft)?;
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    save().map_err(|error: std::io::Error| format!("{} cannot be written: {error}.", path.display()).into())
}

/// Prints how a run went, and gives the command's exit code.
pub fn report(Report { summary, advice }: &Report, json: bool) -> ExitCode {
    print_summary(summary, summary.is_complete(), advice, json);
    if !summary.is_complete() {
        say(&summary.message);
        return ExitCode::FAILURE;
    }
    if summary.rows.failed > 0 { SOME_ROWS_FAILED.into() } else { ExitCode::SUCCESS }
}

pub fn print_summary(summary: &Summary, is_complete: bool, advice: &[String], json: bool) {
    if json {
        print(&serde_json::to_string_pretty(summary).expect("a summary is plain data"));
    } else if let Some(undo) = &summary.undo {
        print(&printable(readable_undo(summary, undo, is_complete).trim()));
    } else if is_complete || !summary.records.is_empty() || summary.error_file.is_some() {
        print(&printable(readable(summary, is_complete, advice.into()).trim()));
    }
}

fn readable_undo(summary: &Summary, undo: &UndoSummary, is_complete: bool) -> String {
    let mut text = if is_complete { format!("{}\n", summary.message) } else { String::new() };
    if let Some(width) = undo.records.keys().map(|table| table.len().max(5)).max() {
        let (restored, removed) = if summary.dry_run { ("to restore", "to remove") } else { ("restored", "removed") };
        text.push('\n');
        let mut line = |table: &str, cells: [String; 6]| {
            let _ = writeln!(text, "  {table:width$}{}", cells.map(|cell| format!("{cell:>12}")).concat());
        };
        line("table", [restored, removed, "in part", "left alone", "as before", "refused"].map(String::from));
        for (table, it) in &undo.records {
            let counts = [it.restored, it.removed, it.partly_restored, it.left_alone, it.already_undone, it.refused];
            line(table, counts.map(|count| count.to_string()));
        }
    }
    let named = summary.first_errors.iter().map(|left| format!("line {}: {}", left.row, left.error));
    let named = with_more(named.collect(), summary.rows.skipped + summary.rows.failed);
    add_sections(&mut text, [("Left alone", named), ("Warnings", summary.warnings.clone())]);
    if let Some(path) = &summary.error_file {
        let _ = writeln!(text, "All that is left alone: {path}");
    }
    if summary.dry_run && is_complete && summary.rows.total > 0 {
        text + "To carry it out, give the same command with --yes."
    } else {
        text + &format!("Tracking id of the undo: {}", summary.tracking_id)
    }
}

fn with_more(mut lines: Vec<String>, total: u32) -> Vec<String> {
    let more = (total as usize).saturating_sub(lines.len());
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines
}

fn add_sections<const N: usize>(text: &mut String, sections: [(&str, Vec<String>); N]) {
    for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        let _ = writeln!(text, "\n{heading}:\n  {}", lines.join("\n  "));
    }
    text.push('\n');
}

fn readable(summary: &Summary, with_message: bool, advice: Vec<String>) -> String {
    let mut text = if with_message { format!("{}\n", summary.message) } else { String::new() };
    if let Some(width) = summary.records.keys().map(|table| table.len().max(5)).max() {
        let (created, updated) = if summary.dry_run { ("to create", "to update") } else { ("created", "updated") };
        let _ = writeln!(text, "\n  {:width$}  {created:>9}  {updated:>9}  {:>9}", "table", "unchanged");
        for (table, counts) in &summary.records {
            let _ = writeln!(
                text,
                "  {table:width$}  {:>9}  {:>9}  {:>9}",
                counts.created, counts.updated, counts.unchanged
            );
        }
    }
    let differences = summary.differences.iter().map(|change| {
        let from = change.from.as_ref().map_or("new record,".into(), |from| format!("{from} ->"));
        format!("line {}, {}.{}: {from} {}", change.row, change.table, change.column, change.to)
    });
    let errors = summary.first_errors.iter().map(|failed| format!("line {}: {}", failed.row, failed.error));
    let errors = with_more(errors.collect(), summary.rows.failed);
    add_sections(
        &mut text,
        [
            ("Sample differences", differences.collect()),
            ("Failed rows", errors),
            ("Warnings", summary.warnings.clone()),
            ("Advice", advice),
        ],
    );
    if let Some(path) = &summary.error_file {
        let _ = writeln!(text, "Error file ({}): {path}", summary.rows.error_file_advice(summary.dry_run));
    }
    text + &format!("Tracking id: {}", summary.tracking_id)
}

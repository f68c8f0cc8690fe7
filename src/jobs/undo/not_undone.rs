//! An undo's error file, which has a line for each thing that it did not put back, in the order of the import's rows.

use crate::apply::ledger::{NotUndone, Undone};
use crate::apply::{Ledger, Stop};
use crate::jobs::import::RowKeys;
use crate::jobs::{LeasedRun, RunState, paths, work};
use crate::model::quoted;
use crate::run::RowError;
use crate::source::Listing;
use crate::store::temporary_file_failed;

/// How many records a summary names.
const NAMED: usize = 10;
const HEADINGS: [&str; 7] = ["Table", "Id", "Column", "Reason", "Before Import", "Imported", "Now"];

fn sentence(NotUndone { column, reason, before, now, .. }: &NotUndone) -> String {
    let quote = |text: &str| if text.is_empty() { "empty".into() } else { quoted(text) };
    match (column.is_empty(), now.is_empty() && before.is_empty()) {
        (true, _) => reason.clone(),
        (_, true) => format!("{column}: {reason}"),
        _ => format!("{column} is {}, and before the import was {}: {reason}", quote(now), quote(before)),
    }
}

pub async fn list(run: &mut LeasedRun<'_>, import: &RunState, ledger: &Ledger) -> Result<(), Stop> {
    let mut outcomes = work::failures(run, ledger).await?;
    if outcomes.rows().is_empty() {
        return Ok(());
    }
    let keys = RowKeys::of(run.runs, import).await?;
    let mut file = Listing::create(keys.headings().chain(HEADINGS)).map_err(temporary_file_failed)?;
    let (mut rows, mut named) = (keys.rows(run.runs, import), Vec::new());
    for index in outcomes.rows() {
        let row = rows.row(index).await?;
        for Undone { table, id, left, .. } in outcomes.of_row(index)?.not_undone {
            if named.len() < NAMED {
                let reasons = left.iter().map(sentence).collect::<Vec<_>>().join(" ");
                named.push(RowError {
                    row: row.number(),
                    error: format!("{table} {id} ({}): {reasons}", keys.quote(row)),
                });
            }
            for NotUndone { column, reason, before, imported, now, .. } in left {
                let cells = [table.to_string(), id.to_string(), column, reason, before, imported, now];
                file.add(keys.cells(row).into_iter().chain(cells)).map_err(temporary_file_failed)?;
            }
        }
    }
    let path = paths::error_file(run.id(), &run.state.file_name);
    run.runs.store.put_file(&path, file.finish().map_err(temporary_file_failed)?).await?;
    (run.state.first_errors, run.state.has_error_file) = (named, true);
    Ok(())
}

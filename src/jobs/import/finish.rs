//! The last step of an import: its final counts, its samples and its error file.

use super::splits::{Contents, Splits};
use super::{RowKeys, error_file, late};
use crate::apply::ledger::{Entry, Only};
use crate::apply::{Change, Ledger, Stop};
use crate::jobs::{Difference, Kind, LeasedRun, counted};
use crate::store::StoreError;

const CHANGED_SAMPLES: usize = 10;
const NEW_SAMPLES: usize = 5;
/// How many rows a warning names.
const NAMED_ROWS: usize = 10;

pub async fn finish(run: &mut LeasedRun<'_>) -> Result<(), Stop> {
    if run.state.total_rows.is_none() {
        return Ok(());
    }
    let (ledger, contents) = (run.ledger().await?, Contents::load(&*run.runs.store, run.id()).await?);
    close_counts(run, &ledger).await?;
    if run.state.job.kind == Kind::DryRun {
        sample_differences(run, &ledger, &contents).await?;
    }
    if run.state.tally.failed == 0 {
        return Ok(());
    }
    error_file::write(run, &ledger, &contents).await.map_err(|stop| match stop {
        Stop::Failed(cause) => Stop::Failed(format!("The error file could not be made. {cause}")),
        stop => stop,
    })
}

/// Counts the records of unfinished rows too, and says what is uncertain or was left alone.
async fn close_counts(run: &mut LeasedRun<'_>, ledger: &Ledger) -> Result<(), StoreError> {
    let ((tally, in_doubt), mut notes) = (ledger.closing_tally().await?, Vec::new());
    if in_doubt > 0 {
        notes.push(format!(
            "No answer came for {}, which may have been written and are not counted. The result file names them.",
            counted(in_doubt as u64, "record")
        ));
    }
    let superseded = &ledger.progress().reruns.superseded;
    if !superseded.is_empty() {
        let keys = RowKeys::of(run.runs, &run.state).await?;
        let (mut rows, mut named) = (keys.rows(run.runs, &run.state), Vec::new());
        for index in superseded.iter().take(NAMED_ROWS) {
            let row = rows.row(index).await?;
            named.push(format!("line {} ({})", row.number(), keys.quote(row)));
        }
        if superseded.len() > NAMED_ROWS as u64 {
            named.push("and others".into());
        }
        notes.push(format!(
            "{} left newer data alone, which a later import, a later row or a person has given: {}. The result file \
             names the columns. {}",
            counted(superseded.len(), "row"),
            named.join(", "),
            late::remedy(&run.state)
        ));
    }
    (run.state.tally, run.state.closing_notes) = (tally, notes);
    Ok(())
}

/// Some changes to existing records, and some values of new ones.
async fn sample_differences(run: &mut LeasedRun<'_>, ledger: &Ledger, contents: &Contents) -> Result<(), StoreError> {
    let progress = ledger.progress();
    let (mut changed, mut new) = (Vec::new(), Vec::new());
    let has_updates = progress.tally.records.values().any(|counts| counts.updated > 0);
    for segment in 0..progress.next_segment {
        for entry in ledger.segment(segment, Only::SENT).await?.entries {
            let Entry::Sent { table, columns, creates, writes } = entry else { continue };
            let differences = writes.iter().flat_map(|write| {
                write.after.iter().enumerate().map(|(at, Change { column, after })| Difference {
                    row: write.row.into(),
                    table: table.to_string(),
                    column: columns[*column].clone(),
                    from: write.before.get(at).map(ToString::to_string),
                    to: after.to_string(),
                })
            });
            let (samples, most) = if creates { (&mut new, NEW_SAMPLES) } else { (&mut changed, CHANGED_SAMPLES) };
            samples.extend(differences.take(most - samples.len()));
        }
        if changed.len() == CHANGED_SAMPLES || (!has_updates && new.len() == NEW_SAMPLES) {
            break;
        }
    }
    changed.sort_by_key(|difference| difference.row);
    let mut splits = Splits::new(&*run.runs.store, run.id(), contents);
    for difference in changed.iter_mut().chain(&mut new) {
        difference.row = splits.row(difference.row as u32).await?.number();
    }
    run.state.job.import.differences = [changed, new].concat();
    Ok(())
}

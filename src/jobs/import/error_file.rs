//! An import's error file: the rows that failed and, if it stopped early, those that it did not come to.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::blocking;
use super::splits::{Contents, Splits};
use crate::apply::ledger::Outcomes;
use crate::apply::{Budget, Ledger, Stop};
use crate::jobs::{Kind, LeasedRun, paths, work};
use crate::run::RowError;
use crate::source::{ErrorFile, Format, Row, SourceError};
use crate::store::{document, temporary_file_failed};

const FIRST_ERRORS: usize = 5;
const ROWS_AT_ONCE: usize = 500;
const BYTES_AT_ONCE: usize = 4 << 20;
const NOT_IMPORTED: &str = "Not imported, because the import stopped first. Keep this row in the file.";
const BEGUN: &str = "Perhaps partly imported when the import stopped. Keep this row in the file.";

/// How far a text file has come. Each invocation stores its rows as a file of their own.
#[derive(Default, Serialize, Deserialize)]
struct Pieces {
    paths: Vec<String>,
    next_row: u32,
}

/// A workbook cannot be made in pieces, so it waits in memory, or else is begun again.
struct PausedWorkbook(ErrorFile, u32);

async fn create(run: &LeasedRun<'_>, contents: &Contents) -> Result<ErrorFile, Stop> {
    let (shape, id) = (contents.shape.clone(), run.id());
    blocking(move || ErrorFile::create(tempfile::tempfile().map_err(SourceError::from)?, &shape, id)).await
}

pub async fn write(run: &mut LeasedRun<'_>, ledger: &Ledger, contents: &Contents) -> Result<(), Stop> {
    let (store, id, progress) = (&*run.runs.store, run.id(), ledger.progress());
    let mut failures = work::failures(run, ledger).await?;
    let mut due: RoaringBitmap = failures.rows().into_iter().collect();
    // Whoever imports the mended error file must end with every row.
    if run.state.job.kind == Kind::Import {
        due |= RoaringBitmap::from_iter(0..run.state.total_rows.unwrap_or(0)) - &progress.finished;
    }
    let mut splits = Splits::new(store, id, contents);
    run.state.first_errors.clear();
    for index in failures.rows().into_iter().take(FIRST_ERRORS) {
        let (row, outcome) = (splits.row(index).await?.number(), failures.of_row(index)?);
        run.state.first_errors.extend(outcome.failure().map(|failure| RowError { row, error: failure.to_string() }));
    }

    let pieces_path = paths::draft(id, &format!("error-file-{}.json", run.state.resumes));
    let mut pieces: Pieces = document::load_cache(store, &pieces_path).await?.unwrap_or_default();
    let paused = run.take_paused();
    let was_paused = paused.is_some();
    let (mut file, next_row) = match paused {
        Some(PausedWorkbook(file, next_row)) => (file, next_row),
        None => (create(run, contents).await?, pieces.next_row),
    };
    due.remove_range(..next_row);
    while !due.is_empty() {
        let rows = next_rows(&mut due, &mut splits, &mut failures, ledger, &run.budget).await?;
        file = blocking(move || rows.iter().try_for_each(|(row, error)| file.add(row, error)).map(|()| file)).await?;
        let Some(next_row) = due.min().filter(|_| run.budget.check().is_err()) else { continue };
        if matches!(contents.shape.format, Format::Workbook { .. }) {
            run.pause(PausedWorkbook(file, next_row));
            // Only a process that goes on from here makes progress.
            if was_paused {
                run.note_progress();
            }
            return Err(Stop::OutOfTime);
        }
        let path = format!("{pieces_path}-{}-{next_row}", pieces.next_row);
        store.put_file(&path, blocking(move || file.finish()).await?).await?;
        pieces.paths.push(path);
        document::save(store, &pieces_path, &Pieces { next_row, ..pieces }).await?;
        return Err(work::suspend_failures(run, failures).await);
    }
    let file = join(run, &pieces.paths, blocking(move || file.finish()).await?, contents).await?;
    store.put_file(&paths::error_file(id, &run.state.file_name), file).await?;
    run.state.has_error_file = true;
    Ok(())
}

async fn next_rows(
    due: &mut RoaringBitmap,
    splits: &mut Splits<'_>,
    failures: &mut Outcomes,
    ledger: &Ledger,
    budget: &Budget,
) -> Result<Vec<(Row, String)>, Stop> {
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while let Some(index) = due.min().filter(|_| rows.len() < ROWS_AT_ONCE && bytes < BYTES_AT_ONCE) {
        due.remove(index);
        let (row, error) = (splits.row(index).await?, failures.of_row(index)?.failure().map(ToString::to_string));
        let unfinished = if ledger.progress().attempts.contains_key(&index) { BEGUN } else { NOT_IMPORTED };
        if row.left_out().is_none() {
            bytes += row.text_len() + row.width() * size_of::<usize>();
            rows.push((row.clone(), error.unwrap_or_else(|| row.defect().unwrap_or(unfinished).into())));
        }
        if budget.check().is_err() {
            break;
        }
    }
    Ok(rows)
}

/// Every piece begins with the header, which the whole has once.
async fn join(run: &LeasedRun<'_>, earlier: &[String], last: File, contents: &Contents) -> Result<File, Stop> {
    if earlier.is_empty() {
        return Ok(last);
    }
    let empty = create(run, contents).await?;
    let mut whole = blocking(move || empty.finish()).await?;
    let header_bytes = whole.stream_position().map_err(temporary_file_failed)?;
    let mut append = |mut piece: File| {
        piece
            .seek(SeekFrom::Start(header_bytes))
            .and_then(|_| io::copy(&mut piece, &mut whole))
            .map_err(temporary_file_failed)
    };
    for path in earlier {
        append(run.runs.store.open(path).await?.ok_or_else(|| document::damaged(path))?)?;
    }
    append(last)?;
    Ok(whole)
}

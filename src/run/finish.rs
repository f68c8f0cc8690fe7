//! Ends a run: its final counts, its error file, and what later imports must wait for.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::PoisonError;

use uuid::Uuid;

use super::held::{Held, Interruption};
use super::parse::blocking;
use super::paths;
use super::splits::{Contents, Splits};
use super::state::{Difference, Kind, Phase, RowError};
use crate::apply::holds::{Hold, Holds};
use crate::apply::ledger::Entry;
use crate::apply::{Change, Ledger};
use crate::source::{ErrorFile, SourceError};
use crate::store::{Condition, StoreError, document, temporary_file_failed as local};

const FIRST_ERRORS: usize = 5;
const CHANGED_SAMPLES: usize = 10;
const NEW_SAMPLES: usize = 5;
const ROWS_AT_ONCE: usize = 500;

/// The ledger has errors in the order they happened. Only their places are sorted in memory.
struct Errors {
    texts: File,
    places: Vec<(u32, u64, u32)>,
}

impl Errors {
    async fn gather(ledger: &Ledger) -> Result<Self, StoreError> {
        let (mut texts, mut places, mut offset) = (BufWriter::new(tempfile::tempfile().map_err(local)?), Vec::new(), 0);
        for segment in &ledger.progress().segments_with_failures {
            for entry in ledger.segment(segment, "failed").await?.ok_or_else(|| document::damaged("the ledger"))? {
                if let Entry::Failed { row, error, .. } = entry
                    && ledger.progress().reruns.is_still_failed(row)
                {
                    texts.write_all(error.as_bytes()).map_err(local)?;
                    places.push((row, offset, error.len() as u32));
                    offset += error.len() as u64;
                }
            }
        }
        // A row that was retried has its last error.
        places.sort_unstable_by_key(|(row, offset, _)| (*row, std::cmp::Reverse(*offset)));
        places.dedup_by_key(|(row, ..)| *row);
        Ok(Self { texts: texts.into_inner().map_err(|error| local(error.into_error()))?, places })
    }

    fn text(&self, offset: u64, length: u32) -> io::Result<String> {
        let mut bytes = vec![0; length as usize];
        (&self.texts).seek(SeekFrom::Start(offset))?;
        (&self.texts).read_exact(&mut bytes)?;
        String::from_utf8(bytes).map_err(io::Error::other)
    }
}

/// An error file that outlasted its window.
pub struct ErrorFileDraft {
    /// The run, and the length of its ledger.
    of: (Uuid, u32),
    errors: Errors,
    file: ErrorFile,
    written: usize,
}

impl Held<'_> {
    pub(super) async fn finish(&mut self) -> Result<(), StoreError> {
        if self.state.undoes.is_some() {
            let ledger = self.ledger().await?;
            self.state.tally = ledger.progress().tally.clone();
            self.pass_on_holds(&ledger).await?;
            self.list_leftovers(&ledger).await?;
        } else if self.state.total_rows.is_some() {
            let ledger = self.ledger().await?;
            self.close_counts(&ledger).await?;
            let contents = Contents::load(&*self.runs.store, self.id()).await?;
            match self.state.kind {
                Kind::DryRun => self.sample_differences(&ledger, &contents).await?,
                _ => self.pass_on_holds(&ledger).await?,
            }
            if self.state.tally.failed > 0 {
                match self.write_error_file(&ledger, &contents).await {
                    Err(Interruption::Store(error)) => return Err(error),
                    Err(Interruption::Failure(cause)) => {
                        self.state.warnings.push(format!("The error file could not be made. {cause}"))
                    }
                    Ok(false) => return Ok(()),
                    _ => self.state.has_error_file = true,
                }
            }
        }
        (self.state.phase, self.state.ended_at) = (Phase::Ended, Some(self.runs.clock.now()));
        self.complete_log().await;
        Ok(())
    }

    /// A write whose reply was lost can outlive its import.
    async fn pass_on_holds(&self, ledger: &Ledger) -> Result<(), StoreError> {
        let (progress, now) = (ledger.progress(), self.runs.clock.now());
        let attempts = progress.attempts.values().flat_map(|drafts| drafts.values());
        let settle = self.runs.settings.settle;
        let unanswered = attempts
            .filter(|attempt| attempt.is_in_doubt())
            .map(|attempt| (attempt.id, Hold { until: attempt.settles_at(now, settle), owner: None, repeated: false }));
        let held = progress.holds.iter().map(|(id, hold)| (*id, Hold { owner: None, ..*hold }));
        let own: Holds = held.chain(unanswered).filter(|(_, hold)| hold.until > now).collect();
        let merge = |holds: &mut Holds| {
            holds.retain(|_, hold| hold.until > now);
            holds.extend(&own);
        };
        document::update(&*self.runs.store, paths::HOLDS, merge).await
    }

    /// False if the next invocation must go on with it.
    async fn write_error_file(&mut self, ledger: &Ledger, contents: &Contents) -> Result<bool, Interruption> {
        let (runs, id) = (self.runs, self.id());
        let (store, mut splits) = (&*runs.store, Splits::new(&*runs.store, id, contents));
        let paused_draft = || runs.paused_error_file.lock().unwrap_or_else(PoisonError::into_inner);
        let paused = paused_draft().take_if(|draft| draft.of == (id, ledger.progress().next_segment));
        let (errors, mut file, mut written) = match paused {
            Some(ErrorFileDraft { errors, file, written, .. }) => (errors, file, written),
            None => {
                let shape = contents.shape.clone();
                let create = move || ErrorFile::create(tempfile::tempfile().map_err(SourceError::from)?, &shape);
                self.state.first_errors.clear();
                (Errors::gather(ledger).await?, blocking(create).await?, 0)
            }
        };
        while written < errors.places.len() {
            let mut rows = Vec::new();
            for &(index, offset, length) in errors.places[written..].iter().take(ROWS_AT_ONCE) {
                rows.push((splits.row(index).await?.clone(), errors.text(offset, length).map_err(local)?));
            }
            let first = rows.iter().take(FIRST_ERRORS.saturating_sub(written));
            self.state
                .first_errors
                .extend(first.map(|(row, error)| RowError { row: row.number(), error: error.clone() }));
            written += rows.len();
            file =
                blocking(move || rows.iter().try_for_each(|(row, error)| file.add(row, error)).map(|()| file)).await?;
            if written < errors.places.len() && runs.clock.now() >= self.deadline {
                *paused_draft() =
                    Some(ErrorFileDraft { of: (id, ledger.progress().next_segment), errors, file, written });
                return Ok(false);
            }
        }
        let file = blocking(move || file.finish()).await?;
        store.put_file(&paths::error_file(id, &self.state.file_name), file).await?;
        // The failed rows alone may not show how the file wrote its dates and numbers.
        store
            .put(
                &paths::error_convention(&self.state.line()),
                document::encode(&contents.reading.of_file),
                Condition::Always,
            )
            .await?;
        Ok(true)
    }

    /// Some changes to existing records, and some values of new ones.
    async fn sample_differences(&mut self, ledger: &Ledger, contents: &Contents) -> Result<(), StoreError> {
        let progress = ledger.progress();
        let (mut changed, mut new) = (Vec::new(), Vec::new());
        let has_updates = progress.tally.records.values().any(|counts| counts.updated > 0);
        for segment in 0..progress.next_segment {
            for entry in ledger.segment(segment, "sent").await?.unwrap_or_default() {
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
        let mut splits = Splits::new(&*self.runs.store, self.id(), contents);
        for difference in changed.iter_mut().chain(&mut new) {
            difference.row = splits.row(difference.row as u32).await?.number();
        }
        self.state.differences = [changed, new].concat();
        Ok(())
    }
}

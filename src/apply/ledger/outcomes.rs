//! What became of each row. The error file, the result file, the report and a retry all read it here.

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Effect, Entry, Ledger, Only, RecordResult, Trace, Undone};
use crate::apply::{Budget, Stop};
use crate::model::{Failure, SkipReason};
use crate::store::{Resumable, Spill, StoreError};

#[derive(Serialize, Deserialize)]
pub enum Ending {
    Succeeded,
    Failed(Failure),
    Skipped(Option<SkipReason>),
}

/// One thing that the ledger says about a row.
#[derive(Serialize, Deserialize)]
enum Event {
    Ended(Ending, Vec<Trace>),
    /// It was reopened, or is half-written.
    Begun(Vec<Trace>),
    Superseded(RecordResult, Vec<String>),
    Undone(Undone),
}

#[derive(Default)]
pub struct RowOutcome {
    /// None while the row is unfinished.
    pub ending: Option<Ending>,
    pub records: Vec<Trace>,
    /// The records that hold newer data, each with the columns that the row left alone.
    pub superseded: Vec<(Uuid, Vec<String>)>,
    /// In an undo's ledger, the records of this row of the import that were not wholly put back.
    pub not_undone: Vec<Undone>,
}

impl RowOutcome {
    fn add(&mut self, event: Event) {
        let is_written = |trace: &Trace| trace.record.effect != Effect::Unchanged;
        let records = match event {
            Event::Ended(ending, records) => {
                self.ending = Some(ending);
                records
            }
            Event::Begun(records) => {
                self.ending = None;
                self.records.retain(is_written);
                records.into_iter().filter(is_written).collect()
            }
            Event::Superseded(record, columns) => {
                self.superseded.retain(|(id, _)| *id != record.id);
                self.superseded.push((record.id, columns));
                vec![Trace { record, is_sure: true }]
            }
            Event::Undone(undone) => return self.not_undone.push(undone),
        };
        records.into_iter().for_each(|trace| trace.merge_into(&mut self.records));
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.ending {
            Some(Ending::Failed(failure)) => Some(failure),
            _ => None,
        }
    }
}

/// The ledger has events in the order they happened. Only their places are sorted in memory.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcomes {
    #[serde(skip)]
    events: Spill,
    places: Vec<(u32, u64)>,
    segments_read: u32,
    most_records: usize,
}

impl Resumable for Outcomes {
    fn spill(&mut self) -> &mut Spill {
        &mut self.events
    }
}

impl Outcomes {
    /// Of every row.
    pub async fn of(ledger: &Ledger) -> Result<Self, StoreError> {
        let (mut outcomes, mut segments) = (Self::default(), ledger.segments(0, Only::OUTCOMES));
        while let Some(segment) = segments.try_next().await? {
            segment.entries.into_iter().try_for_each(|entry| outcomes.note(entry))?;
        }
        for (row, records) in ledger.half_written().await? {
            outcomes.most_records = outcomes.most_records.max(records.len());
            outcomes.push(row, Event::Begun(records))?;
        }
        outcomes.places.sort_unstable();
        Ok(outcomes)
    }

    /// Reads on, and keeps only the rows that stand as failed, each with its last failure, and what an undo left.
    ///
    /// If it runs out of time, it holds those of the segments so far.
    pub async fn read_failures(&mut self, ledger: &Ledger, budget: &Budget) -> Result<(), Stop> {
        let progress = ledger.progress();
        let numbers = progress.segments_with_failures.range(self.segments_read..).collect();
        let (mut segments, mut has_time) = (ledger.read(numbers, Only::FAILURES), Ok(()));
        while has_time.is_ok()
            && let Some(segment) = segments.try_next().await?
        {
            segment.entries.into_iter().try_for_each(|entry| self.note(entry))?;
            (self.segments_read, has_time) = (segment.number + 1, budget.check());
        }
        self.places.sort_unstable();
        if progress.tally.undone.is_empty() {
            self.places.retain(|(row, _)| progress.reruns.failed.contains(*row));
            self.places.dedup_by(|later, kept| (later.0 == kept.0).then(|| *kept = *later).is_some());
        }
        has_time
    }

    /// In file order.
    pub fn rows(&self) -> Vec<u32> {
        self.places.chunk_by(|one, next| one.0 == next.0).map(|events| events[0].0).collect()
    }

    pub fn of_row(&mut self, row: u32) -> Result<RowOutcome, StoreError> {
        let (mut outcome, first) = (RowOutcome::default(), self.places.partition_point(|(other, _)| *other < row));
        for (_, place) in self.places[first..].iter().take_while(|(other, _)| *other == row) {
            outcome.add(self.events.get(*place)?);
        }
        Ok(outcome)
    }

    /// The most records that any row has.
    pub fn most_records(&mut self) -> Result<usize, StoreError> {
        let rows = self.places.chunk_by(|one, next| one.0 == next.0);
        let eventful: Vec<_> = rows.filter(|events| events.len() > 1).map(|events| events[0].0).collect();
        eventful.into_iter().try_fold(self.most_records, |most, row| Ok(most.max(self.of_row(row)?.records.len())))
    }

    fn push(&mut self, row: u32, event: Event) -> Result<(), StoreError> {
        self.places.push((row, self.events.push(&event)?));
        Ok(())
    }

    fn note(&mut self, entry: Entry) -> Result<(), StoreError> {
        let (row, ending, records) = match entry {
            Entry::Succeeded { row, records } => (row, Ending::Succeeded, records),
            Entry::Failed { row, failure, records, .. } => (row, Ending::Failed(failure), records),
            Entry::Skipped { row, reason } => (row, Ending::Skipped(reason), Vec::new()),
            Entry::Superseded { row, table, id, columns } => {
                return self.push(row, Event::Superseded(RecordResult::new(table, id, Effect::Unchanged), columns));
            }
            Entry::Reopened(rows) => {
                return rows.into_iter().try_for_each(|it| self.push(it.row, Event::Begun(it.records)));
            }
            Entry::Undone(undone) if !undone.left.is_empty() => {
                return self.push(undone.import_row, Event::Undone(undone));
            }
            _ => return Ok(()),
        };
        self.most_records = self.most_records.max(records.len());
        let records = records.into_iter().map(|record| Trace { record, is_sure: true }).collect();
        self.push(row, Event::Ended(ending, records))
    }
}

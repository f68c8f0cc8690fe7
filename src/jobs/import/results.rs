//! What became of each row, for whoever asks. It is read from the ledger then, so imports pay nothing.

use std::fs::File;
use std::time::Duration;

use uuid::Uuid;

use super::RowKeys;
use crate::apply::ledger::{Effect, Ending, Outcomes, RowOutcome, Trace};
use crate::apply::{Budget, Stop};
use crate::jobs::{RepairError, RunState, Runs, paths, refused, stored, work};
use crate::model::{Failure, SkipReason, key};
use crate::source::{IMPORT_ERROR, Listing, Row};
use crate::store::{StoreError, temporary_file_failed};

/// `<source name>-Results.csv`
pub fn result_file_name(source_name: &str) -> String {
    format!("{}-Results.csv", paths::stem(source_name))
}

fn skip_label(reason: SkipReason) -> &'static str {
    match reason {
        SkipReason::Unchanged => "Unchanged",
        SkipReason::Rule => "Rule",
        SkipReason::NoRecord => "No record",
        SkipReason::NewerData => "Newer data",
    }
}

fn effect(outcome: &RowOutcome, trace: &Trace) -> &'static str {
    match (trace.record.effect, trace.is_sure) {
        (Effect::Unchanged, _) if outcome.superseded.iter().any(|(id, _)| *id == trace.record.id) => "Left alone",
        (Effect::Unchanged, _) => "Unchanged",
        (Effect::Updated, true) => "Updated",
        (Effect::Updated, false) => "Perhaps updated",
        (Effect::Created, true) => "Created",
        (Effect::Created, false) => "Perhaps created",
    }
}

fn cells(outcome: &RowOutcome, row: &Row) -> impl Iterator<Item = String> {
    let (ending, reason) = match &outcome.ending {
        Some(Ending::Succeeded) => ("Succeeded", ""),
        Some(Ending::Failed(_)) => ("Failed", ""),
        Some(Ending::Skipped(reason)) => ("Skipped", reason.map_or("", skip_label)),
        None => ("Unfinished", ""),
    };
    let left_alone: Vec<_> = outcome.superseded.iter().flat_map(|(_, columns)| columns).map(String::as_str).collect();
    let error = match (outcome.failure(), row.left_out()) {
        (_, Some(left_out)) => format!("The line {}.", left_out.reason()),
        (Some(failure), _) => failure.to_string(),
        _ if outcome.superseded.is_empty() => String::new(),
        _ => format!(
            "A later import, a later row or a person has given newer data, so this was left alone: {}.",
            if left_alone.is_empty() { "the record".into() } else { left_alone.join(", ") }
        ),
    };
    let records = outcome.records.iter();
    let records =
        records.flat_map(|it| [it.record.table.to_string(), it.record.id.to_string(), effect(outcome, it).into()]);
    [ending.into(), error, reason.into()].into_iter().chain(records)
}

async fn write_results(runs: &Runs, state: &RunState, total: u32, wanted: Option<&str>) -> Result<File, StoreError> {
    let (keys, ledger) = (RowKeys::of(runs, state).await?, work::whole_ledger(runs, state).await?);
    let mut outcomes = Outcomes::of(&ledger).await?;
    let numbered =
        (1..=outcomes.most_records()?.max(1)).flat_map(|n| ["Table", "Id", "Effect"].map(|it| format!("{it} {n}")));
    let headings = keys.headings().chain(["Outcome", IMPORT_ERROR, "Skip Reason"]).map(String::from).chain(numbered);
    let (mut file, mut rows) = (Listing::create(headings).map_err(temporary_file_failed)?, keys.rows(runs, state));
    for index in 0..total {
        let row = rows.row(index).await?;
        if wanted.is_none_or(|wanted| keys.keys(row).any(|cell| key::fine(cell) == wanted)) {
            let outcome = outcomes.of_row(index)?;
            file.add(keys.cells(row).into_iter().chain(cells(&outcome, row))).map_err(temporary_file_failed)?;
        }
    }
    file.finish().map_err(temporary_file_failed)
}

impl Runs {
    /// A CSV file, positioned at its start, with a line for each row as it stands, or for those with this key cell.
    pub async fn results(&self, id: Uuid, key: Option<&str>) -> Result<File, RepairError> {
        let (state, _) = stored(self, id).await?;
        match (state.job.undoes, state.total_rows) {
            (Some(_), _) => refused("That is an undo, which has no rows. Its error file lists what it left alone."),
            (_, None) => refused("The file has not been split into rows, so no row has a result."),
            (_, Some(total)) => {
                Ok(write_results(self, &state, total, key.map(|key| key::fine(key.trim())).as_deref()).await?)
            }
        }
    }

    /// Shows `take` each failed row's index and failure, as far as they can be read in `time`.
    ///
    /// It takes no part in the run, so it also works while that goes on.
    pub async fn read_failures(
        &self,
        id: Uuid,
        time: Duration,
        mut take: impl FnMut(u32, &Failure),
    ) -> Result<(), StoreError> {
        let (ledger, mut failures) = (self.ledger(id).await?, Outcomes::default());
        if let Err(Stop::Store(error)) = failures.read_failures(&ledger, &Budget::of(self.clock, time)).await {
            return Err(error);
        }
        for row in failures.rows() {
            failures.of_row(row)?.failure().inspect(|failure| take(row, failure));
        }
        Ok(())
    }
}

//! What a person, a script or a flow is told about a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Difference, Kind, RunState, counted};
use crate::apply::ledger::{RecordCounts, Tally, UndoCounts};
use crate::model::SkipReason;
use crate::run::{Halt, Phase, RowError, Status};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub tracking_id: Uuid,
    pub status: Status,
    pub message: String,
    pub rows: RowCounts,
    /// The skipped rows by reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub skip_reasons: BTreeMap<SkipReason, u32>,
    pub records: BTreeMap<Arc<str>, RecordCounts>,
    /// A path or a URL.
    pub error_file: Option<String>,
    pub first_errors: Vec<RowError>,
    pub warnings: Vec<String>,
    pub split_files: usize,
    pub dry_run: bool,
    /// A fault or a request ended it before its work was done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped_early: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// For an undo, whose "rows" are records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<UndoSummary>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowCounts {
    pub total: u32,
    pub succeeded: u32,
    pub failed: u32,
    pub skipped: u32,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndoSummary {
    pub import_id: Uuid,
    pub records: BTreeMap<Arc<str>, UndoCounts>,
}

impl Summary {
    pub fn has_ended(&self) -> bool {
        !matches!(self.status, Status::Queued | Status::Running)
    }

    /// Whether every row has its outcome, though all of them may have failed.
    pub fn is_complete(&self) -> bool {
        let has_rows_failed = self.rows.failed > 0 && self.rows.failed + self.rows.skipped == self.rows.total;
        match self.status {
            Status::Succeeded | Status::PartiallySucceeded => true,
            status => status == Status::Failed && has_rows_failed && !self.stopped_early,
        }
    }
}

impl RowCounts {
    /// What to do with the error file so that every row ends up imported, as a clause.
    pub fn error_file_advice(&self, is_dry_run: bool) -> &'static str {
        match self.succeeded + self.failed + self.skipped < self.total {
            _ if is_dry_run => "mend these rows in the source file, and import the source file",
            true => "it also holds the rows that were not imported: mend it, and import it with the same template",
            false => "mend it, and import it with the same template",
        }
    }
}

impl RunState {
    /// `error_file` says where the reader can fetch that file, if there is one.
    pub fn summary(&self, error_file: impl FnOnce() -> String) -> Summary {
        let tally = &self.tally;
        let total = self.total_rows.unwrap_or(0);
        Summary {
            tracking_id: self.tracking_id,
            status: self.status(),
            message: if self.job.undoes.is_some() { self.undo_message() } else { self.message(total) },
            rows: RowCounts { total, succeeded: tally.succeeded, failed: tally.failed, skipped: tally.skipped },
            skip_reasons: tally.skip_reasons.clone(),
            records: tally.records.clone(),
            error_file: self.has_error_file.then(error_file),
            first_errors: self.first_errors.clone(),
            warnings: [&self.warnings[..], &self.closing_notes].concat(),
            split_files: self.job.import.splits,
            dry_run: !self.job.kind.writes(),
            stopped_early: self.halt().is_some(),
            differences: self.job.import.differences.clone(),
            undo: self.job.undoes.map(|import_id| UndoSummary { import_id, records: tally.undone.clone() }),
        }
    }

    fn undo_message(&self) -> String {
        let done = format!("{} of {}", self.tally.finished(), counted(self.total_rows.unwrap_or(0), "record"));
        let is_preview = self.job.kind == Kind::UndoPreview;
        match (&self.phase, self.halt().map(Halt::cause), &self.waiting_for) {
            (Phase::Ended { .. }, Some(cause), _) => {
                format!("{cause} The {} stopped after {done}.", if is_preview { "preview" } else { "undo" })
            }
            (Phase::Ended { .. }, ..) if self.tally.finished() == 0 => "There is nothing left to undo.".into(),
            (Phase::Ended { .. }, ..) => {
                let sum = |count: fn(&UndoCounts) -> u32| self.tally.undone.values().map(count).sum::<u32>();
                let rarer = [
                    (sum(|it| it.partly_restored), "restored in part"),
                    (sum(|it| it.left_alone), "left alone"),
                    (sum(|it| it.already_undone), "found as before the import"),
                    (sum(|it| it.refused), "refused by the server"),
                ];
                let rarer: String = rarer
                    .iter()
                    .filter(|(count, _)| *count > 0)
                    .map(|(count, fate)| format!(", {count} {fate}"))
                    .collect();
                let (would, note) =
                    if is_preview { (" would be", " This was a preview: nothing was written.") } else { ("", "") };
                format!(
                    "{}{would} restored, {} removed{rarer}.{note}",
                    counted(sum(|it| it.restored), "record"),
                    sum(|it| it.removed)
                )
            }
            (Phase::Preparing, ..) => "The import's ledger is being read.".into(),
            (_, _, Some(wait)) => format!("{done} done; waiting for {wait}."),
            _ => format!("{done} done."),
        }
    }

    fn message(&self, total: u32) -> String {
        let tally = &self.tally;
        let rows = |count: u32| counted(count, "row");
        let done = format!("{} of {}", tally.finished(), rows(total));
        match (&self.phase, self.halt().map(Halt::cause), &self.waiting_for) {
            (Phase::Ended { .. }, Some(cause), _) => match self.total_rows {
                Some(_) if tally.finished() > 0 || tally.writes > 0 => {
                    format!("{cause} The import stopped after {done}.")
                }
                Some(_) => cause.into(),
                None => format!("{cause} Nothing was written."),
            },
            (Phase::Ended { .. }, ..) => {
                let would = self.job.kind == Kind::DryRun;
                let (imported, failed, skipped) = match would {
                    true => ("would be imported", "would fail", "would be skipped"),
                    false => ("imported", "failed", "skipped"),
                };
                let skipped = format!("{skipped}{}", why_skipped(tally));
                let note = if would { " This was a dry run: nothing was written." } else { "" };
                if total > 0 && tally.skipped == total {
                    return format!("Nothing needs importing: {} {skipped}.{note}", rows(total));
                }
                let others =
                    [(tally.failed, failed), (tally.skipped, &*skipped)].into_iter().filter(|(count, _)| *count > 0);
                let others: String = others.map(|(count, outcome)| format!(", {count} {outcome}")).collect();
                format!("{} of {} {imported}{others}.{note}", tally.succeeded, rows(total))
            }
            (Phase::Preparing, _, Some(wait)) => format!("Waiting for {wait}."),
            (Phase::Preparing, ..) if self.total_rows.is_none() => "The file is being checked.".into(),
            (_, _, Some(wait)) => format!("{done} done; waiting for {wait}."),
            _ => format!("{done} done."),
        }
    }
}

/// The words that follow "skipped".
fn why_skipped(tally: &Tally) -> String {
    let clause = |reason: &SkipReason| match reason {
        SkipReason::Unchanged => "as unchanged",
        SkipReason::Rule => "by the template's rules",
        SkipReason::NoRecord => "as no record",
        SkipReason::NewerData => "in favour of newer data",
    };
    match tally.skip_reasons.first_key_value() {
        None => String::new(),
        Some((reason, count)) if *count == tally.skipped => format!(" {}", clause(reason)),
        Some(_) => {
            let parts: Vec<_> =
                tally.skip_reasons.iter().map(|(it, count)| format!("{count} {}", clause(it))).collect();
            format!(" ({})", parts.join(", "))
        }
    }
}

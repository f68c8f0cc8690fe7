//! What is stored about a run.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Event, Halt, Measurements, Phase};
use crate::apply::Wait;
use crate::apply::ledger::Tally;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Status {
    Queued,
    Running,
    Succeeded,
    PartiallySucceeded,
    Failed,
    Canceled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowError {
    /// The line or sheet row.
    pub row: u64,
    pub error: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run<J> {
    pub tracking_id: Uuid,
    pub template_name: String,
    pub destination: String,
    pub file_name: String,
    /// Of all that was submitted.
    pub fingerprint: String,
    pub submitted_at: Timestamp,
    pub job: J,

    /// Only [`Self::apply`] changes it.
    pub phase: Phase,
    /// None until it has been prepared once.
    pub total_rows: Option<u32>,
    /// How many of them are no records, such as totals lines.
    pub left_out_rows: u32,
    pub tally: Tally,
    pub warnings: Vec<String>,
    /// Warnings about how it ended, which a restart takes back.
    pub closing_notes: Vec<String>,
    pub first_errors: Vec<RowError>,
    pub has_error_file: bool,
    pub measurements: Measurements,

    /// The invocation that may write this state.
    pub holder: Uuid,
    /// Counts invocations, so that a doubled wake-up does not double its successors.
    pub wake_ups: u32,
    pub not_before: Option<Timestamp>,
    pub waiting_for: Option<Wait>,
    pub saved_at: Timestamp,
    /// When it last moved on, or waited for a good reason.
    pub progressed_at: Timestamp,
    pub has_reached_target: bool,
    /// How often it has been restarted after it ended.
    pub resumes: u32,
    /// How often it has lain unattended without ending, as after Ctrl-C.
    pub interruptions: u32,
    pub target_notes: serde_json::Value,
}

impl<J> Run<J> {
    pub fn apply(&mut self, event: Event) {
        if let Some(next) = self.phase.after(event) {
            (self.phase, self.not_before, self.waiting_for) = (next, None, None);
        }
    }

    pub fn halt(&self) -> Option<&Halt> {
        match &self.phase {
            Phase::Finishing(halt) | Phase::Ended { halt, .. } => halt.as_ref(),
            _ => None,
        }
    }

    pub fn ended_at(&self) -> Option<Timestamp> {
        if let Phase::Ended { at, .. } = self.phase { Some(at) } else { None }
    }

    pub fn has_ended(&self) -> bool {
        self.ended_at().is_some()
    }

    pub fn status(&self) -> Status {
        let tally = &self.tally;
        let is_in_queue = matches!(self.waiting_for, Some(Wait::EarlierImport | Wait::OtherImports));
        match &self.phase {
            Phase::Ended { halt: Some(Halt::Failed(_)), .. } => Status::Failed,
            Phase::Ended { halt: Some(_), .. } => Status::Canceled,
            Phase::Ended { .. } if tally.failed == 0 => Status::Succeeded,
            Phase::Ended { .. } if tally.failed + self.left_out_rows == tally.finished() => Status::Failed,
            Phase::Ended { .. } => Status::PartiallySucceeded,
            _ if self.holder.is_nil() || (is_in_queue && tally.finished() == 0) => Status::Queued,
            _ => Status::Running,
        }
    }

    pub fn pipeline(&self) -> String {
        pipeline(&self.destination, &self.template_name)
    }
}

/// Names the runs of one template into one destination, which apply in the order submitted.
pub fn pipeline(destination: &str, template_name: &str) -> String {
    format!("{destination} {}", template_name.to_lowercase())
}

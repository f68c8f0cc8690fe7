//! What is stored about a job, beyond what every run has.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::settings::Tuning;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    #[default]
    Import,
    DryRun,
    Undo,
    UndoPreview,
}

impl Kind {
    pub fn writes(self) -> bool {
        matches!(self, Self::Import | Self::Undo)
    }
}

/// A change that a dry run would make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub row: u64,
    pub table: String,
    pub column: String,
    /// None for a new record.
    pub from: Option<String>,
    pub to: String,
}

/// Where an error file comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origins {
    pub ids: Vec<Uuid>,
    /// The imports that its rows first came with, which differ where an error file had an error file.
    #[serde(default)]
    pub sources: Vec<Uuid>,
    /// The rows of the files that these rows first failed in, if that is known.
    pub source_rows: Option<u32>,
}

/// What a retry must do before its first write.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingRetry {
    /// Names a corrected template that has yet to be held against the whole file.
    pub unchecked: Option<String>,
    pub is_corrected: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    pub kind: Kind,
    /// For an undo or its preview, the import.
    pub undoes: Option<Uuid>,
    /// What the submitter chose, over all other sources.
    pub tuning: Tuning,
    /// What Reach's Integration Mapping records said when parsing began. None if they were not read.
    pub reach_tuning: Option<Tuning>,
    pub has_started_log: bool,
    pub import: ImportDetails,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportDetails {
    pub row_limit: Option<u32>,
    pub full: bool,
    /// Taken from a drop folder, so nobody can have walked away from it.
    pub is_scheduled: bool,
    /// Names the corrected template that a retry brought.
    pub correction: Option<String>,
    pub retry: Option<PendingRetry>,
    /// Fixed when parsing begins, since a later invocation must cut the file at the same rows.
    pub batch_size: Option<NonZeroU32>,
    pub splits: usize,
    /// Set once the file is parsed, if it is an error file.
    pub origins: Option<Origins>,
    pub differences: Vec<Difference>,
    /// The rows from the top whose values were checked for the failure threshold.
    pub screened_rows: u32,
    /// The failure threshold has stopped it once.
    pub passed_threshold: bool,
}

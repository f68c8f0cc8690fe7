//! What an undo's ledger says about each record. Its "rows" are the records of its plan.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Progress;
use crate::model::key::ConflictKey;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Restored,
    Removed,
    /// It was found as it had been before the import.
    AlreadyUndone,
    /// Some of its values were restored, and others left alone.
    PartlyRestored,
    LeftAlone,
    Refused,
}

/// Something that an undo did not put back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NotUndone {
    /// Empty where it concerns the whole record.
    pub column: String,
    pub reason: String,
    pub before: String,
    pub imported: String,
    pub now: String,
    /// A later import stands by it, so an undo looks at it again once that one is undone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_confirmed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Undone {
    pub row: u32,
    /// The import's row that first wrote the record.
    pub import_row: u32,
    pub table: Arc<str>,
    pub id: Uuid,
    pub was_created: bool,
    pub fate: Fate,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<NotUndone>,
    /// In a preview, the links that would be gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub released: Vec<ConflictKey>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndoCounts {
    pub restored: u32,
    pub removed: u32,
    pub already_undone: u32,
    pub partly_restored: u32,
    pub left_alone: u32,
    pub refused: u32,
}

impl Progress {
    pub(super) fn undo(&mut self, undone: &Undone) {
        let tally = &mut self.tally;
        let counts = tally.undone.entry(undone.table.clone()).or_default();
        let (of_table, of_all) = match undone.fate {
            Fate::Restored => (&mut counts.restored, &mut tally.succeeded),
            Fate::Removed => (&mut counts.removed, &mut tally.succeeded),
            Fate::AlreadyUndone => (&mut counts.already_undone, &mut tally.succeeded),
            Fate::PartlyRestored => (&mut counts.partly_restored, &mut tally.skipped),
            Fate::LeftAlone => (&mut counts.left_alone, &mut tally.skipped),
            Fate::Refused => (&mut counts.refused, &mut tally.failed),
        };
        (*of_table, *of_all) = (*of_table + 1, *of_all + 1);
        if !undone.left.is_empty() {
            self.segments_with_failures.insert(self.next_segment);
        }
        self.finish(undone.row, &[]);
    }
}

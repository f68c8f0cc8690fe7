//! The ledger's stored format: one JSON entry a line.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{RecordCounts, Reopening, Undone, Watermark};
use crate::apply::{Change, Write};
use crate::history::{ColumnBits, RecordHash};
use crate::model::key::ConflictKey;
use crate::model::{Cause, Failure, Kind, SkipReason, Value, View};

/// Rows are numbered from 0 in file order, and drafts from 0 within their row.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Entry {
    /// What a row's lookups found, by draft and assignment, where its own writes could change the answer.
    Linked {
        row: u32,
        links: Vec<Link>,
    },
    /// Stored before the request leaves.
    Sent {
        table: Arc<str>,
        columns: Vec<String>,
        creates: bool,
        writes: Vec<SentWrite>,
    },
    Answered(Vec<(u32, u16, Answer)>),
    /// One draft of a row has failed, and the others go on.
    Refused {
        row: u32,
        draft: u16,
        cause: Cause,
    },
    Held {
        row: u32,
        draft: u16,
        id: Uuid,
        until: Timestamp,
    },
    /// The row waits for the end of the file.
    Deferred {
        row: u32,
        marks: DeferredKeys,
    },
    /// A late row leaves columns of a record alone, because they hold newer data.
    Superseded {
        row: u32,
        table: Arc<str>,
        id: Uuid,
        #[serde(default)]
        columns: Vec<String>,
    },
    /// A late row or an undo is about to write to a record that somebody may have edited, which will hide that edit.
    Edited(RecordHash),
    /// The columns that [`RecordResult::columns`] numbers. It adds to those before.
    Columns(ColumnBits),
    /// A retry takes these rows up again.
    Reopened(Vec<Reopening>),
    /// How the tables stood as the import first read them.
    Started(Watermark),
    /// The import comes back after a pause, as these users.
    Began {
        pauses: u32,
        users: Vec<Uuid>,
        start: Watermark,
    },
    /// All writes so far were answered, and no more are planned.
    Ended(Watermark),
    Undone(Undone),
    /// The end of the file was reached, and the deferred rows are taken up again.
    Swept,
    Failed {
        row: u32,
        failure: Failure,
        records: Vec<RecordResult>,
        /// What the row found in the records that it came across, so that a retry can tell which columns were edited.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        seen: Vec<Snapshot>,
    },
    Succeeded {
        row: u32,
        records: Vec<RecordResult>,
    },
    Skipped {
        row: u32,
        /// None if it is not known.
        reason: Option<SkipReason>,
    },
    /// Where a target that keeps its own place stands. It replaces the one before.
    Placed(serde_json::Value),
    /// From a target that knows how many records it created or updated, but not which.
    Counted {
        table: Arc<str>,
        counts: RecordCounts,
    },
}

/// The entries that a reader wants, so that the others need not be parsed. The names are the stored ones.
#[derive(Clone, Copy)]
pub struct Only(&'static [&'static str]);

impl Only {
    pub const ALL: Self = Self(&[""]);
    pub const SENT: Self = Self(&["sent"]);
    pub const SUCCEEDED: Self = Self(&["succeeded"]);
    pub const UNDONE: Self = Self(&["undone"]);
    pub(super) const FAILURES: Self = Self(&["failed", "undone"]);
    pub const RECORDS: Self = Self(&["succeeded", "failed", "edited"]);
    pub(super) const OUTCOMES: Self = Self(&["succeeded", "failed", "skipped", "superseded", "reopened"]);

    pub(super) fn admits(self, line: &[u8]) -> bool {
        let name = line.strip_prefix(br#"{""#).unwrap_or(line);
        self.0.iter().any(|kind| name.starts_with(kind.as_bytes()))
    }
}

/// A record's id, and a digest of each of its columns' names and values.
pub type Snapshot = (Uuid, Vec<u32>);

pub type Link = (usize, usize, Value);

#[derive(Debug, Serialize, Deserialize)]
pub struct SentWrite {
    pub row: u32,
    pub draft: u16,
    /// Where the target chooses ids, a create's only stands for its key. [`Answer::Landed`] has the record's.
    pub id: Uuid,
    /// Set for such a create: how long it can take to land.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lands_within: Option<Duration>,
    /// Columns are numbered by their place in the entry's `columns`.
    pub after: Arc<Vec<Change>>,
    /// The old values of the same columns. Empty for a create.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<Value>,
    /// Columns that the service changes along with these, and their old values: the status of a new state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resets: Vec<(u16, Value)>,
    /// For a table whose records are made with their parent, the link to it.
    #[serde(default, rename = "partOf", skip_serializing_if = "Option::is_none")]
    pub part_of: Option<Value>,
    /// How a delta import that skips the record would know it.
    #[serde(default, rename = "deltaKey", skip_serializing_if = "Option::is_none")]
    pub delta_key: Option<RecordHash>,
}

impl Entry {
    pub fn skipped(row: u32, reason: SkipReason) -> Self {
        Self::Skipped { row, reason: Some(reason) }
    }

    /// For a row that fails before it has met any record.
    pub fn failed(row: u32, failure: impl Into<Failure>) -> Self {
        Self::Failed { row, failure: failure.into(), records: Vec::new(), seen: Vec::new() }
    }

    pub fn sent(view: &View, creates: bool, writes: Vec<SentWrite>) -> Self {
        let columns = view.table.columns.iter().map(|column| column.name.clone()).collect();
        Self::Sent { table: view.name.clone(), columns, creates, writes }
    }
}

impl SentWrite {
    pub fn of((row, draft): (u32, usize), write: &Write, view: &View) -> Self {
        let held = |column: usize| Some(write.held.as_ref()?.values[column].clone());
        let change = |column: usize| write.changes.iter().find(|change| change.column == column);
        let columns = || view.table.columns.iter().enumerate();
        let sets_state = || columns().any(|(at, column)| matches!(column.kind, Kind::State(_)) && change(at).is_some());
        let reset = columns()
            .filter(|(at, column)| matches!(column.kind, Kind::Status(_)) && change(*at).is_none() && sets_state());
        let parent = columns()
            .find(|(_, column)| view.table.made_with_parent && column.required && matches!(column.kind, Kind::Link(_)));
        Self {
            row,
            draft: draft as u16,
            id: write.id,
            lands_within: view.table.create_lands_within.filter(|_| write.held.is_none()),
            after: write.changes.clone(),
            before: write.changes.iter().map_while(|change| held(change.column)).collect(),
            resets: reset.filter_map(|(at, _)| Some((at as u16, held(at)?))).collect(),
            delta_key: None,
            part_of: parent.and_then(|(at, _)| change(at).map(|change| change.after.clone()).or_else(|| held(at))),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    /// The reply, or a later read, showed it.
    Landed(Uuid, Effect),
    NotApplied,
    /// A read did not show it, and it cannot land after this time.
    LandsBy(Timestamp),
    Unknown {
        suspect: bool,
    },
}

/// Ordered so that the greater of two describes both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    Unchanged,
    Updated,
    Created,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordResult {
    pub table: Arc<str>,
    pub id: Uuid,
    pub effect: Effect,
    /// The columns that the row gave their values, or found right.
    #[serde(default = "all_columns")]
    pub columns: u64,
}

fn all_columns() -> u64 {
    ColumnBits::ALL
}

impl RecordResult {
    pub fn new(table: Arc<str>, id: Uuid, effect: Effect) -> Self {
        Self { table, id, effect, columns: all_columns() }
    }
}

/// What later rows need to know about a deferred one.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DeferredKeys {
    /// Each of its keys, with a digest of what it would write there.
    pub keys: Vec<(ConflictKey, u64)>,
    /// The searches that it may come to answer.
    pub provides: Vec<ConflictKey>,
}

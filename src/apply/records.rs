use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize, Serializer};
use uuid::Uuid;

use super::undo::Undoable;
use crate::model::{Fault, Limits, Needs, Record, Schema, Value, View};

/// A service that finds and writes records. One call keeps at most one request in flight.
#[async_trait]
pub trait Records: Send + Sync {
    async fn schema(&self, needs: &Needs, limits: Limits) -> Result<Schema, Fault>;

    /// How many calls are worth making at once, for now.
    fn capacity(&self) -> usize;

    /// The most writes that one request can carry.
    fn most_writes(&self) -> usize {
        usize::MAX
    }

    /// For each search, every record that the service takes to match it.
    async fn find(&self, query: &Query, limits: Limits) -> Timed<Result<Vec<Vec<Record>>, Fault>>;

    /// One outcome for each write. No two writes concern the same record.
    async fn write(&self, batch: &Batch, limits: Limits) -> Timed<Vec<Outcome>>;

    /// Ends calls that are only waiting for the service's limits, as not attempted. Nothing more will be asked.
    fn stop_waiting(&self) {}

    /// None where the service's imports cannot be undone.
    fn undoable(&self) -> Option<&dyn Undoable> {
        None
    }
}

/// A result, with how long the service took over it, not counting any wait for a turn.
pub struct Timed<T> {
    pub value: T,
    pub took: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum By {
    /// Each search holds one value, never null, for each column of this index of the view.
    Index(usize),
    /// Each search holds a whole unsaved record, for the service's duplicate detection rules.
    DuplicateRules,
}

pub struct Query {
    pub view: Arc<View>,
    pub by: By,
    pub searches: Vec<Vec<Value>>,
}

/// Writes to one table, either all creates or all updates.
pub struct Batch {
    pub view: Arc<View>,
    pub creates: bool,
    pub writes: Vec<Write>,
    /// How many writes may be rolled back together when one is refused.
    pub group_size: usize,
}

#[derive(Clone, Debug)]
pub struct Write {
    /// For a create, the id that the record should get where the service lets us choose.
    pub id: Uuid,
    /// For an update, the record as it was read.
    pub held: Option<Arc<Record>>,
    /// Shared with the ledger's entry.
    pub changes: Arc<Vec<Change>>,
}

/// As JSON, `[column, after]`, which is part of the ledger's stored format.
#[derive(Clone, Debug, Deserialize)]
pub struct Change {
    pub column: usize,
    pub after: Value,
}

impl Serialize for Change {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.column, &self.after).serialize(serializer)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// With the record's id, which the service may have chosen.
    Applied(Uuid),
    Rejected(Refusal),
    /// The service does not hold what was read from it. Nothing was written.
    Conflict(Refusal),
    NotAttempted(Fault),
    /// It may have landed, or may still. `suspect` is false when the record cannot be the cause.
    Unknown {
        cause: String,
        suspect: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// The service's words, which may quote values.
    pub message: Arc<str>,
    /// How many writes were refused together. Only 1 shows which is at fault.
    pub among: usize,
}

//! What a system must offer for files to be imported into it, and what it is given.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use super::holds::Holds;
use super::undo::Undoable;
use super::{Budget, DailyQuota, Ledger, NewerData, Stop};
use crate::history::RecordHash;
use crate::model::{Fault, Limits, Needs, Schema};
use crate::source::Row;
use crate::store::{Store, StoreError};
use crate::template::{Draft, Mapping, Reading};

/// A system that files are imported into.
#[async_trait]
pub trait Target: Send + Sync {
    async fn schema(&self, needs: &Needs, limits: Limits) -> Result<Schema, Fault>;

    /// Works until every row has its outcome or the budget is spent, and leaves all that it did in the ledger.
    ///
    /// It may be dropped at any point, and is then called again with the ledger as it was stored.
    async fn advance(&self, work: &mut ImportWork<'_>) -> Result<(), Stop>;

    /// Whether it takes up rows that the ledger reopens, and heeds [`Import::newer_data`]. If not, a retry only resumes,
    /// and only while no later import has used the template.
    fn reruns_rows(&self) -> bool {
        false
    }

    /// None where its imports cannot be undone.
    fn undoable(&self) -> Option<&dyn Undoable> {
        None
    }
}

/// The rows of a file, numbered from 0.
#[async_trait]
pub trait RowFeed: Send + Sync {
    fn total(&self) -> u32;

    /// Some consecutive rows that include row `index`, and the number of the first.
    async fn rows_around(&mut self, index: u32) -> Result<(u32, Arc<[Row]>), StoreError>;
}

/// The right to be the only import at work on something, over all processes.
///
/// It lasts from one invocation to the next. It ends with the run, however that ends, and lapses if it is not taken again.
#[async_trait]
pub trait ExclusiveLock: Send + Sync {
    /// Takes or keeps it. False while another import has it, or has waited longer.
    async fn take(&self, subject: &str) -> Result<bool, StoreError>;

    async fn give_back(&self) -> Result<(), StoreError>;
}

/// One invocation's share of a run.
pub struct Work<'a, Task> {
    pub task: Task,
    pub ledger: &'a mut Ledger,
    pub budget: Budget,
    /// Records that earlier runs may still change.
    pub inherited_holds: &'a Holds,
    /// What the target has learnt in earlier invocations. Losing it costs only time.
    pub notes: &'a mut serde_json::Value,
    /// A record that is written through an API is taken from this before it is sent.
    pub quota: &'a mut DailyQuota,
    /// The most rows that this invocation may take up, and how many it has.
    pub row_limit: Option<u32>,
    pub rows_taken: u32,
    pub settle: Duration,
    pub random: fastrand::Rng,
}

impl<Task> Work<'_, Task> {
    pub fn rows_allowed(&self) -> u32 {
        self.row_limit.map_or(u32::MAX, |limit| limit.saturating_sub(self.rows_taken))
    }

    /// For a fault that ends the invocation. The notes count such faults in a row, until the target replaces them.
    pub fn stop_after(&mut self, fault: Fault) -> Stop {
        let failures = self.notes.as_u64().unwrap_or(0) as u32 + 1;
        *self.notes = failures.into();
        Stop::after(fault, failures + 2, self.budget.now(), &mut self.random)
    }
}

/// Gives each of a row's drafts the hash by which a delta import knows its record, if there is one.
pub type DeltaKeys<'a> = dyn Fn(&[Draft]) -> Vec<Option<RecordHash>> + Sync + 'a;

pub struct Import<'a> {
    pub tracking_id: Uuid,
    pub mapping: &'a Mapping,
    pub reading: &'a Reading,
    pub rows: &'a mut dyn RowFeed,
    /// For files of the target's own, below `folder`. Unlike the ledger, these writes are not fenced.
    pub store: &'a dyn Store,
    pub folder: &'a str,
    pub lock: &'a dyn ExclusiveLock,
    /// How often a person has had the run go on after it ended.
    pub resumes: u32,
    /// How often it has come back after a pause in which people may have edited its records.
    pub pauses: u32,
    /// Set for rows that are run late.
    pub newer_data: Option<&'a NewerData>,
    pub delta_keys: &'a DeltaKeys<'a>,
}

pub type ImportWork<'a> = Work<'a, Import<'a>>;

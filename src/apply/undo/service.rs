//! What a service must offer, beyond finding and writing records, for its imports to be undone.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::apply::ledger::Stamp;
use crate::apply::{Outcome, Records, Timed};
use crate::model::{Fault, Limits, Record, Table, Value, View};

/// Like [`Records`], one call keeps at most one request in flight, `relations` apart.
#[async_trait]
pub trait Undoable: Records {
    /// The highest [`Stamp::version`] in a table.
    async fn latest_version(&self, table: &Table, limits: Limits) -> Result<Option<u64>, Fault>;

    /// The users that the import's identities are.
    async fn users(&self, limits: Limits) -> Result<Vec<Uuid>, Fault>;

    /// Every way in which somebody's records can refer to those of these tables.
    async fn relations(&self, tables: &[&str], limits: Limits) -> Result<Vec<Relation>, Fault>;

    /// Those of the records that exist. `table` is the view's, with all its columns.
    async fn inspect(&self, view: &View, table: &Table, ids: &[Uuid], limits: Limits) -> Result<Vec<Inspected>, Fault>;

    /// The records that refer to these. Where a single record has many thousands, the rest may be left out.
    async fn referrers(&self, relation: &Relation, ids: &[Uuid], limits: Limits) -> Result<Vec<Referrer>, Fault>;

    /// One outcome for each group, whose records go all or none, in order, and only if they are as they were read.
    async fn remove(&self, groups: &[Vec<Removal>], limits: Limits) -> Timed<Vec<Outcome>>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relation {
    pub parent: String,
    /// The table that refers to `parent`, with the columns to read: its id, then the link.
    pub table: Table,
}

pub struct Inspected {
    pub record: Arc<Record>,
    pub stamp: Stamp,
}

pub struct Referrer {
    pub parent: Uuid,
    pub id: Uuid,
    /// For a table whose records are made with their parent.
    pub part: Option<Part>,
}

pub struct Part {
    /// If the service made it: how the parent's columns that mirror it begin.
    pub mirror: Option<String>,
    /// What it holds that the service did not put there.
    pub filled: Vec<(String, Value)>,
}

#[derive(Clone)]
pub struct Removal {
    pub view: Arc<View>,
    pub held: Arc<Record>,
    pub tag: Option<String>,
    /// The columns that link to earlier records of its group, and must be cleared before those go.
    pub unlink: Vec<usize>,
}

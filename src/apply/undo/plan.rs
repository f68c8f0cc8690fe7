//! What an undo has to do. A stored format.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

use super::service::Relation;
use crate::apply::ledger::Periods;
use crate::history::RecordHash;
use crate::model::{Kind, Needs, Schema, Table, Value, View};
use crate::store::{Resumable, Spill, StoreError};

/// Stands for a table and an id, since two tables may use one id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RecordKey(u64, u64);

impl RecordKey {
    pub fn of(table: &str, id: Uuid) -> Self {
        let key = xxh3_128(table.as_bytes()) ^ id.as_u128();
        Self((key >> 64) as u64, key as u64)
    }

    pub fn linked_by(value: &Value) -> Option<Self> {
        match value {
            Value::Link { table, id } => Some(Self::of(table, *id)),
            _ => None,
        }
    }
}

/// All that an import did to one record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub table: Arc<str>,
    pub id: Uuid,
    /// The import's row that first wrote it.
    pub row: u32,
    pub columns: Vec<Written>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub creation: Option<Creation>,
    /// The same for created records that refer to each other in a circle. They are neighbours in the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ring: Option<u32>,
    /// None of its writes is known to have landed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_doubt: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delta_key: Option<RecordHash>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Written {
    pub name: String,
    pub before: Value,
    /// What the import may have left there: several after lost replies, and none where the service chose it.
    pub afters: Vec<Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Creation {
    /// False if no reply or read ever showed that it landed.
    pub is_sure: bool,
    /// Whether an update went unanswered, and so may have landed after the import ended.
    pub may_change_late: bool,
    /// A retry found it edited, and wrote to it all the same.
    #[serde(default)]
    pub was_edited: bool,
    /// The writes to it and to its parts.
    pub writes: u32,
    /// From when the first of them left until the last can have landed.
    pub seconds: i64,
    /// Records that were made with it and go with it, and what the import wrote there.
    pub parts: Vec<(Uuid, Vec<Written>)>,
}

impl Item {
    pub fn key(&self) -> RecordKey {
        RecordKey::of(&self.table, self.id)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The columns that were written, by table, and the tables that earlier values link to.
    pub tables: BTreeMap<String, BTreeSet<String>>,
    pub tables_with_creations: BTreeSet<String>,
    pub periods: Periods,
    /// Whether some write went unanswered, and so may have landed after the import ended.
    pub had_doubts: bool,
}

impl Plan {
    pub fn needs(&self) -> Needs {
        let tables = self.tables.iter().map(|(name, columns)| (name.clone(), Some(columns.clone())));
        Needs { tables: tables.collect(), ..Needs::default() }
    }

    pub(super) fn include(&mut self, item: &Item) {
        let columns = self.tables.entry(item.table.to_string()).or_default();
        columns.extend(item.columns.iter().map(|column| column.name.clone()));
        for column in &item.columns {
            if let Value::Link { table, .. } = &column.before {
                self.tables.entry(table.to_string()).or_default();
            }
        }
        if item.creation.is_some() {
            self.tables_with_creations.insert(item.table.to_string());
        }
    }
}

/// A plan's items in order: the records to restore, then those to remove, children first.
#[derive(Serialize, Deserialize)]
pub struct Sequence {
    pub plan: Plan,
    #[serde(skip)]
    pub(super) items: Spill,
    /// From last to first, with each item's ring.
    pub(super) places: Vec<(u64, Option<u32>)>,
}

impl Resumable for Sequence {
    fn spill(&mut self) -> &mut Spill {
        &mut self.items
    }
}

impl Sequence {
    pub fn next_item(&mut self) -> Result<Option<Item>, StoreError> {
        self.places.pop().map(|(place, ring)| Ok(Item { ring, ..self.items.get(place)? })).transpose()
    }
}

/// A plan's items, numbered from 0.
#[async_trait]
pub trait ItemFeed: Send + Sync {
    fn total(&self) -> u32;

    async fn item(&mut self, number: u32) -> Result<Item, StoreError>;
}

/// What the service says today about a plan's tables.
pub struct Description {
    pub schema: Schema,
    pub relations: Vec<Relation>,
}

impl Description {
    /// For each table that still exists, the written columns that still do.
    pub(super) fn views(&self, plan: &Plan) -> BTreeMap<Arc<str>, Arc<View>> {
        let view = |(name, written): (&String, &BTreeSet<String>)| {
            let table = self.schema.tables.get(name)?;
            let others = written.iter().filter(|name| **name != table.id_column).filter_map(|name| table.column(name));
            let usable = others.filter(|column| !matches!(column.kind, Kind::Other(_)));
            let columns = std::iter::once(table.column(&table.id_column)?).chain(usable).cloned().collect();
            let table = Table { columns, ..table.clone() };
            let view = View { name: name.as_str().into(), table, indexes: vec![vec![0]], zone: TimeZone::UTC };
            Some((view.name.clone(), Arc::new(view)))
        };
        plan.tables.iter().filter_map(view).collect()
    }
}

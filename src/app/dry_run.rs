//! What a dry run would have written so far, which its later rows must see.
//!
//! In Azure each invocation may run in another process. So each pretended write is stored too, and a process catches
//! up on a table's before it reads or writes that table.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use uuid::Uuid;

use crate::apply::{Batch, Change, Outcome, Overlay, Preview, Query, Records, Timed, Write};
use crate::jobs::paths;
use crate::model::{Fault, Limits, Needs, Record, Schema, Value, View};
use crate::store::{Condition, Store, document};

/// One dry run, as far as this process knows it.
pub struct DryRun {
    pub id: Uuid,
    overlay: Arc<Overlay>,
    /// By table, how many of the stored batches the overlay holds.
    applied: Mutex<BTreeMap<Arc<str>, u32>>,
}

impl DryRun {
    pub fn new(id: Uuid) -> io::Result<Self> {
        Ok(Self { id, overlay: Arc::new(Overlay::new()?), applied: Mutex::default() })
    }

    /// For one invocation. Without a store, the whole dry run must stay in this process.
    pub fn records(self: Arc<Self>, service: Arc<dyn Records>, store: Option<Arc<dyn Store>>) -> Arc<dyn Records> {
        let preview = Preview { service, overlay: self.overlay.clone() };
        match store {
            Some(store) => Arc::new(StoredPreview { preview, dry_run: self, store, current: Mutex::default() }),
            None => Arc::new(preview),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredWrite {
    id: Uuid,
    /// For an update, the values of the record as it was read.
    held: Option<Vec<Value>>,
    changes: Arc<Vec<Change>>,
}

impl StoredWrite {
    fn of(Write { id, held, changes }: &Write) -> Self {
        Self { id: *id, held: held.as_ref().map(|record| record.values.clone()), changes: changes.clone() }
    }

    fn restore(self) -> Write {
        let Self { id, held, changes } = self;
        Write { id, held: held.map(|values| Arc::new(Record { id, etag: None, values })), changes }
    }
}

struct StoredPreview {
    preview: Preview,
    dry_run: Arc<DryRun>,
    store: Arc<dyn Store>,
    /// The tables that this invocation has caught up on.
    current: Mutex<BTreeSet<Arc<str>>>,
}

impl StoredPreview {
    fn path(&self, view: &View, number: u32) -> String {
        format!("{}/dry-run/{}/{number}.json", paths::folder(self.dry_run.id), view.name)
    }

    async fn catch_up(&self, view: &Arc<View>, limits: Limits) -> Result<(), Fault> {
        let mut current = self.current.lock().await;
        if current.contains(&view.name) {
            return Ok(());
        }
        let mut applied = self.dry_run.applied.lock().await;
        let number = applied.entry(view.name.clone()).or_default();
        while let Some((writes, _)) =
            document::load::<Vec<StoredWrite>>(&*self.store, &self.path(view, *number)).await?
        {
            let writes: Vec<_> = writes.into_iter().map(StoredWrite::restore).collect();
            let creates = writes.iter().all(|write| write.held.is_none());
            let batch = Batch { view: view.clone(), creates, group_size: writes.len(), writes };
            if let Some(Outcome::NotAttempted(fault)) = self.preview.write(&batch, limits).await.value.pop() {
                return Err(fault);
            }
            *number += 1;
        }
        current.insert(view.name.clone());
        Ok(())
    }

    /// An error is the outcome of every write.
    async fn store_and_write(&self, batch: &Batch, limits: Limits) -> Result<Vec<Outcome>, Outcome> {
        self.catch_up(&batch.view, limits).await.map_err(Outcome::NotAttempted)?;
        let (mut current, mut applied) = (self.current.lock().await, self.dry_run.applied.lock().await);
        let number = applied.entry(batch.view.name.clone()).or_default();
        let writes = document::encode(&batch.writes.iter().map(StoredWrite::of).collect::<Vec<_>>());
        if let Err(error) = self.store.put(&self.path(&batch.view, *number), writes, Condition::Absent).await {
            // It may have been stored all the same, which the next read must show.
            current.remove(&batch.view.name);
            return Err(Outcome::Unknown { cause: error.to_string(), suspect: false });
        }
        *number += 1;
        Ok(self.preview.write(batch, limits).await.value)
    }
}

#[async_trait]
impl Records for StoredPreview {
    async fn schema(&self, needs: &Needs, limits: Limits) -> Result<Schema, Fault> {
        self.preview.schema(needs, limits).await
    }

    fn capacity(&self) -> usize {
        self.preview.capacity()
    }

    async fn find(&self, query: &Query, limits: Limits) -> Timed<Result<Vec<Vec<Record>>, Fault>> {
        match self.catch_up(&query.view, limits).await {
            Ok(()) => self.preview.find(query, limits).await,
            Err(fault) => Timed { value: Err(fault), took: Duration::ZERO },
        }
    }

    async fn write(&self, batch: &Batch, limits: Limits) -> Timed<Vec<Outcome>> {
        let outcomes = self.store_and_write(batch, limits).await;
        Timed { value: outcomes.unwrap_or_else(|shared| vec![shared; batch.writes.len()]), took: Duration::ZERO }
    }
}

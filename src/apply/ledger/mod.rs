//! The record of all that a run did, stored before each write goes out.
//!
//! It is a series of numbered segments that are only ever added. Two processes cannot both add
//! the same one, so one that has lost its lease is stopped before its next write.

mod entry;
mod outcomes;
mod periods;
mod progress;
mod reruns;
mod segments;
mod undone;

use std::sync::Arc;

use bytes::Bytes;
pub use entry::{Answer, DeferredKeys, Effect, Entry, Link, Only, RecordResult, SentWrite, Snapshot};
use jiff::Timestamp;
pub use outcomes::{Ending, Outcomes, RowOutcome};
pub use periods::{Periods, Stamp, Watermark};
pub use progress::{Attempt, Progress, RecordCounts, Sweep, Tally};
pub use reruns::{Reopening, Reruns, Trace};
pub use segments::Segment;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
pub use undone::{Fate, NotUndone, UndoCounts, Undone};
use uuid::Uuid;

use crate::model::Clock;
use crate::store::{Condition, Store, StoreError, document};

/// Bounds the segments that a recovery must read.
const SEGMENTS_PER_CHECKPOINT: u32 = 128;
const FULL_SEGMENT_BYTES: usize = 4 << 20;

/// A segment's first line.
#[derive(Serialize, Deserialize)]
struct Header {
    at: Timestamp,
    writer: Uuid,
    /// The length of what follows, which shows a cut at a line end.
    bytes: usize,
}

pub struct Ledger {
    store: Arc<dyn Store>,
    folder: String,
    clock: Clock,
    writer: Uuid,
    progress: Progress,
    unsaved: Vec<u8>,
    checkpointed: u32,
    saved_tally: watch::Sender<Tally>,
}

impl Ledger {
    /// `writer` must differ between any two processes that open the same ledger.
    pub async fn open(store: Arc<dyn Store>, folder: String, clock: Clock, writer: Uuid) -> Result<Self, StoreError> {
        let checkpoint = document::load_cache(&*store, &format!("{folder}/checkpoint.json")).await?;
        let progress: Progress = checkpoint.unwrap_or_default();
        let (checkpointed, saved_tally) = (progress.next_segment, watch::Sender::default());
        let mut ledger =
            Self { store, folder, clock, writer, progress, unsaved: Vec::new(), checkpointed, saved_tally };
        while let Some(Segment { entries, .. }) =
            segments::read_segment(&*ledger.store, &ledger.folder, ledger.progress.next_segment, Only::ALL).await?
        {
            entries.iter().for_each(|entry| ledger.progress.apply(entry));
            ledger.progress.next_segment += 1;
        }
        ledger.saved_tally.send_replace(ledger.progress.tally.clone());
        Ok(ledger)
    }

    /// Includes what has been recorded but not yet saved.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Follows the counts as they are saved.
    pub fn watch(&self) -> watch::Receiver<Tally> {
        self.saved_tally.subscribe()
    }

    pub fn record(&mut self, entry: &Entry) {
        self.progress.apply(entry);
        self.unsaved.push(b'\n');
        sonic_rs::to_writer(&mut self.unsaved, entry).expect("entries are plain data");
    }

    /// Saves once enough has gathered to be worth a segment.
    pub async fn save_if_full(&mut self) -> Result<(), StoreError> {
        if self.unsaved.len() > FULL_SEGMENT_BYTES { self.save().await } else { Ok(()) }
    }

    pub fn unsaved_bytes(&self) -> usize {
        self.unsaved.len()
    }

    /// After an error this ledger must be dropped, and opened again.
    pub async fn save(&mut self) -> Result<(), StoreError> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        let header = document::encode(&Header { at: self.clock.now(), writer: self.writer, bytes: self.unsaved.len() });
        let segment = Bytes::from([&header[..], &self.unsaved].concat());
        self.unsaved.clear();
        let path = segments::segment_path(&self.folder, self.progress.next_segment);
        if let Err(error) = self.store.put(&path, segment.clone(), Condition::Absent).await {
            // A write whose reply was lost looks like a failure, or when repeated like a conflict.
            if self.store.get(&path).await?.is_none_or(|stored| stored.bytes != segment) {
                return Err(error);
            }
        }
        self.progress.next_segment += 1;
        self.saved_tally.send_replace(self.progress.tally.clone());
        if self.progress.next_segment >= self.checkpointed + SEGMENTS_PER_CHECKPOINT {
            self.write_checkpoint().await?;
        }
        Ok(())
    }

    /// Saves, and spares the next invocation from reading the segments so far.
    pub async fn checkpoint(&mut self) -> Result<(), StoreError> {
        self.save().await?;
        if self.progress.next_segment > self.checkpointed { self.write_checkpoint().await } else { Ok(()) }
    }

    /// Needs no fence: even an old checkpoint is a true one.
    async fn write_checkpoint(&mut self) -> Result<(), StoreError> {
        let now = self.clock.now();
        self.progress.holds.retain(|_, hold| hold.until > now);
        let path = format!("{}/checkpoint.json", self.folder);
        document::save(&*self.store, &path, &self.progress).await?;
        self.checkpointed = self.progress.next_segment;
        Ok(())
    }
}

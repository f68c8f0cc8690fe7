//! Reads back what a ledger's saved segments say.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use jiff::Timestamp;

use super::{Effect, Entry, Header, Ledger, Only, RecordResult, Tally, Trace};
use crate::store::{Store, StoreError, document};

const SEGMENTS_AT_ONCE: usize = 4;

pub struct Segment {
    pub number: u32,
    /// When it was saved: just before its writes left, and just after its answers came.
    pub at: Timestamp,
    pub entries: Vec<Entry>,
}

pub(super) fn segment_path(folder: &str, number: u32) -> String {
    format!("{folder}/{number:08}.jsonl")
}

pub(super) async fn read_segment(
    store: &dyn Store,
    folder: &str,
    number: u32,
    only: Only,
) -> Result<Option<Segment>, StoreError> {
    let path = segment_path(folder, number);
    let Some(blob) = store.get(&path).await? else { return Ok(None) };
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', &blob.bytes).chain([blob.bytes.len()]);
    let mut lines = ends.map(|end| &blob.bytes[std::mem::replace(&mut start, end + 1)..end]);
    let header = lines.next().unwrap_or_default();
    let Header { at, bytes, .. } = document::decode(&path, header)?;
    if header.len() + bytes != blob.bytes.len() {
        return Err(document::damaged(&path));
    }
    let entries = lines.filter(|line| only.admits(line)).map(|line| {
        let text = str::from_utf8(line).ok();
        text.and_then(|text| serde_json::from_str(text).ok()).ok_or_else(|| document::damaged(&path))
    });
    Ok(Some(Segment { number, at, entries: entries.collect::<Result<_, _>>()? }))
}

impl Ledger {
    pub async fn segment(&self, number: u32, only: Only) -> Result<Segment, StoreError> {
        let missing =
            || StoreError::Unreadable(format!("part of the ledger {} has expired or was deleted", self.folder));
        read_segment(&*self.store, &self.folder, number, only).await?.ok_or_else(missing)
    }

    /// The saved segments from number `first` on.
    pub fn segments(&self, first: u32, only: Only) -> BoxStream<'_, Result<Segment, StoreError>> {
        self.read((first..self.progress.next_segment).collect(), only)
    }

    pub(super) fn read(&self, numbers: Vec<u32>, only: Only) -> BoxStream<'_, Result<Segment, StoreError>> {
        stream::iter(numbers).map(move |number| self.segment(number, only)).buffered(SEGMENTS_AT_ONCE).boxed()
    }

    /// By row, the records that unfinished rows have written, or may have.
    pub async fn half_written(&self) -> Result<BTreeMap<u32, Vec<Trace>>, StoreError> {
        let mut wanted = BTreeMap::new();
        for (row, drafts) in &self.progress.attempts {
            let written = drafts.iter().filter(|(_, sent)| sent.is_in_doubt() || sent.landed > Some(Effect::Unchanged));
            wanted.extend(written.map(|(draft, attempt)| ((*row, *draft), **attempt)));
        }
        let mut rows = BTreeMap::<u32, Vec<Trace>>::new();
        // Only a write's own entry names its table, and it is seldom far back.
        for number in (0..self.progress.next_segment).rev() {
            if wanted.is_empty() {
                break;
            }
            for entry in self.segment(number, Only::SENT).await?.entries.into_iter().rev() {
                let Entry::Sent { table, writes, .. } = entry else { continue };
                for write in writes {
                    let Some(attempt) = wanted.remove(&(write.row, write.draft)) else { continue };
                    let meant = if attempt.creates { Effect::Created } else { Effect::Updated };
                    let effect = attempt.landed.unwrap_or(meant);
                    let record = RecordResult::new(Arc::clone(&table), attempt.id, effect);
                    Trace { record, is_sure: attempt.landed.is_some() }.merge_into(rows.entry(write.row).or_default());
                }
            }
        }
        Ok(rows)
    }

    /// The counts with the records of unfinished rows, and how many writes may or may not have landed.
    pub async fn closing_tally(&self) -> Result<(Tally, usize), StoreError> {
        let (mut tally, mut in_doubt) = (self.progress.tally.clone(), 0);
        for (row, traces) in self.half_written().await? {
            for Trace { record, is_sure } in traces {
                if !is_sure {
                    in_doubt += 1;
                } else if !self.progress.reruns.has_counted(row, record.id) {
                    *tally.count_of(&record) += 1;
                }
            }
        }
        Ok((tally, in_doubt))
    }
}

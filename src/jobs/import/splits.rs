//! A file as split files: `{"format": 1, "columns": [...], "rows": [{"row": 2, "cells": [...]}]}`.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::apply::RowFeed;
use crate::jobs::paths;
use crate::source::{Bookmark, Reader, Row, Shape, SourceError};
use crate::store::{Store, StoreError, document};
use crate::template::{Evidence, Reading, Survey};

/// Reach promises flows that a split file is under 10 MB.
const MOST_BYTES: usize = 9_900_000;
/// Without a Batch Size: few enough files to store quickly, each small enough to hold in memory.
const USUAL_ROWS: u32 = 5_000;
const USUAL_BYTES: usize = 2_000_000;
/// How much is read between two looks at the clock.
const ROWS_AT_ONCE: u32 = 20_000;
const SPLITS_AT_ONCE: usize = 16;

/// What parsing found out about a file.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub shape: Shape,
    pub reading: Reading,
    /// The number of rows up to the end of each split file.
    pub split_ends: Vec<u32>,
    /// The line or sheet row of each row, if that is known.
    pub lines: Option<RoaringBitmap>,
    /// For each row of an error file, the place of its import among the sources, and its row there.
    pub origin_rows: Vec<Option<(u8, u32)>>,
}

/// What has been cut so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Done {
    /// The split file that is still open.
    current: String,
    lines: RoaringBitmap,
    rows_past_limit: u64,
    pub left_out_rows: u32,
    pub split_ends: Vec<u32>,
    /// For each row of an error file, the place of the import that it names among `origins`, and its line there.
    pub origin_lines: Vec<Option<(u8, u32)>>,
    pub origins: Vec<Uuid>,
}

/// All that another process needs in order to go on.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint(Done, Bookmark, Evidence);

pub struct Splitter {
    reader: Reader,
    survey: Survey,
    most_rows: u32,
    most_bytes: usize,
    row_limit: u32,
    opening: String,
    rows: u32,
    pub done: Done,
    pub is_at_end: bool,
}

impl Splitter {
    pub fn new(reader: Reader, survey: Survey, batch_size: Option<u32>, row_limit: Option<u32>) -> Self {
        let columns = serde_json::Value::from(reader.shape().columns.clone());
        Self {
            survey,
            reader,
            most_rows: batch_size.unwrap_or(USUAL_ROWS),
            most_bytes: batch_size.map_or(USUAL_BYTES, |_| MOST_BYTES),
            row_limit: row_limit.unwrap_or(u32::MAX),
            opening: format!("{{\"format\":1,\"columns\":{columns},\"rows\":["),
            rows: 0,
            done: Done::default(),
            is_at_end: false,
        }
    }

    /// Reads on for a while, and returns the split files that this completes, with their numbers.
    pub fn read_some(&mut self) -> Result<Vec<(usize, Bytes)>, SourceError> {
        let (mut splits, mut json, mut bytes_read) = (Vec::new(), Vec::new(), 0);
        for _ in 0..ROWS_AT_ONCE {
            let Some(row) = self.reader.next_row()? else {
                self.is_at_end = true;
                splits.extend(self.close());
                break;
            };
            // Rows past the limit are still checked, and still tell how dates are written.
            self.survey.observe(&row);
            if self.rows < self.row_limit {
                json.clear();
                sonic_rs::to_writer(&mut json, &row).expect("a row is plain data");
                if self.opening.len() + json.len() > MOST_BYTES {
                    return Err(SourceError::Refused(format!(
                        "Line {} is too long for a split file of 10 MB.",
                        row.number()
                    )));
                }
                let rows_in_split = self.rows - self.done.split_ends.last().unwrap_or(&0);
                if rows_in_split >= self.most_rows || self.done.current.len() + json.len() > self.most_bytes {
                    splits.extend(self.close());
                }
                let start = if self.done.current.is_empty() { &self.opening } else { "," };
                self.done.current.extend([start, str::from_utf8(&json).expect("JSON is text")]);
                self.note_place(&row);
                self.rows += 1;
                self.done.left_out_rows += u32::from(row.left_out().is_some());
            } else {
                self.done.rows_past_limit += 1;
            }
            bytes_read += row.text_len();
            if splits.len() >= SPLITS_AT_ONCE || bytes_read > MOST_BYTES {
                break;
            }
        }
        Ok(splits)
    }

    fn note_place(&mut self, row: &Row) {
        self.done.lines.insert(row.number() as u32);
        if self.is_error_file() {
            let origins = &mut self.done.origins;
            self.done
                .origin_lines
                .push(self.reader.origin_of(row).map(|(import, line)| (place_of(import, origins), line)));
        }
    }

    pub fn is_error_file(&self) -> bool {
        self.reader.origins().is_some()
    }

    pub fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint(self.done.clone(), self.reader.bookmark(), self.survey.evidence())
    }

    pub fn skip_to(&mut self, Checkpoint(done, bookmark, evidence): Checkpoint) -> Result<(), SourceError> {
        (self.rows, self.done) = (done.lines.len() as u32, done);
        self.survey.adopt(evidence);
        self.reader.skip_to(bookmark)
    }

    fn close(&mut self) -> Option<(usize, Bytes)> {
        let mut split = Some(std::mem::take(&mut self.done.current)).filter(|split| !split.is_empty())?;
        split += "]}";
        self.done.split_ends.push(self.rows);
        Some((self.done.split_ends.len(), split.into()))
    }

    /// The contents, and notes on what was left out. An error says what is ambiguous.
    pub fn finish(
        mut self,
        origins: &[Reading],
        origin_rows: Vec<Option<(u8, u32)>>,
    ) -> Result<(Contents, Vec<String>), String> {
        let limit = (self.done.rows_past_limit > 0).then(|| {
            format!(
                "Only the first {} of {} rows are taken, as the limit says.",
                self.rows,
                u64::from(self.rows) + self.done.rows_past_limit
            )
        });
        let notes = self.reader.notes().into_iter().chain(self.survey.note()).chain(limit).collect();
        self.done.lines.optimize();
        let contents = Contents {
            shape: self.reader.shape().clone(),
            reading: self.survey.settle(origins)?,
            split_ends: self.done.split_ends,
            lines: Some(self.done.lines),
            origin_rows,
        };
        Ok((contents, notes))
    }
}

/// Adds an import to the few that an error file comes from, unless it is there.
pub fn place_of(import: Uuid, imports: &mut Vec<Uuid>) -> u8 {
    if !imports.contains(&import) {
        imports.push(import);
    }
    imports.iter().position(|other| *other == import).map_or(u8::MAX, |place| place.min(255) as u8)
}

impl Contents {
    pub async fn load(store: &dyn Store, id: Uuid) -> Result<Self, StoreError> {
        document::require(store, &paths::contents(id)).await
    }
}

/// Reads a run's rows back, one split file at a time.
pub struct Splits<'a> {
    store: &'a dyn Store,
    id: Uuid,
    ends: &'a [u32],
    current: (u32, Arc<[Row]>),
}

impl<'a> Splits<'a> {
    pub fn new(store: &'a dyn Store, id: Uuid, contents: &'a Contents) -> Self {
        Self { store, id, ends: &contents.split_ends, current: (0, Arc::default()) }
    }

    pub async fn row(&mut self, index: u32) -> Result<&Row, StoreError> {
        let (first, _) = self.rows_around(index).await?;
        Ok(&self.current.1[(index - first) as usize])
    }
}

#[async_trait]
impl RowFeed for Splits<'_> {
    fn total(&self) -> u32 {
        self.ends.last().copied().unwrap_or(0)
    }

    async fn rows_around(&mut self, index: u32) -> Result<(u32, Arc<[Row]>), StoreError> {
        #[derive(Deserialize)]
        struct Split {
            rows: Vec<Row>,
        }
        if !(self.current.0..self.current.0 + self.current.1.len() as u32).contains(&index) {
            let at = self.ends.partition_point(|end| *end <= index);
            let (first, path) =
                (at.checked_sub(1).map_or(0, |before| self.ends[before]), paths::split(self.id, at + 1));
            let split = self.store.get(&path).await?.and_then(|blob| sonic_rs::from_slice::<Split>(&blob.bytes).ok());
            let split = split.filter(|split| self.ends.get(at) == Some(&(first + split.rows.len() as u32)));
            self.current = (first, split.ok_or_else(|| document::damaged(&path))?.rows.into());
        }
        Ok(self.current.clone())
    }
}

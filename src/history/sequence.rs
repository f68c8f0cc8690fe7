//! The order of the imports into one destination. It is counted, so no clock can change it.

use std::collections::{BTreeMap, VecDeque};

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::ColumnBits;

/// As many as a touch can tell apart.
const RECENT_RUNS: usize = 32;

/// One attempt of an import or an undo. Turns are numbered from 1 within their pipeline, in the order that they join its queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub pipeline: String,
    pub number: u32,
}

/// A point in the sequence: how many turns each pipeline had.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts(BTreeMap<String, u32>);

impl Counts {
    pub fn of(&self, pipeline: &str) -> u32 {
        self.0.get(pipeline).copied().unwrap_or(0)
    }

    /// The latest point that is no later than either.
    pub fn earliest(&self, other: &Self) -> Self {
        Self(self.0.iter().map(|(pipeline, count)| (pipeline.clone(), other.of(pipeline).min(*count))).collect())
    }
}

/// Where an import stands in the sequence.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    pub first: Turn,
    /// The first turn of the import that brought its data. For an error file, that is an earlier import's.
    pub source: Turn,
    /// The numbers of all its turns, by attempt.
    pub turns: BTreeMap<u32, u32>,
    /// What had been submitted before it.
    pub submitted: Counts,
    /// What had also ended by then.
    pub settled: Counts,
    /// What had been submitted when it first ended.
    pub ended: Option<Counts>,
}

/// How much of what a turn did is in the history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cursor {
    pub run: Uuid,
    pub attempt: u32,
    pub segments: u32,
    pub delta_parts: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Pipeline {
    pub count: u32,
    /// The runs of the latest turns, the last first.
    pub recent: VecDeque<Uuid>,
    /// The turns that may have done more than the history holds.
    pub open: BTreeMap<u32, Cursor>,
    /// For each turn that brings an earlier turn's data: its import's first turn, and its source.
    pub reruns: BTreeMap<u32, (u32, Turn)>,
    pub undone: RoaringBitmap,
    /// The turns that ended without a ledger.
    pub idle: RoaringBitmap,
    /// The last turn whose ledger was lost before it was read.
    pub lost: u32,
    pub columns: ColumnBits,
    /// The touches are divided by their hash into this many blobs.
    pub parts: u64,
    pub touches: u64,
    /// Rises whenever touches are added.
    pub revision: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sequence {
    /// Names the folder of all that depends on these numbers. A rebuilt history has another.
    pub epoch: Uuid,
    pub pipelines: BTreeMap<String, Pipeline>,
}

impl Sequence {
    pub fn counts(&self) -> Counts {
        Counts(self.pipelines.iter().map(|(name, pipeline)| (name.clone(), pipeline.count)).collect())
    }

    /// Gives an attempt its turn, or the one that it has already. `unfinished` are the runs that have not ended.
    pub fn enter(&mut self, name: &str, cursor: Cursor, earlier: Option<&Position>, unfinished: &[Uuid]) -> Position {
        let (mut submitted, mut settled) = (self.counts(), self.counts());
        for (other, pipeline) in self.pipelines.iter().filter(|_| !unfinished.is_empty()) {
            if let Some((number, _)) = pipeline.open.iter().find(|(_, open)| unfinished.contains(&open.run)) {
                settled.0.insert(other.clone(), number - 1);
            }
        }
        let pipeline = self.pipelines.entry(name.into()).or_default();
        let own = pipeline.open.iter().rfind(|(_, open)| (open.run, open.attempt) == (cursor.run, cursor.attempt));
        let number = own.map_or(pipeline.count + 1, |(number, _)| *number);
        if number > pipeline.count {
            pipeline.count = number;
            pipeline.open.insert(number, cursor);
            pipeline.recent.push_front(cursor.run);
            pipeline.recent.truncate(RECENT_RUNS);
        }
        // The earlier turns of its own pipeline end before it begins.
        submitted.0.insert(name.into(), number - 1);
        settled.0.insert(name.into(), number - 1);
        let turn = Turn { pipeline: name.into(), number };
        let new = Position { first: turn.clone(), source: turn.clone(), submitted, settled, ..Position::default() };
        let mut position = earlier.cloned().unwrap_or(new);
        position.turns.insert(cursor.attempt, number);
        if position.source != turn {
            pipeline.reruns.insert(number, (position.first.number, position.source.clone()));
        }
        position
    }
}

//! What the history holds about one record, in a size that no number of imports changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::store::packed::Packed;

/// The last bit of a mask of turns also stands for all earlier ones.
const OLDEST: u32 = u32::BITS - 1;

/// A hash that stands for a record. A collision can only keep a value that might have been replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RecordHash(pub u64);

impl RecordHash {
    pub fn of(table: &str, id: Uuid) -> Self {
        Self(xxh3_64_with_seed(id.as_bytes(), xxh3_64(table.as_bytes())))
    }

    /// Stands for the fact that a write to this record has hidden somebody's edit.
    pub fn edited(self) -> Self {
        Self(xxh3_64(&self.0.to_be_bytes()))
    }
}

/// Gives each column of a table a bit in a mask. The 64th and all later ones share a bit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnBits(pub BTreeMap<Arc<str>, Vec<String>>);

impl ColumnBits {
    /// The mask for whatever columns a template maps.
    pub const ALL: u64 = u64::MAX;

    /// Zero for a column that has not been added.
    pub fn bit(&self, table: &str, column: &str) -> u64 {
        let place = self.0.get(table).and_then(|names| names.iter().position(|name| name == column));
        place.map_or(0, |place| 1 << place.min(63))
    }

    pub fn add(&mut self, other: &Self) {
        for (table, columns) in &other.0 {
            let names = self.0.entry(table.clone()).or_default();
            let new: Vec<_> = columns.iter().filter(|column| !names.contains(column)).cloned().collect();
            names.extend(new);
        }
    }

    /// The same columns in the bits of `other`, which has them all.
    pub fn translate(&self, table: &str, mask: u64, other: &Self) -> u64 {
        let Some(names) = self.0.get(table).filter(|_| mask != Self::ALL) else { return Self::ALL };
        let set = names.iter().enumerate().filter(|(place, _)| mask >> place.min(&63) & 1 == 1);
        set.fold(0, |mask, (_, name)| mask | other.bit(table, name))
    }

    /// Where a table's columns were never noted, any of them may be meant.
    pub(super) fn holds(&self, mask: u64, table: &str, column: &str) -> bool {
        !self.0.contains_key(table) || mask & self.bit(table, column) != 0
    }
}

/// The turns of one pipeline that gave these columns of a record their values, or found them right.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Touch {
    pub record: RecordHash,
    pub columns: u64,
    pub(super) last: u32,
    /// Bit n is set if turn `last - n` named the record.
    named: u32,
    wrote: u32,
}

fn aged(turns: u32, by: u32) -> u32 {
    let shifted = u64::from(turns) << by.min(OLDEST);
    shifted as u32 | u32::from(shifted >> OLDEST != 0) << OLDEST
}

impl Touch {
    pub fn new(record: RecordHash, columns: u64, turn: u32, has_written: bool) -> Self {
        Self { record, columns, last: turn, named: 1, wrote: has_written.into() }
    }

    /// `parts` is a power of two, so more parts only divide each one further.
    pub(super) fn part(&self, parts: u64) -> u64 {
        self.record.0 & (parts - 1)
    }

    /// Each turn's number, and whether it wrote.
    pub(super) fn turns(self) -> impl Iterator<Item = (u32, bool)> {
        let ages = (0..=OLDEST).filter(move |age| self.named >> age & 1 == 1);
        ages.map(move |age| (self.last.saturating_sub(age), self.wrote >> age & 1 == 1))
    }
}

/// Sorts the touches, and joins those of the same columns. Repeating a touch changes nothing.
pub(super) fn merge(touches: &mut Vec<Touch>) {
    touches.sort_by_key(|touch| (touch.record, touch.columns));
    touches.dedup_by(|next, kept| {
        let is_same = (next.record, next.columns) == (kept.record, kept.columns);
        if is_same {
            let last = kept.last.max(next.last);
            kept.named = aged(kept.named, last - kept.last) | aged(next.named, last - next.last);
            kept.wrote = aged(kept.wrote, last - kept.last) | aged(next.wrote, last - next.last);
            kept.last = last;
        }
        is_same
    });
}

impl Packed for Touch {
    const BYTES: usize = 28;

    fn write(&self, bytes: &mut Vec<u8>) {
        [self.record.0, self.columns].into_iter().for_each(|word| bytes.put_u64(word));
        [self.last, self.named, self.wrote].into_iter().for_each(|word| bytes.put_u32(word));
    }

    fn read(mut bytes: &[u8]) -> Self {
        let (record, columns) = (RecordHash(bytes.get_u64()), bytes.get_u64());
        Self { record, columns, last: bytes.get_u32(), named: bytes.get_u32(), wrote: bytes.get_u32() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_join_in_any_order_and_the_oldest_are_never_forgotten() {
        let touch = |turn, has_written| Touch::new(RecordHash(7), 1, turn, has_written);
        let mut touches = vec![touch(98, false), touch(3, true), touch(100, false), touch(98, true)];
        merge(&mut touches);
        assert_eq!(touches.len(), 1);
        assert_eq!(touches[0].turns().collect::<Vec<_>>(), [(100, false), (98, true), (69, true)]);
    }
}

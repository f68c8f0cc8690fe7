//! A row as marks: one for each record that it writes, with a digest of the values.
//!
//! Values are taken after mapping, so the file's layout and spelling do not count, and a date that
//! the file settles differently tonight does. Keys and digests are a stored format.

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::blocks::{self, Block, Way};
use crate::delta::comparison::{Key, Role, RowHash};
use crate::history::RecordHash;
use crate::model::key::{append_coarse, append_part, fine};
use crate::model::{Value, View};
use crate::source::Row;
use crate::template::{Draft, Mapped, Mapping, Reading, Source};

/// Rows that are imported whatever the baseline says.
#[derive(Default, Serialize, Deserialize)]
pub struct Exceptions {
    pub all: RoaringBitmap,
    /// Those that write a record which only the target can name.
    pub unkeyed: RoaringBitmap,
    /// Those with a value that does not fit.
    pub failing: RoaringBitmap,
}

pub struct RowHasher<'a> {
    mapping: &'a Mapping,
    reading: &'a Reading,
    blocks: Vec<Block>,
}

/// A record's own key.
#[derive(Clone, Copy)]
struct Identity {
    /// Equal for all spellings that any environment could take for the same.
    coarse: Key,
    /// Equal only for those that all do.
    fine: Key,
}

impl<'a> RowHasher<'a> {
    pub fn new(mapping: &'a Mapping, reading: &'a Reading) -> Self {
        Self { mapping, reading, blocks: blocks::blocks(mapping) }
    }

    pub fn most_marks_per_row(&self) -> usize {
        self.blocks.iter().map(|block| 1 + block.exposures.len()).sum()
    }

    pub fn mark(&self, row: &Row, index: u32, marks: &mut Vec<RowHash>, exceptions: &mut Exceptions) {
        let (drafts, fails) = match self.mapping.map(row, self.reading) {
            // The import skips it in any case, and gives the true reason.
            Mapped::Skipped(_) => {
                exceptions.all.insert(index);
                return;
            }
            Mapped::Drafts(drafts) => (drafts, false),
            // It leaves a gap in the sequences of its keys.
            Mapped::Failed(_) => (self.mapping.salvage(row, self.reading), true),
        };
        let identities = self.identities(&drafts);
        let mut add = |key, digest, role| marks.push(RowHash { key, digest, row: index, role });
        let mut is_exception = fails;
        for (at, (draft, identity)) in drafts.iter().zip(&identities).enumerate() {
            let (record, block) = (&self.mapping.records[draft.record], &self.blocks[draft.record]);
            let view = &self.mapping.views[record.view];
            if let Some(identity) = identity {
                let role = if block.is_exposed { Role::WritesExposed } else { Role::Writes };
                add(identity.coarse, self.digest(&drafts, at, &identities), role);
                for way in &block.exposures {
                    add(search(view, *way, self.held_values(draft, *way)), 0, Role::Answers);
                }
            } else if !fails {
                is_exception = true;
                exceptions.unkeyed.insert(index);
                for way in block.other_ways(record).filter(|way| way.is_none_or(|way| draft.fills(&view.indexes[way])))
                {
                    add(search(view, way, None), 0, Role::Searches);
                    add(search(view, way, plain_values(view, draft, way)), 0, Role::Searches);
                }
            }
            for assignment in draft.assignments.iter().filter(|assignment| block.shifting_lookups[assignment.field]) {
                let Source::Lookup(lookup) = &assignment.source else { continue };
                is_exception = true;
                let sought = [None, Some(&lookup.values), lookup.otherwise.as_ref()];
                for values in sought.map(|values| values.map(|values| values.iter().collect())) {
                    add(search(&self.mapping.views[lookup.view], Some(lookup.index), values), 0, Role::Searches);
                }
            }
        }
        exceptions.failing.extend(fails.then_some(index));
        exceptions.all.extend(is_exception.then_some(index));
    }

    /// The hashes under which the history has these drafts' records, if a delta import has skipped them.
    pub fn record_hashes(&self, drafts: &[Draft]) -> Vec<Option<RecordHash>> {
        self.identities(drafts).into_iter().map(|identity| Some(identity?.coarse.into())).collect()
    }

    fn identities(&self, drafts: &[Draft]) -> Vec<Option<Identity>> {
        let mut identities = Vec::with_capacity(drafts.len());
        for draft in drafts.iter().filter(|draft| draft.completes.is_none()) {
            identities.push(self.identity(draft, &identities));
        }
        identities
    }

    fn identity(&self, draft: &Draft, earlier: &[Option<Identity>]) -> Option<Identity> {
        let record = &self.mapping.records[draft.record];
        let view = &self.mapping.views[record.view];
        let key = &view.indexes[record.key.filter(|_| self.blocks[draft.record].has_own_key)?];
        let mut spelling = Spelling::new(view);
        for column in key {
            match draft.source(*column)? {
                Source::Value(Value::Null) => return None,
                Source::Value(value) => spelling.value(*column, value),
                source => spelling.link(*column, self.target(source, earlier)?),
            }
        }
        Some(spelling.identity())
    }

    /// The record that a link leads to. A lookup by a table's own key is spelt as that key.
    fn target(&self, source: &Source, identities: &[Option<Identity>]) -> Option<Identity> {
        match source {
            Source::Value(_) => None,
            Source::Draft(other) => *identities.get(*other)?,
            Source::Lookup(lookup) => {
                let view = &self.mapping.views[lookup.view];
                let mut spelling = Spelling::new(view);
                view.indexes[lookup.index]
                    .iter()
                    .zip(&lookup.values)
                    .for_each(|(column, value)| spelling.value(*column, value));
                Some(spelling.identity())
            }
        }
    }

    /// Leaves out which block wrote it, so that a school is the same in any slot.
    fn digest(&self, drafts: &[Draft], at: usize, identities: &[Option<Identity>]) -> u64 {
        let record = &self.mapping.records[drafts[at].record];
        let view = &self.mapping.views[record.view];
        let key = record.key.map_or(&[][..], |key| &view.indexes[key]);
        let mut bytes = Vec::with_capacity(512);
        bytes.push(record.mode as u8);
        let completions = drafts.iter().filter(|draft| draft.completes == Some(at));
        for assignment in [&drafts[at]].into_iter().chain(completions).flat_map(|draft| &draft.assignments) {
            let field = &record.fields[assignment.field];
            append_part(&mut bytes, &view.column(assignment.column).name);
            bytes.extend([field.write as u8, field.append.into()]);
            match &assignment.source {
                Source::Value(value) => append_exact(&mut bytes, value, key.contains(&assignment.column)),
                link => {
                    append_key(&mut bytes, self.target(link, identities).map_or(Key::default(), |target| target.fine))
                }
            }
            if let Source::Lookup(lookup) = &assignment.source {
                lookup.otherwise.iter().flatten().for_each(|value| append_exact(&mut bytes, value, true));
            }
        }
        xxh3_64(&bytes)
    }

    /// What the record is sure to answer to once the draft is applied.
    fn held_values<'d>(&self, draft: &'d Draft, way: Way) -> Option<Vec<&'d Value>> {
        let record = &self.mapping.records[draft.record];
        let view = &self.mapping.views[record.view];
        let mut fields =
            record.fields.iter().filter(|field| way.is_some_and(|way| view.indexes[way].contains(&field.column)));
        let is_sure = way == record.key || fields.all(|field| blocks::always_writes(self.mapping, record, field));
        plain_values(view, draft, way).filter(|_| is_sure)
    }
}

/// None unless the draft has a value, and not a link, for each column.
fn plain_values<'d>(view: &View, draft: &'d Draft, way: Way) -> Option<Vec<&'d Value>> {
    let value = |column: &usize| match draft.source(*column)? {
        Source::Value(value) if !value.is_null() => Some(value),
        _ => None,
    };
    view.indexes[way?].iter().map(value).collect()
}

/// Without values, it stands for the records that could answer to any.
fn search(view: &View, way: Way, values: Option<Vec<&Value>>) -> Key {
    let mut spelling = Spelling::new(view);
    append_part(&mut spelling.coarse, "?");
    spelling.coarse.extend(way.map_or(u32::MAX, |index| index as u32).to_be_bytes());
    let columns = way.iter().flat_map(|index| &view.indexes[*index]);
    columns.zip(values.unwrap_or_default()).for_each(|(column, value)| spelling.value(*column, value));
    Key::of(&spelling.coarse)
}

struct Spelling<'a> {
    view: &'a View,
    coarse: Vec<u8>,
    fine: Vec<u8>,
}

impl<'a> Spelling<'a> {
    fn new(view: &'a View) -> Self {
        let mut coarse = Vec::with_capacity(128);
        append_part(&mut coarse, &view.name);
        Self { view, fine: coarse.clone(), coarse }
    }

    fn value(&mut self, column: usize, value: &Value) {
        self.name(column);
        append_exact(&mut self.fine, value, true);
        match value {
            // A date finds any moment of its day.
            Value::Moment(moment) => {
                append_coarse(&mut self.coarse, &Value::Date(self.view.zone_of(column).to_datetime(*moment).date()))
            }
            _ => append_coarse(&mut self.coarse, value),
        }
    }

    fn link(&mut self, column: usize, target: Identity) {
        self.name(column);
        append_key(&mut self.coarse, target.coarse);
        append_key(&mut self.fine, target.fine);
    }

    fn name(&mut self, column: usize) {
        for bytes in [&mut self.coarse, &mut self.fine] {
            append_part(bytes, &self.view.column(column).name);
        }
    }

    fn identity(&self) -> Identity {
        Identity { coarse: Key::of(&self.coarse), fine: Key::of(&self.fine) }
    }
}

fn append_key(bytes: &mut Vec<u8>, key: Key) {
    bytes.extend(key.0.map(u64::to_be_bytes).as_flattened());
}

fn append_exact(bytes: &mut Vec<u8>, value: &Value, is_key: bool) {
    match value {
        Value::Text(text) if is_key => append_part(bytes, &fine(text)),
        Value::Text(text) => append_part(bytes, text),
        Value::Day { start, .. } => append_part(bytes, &format!("day {start}")),
        _ => append_coarse(bytes, value),
    }
}

//! Decides, without I/O, which values a late row must not replace.
//!
//! A row is late in a retry, in a resumed import and in a mended error file. It gives way to what a later row of its
//! file named, to what a later import wrote or confirmed, and to what somebody has edited since it was submitted.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::ledger::{Entry, Periods, Progress, Snapshot, Stamp, Watermark};
use crate::history::{Excerpt, Mention, Position, RecordHash};
use crate::model::key::ConflictKey;
use crate::model::{Kind, Record, Roles, Value, View};

/// Bounds memory. For other records, any edit protects every column.
const MOST_SNAPSHOTS: usize = 100_000;

/// What an import's own ledger says about the records that it met.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Observations {
    pub segments_read: u32,
    /// By record, the last row that named it.
    last_rows: BTreeMap<ConflictKey, u32>,
    /// By record, what the first row that failed over it found there.
    snapshots: BTreeMap<ConflictKey, Vec<u32>>,
}

/// An import that brought rows.
pub struct SourceImport {
    pub position: Position,
    pub submitted_at: Timestamp,
    pub first_watermark: Option<Watermark>,
    /// Empty for the run itself, whose ledger is at hand.
    pub periods: Periods,
    pub observations: Observations,
}

pub struct NewerData {
    pub history: Excerpt,
    pub own: SourceImport,
    /// For an error file: the imports that its rows first came with, and for each row, which one and as which row.
    pub origins: Vec<SourceImport>,
    pub origin_rows: Vec<Option<(u8, u32)>>,
}

/// A record that a late row has found.
pub struct Encounter<'a> {
    pub row: u32,
    pub view: &'a View,
    pub roles: &'a Roles,
    pub held: &'a Record,
    /// Other hashes that the history may know the record by.
    pub aliases: [Option<RecordHash>; 2],
    pub progress: &'a Progress,
}

impl Observations {
    pub fn note(&mut self, entry: Entry) {
        let (row, records, seen) = match entry {
            Entry::Succeeded { row, records } => (row, records, Vec::new()),
            Entry::Failed { row, records, seen, .. } => (row, records, seen),
            _ => return,
        };
        for record in records {
            let last = self.last_rows.entry(ConflictKey::record(record.id)).or_default();
            *last = row.max(*last);
        }
        for (id, digests) in seen.into_iter().take(MOST_SNAPSHOTS - self.snapshots.len()) {
            self.snapshots.entry(ConflictKey::record(id)).or_insert(digests);
        }
    }

    fn has_later_row(&self, row: u32, id: Uuid) -> bool {
        self.last_rows.get(&ConflictKey::record(id)).is_some_and(|last| *last > row)
    }
}

/// A stored format.
fn digest(view: &View, column: usize, value: &Value) -> u32 {
    let value = serde_json::to_vec(value).expect("a value is plain data");
    xxh3_64_with_seed(&value, xxh3_64(view.column(column).name.as_bytes())) as u32
}

impl Encounter<'_> {
    pub fn snapshot(&self) -> Snapshot {
        let values = self.held.values.iter().enumerate();
        let known = values.filter(|(at, _)| self.view.column(*at).updatable && self.view.column(*at).readable);
        (self.held.id, known.map(|(at, value)| digest(self.view, at, value)).collect())
    }

    pub fn hash(&self) -> RecordHash {
        RecordHash::of(&self.view.name, self.held.id)
    }

    fn stamp(&self) -> Stamp {
        let value = |role: Option<usize>| Some(&self.held.values[role?]);
        let moment = |role| match value(role)? {
            Value::Moment(moment) => Some(*moment),
            _ => None,
        };
        let version = match value(self.roles.version) {
            Some(Value::Number(version)) => u64::try_from(*version).ok(),
            _ => None,
        };
        let (created_at, modified_at) = (moment(self.roles.created_on), moment(self.roles.modified_on));
        let modified_by = value(self.roles.modified_by).and_then(Value::id);
        Stamp { version, created_at, modified_at, modified_by, ..Stamp::default() }
    }
}

impl SourceImport {
    /// Versions decide where they can. The clock must cover the time that the import spent in the queue.
    fn has_changed_since(&self, table: &str, stamp: &Stamp) -> bool {
        let is_after_submission = stamp.modified_at.is_some_and(|moment| moment > self.submitted_at);
        let first = self.first_watermark.as_ref().and_then(|mark| Some((mark.at, *mark.versions.get(table)?)));
        let Some(((began_at, first), version)) = first.zip(stamp.version) else { return is_after_submission };
        version > first || (is_after_submission && stamp.modified_at <= Some(began_at))
    }
}

impl NewerData {
    /// The import that a row came with, and its number there.
    fn source_of(&self, row: u32) -> (&SourceImport, u32) {
        let origin = self.origin_rows.get(row as usize).copied().flatten();
        let origin = origin.and_then(|(origin, row)| Some((self.origins.get(usize::from(origin))?, row)));
        origin.unwrap_or((&self.own, row))
    }

    /// What other imports have done to a record since a row was first submitted.
    fn mentions<'a>(&'a self, record: RecordHash, source: &'a SourceImport) -> impl Iterator<Item = Mention<'a>> {
        self.history.mentions(record).filter(|it| it.is_after(&source.position.submitted))
    }

    pub fn has_other_writer(&self, row: u32, record: RecordHash) -> bool {
        self.mentions(record, self.source_of(row).0).any(|it| it.has_written && !it.is_of(&self.own.position))
    }

    /// Whether the record may hold a change that neither this row's imports nor older ones made.
    pub fn is_edited(&self, found: &Encounter) -> bool {
        let ((source, _), stamp, own) = (self.source_of(found.row), found.stamp(), &found.progress.periods);
        if found.progress.edited.contains(&found.hash()) || self.mentions(found.hash().edited(), source).count() > 0 {
            return true;
        }
        let mut is_explained = false;
        for write in self.mentions(found.hash(), source).filter(|it| it.has_written) {
            // A newer import's write would hide an edit before it, since only late rows look for one.
            if write.is_newer(&self.own.position, &source.position) {
                return true;
            }
            is_explained |= !write.is_of(&self.own.position) && !write.is_of(&source.position);
        }
        let is_outside = stamp.version.is_some_and(|it| source.periods.is_version_outside(own, &found.view.name, it));
        let is_recent = source.has_changed_since(&found.view.name, &stamp);
        match stamp.modified_by.filter(|_| own.users().next().is_some()) {
            _ if self.history.is_incomplete() => is_outside || is_recent,
            Some(user) if !own.users().any(|own| *own == user) => is_outside || is_recent,
            _ if is_explained => false,
            Some(_) => is_outside,
            None => {
                is_outside
                    || stamp
                        .modified_at
                        .filter(|_| is_recent)
                        .is_some_and(|moment| source.periods.is_moment_outside(own, moment))
            }
        }
    }

    /// Those of the columns that the row must leave alone.
    pub fn protected(&self, found: &Encounter, columns: &[usize]) -> Vec<usize> {
        let (Encounter { view, held, .. }, (source, row)) = (found, self.source_of(found.row));
        if source.observations.has_later_row(row, held.id) || self.own.observations.has_later_row(found.row, held.id) {
            return columns.into();
        }
        let hashes = found.aliases.into_iter().flatten().chain([found.hash()]);
        let mentions = hashes.flat_map(|hash| self.mentions(hash, source));
        let newer: Vec<_> =
            mentions.filter(|it| !it.is_undone() && it.is_newer(&self.own.position, &source.position)).collect();

        let is_edited = self.is_edited(found);
        let snapshot =
            [source, &self.own].iter().find_map(|it| it.observations.snapshots.get(&ConflictKey::record(held.id)));
        // A record that somebody has made since may have its blanks filled, unless they have worked on it further.
        let Stamp { created_at, modified_at, .. } = found.stamp();
        let is_new =
            created_at == modified_at && created_at.is_some_and(|at| at.as_second() >= source.submitted_at.as_second());
        let is_as_it_was = |column: usize| match snapshot {
            Some(digests) => digests.contains(&digest(view, column, &held.values[column])),
            None => is_new && held.values[column].is_null() && view.column(column).readable,
        };
        let is_protected = |column: &usize| {
            // A later file of the same template speaks for the whole record, and any other for its own columns.
            newer
                .iter()
                .any(|it| it.shares_pipeline(&source.position) || it.covers(&view.name, &view.column(*column).name))
                || (is_edited && !is_as_it_was(*column))
        };
        // A state and its status change together or not at all.
        let is_of_state = |column: &usize| matches!(view.column(*column).kind, Kind::State(_) | Kind::Status(_));
        let keeps_state = columns.iter().filter(|it| is_of_state(it)).any(is_protected);
        columns.iter().copied().filter(|it| is_protected(it) || (keeps_state && is_of_state(it))).collect()
    }
}

//! Compares each key's whole sequence of rows with what is known of it.
//!
//! Rows of one key build on each other, so importing only some of them could leave an earlier
//! value on top. They are taken together or not at all.

use roaring::RoaringBitmap;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

/// A hash that stands for a key. In two halves, since `u128` would pad every mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub [u64; 2]);

impl Key {
    pub fn of(bytes: &[u8]) -> Self {
        let hash = xxh3_128(bytes);
        Self([(hash >> 64) as u64, hash as u64])
    }
}

/// What one row says about one key.
#[derive(Clone, Copy, Debug)]
pub struct RowHash {
    pub key: Key,
    pub digest: u64,
    /// From 0, in file order.
    pub row: u32,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Writes,
    /// Writes a record that other rows could find without its key.
    WritesExposed,
    /// The key is a search that could find one of the row's records.
    Answers,
    /// The key is a search that the row makes, which may find any record that answers to it.
    Searches,
}

impl Role {
    pub fn is_search(self) -> bool {
        matches!(self, Self::Answers | Self::Searches)
    }
}

/// A key's whole sequence of rows, as a digest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub key: Key,
    pub digest: u64,
}

/// Whether a row that only repeats the one before it changes a sequence.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeats {
    Count,
    /// If repeats counted, each new student would change the school that all of them name.
    Ignored,
}

/// The marks of one key, in file order.
pub struct Sequence<'a>(pub &'a [RowHash]);

/// In the order of their keys. `marks` must be in file order, or have been through this before.
pub fn sequences(marks: &mut [RowHash]) -> impl Iterator<Item = Sequence<'_>> {
    marks.sort_by_key(|mark| mark.key);
    marks.chunk_by(|one, other| one.key == other.key).map(Sequence)
}

impl Sequence<'_> {
    pub fn key(&self) -> Key {
        self.0[0].key
    }

    pub fn rows(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|mark| mark.row)
    }

    pub fn is_search(&self) -> bool {
        self.0[0].role.is_search()
    }

    /// Whether all its rows say the same, so that any one of them does the work of all.
    pub fn is_uniform(&self) -> bool {
        self.0.iter().all(|mark| mark.digest == self.0[0].digest)
    }

    pub fn entry(&self, repeats: Repeats) -> Entry {
        let steps = self.0.chunk_by(|one, next| repeats == Repeats::Ignored && one.digest == next.digest);
        let digest = steps.fold(0, |before, step| xxh3_64_with_seed(&step[0].digest.to_be_bytes(), before));
        Entry { key: self.key(), digest }
    }
}

/// `entries` are in the order of their keys.
pub fn find(entries: &[Entry], key: Key) -> Option<&Entry> {
    entries.binary_search_by_key(&key, |entry| entry.key).ok().map(|at| &entries[at])
}

/// Two rows that are taken together or not at all.
pub type Tie = (u32, u32);

/// Rows, by what the comparison found.
#[derive(Default)]
pub struct Findings {
    pub new: RoaringBitmap,
    pub changed: RoaringBitmap,
    /// Another row may find their record without its key.
    pub reached: RoaringBitmap,
    pub ties: Vec<Tie>,
}

pub fn compare(marks: &mut [RowHash], known: &[Entry], repeats: Repeats) -> Findings {
    let mut findings = Findings::default();
    for sequence in sequences(marks) {
        if sequence.is_search() {
            if sequence.0.iter().any(|mark| mark.role == Role::Searches) {
                let answers = sequence.0.iter().filter(|mark| mark.role == Role::Answers);
                findings.reached.extend(answers.map(|mark| mark.row));
            }
            continue;
        }
        match find(known, sequence.key()) {
            None => findings.new.extend(sequence.rows()),
            Some(entry) if *entry != sequence.entry(repeats) => findings.changed.extend(sequence.rows()),
            Some(_) => {}
        }
        if !sequence.is_uniform() {
            findings.ties.extend(sequence.rows().zip(sequence.rows().skip(1)));
        }
    }
    findings
}

/// Rows that are tied to each other, directly or through others: a disjoint-set forest.
pub struct Groups(Vec<u32>);

impl Groups {
    pub fn new(rows: u32) -> Self {
        Self((0..rows).collect())
    }

    pub fn tie(&mut self, ties: &[Tie]) {
        for (one, other) in ties {
            let (one, other) = (self.root(*one), self.root(*other));
            self.0[one.max(other) as usize] = one.min(other);
        }
    }

    /// These rows, and all that are tied to them.
    pub fn around(&mut self, rows: &RoaringBitmap) -> RoaringBitmap {
        let roots: RoaringBitmap = rows.iter().map(|row| self.root(row)).collect();
        (0..self.0.len() as u32).filter(|row| roots.contains(self.root(*row))).collect()
    }

    fn root(&mut self, mut row: u32) -> u32 {
        while self.0[row as usize] != row {
            self.0[row as usize] = self.0[self.0[row as usize] as usize];
            row = self.0[row as usize];
        }
        row
    }
}

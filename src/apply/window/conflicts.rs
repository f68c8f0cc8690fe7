//! Which rows must not overtake each other.

use foldhash::HashMap;

use crate::model::key::ConflictKey;

/// The searches whose answers a row or draft depends on, and those whose answers it may change.
#[derive(Clone, Debug, Default)]
pub struct ReadWriteSet {
    pub reads: Vec<ConflictKey>,
    pub writes: Vec<ConflictKey>,
}

impl ReadWriteSet {
    pub fn clashes_with(&self, other: &Self) -> bool {
        let meet = |reads: &[ConflictKey], writes: &[ConflictKey]| reads.iter().any(|claim| writes.contains(claim));
        meet(&self.reads, &other.writes) || meet(&other.reads, &self.writes)
    }
}

/// The footprints of many rows.
#[derive(Default)]
pub struct ConflictSet {
    reads: HashMap<ConflictKey, u32>,
    writes: HashMap<ConflictKey, u32>,
}

impl ConflictSet {
    pub fn add(&mut self, access: &ReadWriteSet) {
        for (counts, claims) in [(&mut self.reads, &access.reads), (&mut self.writes, &access.writes)] {
            claims.iter().for_each(|claim| *counts.entry(*claim).or_default() += 1);
        }
    }

    pub fn remove(&mut self, access: &ReadWriteSet) {
        for (counts, claims) in [(&mut self.reads, &access.reads), (&mut self.writes, &access.writes)] {
            for claim in claims {
                match counts.get_mut(claim) {
                    Some(count @ 2..) => *count -= 1,
                    _ => drop(counts.remove(claim)),
                }
            }
        }
    }

    pub fn may_change(&self, claim: &ConflictKey) -> bool {
        self.writes.contains_key(claim)
    }

    pub fn clashes_with(&self, access: &ReadWriteSet) -> bool {
        access.reads.iter().any(|claim| self.may_change(claim))
            || access.writes.iter().any(|claim| self.reads.contains_key(claim))
    }
}

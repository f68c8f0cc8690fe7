//! Rows that are run again. They start afresh, so that the template may differ, but what they wrote stays theirs.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Effect, Progress, RecordResult, Sweep};

/// A record that a row wrote, or may have.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    pub record: RecordResult,
    pub is_sure: bool,
}

impl Trace {
    /// Keeps one trace for each record. What is sure outweighs what is not.
    pub fn merge_into(self, traces: &mut Vec<Self>) {
        let weight = |trace: &Self| (trace.is_sure, trace.record.effect);
        match traces.iter_mut().find(|other| other.record.id == self.record.id) {
            Some(other) if weight(other) < weight(&self) => *other = self,
            Some(_) => {}
            None => traces.push(self),
        }
    }
}

/// A failed or half-written row that is taken up again.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reopening {
    pub row: u32,
    pub records: Vec<Trace>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reruns {
    pub failed: RoaringBitmap,
    /// Whether rows have been taken up after later ones finished.
    pub is_out_of_order: bool,
    /// Rows that left a record alone, because it holds newer data.
    pub superseded: RoaringBitmap,
    /// What rows wrote before they were reopened. The sure ones are in the tally.
    pub carried: BTreeMap<u32, Vec<Trace>>,
}

impl Reruns {
    fn trace(&self, row: u32, id: Uuid) -> Option<&Trace> {
        self.carried.get(&row)?.iter().find(|trace| trace.record.id == id)
    }

    /// What a row did to a record in all, given what it does now.
    pub fn effect(&self, row: u32, id: Uuid, now: Effect) -> Effect {
        self.trace(row, id).map_or(now, |trace| trace.record.effect.max(now))
    }

    pub(super) fn has_counted(&self, row: u32, id: Uuid) -> bool {
        self.trace(row, id).is_some_and(|trace| trace.is_sure)
    }

    /// Call once the row's records are counted.
    pub(super) fn finish(&mut self, row: u32, records: &[RecordResult]) {
        if !self.failed.contains(row) {
            self.carried.remove(&row);
        }
        let is_written = |id| records.iter().any(|record| record.id == id && record.effect != Effect::Unchanged);
        for trace in self.carried.get_mut(&row).into_iter().flatten() {
            trace.is_sure |= is_written(trace.record.id);
        }
    }
}

impl Progress {
    pub(super) fn reopen(&mut self, reopenings: &[Reopening]) {
        // What deferred rows wait for depends on the template, and on the rows that are left.
        self.sweep = Sweep::default();
        for &Reopening { row, ref records } in reopenings {
            let had_failed = self.reruns.failed.remove(row);
            self.tally.failed -= u32::from(had_failed);
            self.reruns.is_out_of_order |= had_failed;
            self.reruns.superseded.remove(row);
            self.finished.remove(row);
            self.forget_attempts(row);
            for Trace { record, is_sure } in records {
                match (had_failed, record.effect) {
                    _ if !is_sure || self.reruns.has_counted(row, record.id) => {}
                    (true, Effect::Unchanged) => *self.tally.count_of(record) -= 1,
                    (true, _) => {}
                    (false, _) => *self.tally.count_of(record) += 1,
                }
            }
            for trace in records.iter().filter(|trace| trace.record.effect != Effect::Unchanged) {
                trace.clone().merge_into(self.reruns.carried.entry(row).or_default());
            }
        }
    }
}

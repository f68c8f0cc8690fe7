//! Where a run stands: a pure fold over its ledger, the same when running and when recovering.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::entry::{Answer, Effect, Entry, Link, RecordResult};
use super::{Periods, Reruns, UndoCounts, Watermark};
use crate::apply::holds::{Hold, Holds};
use crate::history::{ColumnBits, RecordHash};
use crate::model::key::ConflictKey;
use crate::model::{Cause, SkipReason};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub succeeded: u32,
    pub failed: u32,
    pub skipped: u32,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub skip_reasons: BTreeMap<SkipReason, u32>,
    /// By table, counted row by row.
    pub records: BTreeMap<Arc<str>, RecordCounts>,
    /// Writes that landed, also for rows that are unfinished.
    pub writes: u64,
    /// For an undo, by table.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub undone: BTreeMap<Arc<str>, UndoCounts>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordCounts {
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
}

impl Tally {
    pub fn finished(&self) -> u32 {
        self.succeeded + self.failed + self.skipped
    }

    pub(super) fn count_of(&mut self, record: &RecordResult) -> &mut u64 {
        let counts = self.records.entry(record.table.clone()).or_default();
        match record.effect {
            Effect::Created => &mut counts.created,
            Effect::Updated => &mut counts.updated,
            Effect::Unchanged => &mut counts.unchanged,
        }
    }
}

/// What has been sent for one draft of an unfinished row.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub id: Uuid,
    pub creates: bool,
    /// Sends that may have landed, or may still.
    pub unanswered: u32,
    /// Sends that ended in a fault which the record may have caused.
    pub strikes: u32,
    /// [`Tally::writes`] when it began to be sent alone.
    pub writes_when_alone: u64,
    pub landed: Option<Effect>,
    /// These two are set only for a create whose id the target chooses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lands_within: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lands_by: Option<Timestamp>,
}

impl Attempt {
    /// From this many strikes on, a write gets a request of its own.
    pub const STRIKES_UNTIL_ALONE: u32 = 3;

    pub fn is_in_doubt(&self) -> bool {
        self.unanswered > 0 && self.landed.is_none()
    }

    /// When a write that is in doubt now can no longer land.
    pub fn settles_at(&self, now: Timestamp, settle: Duration) -> Timestamp {
        self.lands_by.unwrap_or_else(|| now + settle.max(self.lands_within.unwrap_or_default()))
    }
}

/// One pass over the unfinished rows.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sweep {
    pub deferred: RoaringBitmap,
    /// The keys of deferred rows, with their digest while they all agree.
    pub keys: BTreeMap<ConflictKey, Option<u64>>,
    provides: BTreeSet<ConflictKey>,
    /// What this sweep's rows may come to answer. None in the first, when any row still might.
    pub may_provide: Option<BTreeSet<ConflictKey>>,
    /// The sweep before knew what could come, and still finished no row, so waiting longer is of no use.
    pub is_last: bool,
    finished_any: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub next_segment: u32,
    pub tally: Tally,
    pub finished: RoaringBitmap,
    pub segments_with_failures: RoaringBitmap,
    /// Boxed, since a map makes room for many drafts and most rows have one.
    pub attempts: BTreeMap<u32, BTreeMap<u16, Box<Attempt>>>,
    pub links: BTreeMap<u32, Vec<Link>>,
    pub refusals: BTreeMap<u32, BTreeMap<u16, Cause>>,
    #[serde(default)]
    pub reruns: Reruns,
    #[serde(default)]
    pub periods: Periods,
    pub first_watermark: Option<Watermark>,
    #[serde(default)]
    pub edited: BTreeSet<RecordHash>,
    #[serde(default)]
    pub columns: ColumnBits,
    pub holds: Holds,
    pub sweep: Sweep,
    #[serde(default)]
    pub place: serde_json::Value,
}

impl Progress {
    pub fn attempt(&self, row: u32, draft: usize) -> Attempt {
        self.attempts
            .get(&row)
            .and_then(|drafts| drafts.get(&(draft as u16)))
            .map_or_else(Attempt::default, |attempt| **attempt)
    }

    pub fn refusal(&self, row: u32, draft: usize) -> Option<&Cause> {
        self.refusals.get(&row)?.get(&(draft as u16))
    }

    /// Whether this sweep has yet to deal with a row.
    pub fn is_due(&self, row: u32) -> bool {
        !self.finished.contains(row) && !self.sweep.deferred.contains(row)
    }

    pub(super) fn apply(&mut self, entry: &Entry) {
        self.periods.apply(entry);
        match entry {
            Entry::Linked { row, links } => drop(self.links.insert(*row, links.clone())),
            Entry::Sent { creates, writes, .. } => {
                for write in writes {
                    let attempt = self.attempts.entry(write.row).or_default().entry(write.draft).or_default();
                    if attempt.unanswered == 0 || attempt.id != write.id {
                        (attempt.id, attempt.creates, attempt.unanswered) = (write.id, *creates, 0);
                    }
                    attempt.unanswered += 1;
                    (attempt.lands_within, attempt.lands_by) = (write.lands_within, None);
                }
            }
            Entry::Answered(answers) => {
                answers.iter().for_each(|(row, draft, answer)| self.answer(*row, *draft, *answer))
            }
            Entry::Refused { row, draft, cause } => {
                drop(self.refusals.entry(*row).or_default().insert(*draft, cause.clone()))
            }
            Entry::Held { row, draft, id, until } => {
                self.holds.insert(*id, Hold { until: *until, owner: Some((*row, *draft)), repeated: false });
            }
            Entry::Deferred { row, marks } => {
                self.sweep.deferred.insert(*row);
                self.sweep.provides.extend(&marks.provides);
                for (key, digest) in &marks.keys {
                    let agreed = self.sweep.keys.entry(*key).or_insert(Some(*digest));
                    *agreed = agreed.filter(|other| other == digest);
                }
            }
            Entry::Superseded { row, .. } => drop(self.reruns.superseded.insert(*row)),
            Entry::Reopened(rows) => self.reopen(rows),
            Entry::Edited(record) => drop(self.edited.insert(*record)),
            Entry::Columns(columns) => self.columns.add(columns),
            Entry::Started(mark) => self.first_watermark = Some(mark.clone()),
            Entry::Began { .. } | Entry::Ended(_) => {}
            Entry::Undone(undone) => self.undo(undone),
            Entry::Swept => {
                let ended = std::mem::take(&mut self.sweep);
                self.sweep.is_last = ended.may_provide.is_some() && !ended.finished_any;
                self.sweep.may_provide = Some(ended.provides);
            }
            Entry::Failed { row, records, .. } => {
                self.tally.failed += 1;
                self.reruns.failed.insert(*row);
                self.segments_with_failures.insert(self.next_segment);
                self.finish(*row, records);
            }
            Entry::Succeeded { row, records } => {
                self.tally.succeeded += 1;
                self.finish(*row, records);
            }
            Entry::Skipped { row, reason } => {
                self.tally.skipped += 1;
                if let Some(reason) = reason {
                    *self.tally.skip_reasons.entry(*reason).or_default() += 1;
                }
                self.finish(*row, &[]);
            }
            Entry::Placed(place) => self.place = place.clone(),
            Entry::Counted { table, counts } => {
                let total = self.tally.records.entry(table.clone()).or_default();
                total.created += counts.created;
                total.updated += counts.updated;
                total.unchanged += counts.unchanged;
                self.tally.writes += counts.created + counts.updated;
            }
        }
    }

    fn answer(&mut self, row: u32, draft: u16, answer: Answer) {
        let attempt = self.attempts.entry(row).or_default().entry(draft).or_default();
        match answer {
            Answer::Landed(id, effect) => {
                (attempt.id, attempt.landed) = (id, Some(effect));
                attempt.unanswered = attempt.unanswered.saturating_sub(1);
                self.tally.writes += u64::from(effect != Effect::Unchanged);
                if let Some(hold) = self.holds.get_mut(&id).filter(|hold| hold.owner == Some((row, draft))) {
                    hold.repeated = true;
                }
            }
            Answer::NotApplied => attempt.unanswered = attempt.unanswered.saturating_sub(1),
            Answer::LandsBy(moment) => attempt.lands_by = Some(moment),
            Answer::Unknown { suspect } => {
                attempt.strikes += u32::from(suspect);
                if attempt.strikes <= Attempt::STRIKES_UNTIL_ALONE {
                    attempt.writes_when_alone = self.tally.writes;
                }
            }
        }
    }

    pub(super) fn finish(&mut self, row: u32, records: &[RecordResult]) {
        self.finished.insert(row);
        self.forget_attempts(row);
        self.sweep.finished_any = true;
        for record in records.iter().filter(|record| !self.reruns.has_counted(row, record.id)) {
            *self.tally.count_of(record) += 1;
        }
        self.reruns.finish(row, records);
    }

    pub(super) fn forget_attempts(&mut self, row: u32) {
        self.attempts.remove(&row);
        self.links.remove(&row);
        self.refusals.remove(&row);
    }
}

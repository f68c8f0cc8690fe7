//! The rows being worked on, and every decision about them. No I/O happens here.
//!
//! Rows enter in file order and ask for the records they need. `order` starts each once nothing
//! it depends on can change, and nothing it changes is needed by an earlier row. `steps` then turns
//! its drafts into writes, and `replies` takes their outcomes.

mod assess;
mod compare;
mod conflicts;
mod deferral;
mod duplicate_prefetch;
mod identity;
mod in_doubt_creates;
mod long_texts;
mod matches;
mod order;
mod outbox;
mod planner;
mod read_cache;
mod replies;
mod resolver;
mod row;
mod row_buffer;
mod steps;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use compare::keyless_id;
use conflicts::ConflictSet;

use duplicate_prefetch::DuplicatePrefetch;
use jiff::Timestamp;
use long_texts::LongTexts;
use outbox::Outbox;
pub use outbox::{DraftPlace, Isolation, Lane};
pub use read_cache::PendingRead;
use read_cache::ReadCache;
pub use replies::{MOST_CONFLICTS, PendingWrite, is_to_blame};
use row::Row;
use row_buffer::RowBuffer;
use uuid::Uuid;

use super::Ledger;
use super::holds::Holds;
use super::ledger::{Entry, Snapshot};
use super::newer_data::Encounter;
use super::records::Query;
use super::{DeltaKeys, NewerData};
use crate::history::ColumnBits;
use crate::model::{Cause, Record, View};
use crate::template::{Mapped, Mapping};

const MOST_SNAPSHOTS_OF_ROW: usize = 20;

/// What stays the same through an invocation.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub tracking_id: Uuid,
    pub mapping: &'a Mapping,
    pub inherited_holds: &'a Holds,
    pub newer_data: Option<&'a NewerData>,
    pub delta_keys: &'a DeltaKeys<'a>,
    pub settle: Duration,
}

pub struct Window<'a> {
    context: Context<'a>,
    random: fastrand::Rng,
    rows: RowBuffer,
    /// Rows that have not started.
    waiting: BTreeSet<u32>,
    /// Rows that have something new to act on.
    awake: BTreeSet<u32>,
    sleepers: BTreeSet<(Timestamp, u32)>,
    /// The claims of the rows that have started.
    running: ConflictSet,
    /// A row that must have the target to itself has started.
    is_exclusive: bool,
    prefetch: DuplicatePrefetch,
    /// Writes that landed since waiting rows last checked their answers.
    landed_lately: usize,
    weight: usize,
    long_texts: LongTexts,
    /// By view and column, its bit in the ledger's masks.
    column_bits: Vec<Vec<u64>>,
    pub cache: ReadCache,
    pub outbox: Outbox,
}

/// Gives each column that the template writes a bit, unless the ledger has one for it.
fn column_bits(mapping: &Mapping, ledger: &mut Ledger) -> Vec<Vec<u64>> {
    let mut bits = ledger.progress().columns.clone();
    for record in &mapping.records {
        let view = &mapping.views[record.view];
        let columns = record.fields.iter().map(|field| field.column).chain(record.state_column);
        for column in columns {
            bits.add(&ColumnBits([(view.name.clone(), vec![view.column(column).name.clone()])].into()));
        }
    }
    let of_view = |view: &Arc<View>| view.table.columns.iter().map(|it| bits.bit(&view.name, &it.name)).collect();
    let by_view = mapping.views.iter().map(of_view).collect();
    if bits != ledger.progress().columns {
        ledger.record(&Entry::Columns(bits));
    }
    by_view
}

impl<'a> Window<'a> {
    pub fn new(context: Context<'a>, random: fastrand::Rng, ledger: &mut Ledger) -> Self {
        Self {
            column_bits: column_bits(context.mapping, ledger),
            context,
            random,
            rows: RowBuffer::default(),
            waiting: BTreeSet::new(),
            awake: BTreeSet::new(),
            sleepers: BTreeSet::new(),
            running: ConflictSet::default(),
            is_exclusive: false,
            prefetch: DuplicatePrefetch::default(),
            landed_lately: 0,
            weight: 0,
            long_texts: LongTexts::new(context.mapping.views.iter().map(|view| &**view)),
            cache: ReadCache::default(),
            outbox: Outbox::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn not_started(&self) -> usize {
        self.waiting.len()
    }

    /// Roughly the bytes in use.
    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn next_waking(&self) -> Option<Timestamp> {
        self.sleepers.first().map(|(when, _)| *when)
    }

    pub fn admit(&mut self, index: u32, mapped: Mapped, ledger: &mut Ledger) {
        match mapped {
            Mapped::Skipped(reason) => ledger.record(&Entry::skipped(index, reason)),
            Mapped::Failed(failure) => ledger.record(&Entry::failed(index, failure)),
            Mapped::Drafts(drafts) => {
                let mut row = Row::new(index, drafts, self.context.delta_keys, ledger.progress());
                let views = row.drafts.iter().map(|draft| self.context.mapping.records[draft.record].view);
                row.weight += views.map(|view| self.long_texts.weight(view)).sum::<usize>();
                self.weight += row.weight;
                self.rows.push(index, row);
                self.waiting.insert(index);
                self.awake.insert(index);
            }
        }
    }

    /// Does all that can be done without hearing from the target.
    pub fn advance(&mut self, now: Timestamp, ledger: &mut Ledger) {
        while let Some(&(_, index)) = self.sleepers.first().filter(|(when, _)| *when <= now) {
            self.sleepers.pop_first();
            if let Some(row) = self.rows.get_mut(index) {
                row.is_asleep = false;
                self.cache.distrust(&row.asked);
                self.awake.insert(index);
            }
        }
        let mut unstarted = Vec::new();
        loop {
            while let Some(index) = self.awake.pop_first() {
                match self.rows.get(index).map(|row| row.claimed.is_some()) {
                    Some(true) => self.step(index, now, ledger),
                    Some(false) => unstarted.push(index),
                    None => {}
                }
            }
            self.start_rows(now, ledger);
            unstarted.drain(..).for_each(|index| self.prefetch(index));
            if self.awake.is_empty() {
                return self.foresee();
            }
        }
    }

    pub fn begin_reading(&mut self, view: usize, by: super::By, most: usize) -> (PendingRead, Query) {
        let (reading, searches) = self.cache.begin(view, by, most);
        (reading, Query { view: self.context.mapping.views[view].clone(), by, searches })
    }

    /// Without results, the searches are made again.
    pub fn end_reading(&mut self, reading: PendingRead, results: Option<Vec<Vec<Record>>>) {
        results.iter().for_each(|results| self.long_texts.observe(reading.view, results));
        for index in self.cache.end(reading, results) {
            if self.rows.get_mut(index).is_some_and(|row| row.asked.answered()) {
                self.awake.insert(index);
            }
        }
    }

    fn remove(&mut self, index: u32) -> Option<Box<Row>> {
        let row = self.rows.remove(index)?;
        self.weight -= row.weight;
        self.cache.release(&row.asked);
        match &row.claimed {
            Some(access) => {
                self.running.remove(access);
                self.is_exclusive = false;
            }
            None => drop(self.waiting.remove(&index)),
        }
        Some(row)
    }

    fn finish(&mut self, index: u32, errors: Vec<Cause>, now: Timestamp, ledger: &mut Ledger) {
        let has_failed = !errors.is_empty() || self.rows.get(index).is_some_and(Row::has_failed);
        let seen = if has_failed { self.snapshots(index, ledger) } else { Vec::new() };
        let Some(row) = self.remove(index) else { return };
        for at in 0..row.drafts.len() {
            let attempt = ledger.progress().attempt(index, at);
            if attempt.is_in_doubt() && (!attempt.creates || attempt.lands_within.is_some()) {
                self.hold((index, at), attempt.id, now, ledger);
            }
        }
        self.prefetch.observe(ledger.progress().attempts.contains_key(&index));
        ledger.record(&row.outcome(index, errors, seen, self.context.mapping, &self.column_bits, ledger.progress()));
    }

    /// Of the records that a row has found and not changed. An edit that a late row finds must not pass for old.
    fn snapshots(&self, row: u32, ledger: &Ledger) -> Vec<Snapshot> {
        let (mapping, progress) = (self.context.mapping, ledger.progress());
        let records = self.rows.get(row).into_iter().flat_map(|row| self.cache.records(&row.asked));
        let found = records.take(MOST_SNAPSHOTS_OF_ROW).map(|(view, held)| Encounter {
            row,
            view: &mapping.views[view],
            roles: &mapping.roles[view],
            held,
            aliases: [None; 2],
            progress,
        });
        let unedited = found.filter(|found| self.context.newer_data.is_none_or(|newer| !newer.is_edited(found)));
        unedited.map(|found| found.snapshot()).collect()
    }

    fn hold(&self, (row, draft): DraftPlace, id: Uuid, now: Timestamp, ledger: &mut Ledger) {
        let until = ledger.progress().attempt(row, draft).settles_at(now, self.context.settle);
        ledger.record(&Entry::Held { row, draft: draft as u16, id, until });
    }
}

//! Takes a plan's items in rounds. Each round reads afresh and decides anew, so a lost reply, a conflict and a crash
//! all need the same thing: another round.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::later::Later;
use super::plan::{Description, Item, ItemFeed, Plan, RecordKey};
use super::sending::Setbacks;
use super::service::{Inspected, Undoable};
use crate::apply::ledger::{Entry, Fate, NotUndone, Only, Undone};
use crate::apply::pace::Pace;
use crate::apply::{Stop, Wait, Work};
use crate::model::key::ConflictKey;
use crate::model::{Fault, View};
use crate::store::StoreError;

/// Bounds memory, and the time between looking at a record and removing it.
const LARGEST_ROUND: usize = 5_000;
pub(super) const IDS_PER_READ: usize = 500;
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(15 * 60);

pub struct Undo<'a> {
    pub plan: &'a Plan,
    pub description: &'a Description,
    pub items: &'a mut dyn ItemFeed,
    /// What imports have done since the one that is undone.
    pub later: &'a Later,
    /// Decides and records all the same, but sends nothing.
    pub is_preview: bool,
}

pub type UndoWork<'a> = Work<'a, Undo<'a>>;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Notes {
    pub pace: Pace,
    /// Lowered when a round's reads outlast the window.
    largest_round: Option<usize>,
    pub troubles: BTreeMap<u32, Setbacks>,
    /// The identities that created the records seen so far.
    pub importers: HashSet<Uuid>,
}

/// An item with its number.
pub(super) type Due = (u32, Item);

pub(super) struct Driver<'a, 'w> {
    pub service: &'a dyn Undoable,
    pub work: &'a mut UndoWork<'w>,
    pub views: BTreeMap<Arc<str>, Arc<View>>,
    pub notes: Notes,
    /// In a preview, the links that would be gone by now.
    pub released: HashSet<ConflictKey>,
    /// The gravest fault of this round's writes.
    pub fault: Option<Fault>,
    /// Rounds in a row that finished no item.
    failures: u32,
    pub has_written: bool,
    /// What this round has taken from the quota, and not sent.
    pub unspent: usize,
}

/// Works until the deadline at the latest. Like [`crate::apply::Target::advance`], it may be dropped at any point.
pub async fn advance(service: &dyn Undoable, work: &mut UndoWork<'_>) -> Result<(), Stop> {
    let (views, notes) = (work.task.description.views(work.task.plan), serde_json::from_value(work.notes.clone()));
    let (notes, mut released) = (notes.unwrap_or_default(), HashSet::default());
    for number in 0..if work.task.is_preview { work.ledger.progress().next_segment } else { 0 } {
        for entry in work.ledger.segment(number, Only::UNDONE).await?.entries {
            if let Entry::Undone(undone) = entry {
                released.extend(undone.released);
            }
        }
    }
    let mut driver =
        Driver { service, work, views, notes, released, fault: None, failures: 0, has_written: false, unspent: 0 };
    let outcome = driver.run().await;
    *driver.work.notes = serde_json::to_value(&driver.notes).unwrap_or_default();
    outcome
}

/// Stands for one link of a record, or with no column for all of them.
pub(super) fn link_key(table: &str, id: Uuid, column: &str) -> ConflictKey {
    ConflictKey::of(&[id.as_bytes(), table.as_bytes(), b" ", column.as_bytes()].concat())
}

impl Driver<'_, '_> {
    async fn run(&mut self) -> Result<(), Stop> {
        let (budget, mut first, mut last_round) = (self.work.budget.clone(), 0, Duration::ZERO);
        loop {
            let (progress, total) = (self.work.ledger.progress(), self.work.task.items.total());
            first = (first..total).find(|number| !progress.finished.contains(*number)).unwrap_or(total);
            if first == total {
                return Ok(());
            } else if budget.stop.is_cancelled() || budget.time_left() <= last_round || self.work.rows_allowed() == 0 {
                return Err(Stop::OutOfTime);
            }
            let (round, started) = (self.next_round(first, self.work.rows_allowed() as usize).await?, budget.now());
            match self.take_round(round).await {
                Ok(()) => last_round = budget.now().duration_since(started).unsigned_abs() / 2,
                Err(Stop::Wait(until, wait)) if wait != Wait::DailyLimit => {
                    budget.check_wait(until, wait)?;
                    budget.stop.run_until_cancelled(budget.clock.sleep_until(until)).await;
                }
                stop => return stop,
            }
        }
    }

    async fn take_round(&mut self, mut round: Vec<Due>) -> Result<(), Stop> {
        let holds = round.iter().filter_map(|(_, item)| self.work.inherited_holds.get(&item.id));
        if let Some(until) = holds.map(|hold| hold.until).max().filter(|until| *until > self.work.budget.now()) {
            return Err(Stop::Wait(until, Wait::Settling));
        }
        self.afford(&mut round).await?.map_err(|until| Stop::Wait(until, Wait::DailyLimit))?;
        let finished = self.work.ledger.progress().tally.finished();
        let outcome =
            if round[0].1.creation.is_some() { self.remove(&round).await } else { self.restore(&round).await };
        self.work.quota.give_back(self.unspent);
        self.work.ledger.save().await?;
        let taken = self.work.ledger.progress().tally.finished() - finished;
        self.work.rows_taken += taken;
        self.resize(round.len(), taken > 0);
        self.failures = if taken > 0 { 1 } else { self.failures + 1 };
        outcome.and(self.fault.take().map_or(Ok(()), |fault| Err(self.stop_after(fault))))
    }

    fn stop_after(&self, fault: Fault) -> Stop {
        Stop::after(fault, self.failures, self.work.budget.now(), &mut self.work.random.clone())
    }

    pub fn time_left(&self) -> Duration {
        self.work.budget.time_left()
    }

    fn resize(&mut self, size: usize, has_moved_on: bool) {
        if has_moved_on {
            self.notes.largest_round = self.notes.largest_round.map(|largest| largest + largest.div_ceil(4));
            self.notes.largest_round.take_if(|largest| *largest >= LARGEST_ROUND);
        } else if self.time_left().is_zero() {
            self.notes.largest_round = Some(size.div_ceil(2));
        }
    }

    /// The first unfinished items: enough to fill every connection once, all of one kind, and no part of a ring.
    async fn next_round(&mut self, first: u32, allowed: usize) -> Result<Vec<Due>, StoreError> {
        let mut round = vec![(first, self.work.task.items.item(first).await?)];
        let per_request =
            if self.work.task.is_preview { IDS_PER_READ } else { self.speed(&round[0].1).size(self.time_left()) };
        let size =
            (self.service.capacity() * per_request).min(self.notes.largest_round.unwrap_or(LARGEST_ROUND)).min(allowed);
        for number in first + 1..self.work.task.items.total() {
            if !self.work.ledger.progress().finished.contains(number) {
                let (item, last) = (self.work.task.items.item(number).await?, &round[round.len() - 1].1);
                let is_of_ring = item.ring.is_some() && item.ring == last.ring;
                if item.creation.is_some() != last.creation.is_some() || (round.len() >= size && !is_of_ring) {
                    break;
                }
                round.push((number, item));
            }
        }
        Ok(round)
    }

    /// Cuts a round down to the writes that are allowed, or says when to ask again. A ring stays whole.
    async fn afford(&mut self, round: &mut Vec<Due>) -> Result<Result<(), Timestamp>, StoreError> {
        self.unspent = match self.work.quota.take(round.len()).await? {
            Ok(granted) => granted,
            Err(until) => return Ok(Err(until)),
        };
        let cut_ring = round.get(self.unspent).and_then(|(_, item)| item.ring);
        round.truncate(self.unspent);
        round.retain(|(_, item)| cut_ring.is_none() || item.ring != cut_ring);
        if round.is_empty() {
            self.work.quota.give_back(self.unspent);
            return Ok(Err(self.work.budget.now() + ASK_AGAIN_AFTER));
        }
        Ok(Ok(()))
    }

    /// Makes reads side by side.
    pub async fn read<T>(&self, reads: Vec<BoxFuture<'_, Result<T, Fault>>>) -> Result<Vec<T>, Stop>
    where
        T: Send,
    {
        let all = stream::iter(reads).buffer_unordered(self.service.capacity()).try_collect().boxed();
        self.work
            .budget
            .stop
            .run_until_cancelled(all)
            .await
            .ok_or(Stop::OutOfTime)?
            .map_err(|fault| self.stop_after(fault))
    }

    pub fn ids_by_table(round: &[Due]) -> BTreeMap<&str, Vec<Uuid>> {
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        round.iter().for_each(|(_, item)| tables.entry(&*item.table).or_default().push(item.id));
        tables
    }

    /// The round's records that still exist.
    pub async fn inspect(&self, round: &[Due]) -> Result<HashMap<RecordKey, Inspected>, Stop> {
        let (service, limits, tables) = (self.service, self.work.budget.limits(), Self::ids_by_table(round));
        let mut reads = Vec::new();
        for (name, ids) in &tables {
            let Some((view, table)) = self.views.get(*name).zip(self.work.task.description.schema.tables.get(*name))
            else {
                continue;
            };
            for ids in ids.chunks(IDS_PER_READ) {
                reads.push(async move { Ok((view, service.inspect(view, table, ids, limits).await?)) }.boxed());
            }
        }
        let keyed =
            self.read(reads).await?.into_iter().flat_map(|(view, found)| {
                found.into_iter().map(|seen| (RecordKey::of(&view.name, seen.record.id), seen))
            });
        Ok(keyed.collect())
    }

    /// Whether an earlier write for this item went unanswered.
    pub fn was_sent(&self, number: u32) -> bool {
        self.work.ledger.progress().attempt(number, 0).is_in_doubt()
    }

    /// `released` are the links that this removes or restores.
    pub fn finish(&mut self, (number, item): &Due, fate: Fate, left: Vec<NotUndone>, mut released: Vec<ConflictKey>) {
        released.retain(|_| self.work.task.is_preview);
        self.released.extend(&released);
        self.notes.troubles.remove(number);
        let (table, id, was_created) = (item.table.clone(), item.id, item.creation.is_some());
        let undone = Undone { row: *number, import_row: item.row, table, id, was_created, fate, left, released };
        self.work.ledger.record(&Entry::Undone(undone));
    }
}

//! Makes an undo's plan from ledgers, and stores it in parts that are read back one at a time.

use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use uuid::Uuid;

use super::{ended_import, undos_of};
use crate::apply::Stop;
use crate::apply::ledger::Only;
use crate::apply::undo::{Fold, Item, ItemFeed, Plan, Sequence};
use crate::jobs::{LeasedRun, RunState, paths, work};
use crate::store::{Resumable, Spill, Store, StoreError, document};

const PART_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredPlan {
    pub plan: Plan,
    /// Until then, a write of the import whose reply was lost may still land.
    pub settled_at: Option<Timestamp>,
    /// The number of items up to the end of each part.
    part_ends: Vec<u32>,
}

/// A plan in the making.
#[derive(Serialize, Deserialize)]
enum Planning {
    /// With the ledgers still to read, the last first, and how far that one has been.
    Reading(Box<Fold>, Vec<Uuid>, u32),
    Storing(Box<Sequence>, Vec<u32>),
}

impl Resumable for Planning {
    fn spill(&mut self) -> &mut Spill {
        match self {
            Self::Reading(fold, ..) => fold.spill(),
            Self::Storing(sequence, _) => sequence.spill(),
        }
    }
}

pub async fn prepare(run: &mut LeasedRun<'_>, import: Uuid) -> Result<(), Stop> {
    if run.state.total_rows.is_some() {
        return Ok(());
    }
    make_plan(run, &ended_import(run, import).await?).await.map_err(|stop| match stop {
        Stop::Store(StoreError::Unreadable(cause)) => Stop::Failed(format!("It cannot be undone: {cause}.")),
        stop => stop,
    })
}

async fn make_plan(run: &mut LeasedRun<'_>, import: &RunState) -> Result<(), Stop> {
    let (store, id) = (&*run.runs.store, run.id());
    // A preview does not keep the import from being retried meanwhile.
    let path = paths::draft(id, &format!("plan-{}", import.resumes));
    let mut planning = match Planning::resume(store, &path).await? {
        Some(planning) => planning,
        None => {
            let undos = undos_of(run.runs, import.tracking_id).await?.into_iter().map(|undo| undo.tracking_id);
            Planning::Reading(Box::default(), undos.filter(|undo| *undo != id).chain([import.tracking_id]).collect(), 0)
        }
    };
    loop {
        planning = match planning {
            Planning::Reading(fold, ledgers, _) if ledgers.is_empty() => {
                let sequence = tokio::task::spawn_blocking(|| fold.finish()).await;
                Planning::Storing(
                    sequence.map_err(|_| Stop::failed("The ledger could not be read."))??.into(),
                    Vec::new(),
                )
            }
            Planning::Reading(mut fold, mut ledgers, first) => {
                let next = read_on(run, import, &mut fold, ledgers[ledgers.len() - 1], first).await?;
                ledgers.pop_if(|_| next.is_none());
                Planning::Reading(fold, ledgers, next.unwrap_or(0))
            }
            Planning::Storing(mut sequence, mut part_ends) => {
                if !store_part(store, id, &mut sequence, &mut part_ends).await? {
                    let settled_at = import.ended_at().filter(|_| sequence.plan.had_doubts);
                    let settled_at = settled_at.map(|ended_at| ended_at + run.runs.settings.settle);
                    let total = part_ends.last().copied().unwrap_or(0);
                    document::save(store, &paths::plan(id), &StoredPlan { plan: sequence.plan, settled_at, part_ends })
                        .await?;
                    run.state.total_rows = Some(total);
                    return Ok(());
                }
                Planning::Storing(sequence, part_ends)
            }
        };
        if let Err(stop) = run.go_on().await {
            planning.suspend(store, &path).await?;
            return Err(stop);
        }
    }
}

/// Reads the ledger of the import or of an earlier undo. If time runs out, it gives the next segment's number.
async fn read_on(
    run: &LeasedRun<'_>,
    import: &RunState,
    fold: &mut Fold,
    id: Uuid,
    first: u32,
) -> Result<Option<u32>, StoreError> {
    let is_import = id == import.tracking_id;
    let ledger = if is_import { work::whole_ledger(run.runs, import).await? } else { run.runs.ledger(id).await? };
    let mut segments = ledger.segments(first, if is_import { Only::ALL } else { Only::UNDONE });
    while let Some(segment) = segments.try_next().await? {
        let next = segment.number + 1;
        if is_import {
            fold.read(segment)?
        } else {
            fold.read_undo(segment)
        }
        if run.budget.check().is_err() {
            return Ok(Some(next));
        }
    }
    Ok(None)
}

/// False when no item is left.
async fn store_part(
    store: &dyn Store,
    id: Uuid,
    sequence: &mut Sequence,
    part_ends: &mut Vec<u32>,
) -> Result<bool, StoreError> {
    let (mut items, mut bytes) = (Vec::new(), 0);
    while bytes < PART_BYTES
        && let Some(item) = sequence.next_item()?
    {
        let json = to_raw_value(&item).expect("an item is plain data");
        bytes += json.get().len();
        items.push(json);
    }
    if !items.is_empty() {
        let path = paths::plan_part(id, part_ends.len());
        document::save(store, &path, &items).await?;
        part_ends.push(part_ends.last().unwrap_or(&0) + items.len() as u32);
    }
    Ok(!items.is_empty())
}

pub struct PlanParts<'a> {
    store: &'a dyn Store,
    id: Uuid,
    ends: &'a [u32],
    /// The part that was read last, and the number of its first item.
    current: (u32, Vec<Item>),
}

impl<'a> PlanParts<'a> {
    pub fn new(store: &'a dyn Store, id: Uuid, plan: &'a StoredPlan) -> Self {
        Self { store, id, ends: &plan.part_ends, current: (0, Vec::new()) }
    }
}

#[async_trait]
impl ItemFeed for PlanParts<'_> {
    fn total(&self) -> u32 {
        self.ends.last().copied().unwrap_or(0)
    }

    async fn item(&mut self, number: u32) -> Result<Item, StoreError> {
        let held = |(first, items): &(u32, Vec<Item>)| items.get(number.checked_sub(*first)? as usize).cloned();
        if let Some(item) = held(&self.current) {
            return Ok(item);
        }
        let part = self.ends.partition_point(|end| *end <= number);
        let path = paths::plan_part(self.id, part);
        let items = document::require(self.store, &path).await?;
        self.current = (self.ends[..part].last().copied().unwrap_or(0), items);
        held(&self.current).ok_or_else(|| document::damaged(&path))
    }
}

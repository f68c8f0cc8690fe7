//! One import's comparison and renewal, in short steps that are each stored.

use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::baseline::{Baseline, BaselineLock, Baselines};
use super::marks::{Exceptions, RowHasher};
use super::parts;
use super::renewal::Renewal;
use crate::apply::ledger::{self, Only};
use crate::apply::{Budget, Ledger, RowFeed};
use crate::delta::comparison::{self, Entry, Groups, Repeats, RowHash, Tie};
use crate::history::RecordHash;
use crate::model::SkipReason;
use crate::store::{Condition, Store, StoreError, Version, document, packed};
use crate::template::{Mapping, Reading};

/// These two bound a step's memory and time, whatever the file's size.
const MARKS_PER_BATCH: usize = 400_000;
const MARKS_PER_PART: u64 = 200_000;
const SKIPS_PER_SEGMENT: usize = 100_000;
const SEGMENTS_PER_STEP: u32 = 64;
const TRANSFERS_AT_ONCE: usize = 16;

/// The import that a plan is for.
pub struct DeltaImport<'a> {
    pub tracking_id: Uuid,
    /// Differs between any two invocations.
    pub invocation: Uuid,
    /// Where the plan is kept.
    pub folder: String,
    pub baselines: Baselines<'a>,
    /// A digest of the template's text.
    pub template: u64,
    pub mapping: &'a Mapping,
    pub reading: &'a Reading,
    pub rows: u32,
    pub is_full: bool,
    pub is_dry_run: bool,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Stage {
    #[default]
    Marking,
    Comparing {
        part: u32,
    },
    Deciding,
    Skipping,
    /// The target does the other rows before this stage goes on.
    Reviewing {
        segment: u32,
    },
    Renewing {
        part: u32,
        entries: u64,
    },
    Done,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PlanState {
    stage: Stage,
    template: u64,
    claim: Option<BaselineLock>,
    baseline: Option<Baseline>,
    parts: u32,
    /// The number of rows up to the end of each batch of marks.
    batch_ends: Vec<u32>,
    exceptions: Exceptions,
    differing: RoaringBitmap,
    parts_with_ties: Vec<u32>,
    unchanged: RoaringBitmap,
    outcomes: Renewal,
}

impl PlanState {
    /// In file order.
    async fn marks(&self, store: &dyn Store, folder: &str, part: u32) -> Result<Vec<RowHash>, StoreError> {
        let batches = [&0].into_iter().chain(&self.batch_ends).zip(&self.batch_ends);
        let loads: Vec<_> =
            batches.map(|(start, end)| load(store, self.marks_path(folder, *start, *end, part))).collect();
        stream::iter(loads).buffered(TRANSFERS_AT_ONCE).try_concat().await
    }

    /// Named by all that decides its content, so that a process which has lost its lease can do no harm.
    fn marks_path(&self, folder: &str, start: u32, end: u32, part: u32) -> String {
        format!("{folder}/marks/{start}-{end}/{part}-of-{}", self.parts)
    }
}

async fn load<T: packed::Packed>(store: &dyn Store, path: String) -> Result<Vec<T>, StoreError> {
    packed::load(store, &path).await?.ok_or_else(|| document::damaged(&path))
}

fn plan_path(folder: &str) -> String {
    format!("{folder}/plan.json")
}

/// The records that the import whose plan is in `folder` has skipped as unchanged, a part at a time.
///
/// None after the last part, and until it has decided on any.
pub async fn skipped_records(
    store: &dyn Store,
    folder: &str,
    part: u32,
) -> Result<Option<Vec<RecordHash>>, StoreError> {
    let stored = document::load::<PlanState>(store, &plan_path(folder)).await?;
    let Some((progress, _)) = stored.filter(|(it, _)| part < it.parts && !it.unchanged.is_empty()) else {
        return Ok(None);
    };
    let marks = progress.marks(store, folder, part).await?;
    let skipped = marks.iter().filter(|mark| !mark.role.is_search() && progress.unchanged.contains(mark.row));
    Ok(Some(skipped.map(|mark| mark.key.into()).collect()))
}

pub struct Plan<'a> {
    subject: DeltaImport<'a>,
    marker: RowHasher<'a>,
    progress: PlanState,
    version: Option<Version>,
}

impl<'a> Plan<'a> {
    /// Must come before each invocation's first write to the target.
    pub async fn open(subject: DeltaImport<'a>, ledger: &Ledger) -> Result<Self, StoreError> {
        let stored = document::load(subject.baselines.store, &plan_path(&subject.folder)).await?;
        let (progress, version) =
            stored.map_or((PlanState::default(), None), |(progress, version)| (progress, Some(version)));
        let mut plan = Self { marker: RowHasher::new(subject.mapping, subject.reading), subject, progress, version };
        let tally = &ledger.progress().tally;
        if plan.version.is_none() && tally.succeeded == 0 && tally.writes == 0 {
            plan.begin().await?;
        } else if !plan.subject.is_dry_run && tally.finished() < plan.subject.rows && !plan.still_holds().await? {
            plan.subject.baselines.forget().await?;
            plan.progress = PlanState { stage: Stage::Done, ..PlanState::default() };
            plan.save().await?;
        }
        Ok(plan)
    }

    /// False for an import that goes on after a later one or an undo, or with a corrected template.
    async fn still_holds(&self) -> Result<bool, StoreError> {
        match self.progress.claim.filter(|_| self.progress.template == self.subject.template) {
            Some(claim) => self.subject.baselines.is_claimed_by(claim).await,
            None => Ok(false),
        }
    }

    async fn begin(&mut self) -> Result<(), StoreError> {
        let DeltaImport { tracking_id, invocation, template, ref baselines, rows, is_dry_run, .. } = self.subject;
        let claim = (!is_dry_run).then_some(BaselineLock { import: tracking_id, id: invocation });
        let baseline = match claim {
            Some(claim) => baselines.claim(claim, template).await?,
            None => baselines.peek(tracking_id, template).await?,
        };
        let (entries, parts) = baseline.map_or((0, 1), |baseline| (baseline.entries, baseline.parts));
        let marks = entries.max(u64::from(rows) * self.marker.most_marks_per_row() as u64);
        let parts = parts.max(marks.div_ceil(MARKS_PER_PART).next_power_of_two() as u32);
        self.progress = PlanState { template, claim, baseline, parts, ..PlanState::default() };
        self.save().await
    }

    /// Whether the unchanged rows are in the ledger as skipped.
    pub fn has_skipped(&self) -> bool {
        self.progress.stage > Stage::Skipping
    }

    pub fn is_done(&self) -> bool {
        self.progress.stage == Stage::Done
    }

    /// Once [`Self::has_skipped`], every row must have its outcome before the next step.
    pub async fn step(
        &mut self,
        rows: &mut dyn RowFeed,
        ledger: &mut Ledger,
        budget: &Budget,
    ) -> Result<(), StoreError> {
        self.progress.stage = match (self.progress.stage, self.progress.claim) {
            (Stage::Marking, _) => self.mark(rows, budget).await?,
            (Stage::Comparing { part }, _) => self.compare(part).await?,
            (Stage::Deciding, _) => self.decide().await?,
            (Stage::Skipping, _) => self.skip(ledger).await?,
            (Stage::Done, _) | (_, None) => Stage::Done,
            (Stage::Reviewing { segment }, _) => self.review(segment, ledger, budget).await?,
            (Stage::Renewing { part, entries }, Some(claim)) => self.renew(part, entries, claim).await?,
        };
        self.save().await
    }

    async fn mark(&mut self, feed: &mut dyn RowFeed, budget: &Budget) -> Result<Stage, StoreError> {
        let start = self.progress.batch_ends.last().copied().unwrap_or(0);
        let (mut end, mut marks) = (start, Vec::new());
        while end < self.subject.rows && marks.len() < MARKS_PER_BATCH && (end == start || budget.check().is_ok()) {
            let (first, rows) = feed.rows_around(end).await?;
            for row in rows[(end - first) as usize..].iter().take(1_000) {
                self.marker.mark(row, end, &mut marks, &mut self.progress.exceptions);
                end += 1;
            }
            tokio::task::yield_now().await;
        }
        let mut by_part = vec![Vec::new(); self.progress.parts as usize];
        marks.into_iter().for_each(|mark| by_part[parts::part_of(mark.key, self.progress.parts) as usize].push(mark));
        let store = self.subject.baselines.store;
        let saves = (0..)
            .zip(by_part)
            .map(|(part, marks)| (self.progress.marks_path(&self.subject.folder, start, end, part), marks));
        let saves: Vec<_> =
            saves.map(|(path, marks)| async move { packed::save(store, &path, &marks).await }).collect();
        stream::iter(saves).buffer_unordered(TRANSFERS_AT_ONCE).try_collect::<()>().await?;
        self.progress.batch_ends.push(end);
        Ok(if end < self.subject.rows { Stage::Marking } else { Stage::Comparing { part: 0 } })
    }

    async fn compare(&mut self, part: u32) -> Result<Stage, StoreError> {
        let known = if self.subject.is_full { Vec::new() } else { self.entries(part).await? };
        let findings = comparison::compare(&mut self.marks(part).await?, &known, Repeats::Ignored);
        if !findings.ties.is_empty() {
            packed::save(self.subject.baselines.store, &self.ties_path(part), &findings.ties).await?;
            self.progress.parts_with_ties.push(part);
        }
        self.progress.differing |= findings.new | findings.changed;
        self.progress.outcomes.reached |= findings.reached;
        Ok(if part + 1 < self.progress.parts { Stage::Comparing { part: part + 1 } } else { Stage::Deciding })
    }

    async fn decide(&mut self) -> Result<Stage, StoreError> {
        let mut groups = Groups::new(self.subject.rows);
        for part in &self.progress.parts_with_ties {
            groups.tie(&load::<Tie>(self.subject.baselines.store, self.ties_path(*part)).await?);
        }
        let PlanState { differing, exceptions, outcomes, unchanged, .. } = &mut self.progress;
        outcomes.reached = groups.around(&outcomes.reached);
        unchanged.insert_range(..self.subject.rows);
        *unchanged -= groups.around(&(std::mem::take(differing) | &exceptions.all | &outcomes.reached));
        outcomes.in_place = unchanged.clone();
        Ok(Stage::Skipping)
    }

    async fn skip(&mut self, ledger: &mut Ledger) -> Result<Stage, StoreError> {
        let due = &self.progress.unchanged - &ledger.progress().finished;
        for row in due.iter().take(SKIPS_PER_SEGMENT) {
            ledger.record(&ledger::Entry::skipped(row, SkipReason::Unchanged));
        }
        ledger.checkpoint().await?;
        Ok(if due.len() > SKIPS_PER_SEGMENT as u64 { Stage::Skipping } else { Stage::Reviewing { segment: 0 } })
    }

    async fn review(&mut self, first: u32, ledger: &Ledger, budget: &Budget) -> Result<Stage, StoreError> {
        let PlanState { exceptions, outcomes, .. } = &mut self.progress;
        let kind = if exceptions.unkeyed.is_empty() { Only::SUCCEEDED } else { Only::ALL };
        for segment in first..ledger.progress().next_segment {
            if segment > first && (segment == first + SEGMENTS_PER_STEP || budget.check().is_err()) {
                return Ok(Stage::Reviewing { segment });
            }
            let entries = ledger.segment(segment, kind).await?.entries;
            entries.iter().for_each(|entry| outcomes.take(entry, &exceptions.unkeyed));
        }
        // The schema changed under a resumed import, so its marks are not what it wrote. The claim stays open.
        let is_mismarked = !exceptions.failing.is_disjoint(&outcomes.in_place);
        Ok(if is_mismarked { Stage::Done } else { Stage::Renewing { part: 0, entries: 0 } })
    }

    async fn renew(&mut self, part: u32, entries: u64, claim: BaselineLock) -> Result<Stage, StoreError> {
        let (baselines, parts) = (&self.subject.baselines, self.progress.parts);
        if part == parts {
            baselines.renew(claim, Baseline { id: claim.id, template: self.subject.template, parts, entries }).await?;
            return Ok(Stage::Done);
        }
        let renewed = self.progress.outcomes.renew(&mut self.marks(part).await?, self.entries(part).await?);
        packed::save(baselines.store, &baselines.part(claim.id, part), &renewed).await?;
        Ok(Stage::Renewing { part: part + 1, entries: entries + renewed.len() as u64 })
    }

    async fn entries(&self, part: u32) -> Result<Vec<Entry>, StoreError> {
        let Some(baseline) = self.progress.baseline else { return Ok(Vec::new()) };
        self.subject.baselines.entries(baseline, part, self.progress.parts).await
    }

    async fn marks(&self, part: u32) -> Result<Vec<RowHash>, StoreError> {
        self.progress.marks(self.subject.baselines.store, &self.subject.folder, part).await
    }

    fn ties_path(&self, part: u32) -> String {
        format!("{}/ties/{part}-of-{}", self.subject.folder, self.progress.parts)
    }

    async fn save(&mut self) -> Result<(), StoreError> {
        let (path, bytes) = (plan_path(&self.subject.folder), document::encode(&self.progress));
        let condition = self.version.take().map_or(Condition::Absent, Condition::Unchanged);
        self.version = Some(self.subject.baselines.store.put(&path, bytes, condition).await?);
        Ok(())
    }
}

//! What both jobs need in order to work: the template, its target and schema, and a share of the run.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use jiff::Timestamp;

use super::tuning::tuning;
use super::{Kind, LeasedRun, RepairError, RunState, Runs, TargetRequest, paths, refused};
use crate::apply::holds::Holds;
use crate::apply::ledger::Outcomes;
use crate::apply::{DailyQuota, Ledger, Stop, Target, Work};
use crate::model::{Needs, Schema};
use crate::store::{Resumable, StoreError, document};
use crate::template::Template;

const FAILURES: &str = "failures";

/// The target that a run began with, and no other.
pub fn target_of(
    runs: &Runs,
    state: &RunState,
    template: &Template,
    ceiling: usize,
) -> Result<Arc<dyn Target>, RepairError> {
    let destination = runs.connector.destination(&template.target)?;
    if destination != state.destination {
        return refused(format!("The import began in {}, but the settings now name {destination}.", state.destination));
    }
    let dry_run = (state.job.kind == Kind::DryRun).then_some(state.tracking_id);
    Ok(runs.connector.target(TargetRequest { options: &template.target, ceiling, dry_run, random: runs.random() })?)
}

pub async fn template(run: &LeasedRun<'_>) -> Result<Template, Stop> {
    Template::parse(&run.runs.template_text(&run.state).await?).map_err(Stop::failed)
}

pub fn target(run: &LeasedRun, template: &Template) -> Result<Arc<dyn Target>, Stop> {
    target_of(run.runs, &run.state, template, run.runs.settings.ceiling(tuning(run, template))).map_err(Stop::failed)
}

/// It is asked for once, and kept with the run.
pub async fn schema(run: &mut LeasedRun<'_>, needs: Needs, target: &dyn Target) -> Result<Schema, Stop> {
    let schema = match document::load_cache(&*run.runs.store, &paths::schema(run.id())).await? {
        Some(schema) => schema,
        None => fetch_schema(run, needs, target).await?,
    };
    run.state.has_reached_target = true;
    Ok(schema)
}

async fn fetch_schema(run: &mut LeasedRun<'_>, needs: Needs, target: &dyn Target) -> Result<Schema, Stop> {
    let (store, partial_path) = (&*run.runs.store, paths::partial_schema(run.id()));
    let answers = || needs.answers.lock().unwrap_or_else(PoisonError::into_inner);
    let earlier: BTreeMap<_, _> = document::load_cache(store, &partial_path).await?.unwrap_or_default();
    let known = earlier.len();
    *answers() = earlier;
    let schema = run.answer(target.schema(&needs, run.budget.limits())).await;
    let answers = std::mem::take(&mut *answers());
    match &schema {
        Ok(schema) => document::save(store, &paths::schema(run.id()), schema).await?,
        Err(Stop::Failed(_)) => {}
        Err(_) if answers.len() == known => return schema,
        Err(_) => document::save(store, &partial_path, &answers).await?,
    }
    if known > 0 && matches!(schema, Ok(_) | Err(Stop::Failed(_))) {
        store.delete(&partial_path).await?;
    }
    run.note_progress();
    schema
}

/// For writes that are all sent by `deadline`.
pub fn quota(runs: &Runs, destination: &str, deadline: Timestamp, kind: Kind) -> DailyQuota {
    let limit = runs.settings.daily_write_limit.filter(|_| kind.writes());
    DailyQuota::new(runs.store.clone(), paths::quota(destination), limit, runs.clock, runs.new_id(), deadline)
}

/// What a [`Work`] borrows.
pub struct Resources {
    pub ledger: Ledger,
    holds: Holds,
    notes: serde_json::Value,
    quota: DailyQuota,
}

impl Resources {
    pub async fn open(run: &LeasedRun<'_>) -> Result<Self, StoreError> {
        let LeasedRun { runs, state, budget, .. } = run;
        Ok(Self {
            ledger: run.ledger().await?,
            holds: if state.job.kind.writes() { runs.holds().await? } else { Holds::new() },
            notes: state.target_notes.clone(),
            quota: quota(runs, &state.destination, budget.deadline, state.job.kind),
        })
    }

    pub fn work<Task>(&mut self, run: &LeasedRun, template: &Template, task: Task) -> Work<'_, Task> {
        let mut budget = run.budget.clone();
        budget.stop = budget.stop.child_token();
        Work {
            task,
            ledger: &mut self.ledger,
            budget,
            inherited_holds: &self.holds,
            notes: &mut self.notes,
            quota: &mut self.quota,
            row_limit: tuning(run, template).row_batch_size.map(u32::from),
            rows_taken: 0,
            settle: run.runs.settings.settle,
            random: run.runs.random(),
        }
    }

    /// Keeps what the work has done and learnt, unless storage has stopped it.
    pub async fn close(
        mut self,
        run: &mut LeasedRun<'_>,
        outcome: Result<(), Stop>,
    ) -> Result<(Ledger, Result<(), Stop>), StoreError> {
        if let Err(Stop::Store(error)) = outcome {
            return Err(error);
        }
        self.ledger.checkpoint().await?;
        run.take_tally(self.ledger.progress().tally.clone());
        run.state.target_notes = self.notes;
        self.quota.close().await?;
        Ok((self.ledger, outcome))
    }
}

/// For reading an import's ledger, which may have expired before its state.
pub async fn whole_ledger(runs: &Runs, import: &RunState) -> Result<Ledger, StoreError> {
    let ledger = runs.ledger(import.tracking_id).await?;
    if ledger.progress().next_segment == 0 && import.tally.finished() > 0 {
        return Err(StoreError::Unreadable(format!(
            "the ledger of import {} has expired or was deleted",
            import.tracking_id
        )));
    }
    Ok(ledger)
}

/// The rows that stand as failed, or for an undo those that it did not wholly take back.
pub async fn failures(run: &mut LeasedRun<'_>, ledger: &Ledger) -> Result<Outcomes, Stop> {
    if ledger.progress().segments_with_failures.is_empty() {
        return Ok(Outcomes::default());
    }
    let stored = Outcomes::resume(&*run.runs.store, &paths::draft(run.id(), FAILURES)).await?;
    let mut failures = stored.unwrap_or_default();
    match failures.read_failures(ledger, &run.budget).await {
        Err(Stop::OutOfTime) => Err(suspend_failures(run, failures).await),
        read => read.map(|()| failures),
    }
}

/// Spares the next invocation from reading them again.
pub async fn suspend_failures(run: &mut LeasedRun<'_>, mut failures: Outcomes) -> Stop {
    run.note_progress();
    let stored = failures.suspend(&*run.runs.store, &paths::draft(run.id(), FAILURES)).await;
    stored.map_or_else(Stop::Store, |()| Stop::OutOfTime)
}

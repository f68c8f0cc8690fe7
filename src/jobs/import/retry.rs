//! Takes an import up again: its unfinished rows and its failed ones, with its own template or a corrected one.
//!
//! It stays the same import with the same ledger, so its counts, its results and its undo cover every attempt.

use std::time::Duration;

use uuid::Uuid;

use super::correction::{Check, Correction};
use crate::apply::ledger::{Entry, Outcomes, Reopening};
use crate::apply::{Budget, Ledger, Stop};
use crate::jobs::details::PendingRetry;
use crate::jobs::undo::was_undone;
use crate::jobs::{Kind, LeasedRun, RepairError, RunState, Runs, paths, refused, restart, stored, work};
use crate::model::Fault;
use crate::run::Halt;
use crate::store::{StoreError, Version, document};
use crate::template::Template;

/// How long the caller waits for a corrected template to be checked. What is left is done in the run.
const CHECKING_TIME: Duration = Duration::from_secs(60);
const ROWS_AT_ONCE: usize = 5_000;

impl RunState {
    /// Whether something other than a person's request stopped it, so that its command goes on with it.
    pub fn can_resume(&self) -> bool {
        self.has_ended() && matches!(self.halt(), Some(Halt::Failed(_) | Halt::Replaced))
    }
}

impl Runs {
    /// Lets an import that was stopped go on from where it stood. Its failed rows stay failed.
    pub async fn resume(&self, id: Uuid) -> Result<(), StoreError> {
        match self.stored(id).await? {
            Some((state, version)) if state.can_resume() && !was_undone(self, id).await? => {
                restart_import(self, state, version).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Leaves a run as it is while it has not ended, or when no row is failed or unfinished.
    pub async fn retry(&self, id: Uuid, corrected: Option<&str>) -> Result<RunState, RepairError> {
        let ((mut state, version), digest) = (stored(self, id).await?, corrected.map(paths::digest));
        let unchecked = state.job.import.retry.as_ref().and_then(|retry| retry.unchecked.clone());
        if let Some(import) = state.job.undoes {
            return refused(format!("That is an undo. To go on with it, undo import {import} again."));
        } else if state.job.kind == Kind::DryRun {
            return refused("That was a dry run, which wrote nothing. Run it again instead.");
        } else if !state.has_ended() && digest.is_some() && digest != unchecked.or(state.job.import.correction.clone())
        {
            return refused("The import has not ended. Cancel it, and then retry it with the corrected template.");
        } else if !state.has_ended() || (state.halt().is_none() && state.tally.failed == 0) {
            return Ok(state);
        } else if was_undone(self, id).await? {
            return refused("The import has been undone, so it cannot go on. Import the file again.");
        }

        let own = Template::parse(&self.template_text(&state).await?)?;
        let (reruns_rows, ledger) = (work::target_of(self, &state, &own, 1)?.reruns_rows(), self.ledger(id).await?);
        if !reruns_rows && ledger.progress().next_segment > 0 && (corrected.is_some() || state.halt().is_none()) {
            let file = if state.has_error_file { "error file" } else { "whole file again" };
            return refused(format!("This target cannot run rows again within an import. Import the {file} instead."));
        }
        let was_corrected = state.job.import.retry.take().is_some_and(|retry| retry.is_corrected);
        let mut retry = PendingRetry { unchecked: None, is_corrected: was_corrected };
        match corrected {
            Some(text) if check_now(self, &state, &ledger, text).await? => {
                (state.job.import.correction, retry.is_corrected) = (digest, true)
            }
            _ => retry.unchecked = digest,
        }
        state.job.import.retry =
            Some(retry).filter(|retry| state.total_rows.is_some() && (reruns_rows || retry.unchecked.is_some()));
        Ok(restart_import(self, state, version).await?)
    }
}

async fn restart_import(runs: &Runs, mut state: RunState, version: Version) -> Result<RunState, StoreError> {
    if state.total_rows.is_none() {
        state.job.import.splits = 0;
    }
    restart(runs, state, version).await
}

/// Stores a corrected template, unless it is refused. False if there was no time to hold it against the whole file.
async fn check_now(runs: &Runs, state: &RunState, ledger: &Ledger, text: &str) -> Result<bool, RepairError> {
    let (template, budget) = (Template::parse(text)?, Budget::of(runs.clock, CHECKING_TIME));
    let target = work::target_of(runs, state, &template, 1)?;
    if state.total_rows.is_some() {
        let schema = target.schema(&template.needs(), budget.limits()).await.map_err(|fault| match fault {
            Fault::Permanent(cause) => RepairError::Refused(cause),
            transient => RepairError::Unavailable(format!("the template could not be checked: {transient}")),
        })?;
        template.bind(&schema)?;
        let mut failures = Outcomes::default();
        let check = async {
            failures.read_failures(ledger, &budget).await?;
            Check { runs, state, ledger, text, schema: &schema }.run(&mut failures, &budget).await
        };
        match check.await {
            Ok(()) => return Ok(true),
            Err(Stop::Failed(cause)) => return refused(cause),
            Err(Stop::Store(error)) => return Err(error.into()),
            Err(Stop::OutOfTime | Stop::Wait(..)) => {}
        }
    }
    let path = paths::correction(state.tracking_id, &paths::digest(text));
    if runs.store.get(&path).await?.is_none() {
        document::save(&*runs.store, &path, &Correction { template: text.into(), reading: None }).await?;
    }
    Ok(state.total_rows.is_none())
}

/// Finishes the check of a corrected template, and opens the failed rows again.
pub async fn prepare(run: &mut LeasedRun<'_>) -> Result<(), Stop> {
    let Some(PendingRetry { unchecked, is_corrected }) = run.state.job.import.retry.clone() else { return Ok(()) };
    let mut ledger = run.ledger().await?;
    let mut failures = work::failures(run, &ledger).await?;
    if let Some(digest) = unchecked {
        match check_later(run, &ledger, &digest, &mut failures).await {
            Err(Stop::OutOfTime) => return Err(work::suspend_failures(run, failures).await),
            checked => checked?,
        }
        run.state.job.import.correction = Some(digest);
        run.state.job.import.retry = Some(PendingRetry { unchecked: None, is_corrected: true });
        // Rows must not be reopened for a template that a crash could take back.
        return Err(work::suspend_failures(run, failures).await);
    }
    // Under another template a row's drafts are numbered differently, so half-written rows start afresh too.
    if is_corrected {
        let (progress, mut written) = (ledger.progress(), ledger.half_written().await?);
        let begun = progress.attempts.keys().chain(progress.links.keys()).chain(progress.refusals.keys());
        let begun = begun.map(|row| Reopening { row: *row, records: written.remove(row).unwrap_or_default() });
        let entry = Entry::Reopened(begun.collect());
        ledger.record(&entry);
    }
    for rows in failures.rows().chunks(ROWS_AT_ONCE) {
        let reopening = |row: &u32| Ok(Reopening { row: *row, records: failures.of_row(*row)?.records });
        ledger.record(&Entry::Reopened(rows.iter().map(reopening).collect::<Result<_, StoreError>>()?));
        ledger.save().await?;
        if run.budget.check().is_err() {
            ledger.checkpoint().await?;
            return Err(work::suspend_failures(run, failures).await);
        }
    }
    ledger.checkpoint().await?;
    (run.state.tally, run.state.job.import.retry) = (ledger.progress().tally.clone(), None);
    Ok(())
}

async fn check_later(
    run: &mut LeasedRun<'_>,
    ledger: &Ledger,
    digest: &str,
    failures: &mut Outcomes,
) -> Result<(), Stop> {
    let Correction { template: text, .. } =
        document::require(&*run.runs.store, &paths::correction(run.id(), digest)).await?;
    let template = Template::parse(&text).map_err(Stop::failed)?;
    let target = work::target(run, &template)?;
    let schema = work::schema(run, template.needs(), &*target).await?;
    Check { runs: run.runs, state: &run.state, ledger, text: &text, schema: &schema }.run(failures, &run.budget).await
}

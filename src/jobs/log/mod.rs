//! The integration log: one Dataverse record for each run, created at its start and completed at its end.
//!
//! Nothing here can fail a run. A record that cannot be completed in time is owed, and completed later.

mod record;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use uuid::Uuid;

use super::{LeasedRun, RunState, Runs, paths, work};
use crate::apply::Outcome;
use crate::model::{Fault, Limits};
use crate::settings::LogTable;
use crate::store::{StoreError, document};
use crate::template::TargetOptions;

/// The longest that a run waits for the log, at its start and again at its end.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const OWED_FOR: Duration = Duration::from_secs(3 * 24 * 3600);

type Owed = BTreeSet<Uuid>;

fn permanent(error: impl ToString) -> Fault {
    Fault::Permanent(error.to_string())
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Transient(error.to_string())
    }
}

impl Runs {
    /// Completes the log records that their runs could not, as far as a few seconds allow.
    pub async fn complete_owed_logs(&self) -> Result<(), StoreError> {
        let Some(place) = &self.settings.log_table else { return Ok(()) };
        let (owed, deadline) = (document::load::<Owed>(&*self.store, paths::OWED_LOGS).await?, log_deadline(self));
        for id in owed.map(|(owed, _)| owed).unwrap_or_default() {
            let state = self.state(id).await?;
            match state.as_ref().map(|state| (state, state.ended_at())) {
                Some((_, None)) => {}
                Some((state, Some(ended_at))) if self.clock.now() < ended_at + OWED_FOR => {
                    if let Err(Fault::Permanent(_)) = log(self, place, state, deadline).await {
                        tracing::warn!(tracking_id = %id, "the integration log record could not be written");
                    }
                }
                _ => owe_log(self, id, false).await?,
            }
        }
        Ok(())
    }
}

fn log_deadline(runs: &Runs) -> Timestamp {
    runs.clock.now() + TIME_LIMIT.min(runs.settings.safe_window / 4)
}

async fn owe_log(runs: &Runs, id: Uuid, is_owed: bool) -> Result<(), StoreError> {
    let change = |owed: &mut Owed| if is_owed { owed.insert(id) } else { owed.remove(&id) };
    document::update(&*runs.store, paths::OWED_LOGS, change).await.map(drop)
}

async fn log(runs: &Runs, place: &LogTable, state: &RunState, deadline: Timestamp) -> Result<(), Fault> {
    let attempt = async {
        owe_log(runs, state.tracking_id, true).await?;
        let written = write_log(runs, place, state, deadline).await;
        if state.ended_at().is_some() && matches!(written, Ok(()) | Err(Fault::Permanent(_))) {
            owe_log(runs, state.tracking_id, false).await.ok();
        }
        written
    };
    let late = || Err(Fault::Transient("Dataverse did not answer in time".into()));
    tokio::time::timeout(runs.clock.until(deadline), attempt).await.unwrap_or_else(|_| late())
}

/// A start only ever creates, so that a late one cannot undo the end.
async fn write_log(runs: &Runs, place: &LogTable, state: &RunState, deadline: Timestamp) -> Result<(), Fault> {
    let destination = runs.connector.destination(&TargetOptions::default()).map_err(permanent)?;
    let mut quota = work::quota(runs, &destination, deadline, state.job.kind);
    let used_up = |_| Fault::Transient("DailyWriteLimit is used up".into());
    // Asked first, so that a day of waiting costs no requests.
    quota.take(0).await?.map_err(used_up)?;
    let (records, limits) = (runs.connector.reach(runs.random()).map_err(permanent)?, Limits::until(deadline));
    let schema = records.schema(&record::needs(place), limits).await?;
    let mut batch = record::batch(&schema, place, state).map_err(permanent)?;
    let has_ended = state.ended_at().is_some();
    for creates in [!has_ended, true, false] {
        batch.creates = creates;
        quota.take(1).await?.map_err(used_up)?;
        return match records.write(&batch, limits).await.value.remove(0) {
            Outcome::Conflict(_) if has_ended => continue,
            Outcome::Applied(_) | Outcome::Conflict(_) => Ok(()),
            Outcome::Rejected(refusal) => Err(permanent(format!("Dataverse refused it: {}", refusal.message))),
            Outcome::NotAttempted(fault) => Err(fault),
            Outcome::Unknown { cause, .. } => Err(Fault::Transient(cause)),
        };
    }
    Err(permanent("Dataverse would neither create nor update it."))
}

fn log_table<'a>(run: &LeasedRun<'a>) -> Option<&'a LogTable> {
    run.runs.settings.log_table.as_ref().filter(|_| run.state.job.kind.writes())
}

/// It is tried once. If it fails, the end writes the whole record.
pub async fn start(run: &mut LeasedRun<'_>) {
    let is_first = !std::mem::replace(&mut run.state.job.has_started_log, true);
    if let Some(place) = log_table(run).filter(|_| is_first) {
        run.budget.stop.run_until_cancelled(log(run.runs, place, &run.state, log_deadline(run.runs))).await;
    }
}

pub async fn complete(run: &mut LeasedRun<'_>) {
    let Some(place) = log_table(run) else { return };
    let warning = match log(run.runs, place, &run.state, log_deadline(run.runs)).await {
        Ok(()) => return,
        Err(Fault::Permanent(cause)) => format!("The integration log record could not be written. {cause}"),
        Err(fault) => format!("The integration log record was left to be completed later: {fault}."),
    };
    run.state.warnings.push(warning);
}

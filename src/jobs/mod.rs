//! The jobs that runs do, import and undo, and the operations on them that every front door calls.

mod connector;
mod details;
mod history;
mod import;
mod log;
pub mod paths;
mod reach_settings;
mod summary;
mod tuning;
mod undo;
mod work;

use std::sync::Arc;

use async_trait::async_trait;
pub use connector::{Connector, TargetRequest};
pub use details::{Details, Difference, ImportDetails, Kind};
use history::HistoryKeeper;
pub use import::{Prepared, RowName, Submission, SubmitError, content_digest, result_file_name};
pub use reach_settings::read as read_reach_settings;
pub use summary::{RowCounts, Summary, UndoSummary};
use uuid::Uuid;

use crate::apply::Stop;
use crate::run::{Engine, Halt, Job, Run};
use crate::settings::SettingError;
use crate::store::{StoreError, Version};
use crate::template::TemplateError;

pub type Runs = Engine<Details>;
pub type RunState = Run<Details>;
type LeasedRun<'a> = crate::run::LeasedRun<'a, Details>;

#[async_trait]
impl Job for Details {
    type Connector = Arc<dyn Connector>;

    fn writes(&self) -> bool {
        self.kind.writes()
    }

    async fn prepare(run: &mut LeasedRun<'_>) -> Result<(), Stop> {
        log::start(run).await;
        match run.state.job.undoes {
            Some(import) => undo::prepare(run, import).await,
            None => import::prepare(run).await,
        }
    }

    async fn work(run: &mut LeasedRun<'_>) -> Result<(), Stop> {
        match run.state.job.undoes {
            Some(import) => undo::work(run, import).await,
            None => import::work(run).await,
        }
    }

    async fn finish(run: &mut LeasedRun<'_>) -> Result<(), Stop> {
        if run.state.job.writes() && matches!(run.state.halt(), Some(Halt::Canceled(_))) {
            run.runs.forget_baseline(&run.state.pipeline()).await?;
        }
        // Finishing is short, and nothing could be gained by stopping it.
        run.budget.stop = Default::default();
        if run.state.job.writes() {
            HistoryKeeper::open(run).await?.close_turns(run).await?;
        }
        match run.state.job.undoes {
            Some(import) => undo::finish(run, import).await,
            None => import::finish(run).await,
        }
    }

    async fn announce_end(run: &mut LeasedRun<'_>) {
        log::complete(run).await;
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RepairError {
    #[error("There is no import {0}, or it has expired.")]
    Missing(Uuid),
    /// A sentence that says why the import does not allow this, and what to do.
    #[error("{0}")]
    Refused(String),
    #[error("The call is safe to repeat, but {0}.")]
    Unavailable(String),
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

fn refused<T>(reason: impl Into<String>) -> Result<T, RepairError> {
    Err(RepairError::Refused(reason.into()))
}

async fn stored(runs: &Runs, id: Uuid) -> Result<(RunState, Version), RepairError> {
    runs.stored(id).await?.ok_or(RepairError::Missing(id))
}

/// Puts a run that has ended at the back of the queue.
async fn restart(runs: &Runs, run: RunState, version: Version) -> Result<RunState, StoreError> {
    let id = run.tracking_id;
    // The fault may have been a change to the schema.
    for path in [paths::schema(id), paths::relations(id)] {
        runs.store.delete(&path).await?;
    }
    if run.job.writes() {
        runs.enqueue(&run).await?;
        history::enter(runs, &run, run.resumes + 1).await?;
    }
    runs.restart(run, version).await
}

fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

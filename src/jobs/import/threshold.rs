//! Stops an import when too many of its rows fail.

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::origins::guarded_rows;
use super::splits::{Contents, Splits};
use crate::apply::ledger::{Entry, Progress, Tally};
use crate::apply::{Ledger, RowFeed, Stop};
use crate::jobs::{Kind, LeasedRun, RunState};
use crate::template::{Mapped, Mapping, Template, Threshold};

/// None once it has stopped the run: whoever resumes that has chosen to go on.
pub fn of(state: &RunState, template: &Template) -> Option<Threshold> {
    template
        .guards
        .threshold(guarded_rows(state))
        .filter(|_| state.job.kind == Kind::Import && !state.job.import.passed_threshold)
}

/// Fails the rows with bad values ahead of all writes.
pub async fn screen(
    run: &mut LeasedRun<'_>,
    threshold: Option<&Threshold>,
    mapping: &Mapping,
    contents: &Contents,
    ledger: &mut Ledger,
) -> Result<(), Stop> {
    let mut splits = Splits::new(&*run.runs.store, run.id(), contents);
    while threshold.is_some() && run.state.job.import.screened_rows < splits.total() {
        let (first, rows) = splits.rows_around(run.state.job.import.screened_rows).await?;
        for (index, row) in (first..).zip(&*rows) {
            if ledger.progress().is_due(index)
                && let Mapped::Failed(failure) = mapping.map(row, &contents.reading)
            {
                ledger.record(&Entry::failed(index, failure));
            }
        }
        ledger.save().await?;
        run.state.job.import.screened_rows = first + rows.len() as u32;
        run.go_on().await?;
    }
    check(&mut run.state, threshold, ledger.progress())
}

pub fn check(state: &mut RunState, threshold: Option<&Threshold>, progress: &Progress) -> Result<(), Stop> {
    let tally = &progress.tally;
    let Some(Threshold { rule, .. }) = threshold.filter(|threshold| tally.failed > threshold.rows) else {
        return Ok(());
    };
    let has_sent = tally.writes > 0 || !progress.attempts.is_empty() || !progress.place.is_null();
    state.job.import.passed_threshold = true;
    Err(Stop::Failed(format!(
        "Too many rows failed: {} so far, and the template has {rule}. Mend the source file or the error file and \
         import it, or retry this import to go on regardless.{}",
        tally.failed,
        if has_sent { "" } else { " Nothing was written." }
    )))
}

/// Runs beside the work, and asks it to stop once the threshold is passed. Never ends.
pub async fn watch<T>(threshold: Option<&Threshold>, mut tally: watch::Receiver<Tally>, stop: CancellationToken) -> T {
    if let Some(threshold) = threshold
        && tally.wait_for(|tally| tally.failed > threshold.rows).await.is_ok()
    {
        stop.cancel();
    }
    std::future::pending().await
}

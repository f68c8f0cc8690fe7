//! Notes in the ledger where the service's changes stand when an import stops, and when it comes back.
//!
//! Times of change are in whole seconds and on another clock, so only versions show every edit between.

use std::time::Duration;

use uuid::Uuid;

use super::ledger::{Entry, Watermark};
use super::undo::Undoable;
use super::{ImportWork, Stop};
use crate::model::{Fault, Limits, View};

/// An import is complete without its last watermark, so it does not wait long for it.
const CLOSING_LIMIT: Duration = Duration::from_secs(10);

async fn watermark(
    service: Option<&dyn Undoable>,
    work: &ImportWork<'_>,
    is_wanted: impl Fn(&View) -> bool,
    limits: Limits,
) -> Result<Watermark, Fault> {
    let mut mark = Watermark { at: work.budget.now(), versions: Default::default() };
    let mapping = work.task.mapping;
    for (at, view) in mapping.views.iter().enumerate() {
        let is_written = mapping.records.iter().any(|record| record.view == at);
        if let Some(service) = service.filter(|_| is_written && is_wanted(view))
            && let Some(version) = unless_refused(service.latest_version(&view.table, limits).await)?
        {
            mark.versions.insert(view.name.clone(), version.unwrap_or(0));
        }
    }
    Ok(mark)
}

/// What the service will not tell, the times of change must show.
fn unless_refused<T>(answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
    if let Err(Fault::Permanent(_)) = answer { Ok(None) } else { answer.map(Some) }
}

/// Call before late rows are read.
pub async fn open_period(service: Option<&dyn Undoable>, work: &mut ImportWork<'_>) -> Result<(), Stop> {
    let (pauses, limits) = (work.task.pauses, work.budget.limits());
    if work.task.newer_data.is_none() || work.ledger.progress().periods.has_begun(pauses) {
        return Ok(());
    }
    let ask = async {
        let mut users = Vec::<Uuid>::new();
        if let Some(service) = service {
            users.extend(unless_refused(service.users(limits).await)?.into_iter().flatten());
        }
        Ok(Entry::Began { pauses, users, start: watermark(service, work, |_| true, limits).await? })
    };
    let began = work.budget.stop.run_until_cancelled(ask).await.ok_or(Stop::OutOfTime)?;
    let began = began.map_err(|fault| work.stop_after(fault))?;
    work.ledger.record(&began);
    Ok(())
}

/// Call when no more will be written. It covers the tables that an undo or a retry could come back to.
pub async fn close_period(service: Option<&dyn Undoable>, work: &mut ImportWork<'_>) {
    let progress = work.ledger.progress();
    // A write that lands after the watermark would pass for an edit.
    if progress.attempts.values().flat_map(|drafts| drafts.values()).any(|attempt| attempt.is_in_doubt()) {
        return;
    }
    let tally = &progress.tally;
    let has_rows_left = tally.failed > 0 || tally.finished() < work.task.rows.total();
    let has_created =
        |view: &View| !view.table.made_with_parent && tally.records.get(&view.name).is_some_and(|it| it.created > 0);
    let limits = Limits::until(work.budget.deadline.min(work.budget.now() + CLOSING_LIMIT));
    if let Ok(end) = watermark(service, work, |view| has_rows_left || has_created(view), limits).await {
        work.ledger.record(&Entry::Ended(end));
    }
}

//! Notes in the ledger where the service's changes stand when an import begins, stops and comes back.
//!
//! Times of change are in whole seconds and on another clock, so only versions show every edit between.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use uuid::Uuid;

use super::ledger::{Entry, Watermark};
use super::undo::Undoable;
use super::{ImportWork, Records, Stop};
use crate::model::{Fault, Limits, View};

/// An import is complete without its first and last watermark, so it does not wait long for them.
const OPTIONAL_LIMIT: Duration = Duration::from_secs(10);

fn written_views(work: &ImportWork<'_>) -> Vec<Arc<View>> {
    let mapping = work.task.mapping;
    let views = mapping.views.iter().enumerate().filter(|(at, _)| mapping.records.iter().any(|it| it.view == *at));
    views.map(|(_, view)| view.clone()).collect()
}

fn optional_limits(work: &ImportWork<'_>) -> Limits {
    Limits::until(work.budget.deadline.min(work.budget.now() + OPTIONAL_LIMIT))
}

async fn watermark(
    service: Option<&dyn Undoable>,
    views: &[Arc<View>],
    at: Timestamp,
    limits: Limits,
) -> Result<Watermark, Fault> {
    let mut mark = Watermark { at, versions: Default::default() };
    for view in views {
        if let Some(service) = service
            && let Some(version) = unless_refused(service.latest_version(&view.table, limits).await)?
        {
            mark.versions.insert(view.name.clone(), version.unwrap_or(0));
        }
    }
    Ok(mark)
}

/// The call for an import's first watermark, if that is due. It goes beside the first reads, and so costs no time.
pub fn first(
    records: Arc<dyn Records>,
    work: &ImportWork<'_>,
) -> Option<impl Future<Output = Option<Watermark>> + use<>> {
    let progress = work.ledger.progress();
    let is_due = progress.first_watermark.is_none() && progress.periods.is_empty() && progress.tally.succeeded == 0;
    let has_rows = progress.tally.finished() < work.task.rows.total();
    let (views, now, limits) = (written_views(work), work.budget.now(), optional_limits(work));
    (is_due && has_rows && records.undoable().is_some())
        .then_some(async move { watermark(records.undoable(), &views, now, limits).await.ok() })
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
        Ok(Entry::Began {
            pauses,
            users,
            start: watermark(service, &written_views(work), work.budget.now(), limits).await?,
        })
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
    let mut views = written_views(work);
    views.retain(|view| has_rows_left || has_created(view));
    if let Ok(end) = watermark(service, &views, work.budget.now(), optional_limits(work)).await {
        work.ledger.record(&Entry::Ended(end));
    }
}

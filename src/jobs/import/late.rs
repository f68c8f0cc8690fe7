//! Gathers what late rows must give way to: those of a retry, of a resumed import and of a mended error file.

use futures::TryStreamExt;
use uuid::Uuid;

use super::origins::source_ids;
use super::splits::Contents;
use crate::apply::ledger::{Only, Periods};
use crate::apply::{Ledger, NewerData, Observations, SourceImport, Stop, Target};
use crate::history::Mention;
use crate::jobs::history::{HistoryKeeper, pipeline_of};
use crate::jobs::{Kind, LeasedRun, RunState, paths};
use crate::store::document;

/// How often the import has come back after a time in which people may have edited its records.
pub fn pauses(state: &RunState) -> u32 {
    if state.job.kind == Kind::Import { state.resumes + state.interruptions } else { 0 }
}

pub fn has_late_rows(state: &RunState) -> bool {
    pauses(state) > 0 || !source_ids(state).is_empty()
}

pub async fn newer_data(
    run: &mut LeasedRun<'_>,
    target: &dyn Target,
    ledger: &Ledger,
    contents: &Contents,
) -> Result<NewerData, Stop> {
    let (mut keeper, mut origins) = (HistoryKeeper::open(run).await?, Vec::new());
    for id in source_ids(&run.state).to_vec() {
        let missing = || Stop::Failed(format!("The import {id} that this file comes from is no longer kept. {AS_NEW}"));
        let (state, ledger) = (run.runs.state(id).await?.ok_or_else(missing)?, run.runs.ledger(id).await?);
        origins.push(SourceImport {
            position: keeper.position(&state).await?,
            submitted_at: state.submitted_at,
            first_watermark: ledger.progress().first_watermark.clone(),
            periods: ledger.progress().periods.clone(),
            observations: observations(run, id, &ledger).await?,
        });
    }
    // Until failed rows are taken up again, no row has overtaken one that it has to do with.
    let observations = match ledger.progress().reruns.is_out_of_order {
        true => observations(run, run.id(), ledger).await?,
        false => Observations::default(),
    };
    let (position, submitted_at) = (keeper.position(&run.state).await?, run.state.submitted_at);
    let own = SourceImport {
        position,
        submitted_at,
        first_watermark: ledger.progress().first_watermark.clone(),
        periods: Periods::default(),
        observations,
    };

    let since = origins.iter().fold(own.position.submitted.clone(), |since, it| since.earliest(&it.position.submitted));
    let history = keeper.since(run, &since, &own.position).await?;
    let pipeline = pipeline_of(&run.state);
    let is_newer = |turn: &Mention| {
        turn.has_begun() && origins.iter().chain([&own]).any(|it| turn.is_newer(&own.position, &it.position))
    };
    if let Some(later) = history.turns_of(&pipeline).find(is_newer).filter(|_| !target.reruns_rows()) {
        let later = later.run().map_or("A later import".into(), |id| format!("Import {id}"));
        let cause = format!("{later} has used the template since, and which records it touched is not known.");
        return Err(Stop::Failed(format!("{cause} {}", remedy(&run.state))));
    }
    Ok(NewerData { history, own, origins, origin_rows: contents.origin_rows.clone() })
}

const AS_NEW: &str = "To write its rows all the same, import it without the column Import Tracking Id.";

/// How to write late rows over newer data.
pub fn remedy(state: &RunState) -> &'static str {
    if source_ids(state).is_empty() {
        "To write its rows all the same, import the file under another name."
    } else {
        AS_NEW
    }
}

/// They are kept with the run, since reading a ledger can take several invocations.
async fn observations(run: &mut LeasedRun<'_>, of: Uuid, ledger: &Ledger) -> Result<Observations, Stop> {
    let (store, path) = (&*run.runs.store, paths::draft(run.id(), &format!("observations-{of}.json")));
    let mut observations: Observations = document::load_cache(store, &path).await?.unwrap_or_default();
    let (first, mut has_time) = (observations.segments_read, Ok(()));
    let mut segments = ledger.segments(first, Only::RECORDS);
    while has_time.is_ok()
        && let Some(segment) = segments.try_next().await?
    {
        segment.entries.into_iter().for_each(|entry| observations.note(entry));
        observations.segments_read += 1;
        has_time = run.go_on().await;
    }
    if observations.segments_read > first {
        document::save(store, &path, &observations).await?;
    }
    has_time.map(|()| observations)
}

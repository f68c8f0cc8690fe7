//! The imports that an error file comes from. They say how to read it, and how old its rows are.

use uuid::Uuid;

use super::correction::contents;
use super::splits::{Contents, place_of};
use crate::apply::Stop;
use crate::jobs::details::Origins;
use crate::jobs::history::HistoryKeeper;
use crate::jobs::{Kind, LeasedRun, RunState, Runs, paths};
use crate::store::StoreError;
use crate::template::Reading;

const OF_DRY_RUN: &str = "This is the error file of a dry run, which wrote none of the other rows. Mend the rows in the \
                          source file, and import that. If the other rows have been imported since, delete the column \
                          Import Tracking Id.";

/// None unless it is still kept.
async fn origin(runs: &Runs, id: Uuid) -> Result<Option<(RunState, Contents)>, StoreError> {
    match runs.state(id).await? {
        Some(state) if runs.store.get(&paths::contents(id)).await?.is_some() => {
            let contents = contents(runs, &state).await?;
            Ok(Some((state, contents)))
        }
        _ => Ok(None),
    }
}

/// The imports that an error file's rows first came with.
pub fn source_ids(state: &RunState) -> &[Uuid] {
    state.job.import.origins.as_ref().map_or(&[], |origins| &origins.sources)
}

/// The rows that `max_failed_percent` is a share of. An error file's rows are the worst of a larger file.
pub fn guarded_rows(state: &RunState) -> Option<u32> {
    let of_sources = |origins: &Origins| Some(origins.source_rows?.max(state.total_rows.unwrap_or(0)));
    state.job.import.origins.as_ref().map_or(state.total_rows, of_sources)
}

/// Notes the imports that an error file names, and follows each row's line back to the row that first brought it.
pub async fn trace(
    run: &mut LeasedRun<'_>,
    ids: &[Uuid],
    lines: &[Option<(u8, u32)>],
) -> Result<Vec<Option<(u8, u32)>>, Stop> {
    let (mut sources, mut rows) = (Vec::new(), vec![None; lines.len()]);
    let (mut source_rows, mut newest) = (Some(0u32).filter(|_| !ids.is_empty()), None);
    for (place, id) in (0..).zip(ids) {
        let found = origin(run.runs, *id).await?;
        source_rows =
            source_rows.zip(found.as_ref().and_then(|it| guarded_rows(&it.0))).map(|(a, b)| a.saturating_add(b));
        let Some((state, contents)) = found else { continue };
        if run.state.job.kind == Kind::Import && state.job.kind == Kind::DryRun {
            return Err(Stop::failed(OF_DRY_RUN));
        } else if state.job.kind != Kind::Import || state.destination != run.state.destination {
            continue;
        }
        let earlier_sources = source_ids(&state);
        for (row, line) in rows.iter_mut().zip(lines) {
            let Some((_, line)) = line.filter(|(named, _)| *named == place) else { continue };
            // A row whose line is not known gives way to every other row of its file.
            let index = contents.lines.as_ref().map_or(0, |lines| lines.rank(line).saturating_sub(1) as u32);
            let earlier = contents.origin_rows.get(index as usize).copied().flatten();
            let earlier = earlier.and_then(|(source, index)| Some((*earlier_sources.get(usize::from(source))?, index)));
            let (source, index) = earlier.unwrap_or((*id, index));
            *row = Some((place_of(source, &mut sources), index));
        }
        if newest.as_ref().is_none_or(|newest: &RunState| newest.submitted_at < state.submitted_at) {
            newest = Some(state);
        }
    }
    if let Some(newest) = newest.filter(|_| run.state.job.kind == Kind::Import) {
        let mut keeper = HistoryKeeper::open(run).await?;
        let (own, source) = (keeper.position(&run.state).await?, keeper.position(&newest).await?.source);
        keeper.history.set_source(run.id(), own, source).await?;
    }
    run.state.job.import.origins = Some(Origins { ids: ids.into(), sources, source_rows });
    Ok(rows)
}

/// How the imports that a run's file comes from were read. It is empty unless all of them are still kept.
pub async fn readings(runs: &Runs, state: &RunState) -> Result<Vec<Reading>, StoreError> {
    let mut readings = Vec::new();
    for id in state.job.import.origins.iter().flat_map(|origins| &origins.ids) {
        let Some((_, contents)) = origin(runs, *id).await? else { return Ok(Vec::new()) };
        readings.push(contents.reading);
    }
    Ok(readings)
}

//! `parsefile`: checks the template and the whole file, and cuts the file into split files.

use futures::future::try_join_all;

use super::splits::Splitter;
use super::{blocking, origins};
use crate::apply::Stop;
use crate::jobs::{LeasedRun, paths, tuning, work};
use crate::model::utc_day;
use crate::source::Reader;
use crate::store::{Condition, document};
use crate::template::Survey;

/// Another attempt may have another template.
fn checkpoint_path(run: &LeasedRun) -> String {
    paths::draft(run.id(), &format!("parsing-{}.json", run.state.resumes))
}

pub async fn parse_file(run: &mut LeasedRun<'_>) -> Result<(), Stop> {
    let (store, id) = (&*run.runs.store, run.id());
    let mut splitter = match run.take_paused() {
        Some(splitter) => splitter,
        None => open_file(run).await?,
    };
    loop {
        let splits;
        (splits, splitter) = blocking(move || Ok((splitter.read_some()?, splitter))).await?;
        let unstored = splits.into_iter().filter(|(number, _)| *number > run.state.job.import.splits);
        let puts =
            unstored.map(async |(number, split)| store.put(&paths::split(id, number), split, Condition::Always).await);
        try_join_all(puts.collect::<Vec<_>>()).await?;
        run.state.job.import.splits = run.state.job.import.splits.max(splitter.done.split_ends.len());
        if splitter.is_at_end {
            break;
        }
        if run.budget.check().is_err() {
            document::save(store, &checkpoint_path(run), &splitter.checkpoint()).await?;
            run.pause(splitter);
            run.note_progress();
            return Err(Stop::OutOfTime);
        }
    }
    let mut origin_rows = Vec::new();
    if splitter.is_error_file() {
        origin_rows = origins::trace(run, &splitter.done.origins, &splitter.done.origin_lines).await?;
    }
    run.state.left_out_rows = splitter.done.left_out_rows;
    let readings = origins::readings(run.runs, &run.state).await?;
    let (contents, notes) = splitter.finish(&readings, origin_rows).map_err(Stop::Failed)?;
    document::save(store, &paths::contents(id), &contents).await?;
    run.state.warnings.extend(notes);
    run.state.total_rows = Some(contents.split_ends.last().copied().unwrap_or(0));
    Ok(())
}

async fn open_file(run: &mut LeasedRun<'_>) -> Result<Splitter, Stop> {
    let (store, template) = (&*run.runs.store, work::template(run).await?);
    tuning::read_reach_tuning(run, &template).await?;
    tuning::note_settings(run, &template);
    let target = work::target(run, &template)?;
    let mapping = template.bind(&work::schema(run, template.needs(), &*target).await?).map_err(Stop::failed)?;
    run.state.warnings = mapping.warnings.iter().map(ToString::to_string).chain(mapping.remarks.clone()).collect();
    let checkpoint = document::load_cache(store, &checkpoint_path(run)).await?;
    if run.state.job.import.splits == 0 {
        run.state.job.import.batch_size = tuning::tuning(run, &template).batch_size;
    }
    let path = paths::source(run.id(), &run.state.fingerprint);
    let file = store.open(&path).await?.ok_or_else(|| document::damaged(&path))?;
    let (name, batch_size, row_limit) =
        (run.state.file_name.clone(), run.state.job.import.batch_size, run.state.job.import.row_limit);
    let today = utc_day(run.state.submitted_at);
    blocking(move || {
        let reader = Reader::open(file, &name, &template.read_options, &template.wanted())?;
        let survey = Survey::new(&mapping, reader.shape().clone(), today);
        let mut splitter = Splitter::new(reader, survey, batch_size.map(u32::from), row_limit);
        checkpoint.map_or(Ok(()), |checkpoint| splitter.skip_to(checkpoint))?;
        Ok(splitter)
    })
    .await
}

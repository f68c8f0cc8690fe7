//! `importrowdatas`: lets the target work until the window closes.

use super::splits::Splits;
use super::{correction, delta, late, threshold};
use crate::apply::{DeltaKeys, Import, Stop};
use crate::delta::nightly::{Plan, RowHasher};
use crate::jobs::work::{self, Resources};
use crate::jobs::{LeasedRun, paths, tuning};
use crate::run::StoredLock;

pub async fn work(run: &mut LeasedRun<'_>) -> Result<(), Stop> {
    let (runs, id, template) = (run.runs, run.id(), work::template(run).await?);
    tuning::note_settings(run, &template);
    let (target, contents) = (work::target(run, &template)?, correction::contents(runs, &run.state).await?);
    let (schema, is_late) = (work::schema(run, template.needs(), &*target).await?, late::has_late_rows(&run.state));
    let needs_stamps = is_late || contents.reading.export.is_some();
    let mapping = if needs_stamps { template.bind_with_stamps(&schema) } else { template.bind(&schema) };
    let (mapping, mut resources) = (mapping.map_err(Stop::failed)?, Resources::open(run).await?);

    let ledger = &mut resources.ledger;
    let mut plan = delta::plan(run, &template, &mapping, &contents, ledger).await?;
    delta::follow(run, &mut plan, Plan::has_skipped, &contents, ledger).await?;
    let threshold = threshold::of(&run.state, &template);
    threshold::screen(run, threshold.as_ref(), &mapping, &contents, ledger).await?;
    let newer_data = if is_late { Some(late::newer_data(run, &*target, ledger, &contents).await?) } else { None };

    let marker = RowHasher::new(&mapping, &contents.reading);
    let delta_keys: &DeltaKeys = &|drafts| marker.record_hashes(drafts);
    let (tally, mut rows) = (ledger.watch(), Splits::new(&*runs.store, id, &contents));
    let task = Import {
        tracking_id: id,
        mapping: &mapping,
        reading: &contents.reading,
        rows: &mut rows,
        store: &*runs.store,
        folder: &paths::folder(id),
        lock: &StoredLock { runs, id },
        resumes: run.state.resumes,
        pauses: late::pauses(&run.state),
        newer_data: newer_data.as_ref(),
        delta_keys,
    };
    let mut work = resources.work(run, &template, task);
    let outcome = tokio::select! {
        biased;
        never = threshold::watch(threshold.as_ref(), tally.clone(), work.budget.stop.clone()) => never,
        outcome = run.reporting(target.advance(&mut work), tally) => outcome,
    };
    run.rows_taken = work.rows_taken;
    let (mut ledger, outcome) = resources.close(run, outcome).await?;
    threshold::check(&mut run.state, threshold.as_ref(), ledger.progress()).and(outcome)?;

    // The baseline would take the rows that gave way for written.
    if run.state.job.kind.writes() && !ledger.progress().reruns.superseded.is_empty() {
        return Ok(runs.forget_baseline(&run.state.pipeline()).await?);
    }
    delta::follow(run, &mut plan, Plan::is_done, &contents, &mut ledger).await
}

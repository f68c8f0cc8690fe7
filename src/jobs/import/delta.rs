//! A template's `delta` option: skips the unchanged rows before the first write, and renews the baseline after the last.

use super::splits::{Contents, Splits};
use crate::apply::{Ledger, Stop};
use crate::delta::nightly::{Baselines, DeltaImport, Plan, can_skip_rows};
use crate::jobs::{Kind, LeasedRun, Runs, paths};
use crate::store::StoreError;
use crate::template::{Mapping, Template};

const NEVER_SKIPS: &str = "The template sets delta, but no record has a key to be remembered by, so no row is skipped.";

impl Runs {
    /// For whatever changes records behind the baseline's back. The next import of this pipeline skips no row.
    pub async fn forget_baseline(&self, pipeline: &str) -> Result<(), StoreError> {
        self.baselines(pipeline).forget().await
    }

    fn baselines(&self, pipeline: &str) -> Baselines<'_> {
        Baselines { store: &*self.store, folder: paths::baselines(pipeline) }
    }
}

/// None for a run that does not keep the baseline, and so must leave none.
pub async fn plan<'p, 'r: 'p>(
    run: &mut LeasedRun<'r>,
    template: &Template,
    mapping: &'p Mapping,
    contents: &'p Contents,
    ledger: &Ledger,
) -> Result<Option<Plan<'p>>, StoreError> {
    let (runs, state) = (run.runs, &mut run.state);
    let is_dry_run = state.job.kind == Kind::DryRun;
    if !template.delta || !(is_dry_run || state.job.kind == Kind::Import) {
        if !is_dry_run {
            runs.forget_baseline(&state.pipeline()).await?;
        }
        return Ok(None);
    }
    if !can_skip_rows(mapping) && !state.warnings.iter().any(|warning| warning == NEVER_SKIPS) {
        state.warnings.push(NEVER_SKIPS.into());
    }
    let subject = DeltaImport {
        tracking_id: state.tracking_id,
        invocation: state.holder,
        folder: paths::delta(state.tracking_id),
        baselines: runs.baselines(&state.pipeline()),
        template: template.digest,
        mapping,
        reading: &contents.reading,
        rows: state.total_rows.unwrap_or(0),
        is_full: state.job.import.full,
        is_dry_run,
    };
    Plan::open(subject, ledger).await.map(Some)
}

/// Takes the plan's steps until `is_reached`.
pub async fn follow<'p>(
    run: &mut LeasedRun<'_>,
    plan: &mut Option<Plan<'p>>,
    is_reached: fn(&Plan<'p>) -> bool,
    contents: &Contents,
    ledger: &mut Ledger,
) -> Result<(), Stop> {
    let mut rows = Splits::new(&*run.runs.store, run.id(), contents);
    while let Some(plan) = plan.as_mut().filter(|plan| !is_reached(plan)) {
        plan.step(&mut rows, ledger, &run.budget).await?;
        run.go_on().await?;
    }
    Ok(())
}

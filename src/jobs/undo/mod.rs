//! An undo is a run of its own. It makes a plan from the import's ledger, takes its turn in the import's pipeline,
//! and works through the plan.

mod not_undone;
mod plan;

pub use plan::prepare;
use plan::{PlanParts, StoredPlan};
use uuid::Uuid;

use super::history::{self, HistoryKeeper};
use super::work::{self, Resources};
use super::{Details, Kind, LeasedRun, RepairError, RunState, Runs, paths, refused, restart, stored};
use crate::apply::undo::{self, Description, Later, Plan, Undo, Undoable};
use crate::apply::{Stop, Target, Wait};
use crate::store::{Condition, StoreError, document};
use crate::template::Template;

const CANNOT_UNDO: &str = "This target cannot undo an import. Import a file with the earlier values instead.";

/// The id of an import's nth undo, from 0, so that two calls that race make one run. A stored format.
fn undo_id(import: Uuid, number: usize) -> Uuid {
    Uuid::new_v5(&import, format!("undo {number}").as_bytes())
}

pub async fn was_undone(runs: &Runs, import: Uuid) -> Result<bool, StoreError> {
    Ok(runs.state(undo_id(import, 0)).await?.is_some())
}

/// In order, without the previews.
async fn undos_of(runs: &Runs, import: Uuid) -> Result<Vec<RunState>, StoreError> {
    let mut undos = Vec::new();
    while let Some(undo) = runs.state(undo_id(import, undos.len())).await? {
        undos.push(undo);
    }
    Ok(undos)
}

async fn ended_import(run: &LeasedRun<'_>, id: Uuid) -> Result<RunState, Stop> {
    let import = run.runs.state(id).await?.filter(RunState::has_ended);
    import.ok_or_else(|| Stop::failed("The import has been deleted, or is being retried."))
}

impl Runs {
    /// The run that undoes an import, or unless `is_confirmed` one that only shows what that would do.
    ///
    /// An undo that is unfinished goes on. After a finished one, the next looks again at what was kept or refused.
    pub async fn undo(&self, id: Uuid, is_confirmed: bool) -> Result<RunState, RepairError> {
        let (import, _) = stored(self, id).await?;
        if let Some(undone) = import.job.undoes {
            return refused(format!("That is an undo. Give the id of its import, {undone}."));
        } else if import.job.kind == Kind::DryRun {
            return refused("That was a dry run, which wrote nothing.");
        } else if !import.has_ended() {
            return refused("The import has not ended. Cancel it, and then undo it.");
        }
        let template = self.template_text(&import).await?;
        if work::target_of(self, &import, &Template::parse(&template)?, 1)?.undoable().is_none() {
            return refused(CANNOT_UNDO);
        }
        let earlier = undos_of(self, id).await?;
        if let Some(last) = earlier.last().filter(|last| is_confirmed && (!last.has_ended() || last.halt().is_some())) {
            let (last, version) = stored(self, last.tracking_id).await?;
            return Ok(if last.has_ended() { restart(self, last, version).await? } else { last });
        }

        let (tracking_id, kind) = match is_confirmed {
            true => (undo_id(id, earlier.len()), Kind::Undo),
            false => (self.new_id(), Kind::UndoPreview),
        };
        let Details { tuning, reach_tuning, .. } = import.job;
        let state = RunState {
            tracking_id,
            file_name: format!("{}-Undo.csv", paths::stem(&import.file_name)),
            fingerprint: tracking_id.simple().to_string(),
            template_name: import.template_name,
            destination: import.destination,
            submitted_at: self.clock.now(),
            job: Details { kind, undoes: Some(id), tuning, reach_tuning, ..Details::default() },
            ..RunState::default()
        };
        self.store.put(&paths::template(tracking_id, &state.fingerprint), template.into(), Condition::Always).await?;
        if is_confirmed {
            self.enqueue(&state).await?;
            history::enter(self, &state, 0).await?;
        }
        Ok(self.start(state).await?)
    }
}

pub async fn work(run: &mut LeasedRun<'_>, import: Uuid) -> Result<(), Stop> {
    let (store, is_preview) = (&*run.runs.store, run.state.job.kind == Kind::UndoPreview);
    if run.state.total_rows == Some(0) {
        return Ok(());
    }
    let stored: StoredPlan = document::require(store, &paths::plan(run.id())).await?;
    if let Some(until) = stored.settled_at.filter(|until| !is_preview && *until > run.budget.now()) {
        return Err(Stop::Wait(until, Wait::Settling));
    }
    if !is_preview {
        run.runs.forget_baseline(&run.state.pipeline()).await?;
    }
    let template = work::template(run).await?;
    let target = work::target(run, &template)?;
    let service = target.undoable().ok_or_else(|| Stop::failed(CANNOT_UNDO))?;
    let description = description(run, &stored.plan, &*target, service).await?;
    let mut keeper = HistoryKeeper::open(run).await?;
    let import = keeper.position(&ended_import(run, import).await?).await?;
    let later = Later { history: keeper.since(run, &import.settled, &import).await?, import, undo: run.id() };

    let (mut resources, mut items) = (Resources::open(run).await?, PlanParts::new(store, run.id(), &stored));
    let task = Undo { plan: &stored.plan, description: &description, items: &mut items, later: &later, is_preview };
    let tally = resources.ledger.watch();
    let mut work = resources.work(run, &template, task);
    let outcome = run.reporting(undo::advance(service, &mut work), tally).await;
    run.rows_taken = work.rows_taken;
    resources.close(run, outcome).await?.1
}

/// It is asked for once, and kept with the run.
async fn description(
    run: &mut LeasedRun<'_>,
    plan: &Plan,
    target: &dyn Target,
    service: &dyn Undoable,
) -> Result<Description, Stop> {
    let (store, path) = (&*run.runs.store, paths::relations(run.id()));
    let schema = work::schema(run, plan.needs(), target).await?;
    if let Some(relations) = document::load_cache(store, &path).await? {
        return Ok(Description { schema, relations });
    }
    let created = plan.tables_with_creations.iter().filter(|name| schema.tables.contains_key(*name));
    let relations = match &created.map(String::as_str).collect::<Vec<_>>()[..] {
        [] => Vec::new(),
        tables => run.answer(service.relations(tables, run.budget.limits())).await?,
    };
    document::save(store, &path, &relations).await?;
    run.note_progress();
    Ok(Description { schema, relations })
}

pub async fn finish(run: &mut LeasedRun<'_>, import: Uuid) -> Result<(), Stop> {
    let ledger = run.ledger().await?;
    run.state.tally = ledger.progress().tally.clone();
    let Some(import) = run.runs.state(import).await? else { return Ok(()) };
    if run.state.job.kind == Kind::Undo && run.state.halt().is_none() {
        let mut keeper = HistoryKeeper::open(run).await?;
        let position = keeper.position(&import).await?;
        keeper.history.note_undone(&position).await?;
    }
    not_undone::list(run, &import, &ledger).await
}

//! Keeps the record history in step with the imports, from their ledgers and their delta comparisons.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;
use uuid::Uuid;

use super::{Kind, LeasedRun, RunState, Runs, paths};
use crate::apply::ledger::{Effect, Entry, Only, RecordResult};
use crate::apply::{Budget, Ledger, Stop};
use crate::delta::nightly::skipped_records;
use crate::history::{ColumnBits, Counts, Cursor, Excerpt, History, Position, RecordHash, Touch, Turn};
use crate::run::{self, Filter};
use crate::store::{StoreError, document};

/// Bounds memory, at 32 bytes each.
const TOUCHES_AT_ONCE: usize = 500_000;
/// How long a run that ends spends on the turns that others have left open.
const TIDYING_TIME: Duration = Duration::from_secs(2);

pub fn pipeline_of(import: &RunState) -> String {
    paths::digest(&import.pipeline())
}

/// A destination that has no history, or a damaged one, gets it from the imports that are still kept.
pub async fn open<'a>(runs: &'a Runs, destination: &str) -> Result<History<'a>, StoreError> {
    let imports = async {
        let (mut imports, all) = (Vec::new(), runs.find(&Filter::default(), usize::MAX).await?.states);
        let undos = all.iter().filter(|run| run.job.kind == Kind::Undo && run.has_ended() && run.halt().is_none());
        let undone: HashSet<_> = undos.filter_map(|undo| undo.job.undoes).collect();
        for import in all.iter().rev() {
            if import.job.kind.writes() && import.destination == destination {
                if import.job.kind == Kind::Import && (!import.has_ended() || import.halt().is_some()) {
                    document::save(&*runs.store, &paths::last_import(&import.fingerprint), &import.tracking_id).await?;
                }
                let cursor = Cursor { run: import.tracking_id, attempt: import.resumes, ..Cursor::default() };
                imports.push((pipeline_of(import), cursor, undone.contains(&cursor.run)));
            }
        }
        Ok(imports)
    };
    History::open(&*runs.store, paths::history(destination), runs.new_id(), imports).await
}

/// Gives an attempt its turn. Call it once the run is in the queue.
pub async fn enter(runs: &Runs, import: &RunState, attempt: u32) -> Result<(), StoreError> {
    let run = import.tracking_id;
    let segments = if attempt > 0 { runs.ledger(run).await?.progress().next_segment } else { 0 };
    let (pipeline, cursor) = (pipeline_of(import), Cursor { run, attempt, segments, delta_parts: 0 });
    let mut history = open(runs, &import.destination).await?;
    let unfinished: Vec<_> = runs.unfinished().await?.iter().map(|entry| entry.id).collect();
    match history.enter(&pipeline, cursor, &unfinished).await {
        Err(StoreError::Unreadable(_)) => {
            history.discard().await?;
            open(runs, &import.destination).await?.enter(&pipeline, cursor, &unfinished).await
        }
        entered => entered,
    }
}

/// The history as one invocation uses it. Damage ends the invocation, and the next one finds it rebuilt.
pub struct HistoryKeeper<'a> {
    runs: &'a Runs,
    pub history: History<'a>,
}

impl<'a> HistoryKeeper<'a> {
    pub async fn open(run: &LeasedRun<'a>) -> Result<Self, StoreError> {
        Ok(Self { runs: run.runs, history: open(run.runs, &run.state.destination).await? })
    }

    async fn unless_damaged<T>(&self, outcome: Result<T, StoreError>) -> Result<T, Stop> {
        if let Err(StoreError::Unreadable(_)) = outcome {
            self.history.discard().await?;
            return Err(Stop::OutOfTime);
        }
        Ok(outcome?)
    }

    /// An import that was being submitted while the history was rebuilt has none, and enters now.
    pub async fn position(&mut self, import: &RunState) -> Result<Position, Stop> {
        if !import.job.kind.writes() {
            return Ok(self.history.next_position());
        }
        let (run, attempt) = (import.tracking_id, import.resumes);
        match self.unless_damaged(self.history.position(run).await).await? {
            Some(position) if position.turns.contains_key(&attempt) => Ok(position),
            _ => {
                self.history.enter(&pipeline_of(import), Cursor { run, attempt, ..Cursor::default() }, &[]).await?;
                Ok(self.history.position(run).await?.unwrap_or_default())
            }
        }
    }

    /// All that other imports have done after `since`, also those that are under way or were cut short.
    pub async fn since(&mut self, run: &mut LeasedRun<'_>, since: &Counts, own: &Position) -> Result<Excerpt, Stop> {
        for (turn, cursor, is_over) in self.open_turns().await? {
            let is_own = turn.pipeline == own.first.pipeline && own.turns.values().any(|number| *number == turn.number);
            if turn.number > since.of(&turn.pipeline) && !is_own {
                self.catch_up(&turn, cursor, is_over, &run.budget).await.inspect_err(|_| run.note_progress())?;
            }
        }
        let excerpt = self.history.excerpt(since, own).await;
        self.unless_damaged(excerpt).await
    }

    /// Adds what a run that is finishing did.
    pub async fn close_turns(&mut self, run: &mut LeasedRun<'_>) -> Result<(), Stop> {
        let position = self.position(&run.state).await?;
        self.history.note_end(run.id(), position).await?;
        let (own, others): (Vec<_>, _) = self.open_turns().await?.into_iter().partition(|it| it.1.run == run.id());
        for (turn, cursor, _) in own {
            self.catch_up(&turn, cursor, true, &run.budget).await.inspect_err(|_| run.note_progress())?;
        }
        let spare = Budget::of(self.runs.clock, TIDYING_TIME.min(run.budget.time_left() / 4));
        for (turn, cursor, _) in others.into_iter().filter(|(.., is_over)| *is_over) {
            if spare.check().is_err() || self.catch_up(&turn, cursor, true, &spare).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Each with whether it is over. A run is in the queue from before its turn until after its end.
    async fn open_turns(&self) -> Result<Vec<(Turn, Cursor, bool)>, StoreError> {
        let unfinished: Vec<Uuid> = self.runs.unfinished().await?.iter().map(|entry| entry.id).collect();
        let turns = self.history.open_turns().into_iter();
        Ok(turns.map(|(turn, cursor)| (turn, cursor, !unfinished.contains(&cursor.run))).collect())
    }

    async fn catch_up(&mut self, turn: &Turn, mut cursor: Cursor, is_over: bool, budget: &Budget) -> Result<(), Stop> {
        let start = cursor;
        let ledger = run::if_readable(self.runs.ledger(cursor.run).await)?;
        let state = run::if_readable(self.runs.state(cursor.run).await)?;
        let is_deleted = is_over && matches!(state, Some(None));
        let is_undo = state.flatten().is_some_and(|state| state.job.undoes.is_some());
        let Some(ledger) = ledger.filter(|_| !is_deleted) else { return Ok(self.history.note_lost(turn).await?) };
        let bits = self.history.column_bits(&turn.pipeline, &ledger.progress().columns).await?;
        loop {
            let mut reading = TouchReader {
                ledger: &ledger,
                bits: &bits,
                turn: turn.number,
                is_undo,
                masks: HashMap::default(),
                touches: Vec::new(),
            };
            let is_all = match reading.read(self.runs, &mut cursor, budget).await {
                Err(StoreError::Unreadable(_)) => return Ok(self.history.note_lost(turn).await?),
                read => read?,
            };
            if is_over || cursor != start {
                let added = self.history.add(turn, reading.touches, cursor, is_all && is_over).await;
                self.unless_damaged(added).await?;
            }
            if is_all {
                return Ok(());
            }
            budget.check()?;
        }
    }
}

/// Turns a piece of what one turn did into touches.
struct TouchReader<'a> {
    ledger: &'a Ledger,
    /// The pipeline's bits, and what each of the ledger's masks is in them.
    bits: &'a ColumnBits,
    masks: HashMap<(Arc<str>, u64), u64>,
    turn: u32,
    is_undo: bool,
    touches: Vec<Touch>,
}

impl TouchReader<'_> {
    /// Whether that was all so far.
    async fn read(&mut self, runs: &Runs, cursor: &mut Cursor, budget: &Budget) -> Result<bool, StoreError> {
        if let Some(skipped) = skipped_records(&*runs.store, &paths::delta(cursor.run), cursor.delta_parts).await? {
            self.touches
                .extend(skipped.into_iter().map(|record| Touch::new(record, ColumnBits::ALL, self.turn, false)));
            cursor.delta_parts += 1;
            return Ok(false);
        }
        let mut segments = self.ledger.segments(cursor.segments, Only::RECORDS);
        while let Some(segment) = segments.try_next().await? {
            for entry in segment.entries {
                match entry {
                    Entry::Succeeded { records, .. } | Entry::Failed { records, .. } => {
                        records.into_iter().for_each(|record| self.add(record))
                    }
                    Entry::Edited(record) => self.touches.push(Touch::new(record.edited(), 0, self.turn, false)),
                    _ => {}
                }
            }
            cursor.segments += 1;
            if self.touches.len() >= TOUCHES_AT_ONCE || budget.check().is_err() {
                return Ok(false);
            }
        }
        // An undo stands by no value, so only its hiding of edits counts.
        if !self.is_undo {
            self.ledger.half_written().await?.into_values().flatten().for_each(|trace| self.add(trace.record));
        }
        Ok(true)
    }

    fn add(&mut self, RecordResult { table, id, effect, columns }: RecordResult) {
        let (record, own_bits) = (RecordHash::of(&table, id), &self.ledger.progress().columns);
        let translate = |(table, columns): &(Arc<str>, u64)| own_bits.translate(table, *columns, self.bits);
        let columns = *self.masks.entry((table, columns)).or_insert_with_key(translate);
        self.touches.push(Touch::new(record, columns, self.turn, effect != Effect::Unchanged));
    }
}

impl Runs {
    /// The import of this template that joined the queue last.
    pub async fn latest(&self, destination: &str, template_name: &str) -> Result<Option<RunState>, StoreError> {
        let pipeline = paths::digest(&run::pipeline(destination, template_name));
        for id in open(self, destination).await?.recent_runs(&pipeline) {
            if let Some(import) = self.state(id).await?.filter(|run| run.job.undoes.is_none()) {
                return Ok(Some(import));
            }
        }
        Ok(None)
    }
}

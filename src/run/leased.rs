//! A run in the hands of one invocation.

use std::sync::PoisonError;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;
use uuid::Uuid;

use super::{Engine, Event, Halt, Job, Phase, Run, RunQueue, paths};
use crate::apply::ledger::Tally;
use crate::apply::{Budget, Ledger, Stop, Wait};
use crate::http::Meter;
use crate::model::{Fault, is_ahead};
use crate::store::{Condition, StoreError, Version, document};

/// How often a run shows that it is alive, and how far it has come.
const REPORT_EVERY: Duration = Duration::from_secs(5);
/// No queue or timer leaves a run alone for this long.
const UNATTENDED_AFTER: Duration = Duration::from_secs(15 * 60);
/// Each may hold a workbook's texts.
const MOST_PAUSED: usize = 4;

pub struct LeasedRun<'a, J: Job> {
    pub runs: &'a Engine<J>,
    pub state: Run<J>,
    version: Version,
    /// It leaves time to save.
    pub budget: Budget,
    pub rows_taken: u32,
    pub(super) meter: Meter,
    pub(super) follower: Option<watch::Sender<(u32, Tally)>>,
}

impl<'a, J: Job> LeasedRun<'a, J> {
    /// Takes the state over, so that an earlier holder's next save fails.
    pub(super) async fn take(
        runs: &'a Engine<J>,
        (mut state, version): (Run<J>, Version),
        budget: Budget,
        was_interrupted: bool,
    ) -> Result<Self, StoreError> {
        let now = budget.now();
        if is_ahead(state.saved_at, now) {
            (state.not_before, state.progressed_at) = (None, now);
        }
        // Time in which nobody worked on the run is not held against it.
        let due_at = state.not_before.unwrap_or_default().max(state.saved_at);
        let neglected = Duration::try_from(now.duration_since(due_at)).unwrap_or_default();
        state.progressed_at += neglected;
        state.interruptions += u32::from(was_interrupted || neglected > UNATTENDED_AFTER);
        if state.holder.is_nil() {
            runs.catalog(&state).await?;
        }
        state.holder = runs.new_id();
        state.measure_gap(now);
        let mut run = Self { runs, state, version, budget, rows_taken: 0, meter: Meter::default(), follower: None };
        run.save().await?;
        Ok(run)
    }

    pub fn id(&self) -> Uuid {
        self.state.tracking_id
    }

    pub(super) async fn save(&mut self) -> Result<(), StoreError> {
        let (store, path) = (&*self.runs.store, paths::state(self.id()));
        self.state.saved_at = self.runs.clock.now();
        self.measure(self.state.saved_at);
        let bytes = document::encode(&self.state);
        self.version = match store.put(&path, bytes.clone(), Condition::Unchanged(self.version.clone())).await {
            Ok(version) => version,
            // An earlier save of ours may have landed without our hearing of it.
            Err(error) => match self.runs.stored(self.id()).await? {
                Some((stored, version)) if stored.holder == self.state.holder => {
                    store.put(&path, bytes, Condition::Unchanged(version)).await?
                }
                _ => return Err(error),
            },
        };
        Ok(())
    }

    pub fn note_progress(&mut self) {
        self.state.progressed_at = self.budget.now();
    }

    /// How long it has gone without progress, if that is too long.
    pub fn stall(&self) -> Option<jiff::SignedDuration> {
        let timeout = self.runs.stall_timeout;
        let timeout = if self.state.has_reached_target { timeout.later } else { timeout.at_first };
        let seconds = self.budget.now().duration_since(self.state.progressed_at).as_secs();
        (seconds >= timeout.as_secs() as i64).then(|| jiff::SignedDuration::from_secs(seconds))
    }

    pub(super) fn halt_if_stalled(&mut self) {
        let Some(stall) = self.stall().filter(|_| self.state.phase.is_active()) else { return };
        let cause = match &self.state.waiting_for {
            Some(Wait::Outage(cause)) => format!("{cause}. Check the service and its URL setting"),
            _ => "no step fitted into SafeWindowSeconds. Raise that setting".into(),
        };
        self.halt(Halt::Failed(format!("The import made no progress for {stall:#}: {cause}.")));
    }

    pub(super) fn halt(&mut self, halt: Halt) {
        self.state.apply(Event::Halted(halt));
        self.note_progress();
    }

    /// Waits for a service's answer, unless the invocation is stopped first.
    pub async fn answer<T>(&self, call: impl Future<Output = Result<T, Fault>>) -> Result<T, Stop> {
        let answer = self.budget.stop.run_until_cancelled(call).await.ok_or(Stop::OutOfTime)?;
        // Waits double, so the time without progress tells how many calls have failed.
        let now = self.budget.now();
        let failures = now.duration_since(self.state.progressed_at).as_secs().max(1).ilog2() + 2;
        answer.map_err(|fault| Stop::after(fault, failures, now, &mut self.runs.random()))
    }

    /// Only this invocation can add to it.
    pub async fn ledger(&self) -> Result<Ledger, StoreError> {
        Ledger::open(self.runs.store.clone(), paths::ledger(self.id()), self.runs.clock, self.state.holder).await
    }

    /// Leaves something that cannot be stored to the next invocation, should that be in this process.
    pub fn pause<T: Send + 'static>(&self, work: T) {
        let mut paused = self.runs.paused.lock().unwrap_or_else(PoisonError::into_inner);
        paused.push_front((self.id(), self.state.wake_ups + 1, Box::new(work)));
        paused.truncate(MOST_PAUSED);
    }

    pub fn take_paused<T: 'static>(&self) -> Option<T> {
        let mut paused = self.runs.paused.lock().unwrap_or_else(PoisonError::into_inner);
        let at = paused.iter().position(|(id, ..)| *id == self.id())?;
        let (.., work) = paused.remove(at).filter(|(_, wake_up, _)| *wake_up == self.state.wake_ups)?;
        Some(*work.downcast().ok()?)
    }

    /// Takes or keeps one of the slots for runs that write.
    pub(super) async fn ask_for_slot(&self) -> Result<(), Stop> {
        let (state, now) = (&self.state, self.budget.now());
        if !state.job.writes() {
            return Ok(());
        }
        let ask = |queue: &mut RunQueue| {
            queue.join(state.tracking_id, &state.pipeline(), &state.fingerprint, now);
            queue.ask(state.tracking_id, self.runs.settings.max_concurrent_imports, now)
        };
        let waited = now.duration_since(state.submitted_at).unsigned_abs();
        let next_try = now + (waited / 20).clamp(Duration::from_secs(1), Duration::from_secs(10));
        self.runs.update_queue(ask).await?.map_err(|wait| Stop::Wait(next_try, wait))
    }

    /// Call after each piece of work that [`Self::reporting`] does not cover. It fails unless another may begin.
    pub async fn go_on(&mut self) -> Result<(), Stop> {
        self.note_progress();
        if self.budget.now() >= self.state.saved_at + REPORT_EVERY {
            self.save().await?;
            if self.state.phase == Phase::Working {
                self.ask_for_slot().await?;
            }
        }
        self.budget.check()
    }

    /// Waits for the work, and meanwhile shows that the run is alive and how far it has come.
    pub async fn reporting(
        &mut self,
        work: impl Future<Output = Result<(), Stop>>,
        tally: watch::Receiver<Tally>,
    ) -> Result<(), Stop> {
        tokio::select! {
            biased;
            outcome = work => outcome,
            lost = self.report(tally) => Err(lost.into()),
        }
    }

    pub fn take_tally(&mut self, tally: Tally) {
        if let Some(follower) = &self.follower {
            follower.send_replace((self.state.total_rows.unwrap_or(0), tally.clone()));
        }
        if tally != self.state.tally {
            (self.state.tally, self.state.waiting_for) = (tally, None);
            self.note_progress();
        }
    }

    /// Ends only if another invocation has taken the run over.
    async fn report(&mut self, mut tally: watch::Receiver<Tally>) -> StoreError {
        let mut due = Instant::now() + REPORT_EVERY;
        loop {
            let current = tally.borrow_and_update().clone();
            self.take_tally(current);
            if Instant::now() >= due {
                if let Err(lost @ StoreError::Conflict(_)) = self.save().await {
                    return lost;
                }
                // This only keeps the slot. If it fails, the next report tries again.
                let _ = self.ask_for_slot().await;
                due = Instant::now() + REPORT_EVERY;
            }
            let _ = tokio::time::timeout_at(due, tally.changed()).await;
        }
    }
}

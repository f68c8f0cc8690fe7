//! How a run starts, starts again and ends.

use uuid::Uuid;

use super::{Engine, Event, Halt, Job, QueueEntry, Run, RunQueue, if_readable, paths};
use crate::store::{Condition, StoreError, Version, document};

impl<J: Job> Engine<J> {
    /// In the order submitted. A submission that is still being stored has no state yet.
    pub async fn unfinished(&self) -> Result<Vec<QueueEntry>, StoreError> {
        self.update_queue(|queue| queue.0.clone()).await
    }

    /// Gives a run that writes its place at the back of the queue. Call it before the run is stored or restarted.
    pub async fn enqueue(&self, run: &Run<J>) -> Result<(), StoreError> {
        let join =
            |queue: &mut RunQueue| queue.join(run.tracking_id, &run.pipeline(), &run.fingerprint, self.clock.now());
        self.update_queue(join).await
    }

    /// Frees the place of a run that has ended, or was never stored.
    pub async fn withdraw(&self, id: Uuid) -> Result<(), StoreError> {
        self.update_queue(|queue| queue.leave(id)).await
    }

    /// Stores a new run. If a racing call has stored one under its id, it gives that.
    pub async fn start(&self, mut run: Run<J>) -> Result<Run<J>, StoreError> {
        (run.saved_at, run.progressed_at) = (run.submitted_at, run.submitted_at);
        match self.store.put(&paths::state(run.tracking_id), document::encode(&run), Condition::Absent).await {
            Ok(_) => Ok(run),
            Err(error) => self.state(run.tracking_id).await?.ok_or(error),
        }
    }

    /// Lets a run that has ended go on from where its ledger stands.
    pub async fn restart(&self, mut run: Run<J>, version: Version) -> Result<Run<J>, StoreError> {
        let now = self.clock.now();
        run.apply(Event::Restarted);
        (run.saved_at, run.progressed_at, run.resumes) = (now, now, run.resumes + 1);
        (run.has_error_file, run.has_reached_target) = (false, false);
        run.first_errors.clear();
        run.closing_notes.clear();
        self.store.put(&paths::state(run.tracking_id), document::encode(&run), Condition::Unchanged(version)).await?;
        Ok(run)
    }

    /// The only way to a run's end. The caller then saves the state, and withdraws the run.
    pub(super) async fn end(&self, run: &mut Run<J>) -> Result<(), StoreError> {
        // A damaged ledger may be the very reason why the run ends.
        if run.job.writes()
            && run.total_rows.is_some()
            && let Some(ledger) = if_readable(self.ledger(run.tracking_id).await)?
        {
            self.pass_on_holds(&ledger).await?;
        }
        let mut ended = run.clone();
        ended.apply(Event::Finished(self.clock.now()));
        // The state changes last, because a step that is dropped here is still saved.
        self.catalog(&ended).await?;
        *run = ended;
        Ok(())
    }

    /// Ends a run that cannot even be finished, without its error file. A holder's next save fails.
    pub async fn abandon(&self, id: Uuid, halt: Halt) -> Result<Option<Run<J>>, StoreError> {
        let Some((mut run, version)) = self.stored(id).await? else { return Ok(None) };
        if !run.has_ended() {
            run.apply(Event::Halted(halt));
            run.holder = self.new_id();
            self.end(&mut run).await?;
            self.store.put(&paths::state(id), document::encode(&run), Condition::Unchanged(version)).await?;
        }
        self.withdraw(id).await.map(|()| Some(run))
    }
}

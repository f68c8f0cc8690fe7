//! Cancels a run, wherever it is. Only the holder of its lease may write its state, so the request is a blob of its own.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Engine, Halt, Invocation, Invoked, Job, LeasedRun, Run, paths};
use crate::store::{StoreError, document};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Requests in flight get this long to be answered, so that the counts are exact. They are sized to take about 12 s.
const GRACE: Duration = Duration::from_secs(20);
/// Beyond the grace, and the time in which a dead process's lease lapses.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(250);

pub struct Cancellation<J> {
    pub state: Run<J>,
    /// Whether this call ended the run. Otherwise the invocation that ends it reports that.
    pub has_ended_it: bool,
}

impl<J: Job> Engine<J> {
    /// Returns once the run has ended, or after a minute; the request then stands. A run that had ended stays as it is.
    pub async fn cancel(&self, mut state: Run<J>) -> Result<Cancellation<J>, StoreError> {
        let (id, give_up_at) = (state.tracking_id, Instant::now() + LONGEST_WAIT);
        if state.phase.is_active() {
            // It names the attempt, so that it cannot cancel a later retry.
            document::save(&*self.store, &paths::cancellation(id), &state.resumes).await?;
        }
        let attempt = state.resumes;
        while let Some(next) = state.wake_up(self.clock.now()).filter(|_| state.resumes == attempt) {
            if Instant::now() >= give_up_at {
                break;
            }
            match self.invoke(Invocation::new(id, next.step)).await? {
                Invoked::Worked { state, .. } if state.has_ended() => {
                    return Ok(Cancellation { state: *state, has_ended_it: true });
                }
                Invoked::Worked { .. } => {}
                Invoked::Busy | Invoked::Needless => sleep(POLL).await,
            }
            state = document::require(&*self.store, &paths::state(id)).await?;
        }
        Ok(Cancellation { state, has_ended_it: false })
    }

    async fn is_canceled(&self, id: Uuid, attempt: u32) -> Result<bool, StoreError> {
        Ok(document::load(&*self.store, &paths::cancellation(id))
            .await?
            .is_some_and(|(asked, _): (u32, _)| asked == attempt))
    }

    async fn stop_when_canceled(&self, id: Uuid, attempt: u32, stop: &CancellationToken) {
        loop {
            sleep(LOOK_EVERY).await;
            if let Ok(true) = self.is_canceled(id, attempt).await {
                stop.cancel();
                return sleep(GRACE).await;
            }
        }
    }
}

impl<J: Job> LeasedRun<'_, J> {
    /// Advances the run, but stops early and halts it if it is canceled.
    pub(super) async fn advance_unless_canceled(&mut self, halt: Option<Halt>) -> Result<(), StoreError> {
        self.heed_cancellation().await?;
        halt.into_iter().for_each(|halt| self.halt(halt));
        let (runs, id, attempt, stop) = (self.runs, self.id(), self.state.resumes, self.budget.stop.clone());
        let is_active = self.state.phase.is_active();
        tokio::select! {
            biased;
            advanced = self.advance() => advanced?,
            // A step that does not stop is dropped like a crash.
            () = runs.stop_when_canceled(id, attempt, &stop), if is_active => {}
        }
        if stop.is_cancelled() { self.heed_cancellation().await } else { Ok(()) }
    }

    async fn heed_cancellation(&mut self) -> Result<(), StoreError> {
        if self.state.phase.is_active() && self.runs.is_canceled(self.id(), self.state.resumes).await? {
            self.halt(Halt::Canceled("It was canceled on request.".into()));
        }
        Ok(())
    }
}

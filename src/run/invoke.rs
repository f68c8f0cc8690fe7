//! One invocation: it takes the run's lease, does a step's worth of work, and replies in time.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Engine, Event, Halt, Job, LeasedRun, Phase, Run, paths};
use crate::apply::ledger::Tally;
use crate::apply::{Budget, Stop, Wait};
use crate::model::is_ahead;
use crate::store::{Lease, RENEW_LEASE_EVERY, StoreError};

const UNFINISHED: &str = "Its last step, which makes the error file, did not fit into SafeWindowSeconds. Raise that \
                          setting, and retry it.";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    ParseFile,
    ImportRowDatas,
}

/// The invocation that a run needs next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WakeUp {
    pub step: Step,
    pub delay: Duration,
    pub number: u32,
}

pub struct Invocation {
    pub tracking_id: Uuid,
    pub step: Step,
    /// The [`WakeUp`]'s number. With one, a wake-up that was already acted on is ignored.
    pub number: Option<u32>,
    /// Ends the run instead of advancing it.
    pub halt: Option<Halt>,
    /// Says that whoever advanced the run before has gone, so that time may have passed.
    pub was_interrupted: bool,
    /// Asks for an early, orderly end.
    pub stop: CancellationToken,
    /// Follows the file's row count and the rows done.
    pub progress: Option<watch::Sender<(u32, Tally)>>,
}

impl Invocation {
    pub fn new(tracking_id: Uuid, step: Step) -> Self {
        Self {
            tracking_id,
            step,
            number: None,
            halt: None,
            was_interrupted: false,
            stop: CancellationToken::new(),
            progress: None,
        }
    }
}

pub enum Invoked<J> {
    /// There is no such run, it had ended, or the wake-up was stale.
    Needless,
    /// Another invocation holds the run.
    Busy,
    Worked {
        state: Box<Run<J>>,
        rows_taken: u32,
    },
}

impl<J> Run<J> {
    /// None once it has ended.
    pub fn wake_up(&self, now: jiff::Timestamp) -> Option<WakeUp> {
        let step = match self.phase {
            Phase::Preparing => Step::ParseFile,
            Phase::Working | Phase::Finishing(_) => Step::ImportRowDatas,
            Phase::Ended { .. } => return None,
        };
        let not_before = self.not_before.filter(|_| !is_ahead(self.saved_at, now));
        let delay = not_before.and_then(|moment| moment.duration_since(now).try_into().ok()).unwrap_or_default();
        Some(WakeUp { step, delay, number: self.wake_ups })
    }
}

/// The part of the safe window that is kept for saving and replying.
fn margin(window: Duration) -> Duration {
    (window / 4).min(Duration::from_secs(20))
}

fn out_of_time() -> StoreError {
    StoreError::Failed("it did not answer within the safe window".into())
}

/// Renews a lease, and ends only when it is lost.
pub async fn keep(lease: &dyn Lease) -> StoreError {
    loop {
        tokio::time::sleep(RENEW_LEASE_EVERY).await;
        // Through a transient fault the work may go on, since its writes are fenced.
        if let Err(lost @ StoreError::Conflict(_)) = lease.renew().await {
            return lost;
        }
    }
}

impl<J: Job> Engine<J> {
    /// Returns within the safe window, whatever the target or the store does. After an error, invoke it again.
    pub async fn invoke(&self, invocation: Invocation) -> Result<Invoked<J>, StoreError> {
        let (window, margin) = (self.settings.safe_window, margin(self.settings.safe_window));
        let (budget, end) =
            (Budget::new(self.clock, window - margin, invocation.stop.child_token()), Instant::now() + window);
        let lease_name = paths::folder(invocation.tracking_id);
        let Some(lease) =
            timeout_at(end - margin, self.store.lease(&lease_name)).await.map_err(|_| out_of_time())??
        else {
            return Ok(Invoked::Busy);
        };
        let work = async {
            let Some(stored) = self.stored(invocation.tracking_id).await? else {
                return Ok(Invoked::Needless);
            };
            let Some(due) = stored.0.wake_up(self.clock.now()) else {
                return self.withdraw(invocation.tracking_id).await.map(|()| Invoked::Needless);
            };
            if invocation.halt.is_none()
                && (due.step != invocation.step || invocation.number.is_some_and(|number| number != due.number))
            {
                return Ok(Invoked::Needless);
            }
            let mut run = LeasedRun::take(self, stored, budget, invocation.was_interrupted).await?;
            run.follower = invocation.progress.clone();
            // A step that overruns is dropped like a crash, which it is built to survive.
            let step = run.meter.clone().measure(run.advance_unless_canceled(invocation.halt.clone()));
            timeout_at(end - margin * 2 / 3, step).await.unwrap_or(Ok(()))?;
            run.halt_if_stalled();
            run.measure_invocation(due.step, (end - window).elapsed());
            run.state.wake_ups += 1;
            run.save().await?;
            if run.state.has_ended() {
                self.withdraw(invocation.tracking_id).await?;
            }
            Ok(Invoked::Worked { state: run.state.into(), rows_taken: run.rows_taken })
        };
        let invoked = tokio::select! {
            biased;
            invoked = timeout_at(end - margin / 3, work) => invoked.unwrap_or_else(|_| Err(out_of_time())),
            lost = keep(&*lease) => Err(lost),
        };
        // If this takes too long, the lease lapses by itself.
        let _ = timeout_at(end - margin / 5, lease.release()).await;
        invoked
    }
}

impl<J: Job> LeasedRun<'_, J> {
    pub(super) async fn advance(&mut self) -> Result<(), StoreError> {
        let (now, window) = (self.budget.now(), self.runs.settings.safe_window);
        // Queues count whole seconds, so a wake-up may come a little early.
        if let Some(moment) = self.state.not_before.filter(|moment| *moment > now) {
            if moment > now + Duration::from_secs(1).min(window / 4) {
                return Ok(());
            }
            self.runs.clock.sleep_until(moment).await;
        }
        self.state.waiting_for.take_if(|wait| !matches!(wait, Wait::Outage(_)));
        self.state.not_before = None;
        let step = match self.state.phase {
            Phase::Preparing => J::prepare(self).await.map(|()| Event::Prepared),
            Phase::Working => self.work().await.map(|()| Event::Worked),
            Phase::Finishing(_) | Phase::Ended { .. } => return self.finish().await,
        };
        match step {
            Ok(event) => {
                self.state.apply(event);
                self.note_progress();
            }
            Err(Stop::OutOfTime) => self.state.waiting_for = None,
            Err(Stop::Failed(cause)) => self.halt(Halt::Failed(cause)),
            Err(Stop::Store(error)) => return Err(error),
            Err(Stop::Wait(until, wait)) => {
                if !matches!(wait, Wait::Outage(_)) {
                    self.state.progressed_at = until;
                }
                (self.state.not_before, self.state.waiting_for) = (Some(until), Some(wait));
            }
        }
        if !self.state.phase.is_active() && self.budget.time_left() > window / 2 { self.finish().await } else { Ok(()) }
    }

    async fn work(&mut self) -> Result<(), Stop> {
        self.ask_for_slot().await?;
        let outcome = J::work(self).await;
        self.runs.update_queue(|queue| queue.give_way(self.id())).await?;
        outcome
    }

    async fn finish(&mut self) -> Result<(), StoreError> {
        // A job may rely on there being no more work, so no crash or other holder must take that back.
        self.save().await?;
        match J::finish(self).await {
            Ok(()) => {}
            Err(Stop::Store(error)) => return Err(error),
            Err(Stop::Failed(cause)) => self.state.closing_notes.push(cause),
            Err(Stop::OutOfTime | Stop::Wait(..)) if self.stall().is_none() => return Ok(()),
            Err(_) => self.state.closing_notes.push(UNFINISHED.into()),
        }
        self.runs.end(&mut self.state).await?;
        J::announce_end(self).await;
        Ok(())
    }
}

//! Takes a run from stage to stage, for as long as it need not wait.

use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use serde::Deserialize;

use super::FinanceOperations;
use super::api::CallError;
use super::place::{Place, Stage};
use crate::apply::ledger::Entry;
use crate::apply::{ImportWork, Stop, Wait};
use crate::model::{Fault, Limits};
use crate::store::{Condition, StoreError, document};

pub struct Driver<'a, 'w> {
    pub target: &'a FinanceOperations,
    pub work: &'a mut ImportWork<'w>,
    pub place: Place,
    pub limits: Limits,
    /// Long steps start only before this, so that they have half the window at least.
    half_time: Timestamp,
}

/// Why an invocation ends. A fault becomes a [`Stop`] only at the top, where those in a row are counted.
pub enum Pause {
    Stop(Stop),
    Fault(Fault),
}

pub type Step<T = ()> = Result<T, Pause>;

impl From<Fault> for Pause {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<CallError> for Pause {
    fn from(trouble: CallError) -> Self {
        Self::Fault(trouble.into())
    }
}

impl From<StoreError> for Pause {
    fn from(error: StoreError) -> Self {
        Self::Stop(error.into())
    }
}

impl<'a, 'w> Driver<'a, 'w> {
    pub fn new(target: &'a FinanceOperations, work: &'a mut ImportWork<'w>) -> Result<Self, StoreError> {
        let place = Option::<Place>::deserialize(&work.ledger.progress().place);
        let place = place.map_err(|_| document::damaged(&format!("{}/ledger", work.task.folder)))?.unwrap_or_default();
        let half_time = work.budget.now() + work.budget.time_left() / 2;
        Ok(Self { target, place, limits: work.budget.limits(), half_time, work })
    }

    pub async fn run(mut self) -> Result<(), Stop> {
        while !self.is_done() {
            match self.step().await {
                Ok(()) => *self.work.notes = serde_json::Value::Null,
                Err(Pause::Fault(fault)) => return Err(self.work.stop_after(fault)),
                Err(Pause::Stop(stop)) => {
                    self.work.notes.take();
                    return Err(stop);
                }
            }
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.place.packages_done == self.place.packages_planned && self.place.next_row == self.work.task.rows.total()
    }

    async fn step(&mut self) -> Step {
        if let Some((cause, _)) = self.place.stop.as_ref().filter(|(_, resumes)| *resumes == self.work.task.resumes) {
            return Err(Pause::Stop(Stop::Failed(cause.clone())));
        }
        let is_between_plans = self.place.packages_done == self.place.packages_planned;
        let is_long = !matches!(self.place.stage, Stage::Called { .. });
        if self.work.budget.stop.is_cancelled()
            || self.now() > if is_long { self.half_time } else { self.work.budget.deadline }
        {
            return Err(Pause::Stop(Stop::OutOfTime));
        }
        match self.place.stage.clone() {
            _ if is_between_plans => self.plan().await,
            Stage::Unbuilt => self.build().await,
            Stage::Built => self.start().await,
            Stage::Called { at, doubt } => self.follow(at, doubt).await,
            Stage::Ended { status, collected, awaited_since } => self.collect(status, collected, awaited_since).await,
        }
    }

    pub fn now(&self) -> Timestamp {
        self.work.budget.now()
    }

    /// Saves the place, in one piece with all that has been recorded. Fails if another process has taken over.
    pub async fn save(&mut self) -> Step {
        self.work.ledger.record(&Entry::Placed(serde_json::to_value(&self.place).expect("a place is plain data")));
        Ok(self.work.ledger.save().await?)
    }

    pub async fn enter(&mut self, stage: Stage) -> Step {
        (self.place.stage, self.place.stop) = (stage, None);
        self.save().await
    }

    /// Fails the run. Only a person's retry gets past this, and a repeated invocation does not.
    pub async fn stop(&mut self, cause: String) -> Step {
        self.place.stop = Some((cause, self.work.task.resumes));
        self.save().await
    }

    /// Whether this stage stopped the run once, and a person has had it go on.
    pub fn is_retried(&self) -> bool {
        self.place.stop.is_some()
    }

    /// Looks again the less often, the longer it has been.
    pub fn wait(&self, since: Timestamp, wait: Wait) -> Step {
        let waited = self.now().duration_since(since).unsigned_abs();
        let delay = (waited / 5).clamp(Duration::from_secs(1), Duration::from_secs(30));
        Err(Pause::Stop(Stop::Wait(self.now() + delay, wait)))
    }

    /// From 1.
    pub fn package_number(&self) -> u32 {
        self.place.packages_done + 1
    }

    /// Of the present package's file with this name.
    pub fn path(&self, name: &str) -> String {
        format!("{}/packages/{:04}/{name}", self.work.task.folder, self.package_number())
    }

    pub async fn keep(&self, name: &str, bytes: Bytes) -> Step {
        Ok(self.work.task.store.put(&self.path(name), bytes, Condition::Always).await.map(drop)?)
    }

    pub async fn kept(&self, path: &str) -> Step<Bytes> {
        Ok(self.work.task.store.get(path).await?.ok_or_else(|| document::damaged(path))?.bytes)
    }
}

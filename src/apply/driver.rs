//! Feeds the window with rows, and carries its reads and writes to the service.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::task::JoinSet;

use super::dispatch::{Backlog, Next};
use super::intake::{Intake, MOST_WINDOW_BYTES};
use super::ledger::{Entry, Watermark};
use super::pace::{Call, Pace};
use super::records::{Batch, Outcome, Records, Timed};
use super::undo::Undoable;
use super::window::{Context, Isolation, PendingRead, PendingWrite, Window};
use super::{Import, ImportWork, Stop, Target, Wait, watermarks};
use crate::model::{Fault, Limits, Needs, Record, Schema};
use crate::store::StoreError;

/// Rows that need no write reach the ledger this often.
const SAVE_EVERY: Duration = Duration::from_millis(500);

/// The target for any service that finds and writes records.
pub struct RecordTarget(pub Arc<dyn Records>);

#[async_trait]
impl Target for RecordTarget {
    async fn schema(&self, needs: &Needs, limits: Limits) -> Result<Schema, Fault> {
        self.0.schema(needs, limits).await
    }

    async fn advance(&self, work: &mut ImportWork<'_>) -> Result<(), Stop> {
        watermarks::open_period(self.undoable(), work).await?;
        let mut driver = Driver::new(self.0.clone(), work);
        let outcome = driver.run().await;
        *driver.work.notes = serde_json::to_value(&driver.pace).unwrap_or_default();
        if let Ok(()) | Err(Stop::Failed(_)) = outcome {
            watermarks::close_period(self.undoable(), work).await;
        }
        outcome
    }

    fn reruns_rows(&self) -> bool {
        true
    }

    fn undoable(&self) -> Option<&dyn Undoable> {
        self.0.undoable()
    }
}

enum Reply {
    Watermark(Option<Watermark>),
    Read(PendingRead, usize, Timed<Result<Vec<Vec<Record>>, Fault>>),
    Write(PendingWrite, Batch, Timed<Vec<Outcome>>),
}

struct Driver<'a, 'w> {
    records: Arc<dyn Records>,
    work: &'a mut ImportWork<'w>,
    window: Window<'w>,
    calls: JoinSet<Reply>,
    pace: Pace,
    /// The next row that this sweep has not looked at.
    next_row: u32,
    saved_at: Timestamp,
    /// Reads and writes that failed in a row. A read's success says nothing about writes.
    failures: [u32; 2],
    pause: Option<(Timestamp, Wait)>,
    /// Set when nothing more is to be sent.
    ending: Option<Stop>,
    has_written: bool,
    intake: Intake,
}

impl<'a, 'w> Driver<'a, 'w> {
    fn new(records: Arc<dyn Records>, work: &'a mut ImportWork<'w>) -> Self {
        Self {
            records,
            window: Self::empty_window(work),
            calls: JoinSet::new(),
            pace: serde_json::from_value(work.notes.clone()).unwrap_or_default(),
            next_row: 0,
            saved_at: work.budget.now(),
            failures: [0; 2],
            pause: None,
            ending: None,
            has_written: false,
            intake: Intake::default(),
            work,
        }
    }

    fn empty_window(work: &mut ImportWork<'w>) -> Window<'w> {
        let Import { tracking_id, mapping, newer_data, delta_keys, .. } = work.task;
        let (inherited_holds, settle) = (work.inherited_holds, work.settle);
        let setting = Context { tracking_id, mapping, inherited_holds, newer_data, delta_keys, settle };
        Window::new(setting, work.random.fork(), work.ledger)
    }

    async fn run(&mut self) -> Result<(), Stop> {
        if let Some(call) = watermarks::first(self.records.clone(), self.work) {
            self.calls.spawn(async { Reply::Watermark(call.await) });
        }
        loop {
            if self.work.budget.stop.is_cancelled() {
                self.records.stop_waiting();
            }
            if self.work.budget.is_spent() {
                let waiting = self.pause.take().map(|(until, wait)| Stop::Wait(until, wait));
                self.ending.get_or_insert(waiting.unwrap_or(Stop::OutOfTime));
            }
            let admitted = self.admit().await?;
            self.window.advance(self.work.budget.now(), self.work.ledger);
            self.dispatch().await?;
            if self.calls.is_empty()
                && let Some(outcome) = self.conclusion()
            {
                return outcome;
            }
            if admitted || (self.calls.is_empty() && self.waking().is_none()) {
                tokio::task::yield_now().await;
            } else {
                self.wait().await;
            }
            while let Some(reply) = self.calls.try_join_next() {
                self.take(reply);
            }
        }
    }

    fn time_left(&self) -> Duration {
        self.work.budget.time_left()
    }

    /// Takes in a block of rows at a time, so that their searches fill requests. False when there is no room.
    async fn admit(&mut self) -> Result<bool, StoreError> {
        let (views, time_left) = (&self.work.task.mapping.views, self.time_left());
        let block =
            views.iter().map(|view| self.pace.speed(Call::Read, &view.name).fitting(time_left)).min().unwrap_or(1);
        let has_room = self.intake.has_room(&self.window, self.records.capacity(), block);
        if self.ending.is_some() || !has_room {
            return Ok(false);
        }
        let (total, mut taken) = (self.work.task.rows.total(), 0);
        let mut most = self.work.rows_allowed().min(block as u32);
        loop {
            while self.next_row < total && !self.work.ledger.progress().is_due(self.next_row) {
                self.next_row += 1;
            }
            if self.next_row >= total || taken >= most || self.window.weight() > MOST_WINDOW_BYTES {
                self.work.rows_taken += taken;
                return Ok(taken > 0);
            }
            let (first, rows) = self.work.task.rows.rows_around(self.next_row).await?;
            let mapped = self.work.task.mapping.map(&rows[(self.next_row - first) as usize], self.work.task.reading);
            self.window.admit(self.next_row, mapped, self.work.ledger);
            (self.next_row, taken) = (self.next_row + 1, taken + 1);
            // With a small Batch Size, fetching a whole block could leave no time to write it.
            if self.next_row == first + rows.len() as u32 && self.time_left() < time_left.mul_f64(0.9) {
                most = taken;
            }
        }
    }

    async fn dispatch(&mut self) -> Result<(), StoreError> {
        let now = self.work.budget.now();
        let mut writes = Vec::new();
        let is_paused = self.pause.as_ref().is_some_and(|(until, _)| *until > now);
        while self.ending.is_none() && !is_paused && self.calls.len() + writes.len() < self.records.capacity() {
            let backlog = Backlog {
                window: &self.window,
                mapping: self.work.task.mapping,
                pace: &self.pace,
                capacity: self.records.capacity(),
                most_writes: self.records.most_writes(),
                rows_to_come: (self.work.task.rows.total() - self.next_row).min(self.work.rows_allowed()) as usize,
                time_left: self.time_left(),
            };
            let Some((next, expected)) = backlog.next() else { break };
            let limits = match self.work.budget.limits_for(expected, self.has_written) {
                Ok(limits) => limits,
                Err(stop) => {
                    self.ending = Some(stop);
                    break;
                }
            };
            match next {
                Next::Read { view, by, size } => {
                    let ((reading, query), records) = (self.window.begin_reading(view, by, size), self.records.clone());
                    self.calls.spawn(async move {
                        Reply::Read(reading, query.searches.len(), records.find(&query, limits).await)
                    });
                }
                Next::Write { lane, size } => match self.work.quota.take(size).await? {
                    Ok(size) => writes.push((self.window.begin_sending(lane, size, self.work.ledger), limits)),
                    Err(until) => self.ending = Some(Stop::Wait(until, Wait::DailyLimit)),
                },
            }
        }
        if !writes.is_empty() || now >= self.saved_at + SAVE_EVERY {
            self.work.ledger.save().await?;
            self.saved_at = now;
        }
        self.work.ledger.save_if_full().await?;
        for ((sending, batch), limits) in writes {
            let records = self.records.clone();
            self.has_written = true;
            self.calls.spawn(async move {
                let outcomes = records.write(&batch, limits).await;
                Reply::Write(sending, batch, outcomes)
            });
        }
        Ok(())
    }

    /// With no call under way: how the invocation ends, unless there is more to do.
    fn conclusion(&mut self) -> Option<Result<(), Stop>> {
        let progress = self.work.ledger.progress();
        if progress.tally.finished() == self.work.task.rows.total() {
            return Some(Ok(()));
        }
        if self.ending.is_some() {
            return self.ending.take().map(Err);
        }
        if self.window.len() > 0 {
            let (until, wait) = self.waking()?;
            return self.work.budget.check_wait(until, wait).err().map(Err);
        }
        if self.next_row == self.work.task.rows.total() {
            self.work.ledger.record(&Entry::Swept);
            (self.next_row, self.window) = (0, Self::empty_window(self.work));
        }
        (self.work.rows_allowed() == 0).then_some(Err(Stop::OutOfTime))
    }

    /// When there will next be something to do, other than taking a reply.
    fn waking(&self) -> Option<(Timestamp, Wait)> {
        let pause = self.pause.clone().filter(|(until, _)| *until > self.work.budget.now());
        let reason = self.pause.clone().map(|(_, wait)| wait).filter(|wait| matches!(wait, Wait::Outage(_)));
        pause.or_else(|| Some((self.window.next_waking()?, reason.unwrap_or(Wait::Settling))))
    }

    async fn wait(&mut self) {
        let waking = self.waking().map_or(self.work.budget.deadline, |(when, _)| when.min(self.work.budget.deadline));
        let saving = (self.work.ledger.unsaved_bytes() > 0).then(|| self.saved_at + SAVE_EVERY);
        let is_open = self.ending.is_none();
        tokio::select! {
            biased;
            Some(reply) = self.calls.join_next() => self.take(reply),
            () = self.work.budget.clock.sleep_until(saving.map_or(waking, |saving| saving.min(waking))), if is_open => {}
            () = self.work.budget.stop.cancelled(), if is_open => {}
            else => {}
        }
    }

    fn take(&mut self, reply: Result<Reply, tokio::task::JoinError>) {
        let reply = reply.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let (views, now) = (&self.work.task.mapping.views, self.work.budget.now());
        let was_cut_off = |took| self.work.budget.has_cut_off(took);
        let (call, fault) = match reply {
            Reply::Watermark(mark) => {
                return mark.into_iter().for_each(|mark| self.work.ledger.record(&Entry::Started(mark)));
            }
            Reply::Read(reading, count, Timed { value, took }) => {
                if value.is_ok() || was_cut_off(took) {
                    self.pace.observe(Call::Read, &views[reading.view].name, count, took, value.is_ok());
                }
                let fault = value.as_ref().err().cloned();
                self.window.end_reading(reading, value.ok());
                (Call::Read, fault)
            }
            Reply::Write(sending, batch, Timed { value, took }) => {
                let applied = value.iter().filter(|outcome| matches!(outcome, Outcome::Applied(_))).count();
                let unseen = value.iter().filter(|it| matches!(it, Outcome::NotAttempted(Fault::Throttled(_))));
                self.work.quota.give_back(unseen.count());
                let is_lost = matches!(value.first(), Some(Outcome::Unknown { .. }))
                    && sending.lane.isolation == Isolation::Fresh;
                if 2 * applied > value.len() || (is_lost && was_cut_off(took)) {
                    self.pace.observe(Call::Write, &batch.view.name, value.len(), took, applied > 0);
                }
                (Call::Write, self.window.end_sending(sending, batch, value, now, self.work.ledger))
            }
        };
        self.take_fault(call, fault, now);
    }

    fn take_fault(&mut self, call: Call, fault: Option<Fault>, now: Timestamp) {
        let is_paused = self.pause.as_ref().is_some_and(|(until, _)| *until > now);
        let failures = &mut self.failures[call as usize];
        match fault {
            None => {
                *failures = 0;
                if !is_paused && self.failures == [0; 2] {
                    self.pause = None;
                }
            }
            // Calls that were under way together count as one failure.
            Some(Fault::Transient(_)) if is_paused => {}
            Some(fault) => {
                *failures += u32::from(matches!(fault, Fault::Transient(_)));
                match Stop::after(fault, *failures, now, &mut self.work.random) {
                    Stop::Wait(until, wait) => self.pause = Some((until, wait)),
                    stop => self.ending = Some(stop),
                }
            }
        }
    }
}

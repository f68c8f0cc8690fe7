//! Feeds the window with rows, and carries its reads and writes to the service.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::task::JoinSet;

use super::dispatch::{Backlog, Next};
use super::intake::{Intake, MOST_WINDOW_BYTES};
use super::ledger::Entry;
use super::pace::{Call, Pace};
use super::records::{Batch, Outcome, Records, Timed};
use super::target::{Advance, Target, Wait, Work};
use super::undo::{self, Undoable};
use super::window::{Care, Reading, Sending, Setting, Window};
use crate::model::{Fault, Limits, Needs, Record, Schema, backoff};
use crate::store::StoreError;

/// Rows that need no write reach the ledger this often, or when so many bytes have gathered.
const SAVE_EVERY: Duration = Duration::from_millis(500);
const SAVE_BYTES: usize = 4 << 20;

/// The target for any service that finds and writes records.
pub struct RecordTarget(pub Arc<dyn Records>);

#[async_trait]
impl Target for RecordTarget {
    async fn schema(&self, needs: &Needs, limits: Limits) -> Result<Schema, Fault> {
        self.0.schema(needs, limits).await
    }

    async fn advance(&self, work: &mut Work<'_>) -> Result<Advance, StoreError> {
        let mut driver = Driver::new(self.0.clone(), work);
        let advance = driver.run().await;
        *driver.work.notes = serde_json::to_value(&driver.pace).unwrap_or_default();
        if let (Ok(Advance::Done), Some(service)) = (&advance, self.undoable()) {
            undo::note_versions(service, work).await;
        }
        advance
    }

    fn reruns_rows(&self) -> bool {
        true
    }

    fn undoable(&self) -> Option<&dyn Undoable> {
        self.0.undoable()
    }
}

enum Reply {
    Read(Reading, usize, Timed<Result<Vec<Vec<Record>>, Fault>>),
    Write(Sending, Batch, Timed<Vec<Outcome>>),
}

struct Driver<'a, 'w> {
    records: Arc<dyn Records>,
    work: &'a mut Work<'w>,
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
    ending: Option<Advance>,
    has_written: bool,
    intake: Intake,
}

impl<'a, 'w> Driver<'a, 'w> {
    fn new(records: Arc<dyn Records>, work: &'a mut Work<'w>) -> Self {
        Self {
            records,
            window: Self::empty_window(work),
            calls: JoinSet::new(),
            pace: serde_json::from_value(work.notes.clone()).unwrap_or_default(),
            next_row: 0,
            saved_at: work.clock.now(),
            failures: [0; 2],
            pause: None,
            ending: None,
            has_written: false,
            intake: Intake::default(),
            work,
        }
    }

    fn empty_window(work: &mut Work<'w>) -> Window<'w> {
        let Work { tracking_id, mapping, inherited_holds, touches, settle, .. } = *work;
        Window::new(Setting { tracking_id, mapping, inherited_holds, touches, settle }, work.random.fork())
    }

    async fn run(&mut self) -> Result<Advance, StoreError> {
        loop {
            if self.work.stop.is_cancelled() {
                self.records.stop_waiting();
            }
            if self.work.stop.is_cancelled() || self.time_left().is_zero() {
                let waiting = self.pause.take().map(|(until, wait)| Advance::WaitUntil(until, wait));
                self.ending.get_or_insert(waiting.unwrap_or(Advance::Continue));
            }
            let admitted = self.admit().await?;
            self.window.advance(self.work.clock.now(), self.work.ledger);
            self.dispatch().await?;
            if self.calls.is_empty()
                && let Some(advance) = self.conclusion()
            {
                return Ok(advance);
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
        self.work.clock.until(self.work.deadline)
    }

    fn rows_allowed(&self) -> u32 {
        self.work.row_limit.map_or(u32::MAX, |limit| limit.saturating_sub(self.work.rows_taken))
    }

    /// Takes in a block of rows at a time, so that their searches fill requests. False when there is no room.
    async fn admit(&mut self) -> Result<bool, StoreError> {
        let (views, time_left) = (&self.work.mapping.views, self.time_left());
        let block =
            views.iter().map(|view| self.pace.speed(Call::Read, &view.name).fitting(time_left)).min().unwrap_or(1);
        let has_room = self.intake.has_room(&self.window, self.records.capacity(), block);
        if self.ending.is_some() || !has_room {
            return Ok(false);
        }
        let (total, mut taken) = (self.work.rows.total(), 0);
        let most = self.rows_allowed().min(block as u32);
        loop {
            while self.next_row < total && !self.work.ledger.progress().is_due(self.next_row) {
                self.next_row += 1;
            }
            if self.next_row >= total || taken >= most || self.window.weight() > MOST_WINDOW_BYTES {
                self.work.rows_taken += taken;
                return Ok(taken > 0);
            }
            let (first, rows) = self.work.rows.rows_around(self.next_row).await?;
            let mapped = self.work.mapping.map(&rows[(self.next_row - first) as usize], self.work.reading);
            self.window.admit(self.next_row, mapped, self.work.ledger);
            (self.next_row, taken) = (self.next_row + 1, taken + 1);
        }
    }

    async fn dispatch(&mut self) -> Result<(), StoreError> {
        let now = self.work.clock.now();
        let mut writes = Vec::new();
        let is_paused = self.pause.as_ref().is_some_and(|(until, _)| *until > now);
        while self.ending.is_none() && !is_paused && self.calls.len() + writes.len() < self.records.capacity() {
            let backlog = Backlog {
                window: &self.window,
                mapping: self.work.mapping,
                pace: &self.pace,
                capacity: self.records.capacity(),
                most_writes: self.records.most_writes(),
                rows_to_come: (self.work.rows.total() - self.next_row).min(self.rows_allowed()) as usize,
                time_left: self.time_left(),
            };
            let Some((next, expected)) = backlog.next() else { break };
            // Until it has sent a write, an invocation tries whatever it expects, or it might never learn better.
            if self.has_written && expected.mul_f64(1.5) > self.time_left() {
                self.ending = Some(Advance::Continue);
                break;
            }
            let limits = Limits {
                start_by: (self.work.deadline - expected.mul_f64(1.2)).max(now + self.time_left() / 4),
                finish_by: self.work.deadline,
                patience: Limits::LEAST_PATIENCE.max(expected * 4),
            };
            match next {
                Next::Read { view, by, size } => {
                    let ((reading, query), records) = (self.window.begin_reading(view, by, size), self.records.clone());
                    self.calls.spawn(async move {
                        Reply::Read(reading, query.searches.len(), records.find(&query, limits).await)
                    });
                }
                Next::Write { lane, size } => match self.work.allowance.take(size).await? {
                    Ok(size) => writes.push((self.window.begin_sending(lane, size, self.work.ledger), limits)),
                    Err(until) => self.ending = Some(Advance::WaitUntil(until, Wait::DailyLimit)),
                },
            }
        }
        if !writes.is_empty() || now >= self.saved_at + SAVE_EVERY || self.work.ledger.unsaved_bytes() > SAVE_BYTES {
            self.work.ledger.save().await?;
            self.saved_at = now;
        }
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
    fn conclusion(&mut self) -> Option<Advance> {
        let progress = self.work.ledger.progress();
        if progress.tally.finished() == self.work.rows.total() {
            return Some(Advance::Done);
        }
        if self.ending.is_some() {
            return self.ending.take();
        }
        if self.window.len() > 0 {
            // An outage goes back to the run, which alone knows how long it has lasted.
            let (until, wait) = self.waking()?;
            let is_long_outage =
                matches!(wait, Wait::Outage(_)) && self.work.clock.until(until) > Duration::from_secs(25);
            return (until >= self.work.deadline || is_long_outage).then_some(Advance::WaitUntil(until, wait));
        }
        if self.next_row == self.work.rows.total() {
            self.work.ledger.record(&Entry::Swept);
            (self.next_row, self.window) = (0, Self::empty_window(self.work));
        }
        (self.rows_allowed() == 0).then_some(Advance::Continue)
    }

    /// When there will next be something to do, other than taking a reply.
    fn waking(&self) -> Option<(Timestamp, Wait)> {
        let pause = self.pause.clone().filter(|(until, _)| *until > self.work.clock.now());
        let reason = self.pause.clone().map(|(_, wait)| wait).filter(|wait| matches!(wait, Wait::Outage(_)));
        pause.or_else(|| Some((self.window.next_waking()?, reason.unwrap_or(Wait::Settling))))
    }

    async fn wait(&mut self) {
        let waking = self.waking().map_or(self.work.deadline, |(when, _)| when.min(self.work.deadline));
        let saving = (self.work.ledger.unsaved_bytes() > 0).then(|| self.saved_at + SAVE_EVERY);
        let is_open = self.ending.is_none();
        tokio::select! {
            biased;
            Some(reply) = self.calls.join_next() => self.take(reply),
            () = self.work.clock.sleep_until(saving.map_or(waking, |saving| saving.min(waking))), if is_open => {}
            () = self.work.stop.cancelled(), if is_open => {}
            else => {}
        }
    }

    fn take(&mut self, reply: Result<Reply, tokio::task::JoinError>) {
        let reply = reply.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let (views, now) = (&self.work.mapping.views, self.work.clock.now());
        let was_cut_off = |took: Duration| now >= self.work.deadline || took >= Limits::LEAST_PATIENCE;
        let (call, fault) = match reply {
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
                self.work.allowance.give_back(unseen.count());
                let is_lost =
                    matches!(value.first(), Some(Outcome::Unknown { .. })) && sending.lane.care == Care::Fresh;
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
            Some(Fault::Lasting(message)) => self.ending = Some(Advance::Failed(message)),
            Some(Fault::Throttled(until)) => self.pause = Some((until, Wait::Throttled)),
            // Calls that were under way together count as one failure.
            Some(Fault::Passing(_)) if is_paused => {}
            Some(Fault::Passing(cause)) => {
                *failures += 1;
                self.pause = Some((now + backoff(*failures, &mut self.work.random), Wait::Outage(cause)));
            }
        }
    }
}

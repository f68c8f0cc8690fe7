//! `wakestalled`: wakes runs whose message was lost, frees dead places in line, and reports long waits.

use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::apply::Wait;
use crate::functions::wake_ups::{Message, note_path, queue, work_done};
use crate::jobs::RunState;
use crate::model::is_ahead;
use crate::run::QueueEntry;
use crate::store::{StoreError, document};
use crate::telemetry::Event;

/// A submission takes its place in line before its file is stored. None takes this long to store it.
const LONGEST_SUBMISSION: Duration = Duration::from_secs(10 * 60);
/// How late a wake-up may be before it counts as lost, unless the safe window is shorter.
const GRACE: Duration = Duration::from_secs(60);
const LONGEST_BETWEEN_WAKINGS: Duration = Duration::from_secs(3600);
const REPORT_WAITS_FROM: Duration = Duration::from_secs(5 * 60);
const RUNS_AT_ONCE: usize = 8;

/// What the timer has seen of a run. The run's own times do not count a wait for its turn or for the service's limits.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Watch {
    done: u64,
    /// When `done` was first seen.
    since: Option<Timestamp>,
    woken_at: Option<Timestamp>,
}

fn elapsed(from: Timestamp, to: Timestamp) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}

impl Watch {
    /// Whether to wake the run now. While it stays silent the gaps double, since its messages may only be held up.
    fn observe(&mut self, state: &RunState, now: Timestamp, grace: Duration) -> bool {
        let is_true = |stored: &Timestamp| !is_ahead(*stored, now);
        self.woken_at = self.woken_at.filter(is_true);
        if self.done != work_done(state) || !self.since.iter().all(is_true) {
            (self.done, self.since) = (work_done(state), Some(now));
        }
        // A run that was saved under a wrong clock is overdue.
        let due_at = state.not_before.unwrap_or_default().max(state.saved_at);
        let due_at = if is_true(&state.saved_at) { due_at } else { Timestamp::UNIX_EPOCH };
        let last_sent = self.woken_at.unwrap_or_default().max(due_at);
        let is_stalled = elapsed(last_sent, now) >= elapsed(due_at, last_sent).clamp(grace, LONGEST_BETWEEN_WAKINGS);
        if is_stalled {
            self.woken_at = Some(now);
        }
        is_stalled
    }
}

fn reason(state: &RunState) -> &'static str {
    match state.waiting_for {
        Some(Wait::Throttled) => "Throttled",
        Some(Wait::Outage(_)) => "Outage",
        Some(Wait::Settling) => "Settling",
        Some(Wait::EarlierImport) => "EarlierImport",
        Some(Wait::OtherImports) => "OtherImports",
        Some(Wait::Service(_)) => "Service",
        Some(Wait::DailyLimit) => "DailyLimit",
        None => "Stalled",
    }
}

pub(super) async fn handle(call: &Call) -> Result<String, StoreError> {
    let tickets = futures::stream::iter(call.app.runs.unfinished().await?);
    // One run's fault must not keep the others asleep.
    let outcomes: Vec<_> = tickets.map(|ticket| tend(call, ticket)).buffer_unordered(RUNS_AT_ONCE).collect().await;
    let woken = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(format!("Woke {} of {} unfinished imports.", woken.iter().filter(|woken| **woken).count(), woken.len()))
}

/// Whether it woke the run.
async fn tend(call: &Call, ticket: QueueEntry) -> Result<bool, StoreError> {
    let (app, id, now) = (&call.app, ticket.id, call.app.runs.clock.now());
    let report_wait = |since, reason| {
        if elapsed(since, now) >= REPORT_WAITS_FROM {
            call.record(id, Event::ImportWaiting { waited: elapsed(since, now), reason });
        }
    };
    let state = app.runs.state(id).await.inspect_err(|error| {
        if matches!(error, StoreError::Unreadable(_)) {
            report_wait(ticket.submitted_at, "StateUnreadable");
        }
    })?;
    let Some(state) = state else {
        if elapsed(ticket.submitted_at, now) >= LONGEST_SUBMISSION || is_ahead(ticket.submitted_at, now) {
            app.runs.withdraw(id).await?;
        }
        return Ok(false);
    };
    let Some(due) = state.wake_up(now) else {
        call.record_ending(&state);
        return app.runs.withdraw(id).await.map(|()| false);
    };
    let grace = GRACE.min(app.runs.settings.safe_window);
    let observe = |watch: &mut Watch| (watch.observe(&state, now, grace), watch.since);
    let (is_stalled, since) = document::update(&*app.runs.store, &note_path(id, "watch"), observe).await?;
    // A run that is retried takes a new ticket.
    let submitted_at = Some(ticket.submitted_at).filter(|moment| !is_ahead(*moment, now));
    report_wait(since.max(submitted_at).unwrap_or(now), reason(&state));
    if is_stalled {
        app.send(queue(due.step), Message { from_timer: true, ..Message::to(&state) }, Duration::ZERO).await?;
    }
    Ok(is_stalled)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(number: i64) -> Timestamp {
        Timestamp::from_second(number * 60).unwrap()
    }

    fn wakings(state: &RunState) -> Vec<i64> {
        let mut watch = Watch::default();
        (0..200).filter(|number| watch.observe(state, minute(*number), GRACE)).collect()
    }

    #[test]
    fn a_silent_run_is_woken_ever_more_rarely() {
        assert_eq!(wakings(&RunState::default()), [1, 2, 4, 8, 16, 32, 64, 124, 184]);
    }

    #[test]
    fn a_clock_that_was_a_year_ahead_does_not_stop_the_wakings() {
        let (next_year, mut watch) = (minute(600_000), Watch::default());
        let silent = RunState { total_rows: Some(1), ..RunState::default() };
        assert!(watch.observe(&silent, next_year, GRACE) && watch.observe(&silent, minute(2), GRACE));
        assert_eq!(watch.since, Some(minute(2)));
        let saved_then = RunState { saved_at: next_year, not_before: Some(next_year), ..RunState::default() };
        assert_eq!(wakings(&saved_then)[0], 1);
    }

    #[test]
    fn a_run_that_was_told_to_wait_is_left_alone() {
        assert_eq!(wakings(&RunState { not_before: Some(minute(195)), ..RunState::default() }), [196, 197, 199]);
    }
}

//! What a run has measured about itself. It holds no URL and no cell value, and its size is bounded.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::effective::EffectiveSettings;
use super::timeline::{Slot, Timeline};
use super::{Job, LeasedRun, Phase, Run, Step};
use crate::apply::Wait;
use crate::http::{Histogram, Traffic};

/// A wake-up that is later than this was not a slow queue's doing: nobody was working on the run.
const LONGEST_HANDOVER: f64 = 60.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Measurements {
    pub settings: EffectiveSettings,
    pub traffic: Traffic,
    /// From the first invocation on, without the times when the run was abandoned.
    pub timeline: Timeline,
    /// How long each invocation lasted, apart from those that only waited for a turn.
    pub parsing: Histogram,
    pub importing: Histogram,
    /// Invocations that Row Batch Size ended.
    pub capped: u64,
    pub waited: Waited,
    /// The end of the last pause that the service asked for, which an invocation may be waiting out.
    pub paused_until: Option<Timestamp>,
    /// The finished rows that the timeline holds.
    rows: u32,
    measured_at: Option<Timestamp>,
}

/// Seconds between invocations.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Waited {
    pub for_earlier_import: f64,
    pub for_other_imports: f64,
    pub for_outage: f64,
    pub for_daily_limit: f64,
    pub for_service: f64,
}

fn seconds_between(start: Timestamp, end: Timestamp) -> f64 {
    end.duration_since(start).as_secs_f64().max(0.0)
}

impl<J> Run<J> {
    /// Accounts for the time since the last invocation.
    pub(super) fn measure_gap(&mut self, now: Timestamp) {
        let measured = &mut self.measurements;
        let Some(since) = measured.measured_at.replace(now) else { return };
        let planned = seconds_between(since, self.not_before.unwrap_or(since).min(now));
        let gap = Some(seconds_between(since, now)).filter(|gap| *gap <= planned + LONGEST_HANDOVER).unwrap_or(planned);
        let mut paused = 0.0;
        match self.waiting_for {
            Some(Wait::Throttled) => paused = planned,
            Some(Wait::EarlierImport) => measured.waited.for_earlier_import += gap,
            Some(Wait::OtherImports) => measured.waited.for_other_imports += gap,
            Some(Wait::Outage(_)) => measured.waited.for_outage += gap,
            Some(Wait::Service(_)) => measured.waited.for_service += gap,
            Some(Wait::DailyLimit) => measured.waited.for_daily_limit += gap,
            _ => {}
        }
        measured.traffic.paused_seconds += paused;
        measured.timeline.append(gap, Slot { rows: 0.0, paused: paused as f32 });
    }
}

impl<J: Job> LeasedRun<'_, J> {
    /// Accounts for the time since the last save.
    pub(super) fn measure(&mut self, now: Timestamp) {
        let (traffic, finished) = (self.meter.take(now), self.state.tally.finished());
        let measured = &mut self.state.measurements;
        let seconds = seconds_between(measured.measured_at.replace(now).unwrap_or(now), now);
        let rows = finished.saturating_sub(std::mem::replace(&mut measured.rows, finished));
        measured.timeline.append(seconds, Slot { rows: rows as f32, paused: traffic.paused_seconds as f32 });
        measured.traffic.merge(traffic);
        measured.paused_until = Some(self.meter.paused_until()).filter(|until| *until > now);
    }

    pub(super) fn measure_invocation(&mut self, step: Step, took: Duration) {
        if matches!(self.state.waiting_for, Some(Wait::EarlierImport | Wait::OtherImports)) {
            return;
        }
        let measured = &mut self.state.measurements;
        let took_its_fill = measured.settings.number("RowBatchSize") == Some(self.rows_taken);
        measured.capped += u64::from(took_its_fill && self.state.phase == Phase::Working);
        if step == Step::ParseFile { measured.parsing.add(took) } else { measured.importing.add(took) }
    }
}

//! How one run stands: what `status` prints and the page shows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::advice::{Advice, advise};
use super::listing::Listed;
use super::words;
use crate::apply::Wait;
use crate::apply::ledger::RecordCounts;
use crate::http::Histogram;
use crate::jobs::RunState;
use crate::run::{Measurements, Phase, Setting};

/// One window of the service's limits, so that a pause and the burst before it even out.
const RATE_OVER_SECONDS: f64 = 300.0;
/// A working invocation saves every few seconds, and a queue delivers within a minute.
const SILENCE: Duration = Duration::from_secs(90);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    #[serde(flatten)]
    pub run: Listed,
    pub message: String,
    pub destination: String,
    pub records: BTreeMap<Arc<str>, RecordCounts>,
    pub warnings: Vec<String>,
    pub progress: Progress,
    /// Empty until the run has begun.
    pub settings: Vec<Setting>,
    pub advice: Advice,
    pub measurements: Figures,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub rows_done: u32,
    /// Lately while it runs, and over the whole run once it has ended.
    pub rows_per_second: Option<f64>,
    pub seconds_left: Option<f64>,
    pub waiting_for: Option<String>,
    pub next_try_at: Option<Timestamp>,
}

/// Times are in seconds.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub seconds: f64,
    pub requests: u64,
    pub throttled: u64,
    pub failed: u64,
    pub retries_per_success: f64,
    pub paused_seconds: f64,
    pub identities: usize,
    pub safe_window_seconds: Option<u32>,
    pub invocations: Vec<Times>,
    pub latency: Vec<Latency>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Times {
    pub step: String,
    pub count: u64,
    pub minimum: f64,
    pub mean: f64,
    pub maximum: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Latency {
    pub endpoint: String,
    pub requests: u64,
    pub mean: f64,
    pub p95: f64,
    pub p99: f64,
}

impl Overview {
    pub fn of(state: &RunState, now: Timestamp) -> Self {
        let summary = state.summary(String::new);
        Self {
            run: Listed::of(state),
            message: summary.message,
            destination: state.destination.clone(),
            records: summary.records,
            warnings: summary.warnings,
            progress: Progress::of(state, now),
            settings: state.measurements.settings.all.clone(),
            advice: advise(&state.measurements),
            measurements: Figures::of(&state.measurements),
        }
    }
}

impl Progress {
    pub fn of(state: &RunState, now: Timestamp) -> Self {
        let (timeline, rows_done) = (&state.measurements.timeline, state.tally.finished());
        let unhurried =
            Self { rows_done, rows_per_second: None, seconds_left: None, waiting_for: None, next_try_at: None };
        if state.has_ended() {
            let has_rate = timeline.seconds > 0.0 && rows_done > 0;
            return Self { rows_per_second: has_rate.then(|| f64::from(rows_done) / timeline.seconds), ..unhurried };
        }
        if now > state.saved_at.max(state.not_before.unwrap_or_default()) + SILENCE && state.phase != Phase::Preparing {
            let waiting_for = format!(
                "someone to resume it; nothing has worked on it since {}. An app does so by itself; on the command \
                 line, repeat the command",
                words::moment(state.saved_at)
            );
            return Self { waiting_for: Some(waiting_for), ..unhurried };
        }
        let rate = timeline.rows_per_second(RATE_OVER_SECONDS);
        let rows_left = state.total_rows.map(|total| f64::from(total.saturating_sub(rows_done)));
        let paused_until = state.measurements.paused_until.filter(|moment| *moment > now);
        let next_try_at = state.not_before.filter(|moment| *moment > now).or(paused_until);
        let pause = next_try_at.map_or(0.0, |moment| moment.duration_since(now).as_secs_f64());
        let unstarted = state.holder.is_nil().then(|| "its first invocation".into());
        Self {
            rows_done,
            rows_per_second: rate,
            seconds_left: rows_left.zip(rate.filter(|rate| *rate > 0.0)).map(|(rows, rate)| pause + rows / rate),
            waiting_for: state
                .waiting_for
                .clone()
                .or(paused_until.map(|_| Wait::Throttled))
                .map(|wait| wait.to_string())
                .or(unstarted),
            next_try_at,
        }
    }
}

impl Figures {
    fn of(measured: &Measurements) -> Self {
        let traffic = &measured.traffic;
        let retries = traffic.throttles() + traffic.failed;
        let times = |(step, times): (&str, &Histogram)| {
            let (count, minimum, mean, maximum) = (times.count, times.least, times.mean(), times.most);
            (count > 0).then(|| Times { step: step.into(), count, minimum, mean, maximum })
        };
        let latency = |(endpoint, times): (&String, &Histogram)| Latency {
            endpoint: endpoint.clone(),
            requests: times.count,
            mean: times.mean(),
            p95: times.percentile(95),
            p99: times.percentile(99),
        };
        let steps = [("parsefile", &measured.parsing), ("importrowdatas", &measured.importing)];
        Self {
            seconds: measured.timeline.seconds,
            requests: traffic.successes() + retries,
            throttled: traffic.throttles(),
            failed: traffic.failed,
            retries_per_success: retries as f64 / traffic.successes().max(1) as f64,
            paused_seconds: traffic.paused_seconds,
            identities: traffic.identities,
            safe_window_seconds: measured.settings.number("SafeWindowSeconds"),
            invocations: steps.into_iter().filter_map(times).collect(),
            latency: traffic.answered.iter().map(latency).collect(),
        }
    }
}

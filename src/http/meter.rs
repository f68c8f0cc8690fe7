//! Counts and times requests. It keeps no URL, header or body, so nothing of a user's can reach it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Histogram, Load, Request, Response, Signal};

const LONGEST_NAME: usize = 48;
const MOST_CODES: usize = 8;

tokio::task_local! {
    static CURRENT: Meter;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Traffic {
    /// The latency of requests that got their answer, by kind of endpoint.
    pub answered: BTreeMap<String, Histogram>,
    /// Requests that a limit refused, by the service's error code.
    pub throttled: BTreeMap<String, u64>,
    /// Requests that met a fault of the service, the network or the token.
    pub failed: u64,
    /// The time in which the service allowed no new request.
    pub paused_seconds: f64,
    pub identities: usize,
    /// The parallelism that the service recommends for one identity.
    pub hint: usize,
}

impl Traffic {
    pub fn merge(&mut self, other: Self) {
        other.answered.into_iter().for_each(|(kind, times)| self.answered.entry(kind).or_default().merge(times));
        other.throttled.into_iter().for_each(|(code, count)| self.count_throttled(code, count));
        self.failed += other.failed;
        self.paused_seconds += other.paused_seconds;
        self.identities = self.identities.max(other.identities);
        self.hint = self.hint.max(other.hint);
    }

    fn count_throttled(&mut self, code: String, count: u64) {
        let has_room = self.throttled.len() < MOST_CODES || self.throttled.contains_key(&code);
        *self.throttled.entry(if has_room { code } else { String::new() }).or_default() += count;
    }

    pub fn successes(&self) -> u64 {
        self.answered.values().map(|times| times.count).sum()
    }

    pub fn throttles(&self) -> u64 {
        self.throttled.values().sum()
    }

    /// Summed over requests that were in flight together.
    pub fn busy_seconds(&self) -> f64 {
        self.answered.values().map(|times| times.total).sum()
    }
}

/// Clones share their readings.
#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Readings>>);

#[derive(Default)]
struct Readings {
    traffic: Traffic,
    /// The start and end of a pause that is not counted yet.
    pause: (Timestamp, Timestamp),
}

impl Readings {
    fn count_pause(&mut self, now: Timestamp) {
        let (start, end) = self.pause;
        self.traffic.paused_seconds += end.min(now).duration_since(start).as_secs_f64().max(0.0);
        self.pause.0 = now;
    }
}

impl Meter {
    /// Every [`Client`](super::Client) that `work` makes reports here, from whichever task it is then used.
    /// So no target has to pass a meter on, and none can forget to.
    pub fn measure<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), work)
    }

    pub(super) fn current(identities: usize) -> Self {
        let meter = CURRENT.try_with(Self::clone).unwrap_or_default();
        meter.readings().traffic.identities = identities;
        meter
    }

    fn readings(&self) -> MutexGuard<'_, Readings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What happened since the last call.
    pub fn take(&self, now: Timestamp) -> Traffic {
        let mut readings = self.readings();
        readings.count_pause(now);
        std::mem::take(&mut readings.traffic)
    }

    pub fn paused_until(&self) -> Timestamp {
        self.readings().pause.1
    }

    pub(super) fn record(&self, endpoint: &str, signal: &Signal, reply: Option<&Response>, took: Duration) {
        let traffic = &mut self.readings().traffic;
        match signal {
            Signal::Answered { hint } => {
                traffic.answered.entry(endpoint.into()).or_default().add(took);
                traffic.hint = hint.unwrap_or(traffic.hint);
            }
            Signal::Throttled(_) => traffic.count_throttled(reply.and_then(error_code).unwrap_or_default(), 1),
            _ => traffic.failed += 1,
        }
    }

    /// The parts of one batch that are refused together count once.
    pub(super) fn throttled_in_part(&self, part: &Response, now: Timestamp, until: Timestamp) {
        if self.paused_until() <= now {
            self.readings().traffic.count_throttled(error_code(part).unwrap_or_default(), 1);
        }
        self.pause(now, until);
    }

    pub(super) fn pause(&self, now: Timestamp, until: Timestamp) {
        let mut readings = self.readings();
        readings.count_pause(now);
        readings.pause.1 = readings.pause.1.max(until);
    }
}

fn is_name(text: &str) -> bool {
    (1..=LONGEST_NAME).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn error_code(reply: &Response) -> Option<String> {
    let body: serde_json::Value = serde_json::from_slice(reply.body()).ok()?;
    let code = body["error"]["code"].as_str().or(body["ErrorCode"].as_str())?;
    is_name(code).then(|| code.to_ascii_lowercase())
}

/// The name of one of the service's own actions, or else one of a few fixed words.
pub(super) fn endpoint<'a>(request: &'a Request, load: Load) -> &'a str {
    let path = request.uri().path();
    let last = path.rsplit('/').next().unwrap_or_default();
    let action = last.strip_prefix("Microsoft.").and_then(|name| name.rsplit('.').next()).filter(|name| is_name(name));
    match (request.method(), action, load) {
        (&Method::POST, Some(action), _) => action,
        _ if last == "$batch" => "$batch",
        _ if path.contains("/EntityDefinitions") || ["$metadata", "sdkmessagefilters"].contains(&last) => "Metadata",
        (.., Load::Read) => "Query",
        (&Method::DELETE, ..) => "Single delete",
        _ => "Single write",
    }
}

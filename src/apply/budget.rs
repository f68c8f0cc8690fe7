//! The time that a step may use, and the reasons for which it ends early.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::model::{Clock, Fault, Limits, backoff};
use crate::store::StoreError;

/// A longer outage goes back to the run, which alone knows how long it has lasted.
const LONGEST_OUTAGE_IN_STEP: Duration = Duration::from_secs(25);

/// Why a step ended before its work was done.
#[derive(Debug)]
pub enum Stop {
    /// The next invocation goes on at once.
    OutOfTime,
    Wait(Timestamp, Wait),
    /// The run cannot go on. It holds a sentence for a person.
    Failed(String),
    Store(StoreError),
}

impl Stop {
    pub fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }

    /// The one policy for a fault that is no row's own. `failures` counts those in a row, with this one.
    pub fn after(fault: Fault, failures: u32, now: Timestamp, random: &mut fastrand::Rng) -> Self {
        match fault {
            Fault::Throttled(until) => Self::Wait(until, Wait::Throttled),
            Fault::Transient(cause) => Self::Wait(now + backoff(failures, random), Wait::Outage(cause)),
            Fault::Permanent(cause) => Self::Failed(cause),
        }
    }
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

#[derive(Clone)]
pub struct Budget {
    pub clock: Clock,
    /// All work must have ended by then.
    pub deadline: Timestamp,
    /// Asks for an early, orderly end.
    pub stop: CancellationToken,
    /// What cannot be cut short, and must then be stored, begins only before this.
    last_start: Timestamp,
}

impl Budget {
    pub fn new(clock: Clock, time: Duration, stop: CancellationToken) -> Self {
        let deadline = clock.now() + time;
        Self { clock, deadline, stop, last_start: deadline - time / 8 }
    }

    /// For work that nobody can ask to stop.
    pub fn of(clock: Clock, time: Duration) -> Self {
        Self::new(clock, time, CancellationToken::new())
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn time_left(&self) -> Duration {
        self.clock.until(self.deadline)
    }

    pub fn is_spent(&self) -> bool {
        self.stop.is_cancelled() || self.time_left().is_zero()
    }

    /// Whether another piece of work may begin.
    pub fn check(&self) -> Result<(), Stop> {
        if self.stop.is_cancelled() || self.now() >= self.last_start { Err(Stop::OutOfTime) } else { Ok(()) }
    }

    pub fn limits(&self) -> Limits {
        Limits::until(self.deadline)
    }

    /// For a request that should take so long.
    ///
    /// Until it has sent a write, an invocation tries whatever it expects, or it might never learn better.
    pub fn limits_for(&self, expected: Duration, has_written: bool) -> Result<Limits, Stop> {
        if self.is_spent() || (has_written && expected.mul_f64(1.5) > self.time_left()) {
            return Err(Stop::OutOfTime);
        }
        Ok(Limits {
            start_by: (self.deadline - expected.mul_f64(1.2)).max(self.now() + self.time_left() / 4),
            finish_by: self.deadline,
            patience: Limits::LEAST_PATIENCE.max(expected * 4),
        })
    }

    /// Whether an unanswered request was given up on, and so would have taken longer.
    pub fn has_cut_off(&self, took: Duration) -> bool {
        self.time_left().is_zero() || took >= Limits::LEAST_PATIENCE
    }

    /// Fails unless the step should sit this wait out by itself.
    pub fn check_wait(&self, until: Timestamp, wait: Wait) -> Result<(), Stop> {
        let is_long_outage = matches!(wait, Wait::Outage(_)) && self.clock.until(until) > LONGEST_OUTAGE_IN_STEP;
        if until >= self.deadline || is_long_outage { Err(Stop::Wait(until, wait)) } else { Ok(()) }
    }
}

/// Why a run waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Wait {
    Throttled,
    /// The text holds no cell value.
    Outage(String),
    /// A write whose reply was lost may still land.
    Settling,
    /// An earlier import of the same template is unfinished.
    EarlierImport,
    /// MaxConcurrentImports others are writing.
    OtherImports,
    /// The service is at work by itself. The text completes "waiting for the service to", and holds no cell value.
    Service(String),
    /// DailyWriteLimit records were written in the last 24 hours.
    DailyLimit,
}

impl std::fmt::Display for Wait {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Throttled => f.write_str("the service's limits"),
            Self::Outage(cause) => write!(f, "an outage to end ({cause})"),
            Self::Settling => f.write_str("a write whose reply was lost to settle"),
            Self::EarlierImport => f.write_str("an earlier import of the same template"),
            Self::OtherImports => f.write_str("its turn among other imports"),
            Self::Service(task) => write!(f, "the service to {task}"),
            Self::DailyLimit => f.write_str("DailyWriteLimit to allow more writes"),
        }
    }
}

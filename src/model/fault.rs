use std::time::Duration;

use jiff::Timestamp;

/// Why a target did not do what was asked. No row is to blame.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    /// The service is healthy, but takes no request before this time.
    #[error("the service's limits allow no request before {0}")]
    Throttled(Timestamp),
    /// May pass by itself. The text holds no cell value.
    #[error("{0}")]
    Transient(String),
    /// Needs a person. The text is a sentence that may quote the server, so it is never logged.
    #[error("{0}")]
    Permanent(String),
}

/// The time that a call to a target may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A request that cannot leave by now is not sent.
    pub start_by: Timestamp,
    /// A request still unanswered now is given up.
    pub finish_by: Timestamp,
    /// The longest wait for one answer.
    pub patience: Duration,
}

impl Limits {
    /// Dataverse ends a plug-in after two minutes, so no answer is given up on sooner.
    pub const LEAST_PATIENCE: Duration = Duration::from_secs(130);

    pub fn until(deadline: Timestamp) -> Self {
        Self { start_by: deadline, finish_by: deadline, patience: Self::LEAST_PATIENCE }
    }
}

/// The wait after so many failures in a row: doubling from a quarter second to a minute, with jitter.
pub fn backoff(failures: u32, random: &mut fastrand::Rng) -> Duration {
    let ceiling = (0.25 * 2f64.powi(failures.clamp(1, 16) as i32 - 1)).min(60.0);
    Duration::from_secs_f64(ceiling * (0.5 + random.f64() / 2.0))
}

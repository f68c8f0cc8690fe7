//! Limits that a service publishes for each identity, kept to without waiting to be refused.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::model::{Clock, Fault};

/// Shared by all the imports of a process.
pub struct RateLimiter {
    shares: Vec<Share>,
    /// Between one request and the next, once the burst is spent.
    interval: Duration,
    /// How far ahead of that pace an identity may be.
    burst: Duration,
}

struct Share {
    places: Semaphore,
    /// When the next request would leave, had all kept the pace.
    due: Mutex<Timestamp>,
}

impl RateLimiter {
    /// At most `requests` in any `window`. A tenth of them may go without a pause.
    pub fn new(identities: usize, at_once: usize, requests: u32, window: Duration) -> Self {
        let share = |_| Share { places: Semaphore::new(at_once), due: Mutex::default() };
        let burst = requests / 10;
        let interval = window / (requests - burst - 1);
        Self { shares: (0..identities).map(share).collect(), interval, burst: interval * burst }
    }

    /// Waits until the identity may send. It keeps its place until the result is dropped.
    pub async fn enter(
        &self,
        identity: usize,
        clock: Clock,
        start_by: Timestamp,
    ) -> Result<SemaphorePermit<'_>, Fault> {
        let share = &self.shares[identity];
        let place = timeout(clock.until(start_by), share.places.acquire()).await.ok().and_then(Result::ok);
        let place = place.ok_or_else(|| Fault::Throttled(clock.now()))?;
        let start = {
            let (mut due, now) = (share.due.lock().unwrap_or_else(PoisonError::into_inner), clock.now());
            let start = *due - self.burst;
            if start > start_by.max(now) {
                return Err(Fault::Throttled(start));
            }
            *due = now.max(*due) + self.interval;
            (start > now).then_some(start)
        };
        if let Some(start) = start {
            clock.sleep_until(start).await;
        }
        Ok(place)
    }
}

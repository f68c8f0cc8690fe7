//! The ceiling on records written to one destination in any 24 hours, over all imports and processes.
//!
//! Writes are counted in the store before they are sent, so a crash can only count too many.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{Clock, is_ahead};
use crate::store::{Store, StoreError, document};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A paused import looks again this often, in case the limit was raised.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// The counts of invocations that are long over are summed in steps of this many seconds, to keep the document small.
const STEP_SECONDS: i64 = 300;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Share {
    sent_by: Timestamp,
    writes: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Spending {
    /// Each invocation sets its own total, so an update that is repeated counts once.
    recent: BTreeMap<Uuid, Share>,
    earlier: BTreeMap<Timestamp, u64>,
}

impl Spending {
    fn age(&mut self, now: Timestamp) {
        // What a clock that ran ahead has counted is taken for written now.
        let is_true = |sent_by: Timestamp| !is_ahead(sent_by, now + LONGEST_PAUSE);
        self.recent.values_mut().filter(|share| !is_true(share.sent_by)).for_each(|share| share.sent_by = now);
        let ahead: u64 = self.earlier.extract_if(.., |sent_by, _| !is_true(*sent_by)).map(|(_, writes)| writes).sum();
        if ahead > 0 {
            *self.earlier.entry(now).or_default() += ahead;
        }
        let is_over = |_: &Uuid, share: &mut Share| share.sent_by.as_second() + STEP_SECONDS < now.as_second();
        for (_, share) in self.recent.extract_if(.., is_over) {
            let step_end = (share.sent_by.as_second() / STEP_SECONDS + 1) * STEP_SECONDS;
            *self.earlier.entry(Timestamp::from_second(step_end).unwrap_or(now)).or_default() += share.writes;
        }
        self.earlier.retain(|sent_by, _| *sent_by + DAY > now);
    }

    fn apart_from(&self, holder: Uuid) -> u64 {
        let recent = self.recent.iter().filter(|(other, _)| **other != holder).map(|(_, share)| share.writes);
        recent.chain(self.earlier.values().copied()).sum()
    }
}

/// One invocation's access to the ceiling.
pub struct DailyQuota {
    store: Arc<dyn Store>,
    path: String,
    limit: Option<u32>,
    clock: Clock,
    holder: Uuid,
    own: Share,
}

impl DailyQuota {
    /// `holder` must differ between any two. No write may be sent after `deadline`.
    pub fn new(
        store: Arc<dyn Store>,
        path: String,
        limit: Option<u32>,
        clock: Clock,
        holder: Uuid,
        deadline: Timestamp,
    ) -> Self {
        Self { store, path, limit, clock, holder, own: Share { sent_by: deadline, writes: 0 } }
    }

    /// How many of `wanted` writes may be sent, or when to ask again if none is left.
    pub async fn take(&mut self, wanted: usize) -> Result<Result<usize, Timestamp>, StoreError> {
        let Some(limit) = self.limit else { return Ok(Ok(wanted)) };
        let (holder, own, now) = (self.holder, self.own, self.clock.now());
        let take = |spending: &mut Spending| {
            spending.age(now);
            let left = u64::from(limit).saturating_sub(spending.apart_from(holder) + own.writes);
            if left == 0 {
                let freed_at = spending.earlier.keys().next().map_or(Timestamp::MAX, |sent_by| *sent_by + DAY);
                return Err(freed_at.min(now + LONGEST_PAUSE));
            }
            let granted = left.min(wanted as u64);
            if granted > 0 {
                spending.recent.insert(holder, Share { writes: own.writes + granted, ..own });
            }
            Ok(granted as usize)
        };
        let granted = document::update(&*self.store, &self.path, take).await?;
        self.own.writes += granted.unwrap_or(0) as u64;
        Ok(granted)
    }

    /// For writes that the service turned away unseen.
    pub fn give_back(&mut self, writes: usize) {
        self.own.writes = self.own.writes.saturating_sub(writes as u64);
    }

    /// Stores what was given back, and that nothing more will be sent.
    pub async fn close(self) -> Result<(), StoreError> {
        if self.limit.is_none() {
            return Ok(());
        }
        let own = Share { sent_by: self.clock.now(), ..self.own };
        let settle = |spending: &mut Spending| {
            spending.recent.entry(self.holder).and_modify(|share| *share = own);
        };
        document::update(&*self.store, &self.path, settle).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_counted_under_a_clock_that_was_ahead_lapse_after_a_day() {
        let (now, mut spending) = (Timestamp::UNIX_EPOCH, Spending::default());
        spending.recent.insert(Uuid::max(), Share { sent_by: now + DAY * 365, writes: 5 });
        spending.earlier.insert(now + DAY * 365, 7);
        let counts = [now, now + DAY * 2].map(|moment| {
            spending.age(moment);
            spending.apart_from(Uuid::nil())
        });
        assert_eq!(counts, [12, 0]);
    }
}

//! The documents that all runs share. Each is rebuilt from the runs themselves if it is damaged.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use uuid::Uuid;

use super::{Engine, Job, Run, RunQueue, paths};
use crate::apply::Ledger;
use crate::apply::holds::{Hold, Holds, LONGEST_HOLD};
use crate::store::{StoreError, document};

const READS_AT_ONCE: usize = 16;

/// A write whose reply was lost can outlive its run, so later imports must wait for it.
fn holds_left_by(ledger: &Ledger, ended_at: Timestamp, settle: Duration) -> impl Iterator<Item = (Uuid, Hold)> {
    let progress = ledger.progress();
    let attempts = progress.attempts.values().flat_map(|drafts| drafts.values());
    let unanswered = attempts.filter(|attempt| attempt.is_in_doubt()).map(move |attempt| {
        (attempt.id, Hold { until: attempt.settles_at(ended_at, settle), owner: None, repeated: false })
    });
    progress.holds.iter().map(|(id, hold)| (*id, Hold { owner: None, ..*hold })).chain(unanswered)
}

impl<J: Job> Engine<J> {
    pub async fn update_queue<R>(&self, change: impl FnMut(&mut RunQueue) -> R) -> Result<R, StoreError> {
        let rebuild = async {
            let mut queue = RunQueue::default();
            for state in self.writing_runs().await?.iter().filter(|state| !state.has_ended()) {
                queue.join(state.tracking_id, &state.pipeline(), &state.fingerprint, state.submitted_at);
            }
            Ok(queue)
        };
        document::update_or_rebuild(&*self.store, paths::UNFINISHED, rebuild, change).await
    }

    /// The records that the writes of ended runs may still change.
    pub async fn holds(&self) -> Result<Holds, StoreError> {
        self.update_holds(|holds| holds.clone()).await
    }

    /// Call when a run ends.
    pub(super) async fn pass_on_holds(&self, ledger: &Ledger) -> Result<(), StoreError> {
        let now = self.clock.now();
        let own: Holds =
            holds_left_by(ledger, now, self.settings.settle).filter(|(_, hold)| hold.until > now).collect();
        let merge = |holds: &mut Holds| {
            holds.retain(|_, hold| hold.until > now);
            holds.extend(&own);
        };
        self.update_holds(merge).await
    }

    async fn update_holds<R>(&self, change: impl FnMut(&mut Holds) -> R) -> Result<R, StoreError> {
        let rebuild = async {
            let (mut holds, now) = (Holds::new(), self.clock.now());
            for state in self.writing_runs().await? {
                let Some(ended_at) = state.ended_at().filter(|moment| *moment + LONGEST_HOLD > now) else { continue };
                if let Some(ledger) = if_readable(self.ledger(state.tracking_id).await)? {
                    holds.extend(holds_left_by(&ledger, ended_at, self.settings.settle).filter(|it| it.1.until > now));
                }
            }
            Ok(holds)
        };
        document::update_or_rebuild(&*self.store, paths::HOLDS, rebuild, change).await
    }

    /// Every run that writes, in the order submitted. It lists the whole store, so it is only for rebuilding.
    async fn writing_runs(&self) -> Result<Vec<Run<J>>, StoreError> {
        let ids: Vec<_> =
            self.store.list(paths::RUNS).await?.iter().filter_map(|path| paths::run_of_state(path)).collect();
        let (mut reads, mut states) = (stream::iter(ids).map(|id| self.state(id)).buffered(READS_AT_ONCE), Vec::new());
        while let Some(state) = reads.next().await {
            states.extend(if_readable(state)?.flatten().filter(|state| state.job.writes()));
        }
        states.sort_by_key(|state| state.submitted_at);
        Ok(states)
    }
}

/// One run's damaged files must not stop the others.
pub fn if_readable<T>(read: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match read {
        Err(StoreError::Unreadable(_)) => Ok(None),
        read => read.map(Some),
    }
}

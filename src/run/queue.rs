//! Which of the unfinished imports may write now, over all processes.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::apply::Wait;
use crate::model::is_ahead;

/// An import that has not been heard of for this long gives up its slot, or its place in the queue for one.
const SILENCE_LIMIT: Duration = Duration::from_secs(40);
/// An exclusive lock is kept between invocations, which a queue may be slow to deliver.
const LOCK_SILENCE_LIMIT: Duration = Duration::from_secs(300);
const REFRESH_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueEntry {
    pub id: Uuid,
    pub pipeline: String,
    pub fingerprint: String,
    pub submitted_at: Timestamp,
    interest: Option<Interest>,
    /// What it wants to be the only import at work on.
    #[serde(default)]
    lock: Option<(String, Interest)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Interest {
    since: Timestamp,
    heard_at: Timestamp,
    has_slot: bool,
}

impl Interest {
    fn is_heard_within(&self, limit: Duration, now: Timestamp) -> bool {
        now < self.heard_at + limit && !is_ahead(self.heard_at, now)
    }
}

/// In the order submitted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunQueue(pub Vec<QueueEntry>);

impl RunQueue {
    pub fn join(&mut self, id: Uuid, pipeline: &str, fingerprint: &str, now: Timestamp) {
        if !self.0.iter().any(|entry| entry.id == id) {
            self.0.push(QueueEntry {
                id,
                pipeline: pipeline.into(),
                fingerprint: fingerprint.into(),
                submitted_at: now,
                interest: None,
                lock: None,
            });
        }
    }

    pub fn leave(&mut self, id: Uuid) {
        self.0.retain(|entry| entry.id != id);
    }

    /// Takes or keeps one of `slots`, after the earlier imports of its pipeline and those that have waited longer.
    pub fn ask(&mut self, id: Uuid, slots: usize, now: Timestamp) -> Result<(), Wait> {
        let Some(at) = self.0.iter().position(|entry| entry.id == id) else { return Ok(()) };
        if self.0[..at].iter().any(|earlier| earlier.pipeline == self.0[at].pipeline) {
            return Err(Wait::EarlierImport);
        }
        let live = |entry: &QueueEntry| entry.interest.filter(|interest| interest.is_heard_within(SILENCE_LIMIT, now));
        let own = self.contend(at, live, slots, now);
        self.0[at].interest = Some(own);
        if own.has_slot { Ok(()) } else { Err(Wait::OtherImports) }
    }

    /// Takes or keeps the only slot that `subject` has.
    pub fn ask_alone(&mut self, id: Uuid, subject: &str, now: Timestamp) -> bool {
        let Some(at) = self.0.iter().position(|entry| entry.id == id) else { return false };
        let live = |entry: &QueueEntry| {
            let (_, interest) = entry.lock.as_ref().filter(|(wanted, _)| wanted == subject)?;
            let limit = if interest.has_slot { LOCK_SILENCE_LIMIT } else { SILENCE_LIMIT };
            interest.is_heard_within(limit, now).then_some(*interest)
        };
        let own = self.contend(at, live, 1, now);
        self.0[at].lock = Some((subject.into(), own));
        own.has_slot
    }

    pub fn give_back(&mut self, id: Uuid) {
        self.0.iter_mut().filter(|entry| entry.id == id).for_each(|entry| entry.lock = None);
    }

    fn contend(
        &self,
        at: usize,
        live: impl Fn(&QueueEntry) -> Option<Interest>,
        slots: usize,
        now: Timestamp,
    ) -> Interest {
        let mut own = live(&self.0[at]).unwrap_or(Interest { since: now, heard_at: now, has_slot: false });
        let others = self.0.iter().filter(|entry| entry.id != self.0[at].id).filter_map(&live);
        own.has_slot |= others.filter(|other| other.has_slot || other.since < own.since).count() < slots;
        if now >= own.heard_at + REFRESH_AFTER {
            own.heard_at = now;
        }
        own
    }

    /// Its next request for a slot queues behind those that are waiting.
    pub fn give_way(&mut self, id: Uuid) {
        self.0.iter_mut().filter(|entry| entry.id == id).for_each(|entry| entry.interest = None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn queue_of(pipelines: &[&str]) -> (RunQueue, Vec<Uuid>) {
        let (mut queue, ids) =
            (RunQueue::default(), (0..pipelines.len()).map(|n| Uuid::from_u128(n as u128)).collect::<Vec<_>>());
        ids.iter().zip(pipelines).for_each(|(id, pipeline)| queue.join(*id, pipeline, "", at(0)));
        (queue, ids)
    }

    #[test]
    fn imports_of_one_template_go_in_the_order_submitted() {
        let (mut queue, ids) = queue_of(&["a", "a"]);
        assert_eq!(queue.ask(ids[1], 2, at(1)), Err(Wait::EarlierImport));
        queue.leave(ids[0]);
        assert_eq!(queue.ask(ids[1], 2, at(2)), Ok(()));
    }

    #[test]
    fn a_freed_slot_goes_to_the_import_that_has_waited_longest() {
        let (mut queue, ids) = queue_of(&["a", "b", "c"]);
        assert_eq!(queue.ask(ids[0], 1, at(1)), Ok(()));
        assert_eq!(queue.ask(ids[2], 1, at(2)), Err(Wait::OtherImports));
        assert_eq!(queue.ask(ids[1], 1, at(3)), Err(Wait::OtherImports));
        queue.give_way(ids[0]);
        assert_eq!(queue.ask(ids[0], 1, at(4)), Err(Wait::OtherImports));
        assert_eq!(queue.ask(ids[1], 1, at(5)), Err(Wait::OtherImports));
        assert_eq!(queue.ask(ids[2], 1, at(6)), Ok(()));
    }

    #[test]
    fn a_lock_outlasts_an_invocation_but_not_its_run_or_a_long_silence() {
        let (mut queue, ids) = queue_of(&["a", "b", "c"]);
        assert!(queue.ask_alone(ids[0], "erp", at(1)) && queue.ask_alone(ids[2], "another erp", at(1)));
        queue.give_way(ids[0]);
        assert!(!queue.ask_alone(ids[1], "erp", at(200)));
        queue.leave(ids[0]);
        assert!(queue.ask_alone(ids[1], "erp", at(201)));
        assert!(!queue.ask_alone(ids[2], "erp", at(490)) && queue.ask_alone(ids[2], "erp", at(510)));
    }

    #[test]
    fn a_slot_taken_under_a_clock_that_was_ahead_is_free() {
        let (mut queue, ids) = queue_of(&["a", "b"]);
        assert_eq!(queue.ask(ids[0], 1, at(40_000_000)), Ok(()));
        assert_eq!(queue.ask(ids[1], 1, at(1)), Ok(()));
    }

    #[test]
    fn a_dead_holder_loses_its_slot() {
        let (mut queue, ids) = queue_of(&["a", "b"]);
        assert_eq!(queue.ask(ids[0], 1, at(1)), Ok(()));
        assert_eq!(queue.ask(ids[1], 1, at(30)), Err(Wait::OtherImports));
        assert_eq!(queue.ask(ids[1], 1, at(42)), Ok(()));
    }
}

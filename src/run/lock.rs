//! A run's exclusive lock, kept with its place in the queue so that both end together.

use async_trait::async_trait;
use uuid::Uuid;

use super::{Engine, Job};
use crate::apply::ExclusiveLock;
use crate::store::StoreError;

pub struct StoredLock<'a, J: Job> {
    pub runs: &'a Engine<J>,
    pub id: Uuid,
}

#[async_trait]
impl<J: Job> ExclusiveLock for StoredLock<'_, J> {
    async fn take(&self, subject: &str) -> Result<bool, StoreError> {
        self.runs.update_queue(|queue| queue.ask_alone(self.id, subject, self.runs.clock.now())).await
    }

    async fn give_back(&self) -> Result<(), StoreError> {
        self.runs.update_queue(|queue| queue.give_back(self.id)).await
    }
}

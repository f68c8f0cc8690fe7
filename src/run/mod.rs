//! A run's life, whatever its job: its state, its place in the queue, and the invocations that advance it.
//!
//! A step may be repeated, or dropped at any point. What is stored alone says what is left to do.

mod cancel;
mod catalog;
mod effective;
mod indexes;
mod invoke;
mod leased;
mod lifecycle;
mod lock;
mod measure;
pub mod paths;
mod phase;
mod queue;
mod state;
mod timeline;

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
pub use cancel::Cancellation;
pub use catalog::{Filter, Found};
pub use effective::{EffectiveSettings, Setting, SettingSource};
pub use indexes::if_readable;
pub use invoke::{Invocation, Invoked, Step, WakeUp, keep as keep_lease};
pub use leased::LeasedRun;
pub use lock::StoredLock;
pub use measure::Measurements;
pub use phase::{Event, Halt, Phase};
pub use queue::{QueueEntry, RunQueue};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use state::{RowError, Run, Status, pipeline};
pub use timeline::{Slot, Timeline};
use uuid::Uuid;

use crate::apply::{Ledger, Stop};
use crate::migration::Migrating;
use crate::model::Clock;
use crate::settings::Settings;
use crate::store::{Store, StoreError, Version, document};

/// What a run does, and what it stores about that. Each step stops when its budget is spent, and is then called again.
#[async_trait]
pub trait Job: Clone + Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What the steps need in order to reach a service.
    type Connector: Send + Sync;

    /// Whether it changes the destination, and so must wait its turn.
    fn writes(&self) -> bool;

    async fn prepare(run: &mut LeasedRun<'_, Self>) -> Result<(), Stop>;

    async fn work(run: &mut LeasedRun<'_, Self>) -> Result<(), Stop>;

    /// Follows the work however that ended. It cannot fail the run.
    async fn finish(run: &mut LeasedRun<'_, Self>) -> Result<(), Stop>;

    /// Comes between the run's end and the saving of it.
    async fn announce_end(run: &mut LeasedRun<'_, Self>);
}

/// How long a run may go without progress before it fails.
#[derive(Clone, Copy, Debug)]
pub struct StallTimeout {
    /// While the target has never answered, which more often means a wrong address than an outage.
    pub at_first: Duration,
    pub later: Duration,
}

impl StallTimeout {
    pub const UNATTENDED: Self = Self { at_first: Duration::from_secs(4 * 3600), later: Duration::from_secs(4 * 3600) };
    pub const AT_A_TERMINAL: Self = Self { at_first: Duration::from_secs(20), later: Duration::from_secs(3600) };
}

/// What a step has left for its run's next invocation, after the run's id and that invocation's number.
type Paused = (Uuid, u32, Box<dyn Any + Send>);

/// All the runs of one store.
pub struct Engine<J: Job> {
    pub store: Arc<dyn Store>,
    pub settings: Settings,
    pub clock: Clock,
    pub connector: J::Connector,
    stall_timeout: StallTimeout,
    random: Mutex<fastrand::Rng>,
    paused: Mutex<VecDeque<Paused>>,
}

impl<J: Job> Engine<J> {
    pub fn new(
        store: Arc<dyn Store>,
        settings: Settings,
        connector: J::Connector,
        stall_timeout: StallTimeout,
        clock: Clock,
        random: fastrand::Rng,
    ) -> Self {
        let (store, random) = (Arc::new(Migrating(store)), Mutex::new(random));
        Self { store, settings, clock, connector, stall_timeout, random, paused: Mutex::default() }
    }

    pub async fn state(&self, id: Uuid) -> Result<Option<Run<J>>, StoreError> {
        Ok(self.stored(id).await?.map(|(state, _)| state))
    }

    pub async fn stored(&self, id: Uuid) -> Result<Option<(Run<J>, Version)>, StoreError> {
        document::load(&*self.store, &paths::state(id)).await
    }

    pub async fn ledger(&self, id: Uuid) -> Result<Ledger, StoreError> {
        Ledger::open(self.store.clone(), paths::ledger(id), self.clock, self.new_id()).await
    }

    pub fn random(&self) -> fastrand::Rng {
        self.random.lock().unwrap_or_else(PoisonError::into_inner).fork()
    }

    pub fn new_id(&self) -> Uuid {
        uuid::Builder::from_random_bytes(self.random().u128(..).to_be_bytes()).into_uuid()
    }
}

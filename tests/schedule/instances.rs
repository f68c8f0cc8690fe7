//! Two instances whose timers fire together, and whose processes crash and stall at random steps.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use reach_import::schedule::folders::{Folders, Listed, Moved};
use reach_import::schedule::{PickupError, Pickups, Scheduled};
use reach_import::store::{Store, StoreError, Version};
use tokio::sync::Notify;
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::desk::{Desk, MINUTE};
use crate::support::bad_queue::Host;
use crate::support::bad_store::Unreliable;

/// `SCHEDULE_SEEDS=N` runs more of them.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("SCHEDULE_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

pub struct Instances<'a> {
    pub desk: &'a Desk,
    pub templates: &'a [Scheduled],
    /// Whether a move is a copy and then a delete, as in a blob container.
    pub copies: bool,
    pub random: Mutex<fastrand::Rng>,
    /// Crashes in the middle of a pickup's work on the folders.
    pub crashes: AtomicU32,
}

/// One process's view of the folders.
struct Hazardous<'a> {
    instances: &'a Instances<'a>,
    store: &'a Unreliable,
}

impl Hazardous<'_> {
    async fn hazard(&self) -> Result<(), StoreError> {
        let roll = self.instances.random.lock().unwrap().f64();
        if roll < 0.015 {
            self.instances.crashes.fetch_add(1, Ordering::Relaxed);
            self.store.crashed.notify_one();
            std::future::pending::<()>().await;
        } else if roll < 0.025 {
            // Long enough for the other instance to see the same file all the way through.
            sleep(5 * MINUTE).await;
        }
        self.store.get("nothing").await.map(drop)
    }

    async fn risk<T>(&self, call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        self.hazard().await?;
        let result = call.await;
        self.hazard().await.and(result)
    }

    fn real(&self) -> &dyn Folders {
        &self.instances.desk.folders
    }
}

#[async_trait]
impl Folders for Hazardous<'_> {
    fn place(&self) -> String {
        self.real().place()
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError> {
        self.risk(self.real().list(folder)).await
    }

    async fn about(&self, path: &str) -> Result<Option<Listed>, StoreError> {
        self.risk(self.real().about(path)).await
    }

    async fn open(&self, path: &str) -> Result<Option<File>, StoreError> {
        self.risk(self.real().open(path)).await
    }

    async fn create(&self, path: &str, content: File, made_from: &str) -> Result<bool, StoreError> {
        self.risk(self.real().create(path, content, made_from)).await
    }

    async fn move_file(&self, from: &str, version: &Version, to: &str) -> Result<Moved, StoreError> {
        if !self.instances.copies {
            return self.risk(self.real().move_file(from, version, to)).await;
        }
        let content = self.open(from).await?;
        let is_current = self.about(from).await?.is_some_and(|file| file.version == *version);
        let Some(content) = content.filter(|_| is_current) else { return Ok(Moved::Changed) };
        match self.create(to, content, from).await? {
            true => self.remove(from, version).await.map(|()| Moved::Done),
            false => Ok(Moved::Occupied),
        }
    }

    async fn remove(&self, path: &str, version: &Version) -> Result<(), StoreError> {
        self.risk(self.real().remove(path, version)).await
    }
}

impl<'a> Instances<'a> {
    pub fn new(desk: &'a Desk, templates: &'a [Scheduled], seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed).into();
        Self { desk, templates, copies: seed % 2 == 1, random, crashes: AtomicU32::new(0) }
    }

    fn fork(&self) -> fastrand::Rng {
        self.random.lock().unwrap().fork()
    }

    pub async fn run_during<T>(&self, story: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            end = story => end,
            _ = async { tokio::join!(self.timer(), self.timer(), self.queues()) } => unreachable!(),
        }
    }

    async fn timer(&self) {
        let mut timer = interval(MINUTE);
        timer.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            timer.tick().await;
            join_all(self.templates.iter().map(|template| self.tend(template))).await;
            self.desk.world.runs().complete_owed_logs().await.unwrap();
        }
    }

    async fn tend(&self, template: &Scheduled) {
        let store = Arc::new(Unreliable {
            inner: self.desk.world.store.clone(),
            random: self.fork().into(),
            failure_rate: 0.005,
            crash_rate: 0.01,
            crashed: Arc::new(Notify::new()),
        });
        let mut runs = self.desk.world.runs();
        runs.store = store.clone();
        let pickups = Pickups { runs: &runs, folders: &Hazardous { instances: self, store: &store } };
        tokio::select! {
            biased;
            outcome = async { pickups.tick(template).await?; pickups.pass(template).await } => {
                assert!(matches!(outcome, Ok(_) | Err(PickupError::Store(_))), "{outcome:?}");
            }
            () = store.crashed.notified() => {}
        }
    }

    /// Runs whatever is submitted, on queues that lose and double messages.
    async fn queues(&self) {
        let (world, mut timer) = (&self.desk.world, interval(Duration::from_secs(20)));
        let (mut running, mut ids) = (FuturesUnordered::new(), BTreeSet::new());
        loop {
            tokio::select! {
                biased;
                Some(id) = running.next() => drop(ids.remove(&id)),
                _ = timer.tick() => {
                    let runs = world.runs();
                    for id in runs.unfinished().await.unwrap().into_iter().map(|ticket| ticket.id) {
                        if runs.state(id).await.unwrap().is_some() && ids.insert(id) {
                            let mut host = Host { world, random: self.fork(), window: runs.settings.safe_window };
                            running.push(async move { host.run(&[id]).await; id });
                        }
                    }
                }
            }
        }
    }

    /// How many imports were ever made.
    pub async fn imports(&self) -> usize {
        let paths = self.desk.world.store.list("runs").await.unwrap();
        paths.iter().filter(|path| path.ends_with("/state.json")).count()
    }
}

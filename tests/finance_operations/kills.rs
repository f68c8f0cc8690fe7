//! A process that dies just before, or just after, any one request or write to the store.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use reach_import::http::{Request, Response, Transport, TransportError};
use reach_import::run::{Invocation, Status};
use reach_import::sandbox::PackageFaults;
use reach_import::store::{Blob, Condition, Lease, Store, StoreError, Version};
use tokio::sync::Notify;

use crate::support::world::{World, assert_mentions, submission};
use crate::{GROUPS, minimal, picky};

struct Mortal {
    store: Arc<dyn Store>,
    transport: Arc<dyn Transport>,
    steps_left: AtomicI64,
    died: Notify,
    read_time: Duration,
}

impl Mortal {
    async fn step(&self) {
        if self.steps_left.fetch_sub(1, Ordering::SeqCst) == 0 {
            self.died.notify_one();
            std::future::pending().await
        }
    }

    async fn around<T>(&self, call: impl Future<Output = T>) -> T {
        self.step().await;
        let result = call.await;
        self.step().await;
        result
    }
}

#[async_trait]
impl Transport for Mortal {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        self.around(self.transport.send(request)).await
    }
}

#[async_trait]
impl Store for Mortal {
    async fn put(&self, path: &str, bytes: Bytes, condition: Condition) -> Result<Version, StoreError> {
        self.around(self.store.put(path, bytes, condition)).await
    }

    async fn put_file(&self, path: &str, file: File) -> Result<(), StoreError> {
        self.around(self.store.put_file(path, file)).await
    }

    async fn get(&self, path: &str) -> Result<Option<Blob>, StoreError> {
        tokio::time::sleep(self.read_time).await;
        self.store.get(path).await
    }

    async fn open(&self, path: &str) -> Result<Option<File>, StoreError> {
        self.store.open(path).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        self.store.list(folder).await
    }

    async fn delete(&self, path: &str) -> Result<(), StoreError> {
        self.store.delete(path).await
    }

    async fn lease(&self, name: &str) -> Result<Option<Box<dyn Lease>>, StoreError> {
        self.store.lease(name).await
    }
}

/// Kills an import at this step, and lets another process finish it. None if it ended sooner.
async fn kill_at(step: i64, world: &mut World, rows: &str) -> Option<crate::Ended> {
    let id = world.submit(submission(&minimal(), rows)).await.tracking_id;
    let (store, transport) = (world.store.clone(), world.transport.clone());
    let mortal =
        Arc::new(Mortal { store, transport, steps_left: step.into(), died: Notify::new(), read_time: Duration::ZERO });
    (world.store, world.transport) = (mortal.clone(), mortal.clone());
    let runs = world.runs();
    let life = async {
        while let Some(next) = runs.state(id).await.unwrap().unwrap().wake_up(world.clock.now()) {
            tokio::time::sleep(next.delay).await;
            runs.invoke(Invocation::new(id, next.step)).await.unwrap();
        }
    };
    tokio::select! {
        () = life => return None,
        () = mortal.died.notified() => {}
    }
    Some(world.finish(runs.state(id).await.unwrap().unwrap()).await)
}

#[tokio::test(start_paused = true)]
async fn a_kill_at_any_step_never_starts_a_second_execution_of_a_package() {
    for refuses_unknown_ids in [false, true] {
        let faults =
            PackageFaults { execution_seconds: 2, error_file_seconds: 2, refuses_unknown_ids, ..Default::default() };
        let (mut kills, mut stops) = (0, 0);
        loop {
            let mut world = picky().with_packages(faults.clone());
            let Some(mut ended) = kill_at(kills, &mut world, "ID,Name\nA,One\nB,BAD\nA,Again\n").await else { break };
            if ended.state.halt().is_some() {
                assert_mentions(&ended.message(), &["cannot be told whether", "not sent again"]);
                ended = world.retry(&ended).await;
                stops += 1;
            }
            let executions = world.sandbox.executions();
            assert!(executions.len() == 2 && executions[0].package != executions[1].package, "step {kills}");
            assert_eq!((ended.rows(), ended.records(GROUPS)), ((2, 1, 0), (1, 1, 0)), "step {kills}");
            assert_eq!((world.groups(), ended.errors()[0].0), (vec!["A=Again".into()], 3), "step {kills}");
            kills += 1;
        }
        println!("{kills} kills, of which {stops} stopped the run");
        // Only between saving an id and sending its call: two steps for each package.
        assert!(kills > 100 && stops == 4, "{kills} kills, {stops} stops");
    }
}

#[tokio::test(start_paused = true)]
async fn a_kill_is_not_taken_for_the_retry_that_a_failed_job_needs() {
    for step in 0.. {
        let mut world = World::new().with_packages(PackageFaults { failed_executions: 1, ..Default::default() });
        let Some(ended) = kill_at(step, &mut world, "ID,Name\nA,One\n").await else { return assert!(step > 30) };
        assert!(ended.state.status() == Status::Failed && world.sandbox.executions().len() <= 1, "step {step}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_file_that_takes_several_windows_to_read_is_packaged_a_stretch_at_a_time() {
    let mut world = World::new().set("SafeWindowSeconds", 30).set("BatchSize", 1);
    let (store, transport, read_time) = (world.store.clone(), world.transport.clone(), Duration::from_millis(200));
    world.store = Arc::new(Mortal { store, transport, steps_left: (-1).into(), died: Notify::new(), read_time });
    let rows = (0..500).fold("ID,Name\n".to_owned(), |file, number| file + &format!("G{number},x\n"));
    let ended = world.import(&minimal(), rows).await.succeeded();
    assert!(ended.invocations.iter().all(|(_, took)| *took < Duration::from_secs(24)), "none had to be cut off");
    assert_eq!(ended.records(GROUPS), (500, 0, 0));
    assert!((2..30).contains(&world.sandbox.executions().len()));
}

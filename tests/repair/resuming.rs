//! Work that outlasts a window goes on in a new process, and costs the same after any number of imports.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use reach_import::sandbox::Privilege;
use reach_import::store::{Blob, Condition, Lease, MemoryStore, Store, StoreError, Version};

use crate::retry::stopped;
use crate::support::world::World;
use crate::{PEOPLE, people};

/// A store whose every call takes a while, and which counts the calls and the bytes that it gives out.
#[derive(Default)]
struct Metered {
    inner: MemoryStore,
    delay: Duration,
    calls: AtomicUsize,
    bytes: AtomicUsize,
}

impl Metered {
    async fn call(&self) -> &MemoryStore {
        self.calls.fetch_add(1, Ordering::Relaxed);
        tokio::time::sleep(self.delay).await;
        &self.inner
    }

    fn take_counts(&self) -> (usize, usize) {
        (self.calls.swap(0, Ordering::Relaxed), self.bytes.swap(0, Ordering::Relaxed))
    }
}

#[async_trait]
impl Store for Metered {
    async fn get(&self, path: &str) -> Result<Option<Blob>, StoreError> {
        let blob = self.call().await.get(path).await?;
        self.bytes.fetch_add(blob.as_ref().map_or(0, |blob| blob.bytes.len()), Ordering::Relaxed);
        Ok(blob)
    }

    async fn put(&self, path: &str, bytes: Bytes, condition: Condition) -> Result<Version, StoreError> {
        self.call().await.put(path, bytes, condition).await
    }

    async fn open(&self, path: &str) -> Result<Option<File>, StoreError> {
        self.call().await.open(path).await
    }

    async fn put_file(&self, path: &str, file: File) -> Result<(), StoreError> {
        self.call().await.put_file(path, file).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        let paths = self.call().await.list(folder).await?;
        self.bytes.fetch_add(paths.iter().map(String::len).sum(), Ordering::Relaxed);
        Ok(paths)
    }

    async fn delete(&self, path: &str) -> Result<(), StoreError> {
        self.call().await.delete(path).await
    }

    async fn lease(&self, name: &str) -> Result<Option<Box<dyn Lease>>, StoreError> {
        self.call().await.lease(name).await
    }
}

fn slow_world(batch_size: u32) -> World {
    let mut world = World::new().set("SafeWindowSeconds", 8).set("BatchSize", batch_size);
    world.store = Arc::new(Metered { delay: Duration::from_millis(60), ..Metered::default() });
    world
}

async fn has_draft(world: &World, name: &str) -> bool {
    world.store.list("runs").await.unwrap().iter().any(|path| path.contains(&format!("/drafts/{name}")))
}

#[tokio::test(start_paused = true)]
async fn parsing_and_the_error_file_go_on_from_storage_and_give_the_same_file() {
    // Only the first row shows that the day comes first, and a quoted cell runs over two lines.
    let template = format!("{PEOPLE}birthdate = \"{{Born}}\"\n[source]\nencoding = \"windows-1252\"\n");
    let rows = (0..4_000)
        .map(|n| format!("{},\"A\r\nB\",Oak{n},{}/02/2001\r\n", ["", "S1"][n / 3_999], if n == 0 { 13 } else { 3 }));
    let file = [b"ID,First,Last,Born\r\n,\xe9,,\r\n", rows.collect::<String>().as_bytes()].concat();
    let (slow, quick) = (slow_world(2), World::new());
    let (in_pieces, at_once) = (slow.import(&template, &file).await, quick.import(&template, &file).await);
    for draft in ["parsing", "error-file"] {
        assert!(has_draft(&slow, draft).await, "{draft}: {}", in_pieces.message());
    }
    let without_id = |ended: &crate::Ended| {
        String::from_utf8(ended.error_file.clone()).unwrap().replace(&ended.state.tracking_id.to_string(), "")
    };
    assert_eq!((in_pieces.rows(), &slow.contact("S1")["birthdate"]), ((1, 4_000, 0), &"2001-02-03".into()));
    assert!(without_id(&in_pieces) == without_id(&at_once));
}

#[tokio::test(start_paused = true)]
async fn a_retrys_preparation_and_an_undos_plan_go_on_from_storage() {
    let world = slow_world(1).set("RowBatchSize", 2);
    let rows: String = (0..1_300).map(|n| format!("S{n},#N/A,Oak\n")).collect();
    let import = world.import(PEOPLE, format!("ID,First,Last\n{rows}")).await;
    let world = world.set("RowBatchSize", 100);
    let retried = world.retry(&import, Some(&PEOPLE.replace("{First}", "Ada"))).await.succeeded();
    assert_eq!((retried.records("contact"), world.undo(&retried).await.fates("contact")[1]), ((1_300, 0, 0), 1_300));
    for draft in ["failures", "survey", "plan"] {
        assert!(has_draft(&world, draft).await, "{draft}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_import_a_retry_and_an_undo_cost_the_same_after_many_imports() {
    let mut costs = Vec::new();
    for nights in [40, 160] {
        let (mut world, store) = (World::new(), Arc::new(Metered::default()));
        world.store = store.clone();
        let first = world.import(PEOPLE, people(0..3, "Last")).await;
        let second = stopped(&world, PEOPLE, &people(0..3, "Other"), (Privilege::Write, "contact")).await;
        for _ in 0..nights {
            world.import(PEOPLE, people(0..3, "Last")).await;
        }
        store.take_counts();
        world.import(PEOPLE, people(0..3, "Last")).await;
        world.finish(world.runs().retry(second.state.tracking_id, None).await.unwrap()).await;
        assert_eq!(world.undo(&first).await.fates("contact")[3], 3);
        costs.push(store.take_counts());
    }
    assert!(costs[1].0 == costs[0].0 && costs[1].1 < costs[0].1 * 21 / 20, "{costs:?}");
}

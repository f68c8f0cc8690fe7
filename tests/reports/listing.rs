//! Finding imports.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use reach_import::jobs::paths;
use reach_import::report::{Listing, Search};
use reach_import::sandbox::Faults;
use reach_import::store::{Blob, Condition, Lease, Store, StoreError, Version};
use serde_json::{Value, json};

use crate::support::world::{World, submission};
use crate::{PEOPLE, people};

async fn list(world: &World, search: Value) -> Listing {
    let (filter, limit) = serde_json::from_value::<Search>(search).unwrap().filter(world.clock.now()).unwrap();
    world.runs().find(&filter, limit).await.unwrap().into()
}

async fn files(world: &World, search: Value) -> String {
    list(world, search).await.imports.iter().map(|run| &run.file_name[..1]).collect()
}

#[tokio::test(start_paused = true)]
async fn filters_find_ended_resumed_and_queued_imports() {
    let (world, other) = (World::new(), PEOPLE.replace("People", "A/B_c"));
    let submit = async |name: &str, template: &str, rows: &str| {
        tokio::time::sleep(Duration::from_secs(24 * 3600)).await;
        world.submit(reach_import::jobs::Submission { file_name: name.into(), ..submission(template, rows) }).await
    };
    world.finish(submit("a.csv", PEOPLE, &people(1)).await).await;
    world.finish(submit("b.csv", &other, "ID,Last\n,Keyless\n").await).await;
    let denied = serde_json::from_value(json!([{"privilege": "create"}])).unwrap();
    world.sandbox.set_faults(Faults { denied, ..Faults::default() });
    let stopped = world.finish(submit("c Fall.csv", PEOPLE, &people(2)).await).await.state.tracking_id;
    submit("d.csv", &other, &people(3)).await;
    for (search, expected) in [
        (json!({"status": ""}), "dcba"),
        (json!({"template": "a/b_C"}), "db"),
        (json!({"status": "failed"}), "cb"),
        (json!({"status": "Queued"}), "d"),
        (json!({"file": "FALL"}), "c"),
        (json!({"since": "25h"}), "dc"),
        (json!({"since": "2027-01-17", "before": "2027-01-18T20:00-06:00"}), "cb"),
        (json!({"limit": "3"}), "dcb"),
    ] {
        assert_eq!(files(&world, search.clone()).await, expected, "{search}");
    }
    world.sandbox.set_faults(Faults::default());
    world.runs().resume(stopped).await.unwrap();
    assert_eq!(files(&world, json!({"status": "Running"})).await, "c");
    world.finish(world.runs().state(stopped).await.unwrap().unwrap()).await.succeeded();
    assert_eq!(files(&world, json!({"status": "Failed"})).await, "b");
    assert_eq!(files(&world, json!({"status": "Succeeded"})).await, "ca");

    world.store.put(&paths::state(stopped), "{".into(), Condition::Always).await.unwrap();
    let listing = list(&world, json!({})).await;
    assert_eq!((listing.imports.len(), listing.warnings.len()), (3, 1));
    world.store.delete(&paths::state(stopped)).await.unwrap();
    assert!(list(&world, json!({})).await.warnings.is_empty());
}

/// Counts the blobs that are read, and the names that are listed.
struct Counting(Arc<dyn Store>, [AtomicUsize; 2]);

#[async_trait]
impl Store for Counting {
    async fn get(&self, path: &str) -> Result<Option<Blob>, StoreError> {
        self.1[0].fetch_add(1, Relaxed);
        self.0.get(path).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        self.0.list(folder).await.inspect(|names| _ = self.1[1].fetch_add(names.len(), Relaxed))
    }

    async fn put(&self, _: &str, _: Bytes, _: Condition) -> Result<Version, StoreError> {
        unreachable!("a search writes nothing")
    }

    async fn open(&self, _: &str) -> Result<Option<File>, StoreError> {
        unreachable!("a search opens no file")
    }

    async fn put_file(&self, _: &str, _: File) -> Result<(), StoreError> {
        unreachable!("a search writes nothing")
    }

    async fn delete(&self, _: &str) -> Result<(), StoreError> {
        unreachable!("a search deletes nothing")
    }

    async fn lease(&self, _: &str) -> Result<Option<Box<dyn Lease>>, StoreError> {
        unreachable!("a search holds up no run")
    }
}

#[tokio::test(start_paused = true)]
async fn a_search_reads_only_the_states_that_it_shows() {
    let mut world = World::new();
    world.import(&PEOPLE.replace("People", "Rare"), "ID,Last\n,Keyless\n").await;
    for _ in 0..200 {
        tokio::time::sleep(Duration::from_secs(1)).await;
        world.import(PEOPLE, people(1)).await;
    }
    let counting = Arc::new(Counting(world.store.clone(), Default::default()));
    world.store = counting.clone();
    for (search, shown, most_reads) in
        [(json!({}), 20, 40), (json!({"status": "Failed"}), 1, 2), (json!({"template": "rare"}), 1, 2)]
    {
        let listing = list(&world, search).await;
        let [reads, names] = [0, 1].map(|at| counting.1[at].swap(0, Relaxed));
        assert_eq!((listing.imports.len(), listing.has_more, names), (shown, shown == 20, 2 * 201));
        assert!(reads <= most_reads, "{reads}");
    }
}

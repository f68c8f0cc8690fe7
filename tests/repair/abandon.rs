//! A run that the handler has to end without its last step.

use std::time::Duration;

use reach_import::jobs::paths;
use reach_import::run::{Filter, Halt, Invocation, Status, Step};
use reach_import::sandbox::{FaultKind, Faults, Requests};
use reach_import::store::Condition;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::support::world::{World, submission};
use crate::{PEOPLE, costed, people};

#[tokio::test(start_paused = true)]
async fn an_abandoned_import_is_listed_as_failed() {
    let world = World::new();
    let (runs, id) = (world.runs(), world.submit(submission(PEOPLE, people(0..2, "Last"))).await.tracking_id);
    runs.invoke(Invocation::new(id, Step::ParseFile)).await.unwrap();
    runs.abandon(id, Halt::Failed("It broke.".into())).await.unwrap();
    let found = runs.find(&Filter { status: Some(Status::Failed), ..Filter::default() }, 10).await.unwrap();
    assert_eq!(found.states.iter().map(|state| state.tracking_id).collect::<Vec<_>>(), [id]);
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_imports_late_write_does_not_replace_the_next_imports() {
    assert_eq!(after_a_late_write(None).await, "Tuesday0");
    assert_eq!(after_a_late_write(Some(paths::HOLDS)).await, "Tuesday0");
}

/// The name that is stored in the end, if a file is `damaged` between the two imports.
async fn after_a_late_write(damaged: Option<&str>) -> Value {
    let world = costed();
    world.import(PEOPLE, people(0..1, "Sunday")).await.succeeded();
    let (runs, id) = (world.runs(), world.submit(submission(PEOPLE, people(0..1, "Monday"))).await.tracking_id);
    runs.invoke(Invocation::new(id, Step::ParseFile)).await.unwrap();
    let late = Faults::scripted([(FaultKind::LateCommit, Requests::Write, 1)]);
    world.sandbox.set_faults(Faults { late_commit_seconds: 30.0, ..late });
    let crashed = timeout(Duration::from_secs(2), runs.invoke(Invocation::new(id, Step::ImportRowDatas))).await;
    assert!(crashed.is_err());
    runs.abandon(id, Halt::Failed("It broke.".into())).await.unwrap();
    if let Some(path) = damaged {
        world.store.put(path, "{".into(), Condition::Always).await.unwrap();
    }
    world.import(PEOPLE, people(0..1, "Tuesday")).await.succeeded();
    sleep(Duration::from_secs(600)).await;
    world.contact("S0")["lastname"].clone()
}

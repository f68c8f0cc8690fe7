//! Stored files that a disk or a person has damaged.

use std::time::Duration;

use reach_import::jobs::paths;
use reach_import::run::{Invocation, Status, Step};
use reach_import::store::Condition;
use tokio::time::sleep;

use crate::support::world::{World, assert_mentions, submission};
use crate::{PEOPLE, people};

async fn cut(world: &World, path: &str, kept: impl Fn(&[u8]) -> usize) {
    let bytes = world.store.get(path).await.unwrap().unwrap().bytes;
    world.store.put(path, bytes.slice(..kept(&bytes)), Condition::Always).await.unwrap();
}

fn half(bytes: &[u8]) -> usize {
    bytes.len() / 2
}

#[tokio::test(start_paused = true)]
async fn a_ledger_segment_cut_at_a_line_end_does_not_pass_as_whole() {
    let world = World::new();
    let import = world.import(PEOPLE, people(0..3, "Last")).await.succeeded();
    let id = import.state.tracking_id;
    let last_line_end = |bytes: &[u8]| bytes.iter().rposition(|byte| *byte == b'\n').unwrap();
    cut(&world, &format!("{}/00000000.jsonl", paths::ledger(id)), last_line_end).await;
    assert_mentions(
        &world.undo(&import).await.message(),
        &["cannot be undone", "00000000.jsonl is missing or damaged"],
    );
    assert!(world.runs().results(id, None).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn no_damaged_file_of_an_ended_import_stops_or_changes_the_next() {
    let template = PEOPLE.replace("[[record]]", "delta = true\n[[record]]");
    for damaged in 0.. {
        let world = World::new();
        world.import(&template, people(0..3, "Monday")).await.succeeded();
        let mut files = Vec::new();
        for folder in ["runs", "index", "baselines", "history"] {
            files.extend(world.store.list(folder).await.unwrap());
        }
        let Some(path) = files.get(damaged) else { return assert!(damaged > 10) };
        cut(&world, path, half).await;
        let next = world.import_later(&template, people(1..4, "Tuesday")).await;
        assert_eq!((next.rows(), next.records("contact")), ((3, 0, 0), (1, 2, 0)), "{path}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_damaged_line_of_imports_is_rebuilt_in_its_order() {
    let world = World::new();
    let monday = world.submit(submission(PEOPLE, people(0..1, "Monday"))).await;
    sleep(Duration::from_secs(1)).await;
    let tuesday = world.submit(submission(PEOPLE, people(0..1, "Tuesday"))).await;
    let (destination, tuesdays_id) = (tuesday.destination.clone(), tuesday.tracking_id);
    for path in [paths::UNFINISHED, &format!("{}/sequence.json", paths::history(&destination))] {
        cut(&world, path, half).await;
    }
    let late = async {
        sleep(Duration::from_secs(30)).await;
        world.finish(monday).await
    };
    tokio::join!(world.finish(tuesday), late);
    assert_eq!(world.contact("S0")["lastname"], "Tuesday0");
    assert_eq!(world.runs().latest(&destination, "People").await.unwrap().unwrap().tracking_id, tuesdays_id);
}

#[tokio::test(start_paused = true)]
async fn an_import_goes_on_without_its_checkpoint_and_schema() {
    let world = World::new().set("RowBatchSize", 2);
    let state = world.submit(submission(PEOPLE, people(0..5, "Last"))).await;
    let id = state.tracking_id;
    for step in [Step::ParseFile, Step::ImportRowDatas] {
        world.runs().invoke(Invocation::new(id, step)).await.unwrap();
    }
    for path in [format!("{}/checkpoint.json", paths::ledger(id)), paths::schema(id)] {
        cut(&world, &path, half).await;
    }
    let ended = world.finish(state).await;
    assert_eq!((ended.state.status(), ended.records("contact")), (Status::Succeeded, (5, 0, 0)));
    assert_eq!(world.sandbox.stats().write_operations, 5);
}

#[tokio::test(start_paused = true)]
async fn an_index_in_a_newer_format_is_not_replaced() {
    let (world, newer) = (World::new(), r#"{"format":99,"content":{}}"#);
    world.store.put(paths::UNFINISHED, newer.into(), Condition::Always).await.unwrap();
    assert_mentions(&world.runs().unfinished().await.unwrap_err().to_string(), &["format 99", "upgrade"]);
    assert_eq!(world.store.get(paths::UNFINISHED).await.unwrap().unwrap().bytes, newer);
}

//! An undo under lost replies, kills and short windows.

use std::time::Duration;

use reach_import::run::{Invocation, Step};
use reach_import::sandbox::{FaultKind, Faults, Options, Requests, Unverified};
use serde_json::json;

use crate::support::bad_queue::Host;
use crate::support::world::{World, submission};
use crate::undo_relations::HEADS;
use crate::{PEOPLE, SCORES, assert_same, costed, people, snapshot};

const SETTLED: Duration = Duration::from_secs(300);

#[tokio::test(start_paused = true)]
async fn lost_replies_kills_and_a_bad_queue_change_neither_the_records_nor_the_counts() {
    let (template, mut struck) = (format!("{PEOPLE}{HEADS}{SCORES}"), 0);
    let seeds = std::env::var("UNDO_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let window = [420, 10][seed as usize % 2];
        let options = Options { time_scale: Some(1.0), unverified: Unverified::random(seed), ..Options::default() };
        let world = World::with(options).set("SafeWindowSeconds", window).set("RowBatchSize", 40);
        world.import(&template, people(0..40, "Right")).await.succeeded();
        let before = snapshot(&world.sandbox);
        let mut faults =
            Faults { seed, rates: FaultKind::TRANSIENT.map(|kind| (kind, 0.006)).into(), ..Faults::default() };
        faults.rates.insert(FaultKind::LostReply, 0.1);
        // To the sandbox a renewed token is another user, whose writes would rightly count as edits.
        faults.rates.remove(&FaultKind::TokenRefusedOnce);
        let mut host =
            Host { world: &world, random: fastrand::Rng::with_seed(seed), window: Duration::from_secs(window) };
        world.sandbox.set_faults(faults);
        let import = world.submit(submission(&template, people(0..70, "Wrong"))).await.tracking_id;
        host.run(&[import]).await;
        world.sandbox.reset_stats();
        let undo = world.runs().undo(import, true).await.unwrap();
        host.run(&[undo.tracking_id]).await;
        tokio::time::sleep(SETTLED).await;
        let undo = world.finish(undo).await;
        let fates = ["contact", "account", "mshied_testscore"].map(|table| undo.fates(table));
        assert_eq!(
            fates,
            [[40, 30, 0, 0, 0, 0], [0, 30, 0, 0, 0, 0], [0, 30, 0, 0, 0, 0]],
            "seed {seed}: {:?}",
            undo.left()
        );
        assert_same(&snapshot(&world.sandbox), &before);
        struck += world.sandbox.stats().faults.values().sum::<u64>();
    }
    println!("{struck} faults struck {seeds} undos");
    assert!(struck > seeds);
}

#[tokio::test(start_paused = true)]
async fn an_undo_fits_a_short_window_with_one_request_in_flight() {
    let world = costed().set("SafeWindowSeconds", 4).set("EnableParallelProcessing", "False");
    world.import(PEOPLE, people(0..200, "Right")).await.succeeded();
    let import = world.import(PEOPLE, people(0..400, "Wrong")).await.succeeded();
    for run in [world.preview(&import).await, world.undo(&import).await] {
        assert_eq!(run.fates("contact"), [200, 200, 0, 0, 0, 0]);
        assert!(run.invocations.iter().all(|(_, took)| took.as_secs() < 4));
    }
}

/// An import that is killed with a write on its way, and then canceled.
async fn abandoned(world: &World, file: String, fault: FaultKind) -> crate::support::world::Ended {
    world.sandbox.set_faults(Faults::scripted([(fault, Requests::Write, 1)]));
    let (runs, id) = (world.runs(), world.submit(submission(PEOPLE, file)).await.tracking_id);
    runs.invoke(Invocation::new(id, Step::ParseFile)).await.unwrap();
    let killed = tokio::time::timeout(Duration::from_secs(3), runs.invoke(Invocation::new(id, Step::ImportRowDatas)));
    assert!(killed.await.is_err());
    world.finish(world.cancel(id).await).await
}

#[tokio::test(start_paused = true)]
async fn a_write_that_lands_after_its_import_has_ended_is_undone_too() {
    for (file, fates) in [(people(0..2, "Wrong"), [2, 0, 0, 0, 0, 0]), (people(2..4, "New"), [0, 2, 0, 0, 0, 0])] {
        let world = costed();
        world.import(PEOPLE, people(0..2, "Right")).await.succeeded();
        let before = snapshot(&world.sandbox);
        let import = abandoned(&world, file, FaultKind::LateCommit).await;
        crate::support::world::assert_mentions(&import.warnings(), &["No answer came for 2 records"]);
        assert_eq!(world.undo(&import).await.fates("contact"), fates);
        tokio::time::sleep(SETTLED).await;
        assert_same(&snapshot(&world.sandbox), &before);
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_imports_work_is_not_taken_for_a_write_that_never_landed() {
    for file in [people(0..2, "New"), people(2..4, "New")] {
        let world = costed();
        world.import(PEOPLE, people(0..2, "Old")).await.succeeded();
        let import = abandoned(&world, file.clone(), FaultKind::Hang).await;
        world.import_later(PEOPLE, file).await.succeeded();
        let expected = snapshot(&world.sandbox);
        assert_eq!(world.undo(&import).await.fates("contact"), [0, 0, 0, 2, 0, 0]);
        assert_same(&snapshot(&world.sandbox), &expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_restore_that_lands_late_cannot_overwrite_the_next_import() {
    let world = costed();
    world.import(PEOPLE, people(0..1, "Sunday")).await.succeeded();
    let import = world.import(PEOPLE, people(0..1, "Monday")).await.succeeded();
    world.sandbox.set_faults(Faults::scripted([(FaultKind::GatewayTimeoutBeforeLateCommit, Requests::Write, 1)]));
    assert_eq!(world.undo(&import).await.fates("contact")[0], 1);
    world.import(PEOPLE, people(0..1, "Tuesday")).await.succeeded();
    tokio::time::sleep(SETTLED).await;
    assert_eq!(world.contact("S0")["lastname"], json!("Tuesday0"));
}

#[tokio::test(start_paused = true)]
async fn a_create_whose_reply_was_lost_is_still_the_imports_after_a_corrected_retry() {
    let world = costed();
    let import = abandoned(&world, people(0..2, "Last"), FaultKind::LateCommit).await;
    tokio::time::sleep(SETTLED).await;
    let done = world.retry(&import, Some(&PEOPLE.replace("{Last}", "{Score}"))).await.succeeded();
    assert_eq!((done.records("contact"), &world.contact("S0")["lastname"]), ((2, 0, 0), &json!("Score0")));
    assert_eq!((world.undo(&done).await.fates("contact"), world.count("contact")), ([0, 2, 0, 0, 0, 0], 0));
}

#[tokio::test(start_paused = true)]
async fn a_record_that_another_import_made_is_not_taken_for_a_create_that_never_landed() {
    let world = costed();
    let import = abandoned(&world, people(0..1, "Last"), FaultKind::Hang).await;
    let others = PEOPLE.replace("People", "Others").replace("firstname =", "# firstname =");
    world.import_later(&others, people(0..1, "Last")).await.succeeded();
    let retried = world.retry(&import, None).await;
    assert_eq!((retried.records("contact"), &world.contact("S0")["firstname"]), ((0, 1, 0), &json!("First0")));
}

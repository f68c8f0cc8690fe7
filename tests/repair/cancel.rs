//! Canceling from another process.

use std::time::Duration;

use reach_import::jobs::RunState;
use reach_import::run::Status;
use reach_import::sandbox::{FaultKind, Faults, Requests};
use tokio::time::{Instant, sleep};

use crate::support::world::{Ended, World, assert_mentions, submission};
use crate::{PEOPLE, SCORES, cells, costed, people};

/// Lets one process run it, and another cancel it after a while. Gives how long the canceling took.
async fn cancel_after(world: &World, state: RunState, seconds: u64) -> (Ended, Duration) {
    let (id, worker) = (state.tracking_id, world.runs());
    let work = async {
        while let Some(next) = worker.state(id).await.unwrap().unwrap().wake_up(world.clock.now()) {
            sleep(next.delay + Duration::from_millis(100)).await;
            worker.invoke(reach_import::run::Invocation::new(id, next.step)).await.unwrap();
        }
    };
    let cancel = async {
        sleep(Duration::from_secs(seconds)).await;
        let started = Instant::now();
        (world.cancel(id).await, started.elapsed())
    };
    let ((), (state, took)) = tokio::join!(work, cancel);
    assert_eq!(state.status(), Status::Canceled);
    (world.finish(state).await, took)
}

#[tokio::test(start_paused = true)]
async fn a_running_import_stops_with_exact_counts_and_its_errors_and_can_be_retried() {
    let (world, template) = (costed().set("MaxDegreeOfParallelism", 2), format!("{PEOPLE}{SCORES}"));
    let file = people(0..2_000, "Last").replace("S3,", ",");
    let (canceled, took) = cancel_after(&world, world.submit(submission(&template, file)).await, 20).await;
    println!("canceled in {took:?} of simulated time");
    assert!(took < Duration::from_secs(16), "{took:?}");
    let (contacts, scores) = (world.count("contact"), world.count("mshied_testscore"));
    assert_mentions(&canceled.errors()[0].1, &["blank"]);
    assert_eq!(canceled.errors().len(), 2_000 - scores);
    assert!(scores < contacts && contacts < 1_999, "no row was half-written: {contacts}, {scores}");
    assert_eq!((canceled.rows().0 as usize, canceled.state.closing_notes.len()), (scores, 0));
    assert_eq!(
        [canceled.records("contact").0, canceled.records("mshied_testscore").0],
        [contacts as u64, scores as u64]
    );
    let results = world.results(&canceled, None).await;
    assert_eq!(cells(&results, "Effect 1").iter().filter(|effect| **effect == "Created").count(), contacts);
    assert_eq!(cells(&results, "Outcome").iter().filter(|outcome| **outcome == "Unfinished").count(), 1_999 - scores);

    let done = world.retry(&canceled, None).await;
    assert_eq!(
        (done.rows(), done.records("contact"), world.count("mshied_testscore")),
        ((1_999, 1, 0), (1_999, 0, 0), 1_999)
    );
}

#[tokio::test(start_paused = true)]
async fn an_import_that_waits_or_hangs_is_canceled_and_does_not_hold_up_the_next() {
    for (fault, most_seconds) in [(FaultKind::ExecutionLimit, 3), (FaultKind::Hang, 23)] {
        for retry_after_seconds in [200, 2_000] {
            let world = costed();
            world.sandbox.set_faults(Faults { retry_after_seconds, ..Faults::scripted([(fault, Requests::Write, 1)]) });
            let first = world.submit(submission(PEOPLE, people(0..2, "First"))).await;
            let next = world.submit(submission(PEOPLE, people(0..2, "Next"))).await;
            let ((first, took), next) = tokio::join!(cancel_after(&world, first, 10), world.finish(next));
            assert!(took.as_secs() < most_seconds, "{fault:?}: {took:?}");
            assert_eq!(first.warnings().contains("No answer came"), fault == FaultKind::Hang);
            assert_eq!(next.records("contact"), (2, 0, 0));
            assert!(next.state.ended_at().unwrap().duration_since(next.state.submitted_at).as_secs() < 45);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_queued_import_is_canceled_unwritten_and_an_ended_one_stays_as_it_is() {
    let world = World::new();
    let queued = world.submit(submission(PEOPLE, people(0..2, "Last"))).await;
    let canceled = world.finish(world.cancel(queued.tracking_id).await).await;
    assert_eq!(
        (&*canceled.message(), world.sandbox.stats().requests),
        ("It was canceled on request. Nothing was written.", 0)
    );
    world.retry(&canceled, None).await.succeeded();
    assert_eq!(world.cancel(queued.tracking_id).await.status(), Status::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_canceled_undo_goes_on_when_it_is_asked_for_again() {
    let world = costed().set("EnableParallelProcessing", "False");
    let import = world.import(PEOPLE, people(0..600, "Last")).await.succeeded();
    let (canceled, _) = cancel_after(&world, world.runs().undo(import.state.tracking_id, true).await.unwrap(), 5).await;
    assert!(world.count("contact") > 0);
    assert_eq!(canceled.rows().0 as usize, 600 - world.count("contact"));
    assert_eq!(world.undo(&import).await.fates("contact"), [0, 600, 0, 0, 0, 0]);
}

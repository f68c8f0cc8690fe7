//! From an execution's error files back to rows.

use std::time::Duration;

use reach_import::run::Status;
use reach_import::sandbox::PackageFaults;

use crate::support::world::{World, assert_mentions};
use crate::{GROUPS, STUDENT_ROWS, STUDENTS, minimal, picky};

const ROWS: &str = "ID,Name\nA,One\nB,BAD\nC,Three\nD,Also BAD\n";

#[tokio::test(start_paused = true)]
async fn a_late_error_file_loses_no_failure() {
    let world = picky().with_packages(PackageFaults { error_file_seconds: 25 * 60, ..Default::default() });
    let started = tokio::time::Instant::now();
    let ended = world.import(&minimal(), ROWS).await;
    assert!(started.elapsed() >= Duration::from_secs(25 * 60));
    assert!(ended.invocations.iter().all(|(_, took)| took.is_zero()), "no invocation waits");
    assert_eq!((ended.state.status(), ended.rows()), (Status::PartiallySucceeded, (2, 2, 0)));
    let refusal = "Group was refused: DESCRIPTION: Results. The text \"BAD\" is not allowed. Validations failed.";
    assert_eq!(ended.errors(), [(3, refusal.into()), (5, refusal.into())]);
    assert_eq!(world.stored_file("error-keys.txt").await, "B\r\nD\r\n");

    let mended = String::from_utf8(ended.error_file).unwrap().replace("BAD", "good");
    assert_eq!(world.import(&minimal(), mended).await.succeeded().records(GROUPS), (2, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn an_error_file_that_never_comes_stops_the_run_and_a_retry_does_without() {
    let world = picky().with_packages(PackageFaults { error_file_seconds: u32::MAX, ..Default::default() });
    let stopped = world.import(&minimal(), ROWS).await;
    assert_eq!((stopped.state.status(), stopped.rows()), (Status::Failed, (0, 0, 0)));
    assert_mentions(&stopped.message(), &["30 minutes", "retry"]);
    assert_eq!(world.retry(&stopped).await.rows(), (2, 2, 0));
    assert_eq!(world.sandbox.executions().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn rows_that_cannot_be_accounted_for_are_never_reported_as_imported() {
    let world = picky().with_packages(PackageFaults { opaque_errors: true, ..Default::default() });
    let ended = world.import(&minimal(), ROWS).await;
    assert_eq!((ended.rows(), ended.records(GROUPS)), ((0, 4, 0), (2, 0, 0)));
    assert_mentions(&ended.errors()[0].1, &["may or may not have been imported", &world.sandbox.executions()[0].id]);
    assert_mentions(&world.import(&minimal(), "ID,Name\nB,BAD\n").await.error(), &["Group was not imported"]);
}

#[tokio::test(start_paused = true)]
async fn a_staging_failure_reaches_its_row() {
    let world = World::new();
    let submitted = world
        .submit(crate::support::world::submission(&minimal(), format!("ID,Name\nA,{}\nB,x\n", "n".repeat(70))))
        .await;
    // As if the field had been shortened since the run learnt its length.
    let first = world.import(&minimal().replace("Groups", "Other"), "ID,Name\nC,x\n").await;
    let schema = world.store.get(&reach_import::jobs::paths::schema(first.state.tracking_id)).await.unwrap().unwrap();
    let stale = String::from_utf8_lossy(&schema.bytes).replace("\"max_length\":60", "\"max_length\":99");
    let path = reach_import::jobs::paths::schema(submitted.tracking_id);
    world.store.put(&path, stale.into(), reach_import::store::Condition::Always).await.unwrap();

    let ended = world.finish(submitted).await;
    assert_eq!((ended.rows(), ended.errors()[0].0), ((1, 1, 0), 2));
    assert_mentions(&ended.error(), &["DESCRIPTION", "truncated"]);
    assert!(world.stored_file("staging-errors").await.starts_with(b"<Document><CUSTCUSTOMERGROUPENTITY>"));
}

#[tokio::test(start_paused = true)]
async fn one_key_in_two_entities_fails_only_the_one_that_was_refused() {
    let rows = "X,BAD,,G,Fine,1,N\nY,Fine,,X,Fine,1,N\nZ,Fine,,H,BAD,1,N\n";
    let ended = picky().import(STUDENTS, format!("{}\n{rows}", STUDENT_ROWS.lines().next().unwrap())).await;
    let errors = ended.errors();
    assert_eq!((ended.rows(), errors[0].0, errors[1].0), ((1, 2, 0), 2, 4));
    assert_mentions(&errors[0].1, &["Customer was refused", "Written: Group."]);
    assert_mentions(&errors[1].1, &["Group was refused", "not found in the related table"]);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_fails_whole_blames_no_row_and_a_retry_replays_the_kept_package() {
    let world = World::new().with_packages(PackageFaults { failed_executions: 1, ..Default::default() });
    let stopped = world.import(&minimal(), ROWS).await;
    assert_eq!((stopped.state.status(), stopped.rows()), (Status::Failed, (0, 0, 0)));
    assert_mentions(&stopped.message(), &["The batch task was interrupted"]);
    tokio::time::sleep(Duration::from_secs(8 * 24 * 3600)).await;
    assert_eq!(world.retry(&stopped).await.succeeded().rows(), (4, 0, 0));
    let executions = world.sandbox.executions();
    assert!(executions[0].package == executions[1].package && executions[0].id != executions[1].id);
}

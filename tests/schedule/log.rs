//! The integration log record.

use std::time::Duration;

use reach_import::jobs::{Kind, Submission};
use reach_import::run::{Invocation, Step};
use reach_import::sandbox::Faults;
use serde_json::json;

use crate::desk::{LOG, with_log};
use crate::support::files::{PEOPLE, people};
use crate::support::site::people_with_a_mistake;
use crate::support::world::{World, assert_mentions, submission};

#[tokio::test(start_paused = true)]
async fn one_record_is_created_at_the_start_and_completed_at_the_end() {
    let world = with_log(World::new());
    world.run(Submission { kind: Kind::DryRun, ..submission(PEOPLE, people(1)) }).await.succeeded();
    let file_name = format!("{}.csv", "x".repeat(150));
    let state = world.submit(Submission { file_name, ..submission(PEOPLE, people_with_a_mistake()) }).await;
    let id = state.tracking_id;
    let log = |columns: &[&str]| {
        let record = world.record(LOG, "sandbox_trackingid", &id.to_string());
        json!(columns.iter().map(|column| &record[&format!("sandbox_{column}")]).collect::<Vec<_>>())
    };
    world.runs().invoke(Invocation::new(id, Step::ParseFile)).await.unwrap();
    assert_eq!(log(&["status", "template", "started", "ended"]), json!([1, "People", "2027-01-15T02:00:00Z", null]));
    tokio::time::sleep(Duration::from_secs(90)).await;
    assert_eq!(world.finish(state).await.state.warnings, [""; 0]);
    assert_eq!(
        log(&["status", "message", "ended", "totalrows", "succeededrows", "failedrows", "skippedrows"]),
        json!([3, "2 of 3 rows imported, 1 failed.", "2027-01-15T02:01:30Z", 3, 2, 1, 0])
    );
    assert_eq!(log(&["name"]), json!([format!("People: {}…", "x".repeat(91))]));
    assert_eq!(world.count(LOG), 1);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_table_or_column_is_only_a_warning() {
    for (setting, value) in [("IntegrationLogTable", "no_table"), ("IntegrationLogEndedColumn", "createdon")] {
        let world = with_log(World::new()).set(setting, value);
        let ended = world.import(PEOPLE, people(2)).await.succeeded();
        assert_mentions(&ended.state.warnings.concat(), &["integration log", setting, value]);
        assert_eq!(world.count("contact"), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_log_that_hangs_costs_seconds_and_is_completed_later() {
    let world = with_log(World::new());
    world.sandbox.set_faults(Faults { hang_containing: Some("rows.csv".into()), ..Faults::default() });
    let started = tokio::time::Instant::now();
    let ended = world.import(PEOPLE, people(2)).await.succeeded();
    assert!(started.elapsed() < Duration::from_secs(21));
    assert_mentions(&ended.state.warnings.concat(), &["completed later"]);
    world.sandbox.set_faults(Faults::default());
    world.runs().complete_owed_logs().await.unwrap();
    assert_eq!(world.record(LOG, "sandbox_file", "rows.csv")["sandbox_status"], 2);
    world.sandbox.reset_stats();
    world.runs().complete_owed_logs().await.unwrap();
    assert_eq!(world.sandbox.stats().requests, 0);
}

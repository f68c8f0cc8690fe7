//! What renews the baseline, and what ends it.

use std::sync::Arc;
use std::time::Duration;

use reach_import::jobs::{Kind, RunState, Submission, paths};
use reach_import::run::{Halt, Invocation, Status, Step};
use reach_import::sandbox::{FaultKind, Faults, Requests};
use reach_import::store::Condition;
use serde_json::json;

use crate::support::bad_store::Unreliable;
use crate::support::world::{World, submission};
use crate::{lines, numbered, people, strict_world};

fn file(rows: &str) -> Submission {
    submission(&people(""), lines(&format!("ID,Last {rows}")))
}

/// Succeeded, failed and skipped.
async fn night(world: &World, rows: &str) -> (u32, u32, u32) {
    world.run(file(rows)).await.rows()
}

/// Parses the file, and imports one row of it.
async fn begin(world: &World, mut submission: Submission) -> RunState {
    submission.tuning.row_batch_size = 1.try_into().ok();
    let id = world.submit(submission).await.tracking_id;
    for step in [Step::ParseFile, Step::ImportRowDatas] {
        world.runs().invoke(Invocation::new(id, step)).await.unwrap();
    }
    world.runs().state(id).await.unwrap().unwrap()
}

async fn halt(world: &World, state: &RunState, halt: Halt) {
    let invocation = Invocation { halt: Some(halt), ..Invocation::new(state.tracking_id, Step::ImportRowDatas) };
    world.runs().invoke(invocation).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_unchanged_file_asks_for_no_record_and_no_lookup() {
    let world = strict_world();
    world.create("accounts", json!({"name": "North"})).await;
    let template = people("parentcustomerid = { value = \"{School}\", lookup = \"account\", match = \"name\" }");
    let asks_for_records = || {
        world.sandbox.log().iter().any(|request| {
            ["contacts", "accounts"].iter().any(|set| request.target.contains(set) || request.body.contains(set))
        })
    };
    world.import(&template, lines("ID,Last,School S1,A,North S2,B,North")).await.succeeded();
    assert!(asks_for_records());
    world.sandbox.reset_stats();
    let again = world.import(&template, lines("School,Unused,Last,ID North,x,B,s2 North,y,A,S1")).await;
    assert_eq!((again.state.status(), again.rows()), (Status::Succeeded, (0, 0, 2)));
    assert!(!asks_for_records(), "{:?}", world.sandbox.log());
}

#[tokio::test(start_paused = true)]
async fn a_row_that_failed_is_tried_again_also_with_the_values_of_the_night_before() {
    for bad in ["Refused".into(), "x".repeat(51)] {
        let world = strict_world();
        night(&world, "S1,A S2,B").await;
        for _ in 0..2 {
            assert_eq!(night(&world, &format!("S1,{bad} S2,B")).await, (0, 1, 1));
        }
        assert_eq!(night(&world, "S1,A S2,B").await, (1, 0, 1));
        assert_eq!(night(&world, "S1,A S2,B").await, (0, 0, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_partial_file_keeps_other_keys_and_vouches_only_for_its_own_rows() {
    let world = strict_world();
    let first = world.run(file("S1,Refused S2,B S1,Last")).await;
    let mended = String::from_utf8(first.error_file).unwrap().replacen("Refused", "First", 1);
    let as_new_file = mended.replace("Import Tracking Id", "Origin");
    assert_eq!(world.import(&people(""), as_new_file).await.rows(), (1, 0, 0));
    assert_eq!(night(&world, "S1,First S2,B S1,Last").await, (2, 0, 1));
    assert_eq!(world.contact("S1")["lastname"], "Last");

    assert_eq!(world.run(Submission { row_limit: Some(1), ..file("S1,First S2,B S1,Last") }).await.rows(), (1, 0, 0));
    assert_eq!(night(&world, "S1,First S2,B S1,Last").await, (2, 0, 1));
    assert_eq!(world.contact("S1")["lastname"], "Last");
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_and_a_refused_file_leave_the_baseline_alone() {
    let world = World::new();
    night(&world, "S1,A S2,B").await;
    assert_eq!(world.run(Submission { kind: Kind::DryRun, ..file("S1,New S2,B") }).await.rows(), (1, 0, 1));
    assert_eq!(world.import(&people(""), "Other\n1\n").await.state.status(), Status::Failed);
    assert_eq!(night(&world, "").await, (0, 0, 0));
    assert_eq!(night(&world, "S1,New S2,B").await, (1, 0, 1));
}

#[tokio::test(start_paused = true)]
async fn only_a_full_import_repairs_an_edit_and_it_renews_the_baseline() {
    let world = World::new();
    night(&world, "S1,A S2,B").await;
    let address = format!("contacts({})", world.contact("S1")["contactid"].as_str().unwrap());
    world.call("PATCH", &address, json!({"lastname": "Edited"})).await;
    assert_eq!(night(&world, "S1,A S2,B").await, (0, 0, 2));
    assert_eq!(world.run(Submission { full: true, ..file("S1,A S2,New") }).await.records("contact"), (0, 2, 0));
    assert_eq!(night(&world, "S1,A S2,New").await, (0, 0, 2));
}

#[tokio::test(start_paused = true)]
async fn an_import_with_another_version_of_the_template_ends_the_baseline() {
    for other in [people("firstname = \"F\""), people("").replace("delta = true\n", "")] {
        let world = World::new();
        night(&world, "S1,A S2,B").await;
        assert_eq!(world.import(&other, lines("ID,Last S1,Other S2,B")).await.rows(), (2, 0, 0));
        assert_eq!(night(&world, "S1,A S2,B").await, (2, 0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_canceled_or_failed_import_ends_the_baseline() {
    for how in [Halt::Canceled, Halt::Failed] {
        let world = World::new();
        night(&world, "S1,A S2,B S3,C").await;
        halt(&world, &begin(&world, file("S1,New S2,New S3,C")).await, how("Stopped.".into())).await;
        assert_eq!(world.contact("S1")["lastname"], "New");
        assert_eq!(night(&world, "S1,A S2,B S3,C").await, (3, 0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_resumed_import_renews_the_baseline_unless_another_came_between() {
    for is_overtaken in [false, true] {
        let world = World::new();
        night(&world, "S1,A S2,B").await;
        world.sandbox.set_faults(Faults::scripted([(FaultKind::Revoked, Requests::Write, u64::MAX)]));
        let stopped = world.run(file("S1,New S2,B")).await.state;
        world.sandbox.set_faults(Faults::default());
        if is_overtaken {
            night(&world, "S1,Later S2,B").await;
        }
        world.runs().resume(stopped.tracking_id).await.unwrap();
        world.finish(world.runs().state(stopped.tracking_id).await.unwrap().unwrap()).await.succeeded();
        assert_eq!(night(&world, "S1,Later S2,B").await, if is_overtaken { (2, 0, 0) } else { (1, 0, 1) });
    }
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_baseline_is_not_renewed_by_the_import_under_way() {
    let world = World::new();
    night(&world, "S1,A S2,B S3,C").await;
    let running = begin(&world, file("S1,New S2,New S3,C")).await;
    world.runs().forget_baseline(&running.pipeline()).await.unwrap();
    world.finish(running).await.succeeded();
    assert_eq!(night(&world, "S1,New S2,New S3,C").await, (3, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn an_import_that_is_overtaken_twice_ends_both_baselines() {
    let world = World::new();
    let mut slow = begin(&world, file("S1,Slow S2,Slow S3,Slow")).await;
    for _ in 0..2 {
        halt(&world, &slow, Halt::Failed("Stopped.".into())).await;
        assert_eq!(night(&world, "S2,B S3,C").await, (2, 0, 0));
        world.runs().resume(slow.tracking_id).await.unwrap();
        for step in [Step::ParseFile, Step::ImportRowDatas] {
            world.runs().invoke(Invocation::new(slow.tracking_id, step)).await.unwrap();
        }
        slow = world.runs().state(slow.tracking_id).await.unwrap().unwrap();
    }
    world.finish(slow).await;
    assert_eq!(night(&world, "S2,B S3,C").await, (2, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn each_destination_and_template_name_has_its_own_baseline() {
    let world = World::new();
    let line = world.run(file("S1,A")).await.state.pipeline();
    let renamed = people("").replace("People", "Others");
    assert_eq!(world.import(&renamed, lines("ID,Last S1,A")).await.rows(), (1, 0, 0));
    let mut runs = world.runs();
    let elsewhere = [("DataverseUrl", "https://elsewhere.invalid"), ("DataverseAccessToken", "unused")];
    runs.connector = Arc::new(reach_import::app::Services::new(elsewhere.into_iter().collect(), world.clock));
    let other_line = runs.prepare(file("S1,A")).await.unwrap().pipeline();
    assert_ne!(paths::baselines(&other_line), paths::baselines(&line));
    runs.forget_baseline(&other_line).await.unwrap();
    assert_eq!(night(&world, "S1,A").await, (0, 0, 1));
}

#[tokio::test(start_paused = true)]
async fn the_comparison_is_made_when_the_turn_starts() {
    let world = World::new();
    night(&world, "S1,A").await;
    let (first, second) = (world.submit(file("S1,B")).await, world.submit(file("S1,A")).await);
    let (second, _) = tokio::join!(world.finish(second), async {
        tokio::time::sleep(Duration::from_secs(30)).await;
        world.finish(first).await
    });
    assert_eq!((second.rows(), &world.contact("S1")["lastname"]), ((1, 0, 0), &json!("A")));
}

#[tokio::test(start_paused = true)]
async fn the_baseline_is_one_copy_in_a_fixed_format_and_damage_only_costs_time() {
    let world = World::new();
    night(&world, "S1,Old").await;
    let line = world.run(file("S1,A")).await.state.pipeline();
    let [part] = &world.store.list(&format!("{}/parts", paths::baselines(&line))).await.unwrap()[..] else { panic!() };
    let bytes = world.store.get(part).await.unwrap().unwrap().bytes;
    assert!(bytes.starts_with(b"{\"format\":2,"));
    assert_eq!(hex::encode(&bytes[bytes.len() - 24..]), "de3e4c7d002a4ab9b88943e17f640fa3c7bfbe2018c82e6b");
    world.store.put(part, bytes.slice(..bytes.len() - 1), Condition::Always).await.unwrap();
    assert_eq!([night(&world, "S1,A").await, night(&world, "S1,A").await], [(1, 0, 0), (0, 0, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_comparison_that_outlasts_the_window_goes_on_in_the_next() {
    let mut world = World::new().set("BatchSize", 1);
    world.import(&people(""), numbered(1_500, |_| "Old")).await.succeeded();
    let random = fastrand::Rng::with_seed(1).into();
    let slow = Unreliable { inner: world.store, random, failure_rate: 0.0, crash_rate: 0.0, crashed: Arc::default() };
    world.store = Arc::new(slow);
    let world = world.set("SafeWindowSeconds", 3);
    let tonight = numbered(1_500, |at| if at % 500 == 7 { "New" } else { "Old" });
    let ended = world.import(&people(""), &tonight).await;
    assert_eq!(ended.rows(), (3, 0, 1_497));
    assert!(ended.invocations.iter().all(|(_, took)| *took < Duration::from_secs(3)));
    let batches = world.store.list(&format!("{}/marks", paths::delta(ended.state.tracking_id))).await.unwrap();
    assert!(batches.len() >= 5, "{batches:?}");
    assert_eq!(world.import(&people(""), tonight).await.rows(), (0, 0, 1_500));
}

#[tokio::test(start_paused = true)]
async fn entries_survive_being_divided_into_more_parts() {
    let (world, template) =
        (World::new(), people("").replace("delta = true", "delta = true\nskip_row_if = \"{Last} == 'Skip'\""));
    world.import(&template, numbered(50, |_| "A")).await.succeeded();
    let large = world.import(&template, numbered(200_001, |at| if at < 25 { "A" } else { "Skip" })).await;
    assert_eq!(large.rows(), (0, 0, 200_001));
    assert_eq!(
        world.store.list(&format!("{}/parts", paths::baselines(&large.state.pipeline()))).await.unwrap().len(),
        2
    );
    assert_eq!(world.import(&template, numbered(51, |_| "A")).await.rows(), (1, 0, 50));
}

//! Settings in Reach's Integration Mapping records.

use std::num::NonZeroU32;

use reach_import::jobs::Submission;
use reach_import::run::{Invocation, Phase, Status, Step};
use reach_import::sandbox::{FaultKind, Faults, Requests, Step as FaultStep};
use reach_import::settings::Tuning;
use serde_json::json;

use crate::support::world::{Ended, World, assert_mentions, submission};
use crate::{NAMES, contacts, people};

const BATCH_SIZE: &str = "People Import Batch Size";
const ROW_BATCH_SIZE: &str = "People Import Row Batch Size";

fn reach() -> World {
    World::new()
        .set("IntegrationMappingTable", "sandbox_integrationmapping")
        .set("IntegrationMappingNameColumn", "sandbox_name")
        .set("IntegrationMappingValueColumn", "sandbox_InternalOptionValue")
}

async fn add(world: &World, name: &str, value: &str) -> String {
    world
        .create("sandbox_integrationmappings", json!({"sandbox_name": name, "sandbox_internaloptionvalue": value}))
        .await
}

async fn edit(world: &World, id: &str, change: serde_json::Value) {
    world.call("PATCH", &format!("sandbox_integrationmappings({id})"), change).await;
}

fn twelve_people() -> Submission {
    submission(&(contacts(NAMES) + "\n[settings]\nbatch_size = 6\nrow_batch_size = 6"), people(12))
}

/// The split files, and the most rows in one invocation.
fn sizes(ended: Ended) -> (usize, u32) {
    let ended = ended.succeeded();
    (ended.state.job.import.splits, ended.invocations.iter().map(|(rows, _)| *rows).max().unwrap())
}

#[tokio::test(start_paused = true)]
async fn records_come_between_the_submitter_and_the_template() {
    let world = reach();
    assert_eq!(sizes(world.run(twelve_people()).await), (2, 6));

    add(&world, BATCH_SIZE, "3").await;
    add(&world, "people import row batch size", " 2").await;
    add(&world, "Courses Import Batch Size", "1").await;
    assert_eq!(sizes(world.run(twelve_people()).await), (4, 2));

    let tuning = Tuning { batch_size: NonZeroU32::new(12), ..Tuning::default() };
    let ended = world.run(Submission { tuning, ..twelve_people() }).await;
    assert_eq!(
        (ended.state.job.tuning, ended.state.job.reach_tuning.unwrap().batch_size),
        (tuning, NonZeroU32::new(3))
    );
    assert_eq!(sizes(ended), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn records_go_by_the_templates_own_name_wherever_it_is_stored() {
    let world = reach();
    add(&world, BATCH_SIZE, "3").await;
    let runs = world.runs();
    let state = runs.submit(runs.prepare(twelve_people()).await.unwrap().named("people-v2")).await.unwrap();
    assert_eq!(sizes(world.finish(state).await), (4, 6));
}

#[tokio::test(start_paused = true)]
async fn a_record_switches_parallel_processing() {
    let mut seconds = Vec::new();
    for value in ["No", "Yes"] {
        let timed = World::with(reach_import::sandbox::Options { time_scale: Some(1.0), ..Default::default() });
        let world = World { settings: reach().settings, ..timed };
        add(&world, "EnableParallelProcessing", value).await;
        let ended = world.import(&contacts(NAMES), people(600)).await.succeeded();
        seconds.push(ended.invocations.iter().map(|(_, took)| took.as_secs_f64()).sum::<f64>());
    }
    assert!(seconds[0] > 1.5 * seconds[1], "simulated seconds: {seconds:?}");
}

#[tokio::test(start_paused = true)]
async fn inactive_blank_and_agreeing_records_do_no_harm() {
    let world = reach();
    edit(&world, &add(&world, BATCH_SIZE, "many").await, json!({"statecode": 1, "statuscode": 2})).await;
    for value in ["4", "", "04"] {
        add(&world, BATCH_SIZE, value).await;
    }
    assert_eq!(sizes(world.run(twelve_people()).await), (3, 6));
}

#[tokio::test(start_paused = true)]
async fn a_bad_value_or_a_disagreement_names_the_records_and_writes_nothing() {
    for (name, values) in
        [(BATCH_SIZE, &["0"][..]), ("EnableParallelProcessing", &["on"]), (ROW_BATCH_SIZE, &["20", "40"])]
    {
        let (world, mut ids) = (reach(), Vec::new());
        for value in values {
            ids.push(add(&world, name, value).await);
        }
        let ended = world.run(twelve_people()).await;
        assert_eq!((ended.state.status(), world.count("contact")), (Status::Failed, 0));
        ids.iter().zip(values).for_each(|(id, value)| assert_mentions(&ended.message(), &[name, id, value]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_logical_name_names_its_setting() {
    for setting in ["IntegrationMappingTable", "IntegrationMappingNameColumn", "IntegrationMappingValueColumn"] {
        assert_mentions(&reach().set(setting, "statecode").run(twelve_people()).await.message(), &[setting]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_waited_out_and_a_later_edit_is_not_seen() {
    let world = reach();
    let record = add(&world, ROW_BATCH_SIZE, "2").await;
    let script = vec![FaultStep(FaultKind::Unavailable, Requests::Any, 12)];
    world.sandbox.set_faults(Faults { script, ..Faults::default() });
    let (mut state, runs) = (world.submit(twelve_people()).await, world.runs());
    while state.phase == Phase::Preparing {
        tokio::time::sleep(state.wake_up(world.clock.now()).unwrap().delay).await;
        runs.invoke(Invocation::new(state.tracking_id, Step::ParseFile)).await.unwrap();
        state = runs.state(state.tracking_id).await.unwrap().unwrap();
    }
    assert!(state.wake_ups > 1);
    edit(&world, &record, json!({"sandbox_internaloptionvalue": "5"})).await;
    assert_eq!(sizes(world.finish(state).await), (2, 2));
}

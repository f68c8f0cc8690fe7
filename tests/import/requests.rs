//! How many requests an import sends, how many at once, and what is in them.

use std::time::Duration;

use reach_import::sandbox::{FaultKind, Faults, Options, Requests};
use serde_json::Value;

use crate::support::world::World;
use crate::{NAMES, contacts, numbered, people};

fn costed() -> World {
    World::with(Options { time_scale: Some(1.0), keep_log: true, ..Options::default() })
}

#[tokio::test(start_paused = true)]
async fn ten_thousand_rows_take_few_requests_and_a_tenth_changed_sends_only_that() {
    for parallel in ["True", "False"] {
        let world = costed().set("EnableParallelProcessing", parallel);
        assert_eq!(world.import(&contacts(NAMES), people(10_000)).await.records("contact"), (10_000, 0, 0));
        let requests = world.sandbox.stats().requests;
        println!("parallel {parallel}: {requests} requests");
        assert!(requests <= 200, "{requests} requests");

        world.sandbox.reset_stats();
        let changed = numbered("ID,First,Last", 10_000, |at| {
            format!("S{at},First{at},{}{at}", if at % 10 == 3 { "New" } else { "Last" })
        });
        assert_eq!(world.import(&contacts(NAMES), changed).await.records("contact"), (0, 1_000, 9_000));
        let stats = world.sandbox.stats();
        assert_eq!((stats.write_operations, stats.columns_written), (1_000, 1_000));
        for request in world.sandbox.log().iter().filter(|request| request.target.ends_with("Multiple")) {
            let body: Value = serde_json::from_str(&request.body).unwrap();
            assert!(
                body["Targets"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(|target| target["lastname"].as_str().unwrap().starts_with("New"))
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn requests_in_flight_reach_the_setting_and_never_pass_it() {
    for (parallel, ceiling, peak) in [("True", 3, 3), ("True", 20, 20), ("False", 20, 1)] {
        let world = costed().set("EnableParallelProcessing", parallel).set("MaxDegreeOfParallelism", ceiling);
        world.import(&contacts(NAMES), people(6_000)).await.succeeded();
        assert_eq!(world.sandbox.stats().peak_in_flight, peak);
    }
}

#[tokio::test(start_paused = true)]
async fn a_template_can_switch_parallel_processing_on_but_not_lift_the_ceiling() {
    let world = costed().set("EnableParallelProcessing", "No").set("MaxDegreeOfParallelism", 4);
    world
        .import(&(contacts(NAMES) + "\n[settings]\nenable_parallel_processing = true"), people(2_000))
        .await
        .succeeded();
    assert_eq!(world.sandbox.stats().peak_in_flight, 4);
}

#[tokio::test(start_paused = true)]
async fn throttling_fails_no_row_and_is_waited_out() {
    let world =
        World::with(Options { time_scale: Some(1.0), servers: 1, ..Options::default() }).set("SafeWindowSeconds", 100);
    let ended = world.import(&contacts(NAMES), people(55_000)).await.succeeded();
    let throttled = world.sandbox.stats().throttled;
    assert!((1..100).contains(&throttled), "{throttled} requests were throttled");
    assert_eq!(ended.records("contact"), (55_000, 0, 0));
    assert!(ended.invocations.iter().all(|(_, took)| took.as_secs() < 100));
}

#[tokio::test(start_paused = true)]
async fn one_web_servers_refusal_holds_back_only_its_own_request() {
    let world = World::with(Options { time_scale: Some(1.0), ..Options::default() });
    let refusal = Faults::scripted([(FaultKind::ExecutionLimit, Requests::Write, 1)]);
    world.sandbox.set_faults(Faults { retry_after_seconds: 200, ..refusal });
    let count_meanwhile = async {
        tokio::time::sleep(Duration::from_secs(190)).await;
        world.count("contact")
    };
    let template = contacts(NAMES);
    let (ended, meanwhile) = tokio::join!(world.import(&template, people(8_000)), count_meanwhile);
    assert!((7_500..8_000).contains(&meanwhile), "{meanwhile} records");
    assert_eq!(ended.succeeded().records("contact"), (8_000, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_table_without_bulk_messages_is_written_in_batches() {
    let world =
        World::with(Options { tables_without_bulk: vec!["contact".into()], keep_log: true, ..Options::default() });
    assert_eq!(world.import(&contacts(NAMES), people(300)).await.records("contact"), (300, 0, 0));
    assert_eq!(
        world.import(&contacts(NAMES), people(300).replace(",Last1", ",Other1")).await.records("contact"),
        (0, 111, 189)
    );
    let writes: Vec<_> = world.sandbox.log().into_iter().filter(|request| request.method != "GET").collect();
    assert!(
        writes.len() < 20 && writes.iter().all(|request| request.target.ends_with("$batch") && request.status == 200)
    );
}

#[tokio::test(start_paused = true)]
async fn batch_size_cuts_the_file_and_row_batch_size_bounds_each_invocation() {
    let world = World::new().set("BatchSize", 100).set("RowBatchSize", 40);
    let ended = world.import(&contacts(NAMES), people(250)).await.succeeded();
    assert_eq!(ended.state.job.import.splits, 3);
    assert_eq!(ended.invocations.iter().map(|(rows, _)| *rows).collect::<Vec<_>>(), [0, 40, 40, 40, 40, 40, 40, 10]);
}

#[tokio::test(start_paused = true)]
async fn no_split_file_reaches_ten_megabytes() {
    let world = World::new().set("BatchSize", 100_000);
    let padding = "é".repeat(100_000);
    let ended =
        world.import(&contacts(NAMES), numbered("ID,First,Last,Unused", 60, |at| format!("S{at},F,L,{padding}"))).await;
    assert_eq!(ended.state.job.import.splits, 2);
    for number in 1..=2 {
        let split =
            world.store.get(&reach_import::jobs::paths::split(ended.state.tracking_id, number)).await.unwrap().unwrap();
        assert!(split.bytes.len() < 10_000_000);
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_window_still_makes_progress_and_every_invocation_ends_in_it() {
    for parallel in ["True", "False"] {
        let world = costed().set("SafeWindowSeconds", 2).set("EnableParallelProcessing", parallel);
        let ended = world.import(&contacts(NAMES), people(3_000)).await.succeeded();
        assert_eq!((ended.records("contact"), world.count("contact")), ((3_000, 0, 0), 3_000));
        assert!((3..120).contains(&ended.invocations.len()), "{} invocations", ended.invocations.len());
        assert!(ended.invocations.iter().all(|(_, took)| took.as_secs_f64() < 2.0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_parent_that_all_rows_share_does_not_make_them_go_one_by_one() {
    let world = World::new();
    let template = contacts("parentcustomerid = { record = \"School\" }")
        + "\n[[record]]\nname = \"School\"\ntable = \"account\"\nkey = [\"name\"]\nfields = { name = \"{School}\" }";
    let ended = world.import(&template, numbered("ID,School", 3_000, |at| format!("S{at},School {}", at / 150))).await;
    assert_eq!((ended.records("account"), ended.records("contact")), ((20, 0, 2_980), (3_000, 0, 0)));
    assert!(world.sandbox.stats().requests < 200, "{} requests", world.sandbox.stats().requests);
}

#[tokio::test(start_paused = true)]
async fn pooled_identities_share_the_work() {
    let mut world = World::with(Options { time_scale: Some(1.0), ..Options::default() });
    world.tokens = vec!["one", "two", "three"];
    world.import(&contacts(NAMES), people(3_000)).await.succeeded();
    let owners: std::collections::HashSet<_> =
        world.sandbox.rows("contact").iter().map(|row| row["_ownerid_value"].to_string()).collect();
    assert_eq!(owners.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_target_too_slow_to_describe_itself_in_one_window_is_still_imported_into() {
    let world = World::with(Options { time_scale: Some(0.15), ..Options::default() });
    let world = world.set("SafeWindowSeconds", 3).set("EnableParallelProcessing", "False");
    let template = contacts(
        "birthdate = \"2008-01-15\"\ngendercode = 1\ndonotemail = false\ncreditlimit = 5\nlastname = \"{Last}\"",
    );
    assert_eq!(world.import(&template, people(40)).await.succeeded().records("contact"), (40, 0, 0));
}

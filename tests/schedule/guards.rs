//! The failure threshold and the daily ceiling on writes.

use std::time::Duration;

use futures::future::join_all;
use reach_import::apply::Wait;
use reach_import::jobs::{Kind, Submission};
use reach_import::run::Status;
use reach_import::sandbox::{FaultKind, Faults, Options};
use reach_import::template::Template;
use tokio::time::sleep;

use crate::desk::{HOUR, LOG, MINUTE, with_log};
use crate::instances::seeds;
use crate::support::bad_queue::Host;
use crate::support::files::{PEOPLE, people};
use crate::support::world::{World, assert_mentions, submission};

fn guarded(rule: &str) -> String {
    format!("{PEOPLE}[guards]\n{rule}")
}

#[tokio::test(start_paused = true)]
async fn a_file_with_too_many_bad_values_writes_nothing_until_it_is_resumed() {
    let file = people(97) + &",Keyless\n".repeat(3);
    for (rule, passes) in [
        ("max_failed_rows = 3", true),
        ("max_failed_percent = 3", true),
        ("max_failed_rows = 2", false),
        ("max_failed_percent = 2.9\nmax_failed_rows = 50", false),
    ] {
        let world = World::new().set("BatchSize", 10);
        let mut ended = world.import(&guarded(rule), &file).await;
        if !passes {
            assert_eq!((ended.state.status(), world.sandbox.stats().write_operations), (Status::Failed, 0));
            assert_mentions(&ended.message(), &["3 so far", rule.lines().next().unwrap(), "Nothing was written"]);
            assert_eq!(ended.errors().len(), 100);
            let (runs, id) = (world.runs(), ended.state.tracking_id);
            runs.resume(id).await.unwrap();
            ended = world.finish(runs.state(id).await.unwrap().unwrap()).await;
        }
        assert_eq!((ended.state.status(), ended.rows()), (Status::PartiallySucceeded, (97, 3, 0)), "{rule}");
        assert_eq!((world.count("contact"), ended.errors().len()), (97, 3));
    }
    assert_mentions(&Template::parse(&guarded("max_failed_percent = 101")).unwrap_err().to_string(), &["line 10"]);
}

#[tokio::test(start_paused = true)]
async fn rows_that_the_server_refuses_stop_an_import_early() {
    let options = Options { time_scale: Some(1.0), reject_containing: Some("Last1".into()), ..Options::default() };
    let world = World::with(options).set("EnableParallelProcessing", false);
    let ended = world.import(&guarded("max_failed_rows = 5"), people(9000)).await;
    assert_eq!(ended.state.status(), Status::Failed);
    assert!(ended.rows().1 > 5 && world.count("contact") < 1000, "{}", ended.message());
    assert_eq!(ended.rows().0 as usize, world.count("contact"));
}

#[tokio::test(start_paused = true)]
async fn no_package_follows_one_that_passed_the_threshold() {
    let world = World::with(Options { reject_containing: Some("BAD".into()), ..Options::default() });
    let template = "name = \"Groups\"\n[guards]\nmax_failed_rows = 0\n[target]\nkind = \"finance-operations\"\n\
                    company = \"USMF\"\n[[record]]\nname = \"Group\"\ntable = \"Customer groups\"\n\
                    key = [\"CUSTOMERGROUPID\"]\n[record.fields]\nCUSTOMERGROUPID = \"{ID}\"\nDESCRIPTION = \"{Name}\"";
    let world = world.set("RowBatchSize", 2);
    let ended = world.import(template, "ID,Name\nA,One\nB,BAD\nC,Three\nD,Four\n").await;
    assert_eq!((ended.state.status(), world.sandbox.entity_rows("Customer groups").len()), (Status::Failed, 1));
    assert!(!ended.message().contains("Nothing was written"), "{}", ended.message());
}

#[tokio::test(start_paused = true)]
async fn no_24_hours_hold_more_writes_than_the_limit_through_crashes_and_faults() {
    for seed in seeds(2) {
        println!("seed {seed}");
        three_imports_share_a_limit(seed).await;
    }
}

async fn three_imports_share_a_limit(seed: u64) {
    const LIMIT: u64 = 1000;
    let world = with_log(World::new()).set("DailyWriteLimit", LIMIT).set("MaxConcurrentImports", 3);
    let rates = [(FaultKind::RequestLimit, 0.05), (FaultKind::BadGatewayAfterCommit, 0.05)].into();
    world.sandbox.set_faults(Faults { rates, seed, ..Faults::default() });
    let mut ids = Vec::new();
    for feed in ["A", "B", "C"] {
        let (template, file) = (PEOPLE.replace("People", feed), people(450).replace('S', feed));
        ids.push([world.submit(submission(&template, file)).await.tracking_id]);
    }
    let host = |seed| Host { world: &world, random: fastrand::Rng::with_seed(seed), window: Duration::from_secs(420) };
    let imports = join_all((3 * seed..).zip(&ids).map(async |(seed, id)| host(seed).run(id).await));
    let (mut totals, mut has_paused) = (vec![0], false);
    let watch = async {
        loop {
            sleep(MINUTE).await;
            totals.push(world.sandbox.stats().write_operations);
            for [id] in &ids {
                has_paused |= world.runs().state(*id).await.unwrap().unwrap().waiting_for == Some(Wait::DailyLimit);
            }
        }
    };
    tokio::select! {
        _ = imports => {}
        () = watch => {}
    }
    let busiest = totals.windows(24 * 60 + 1).map(|day| day[24 * 60] - day[0]).max().unwrap();
    assert!(has_paused && busiest <= LIMIT, "{busiest}");
    assert_eq!(world.count("contact"), 1350);
    world.sandbox.set_faults(Faults::default());
    // The log may have found the second day used up too.
    sleep(25 * HOUR).await;
    world.runs().complete_owed_logs().await.unwrap();
    assert!(world.count(LOG) == 3 && world.sandbox.rows(LOG).iter().all(|log| log["sandbox_status"] == 2));
}

#[tokio::test(start_paused = true)]
async fn the_limit_is_used_in_full_and_spares_what_writes_nothing() {
    let world = World::new().set("DailyWriteLimit", 100);
    let started = tokio::time::Instant::now();
    world.import(PEOPLE, people(100)).await.succeeded();
    world.import(PEOPLE, people(100)).await.succeeded();
    world.run(Submission { kind: Kind::DryRun, ..submission(PEOPLE, people(500)) }).await.succeeded();
    assert!(started.elapsed() < MINUTE);
    world.import(PEOPLE, people(101)).await.succeeded();
    assert!((24 * HOUR..24 * HOUR + 10 * MINUTE).contains(&started.elapsed()), "{:?}", started.elapsed());
}

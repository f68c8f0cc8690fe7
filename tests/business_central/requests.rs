//! How many requests an import sends, and how fast.

use std::sync::Arc;
use std::time::Duration;

use reach_import::jobs::Kind;
use reach_import::sandbox::{BusinessCentralOptions, FaultKind, Faults, Options, Requests};
use tokio::time::Instant;

use crate::baseline::Baseline;
use crate::files::{CUSTOMERS, ORDERS, customers, orders};
use crate::support::world::{World, assert_mentions, submission};
use crate::timed;

#[tokio::test(start_paused = true)]
async fn an_import_needs_under_a_fortieth_of_the_baselines_requests() {
    let (ours, theirs, customers, orders) = (timed(Default::default()), World::new(), customers(2_000), orders(1_000));
    let requests = |world: &World| {
        let requests = world.sandbox.stats().requests;
        world.sandbox.reset_stats();
        requests
    };
    ours.import(CUSTOMERS, &customers).await.succeeded();
    Baseline(&theirs.sandbox).customers(&customers).await;
    let for_customers = (requests(&ours), requests(&theirs));
    ours.import(ORDERS, &orders).await.succeeded();
    Baseline(&theirs.sandbox).orders(&orders).await;
    for (ours, theirs) in [for_customers, (requests(&ours), requests(&theirs))] {
        assert!(40 * ours <= theirs, "{ours} requests against {theirs}");
    }
    theirs.repeat(CUSTOMERS, &customers).await;
    theirs.repeat(ORDERS, &orders).await;
}

#[tokio::test(start_paused = true)]
async fn each_identity_has_five_requests_in_flight() {
    for (tokens, revoked, peak) in [(vec!["a"], None, 5), (vec!["a", "b"], None, 10), (vec!["a", "b"], Some("b"), 5)] {
        let world = World { tokens, ..timed(Default::default()) };
        world
            .sandbox
            .set_faults(Faults { revoked: revoked.into_iter().map(Into::into).collect(), ..Faults::default() });
        world.import(CUSTOMERS, customers(2_500)).await.succeeded();
        assert_eq!(world.sandbox.stats().peak_in_flight, peak);
    }
}

#[tokio::test(start_paused = true)]
async fn the_imports_of_a_process_share_those_five() {
    let world = timed(Default::default());
    let runs = Arc::new(world.runs());
    let import = async |name: &str| {
        let file = customers(1_000).replace("\nc", &format!("\n{name}"));
        let id = world
            .submit(submission(&CUSTOMERS.replace("\"Customers\"", &format!("\"{name}\"")), file))
            .await
            .tracking_id;
        while let Some(next) = runs.state(id).await.unwrap().unwrap().wake_up(world.clock.now()) {
            tokio::time::sleep(next.delay).await;
            runs.invoke(reach_import::run::Invocation::new(id, next.step)).await.unwrap();
        }
    };
    tokio::join!(import("x"), import("y"));
    assert_eq!((world.all("customers").len(), world.sandbox.stats().peak_in_flight), (2_000, 5));
}

#[tokio::test(start_paused = true)]
async fn quick_requests_are_paced_under_the_rate_limit() {
    let world = timed(BusinessCentralOptions { page_size: 1, ..Default::default() });
    let file = customers(7_000);
    world.import(CUSTOMERS, &file).await.succeeded();
    world.repeat(CUSTOMERS, &file).await;
    let stats = world.sandbox.stats();
    assert!(stats.requests > 6_000 && stats.throttled == 0, "{stats:?}");
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_counts_each_operation_is_backed_off_from() {
    let world = timed(BusinessCentralOptions { counts_each_operation: true, ..Default::default() });
    assert_eq!(world.import(CUSTOMERS, customers(7_000)).await.succeeded().records("customers"), (7_000, 0, 0));
    let throttled = world.sandbox.stats().throttled;
    assert!((1..100).contains(&throttled), "{throttled}");
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_honoured() {
    for kind in [FaultKind::RequestLimit, FaultKind::RequestLimitInBatch, FaultKind::Unavailable, FaultKind::BadGateway]
    {
        let (world, started) = (World::new(), Instant::now());
        world.sandbox.set_faults(Faults { retry_after_seconds: 700, ..Faults::scripted([(kind, Requests::Write, 1)]) });
        world.import(CUSTOMERS, customers(1)).await.succeeded();
        assert!((700..710).contains(&started.elapsed().as_secs()), "{kind:?} {:?}", started.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_record_is_sent_once_and_holds_up_no_other() {
    for ignores_continue_on_error in [false, true] {
        let business_central = BusinessCentralOptions { ignores_continue_on_error, ..Default::default() };
        let world =
            World::with(Options { reject_containing: Some("7@".into()), business_central, ..Options::default() });
        let started = Instant::now();
        let ended = world.import(CUSTOMERS, customers(200)).await;
        assert_eq!((ended.rows(), world.sandbox.stats().write_operations), ((180, 20, 0), 200));
        assert_mentions(
            &ended.errors()[0].1,
            &["An extension refused this record (HTTP 400 Application_DialogException)."],
        );
        assert!(started.elapsed() < Duration::from_secs(2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_foresees_orders_with_lines_and_writes_nothing() {
    let world = World::new();
    world.import(CUSTOMERS, customers(5)).await.succeeded();
    world.sandbox.reset_stats();
    let ended = world
        .run(reach_import::jobs::Submission { kind: Kind::DryRun, ..submission(ORDERS, orders(5)) })
        .await
        .succeeded();
    assert_eq!((ended.records("salesOrders"), ended.records("salesOrderLines")), ((5, 0, 10), (15, 0, 0)));
    assert_eq!(world.sandbox.stats().write_operations, 0);
}

//! Exactly once, under lost replies, kills and the service's other faults.

use std::collections::HashMap;
use std::time::Duration;

use futures::FutureExt;
use reach_import::run::{Invocation, Status};
use reach_import::sandbox::{BusinessCentralOptions, Denial, FaultKind, Faults, Privilege, Requests};
use serde_json::json;
use tokio::time::sleep;

use crate::files::{CUSTOMERS, ORDERS, customers, orders};
use crate::support::world::{Ended, World, assert_mentions, submission};
use crate::{NAME, template, timed};

/// Drops each invocation soon after one of its first writes, while others are in flight. Counts those it dropped.
async fn import_with_kills(world: &World, template: &str, file: &str, seed: u64) -> (Ended, u32) {
    let id = world.submit(submission(template, file)).await.tracking_id;
    let (mut random, mut kills) = (fastrand::Rng::with_seed(seed), 0);
    for _ in 0..2_000 {
        let runs = world.runs();
        let state = runs.state(id).await.unwrap().unwrap();
        let Some(next) = state.wake_up(world.clock.now()) else { return (world.finish(state).await, kills) };
        sleep(next.delay + Duration::from_secs(1)).await;
        let (doom, doomed) = tokio::sync::oneshot::channel();
        world.sandbox.before_write(random.u64(..=file.len() as u64 / 40_000), move |_| _ = doom.send(()));
        let death = doomed.then(|_| sleep(Duration::from_millis(random.u64(..8_000))));
        tokio::select! {
            biased;
            invoked = runs.invoke(Invocation::new(id, next.step)) => drop(invoked.unwrap()),
            () = death => kills += 1,
        }
    }
    panic!("the run does not end");
}

/// Waits for late commits first.
async fn assert_exactly(world: &World, customers: usize, orders: usize) {
    sleep(Duration::from_secs(3600)).await;
    let by = |set, key: &str| -> HashMap<_, _> {
        world.all(set).into_iter().map(|record| (record[key].as_str().unwrap().to_owned(), record)).collect()
    };
    let counts = ["customers", "salesOrders", "salesOrderLines"].map(|set| world.all(set).len());
    assert_eq!(counts, [customers, orders, 3 * orders]);
    let (accounts, documents) = (by("customers", "number"), by("salesOrders", "externalDocumentNumber"));
    (0..customers).for_each(|n| assert_eq!(accounts[&format!("C{n}")]["displayName"], format!("Customer {n}")));
    for line in world.all("salesOrderLines") {
        let n = line["quantity"].as_u64().unwrap() - 1;
        let order = &documents[&format!("WEB-{}", n / 3)];
        assert_eq!((&line["documentId"], &line["sequence"]), (&order["id"], &json!((n % 3 + 1) * 10_000)));
        assert_eq!(order["customerNumber"], format!("C{}", n / 3));
    }
}

async fn import_both(world: &World, faults: Faults, customer_count: usize, order_count: usize) -> u32 {
    let (seed, customers, orders) = (faults.seed, customers(customer_count), orders(order_count));
    world.sandbox.set_faults(faults.clone());
    let (ended, kills) = import_with_kills(world, CUSTOMERS, &customers, seed).await;
    assert_eq!(ended.succeeded().records("customers"), (customer_count as u64, 0, 0), "seed {seed}");
    world.sandbox.set_faults(faults);
    let (ended, more_kills) = import_with_kills(world, ORDERS, &orders, seed).await;
    let (ended, count) = (ended.succeeded(), order_count as u64);
    assert_eq!(ended.records("salesOrders"), (count, 0, 2 * count), "seed {seed}");
    assert_eq!(ended.records("salesOrderLines"), (3 * count, 0, 0), "seed {seed}");
    assert_exactly(world, customer_count, order_count).await;
    kills + more_kills
}

#[tokio::test(start_paused = true)]
async fn twenty_thousand_customers_and_their_orders_survive_lost_replies_and_kills() {
    use FaultKind::*;
    let world = timed(Default::default());
    // Each import meets these near its start, and again later.
    let steps = [(Pass, 2), (GatewayTimeoutBeforeLateCommit, 1), (LostRequest, 1), (LostReply, 2), (Pass, 30)];
    let script = Faults::scripted(steps.repeat(2).into_iter().map(|(kind, count)| (kind, Requests::Write, count)));
    let faults = Faults { rates: [(LostReply, 0.08)].into(), late_commit_seconds: 470.0, ..script };
    let kills = import_both(&world, faults, 20_000, 2_000).await;
    let stats = world.sandbox.stats();
    println!("{kills} kills, {} requests, {:?}", stats.requests, stats.faults);
    assert!(kills >= 10 && stats.faults[&LostReply] >= 20 && stats.faults[&GatewayTimeoutBeforeLateCommit] == 4);
    assert!(stats.requests < 2_000, "rows that recover must still share requests");

    world.sandbox.set_faults(Faults::default());
    world.repeat(CUSTOMERS, &customers(20_000)).await;
    world.repeat(ORDERS, &orders(2_000)).await;
}

#[tokio::test(start_paused = true)]
async fn no_passing_fault_duplicates_or_loses_a_record() {
    for seed in 0..12 {
        let world = timed(BusinessCentralOptions {
            ignores_continue_on_error: seed % 2 == 0,
            reverses_responses: seed % 3 == 0,
            page_size: if seed % 4 == 0 { 20 } else { 20_000 },
            ..Default::default()
        });
        let rates = FaultKind::TRANSIENT.map(|kind| (kind, 0.012)).into();
        import_both(&world, Faults { seed, rates, late_commit_seconds: 950.0, ..Faults::default() }, 150, 60).await;
    }
}

#[tokio::test(start_paused = true)]
async fn requests_are_split_after_a_time_out() {
    let world = timed(BusinessCentralOptions { extension_time: Duration::from_secs(7), ..Default::default() });
    assert_eq!(world.import(CUSTOMERS, customers(100)).await.succeeded().records("customers"), (100, 0, 0));
    assert_exactly(&world, 100, 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_conflict_is_read_again_and_keeps_the_other_edit() {
    let world = World::new();
    let address = format!("customers({})", world.add("customers", json!({"number": "A", "displayName": "Old"})));
    world.sandbox.before_write(0, move |sandbox| {
        sandbox.business_central_call("PATCH", &address, json!({"city": "Theirs"})).unwrap();
    });
    let fields = format!("{NAME}\ncity = {{ value = \"Ours\", write = \"if-empty\" }}");
    let ended = world.import(&template("customers", "number", &fields), "ID,Name\nA,New\n").await.succeeded();
    let customer = world.only("customers");
    assert_eq!((&customer["displayName"], &customer["city"]), (&json!("New"), &json!("Theirs")));
    assert_eq!(ended.records("customers"), (0, 1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_record_that_another_user_creates_first_is_updated() {
    for script in [None, Some((FaultKind::LostRequest, Requests::Write, 1))] {
        let world = World::new();
        world.sandbox.set_faults(Faults::scripted(script));
        world.sandbox.before_write(0, |sandbox| {
            sandbox
                .business_central_call("POST", "customers", json!({"number": "A", "displayName": "Theirs"}))
                .unwrap();
        });
        let ended = world.import(&template("customers", "number", NAME), "ID,Name\nA,Ours\n").await.succeeded();
        assert_eq!(world.only("customers")["displayName"], "Ours");
        assert_eq!(ended.records("customers"), (0, 1, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_always_fails_the_server_fails_alone() {
    let world = World::new();
    world.sandbox.set_faults(Faults { fail_containing: Some("Customer 7".into()), ..Faults::default() });
    let ended = world.import(CUSTOMERS, customers(30)).await;
    assert_eq!(ended.rows(), (29, 1, 0));
    assert_mentions(&ended.error(), &["failed every time", "Internal_ServerError"]);
}

#[tokio::test(start_paused = true)]
async fn a_missing_permission_stops_the_import_and_fails_no_row() {
    let world = World::new();
    let denied = vec![Denial { privilege: Privilege::Create, table: None, token: None }];
    world.sandbox.set_faults(Faults { denied, ..Faults::default() });
    let ended = world.import(CUSTOMERS, customers(3)).await;
    assert_eq!((ended.state.summary(String::new).status, ended.rows()), (Status::Failed, (0, 0, 0)));
    assert_mentions(&ended.message(), &["permission set"]);
}

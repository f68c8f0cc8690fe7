//! The importer against a record-at-a-time baseline, on the sandbox's Business Central and on virtual time.

#[path = "../tests/business_central/baseline.rs"]
mod baseline;
#[path = "../tests/business_central/files.rs"]
mod files;
#[path = "../tests/support/mod.rs"]
mod support;

use baseline::Baseline;
use files::{CUSTOMERS, ORDERS};
use reach_import::sandbox::{BusinessCentralOptions, Options};
use support::world::World;
use tokio::time::Instant;

const CUSTOMER_COUNT: usize = 20_000;
const ORDER_COUNT: usize = 2_000;

fn world(tokens: &[&'static str], counts_each_operation: bool) -> World {
    let business_central = BusinessCentralOptions { counts_each_operation, ..Default::default() };
    let options = Options { time_scale: Some(1.0), business_central, ..Options::default() };
    World { tokens: tokens.into(), ..World::with(options) }
}

/// Each file is imported twice, and the second time must write nothing.
async fn measure(name: &str, world: World, is_baseline: bool) {
    let (customers, orders) = (files::customers(CUSTOMER_COUNT), files::orders(ORDER_COUNT));
    let mut cells = Vec::new();
    for (template, file, records) in [(CUSTOMERS, &customers, CUSTOMER_COUNT), (ORDERS, &orders, 4 * ORDER_COUNT)] {
        for writes in [records, 0] {
            // Lets the rate limit's window empty.
            tokio::time::sleep(std::time::Duration::from_secs(300)).await;
            world.sandbox.reset_stats();
            let started = Instant::now();
            match (is_baseline, template) {
                (true, CUSTOMERS) => Baseline(&world.sandbox).customers(file).await,
                (true, _) => Baseline(&world.sandbox).orders(file).await,
                (false, _) => drop(world.import(template, file).await.succeeded()),
            }
            let stats = world.sandbox.stats();
            assert_eq!(stats.write_operations, writes as u64);
            let requests = stats.requests - if is_baseline { stats.throttled } else { 0 };
            cells.push(format!("{requests} in {:.0} s", started.elapsed().as_secs_f64()));
        }
    }
    println!("| {name} | {} |", cells.join(" | "));
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() {
    println!("Requests and simulated time.\n");
    println!(
        "| | {CUSTOMER_COUNT} customers | Again | {ORDER_COUNT} orders of 3 lines | Again |\n|---|---|---|---|---|"
    );
    measure("A record at a time", world(&[], false), true).await;
    measure("reach-import", world(&["a"], false), false).await;
    measure("with three identities", world(&["a", "b", "c"], false), false).await;
    measure("if each operation counts as a request", world(&["a"], true), false).await;
}

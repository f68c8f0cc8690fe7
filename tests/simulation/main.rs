//! Random files, settings and faults on virtual time, against a naive row-by-row model.
//!
//! `SEEDS=0..10000 cargo test --test simulation` runs any range, and `SEEDS=37` replays one seed.

#[path = "../support/mod.rs"]
mod support;

mod applicants;
mod hierarchy;
mod model;
mod newer_data;
mod repairs;
mod scenario;

use std::ops::Range;
use std::panic::{RefUnwindSafe, catch_unwind};
use std::sync::Mutex;

use scenario::Weather;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(chosen) = std::env::var("SEEDS") else { return usual };
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or a range such as 0..10000");
    chosen.split_once("..").map_or_else(|| number(&chosen)..number(&chosen) + 1, |(from, to)| number(from)..number(to))
}

/// Each seed gets a runtime of its own, so that it replays alone as it ran among others.
fn failing_seeds(seeds: Range<u64>, scenario: impl AsyncFn(u64) + Sync + RefUnwindSafe, enough: usize) -> Vec<u64> {
    let (seeds, failed) = (Mutex::new(seeds), Mutex::new(Vec::new()));
    let next = || seeds.lock().unwrap().next().filter(|_| failed.lock().unwrap().len() < enough);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let runtime = || {
                        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
                    };
                    if catch_unwind(|| runtime().block_on(scenario(seed))).is_err() {
                        failed.lock().unwrap().push(seed);
                    }
                }
            });
        }
    });
    failed.into_inner().unwrap()
}

#[test]
fn any_batch_sizes_and_parallelism_end_as_the_model_does() {
    assert_eq!(failing_seeds(seeds(0..150), async |seed| scenario::run(seed, Weather::Calm).await, 3), [0; 0]);
}

#[test]
fn faults_and_crashes_everywhere_end_as_the_model_does() {
    assert_eq!(failing_seeds(seeds(0..200), async |seed| scenario::run(seed, Weather::Storm).await, 3), [0; 0]);
}

#[test]
fn the_simulation_fails_without_the_settle_time() {
    assert!(
        !failing_seeds(0..200, async |seed| scenario::run(seed, Weather::StormWithoutSettling).await, 1).is_empty()
    );
}

#[test]
fn newer_data_wins_whatever_is_retried_undone_mended_or_edited() {
    assert_eq!(failing_seeds(seeds(0..150), repairs::run, 3), [0; 0]);
}

//! A run's measurements against the sandbox's own count, and the test's own clock.

use std::time::Duration;

use reach_import::http::Histogram;
use reach_import::jobs::RunState;
use reach_import::report::{Limit, Overview};
use reach_import::run::{Invocation, SettingSource, Slot, Step, Timeline};
use reach_import::sandbox::{FaultKind, Faults, Requests};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::support::world::{World, assert_mentions, submission};
use crate::{PEOPLE, costed, people};

fn overview(world: &World, state: &RunState) -> Overview {
    Overview::of(state, world.clock.now())
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found - expected).abs() <= share * expected, "{found} is not near {expected}");
}

#[tokio::test(start_paused = true)]
async fn they_agree_with_the_service_over_several_invocations() {
    let world = costed().set("SafeWindowSeconds", 60).set("EnableParallelProcessing", "No");
    let script = [(FaultKind::RequestLimit, Requests::Write, 2), (FaultKind::Unavailable, Requests::Read, 1)];
    world.sandbox.set_faults(Faults { retry_after_seconds: 70, ..Faults::scripted(script) });
    let started = Instant::now();
    let ended = world.import(PEOPLE, people(4_000)).await.succeeded();
    let figures = overview(&world, &ended.state).measurements;

    assert_eq!((figures.requests, figures.throttled, figures.failed), (world.sandbox.stats().requests, 2, 1));
    assert_eq!(figures.retries_per_success, 3.0 / (figures.requests - 3) as f64);
    assert_near(figures.seconds, started.elapsed().as_secs_f64(), 0.001);
    assert!((140.0..=211.0).contains(&figures.paused_seconds), "{figures:?}");
    let times: Vec<_> = ended.invocations[1..].iter().map(|(_, took)| took.as_secs_f64()).collect();
    let importing = &figures.invocations[1];
    assert_eq!(importing.count, times.len() as u64);
    assert_near(importing.minimum, times.iter().copied().fold(f64::MAX, f64::min), 0.001);
    assert_near(importing.mean, times.iter().sum::<f64>() / times.len() as f64, 0.001);
    assert_near(importing.maximum, times.iter().copied().fold(0.0, f64::max), 0.001);
    let endpoints: Vec<_> = figures.latency.iter().map(|latency| &*latency.endpoint).collect();
    assert_eq!(endpoints, ["CreateMultiple", "Metadata", "Query"]);
    let slots = &ended.state.measurements.timeline.slots;
    assert_near(slots.iter().map(|slot| f64::from(slot.rows)).sum(), 4_000.0, 0.001);
    assert_near(slots.iter().map(|slot| f64::from(slot.paused)).sum(), figures.paused_seconds, 0.001);
}

#[tokio::test(start_paused = true)]
async fn they_hold_no_value_address_or_token() {
    let world = World::new();
    let ended = world.import(PEOPLE, "ID,Last\nMicrosoft.Secretive,Secretive\n").await.succeeded();
    let stored = json!(ended.state.measurements).to_string();
    let id = world.contact("Microsoft.Secretive")["contactid"].as_str().unwrap().to_owned();
    assert_mentions(&stored, &["Single write", "Query"]);
    for private in ["Secretive", "sandbox.invalid", "/", "first-identity", &id] {
        assert!(!stored.contains(private), "{private} in {stored}");
    }
}

#[test]
fn merged_histograms_give_percentiles_within_a_twentieth() {
    let (mut odd, mut even) = (Histogram::default(), Histogram::default());
    for number in 1..=10_000 {
        (if number % 2 == 1 { &mut odd } else { &mut even }).add(Duration::from_millis(number));
    }
    odd.merge(even);
    assert!((9.5..9.5 * 1.05).contains(&odd.percentile(95)) && (9.9..=10.0).contains(&odd.percentile(99)));
    assert_eq!((odd.count, odd.least, odd.most), (10_000, 0.001, 10.0));
    assert!(json!(odd).to_string().len() < 2_000);
}

#[test]
fn a_timeline_of_days_stays_small_and_loses_no_row() {
    let mut timeline = Timeline::default();
    for step in 0..50_000 {
        timeline.append(f64::from(step % 3) * 5.0, Slot { rows: 10.0, paused: 0.0 });
    }
    assert!((32..=64).contains(&timeline.slots.len()));
    assert_near(timeline.slots.iter().map(|slot| f64::from(slot.rows)).sum(), 500_000.0, 0.001);
    assert_near(timeline.rows_per_second(300.0).unwrap(), 2.0, 0.02);
}

#[tokio::test(start_paused = true)]
async fn a_running_import_tells_its_rate_its_time_left_and_what_it_waits_for() {
    let world = costed().set("EnableParallelProcessing", "No");
    let state = world.submit(submission(PEOPLE, people(6_000))).await;
    assert_eq!(overview(&world, &state).progress.waiting_for.unwrap(), "its first invocation");
    let (id, started) = (state.tracking_id, Instant::now());
    let look = async || overview(&world, &world.runs().state(id).await.unwrap().unwrap()).progress;
    let watch = async {
        sleep(Duration::from_secs(90)).await;
        let working = look().await;
        world.sandbox.set_faults(Faults {
            retry_after_seconds: 60,
            ..Faults::scripted([(FaultKind::ExecutionLimit, Requests::Any, 1)])
        });
        sleep(Duration::from_secs(30)).await;
        (working, look().await)
    };
    let (_, (working, paused)) = tokio::join!(world.finish(state), watch);
    assert_eq!(working.waiting_for, None);
    assert_near(working.rows_per_second.unwrap(), 39.0, 0.2);
    assert_near(working.seconds_left.unwrap(), started.elapsed().as_secs_f64() - 90.0 - 60.0, 0.4);
    assert_eq!(paused.waiting_for.as_ref().unwrap(), "the service's limits");
    assert!(paused.next_try_at.is_some() && paused.seconds_left.unwrap() > 30.0 + 1_500.0 / 39.0, "{paused:?}");
}

#[tokio::test(start_paused = true)]
async fn a_night_between_an_interruption_and_its_resumption_is_not_counted() {
    let world = costed().set("RowBatchSize", 100);
    let id = world.submit(submission(PEOPLE, people(200))).await.tracking_id;
    for step in [Step::ParseFile, Step::ImportRowDatas] {
        world.runs().invoke(Invocation::new(id, step)).await.unwrap();
    }
    sleep(Duration::from_secs(12 * 3600)).await;
    let state = world.runs().state(id).await.unwrap().unwrap();
    let progress = overview(&world, &state).progress;
    assert_mentions(&progress.waiting_for.unwrap(), &["nothing has worked on it since 2027-01-15 02:00"]);
    assert_eq!((progress.rows_done, progress.seconds_left), (100, None));
    assert!(world.finish(state).await.state.measurements.timeline.seconds < 10.0);
}

#[tokio::test(start_paused = true)]
async fn each_setting_has_its_source_and_says_why_it_is_ignored() {
    let world = World::new()
        .set("MaxDegreeOfParallelism", 8)
        .set("BatchSize", 7)
        .set("IntegrationMappingTable", "sandbox_integrationmapping")
        .set("IntegrationMappingNameColumn", "sandbox_name")
        .set("IntegrationMappingValueColumn", "sandbox_internaloptionvalue");
    let record = json!({"sandbox_name": "EnableParallelProcessing", "sandbox_internaloptionvalue": "No"});
    world.create("sandbox_integrationmappings", record).await;
    let mut submission =
        submission(&PEOPLE.replace("[[record]]", "[settings]\nrow_batch_size = 40\n[[record]]"), people(3));
    submission.tuning.row_batch_size = 20.try_into().ok();
    let state = world.submit(submission).await;
    world.runs().invoke(Invocation::new(state.tracking_id, Step::ParseFile)).await.unwrap();
    // The first comes too late for a file that is already split.
    let world = world.set("BatchSize", 9).set("SettleSeconds", 30);
    let settings = overview(&world, &world.finish(state).await.succeeded().state).settings;
    let found: Vec<_> = settings.iter().map(|it| (&*it.name, &*it.value, it.source, it.ignored.as_deref())).collect();
    let expected = [
        ("EnableParallelProcessing", "False", SettingSource::MappingRecords, None),
        ("EnableParallelProcessing", "True", SettingSource::AppSetting, Some("overridden by Reach's mapping records")),
        ("BatchSize", "7", SettingSource::AppSetting, None),
        ("RowBatchSize", "20", SettingSource::CommandLine, None),
        ("RowBatchSize", "40", SettingSource::Template, Some("overridden by command line")),
        ("MaxDegreeOfParallelism", "8", SettingSource::AppSetting, Some("parallel processing is off")),
        ("MaxConcurrentImports", "2", SettingSource::Default, None),
        ("SafeWindowSeconds", "420", SettingSource::Default, None),
        ("SettleSeconds", "30", SettingSource::AppSetting, None),
    ];
    assert_eq!(found, expected);
}

#[tokio::test(start_paused = true)]
async fn another_target_is_measured_and_gets_no_advice_that_it_would_ignore() {
    let template = include_str!("../../examples/finance-operations/student-accounts.toml");
    let world = costed().set("EnableParallelProcessing", "No");
    let ended = world.import(template, include_str!("../../examples/finance-operations/student-accounts.csv")).await;
    let overview = overview(&world, &ended.state);
    assert!(
        overview.measurements.latency.iter().any(|latency| latency.endpoint.starts_with("ImportFromPackage")),
        "{overview:?}"
    );
    assert_mentions(overview.settings[0].ignored.as_ref().unwrap(), &["one at a time"]);
    assert_eq!((overview.advice.limit, overview.advice.change), (Limit::Service, None));
}

//! Whole imports, under the settings and the troubles that a deployment has.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::response::IntoResponse;
use http::{Method, StatusCode};
use reach_import::sandbox::{self, Sandbox};
use serde_json::json;

use crate::support::files::{PEOPLE, people};
use crate::support::host::{Invocation, Options};
use crate::support::site::{Plan, Site, mock, pass_on};

fn rows_taken(step: &Invocation) -> Option<u32> {
    step.logs[0].split_once("took ")?.1.split(' ').next()?.parse().ok()
}

/// With the cost model.
fn timed_sandbox(time_scale: f64) -> Sandbox {
    Sandbox::open(sandbox::Options { time_scale: Some(time_scale), ..Default::default() }).unwrap()
}

fn is_write<Body>(request: &http::Request<Body>) -> bool {
    request.uri().path().ends_with("Multiple")
}

/// The simulation holds each invocation to its window, on virtual time.
async fn assert_took_several_windows(site: &mut Site) {
    assert!(site.steps().await.len() > 2, "one window was enough, so nothing was shown");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_posted_file_is_polled_to_200_in_batches_of_the_set_sizes() {
    let mut site = Site::with(&[("BatchSize", "100"), ("RowBatchSize", "40")]).await;
    let summary = site.import(people(250)).await;
    let (id, split_files) = (summary.field("trackingId"), summary.json()["splitFiles"].clone());
    site.assert_imported(summary, 250);

    assert_eq!(split_files, 3);
    let split = async |number| site.call(Method::GET, &format!("/imports/{id}/splits/{number}"), "").await;
    for (number, length, first) in [(1, 100, "S0"), (2, 100, "S100"), (3, 50, "S200")] {
        let rows = split(number).await.expect(200).json()["rows"].take();
        assert_eq!((rows.as_array().unwrap().len(), &rows[0]["cells"][0]), (length, &json!(first)));
    }
    split(4).await.expect(404);
    let taken: Vec<_> = site.steps().await.iter().filter_map(rows_taken).filter(|rows| *rows > 0).collect();
    assert_eq!(taken, [40, 40, 40, 40, 40, 40, 10]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_parallelism_setting_alone_changes_the_peak() {
    for (setting, peak) in [("2", 2), ("6", 6)] {
        let settings = &[("EnableParallelProcessing", "True"), ("MaxDegreeOfParallelism", setting)];
        let site = Plan { settings, sandbox: timed_sandbox(10.0), ..Plan::default() }.start().await;
        site.assert_imported(site.import(people(2000)).await, 2000);
        assert_eq!(site.sandbox.stats().peak_in_flight, peak);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_target_never_outlasts_the_window() {
    let settings = &[("SafeWindowSeconds", "2")];
    let mut site = Plan { settings, sandbox: timed_sandbox(1.0), ..Plan::default() }.start().await;
    site.assert_imported(site.import(people(120)).await, 120);
    assert_took_several_windows(&mut site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hanging_target_and_hanging_telemetry_never_outlast_the_window() {
    let (plan, writes) = (Plan::default(), Arc::new(AtomicUsize::new(0)));
    let (sandbox, counted) = (plan.sandbox.clone(), writes.clone());
    // The first write lands and the second does not. Neither is ever answered.
    let target = mock(move |request| {
        let (sandbox, number) = (sandbox.clone(), is_write(&request).then(|| counted.fetch_add(1, Ordering::Relaxed)));
        async move {
            match number {
                Some(0) => drop(pass_on(sandbox, request).await),
                Some(1) => {}
                _ => return pass_on(sandbox, request).await,
            }
            std::future::pending().await
        }
    });
    let insights = format!("InstrumentationKey=k;IngestionEndpoint={}", mock(|_| std::future::pending::<()>()).await);
    let settings =
        &[("SafeWindowSeconds", "4"), ("SettleSeconds", "1"), ("APPLICATIONINSIGHTS_CONNECTION_STRING", &insights)];
    let mut site = Plan { settings, target: Some(target.await), ..plan }.start().await;
    site.assert_imported(site.import(people(40)).await, 40);
    assert!(writes.load(Ordering::Relaxed) > 2);
    assert_took_several_windows(&mut site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn throttling_and_outages_use_up_no_delivery() {
    let (plan, writes) = (Plan::default(), Arc::new(AtomicUsize::new(0)));
    let sandbox = plan.sandbox.clone();
    let target = mock(move |request| {
        let (sandbox, number) = (sandbox.clone(), is_write(&request).then(|| writes.fetch_add(1, Ordering::Relaxed)));
        async move {
            match number {
                Some(0 | 1) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                Some(2 | 3) => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3")]).into_response(),
                _ => pass_on(sandbox, request).await,
            }
        }
    });
    let settings = &[("SafeWindowSeconds", "2"), ("SettleSeconds", "1")];
    let mut site = Plan { settings, target: Some(target.await), ..plan }.start().await;
    site.assert_imported(site.import(people(10)).await, 10);
    assert_took_several_windows(&mut site).await;
}

fn doubled() -> Options {
    Options { deliver_twice: true, ..Options::default() }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_processes_given_every_message_write_each_record_once() {
    let settings = &[("BatchSize", "100"), ("RowBatchSize", "40"), ("EnableParallelProcessing", "True")];
    let mut site = Plan { settings, host: doubled(), ..Plan::default() }.start().await;
    site.assert_imported(site.import(people(250)).await, 250);
    assert_eq!(site.sandbox.stats().write_operations, 250);
    let steps = site.steps().await;
    let worked = steps.iter().filter_map(rows_taken).count();
    assert!(steps.len() >= 2 * worked && steps.len() <= 8 * worked, "{worked} of {steps:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn imports_take_turns_over_two_processes_and_keep_their_order() {
    let settings = &[("MaxConcurrentImports", "1"), ("RowBatchSize", "20")];
    let site = Plan { settings, host: doubled(), sandbox: timed_sandbox(5.0), ..Plan::default() }.start().await;
    site.call(Method::PUT, "/templates/Others", PEOPLE).await.expect(200);
    let first = site.submit("", people(60)).await;
    let other = site.call(Method::POST, "/imports?template=Others&fileName=a.csv", people(60).replace('S', "T")).await;
    // A new version that calls itself something else still waits for the first import.
    site.call(Method::PUT, "/templates/PEOPLE", PEOPLE.replace("People", "Renamed")).await.expect(200);
    let last = site.submit("", "ID,Last\nS59,Newest\n").await;
    // Parsing reads metadata without a turn.
    while site.runs().state(last.field("trackingId").parse().unwrap()).await.unwrap().unwrap().total_rows.is_none() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    site.sandbox.reset_stats();
    for reply in [last, other, first] {
        assert_eq!(site.poll(reply).await.expect(200).field("status"), "Succeeded");
    }
    assert_eq!((site.contacts().len(), site.sandbox.stats().peak_in_flight), (120, 1));
    assert!(site.contacts().contains(&"S59,Newest".into()));
}

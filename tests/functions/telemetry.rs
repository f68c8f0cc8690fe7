//! What a real import sends to Application Insights.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde_json::Value;

use crate::recovery::two_hours_ago;
use crate::support::files::people;
use crate::support::site::{Site, mock, people_with_a_mistake, submit_silently};

/// A row of the `traces` table.
#[derive(Clone, Debug)]
struct Trace {
    timestamp: Timestamp,
    message: String,
    dimensions: BTreeMap<String, String>,
}

type Traces = Arc<Mutex<Vec<Trace>>>;

async fn watched_site() -> (Site, Traces) {
    let traces = Traces::default();
    let kept = traces.clone();
    let address = mock(move |request| {
        let items: Vec<Value> = serde_json::from_slice(request.body()).unwrap();
        kept.lock().unwrap().extend(items.iter().map(|item| Trace {
            timestamp: item["time"].as_str().unwrap().parse().unwrap(),
            message: item["data"]["baseData"]["message"].as_str().unwrap().into(),
            dimensions: serde_json::from_value(item["data"]["baseData"]["properties"].clone()).unwrap(),
        }));
        async {}
    });
    let connection = format!("InstrumentationKey=k;IngestionEndpoint={}", address.await);
    (Site::with(&[("APPLICATIONINSIGHTS_CONNECTION_STRING", &connection), ("RowBatchSize", "2")]).await, traces)
}

/// Reach's support query up to its last line: the seconds from Entered to Exiting, by `InvocationId`.
fn support_query(traces: &[Trace], tracking_id: &str, messages: [&str; 2]) -> BTreeMap<String, f64> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for trace in
        traces.iter().filter(|it| it.dimensions["Trackingid"] == tracking_id && messages.contains(&&*it.message))
    {
        assert_eq!(trace.dimensions["LogLevel"], "Information");
        groups.entry(trace.dimensions["InvocationId"].clone()).or_default().push(trace);
    }
    let seconds = |group: Vec<&Trace>| {
        let times = |start| group.iter().filter(move |it| it.message.starts_with(start)).map(|it| it.timestamp);
        times("Exiting").max().unwrap().duration_since(times("Entered").min().unwrap()).as_secs_f64()
    };
    groups.into_iter().map(|(invocation, group)| (invocation, seconds(group))).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_support_queries_time_every_invocation_of_one_import() {
    let (mut site, traces) = watched_site().await;
    let id = site.import(people_with_a_mistake()).await.expect(200).field("trackingId");
    let steps = site.steps().await;
    site.import(people(1)).await.expect(200);
    let traces = traces.lock().unwrap().clone();

    let parsing = [
        "Entered the queue trigger, OperationName : parsefile",
        "Exiting the queue trigger, OperationName : parsefile",
    ];
    let importing = [
        "Entered the queue trigger, OperationName :importrowdatas",
        "Exiting the queue trigger, OperationName :importrowdatas",
    ];
    for (function, messages, count) in [("parsefile", parsing, 1), ("importrowdatas", importing, 2)] {
        let seconds = support_query(&traces, &id, messages);
        assert_eq!(seconds.len(), count);
        for step in steps.iter().filter(|step| step.function == function) {
            let reported = seconds[&step.id.to_string()];
            assert!(0.0 < reported && reported <= step.duration.as_secs_f64(), "{reported} {step:?}");
        }
    }
    let endings = traces.iter().filter(|it| it.message == "Import ended" && it.dimensions["Trackingid"] == id);
    let endings: Vec<_> = endings.map(|it| [&it.dimensions["Status"], &it.dimensions["RowsFailed"]]).collect();
    assert_eq!(endings, [["PartiallySucceeded", "1"]]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_with_failed_rows_raises_no_alert() {
    let (mut site, traces) = watched_site().await;
    site.poll(site.submit("&dryRun=true", people_with_a_mistake()).await).await.expect(200);
    site.steps().await;
    let traces = traces.lock().unwrap();
    assert!(!traces.is_empty() && traces.iter().all(|trace| trace.message != "Import ended"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_timer_reports_a_long_wait_before_it_replies() {
    let (site, traces) = watched_site().await;
    let id = submit_silently(&two_hours_ago(&site), &people(1)).await.tracking_id;
    submit_silently(&site.runs(), &people(2)).await;
    site.host.fire_timer("wakestalled").await;
    let waits = traces.lock().unwrap().iter().filter(|it| it.message == "Import waiting").cloned().collect::<Vec<_>>();
    let [Trace { dimensions, .. }] = waits.try_into().unwrap();
    assert_eq!([&dimensions["Trackingid"], &dimensions["Reason"]], [&id.to_string(), "Stalled"]);
    assert!(dimensions["WaitedSeconds"].parse::<u32>().unwrap() >= 7200);
}

#[tokio::test(flavor = "multi_thread")]
async fn canceling_a_waiting_import_reports_its_end_once() {
    let (site, traces) = watched_site().await;
    let id = submit_silently(&site.runs(), &people(1)).await.tracking_id;
    for _ in 0..2 {
        site.call(http::Method::POST, &format!("/imports/{id}/cancel"), "").await.expect(200);
    }
    let traces = traces.lock().unwrap();
    let endings = traces.iter().filter(|it| it.message == "Import ended").map(|it| &it.dimensions["Status"]);
    assert_eq!(endings.collect::<Vec<_>>(), ["Canceled"]);
}

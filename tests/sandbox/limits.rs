use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::client::*;

fn timed(scale: f64, servers: usize) -> Api {
    Api::with(|options| (options.time_scale, options.servers) = (Some(scale), servers))
}

/// The server time that a request is charged, in milliseconds.
async fn cost(api: &Api, request: impl Future<Output = Answer>) -> f64 {
    api.0.reset_stats();
    request.await;
    (api.0.stats().server_seconds * 1e4).round() / 10.0
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_work_has_its_cost_even_without_a_time_scale() {
    let api = Api::new();
    let start = Instant::now();
    assert_eq!(cost(&api, api.get("WhoAmI")).await, 40.0);
    assert_eq!(cost(&api, api.post(COURSES, course("A"))).await, 100.0);
    assert_eq!(cost(&api, api.bulk("Create", (0..10).map(course))).await, 290.0);
    assert_eq!(cost(&api, api.bulk("Create", ["B", "A", "C"].map(course))).await, 90.0);
    let query = "mshied_courses?$filter=Microsoft.Dynamics.CRM.In(PropertyName='mshied_coursenumber',PropertyValues=['1','2','X'])";
    assert_eq!(cost(&api, api.get(query)).await, 42.3);
    let parts = [
        part("POST contacts", "{}"),
        part("GET contacts", ""),
        part("POST accounts/Microsoft.Dynamics.CRM.CreateMultiple", typed("account", [json!({})])),
    ];
    assert_eq!(cost(&api, api.batch(&parts, "")).await, 40.0 + 50.0 + 11.0 + 25.0);
    assert_eq!(start.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_reply_waits_for_its_cost_and_the_network_at_scale() {
    let api = timed(10.0, 2);
    let start = Instant::now();
    let answer = api.post(COURSES, course("A")).await.is(204);
    assert_eq!(start.elapsed(), Duration::from_millis(13));
    assert_eq!(answer.header("x-ms-dop-hint"), "8");
    assert_eq!(answer.header("x-ms-ratelimit-time-remaining-xrm-requests"), "1,199.90");
}

#[tokio::test(start_paused = true)]
async fn a_write_lands_though_its_caller_hangs_up() {
    let api = timed(1.0, 2);
    assert!(api.post(COURSES, course("A")).now_or_never().is_none());
    api.get(&course_at("A")).await.is(200);
    assert_eq!(api.0.stats().peak_in_flight, 1);
}

#[tokio::test(start_paused = true)]
async fn each_server_takes_52_requests_at_once_and_the_cookie_pins_one() {
    let api = timed(1.0, 2);
    let first = api.get("WhoAmI").await;
    let affinity = first.header("set-cookie").split(';').next().unwrap();
    for (cookie, admitted) in [("other=1", 104), (affinity, 52)] {
        let headers = [("cookie", cookie)];
        let mut answers = join_all((0..110).map(|_| api.send("GET WhoAmI", &headers, ""))).await;
        answers.retain(|answer| answer.status != 200);
        assert_eq!(answers.len(), 110 - admitted);
        assert_eq!(answers.remove(0).fails(429, "0x80072326").header("retry-after"), "1");
    }
    assert_eq!(api.0.stats().throttled, 6 + 58);
}

#[tokio::test(start_paused = true)]
async fn execution_time_runs_out_for_one_identity_until_the_window_slides() {
    let api = timed(10.0, 1);
    let path = api.create(COURSES, course("A")).await;
    // 25.04 s each, so the 48th passes 1,200 s.
    let update = || api.bulk("Update", vec![json!({"mshied_courseid": id_of(&path)}); 1000]);
    let answers = join_all((0..49).map(|_| update())).await;
    assert_eq!(answers.iter().filter(|answer| answer.status == 204).count(), 48);

    let refused = api.post(COURSES, course("B")).await.fails(429, "0x80072321");
    assert_eq!(refused.header("retry-after"), "28");
    assert_eq!(api.0.rows("mshied_course").len(), 1);
    api.send("GET WhoAmI", &[("authorization", "Bearer other")], "").await.is(200);
    sleep(Duration::from_secs(27)).await;
    api.get("WhoAmI").await.is(429);
    sleep(Duration::from_secs(1)).await;
    api.get("WhoAmI").await.is(200);
}

#[tokio::test(start_paused = true)]
async fn six_thousand_requests_fill_a_window() {
    let api = timed(1.0, 1);
    for _ in 0..120 {
        join_all((0..50).map(|_| api.get("WhoAmI"))).await;
    }
    assert_eq!(api.0.stats().throttled, 0);
    let refused = api.get("WhoAmI").await.fails(429, "0x80072322");
    assert_eq!(refused.header("retry-after"), "292");
    sleep(Duration::from_secs(292)).await;
    api.get("WhoAmI").await.is(200);
}

#[tokio::test]
async fn without_a_time_scale_there_are_no_limits_but_overlap_is_seen() {
    let api = Api::with(|options| options.keep_log = true);
    let body = |n| json!({"mshied_coursenumber": format!("C{n}"), "mshied_name": "Name"});
    join_all((0..120).map(|n| api.post(COURSES, body(n)))).await;
    api.get("contacts?$top=1").await;
    let stats = api.0.stats();
    assert_eq!((stats.requests, stats.throttled, stats.peak_in_flight), (121, 0, 120));
    assert_eq!((stats.write_requests, stats.write_operations, stats.columns_written), (120, 120, 240));
    assert_eq!(api.0.log()[120].target, "/api/data/v9.2/contacts?$top=1");
    api.0.reset_stats();
    assert!(api.0.log().is_empty());
}

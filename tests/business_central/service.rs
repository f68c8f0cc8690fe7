//! The sandbox's Business Central, called directly.

use std::time::Duration;

use futures::future::join_all;
use reach_import::sandbox::BusinessCentralOptions;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::world::World;
use crate::timed;

const COMPANY: &str = "companies(5a9db0c5-0000-4000-8000-00000000bc01)";

async fn call(world: &World, method: &str, address: &str, headers: &[(&str, &str)], body: Value) -> (u16, Value) {
    let url = format!("https://sandbox.invalid/v2.0/sandbox/api/v2.0/{}", address.replace(' ', "%20"));
    let usual = [("authorization", "Bearer a"), ("content-type", "application/json"), ("accept", "application/json")];
    let request = http::Request::builder().method(method).uri(url);
    let request = usual.iter().chain(headers).fold(request, |request, (name, value)| request.header(*name, *value));
    let reply = world.sandbox.handle(request.body(body.to_string().into()).unwrap()).await;
    (reply.status().as_u16(), serde_json::from_slice(reply.body()).unwrap_or_default())
}

fn creates(names: &[&str]) -> Value {
    let create = |name| {
        let headers = json!({"Content-Type": "application/json"});
        json!({"method": "POST", "url": format!("{COMPANY}/customers"), "headers": headers, "body": {"displayName": name}})
    };
    json!({"requests": names.iter().map(create).collect::<Vec<_>>()})
}

#[tokio::test(start_paused = true)]
async fn it_refuses_what_business_central_refuses() {
    let world = World::new();
    let one = format!("customers({})", world.add("customers", json!({"number": "a", "displayName": "A"})));
    let long_filter = format!("customers?$filter=number eq '{}'", "x".repeat(21));
    let cases = [
        ("POST", "customers", None, json!({"number": "A", "displayName": "B"}), "Internal_EntityWithSameKeyExists"),
        ("POST", "customers", None, json!({"number": "B"}), "BadRequest_RequiredParamNotProvided"),
        ("POST", "customers", None, json!({"city": "x".repeat(31)}), "Application_StringExceededLength"),
        ("POST", "customers", None, json!({"city": null}), "Application_EvaluateException"),
        ("POST", "customers", None, json!({"balanceDue": 1}), "BadRequest_InvalidOperation"),
        ("POST", "customers", Some(("data-access-intent", "ReadOnly")), json!({}), "BadRequest_InvalidOperation"),
        ("POST", "salesOrders", None, json!({"customerNumber": "NONE"}), "Internal_InvalidTableRelation"),
        ("POST", "accounts", None, json!({}), "BadRequest_MethodNotAllowed"),
        ("PATCH", &one, None, json!({}), "BadRequest_InvalidToken"),
        ("PATCH", &one, Some(("if-match", "W/\"old\"")), json!({}), "Request_EntityChanged"),
        ("GET", &long_filter, None, json!({}), "Application_FilterErrorException"),
        ("GET", "customers?$filter=number eq 'A' or city eq 'B'", None, json!({}), "BadRequest_MethodNotImplemented"),
        ("GET", "customers?$filter=number in ('A')", None, json!({}), "BadRequest"),
        ("GET", "salesOrderLines", None, json!({}), "Application_DialogException"),
    ];
    for (method, address, header, body, code) in cases {
        let (_, reply) = call(&world, method, &format!("{COMPANY}/{address}"), header.as_slice(), body).await;
        assert_eq!(reply["error"]["code"], code, "{method} {address}");
    }
    assert_eq!(call(&world, "POST", "$batch", &[], creates(&["A"; 101])).await.0, 400);
    assert_eq!(world.only("customers")["number"], "A");
}

#[tokio::test(start_paused = true)]
async fn a_batch_stops_at_a_failure_unless_asked_to_go_on() {
    for (header, expected) in
        [(None, vec![201, 400]), (Some(("prefer", "odata.continue-on-error")), vec![201, 400, 201])]
    {
        let world = World::new();
        let (status, reply) = call(&world, "POST", "$batch", header.as_slice(), creates(&["A", "", "C"])).await;
        let statuses: Vec<_> =
            reply["responses"].as_array().unwrap().iter().map(|part| part["status"].as_u64().unwrap()).collect();
        assert_eq!((status, world.all("customers").len()), (200, expected.len() - 1));
        assert_eq!(statuses, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn five_run_and_ninety_five_wait() {
    let (world, started) = (timed(Default::default()), Instant::now());
    let replies = join_all((0..101).map(|_| call(&world, "POST", "$batch", &[], creates(&["A"])))).await;
    assert_eq!(replies.iter().filter(|(status, _)| *status == 429).count(), 1);
    assert_eq!(started.elapsed(), Duration::from_millis(20 * (40 + 50) + 30));
}

#[tokio::test(start_paused = true)]
async fn six_thousand_requests_fill_the_window() {
    let world = timed(Default::default());
    let read = async || call(&world, "GET", "companies", &[], Value::Null).await.0;
    for _ in 0..1_200 {
        assert_eq!(join_all((0..5).map(|_| read())).await, [200; 5]);
    }
    assert_eq!(read().await, 429);
    tokio::time::sleep(Duration::from_secs(300)).await;
    assert_eq!(read().await, 200);
}

#[tokio::test(start_paused = true)]
async fn a_request_is_cancelled_after_eight_minutes_and_keeps_what_it_wrote() {
    let world = timed(BusinessCentralOptions { extension_time: Duration::from_secs(200), ..Default::default() });
    let started = Instant::now();
    assert_eq!(call(&world, "POST", "$batch", &[], creates(&["A", "B", "C"])).await.0, 408);
    assert_eq!((started.elapsed().as_secs(), world.all("customers").len()), (480, 2));
}

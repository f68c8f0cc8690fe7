use std::time::Duration;

use reach_import::sandbox::FaultKind::{self, *};
use reach_import::sandbox::Requests::{Any, Read, Write};
use reach_import::sandbox::{Faults, LaterParts, ThrottledPart, Unverified};
use serde_json::json;
use tokio::time::sleep;

use crate::client::*;

/// Strikes the next request, or the second part of it.
fn strike(api: Api, kind: FaultKind) -> Api {
    api.0.set_faults(Faults { part: Some(1), ..Faults::scripted([(kind, Any, 1)]) });
    api
}

#[tokio::test(start_paused = true)]
async fn each_kind_gives_its_reply_strikes_once_and_writes_or_does_not() {
    // The kind, the status of a whole reply, some of its body, and the records written.
    let cases = [
        (RequestLimit, Some(429), "0x80072322", 0),
        (ExecutionLimit, Some(429), "0x80072321", 0),
        (ConcurrencyLimit, Some(429), "0x80072326", 0),
        (BadGateway, Some(502), "", 0),
        (Unavailable, Some(503), "", 0),
        (GatewayTimeout, Some(504), "", 0),
        (BadGatewayAfterCommit, Some(502), "", 1),
        (UnavailableAfterCommit, Some(503), "", 1),
        (GatewayTimeoutAfterCommit, Some(504), "", 1),
        (Deadlock, Some(500), "Sql Number: 1205", 0),
        (ServerError, Some(500), "0x80040216", 0),
        (GatewayPage, Some(502), "<html>", 0),
        (GatewayPageAsSuccess, Some(200), "<html>", 0),
        (TokenRefusedOnce, Some(401), "", 0),
        (Revoked, Some(403), "0x80072560", 0),
        (MissingPrivilege, Some(403), "0x80040220", 0),
        (CutOffBody, Some(200), "@odata.context", 1),
        (DroppedMidBody, None, "@odata.context", 1),
        (LostRequest, None, "", 0),
        (LostReply, None, "", 1),
    ];
    for (kind, status, text, written) in cases {
        let api = strike(Api::new(), kind);
        let answer = api.bulk("Create", [course("A")]).await;
        assert_eq!((!answer.dropped).then_some(answer.status), status, "{kind:?}");
        assert!(answer.text.contains(text) && !answer.text.ends_with("]}"), "{kind:?}: {}", answer.text);
        assert_eq!(answer.headers.get("retry-after").is_some_and(|wait| wait == "5"), status == Some(429));
        assert_eq!(api.0.rows("mshied_course").len(), written, "{kind:?}");
        api.post(COURSES, course("B")).await.is(204);
        assert_eq!(api.0.stats().faults, [(kind, 1)].into());
    }
}

#[tokio::test(start_paused = true)]
async fn a_hang_never_writes_and_a_late_commit_does_after_its_caller_has_left() {
    let cases = [(Hang, None, 0), (LateCommit, None, 1), (GatewayTimeoutBeforeLateCommit, Some(504), 1)];
    for (kind, status, written) in cases {
        let api = strike(Api::with(|options| options.keep_log = true), kind);
        let commit_is_near = sleep(Duration::from_secs(59));
        assert_eq!(patiently(api.post(COURSES, course("A"))).await.map(|answer| answer.status), status);
        commit_is_near.await;
        api.get(&course_at("A")).await.is(404);
        sleep(Duration::from_secs(1)).await;
        assert_eq!(api.0.rows("mshied_course").len(), written);
        assert_eq!(api.0.stats().flow_triggers, written as u64);
        assert_eq!(api.0.log()[0].status, status.unwrap_or(0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_commit_overwrites_a_later_update_but_cannot_break_a_key() {
    let api = Api::new();
    let path = api.create(COURSES, course("A")).await;
    api.0.set_faults(Faults { late_commit_seconds: 30.0, ..Faults::scripted([(LateCommit, Any, 2)]) });
    assert!(patiently(api.patch(&path, json!({"mshied_name": "old"}))).await.is_none());
    assert!(patiently(api.post(COURSES, course("B"))).await.is_none());
    api.patch(&path, json!({"mshied_name": "new"})).await.is(204);
    api.post(COURSES, course("B")).await.is(204);
    sleep(Duration::from_secs(30)).await;
    assert_eq!(api.stored("mshied_course", "mshied_name"), json!(["old", null]));
}

#[tokio::test]
async fn a_script_runs_in_order_and_each_step_waits_for_its_kind_of_request() {
    let api = Api::new();
    let script = [(Pass, Write, 1), (Unavailable, Write, 2), (BadGateway, Read, 1), (RequestLimitInBatch, Any, 1)];
    api.0.set_faults(Faults::scripted(script));
    let reads = [part("GET contacts", "")];
    api.post(COURSES, course("A")).await.is(204);
    api.batch(&reads, "").await.is(200);
    api.batch(&[reads[0].clone(), add_course("B")], "").await.is(503);
    api.post(COURSES, course("B")).await.is(503);
    api.post(COURSES, course("B")).await.is(204);
    api.get("contacts").await.is(502);
    api.get("contacts").await.is(200);
    api.batch(&reads, "").await.is(429);
    api.batch(&reads, "").await.is(200);
}

#[tokio::test(start_paused = true)]
async fn a_seed_replays_its_faults_at_about_their_rates() {
    let run = async |seed| {
        let api = Api::new();
        api.0.set_faults(Faults {
            seed,
            rates: FaultKind::TRANSIENT.map(|kind| (kind, 0.02)).into(),
            ..Faults::default()
        });
        let mut replies = Vec::new();
        for number in 0..500 {
            let parts = [add_course(&format!("A{number}")), add_course(&format!("B{number}"))];
            replies.push(patiently(api.batch(&parts, CONTINUE)).await.map(|answer| answer.text));
        }
        (replies, api.course_numbers(), api.0.stats().faults)
    };
    let first = run(7).await;
    assert!(first == run(7).await && first != run(8).await);
    assert_eq!(first.2.len(), FaultKind::TRANSIENT.len());
    assert!((200..280).contains(&first.2.values().sum::<u64>()), "{:?}", first.2);
}

#[tokio::test]
async fn an_expired_token_is_refused_until_another_is_shown() {
    let api = strike(Api::new(), TokenExpired);
    for _ in 0..3 {
        assert!(api.get("WhoAmI").await.is(401).header("www-authenticate").starts_with("Bearer "));
    }
    api.send("GET WhoAmI", &[("authorization", "Bearer fresh")], "").await.is(200);
    api.get("WhoAmI").await.is(200);
}

#[tokio::test]
async fn a_fault_on_a_part_spares_the_others_but_undoes_its_change_set() {
    let kinds = [
        (RequestLimitInBatch, 429, "0x80072322"),
        (ExecutionLimitInBatch, 429, "0x80072321"),
        (ConcurrencyLimitInBatch, 429, "0x80072326"),
        (Deadlock, 500, "0x80044150"),
    ];
    for (kind, status, code) in kinds {
        let api = strike(Api::new(), kind);
        let answer = api.batch(&["A", "B", "C"].map(add_course), "").await.is(status);
        assert!(answer.statuses() == [204, status] && answer.text.contains(code));
        assert_eq!((api.course_numbers(), api.0.stats().faults), (json!(["A"]), [(kind, 1)].into()));

        let api = strike(Api::new(), kind);
        let parts = [change_set(&[(1, add_course("A")), (2, add_course("B"))]), add_course("C")];
        assert_eq!(api.batch(&parts, CONTINUE).await.is(200).statuses(), [status, 204]);
        assert_eq!(api.course_numbers(), json!(["C"]));
    }
}

#[tokio::test]
async fn the_shape_of_a_throttled_part_and_the_fate_of_later_ones_are_switches() {
    let usual = Unverified::default().throttled_part;
    let other = ThrottledPart { flat_body: false, has_retry_after: true, throttles_batch: true, ..usual };
    let cases = [
        (usual, 200, vec![204, 429, 204, 204], json!(["A", "C", "D"])),
        (ThrottledPart { later_parts: LaterParts::Throttled, ..other }, 429, vec![204, 429, 429, 429], json!(["A"])),
        (ThrottledPart { later_parts: LaterParts::Dropped, ..usual }, 200, vec![204, 429], json!(["A"])),
    ];
    for (shape, outer, inner, kept) in cases {
        let api = strike(Api::supposing(|unverified| unverified.throttled_part = shape), RequestLimitInBatch);
        let answer = api.batch(&["A", "B", "C", "D"].map(add_course), CONTINUE).await.is(outer);
        assert_eq!((answer.statuses(), api.course_numbers()), (inner, kept));
        assert!(answer.text.contains("429 Unknown Status Code"));
        assert_eq!(answer.text.contains("\"ErrorCode\""), shape.flat_body);
        assert_eq!(answer.text.contains("Retry-After: 5"), shape.has_retry_after);
    }
}

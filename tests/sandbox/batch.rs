use serde_json::json;

use crate::client::*;

#[tokio::test]
async fn a_failure_stops_a_batch_unless_it_is_told_to_continue() {
    let parts = ["A", "a", "B"].map(add_course);
    let cases = [("", 412, vec![204, 412], json!(["A"])), (CONTINUE, 200, vec![204, 412, 204], json!(["A", "B"]))];
    for (prefer, outer, inner, kept) in cases {
        let api = Api::new();
        assert_eq!(api.batch(&parts, prefer).await.is(outer).statuses(), inner);
        assert_eq!(api.stored("mshied_course", "mshied_coursenumber"), kept);
    }
}

#[tokio::test]
async fn a_failed_change_set_keeps_nothing_and_answers_with_one_part() {
    let api = Api::new();
    let set = change_set(&[(1, add_course("A")), (2, add_course("a")), (3, add_course("B"))]);
    let answer = api.batch(&[set, add_course("C")], CONTINUE).await.is(200);
    assert_eq!(answer.statuses(), [412, 204]);
    assert!(answer.text.contains("Content-ID: 2\r\n"));
    assert_eq!(api.stored("mshied_course", "mshied_coursenumber"), json!(["C"]));
}

#[tokio::test]
async fn a_content_id_refers_back_but_not_forward() {
    let api = Api::new();
    let account = (1, part("POST accounts", "{}"));
    let rename = (2, part("PATCH $1", json!({"name": "Elm High"})));
    let contact = (3, part("POST contacts", json!({"parentcustomerid_account@odata.bind": "$1"})));
    api.batch(&[change_set(&[contact.clone(), account.clone()])], "").await.is(400);
    let answer = api.batch(&[change_set(&[account, rename, contact])], "").await.is(200);
    assert!(answer.text.contains("boundary=changesetresponse_"));
    assert_eq!(api.stored("account", "name"), json!(["Elm High"]));
    assert_eq!(api.stored("contact", "_parentcustomerid_value"), api.stored("account", "accountid"));
}

#[tokio::test]
async fn a_malformed_batch_gets_the_flat_error_and_runs_nothing() {
    let api = Api::new();
    let batches = [
        vec![change_set(&[(1, add_course("A")), (1, add_course("B"))])],
        vec![add_course("A"), change_set(&[(1, part("GET contacts", ""))])],
        vec![add_course("A").replace("\r\n", "\n")],
        vec![add_course("A"); 1001],
    ];
    for parts in batches {
        let body = api.batch(&parts, CONTINUE).await.is(400).json();
        assert!(body["error"].is_null() && body["ExceptionMessage"].is_string());
    }
    assert!(api.0.rows("mshied_course").is_empty());
}

#[tokio::test]
async fn a_boundary_that_does_not_match_succeeds_at_nothing() {
    let api = Api::new();
    let headers = [("content-type", "multipart/mixed; boundary=other")];
    let answer = api.send("POST $batch", &headers, multipart("outer", &[add_course("A")])).await;
    assert!(answer.is(200).statuses().is_empty());
    assert!(api.0.rows("mshied_course").is_empty());
}

#[tokio::test]
async fn parts_may_be_bulk_actions_and_reads_but_inherit_no_headers() {
    let api = Api::new();
    let bulk = format!("POST {ROOT}mshied_courses/Microsoft.Dynamics.CRM.CreateMultiple");
    let parts = [
        part(&bulk, typed("mshied_course", [course("A")])),
        part(&format!("GET {}", course_at("A")), ""),
        add_course("B"),
        part("POST $batch", ""),
    ];
    let answer = api.batch(&parts, "return=representation").await;
    assert_eq!(answer.statuses(), [200, 200, 204, 400]);
}

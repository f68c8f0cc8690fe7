use reach_import::sandbox::{Denial, FaultKind, Faults, Privilege};
use serde_json::json;

use crate::client::*;

const OTHER_USER: [(&str, &str); 1] = [("authorization", "Bearer other")];

#[tokio::test(start_paused = true)]
async fn a_record_can_fail_or_hang_every_call_that_carries_it() {
    let api = Api::new();
    let (hang_containing, fail_containing) = (Some("SLOW".into()), Some("BAD".into()));
    api.0.set_faults(Faults { hang_containing, fail_containing, ..Faults::default() });
    for _ in 0..2 {
        api.bulk("Create", ["A", "BAD1"].map(course)).await.fails(500, "0x80040216");
        assert!(patiently(api.bulk("Create", ["A", "SLOW1"].map(course))).await.is_none());
    }
    assert_eq!(api.course_numbers(), json!([]));
    assert!(patiently(api.batch(&["A", "BAD", "B", "SLOW", "C"].map(add_course), CONTINUE)).await.is_none());
    assert_eq!(api.course_numbers(), json!(["A", "B"]));
    assert_eq!(api.0.stats().faults, [(FaultKind::ServerError, 3), (FaultKind::Hang, 3)].into());
}

#[tokio::test]
async fn a_revoked_identity_is_refused_until_the_faults_are_replaced() {
    let api = Api::new();
    api.0.set_faults(Faults { revoked: vec!["first-token".into()], ..Faults::default() });
    api.get("WhoAmI").await.fails(403, "0x80072560");
    api.send("GET WhoAmI", &OTHER_USER, "").await.is(200);
    api.post(COURSES, course("A")).await.fails(403, "0x80072560");
    api.0.set_faults(Faults::default());
    api.post(COURSES, course("A")).await.is(204);
}

#[tokio::test]
async fn a_missing_privilege_stops_only_its_action_on_its_table_by_its_user() {
    use Privilege::*;
    for privilege in [Read, Create, BypassCustomBusinessLogic, Write, Delete] {
        let api = Api::new();
        let path = api.create("contacts", json!({})).await;
        let denial = Denial { privilege, table: Some("contact".into()), token: Some("first-token".into()) };
        api.0.set_faults(Faults { denied: vec![denial], ..Faults::default() });
        let bypass = [("MSCRM.BypassBusinessLogicExecution", "CustomAsync")];
        let attempts = [
            (vec![Read], api.get(&path).await),
            (vec![Create], api.post("contacts", json!({})).await),
            (vec![Write, BypassCustomBusinessLogic], api.send(&format!("PATCH {path}"), &bypass, "{}").await),
            (vec![Delete], api.delete(&path).await),
            (vec![], api.post("accounts", json!({})).await),
            (vec![], api.send("POST contacts", &OTHER_USER, "{}").await),
        ];
        for (needs, answer) in attempts {
            match needs.contains(&privilege) {
                true => drop(answer.fails(403, "0x80040220")),
                false => assert!(answer.status < 300, "{privilege:?}: {}", answer.text),
            }
        }
    }
}

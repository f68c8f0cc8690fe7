use serde_json::json;

use crate::client::*;

const LOGIC: &str = "MSCRM.BypassBusinessLogicExecution";
const NO_FLOWS: (&str, &str) = ("MSCRM.SuppressCallbackRegistrationExpanderJob", "true");

#[tokio::test]
async fn only_bypassing_synchronous_logic_skips_the_plug_in_and_a_wrong_value_is_refused() {
    let api = Api::with(|options| options.reject_containing = Some("BAD".into()));
    let body = json!({"lastname": "BAD"});
    api.send("POST contacts", &[(LOGIC, "CustomSync,CustomAsync")], &body).await.is(204);
    api.send("POST contacts", &[(LOGIC, "CustomAsync")], &body).await.fails(400, "0x80040265");
    for header in [(LOGIC, "true"), (LOGIC, "CustomSyncs"), (LOGIC, ""), (NO_FLOWS.0, "yes")] {
        api.send("POST contacts", &[header], "{}").await.fails(400, "0x80040203");
    }
    let bare = part("POST contacts", &body);
    let bypassing = bare.replace("HTTP/1.1\r\n", &format!("HTTP/1.1\r\n{LOGIC}: CustomSync\r\n"));
    assert_eq!(api.batch_with(&[bypassing, bare], (LOGIC, "CustomSync")).await.statuses(), [204, 400]);
}

#[tokio::test]
async fn each_record_that_stays_written_triggers_flows_unless_they_are_suppressed() {
    let api = Api::new();
    api.bulk("Create", ["A", "B"].map(course)).await.is(200);
    api.send("POST mshied_courses", &[(LOGIC, "CustomSync,CustomAsync")], course("C")).await.is(204);
    api.delete(&course_at("C")).await.is(204);
    assert_eq!(api.0.stats().flow_triggers, 4);

    api.send("POST mshied_courses", &[NO_FLOWS], course("C")).await.is(204);
    api.bulk("Create", ["D", "A"].map(course)).await.is(412);
    api.batch(&[change_set(&[(1, add_course("D")), (2, add_course("A"))])], "").await.is(412);
    assert_eq!(api.0.stats().flow_triggers, 4);
    api.batch_with(&[add_course("D")], NO_FLOWS).await.is(200);
    assert_eq!(api.0.stats().flow_triggers, 5);
}

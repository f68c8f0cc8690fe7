use reach_import::sandbox::{FaultKind, Faults, Requests};
use serde_json::json;

use crate::client::*;

#[tokio::test]
async fn a_record_is_edited_rekeyed_and_deleted_unseen_by_statistics_and_faults() {
    let api = Api::new();
    api.0.set_faults(Faults::scripted([(FaultKind::Unavailable, Requests::Any, 1)]));
    api.0.put_record("mshied_course", UNUSED_ID, course("A")).unwrap();
    api.0.put_record("mshied_course", UNUSED_ID, course("B")).unwrap();
    assert_eq!(api.course_numbers(), json!(["B"]));
    assert!(api.0.put_record("mshied_course", UNUSED_ID, json!({"nonsense": 1})).is_err());
    api.0.delete_record("mshied_course", UNUSED_ID).unwrap();
    assert!(api.0.delete_record("mshied_course", UNUSED_ID).is_err());
    let stats = api.0.stats();
    assert_eq!((stats.requests, stats.write_operations, stats.flow_triggers, stats.server_seconds), (0, 0, 0, 0.0));
    api.get("WhoAmI").await.is(503);
}

#[tokio::test]
async fn a_hook_runs_once_between_a_read_and_the_chosen_write() {
    let api = Api::new();
    let path = api.create(COURSES, course("A")).await;
    let id = id_of(&path).to_owned();
    api.0.before_write(1, move |sandbox| sandbox.put_record("mshied_course", &id, course("B")).unwrap());
    api.create("contacts", json!({})).await;
    let read = api.get(&course_at("A")).await.is(200);
    api.send(&format!("PATCH {path}"), &[("if-match", read.header("etag"))], "{}").await.fails(412, "0x80060882");
    api.patch(&path, course("C")).await.is(204);
    api.create("contacts", json!({})).await;
    assert_eq!(api.course_numbers(), json!(["C"]));
}

#[tokio::test]
async fn a_dropped_column_is_gone_from_everywhere_in_that_sandbox_alone() {
    let (api, other) = (Api::new(), Api::new());
    let path = api.create("contacts", json!({"jobtitle": "Dean"})).await;
    api.0.drop_column("contact", "jobtitle");
    api.0.drop_column("contact", "mshied_advisorid");
    let queries = [
        "$select=jobtitle",
        "$orderby=jobtitle",
        "$filter=jobtitle eq 'Dean'",
        "$filter=Microsoft.Dynamics.CRM.In(PropertyName='jobtitle',PropertyValues=['Dean'])",
    ];
    for query in queries {
        api.get(&format!("contacts?{query}")).await.is(400);
        other.get(&format!("contacts?{query}")).await.is(200);
    }
    for body in [json!({"jobtitle": "Dean"}), json!({"mshied_Advisorid@odata.bind": path})] {
        api.patch(&path, body).await.fails(400, "0x80048d19");
    }
    let definition = "EntityDefinitions(LogicalName='contact')";
    let reads = [
        "contacts".to_owned(),
        format!("{definition}/Attributes"),
        format!("{definition}?$expand=Attributes,ManyToOneRelationships"),
    ];
    for read in reads {
        let text = api.get(&read).await.is(200).text;
        assert!(text.contains("lastname") && !text.contains("jobtitle") && !text.contains("mshied_advisorid"));
    }
    let attribute = format!("{definition}/Attributes(LogicalName='jobtitle')");
    api.get(&attribute).await.is(404);
    other.get(&attribute).await.is(200);
}

#[test]
#[should_panic(expected = "mshied_course cannot do without mshied_coursenumber")]
fn a_key_column_cannot_be_dropped() {
    Api::new().0.drop_column("mshied_course", "mshied_coursenumber");
}

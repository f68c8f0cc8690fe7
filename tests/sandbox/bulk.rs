use serde_json::{Value, json};

use crate::client::*;

fn keyed(number: &str, name: &str) -> Value {
    json!({"@odata.id": course_at(number), "mshied_name": name})
}

#[tokio::test]
async fn one_bad_target_undoes_the_whole_call() {
    let api = Api::new();
    api.bulk("Create", ["A", "B", "a"].map(course)).await.fails(412, "0x80060892");
    assert!(api.0.rows("mshied_course").is_empty());

    let ids = api.bulk("Create", ["A", "B"].map(course)).await.is(200).json()["Ids"].clone();
    assert_eq!(ids, api.stored("mshied_course", "mshied_courseid"));
    let renumber = |id: &Value| json!({"mshied_courseid": id, "mshied_coursenumber": "Z"});
    let targets = [renumber(&ids[0]), renumber(&json!(UNUSED_ID))];
    api.bulk("Update", targets).await.fails(404, "0x80040217");
    api.get(&course_at("A")).await.is(200);
    api.get(&course_at("Z")).await.is(404);
}

#[tokio::test]
async fn update_multiple_silently_keeps_the_first_of_two_targets() {
    let api = Api::new();
    let path = api.create(COURSES, course("A")).await;
    let targets = ["first", "second"].map(|name| json!({"mshied_courseid": id_of(&path), "mshied_name": name}));
    api.bulk("Update", targets).await.is(204);
    assert_eq!(api.stored("mshied_course", "mshied_name"), json!(["first"]));
}

#[tokio::test]
async fn upsert_multiple_returns_nothing_and_has_its_quirks() {
    let api = Api::new();
    api.bulk("Upsert", [keyed("A", "one"), keyed("a ", "two")]).await.is(400);
    let mut repeats_key = keyed("A", "again");
    repeats_key["mshied_coursenumber"] = "A".into();
    api.bulk("Upsert", [repeats_key.clone()]).await.fails(400, "0x80040216");

    let answer = api.bulk("Upsert", [keyed("A", "one"), keyed("B", "two")]).await;
    assert_eq!(answer.is(204).text, "");
    api.bulk("Upsert", [repeats_key]).await.is(204);
    assert_eq!(api.stored("mshied_course", "mshied_name"), json!(["again", "two"]));
}

#[tokio::test]
async fn targets_need_their_type_and_cannot_bind_to_each_other() {
    let api = Api::new();
    let action = "accounts/Microsoft.Dynamics.CRM.CreateMultiple";
    api.post(action, json!({"Targets": [{}]})).await.is(400);
    api.post(action, typed("contact", [json!({})])).await.is(400);
    let parent = json!({"accountid": UNUSED_ID});
    let child = json!({"parentaccountid@odata.bind": format!("accounts({UNUSED_ID})")});
    api.post(action, typed("account", [parent, child])).await.fails(404, "0x80040217");
}

#[tokio::test]
async fn the_probe_tells_which_tables_have_bulk_messages() {
    let api = Api::with(|options| options.tables_without_bulk = vec!["mshied_course".into()]);
    let cases = [
        ("CreateMultiple", "contact", 1),
        ("UpdateMultiple", "account", 1),
        ("UpsertMultiple", "contact", 0),
        ("CreateMultiple", "customeraddress", 0),
        ("CreateMultiple", "mshied_course", 0),
    ];
    for (message, table, expected) in cases {
        let filter = format!("sdkmessageid/name eq '{message}' and primaryobjecttypecode eq '{table}'");
        let found = api.read(&format!("sdkmessagefilters?$select=sdkmessagefilterid&$filter={filter}")).await;
        assert_eq!(found["value"].as_array().unwrap().len(), expected, "{filter}");
    }
    api.bulk("Create", [course("A")]).await.fails(400, "0x80040800");
}

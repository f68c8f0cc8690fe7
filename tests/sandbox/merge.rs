//! The `Merge` action, and the columns that it leaves behind.

use reach_import::sandbox::Faults;
use serde_json::{Value, json};

use crate::client::*;

fn record(table: &str, path: &str) -> Value {
    json!({"@odata.type": format!("Microsoft.Dynamics.CRM.{table}"), format!("{table}id"): id_of(path)})
}

fn merging(table: &str, target: &str, subordinate: &str) -> Value {
    json!({"Target": record(table, target), "Subordinate": record(table, subordinate), "PerformParentingChecks": false})
}

fn with(mut body: Value, name: &str, value: Value) -> Value {
    body[name] = value;
    body
}

async fn contact(api: &Api, last_name: &str) -> String {
    api.create("contacts", json!({"lastname": last_name})).await
}

async fn account_below(api: &Api, parent: &str) -> String {
    api.create("accounts", json!({"parentaccountid@odata.bind": parent})).await
}

#[tokio::test]
async fn the_subordinate_is_deactivated_with_its_values_and_the_target_gets_the_content() {
    for (table, set) in [("contact", "contacts"), ("account", "accounts")] {
        let api = Api::new();
        let target = api.create(set, json!({"emailaddress1": "kept@example.edu"})).await;
        let subordinate = api.create(set, json!({"emailaddress1": "old@example.edu", "emailaddress2": "b"})).await;
        let content = json!({"@odata.type": format!("Microsoft.Dynamics.CRM.{table}"), "telephone1": "555 0100"});
        api.post("Merge", with(merging(table, &target, &subordinate), "UpdateContent", content)).await.is(204);
        for (column, values) in [
            ("statecode", json!([0, 1])),
            ("statuscode", json!([1, 2])),
            ("merged", json!([false, true])),
            ("_masterid_value", json!([null, id_of(&target)])),
            ("emailaddress1", json!(["kept@example.edu", "old@example.edu"])),
            ("emailaddress2", json!([null, "b"])),
            ("telephone1", json!(["555 0100", null])),
        ] {
            assert_eq!(api.get(&format!("{set}?$select={column}")).await.is(200).column(column), values, "{column}");
        }
    }
}

#[tokio::test]
async fn nothing_but_a_merge_writes_its_two_columns() {
    let api = Api::new();
    let other = contact(&api, "Other").await;
    let forged = json!({"merged": true, "masterid@odata.bind": other});
    let path = api.create("contacts", forged.clone()).await;
    api.patch(&path, forged).await.is(204);
    let row = api.read(&path).await;
    assert_eq!((&row["merged"], &row["_masterid_value"]), (&json!(false), &Value::Null));
    for column in ["merged", "masterid"] {
        let about =
            api.read(&format!("EntityDefinitions(LogicalName='contact')/Attributes(LogicalName='{column}')")).await;
        assert_eq!(
            ["IsValidForCreate", "IsValidForUpdate", "IsValidForRead"].map(|it| about[it] == true),
            [false, false, true]
        );
    }
}

#[tokio::test]
async fn related_records_move_but_earlier_subordinates_make_a_chain() {
    let api = Api::new();
    let (first, second, third) = (contact(&api, "A").await, contact(&api, "B").await, contact(&api, "C").await);
    let score = api.create("mshied_testscores", json!({"mshied_StudentID@odata.bind": first})).await;
    let built_in = api.get(&format!("customeraddresses?$filter=_parentid_value eq {}", id_of(&first))).await;
    api.create("customeraddresses", json!({"parentid_contact@odata.bind": third})).await;
    let address = api.create("customeraddresses", json!({"parentid_contact@odata.bind": first})).await;
    api.0.merge_records("contact", id_of(&second), id_of(&first)).unwrap();
    api.0.merge_records("contact", id_of(&third), id_of(&second)).unwrap();

    assert_eq!(api.stored("contact", "_masterid_value"), json!([id_of(&second), id_of(&third), null]));
    assert_eq!(api.read(&score).await["_mshied_studentid_value"], id_of(&third));
    let address = api.read(&address).await;
    assert_eq!((&address["_parentid_value"], &address["addressnumber"]), (&json!(id_of(&third)), &json!(5)));
    let left = api.get(&format!("customeraddresses?$filter=_parentid_value eq {}", id_of(&first))).await;
    assert_eq!(left.column("customeraddressid"), built_in.column("customeraddressid"));
}

#[tokio::test]
async fn a_wrong_call_is_refused_and_changes_nothing() {
    let api = Api::new();
    let (one, other, inactive) = (contact(&api, "A").await, contact(&api, "B").await, contact(&api, "C").await);
    api.patch(&inactive, json!({"statecode": 1})).await.is(204);
    let (account, courses) = (api.create("accounts", json!({})).await, [course(1), course(2)]);
    let (algebra, botany) =
        (api.create(COURSES, courses[0].clone()).await, api.create(COURSES, courses[1].clone()).await);
    let (good, before) = (|| merging("contact", &one, &other), api.0.rows("contact"));
    let too_long = json!({"@odata.type": "Microsoft.Dynamics.CRM.contact", "firstname": "a".repeat(51)});
    for (body, status, code) in [
        (merging("contact", &one, &one), 400, "0x80045305"),
        (merging("contact", &one, &inactive), 400, "0x80045304"),
        (merging("contact", &inactive, &one), 400, "0x80045304"),
        (merging("contact", &one, &format!("contacts({UNUSED_ID})")), 404, "0x80040217"),
        (merging("mshied_course", &algebra, &botany), 400, "0x80040203"),
        (with(good(), "Subordinate", record("account", &account)), 400, "0x80040203"),
        (with(good(), "Subordinate", json!({"@odata.type": "Microsoft.Dynamics.CRM.contact"})), 400, "0x80040203"),
        (with(good(), "Subordinate", json!({"contactid": id_of(&other)})), 400, "0x80048d19"),
        (with(good(), "UpdateContent", json!({"lastname": "Untyped"})), 400, "0x80048d19"),
        (with(good(), "UpdateContent", too_long), 400, "0x80044331"),
        (with(good(), "Other", json!(1)), 400, "0x80048d19"),
        (json!({"Target": record("contact", &one), "Subordinate": record("contact", &other)}), 400, "0x80048d19"),
    ] {
        api.post("Merge", body).await.fails(status, code);
    }
    for privilege in ["read", "write"] {
        api.0.set_faults(serde_json::from_value::<Faults>(json!({"denied": [{"privilege": privilege}]})).unwrap());
        api.post("Merge", good()).await.fails(403, "0x80040220");
    }
    assert_eq!(api.0.rows("contact"), before);
}

#[tokio::test]
async fn parents_are_checked_on_request_and_a_cycle_always() {
    let api = Api::new();
    let (north, south) = (api.create("accounts", json!({})).await, api.create("accounts", json!({})).await);
    let (school, twin) = (account_below(&api, &north).await, account_below(&api, &north).await);
    let (annex, rival) = (account_below(&api, &school).await, account_below(&api, &south).await);
    let checked = |target, other| with(merging("account", target, other), "PerformParentingChecks", json!(true));
    api.post("Merge", merging("account", &annex, &north)).await.fails(400, "0x80045300");
    api.post("Merge", checked(&south, &school)).await.fails(400, "0x80045317");
    api.post("Merge", checked(&rival, &school)).await.fails(400, "0x80045316");
    api.post("Merge", checked(&twin, &school)).await.is(204);
    api.post("Merge", merging("account", &rival, &twin)).await.is(204);
    assert_eq!(api.read(&annex).await["_parentaccountid_value"], id_of(&rival));
}

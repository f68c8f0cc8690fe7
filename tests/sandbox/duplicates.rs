use serde_json::{Value, json};

use crate::client::*;

const FUNCTION: &str = "RetrieveDuplicates(BusinessEntity=@p1,MatchingEntityName=@p2,PagingInfo=@p3)";
pub const DETECT: [(&str, &str); 1] = [("MSCRM.SuppressDuplicateDetection", "false")];

/// The job titles of the contacts that the rules take for this one.
async fn duplicates(api: &Api, mut contact: Value, page: (u8, u8)) -> Value {
    contact["@odata.type"] = "Microsoft.Dynamics.CRM.contact".into();
    let paging = json!({"PageNumber": page.0, "Count": page.1});
    api.get(&format!("{FUNCTION}?@p1={contact}&@p2='contact'&@p3={paging}")).await.is(200).column("jobtitle")
}

#[tokio::test]
async fn only_contacts_and_accounts_have_published_rules_and_they_cannot_be_changed() {
    let api = Api::new();
    for (table, count) in [("contact", 3), ("account", 3), ("mshied_course", 0)] {
        let filter = format!("statuscode eq 2 and baseentityname eq '{table}' and matchingentityname eq '{table}'");
        let found = api.get(&format!("duplicaterules?$select=name,statecode&$filter={filter}")).await;
        assert_eq!(found.column("statecode"), json!(vec![1; count]));
    }
    api.post("duplicaterules", json!({"name": "Mine"})).await.fails(400, "0x80040219");
}

#[tokio::test]
async fn any_rule_finds_a_duplicate_and_blanks_count_only_beside_another_condition() {
    let api = Api::new();
    let ann = api.create("contacts", json!({"jobtitle": "named", "firstname": "Ann", "lastname": "O'Neil"})).await;
    api.create("contacts", json!({"jobtitle": "mailed", "lastname": "Ray", "emailaddress1": "a@example.edu"})).await;
    api.create("contacts", json!({"jobtitle": "phoned", "lastname": "Roe", "telephone1": "555"})).await;
    api.patch(&ann, json!({"statecode": 1})).await.is(204);
    let everyone =
        json!({"firstname": "ANN", "lastname": "o'neil", "emailaddress1": "A@example.edu", "telephone1": "555"});
    let cases = [
        (everyone.clone(), (1, 50), json!(["named", "mailed", "phoned"])),
        (everyone, (2, 2), json!(["phoned"])),
        (json!({"lastname": "O'Neil"}), (1, 50), json!([])),
        (json!({"lastname": "Ray"}), (1, 50), json!(["mailed"])),
        (json!({"contactid": id_of(&ann), "telephone1": "555"}), (1, 50), json!(["phoned"])),
    ];
    for (contact, page, expected) in cases {
        assert_eq!(duplicates(&api, contact.clone(), page).await, expected, "{contact}");
    }
}

#[tokio::test]
async fn the_function_takes_a_saved_record_in_single_quotes_and_needs_every_argument() {
    let api = Api::new();
    let first = api.create("accounts", json!({"name": "Elm High"})).await;
    let second = api.create("accounts", json!({"name": "elm high"})).await;
    let record = format!("@p1={{'@odata.type':'Microsoft.Dynamics.CRM.account','accountid':'{}'}}", id_of(&first));
    let paging = "@p3={'PageNumber':1,'Count':50}";
    let found = api.get(&format!("{FUNCTION}?{record}&@p2='account'&{paging}")).await;
    assert_eq!(found.column("accountid"), json!([id_of(&second)]));
    let other_table = api.get(&format!("{FUNCTION}?{record}&@p2='contact'&{paging}")).await;
    assert_eq!(other_table.column("contactid"), json!([]));
    let refused = [
        format!("{record}&@p2='account'"),
        format!("{record}&@p2=account&{paging}"),
        format!("{record}&@p2='account'&@p3={{'PageNumber':0,'Count':50}}"),
        format!("@p1={{'name':'Elm High'}}&@p2='account'&{paging}"),
    ];
    for query in refused {
        api.get(&format!("{FUNCTION}?{query}")).await.is(400);
    }
}

#[tokio::test]
async fn a_write_is_checked_only_when_it_asks_to_be() {
    let api = Api::new();
    let elm = json!({"name": "Elm High"});
    let first = api.create("accounts", elm.clone()).await;
    let other = api.create("accounts", json!({"name": "Oak High"})).await;
    api.send(&format!("PATCH {first}"), &DETECT, &elm).await.is(204);
    api.send("POST accounts", &DETECT, &elm).await.fails(500, "0x80040333");
    api.send(&format!("PATCH {other}"), &DETECT, &elm).await.fails(500, "0x80040333");
    assert_eq!(api.stored("account", "name"), json!(["Elm High", "Oak High"]));

    api.send("POST accounts", &[(DETECT[0].0, "true")], &elm).await.is(204);
    assert_eq!(api.batch_with(&[part("POST accounts", &elm)], DETECT[0]).await.statuses(), [204]);
}

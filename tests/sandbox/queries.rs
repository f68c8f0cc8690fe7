use serde_json::{Value, json};

use crate::client::*;

async fn four_contacts() -> Api {
    let api = Api::new();
    let contacts = [
        json!({"lastname": "O'Brien", "numberofchildren": 1, "birthdate": "2001-02-03"}),
        json!({"lastname": "Zoë ", "numberofchildren": 2, "creditlimit": 1.5}),
        json!({"lastname": "a+b%", "numberofchildren": 3, "donotemail": true}),
        json!({"numberofchildren": 4}),
    ];
    for contact in contacts {
        api.create("contacts", contact).await;
    }
    api
}

async fn matches(api: &Api, filter: &str) -> Value {
    let answer = api.get(&format!("contacts?$filter={filter}")).await;
    answer.is(200).column("numberofchildren")
}

#[tokio::test]
async fn filters_follow_the_server_s_idea_of_equality() {
    let api = four_contacts().await;
    let cases = [
        ("lastname eq 'o''brien'", json!([1])),
        ("lastname eq 'ZOE'", json!([2])),
        ("lastname eq 'a%2Bb%25'", json!([3])),
        ("lastname eq 'a+b%25'", json!([])),
        ("lastname eq ''", json!([])),
        ("lastname eq null", json!([4])),
        ("lastname ne 'zoe'", json!([1, 3, 4])),
        ("creditlimit eq 1.50", json!([2])),
        ("birthdate le 2001-02-03", json!([1])),
        ("numberofchildren gt 1 and numberofchildren lt 3 or donotemail eq true", json!([2, 3])),
        ("statecode eq 0 and not (numberofchildren ge 2 or lastname eq 'x')", json!([1])),
        ("lastname eq @name&@name='Zoe'", json!([2])),
        (r#"Microsoft.Dynamics.CRM.In(PropertyName='lastname',PropertyValues=["O'Brien","zoe"])"#, json!([1, 2])),
        (
            "Microsoft.Dynamics.CRM.In(PropertyName=@p1,PropertyValues=@p2)&@p1='numberofchildren'&@p2=['4','3']",
            json!([3, 4]),
        ),
    ];
    for (filter, expected) in cases {
        assert_eq!(matches(&api, filter).await, expected, "{filter}");
    }
}

#[tokio::test]
async fn a_search_sees_changes_made_after_the_column_was_first_searched() {
    let api = four_contacts().await;
    assert_eq!(matches(&api, "lastname eq 'new'").await, json!([]));
    let contact = api.create("contacts", json!({"lastname": "Old", "numberofchildren": 5})).await;
    api.patch(&contact, json!({"lastname": "New"})).await.is(204);
    assert_eq!(matches(&api, "lastname eq 'new' or lastname eq 'old'").await, json!([5]));
    api.delete(&contact).await.is(204);
    assert_eq!(matches(&api, "lastname eq 'new'").await, json!([]));
}

#[tokio::test]
async fn in_names_a_lookup_by_its_logical_name_and_eq_by_its_value_property() {
    let api = four_contacts().await;
    let me = api.read("WhoAmI").await["UserId"].clone();
    let within = |name| format!("Microsoft.Dynamics.CRM.In(PropertyName='{name}',PropertyValues=[{me}])");
    assert_eq!(matches(&api, &within("ownerid")).await, json!([1, 2, 3, 4]));
    let wrong = format!("contacts?$filter={}", within("_ownerid_value"));
    api.get(&wrong).await.fails(400, "0x80041103");
    api.get(&format!("contacts?$filter=ownerid eq {UNUSED_ID}")).await.fails(400, "0x80060888");
}

#[tokio::test]
async fn malformed_and_oversized_queries_are_refused() {
    let api = Api::new();
    let queries = [
        "$select=nickname",
        "$select=parentcustomerid",
        "$orderby=nickname",
        "$skip=1",
        "$top=5001",
        "$top=1&$top=2",
        "$filter=lastname eq 7",
        "$filter=numberofchildren eq '7'",
        "$filter=lastname eq 'O'Brien'",
        "$filter=(lastname eq 'a'",
        "$filter=not lastname eq 'a'",
        "$filter=Microsoft.Dynamics.CRM.In(PropertyName='numberofchildren',PropertyValues=[1])",
    ];
    for query in queries {
        assert_eq!(api.get(&format!("contacts?{query}")).await.status, 400, "{query}");
    }
    let conditions = |count| format!("contacts?$filter={}", vec!["gendercode eq 1"; count].join(" or "));
    api.get(&conditions(500)).await.is(200);
    api.get(&conditions(501)).await.fails(400, "0x8004430c");

    let long = |length| format!("GET contacts?$filter=lastname eq '{}'", "x".repeat(length));
    api.send(&long(33_000), &[], "").await.is(414);
    let parts = [part(&long(33_000), ""), part(&long(66_000), "")];
    assert_eq!(api.batch(&parts, "").await.statuses(), [200, 414]);
}

#[tokio::test]
async fn pages_follow_the_order_and_override_top() {
    let api = four_contacts().await;
    let top = api.get("contacts?$orderby=lastname desc&$top=2").await;
    assert_eq!(top.column("numberofchildren"), json!([2, 1]));
    assert!(!top.text.contains("nextLink"));

    let mut pages = Vec::new();
    let mut next = Some("contacts?$orderby=donotemail,numberofchildren desc&$top=1".to_owned());
    while let Some(path) = next {
        let prefer = [("prefer", "odata.maxpagesize=3")];
        let page = api.send(&format!("GET {path}"), &prefer, "").await.is(200);
        pages.push(page.column("numberofchildren"));
        next = page.json()["@odata.nextLink"].as_str().map(|link| link[ROOT.len()..].to_owned());
    }
    assert_eq!(pages, [json!([4, 2, 1]), json!([3])]);
}

#[tokio::test]
async fn a_page_and_a_count_stop_at_five_thousand() {
    let api = Api::new();
    api.bulk("Create", (0..5001).map(course)).await.is(200);
    let query = "mshied_courses?$select=mshied_coursenumber&$count=true&$filter=statecode eq 0 and statuscode eq 1";
    let first = api.read(query).await;
    assert_eq!(first["value"].as_array().unwrap().len(), 5000);
    assert_eq!(first["@odata.count"], 5000);
    let rest = api.get(&first["@odata.nextLink"].as_str().unwrap()[ROOT.len()..]).await;
    assert_eq!(rest.column("mshied_coursenumber"), json!(["5000"]));
}

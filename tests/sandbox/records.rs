use serde_json::json;

use crate::client::*;

const REPRESENTATION: (&str, &str) = ("prefer", "return=representation");

#[tokio::test]
async fn each_bearer_token_is_a_user_and_no_token_is_a_challenge() {
    let api = Api::new();
    let refused = api.send("GET WhoAmI", &[("authorization", "Bearer ")], "").await.is(401);
    assert!(refused.header("www-authenticate").starts_with("Bearer authorization_uri="));

    let me = api.read("WhoAmI()").await["UserId"].clone();
    let other = api.send("GET WhoAmI", &[("authorization", "Bearer other")], "").await;
    assert_ne!(other.is(200).json()["UserId"], me);
    let settings = format!("usersettingscollection({})", me.as_str().unwrap());
    assert_eq!(api.read(&settings).await["timezonecode"], 92);
    let zone = api.get("timezonedefinitions?$filter=timezonecode eq 92").await;
    assert_eq!(zone.column("standardname"), json!(["UTC"]));
}

#[tokio::test]
async fn an_upsert_by_key_repeats_the_key_and_tells_what_it_did_only_when_asked() {
    let api = Api::new();
    let plain = api.patch(&course_at("O''Neil"), json!({})).await.is(204);
    assert_eq!(plain.header("odata-entityid"), format!("{ROOT}{}", course_at("O''Neil")));

    let line = format!("PATCH {}?$select=mshied_courseid", course_at("B"));
    let created = api.send(&line, &[REPRESENTATION], "{}").await.is(201);
    let updated = api.send(&line, &[REPRESENTATION], "{}").await.is(200);
    assert_eq!(created.json()["mshied_courseid"], updated.json()["mshied_courseid"]);
    assert_eq!(api.stored("mshied_course", "mshied_coursenumber"), json!(["O'Neil", "B"]));

    let posted = api.send("POST contacts", &[REPRESENTATION], "{}").await.is(201);
    assert!(!posted.headers.contains_key("odata-entityid"));
}

#[tokio::test]
async fn preconditions_decide_between_create_and_update() {
    let api = Api::new();
    let line = format!("PATCH {}", course_at("A"));
    let patch = async |name, value: &str| api.send(&line, &[(name, value)], "{}").await;
    patch("if-match", "*").await.fails(404, "0x80060891");
    patch("if-none-match", "*").await.is(204);
    patch("if-none-match", "*").await.fails(412, "0x80040237");
    patch("if-none-match", "null").await.is(204);

    let read = api.get(&course_at("A")).await;
    let etag = read.header("etag");
    let get = format!("GET {}", course_at("A"));
    api.send(&get, &[("if-none-match", etag)], "").await.is(304);
    patch("if-match", etag).await.is(204);
    patch("if-match", etag).await.fails(412, "0x80060882");
    let delete = format!("DELETE {}", course_at("A"));
    api.send(&delete, &[("if-match", etag)], "").await.fails(412, "0x80060882");
    api.delete(&course_at("A")).await.is(204);
    api.get(&course_at("A")).await.fails(404, "0x80060891");
}

#[tokio::test]
async fn a_key_in_the_body_wins_on_create_and_is_dropped_on_update() {
    let api = Api::new();
    api.patch(&course_at("A"), course("B")).await.is(204);
    api.patch(&course_at("B"), course("C")).await.is(204);
    assert_eq!(api.stored("mshied_course", "mshied_coursenumber"), json!(["B"]));
}

#[tokio::test]
async fn some_keys_can_be_stored_but_not_addressed() {
    let api = Api::new();
    for character in "/<>*%&:\\?+#".chars() {
        api.create(COURSES, course(format!("A{character}1"))).await;
        let encoded = course_at(&format!("A%{:02X}1", u32::from(character)));
        api.patch(&encoded, json!({})).await.fails(400, "0x8006088a");
    }
    api.get(&course_at("A/1")).await.fails(400, "0x8006088a");
    api.get(&course_at(&"x".repeat(250))).await.fails(400, "0x8006088a");
    api.patch(&course_at(&"x".repeat(21)), json!({})).await.fails(400, "0x80044331");
    let undeclared = "contacts(mshied_externalidentifier='1')";
    api.patch(undeclared, json!({})).await.fails(400, "0x80060888");
}

#[tokio::test]
async fn keys_are_unique_under_the_collation_unless_a_part_is_null() {
    let api = Api::new();
    api.create(COURSES, course("abc")).await;
    for same in ["ABC", "ábc", "abc  "] {
        api.post(COURSES, course(same)).await.fails(412, "0x80060892");
    }
    let other = api.create(COURSES, course(" abc")).await;
    api.patch(&other, course("Abc")).await.fails(412, "0x80060892");

    let half = json!({"mshied_externalidentifier": "7"});
    api.create(COURSES, half.clone()).await;
    api.create(COURSES, half).await;
    let whole = "mshied_courses(mshied_externalsourcesystem=494280000,mshied_externalidentifier='7')";
    api.patch(whole, json!({})).await.is(204);
    api.patch(whole, json!({})).await.is(204);
    assert_eq!(api.0.rows("mshied_course").len(), 5);

    let swedish = Api::with(|options| options.accent_sensitive = true);
    swedish.create(COURSES, course("åbc")).await;
    swedish.create(COURSES, course("abc")).await;
    swedish.post(COURSES, course("ÅBC")).await.fails(412, "0x80060892");
}

#[tokio::test]
async fn a_caller_may_choose_an_id_once() {
    let api = Api::new();
    let path = format!("contacts({UNUSED_ID})");
    api.get(&path).await.fails(404, "0x80040217");
    let body = json!({"contactid": UNUSED_ID});
    assert_eq!(api.create("contacts", body.clone()).await, path);
    api.post("contacts", body).await.fails(412, "0x80040237");
}

#[tokio::test]
async fn a_status_must_belong_to_its_state_and_records_start_active() {
    let api = Api::new();
    for body in [json!({"statecode": 1, "statuscode": 2}), json!({"statuscode": 2})] {
        api.post("contacts", body).await.fails(400, "0x80048408");
    }
    let contact = api.create("contacts", json!({})).await;
    api.patch(&contact, json!({"statuscode": 2})).await.fails(400, "0x80048408");
    api.patch(&contact, json!({"statecode": 1})).await.is(204);
    assert_eq!(api.read(&contact).await["statuscode"], 2);
}

#[tokio::test]
async fn the_plug_in_refuses_its_text_unless_bypassed() {
    let api = Api::with(|options| options.reject_containing = Some("NOPE".into()));
    let body = json!({"description": "a NOPE b"});
    api.post("contacts", body.clone()).await.fails(400, "0x80040265");
    assert!(api.0.rows("contact").is_empty());
    let bypass = [("MSCRM.BypassBusinessLogicExecution", "CustomSync")];
    api.send("POST contacts", &bypass, body).await.is(204);
}

#[tokio::test]
async fn what_is_not_implemented_is_refused() {
    let api = Api::new();
    for query in ["$expand=ownerid", "$filter=contains(lastname,'a')", "fetchXml=x"] {
        api.get(&format!("contacts?{query}")).await.fails(400, "0x80040219");
    }
    let deep = json!({"primarycontactid": {"lastname": "Doe"}});
    api.post("accounts", deep).await.fails(400, "0x80040219");
    api.get("contact").await.is(404);
    api.send("POST contacts", &[("content-type", "text/plain")], "{}").await.is(415);
}

use serde_json::json;

use crate::client::*;

#[tokio::test]
async fn a_bind_needs_the_exact_navigation_name_and_a_record_of_its_table() {
    let api = Api::new();
    let account = api.create("accounts", json!({})).await;
    let contact = api.create("contacts", json!({})).await;
    let bind = async |name: &str, to: &str| {
        let body = json!({ format!("{name}@odata.bind"): to });
        api.post("mshied_coursehistories", body).await
    };
    let wrong_case = bind("mshied_studentid", &contact).await.fails(400, "0x80048d19");
    assert!(wrong_case.text.contains("undeclared property"));
    bind("mshied_StudentId", &account).await.fails(400, "0x80048d19");
    bind("mshied_StudentId", &format!("contacts({UNUSED_ID})")).await.fails(404, "0x80040217");
    bind("mshied_StudentId", &format!("/{contact}")).await.is(204);
    bind("mshied_CourseId", &course_at("A")).await.fails(400, "0x80060891");
    api.create(COURSES, course("A")).await;
    bind("mshied_CourseId", &course_at("a")).await.is(204);
}

#[tokio::test]
async fn customers_and_owners_point_to_either_table_and_say_which_when_asked() {
    let api = Api::new();
    let account = api.create("accounts", json!({})).await;
    let team = format!("teams({})", api.stored("team", "teamid")[0].as_str().unwrap());
    let crossed = json!({"parentcustomerid_contact@odata.bind": account});
    api.post("contacts", crossed).await.fails(400, "0x80048d19");
    let body = json!({"parentcustomerid_account@odata.bind": account, "ownerid@odata.bind": team});
    let contact = api.create("contacts", body).await;

    assert!(!api.get(&contact).await.text.contains("lookuplogicalname"));
    let annotation = "Microsoft.Dynamics.CRM.lookuplogicalname";
    let prefer = format!("odata.include-annotations=\"a.b,{annotation}\",odata.maxpagesize=9");
    let row = api.send(&format!("GET {contact}"), &[("prefer", &prefer)], "").await.json();
    assert_eq!(row["_parentcustomerid_value"], id_of(&account));
    assert_eq!(row[format!("_parentcustomerid_value@{annotation}")], "account");
    assert_eq!(row[format!("_ownerid_value@{annotation}")], "team");
}

#[tokio::test]
async fn a_lookup_is_cleared_in_three_ways_but_not_on_create() {
    let api = Api::new();
    let null_bind = json!({"parentaccountid@odata.bind": null});
    api.post("accounts", null_bind.clone()).await.is(400);
    let bind = json!({"parentaccountid@odata.bind": api.create("accounts", json!({})).await});
    let child = api.create("accounts", json!({})).await;
    let ways = [
        (format!("PATCH {child}"), null_bind),
        (format!("PATCH {child}"), json!({"parentaccountid": null})),
        (format!("DELETE {child}/parentaccountid/$ref"), json!({})),
    ];
    for (line, body) in ways {
        api.patch(&child, bind.clone()).await.is(204);
        api.send(&line, &[], body).await.is(204);
        assert!(api.read(&child).await["_parentaccountid_value"].is_null());
    }
    api.patch(&child, json!({"ownerid@odata.bind": null})).await.is(400);
}

#[tokio::test]
async fn deleting_an_account_takes_its_contacts_and_addresses_and_frees_its_branches() {
    let api = Api::new();
    let head = api.create("accounts", json!({})).await;
    api.create("accounts", json!({"parentaccountid@odata.bind": head})).await;
    api.create("contacts", json!({"parentcustomerid_account@odata.bind": head})).await;
    assert_eq!(api.0.rows("customeraddress").len(), 7);
    api.delete(&head).await.is(204);
    assert_eq!(api.stored("account", "_parentaccountid_value"), json!([null]));
    assert!(api.0.rows("contact").is_empty());
    assert_eq!(api.0.rows("customeraddress").len(), 2);
}

#[tokio::test]
async fn every_contact_has_three_addresses_that_mirror_its_columns() {
    let api = Api::new();
    // The first round comes before the table's first use, and the second after it.
    for _ in 0..2 {
        let contact = api.create("contacts", json!({"address1_city": "Elmwood"})).await;
        let id = id_of(&contact);
        let query = format!("customeraddresses?$filter=_parentid_value eq {id}&$orderby=addressnumber");
        let found = api.get(&query).await;
        assert_eq!(found.column("city"), json!(["Elmwood", null, null]));

        let ids = found.column("customeraddressid");
        let second = format!("customeraddresses({})", ids[1].as_str().unwrap());
        api.patch(&second, json!({"city": "Oakdale"})).await.is(204);
        assert_eq!(api.read(&contact).await["address2_city"], "Oakdale");
        api.patch(&contact, json!({"address1_city": null})).await.is(204);
        assert_eq!(api.get(&query).await.column("city"), json!([null, "Oakdale", null]));

        api.delete(&second).await.fails(400, "0x80040227");
        let taken = json!({"parentid_contact@odata.bind": contact, "addressnumber": 1});
        api.post("customeraddresses", taken).await.fails(412, "0x80040237");
        let extra = json!({"parentid_contact@odata.bind": contact});
        let extra = api.create("customeraddresses", extra).await;
        assert_eq!(api.read(&extra).await["addressnumber"], 4);
        api.delete(&extra).await.is(204);
    }
    api.post("customeraddresses", json!({"city": "Nowhere"})).await.is(400);
}

use serde_json::json;

use crate::client::*;

#[tokio::test]
async fn bad_values_are_refused_with_their_code_and_write_nothing() {
    let api = Api::new();
    let cases = [
        ("firstname", json!("x".repeat(51)), "0x80044331"),
        ("firstname", json!("😀".repeat(26)), "0x80044331"),
        ("firstname", json!(7), "0x80048d19"),
        ("FirstName", json!("Ada"), "0x80048d19"),
        ("owneridname", json!("Ada"), "0x80048d19"),
        ("_parentcustomerid_value", json!(UNUSED_ID), "0x80048d19"),
        ("numberofchildren", json!(-1), "0x8004432f"),
        ("numberofchildren", json!(1.5), "0x80048d19"),
        ("creditlimit", json!("12.50"), "0x80048d19"),
        ("creditlimit", json!(-0.01), "0x80044330"),
        ("address1_latitude", json!(91), "0x80044330"),
        ("donotemail", json!("true"), "0x80048d19"),
        ("gendercode", json!(3), "0x8004431a"),
        ("mshied_contacttype", json!("494280000,5"), "0x8004431a"),
        ("mshied_contacttype", json!([494280000]), "0x80048d19"),
        ("birthdate", json!("2001-02-03T00:00:00Z"), "0x80048d19"),
        ("birthdate", json!("2001-02-30"), "0x80048d19"),
        ("birthdate", json!("1752-12-31"), "0x80040239"),
    ];
    for (column, value, code) in cases {
        api.post("contacts", json!({ column: value })).await.fails(400, code);
    }
    assert!(api.0.rows("contact").is_empty());
}

#[tokio::test]
async fn values_come_back_as_dataverse_keeps_them() {
    let api = Api::new();
    let cases = [
        ("firstname", json!(" 山田 \"Z\" "), json!(" 山田 \"Z\" ")),
        ("lastname", json!(""), json!(null)),
        ("fullname", json!("Ignored"), json!(" 山田 \"Z\" ")),
        ("governmentid", json!("123"), json!(null)),
        ("address1_latitude", json!(47.639583), json!(47.63958)),
        ("creditlimit", json!(10.126), json!(10.13)),
        ("mshied_contacttype", json!("494280009, 494280001"), json!("494280001,494280009")),
        ("birthdate", json!("1753-01-01"), json!("1753-01-01")),
        ("sandbox_interviewtime", json!("2024-07-01T09:30:00.7-05:00"), json!("2024-07-01T09:30:00Z")),
    ];
    let body = cases.iter().map(|(column, sent, _)| (*column, sent.clone()));
    let answer = api.get(&api.create("contacts", body.collect()).await).await;
    let contact = answer.json();
    for (column, _, kept) in &cases {
        assert_eq!(&contact[column], kept, "{column}");
    }
    assert!(answer.text.contains("\"creditlimit\":10.1300"));
    assert_eq!(contact["donotemail"], false);
    assert_eq!(contact["_transactioncurrencyid_value"], api.stored("organization", "_basecurrencyid_value")[0]);
    assert_eq!(api.stored("contact", "governmentid"), json!(["123"]));
    let secured = api.get("contacts?$filter=governmentid eq '123'").await;
    assert_eq!(secured.column("contactid"), json!([]));
}

#[tokio::test]
async fn money_takes_its_currency_s_precision_and_loses_no_digit() {
    let api = Api::new();
    for (code, kept) in [("JPY", "99999999999999.0000"), ("KWD", "99999999999999.1230")] {
        let found = api.get(&format!("transactioncurrencies?$filter=isocurrencycode eq '{code}'")).await;
        let id = found.column("transactioncurrencyid")[0].as_str().unwrap().to_owned();
        let body = format!(
            r#"{{"revenue":99999999999999.1234,"transactioncurrencyid@odata.bind":"transactioncurrencies({id})"}}"#
        );
        let prefer = [("prefer", "return=representation")];
        let account = api.send("POST accounts?$select=revenue", &prefer, body).await.is(201);
        assert!(account.text.contains(kept), "{}", account.text);
    }
}

#[tokio::test]
async fn a_user_local_time_without_a_zone_is_the_caller_s() {
    let api = Api::new();
    let path = api.create(COURSES, json!({"mshied_startdate": "2016-10-15"})).await;
    assert_eq!(api.read(&path).await["mshied_startdate"], "2016-10-15T00:00:00Z");

    let me = api.read("WhoAmI").await["UserId"].clone();
    api.0.put_record("usersettings", me.as_str().unwrap(), json!({"timezonecode": 20})).unwrap();
    let cases = [
        ("2016-10-15", "2016-10-15T05:00:00Z"),
        ("2016-01-15T08:00:00", "2016-01-15T14:00:00Z"),
        ("2016-01-15T08:00:00+01:00", "2016-01-15T07:00:00Z"),
        ("1960-01-15T08:00:00.5Z", "1960-01-15T08:00:00Z"),
    ];
    for (sent, kept) in cases {
        let path = api.create(COURSES, json!({"mshied_startdate": sent})).await;
        assert_eq!(api.read(&path).await["mshied_startdate"], kept);
    }
}

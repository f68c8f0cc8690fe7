//! Delta over HTTP.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::json;

use crate::support::files::{PEOPLE, people};
use crate::support::site::Site;
use crate::support::world::assert_mentions;

#[tokio::test(flavor = "multi_thread")]
async fn a_flow_compares_two_files_and_imports_the_changes() {
    let site = Site::with(&[]).await;
    let wrapped = |text: &str| json!({"$content-type": "text/csv", "$content": BASE64_STANDARD.encode(text)});
    let mut body = json!({"new": wrapped("Last,ID\nLast0,S0\nNew,S1\n"), "old": wrapped(&people(3)), "keys": ["ID"]});
    let report = site.call(Method::POST, "/delta", body.to_string()).await.expect(200);
    assert_eq!(report.field("message"), "1 of 2 rows written: 0 new, 1 changed. 1 vanished.");
    let id = report.field("deltaId");
    let fetch = async |part| site.call(Method::GET, &format!("/delta/{id}/{part}"), "").await.expect(200);
    assert_eq!(fetch("vanished").await.text(), "\u{feff}ID,Last\r\nS2,Last2\r\n");
    site.import(fetch("changes").await.body).await.expect(200);
    assert_eq!(site.contacts(), ["S1,New"]);
    site.open(&site.host.url(&format!("/api/delta/{id}/changes"))).await.expect(401);

    for (member, value, cause) in
        [("keys", json!(["Number"]), "Number"), ("old", json!({}), "old must"), ("keys", json!([]), "keys")]
    {
        body[member] = value;
        assert_mentions(
            &site.call(Method::POST, "/delta", body.to_string()).await.expect(400).field("message"),
            &[cause],
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delta_template_skips_unchanged_rows_unless_the_import_is_full() {
    let site = Site::with(&[]).await;
    site.call(Method::PUT, "/templates/People", format!("delta = true\n{PEOPLE}")).await.expect(200);
    let in_json = json!({"full": true, "$content": BASE64_STANDARD.encode(people(3))}).to_string();
    for (query, body, skipped) in
        [("", people(3), 0), ("&full=", people(3), 3), ("&full=True", people(3), 0), ("", in_json, 0)]
    {
        assert_eq!(site.poll(site.submit(query, body).await).await.expect(200).json()["rows"]["skipped"], skipped);
    }
    site.submit("&full=perhaps", people(3)).await.expect(400);
}

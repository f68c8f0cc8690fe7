//! The ways to hand a file over, and what a replay does.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Method, StatusCode};
use serde_json::json;
use uuid::Uuid;

use crate::support::azurite::Account;
use crate::support::files::people;
use crate::support::host::Options;
use crate::support::site::{Plan, Reply, Site, mock};
use crate::support::world::assert_mentions;

fn workbook(id: &str) -> Vec<u8> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    workbook.add_worksheet().write_row_matrix(0, 0, [["ID", "Last"], [id, "Núñez"]]).unwrap();
    workbook.save_to_buffer().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_comes_raw_wrapped_or_by_name() {
    let site = Plan { host: Options { cannot_proxy: true, ..Options::default() }, ..Plan::default() }.start().await;
    let csv = |id: &str| format!("ID,Last\n{id},Núñez\n").into_bytes();
    let wrapped = |file| json!({"$content-type": "text/csv", "$content": BASE64_STANDARD.encode(file)});
    site.storage.put_in_inbox("fall term/e.csv", &csv("E")).await;
    site.storage.put_in_inbox("f.xlsx", &workbook("F")).await;
    let nested = json!({"template": "people", "fileName": "d.csv", "trackingId": "", "file": wrapped(csv("D"))});
    let mut replies = Vec::new();
    for (query, body) in [
        ("template=People&fileName=a.csv", csv("A")),
        ("template=People&fileName=b.xlsx", workbook("B")),
        ("template=People&fileName=c.xlsx", wrapped(workbook("C")).to_string().into()),
        ("", nested.to_string().into()),
        ("template=People", json!({"blob": "fall term/e.csv"}).to_string().into()),
        ("template=People&blob=/inbox/f.xlsx", Vec::new()),
    ] {
        let request = site.request(Method::POST, &format!("/imports?{query}"));
        replies.push(Reply::to(request.header("content-type", "application/json").body(body)).await.expect(202));
    }
    for reply in replies {
        site.poll(reply).await.expect(200);
    }
    assert_eq!(site.contacts(), ["A", "B", "C", "D", "E", "F"].map(|id| format!("{id},Núñez")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_call_is_told_why_and_leaves_nothing_behind() {
    let site = Site::with(&[]).await;
    let file = &*people(1);
    for (query, body, status, cause) in [
        ("fileName=a.csv", file, 400, "template is missing"),
        ("template=People", file, 400, "fileName is missing"),
        ("template=Nobody&fileName=a.csv", file, 404, "no template named"),
        ("template=People&fileName=a.csv&trackingId=0858CU53", file, 400, "GUID"),
        ("template=People&fileName=a%0Ab.csv", file, 400, "one line"),
        ("template=People&fileName=a.csv", "", 400, "holds no file"),
        ("template=People&fileName=a.csv", r#"{"$content": "ID,Last"}"#, 400, "base64"),
        ("template=People", r#"{"template": "Others", "blob": "a.csv"}"#, 400, "different values"),
        ("template=People&blob=a.csv", file, 400, "both"),
        ("template=People&blob=../imports/templates/people.toml", "", 404, "inbox"),
    ] {
        let reply = site.call(Method::POST, &format!("/imports?{query}"), body.to_owned()).await;
        assert_mentions(&reply.expect(status).field("message"), &[cause]);
    }
    assert!(site.runs().unfinished().await.unwrap().is_empty());

    let unfit = site.import("Number,Name\n1,A\n").await.expect(422);
    assert_mentions(&unfit.field("message"), &["ID", "Nothing was written"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_whose_every_row_fails_gives_422_and_its_error_file() {
    let site = Site::with(&[]).await;
    let summary = site.import("ID,Last\n,One\n,Two\n").await.expect(422);
    assert_eq!((summary.field("status"), &summary.json()["rows"]["failed"]), ("Failed".into(), &2.into()));
    assert_mentions(&site.open(&summary.field("errorFile")).await.expect(200).text(), &["One", "Two", "blank"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_returns_the_same_import_and_other_content_conflicts() {
    let (site, query) = (Site::with(&[]).await, format!("&trackingId={}", Uuid::new_v4()));
    let (first, racing) = tokio::join!(site.submit(&query, people(3)), site.submit(&query, people(3)));
    let location = first.expect(202).header("location").to_owned();
    assert_eq!(racing.header("location"), location);
    site.poll(racing).await.expect(200);

    site.submit(&query, people(4)).await.expect(409);
    let late = site.submit(&query, people(3)).await.expect(202);
    assert_eq!(late.header("location"), location);
    site.assert_imported(site.poll(late).await, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_enqueues_what_the_first_call_could_not() {
    let storage = Account::fresh();
    let refusing = Account { queue_endpoint: mock(async |_| StatusCode::FORBIDDEN).await, ..storage.clone() };
    let settings = &[("AzureWebJobsStorage", &*refusing.connection_string())];
    let broken = Plan { settings, storage: storage.clone(), ..Plan::default() }.start().await;
    assert_mentions(&broken.submit("", people(3)).await.expect(503).field("message"), &["queue parsefile"]);
    let [ticket] = broken.runs().unfinished().await.unwrap().try_into().unwrap();

    let target = broken.environment.text("DataverseUrl").unwrap().map(String::from);
    let site = Plan { storage, target, sandbox: broken.sandbox.clone(), ..Plan::default() }.start().await;
    drop(broken);
    let summary = site.import(people(3)).await;
    assert_eq!(summary.field("trackingId"), ticket.id.to_string());
    site.assert_imported(summary, 3);
}

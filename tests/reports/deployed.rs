//! The same answers from a deployed app, over HTTP and through `--app`.

use http::Method;

use crate::Desk;
use crate::support::site::{Site, people_with_a_mistake};
use crate::support::world::assert_mentions;

#[tokio::test(flavor = "multi_thread")]
async fn the_status_link_opens_the_report_and_the_key_opens_the_rest() {
    let mut site = Site::with(&[("MaxDegreeOfParallelism", "7")]).await;
    let accepted = site.submit("", people_with_a_mistake()).await.expect(202);
    let (id, link) = (accepted.field("trackingId"), accepted.field("reportUrl"));
    site.open(&link).await.expect(200);
    site.poll(accepted).await.expect(200);

    let page = site.open(&link).await.expect(200);
    let (address, token) = link.split_once("?token=").unwrap();
    assert_mentions(&page.text(), &["Partially succeeded", "Line 4"]);
    assert!(!page.text().contains(token));
    assert_mentions(
        page.header("content-security-policy"),
        &["default-src 'none'; style-src 'sha256-", "frame-ancestors 'none'"],
    );
    let headers = ["content-type", "referrer-policy", "cache-control"].map(|name| page.header(name));
    assert_eq!(headers, ["text/html; charset=utf-8", "no-referrer", "no-store"]);
    site.open(address).await.expect(403);
    for route in ["imports", "doctor", &format!("imports/{id}/report")] {
        site.open(&site.host.url(&format!("/api/{route}?token={token}"))).await.expect(401);
    }
    site.call(Method::GET, "/imports?status=Done", "").await.expect(400);

    let (mut desk, app) = (Desk::with(&[]), format!("--app {}", site.host.url("")));
    assert_mentions(&desk.run(&format!("report {id} {app}"), 1).await, &["FunctionKey"]);
    desk.settings.push(("FunctionKey", site.host.key("api")));
    assert_mentions(&desk.run(&format!("runs --template people --since 1h {app}"), 0).await, &[&id, "people.csv"]);
    assert_eq!(desk.json(&format!("runs --status failed {app}"), 0).await["imports"], serde_json::json!([]));
    let status = desk.run(&format!("status {app}"), 0).await.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_mentions(&status, &[&id, "MaxDegreeOfParallelism 7 app setting; ignored", "SafeWindowSeconds 420 default"]);
    assert_eq!(desk.read(&desk.run(&format!("report {app}"), 0).await), page.text());
    assert_mentions(&desk.run(&format!("report {} {app}", uuid::Uuid::max()), 1).await, &["There is no import"]);
    desk.run(&format!("runs {app} --state-dir elsewhere"), 2).await;

    let diagnosis = desk.run(&format!("doctor People Absent {app}"), 1).await;
    assert_mentions(
        &diagnosis,
        &["queue parsefile takes", "for People, holds all 3", "no template named \"Absent\"", "Failed: 1."],
    );
    // The doctor's messages do no harm.
    site.steps().await;
}

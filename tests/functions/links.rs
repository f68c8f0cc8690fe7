//! Status URLs and downloads.

use http::Method;

use crate::support::files::people;
use crate::support::host::Options;
use crate::support::site::{Plan, Reply, Site, TOKEN, people_with_a_mistake};
use crate::support::world::assert_mentions;

#[tokio::test(flavor = "multi_thread")]
async fn a_link_opens_its_own_import_on_any_instance_and_is_never_logged() {
    let (settings, host) = (&[("LogLevel", "trace")], Options { deliver_twice: true, ..Options::default() });
    let site = Plan { settings, host, ..Plan::default() }.start().await;
    let path = "/imports?template=People&fileName=%C3%89l%C3%A8ves%20%22fall%22;.csv";
    let summary = site.poll(site.call(Method::POST, path, people_with_a_mistake()).await).await.expect(200);
    assert_eq!(summary.field("status"), "PartiallySucceeded");
    let (id, link) = (summary.field("trackingId"), summary.field("errorFile"));
    for _process in 0..2 {
        let file = site.open(&link).await.expect(200);
        assert_mentions(&file.text(), &["Import Error", "Keyless"]);
        assert_mentions(file.header("content-disposition"), &["attachment; filename=\"_l_ves _fall__-Error.csv\";"]);
        assert_eq!([file.header("x-content-type-options"), file.header("cache-control")], ["nosniff", "no-store"]);
    }
    site.open(&link.replace("/errors", "/splits/1")).await.expect(200);

    let other = site.import(people(1)).await;
    assert!(other.json()["errorFile"].is_null());
    let (bare, token) = link.split_once("?token=").unwrap();
    for wrong in [bare, &link[..link.len() - 1], &link.replace(&id, &other.field("trackingId"))] {
        site.open(wrong).await.expect(403);
    }
    site.open(&link.replace("/status/", "/imports/")).await.expect(401);

    let log = site.host.handler(0).output() + &site.host.handler(1).output();
    assert_mentions(&log, &[&id]);
    for secret in [token, TOKEN, &site.host.key("api"), crate::support::azurite::KEY, "Keyless", "Last0"] {
        assert!(!log.contains(secret), "{secret}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn location_names_the_public_host() {
    for (setting, forwarded, origin) in [
        ("app.example", Some("front.example"), Some("https://app.example")),
        ("", Some("front.example"), Some("https://front.example")),
        ("", None, None),
    ] {
        let site = Site::with(&[("WEBSITE_HOSTNAME", setting)]).await;
        let own = site.host.handler(0).address().await.unwrap();
        let request = site.host.client().post(format!("{own}/api/imports?template=People&fileName=a.csv"));
        let request = forwarded.into_iter().fold(request, |request, host| request.header("x-forwarded-host", host));
        let reply = Reply::to(request.body(people(1))).await.expect(202);
        let expected = format!("{}/api/status/{}?token=", origin.unwrap_or(&own), reply.field("trackingId"));
        assert!(reply.header("location").starts_with(&expected), "{}", reply.header("location"));
    }
}

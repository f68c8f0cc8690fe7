//! The handler's routes, and the commands with `--app`.

use http::Method;
use reach_import::sandbox::{FaultKind, Faults, Requests};
use serde_json::json;

use crate::command_line::Desk;
use crate::support::files::{PEOPLE, people};
use crate::support::site::{Site, people_with_a_mistake};
use crate::support::world::assert_mentions;
use crate::{cells, lines};

#[tokio::test(flavor = "multi_thread")]
async fn over_http_an_undo_needs_the_key_and_a_confirmation() {
    let site = Site::with(&[]).await;
    let import = site.import(people(3)).await.expect(200);
    let results = site.open(&import.field("resultFile")).await.expect(200);
    assert_eq!(cells(&lines(&results.body), "Effect 1"), ["Created"; 3]);
    let route = format!("/imports/{}/undo", import.field("trackingId"));
    let by_link = import.field("statusUrl").replace("?token", "/undo?confirm=true&token");
    for url in [by_link, site.host.url(&format!("/api{route}?confirm=true"))] {
        assert!(site.host.client().post(url).send().await.unwrap().status().is_client_error());
    }
    site.call(Method::POST, &format!("{route}?confirm=perhaps"), "").await.expect(400);
    for (query, is_preview, contacts) in [("?confirm=", true, 3), ("?confirm=true", false, 0)] {
        let undo =
            site.poll(site.call(Method::POST, &format!("{route}{query}"), "").await.expect(202)).await.expect(200);
        assert_eq!(
            (&undo.json()["undo"]["records"]["contact"]["removed"], &undo.json()["dryRun"]),
            (&json!(3), &json!(is_preview))
        );
        assert_eq!(site.contacts().len(), contacts);
        site.call(Method::POST, &format!("/imports/{}/undo", undo.field("trackingId")), "").await.expect(409);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commands_cancel_retry_list_and_undo_an_import_of_a_deployed_app() {
    let site = Site::with(&[]).await;
    site.sandbox.set_faults(Faults {
        retry_after_seconds: 200,
        ..Faults::scripted([(FaultKind::ExecutionLimit, Requests::Write, 1)])
    });
    let id = site.submit("", people_with_a_mistake()).await.expect(202).field("trackingId");
    while site.sandbox.stats().throttled == 0 {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    let desk = Desk::new(vec![("FunctionKey", site.host.key("api"))]);
    let run = async |command: &str| desk.run(&format!("{command} {id} --app {}", site.host.url(""))).await;
    assert_eq!(run("cancel --json").await.expect(0).json()["status"], "Canceled");
    assert_eq!(run("retry --json").await.expect(3).json()["rows"]["succeeded"], 2);
    desk.write("corrected.toml", &PEOPLE.replace("\"{ID}\"", "{ value = \"{ID}\", default = \"Unknown\" }"));
    assert_mentions(&run("retry --template corrected.toml").await.expect(0).out, &["3 of 3 rows imported"]);
    assert_eq!(cells(&lines(run("results --key S1").await.expect(0).out.as_bytes()), "Import Row"), ["3"]);
    assert_mentions(&run("undo --yes").await.expect(0).out, &["3 removed"]);
    assert!(site.contacts().is_empty());
}

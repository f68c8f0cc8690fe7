//! Pickups through the deployed package, on Azurite.

use std::sync::{Arc, Mutex};

use futures::TryStreamExt;
use http::Method;
use serde_json::json;

use crate::desk::{Root, template_text};
use crate::support::files::people;
use crate::support::site::{Site, mock, people_with_a_mistake};
use crate::support::world::assert_mentions;

const AT_ONCE: (&str, &str) = ("DropQuietSeconds", "0");

async fn blobs(site: &Site) -> Vec<String> {
    let blobs = site.storage.container("folders").list_blobs(None).unwrap();
    blobs.map_ok(|blob| blob.name.unwrap()).try_collect().await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flow_starts_a_pickup_and_polls_it() {
    let mut site = Site::with(&[AT_ONCE]).await;
    site.call(Method::POST, "/pickups?template=People", "").await.expect(400);
    site.call(Method::PUT, "/templates/People", template_text("")).await.expect(200);
    site.call(Method::PUT, "/templates/Rival", template_text("")).await.expect(409);
    site.storage.put_blob("folders", "people-drop/a.csv", people_with_a_mistake().as_bytes()).await;
    let accepted = site.call(Method::POST, "/pickups?template=people", "").await.expect(202);
    let replay = site.call(Method::POST, "/pickups?template=People", "").await;
    assert_eq!(replay.field("pickupId"), accepted.field("pickupId"));
    site.open(&accepted.header("location").replace("token=", "token=1")).await.expect(403);
    site.steps().await;
    site.host.fire_timer("pickup").await;
    let report = site.poll(accepted).await.expect(200).json();
    let [file] = &report["files"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!([&report["status"], &report["template"]], ["PartiallySucceeded", "People"]);
    assert_eq!(json!(blobs(&site).await), json!([file["errorFile"], file["processedFile"]]));
    assert_eq!(blobs(&site).await, ["people-error/a-Error.csv", "people-processed/a.csv"]);
    assert_eq!(site.contacts(), ["S0,Last0", "S1,Last1"]);

    site.storage.put_blob("folders", "people-drop/a.csv", b"Other,Columns\n1,2\n").await;
    let accepted = site.call(Method::POST, "/pickups?template=People", "").await;
    site.steps().await;
    site.host.fire_timer("pickup").await;
    site.call(Method::GET, &format!("/pickups/{}", accepted.field("pickupId")), "").await.expect(422);
    assert_eq!(blobs(&site).await.len(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_timer_picks_up_from_a_share_and_raises_the_alerts() {
    let (root, traces) = (Root::new(), Arc::new(Mutex::new(String::new())));
    let kept = traces.clone();
    let collector = mock(move |request| {
        kept.lock().unwrap().push_str(std::str::from_utf8(request.body()).unwrap());
        async {}
    });
    let insights = format!("InstrumentationKey=k;IngestionEndpoint={}", collector.await);
    let share = ("DropFoldersPath", root.0.path().to_str().unwrap());
    let mut site = Site::with(&[AT_ONCE, share, ("APPLICATIONINSIGHTS_CONNECTION_STRING", &insights)]).await;
    for (name, key) in [("People", "cron"), ("Late", "expect_by"), ("Broken", "cron")] {
        let text = template_text(&format!("{key} = \"* * * * *\"\ntime_zone = \"UTC\""));
        let text = text.replace("\"people\"", &format!("\"{}\"", name.to_lowercase()));
        site.call(Method::PUT, &format!("/templates/{name}"), text).await.expect(200);
    }
    root.drop_file("a.csv", people(3));
    root.write("broken-drop", "a file where a folder should be");
    assert_eq!(site.host.fire_timer("pickup").await.logs, ["1 of 3 templates have a pickup under way."]);
    site.steps().await;
    site.host.fire_timer("pickup").await;
    assert_eq!((root.read("people-processed/a.csv"), site.contacts().len()), (people(3), 3));
    let traces = traces.lock().unwrap();
    assert_mentions(&traces, &["File missing", r#""Template":"late""#, "Pickup failed", r#""Template":"broken""#]);
    assert_mentions(include_str!("../../infra/alerts.bicep"), &[r#"== "File missing""#, r#"== "Pickup failed""#]);
}

//! Lost messages, dead holders, poison and panics.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use reach_import::apply::{Records, Target};
use reach_import::functions::{self, App};
use reach_import::jobs::{Connector, Runs, TargetRequest, paths};
use reach_import::model::Clock;
use reach_import::run::{Invocation, Step};
use reach_import::settings::SettingError;
use reach_import::template::TargetOptions;
use serde_json::json;
use tower::ServiceExt;
use uuid::Uuid;

use crate::support::files::people;
use crate::support::host::{Options, Outcome};
use crate::support::site::{Plan, Reply, Site, envelope, people_with_a_mistake, submit_silently};
use crate::support::world::assert_mentions;

/// An import of three rows whose `parsefile` was done, and whose next message was never sent.
async fn parsed_silently(runs: &Runs) -> Uuid {
    let id = submit_silently(runs, &people(3)).await.tracking_id;
    runs.invoke(Invocation::new(id, Step::ParseFile)).await.unwrap();
    id
}

pub fn two_hours_ago(site: &Site) -> Runs {
    let mut runs = site.runs();
    runs.clock = Clock::starting_at(jiff::Timestamp::now() - Duration::from_secs(7200));
    runs
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tracking_id_alone_wakes_an_import_and_other_text_is_dropped() {
    let mut site = Site::with(&[]).await;
    let id = submit_silently(&site.runs(), &people(3)).await.tracking_id;
    for text in ["hello".into(), Uuid::new_v4().to_string(), id.to_string()] {
        site.enqueue("parsefile", text).await;
    }
    site.steps().await;
    site.assert_imported(site.ending_of(id).await, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_redelivery_sends_the_message_that_its_first_delivery_did_not() {
    let site = Site::with(&[]).await;
    let id = parsed_silently(&site.runs()).await;
    let url = format!("{}/parsefile", site.host.handler(0).address().await.unwrap());
    Reply::to(site.host.client().post(url).body(envelope(&json!({"trackingId": id, "wakeUp": 0}), 2)))
        .await
        .expect(200);
    site.assert_imported(site.ending_of(id).await, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_outlasts_a_dead_holder_without_multiplying() {
    let mut site =
        Plan { host: Options { deliver_twice: true, ..Options::default() }, ..Plan::default() }.start().await;
    let (runs, id) = (site.runs(), parsed_silently(&site.runs()).await);
    let lease = runs.store.lease(&paths::folder(id)).await.unwrap().unwrap();
    site.enqueue("importrowdatas", json!({"trackingId": id, "wakeUp": 1})).await;
    while site.host.invocations().iter().filter(|it| it.function == "importrowdatas").count() < 6 {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    lease.release().await;
    site.assert_imported(site.ending_of(id).await, 3);
    // Twice each: three messages that met the lease, one that worked, and at most one more that met that.
    assert!(site.steps().await.len() <= 10);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_timer_frees_a_dead_ticket_and_wakes_a_lost_import_once() {
    let site = Site::with(&[]).await;
    let runs = two_hours_ago(&site);
    let expired = submit_silently(&runs, &people(1)).await.tracking_id;
    let lost = submit_silently(&runs, &people(3)).await.tracking_id;
    let being_stored = submit_silently(&site.runs(), &people(2)).await.tracking_id;
    for id in [expired, being_stored] {
        runs.store.delete(&paths::state(id)).await.unwrap();
    }
    let lease = runs.store.lease(&paths::folder(lost)).await.unwrap().unwrap();
    assert_eq!(site.host.fire_timer("wakestalled").await.logs, ["Woke 1 of 3 unfinished imports."]);
    assert_eq!(site.host.fire_timer("wakestalled").await.logs, ["Woke 0 of 2 unfinished imports."]);
    lease.release().await;
    site.assert_imported(site.ending_of(lost).await, 3);
    assert_eq!(runs.unfinished().await.unwrap().last().unwrap().id, being_stored);
}

#[tokio::test(flavor = "multi_thread")]
async fn poison_fails_an_import_with_its_cause_and_frees_the_next() {
    let site = Site::with(&[]).await;
    let (runs, state) = (site.runs(), submit_silently(&site.runs(), &people(9)).await);
    let id = state.tracking_id;
    runs.store.delete(&paths::source(id, &state.fingerprint)).await.unwrap();
    site.enqueue("parsefile", json!({"trackingId": id, "wakeUp": 0, "done": 0})).await;
    site.assert_imported(site.import(people(3)).await, 3);

    let summary = site.ending_of(id).await.expect(422);
    assert_eq!(summary.field("status"), "Failed");
    assert_mentions(&summary.field("message"), &["parsefile", "source-", "missing or damaged"]);
    assert_eq!(site.host.invocations().iter().filter(|it| it.outcome != Outcome::Succeeded).count(), 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn poison_ends_even_an_import_that_cannot_be_finished() {
    let site = Site::with(&[]).await;
    let (runs, id) = (site.runs(), parsed_silently(&site.runs()).await);
    runs.store.delete(&paths::contents(id)).await.unwrap();
    site.enqueue("importrowdatas", id).await;
    assert_mentions(&site.ending_of(id).await.expect(422).field("message"), &["contents.json"]);
    site.import(people_with_a_mistake()).await.expect(200);
}

#[tokio::test(flavor = "multi_thread")]
async fn poison_wakes_an_import_that_has_moved_on() {
    // It has finished an invocation since, or got further within the ones that failed.
    for (wake_up, done) in [(0, 2), (1, 0)] {
        let site = Site::with(&[]).await;
        let id = parsed_silently(&site.runs()).await;
        site.enqueue("parsefile-poison", json!({"trackingId": id, "wakeUp": wake_up, "done": done})).await;
        site.assert_imported(site.ending_of(id).await, 3);
    }
}

struct Panicking;

impl Connector for Panicking {
    fn reach(&self, _: fastrand::Rng) -> Result<Arc<dyn Records>, SettingError> {
        panic!("a-cell-value")
    }

    fn destination(&self, _: &TargetOptions) -> Result<String, SettingError> {
        panic!("a-cell-value")
    }

    fn target(&self, _: TargetRequest) -> Result<Arc<dyn Target>, SettingError> {
        panic!("a-cell-value")
    }
}

/// The panic hook belongs to a whole process, so this test runs itself in another and reads its output.
#[tokio::test(flavor = "multi_thread")]
async fn a_panic_fails_one_call_and_shows_no_cell() {
    const IS_CHILD: &str = "REACH_IMPORT_TEST_PANICS";
    if std::env::var_os(IS_CHILD).is_none() {
        let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
        command.args(["a_panic_fails_one_call", "--nocapture"]).env(IS_CHILD, "1");
        let output = command.output().await.unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_mentions(&text, &["1 passed", "panicked", "recovery.rs", "code: \"Panic\""]);
        return assert!(!text.contains("a-cell-value"), "{text}");
    }
    let (storage, target) =
        (crate::support::azurite::Account::fresh().connection_string(), crate::support::site::mock(async |_| ()).await);
    let settings = [("AzureWebJobsStorage", &*storage), ("DataverseUrl", &target), ("DataverseAccessToken", "t")];
    let mut app = App::new(&settings.into_iter().collect()).unwrap();
    let id = submit_silently(&app.runs, &people(1)).await.tracking_id;
    app.runs.connector = Arc::new(Panicking);
    tracing_subscriber::fmt().with_ansi(false).init();
    functions::hide_panic_messages();
    let routes = functions::router(|| Ok(app));
    for (method, path, body, status) in [
        ("POST", "/parsefile", envelope(&json!(id), 1), 500),
        ("PUT", "/api/templates/People", crate::support::files::PEOPLE.into(), 500),
        ("GET", "/", String::new(), 200),
    ] {
        let request = http::Request::builder().method(method).uri(path).body(Body::from(body)).unwrap();
        let (head, body) = routes.clone().oneshot(request).await.unwrap().into_parts();
        println!("{:?}", axum::body::to_bytes(body, usize::MAX).await.unwrap());
        assert_eq!(head.status, status);
    }
}

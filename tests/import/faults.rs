//! Faults that the simulation cannot mix in, because they change what the right result is.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use reach_import::http::{Request, Response, Transport, TransportError};
use reach_import::run::{Invocation, Status, Step};
use reach_import::sandbox::{Denial, FaultKind, Faults, Options, Privilege, Requests, Unverified};
use serde_json::json;

use crate::support::world::{World, assert_mentions, submission};
use crate::{NAMES, contacts, courses, numbered, people};

fn costed() -> World {
    World::with(Options { time_scale: Some(1.0), ..Options::default() })
}

fn id_of(world: &World, external_id: &str) -> String {
    world.contact(external_id)["contactid"].as_str().unwrap().into()
}

#[tokio::test(start_paused = true)]
async fn each_passing_fault_leaves_the_same_records_and_counts() {
    for kind in FaultKind::TRANSIENT.iter().filter(|kind| **kind != FaultKind::TokenExpired) {
        for tables_without_bulk in [vec![], vec!["contact".into()]] {
            let world = World::with(Options { time_scale: Some(1.0), tables_without_bulk, ..Options::default() });
            world
                .import(&contacts(NAMES), people(4).replace("Last", "Old").replacen("Old", "Last", 1))
                .await
                .succeeded();
            world.sandbox.set_faults(Faults::scripted([(*kind, Requests::Write, 2)]));
            let ended = world.import(&contacts(NAMES), people(8) + "S0,First0,Final\n").await.succeeded();
            tokio::time::sleep(Duration::from_secs(300)).await;
            assert_eq!((ended.records("contact"), world.count("contact")), ((4, 5, 0), 8), "{kind:?}");
            assert_eq!(world.contact("S0")["lastname"], "Final", "{kind:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_commit_cannot_overwrite_the_next_import() {
    let world = costed();
    world.import(&contacts(NAMES), "ID,First,Last\nS1,A,Sunday\n").await.succeeded();
    world.sandbox.set_faults(Faults::scripted([(FaultKind::GatewayTimeoutBeforeLateCommit, Requests::Write, 1)]));
    world.import(&contacts(NAMES), "ID,First,Last\nS1,A,Monday\n").await.succeeded();
    world.import(&contacts(NAMES), "ID,First,Last\nS1,A,Tuesday\n").await.succeeded();
    tokio::time::sleep(Duration::from_secs(300)).await;
    assert_eq!(world.contact("S1")["lastname"], "Tuesday");
}

#[tokio::test(start_paused = true)]
async fn a_record_that_always_hangs_or_breaks_the_server_is_a_row_error() {
    let poison = || Some("Poison".to_owned());
    let kinds = [
        Faults { hang_containing: poison(), ..Faults::default() },
        Faults { fail_containing: poison(), ..Faults::default() },
    ];
    for (faults, window, every) in
        kinds.iter().flat_map(|faults| [(faults, 420, 1000), (faults, 3, 1000), (faults, 420, 20)])
    {
        let world = costed().set("SafeWindowSeconds", window);
        world.sandbox.set_faults(faults.clone());
        let file =
            numbered("ID,First,Last", 300, |at| format!("S{at},F,{}", if at % every == 17 { "Poison" } else { "L" }));
        let (ended, bad) = (world.import(&contacts(NAMES), &file).await, file.matches("Poison").count());
        assert_eq!((ended.errors().len(), world.count("contact")), (bad, 300 - bad), "{}", ended.message());
        assert_mentions(&ended.errors()[0].1, &["failed every time"]);
        assert!(ended.invocations.iter().all(|(_, took)| took.as_secs() < window));
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_an_hour_fails_no_row() {
    for (kind, requests) in [
        (FaultKind::Unavailable, Requests::Any),
        (FaultKind::ServerError, Requests::Write),
        (FaultKind::Hang, Requests::Write),
    ] {
        let world = costed();
        world.sandbox.set_faults(Faults::scripted([(FaultKind::Pass, Requests::Write, 2), (kind, requests, u64::MAX)]));
        let sandbox = world.sandbox.clone();
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_secs(3600)).await;
            sandbox.set_faults(Faults::default());
        });
        assert_eq!(world.import(&contacts(NAMES), people(1_000)).await.succeeded().records("contact"), (1_000, 0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_that_all_rows_share_stops_the_import_and_it_resumes_where_it_stood() {
    let after_two_writes =
        |kind| Faults::scripted([(FaultKind::Pass, Requests::Write, 2), (kind, Requests::Any, u64::MAX)]);
    let no_create =
        Faults { denied: vec![Denial { privilege: Privilege::Create, table: None, token: None }], ..Faults::default() };
    for (faults, mentions) in [
        (after_two_writes(FaultKind::Unavailable), &["no progress for 4h", "HTTP 503"][..]),
        (after_two_writes(FaultKind::Revoked), &["application user", "0x80072560"]),
        (after_two_writes(FaultKind::TokenExpired), &["HTTP 401"]),
        (no_create, &["security role"]),
    ] {
        let world = costed().set("EnableParallelProcessing", "False");
        world.sandbox.set_faults(faults);
        let stopped = world.import(&contacts(NAMES), people(1_500)).await;
        assert_eq!((stopped.state.status(), stopped.rows().1), (Status::Failed, 0));
        assert_mentions(&stopped.message(), mentions);

        world.sandbox.set_faults(Faults::default());
        world.runs().resume(stopped.state.tracking_id).await.unwrap();
        let resumed = world.finish(world.runs().state(stopped.state.tracking_id).await.unwrap().unwrap()).await;
        assert_eq!((resumed.succeeded().records("contact"), world.count("contact")), ((1_500, 0, 0), 1_500));
    }
}

#[tokio::test(start_paused = true)]
async fn a_revoked_identity_does_not_stop_the_others() {
    let mut world = costed();
    world.tokens = vec!["revoked", "good"];
    world.sandbox.set_faults(Faults { revoked: vec!["revoked".into()], ..Faults::default() });
    assert_eq!(world.import(&contacts(NAMES), people(500)).await.succeeded().records("contact"), (500, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_column_that_is_dropped_stops_the_import_and_blames_no_row() {
    let world = costed();
    world.sandbox.before_write(1, |sandbox| sandbox.drop_column("contact", "jobtitle"));
    let ended = world.import(&contacts("jobtitle = \"{First}\""), people(1_000)).await;
    assert_eq!((ended.state.status(), ended.rows().1), (Status::Failed, 0));
    assert_mentions(&ended.message(), &["jobtitle"]);
}

#[tokio::test(start_paused = true)]
async fn records_that_change_between_the_read_and_the_write() {
    let world = costed();
    world.import(&contacts(NAMES), people(4)).await.succeeded();
    let [edited, rekeyed, deleted] = ["S0", "S1", "S2"].map(|id| id_of(&world, id));
    world.sandbox.before_write(0, move |sandbox| {
        sandbox.put_record("contact", &edited, json!({"lastname": "Edited"})).unwrap();
        sandbox.put_record("contact", &rekeyed, json!({"mshied_externalidentifier": "Moved"})).unwrap();
        sandbox.delete_record("contact", &deleted).unwrap();
    });
    let ended = world
        .import(&contacts(NAMES), numbered("ID,First,Last", 4, |at| format!("S{at},First{at},New")))
        .await
        .succeeded();
    // The deletion makes the whole call fail, so all four are read again, and taken as they now are.
    assert_eq!(ended.records("contact"), (2, 2, 0));
    assert_eq!((world.contact("Moved")["lastname"].as_str(), world.count("contact")), (Some("Last1"), 5));
}

#[tokio::test(start_paused = true)]
async fn an_edit_to_another_column_between_the_read_and_the_write_is_kept() {
    let world = costed();
    world.import(&contacts(NAMES), people(1)).await.succeeded();
    let id = id_of(&world, "S0");
    world
        .sandbox
        .before_write(0, move |sandbox| sandbox.put_record("contact", &id, json!({"firstname": "Edited"})).unwrap());
    world.import(&contacts(NAMES), "ID,First,Last\nS0,First0,New\n").await.succeeded();
    assert_eq!(json!([world.contact("S0")["firstname"], world.contact("S0")["lastname"]]), json!(["Edited", "New"]));
}

#[tokio::test(start_paused = true)]
async fn two_templates_that_race_for_the_same_people_create_each_once() {
    for seed in 0..8 {
        for (template, table) in [(contacts(NAMES), "contact"), (courses("mshied_name = \"{Last}\""), "mshied_course")]
        {
            let world = World::with(Options {
                time_scale: Some(1.0),
                unverified: Unverified::random(seed),
                ..Options::default()
            });
            let backwards = numbered("ID,First,Last", 400, |at| format!("s{0},First{0},Last{0}", 399 - at));
            let other = template.replacen("name = \"", "name = \"Other ", 1);
            let (one, two) = tokio::join!(
                world.import(&template, people(400)),
                world.import(&other, if seed % 2 == 0 { backwards } else { people(400) })
            );
            assert_eq!(
                (one.succeeded().records(table).0 + two.succeeded().records(table).0, world.count(table)),
                (400, 400)
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn keys_are_found_whatever_the_server_makes_of_brackets_and_long_urls() {
    for seed in 0..12 {
        let world = World::with(Options { unverified: Unverified::random(seed), ..Options::default() });
        for key in ["[A]1", "A1", "5%", "50"] {
            world.create("contacts", json!({"mshied_externalidentifier": key, "lastname": key})).await;
        }
        let file = numbered("ID,First,Last", 300, |at| format!("{at:0>90},F,L")) + "[A]1,,[A]1\n5%,,5%\n";
        assert_eq!(world.import(&contacts(NAMES), file).await.succeeded().records("contact"), (300, 0, 2));
    }
}

/// Answers record queries itself, and counts the requests that leave for another host.
struct Misdirecting(Arc<dyn Transport>, fn() -> Response, AtomicUsize);

#[async_trait::async_trait]
impl Transport for Misdirecting {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        self.2.fetch_add(usize::from(request.uri().host() != Some("sandbox.invalid")), Ordering::Relaxed);
        if request.uri().path().ends_with("/contacts") { Ok(self.1()) } else { self.0.send(request).await }
    }
}

#[tokio::test(start_paused = true)]
async fn a_next_link_or_a_redirect_to_another_host_is_not_followed() {
    let next_link =
        || Response::new(r#"{"value": [], "@odata.nextLink": "https://sandbox.invalid@other.invalid/page"}"#.into());
    let redirect =
        || http::Response::builder().status(307).header("location", "https://other.invalid/").body("".into()).unwrap();
    for reply in [next_link as fn() -> Response, redirect] {
        let mut world = World::new();
        let transport = Arc::new(Misdirecting(world.transport.clone(), reply, 0.into()));
        world.transport = transport.clone();
        assert_eq!(world.import(&contacts(NAMES), people(1)).await.state.status(), Status::Failed);
        assert_eq!((transport.2.load(Ordering::Relaxed), world.count("contact")), (0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn state_in_an_unknown_format_is_refused_and_left_untouched() {
    let world = World::new();
    let id = world.submit(submission(&contacts(NAMES), people(1))).await.tracking_id;
    let (path, newer) = (reach_import::jobs::paths::state(id), r#"{"format":99,"content":{"phase":"parsing"}}"#);
    world.store.put(&path, newer.into(), reach_import::store::Condition::Always).await.unwrap();
    let error = world.runs().invoke(Invocation::new(id, Step::ParseFile)).await.err().unwrap();
    assert_mentions(&error.to_string(), &["format 99", "upgrade"]);
    assert_eq!(world.store.get(&path).await.unwrap().unwrap().bytes, newer);
}

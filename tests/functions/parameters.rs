//! Dry runs and limits, and parameters that no route may ignore.

use std::process::Output;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};

use crate::support::files::{PEOPLE, people};
use crate::support::site::{Site, mock, people_with_a_mistake};
use crate::support::world::assert_mentions;

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_writes_nothing_and_a_limit_only_so_many_rows() {
    let site = Site::with(&[]).await;
    let content = BASE64_STANDARD.encode(people(3));
    let in_json = |name: &str, value: Value| json!({name: value, "file": {"$content": content}}).to_string();
    for (query, body, created) in [
        ("&dryRun=true", people(3), 3),
        ("&dryRun=True&limit=2", people(3), 2),
        ("", in_json("dryRun", json!(true)), 3),
    ] {
        let summary = site.poll(site.submit(query, body).await.expect(202)).await.expect(200).json();
        assert_eq!([&summary["dryRun"], &summary["records"]["contact"]["created"]], [&json!(true), &json!(created)]);
        assert_eq!(summary["differences"][0]["row"], 2);
    }
    assert_eq!(site.sandbox.stats().write_requests, 0);
    site.assert_imported(site.poll(site.submit("&limit=1&dryRun=false", people(3)).await).await, 1);
    site.poll(site.submit("", in_json("limit", json!(2))).await).await.expect(200);
    assert_eq!(site.contacts(), ["S0,Last0", "S1,Last1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_runs_id_is_not_its_imports() {
    let (site, id) = (Site::with(&[]).await, format!("&trackingId={}", uuid::Uuid::new_v4()));
    site.poll(site.submit(&format!("{id}&dryRun=true"), people(1)).await).await.expect(200);
    assert_mentions(&site.submit(&id, people(1)).await.expect(409).field("message"), &["dryRun"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_remembers_its_earlier_rows_in_a_new_process() {
    use reach_import::jobs::{Kind, Submission};
    use reach_import::run::Invocation;
    let site = Site::with(&[]).await;
    site.import("ID,Last\nOld,Before\n").await.expect(200);
    let rows = "ID,Last\nNew,A\nOld,After\nNew,A\nOld,After\nNew,B\nNew,B\n";
    let mut submission = Submission { kind: Kind::DryRun, ..crate::support::world::submission(PEOPLE, rows) };
    submission.tuning.row_batch_size = 1.try_into().ok();
    let runs = site.runs();
    let mut state = runs.submit(runs.prepare(submission).await.unwrap()).await.unwrap();
    while let Some(next) = state.wake_up(runs.clock.now()) {
        site.runs().invoke(Invocation::new(state.tracking_id, next.step)).await.unwrap();
        state = runs.state(state.tracking_id).await.unwrap().unwrap();
    }
    assert!(state.wake_ups > 6);
    assert_eq!(json!(state.tally.records), json!({"contact": {"created": 1, "updated": 2, "unchanged": 3}}));
    assert_eq!(site.contacts(), ["Old,Before"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_doubtful_submission_is_refused_and_leaves_nothing_behind() {
    let site = Site::with(&[]).await;
    let content = format!(r#""$content": "{}""#, BASE64_STANDARD.encode(people(1)));
    for (query, members, cause) in [
        ("&dryrun=true", "", "Did you mean \"dryRun\"?"),
        ("&dry_run=true", "", "Did you mean \"dryRun\"?"),
        ("&limt=1", "", "Did you mean \"limit\"?"),
        ("&preview=true", "", "This call takes: template, fileName"),
        ("&dryRun=true&dryRun=false", "", "dryRun is given more than once"),
        ("&filename=b.csv", "", "fileName is given more than once"),
        ("&dryRun=true,false", "", "dryRun must be true or false"),
        ("&dryRun", "", "dryRun is blank"),
        ("&limit=", "", "limit is blank"),
        ("&limit=-1", "", "limit must be a whole number"),
        ("&limit=1.5", "", "limit must be a whole number"),
        ("&dryRun=true", r#""dryRun": false,"#, "different values for dryRun"),
        ("", r#""DryRun": true,"#, "Did you mean \"dryRun\"?"),
        ("", r#""dryRun": null,"#, "dryRun is blank"),
        ("", r#""dryRun": [true],"#, "dryRun must be true or false"),
        ("", r#""dryRun": true, "dryRun": false,"#, "\"dryRun\" more than once"),
        ("", r#""options": {"dryRun": true},"#, "no parameter \"options\""),
        ("", r#""file": {"$content-type": "text/csv", "dryRun": true},"#, "also holds \"dryRun\""),
        ("", r#""blob": 7,"#, "blob must be a text"),
    ] {
        let reply = site.submit(query, format!("{{{members} {content}}}")).await;
        assert_mentions(&reply.expect(400).field("message"), &[cause]);
    }
    assert_eq!(site.runs().store.list("runs").await.unwrap(), [""; 0]);
    let path = format!("/imports?template=People&filename=a.csv&trackingid=&clientId=a&code={}", site.host.key("api"));
    site.assert_imported(site.poll(site.call(Method::POST, &path, people(1)).await).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_route_refuses_what_it_does_not_take() {
    let site = Site::with(&[]).await;
    let summary = site.import(people_with_a_mistake()).await.expect(200);
    let (id, link) = (summary.field("trackingId"), summary.field("statusUrl"));
    let stored = async || site.runs().store.list("runs").await.unwrap();
    let before = stored().await;
    let definition: Value = serde_json::from_str(include_str!("../../connector/apiDefinition.swagger.json")).unwrap();
    for (path, methods) in definition["paths"].as_object().unwrap() {
        let places =
            [("{trackingId}", &*id), ("{deltaId}", &id), ("{number}", "1"), ("{part}", "changes"), ("{name}", "A")];
        let path = places.iter().fold(path.clone(), |path, (place, value)| path.replace(place, value));
        let query = if path.starts_with("/status") { link.split_once('?').unwrap().1 } else { "" };
        for method in methods.as_object().unwrap().keys().map(|name| name.to_uppercase().parse::<Method>().unwrap()) {
            let in_body = (method != Method::GET).then_some(("", r#"{"rehearse": true}"#));
            for (more, body) in [("&rehearse=true", "")].into_iter().chain(in_body) {
                let reply = site.call(method.clone(), &format!("{path}?{query}{more}"), body).await;
                assert_mentions(&reply.expect(400).field("message"), &["no parameter \"rehearse\""]);
            }
        }
    }
    for (path, body, cause) in [
        (&*format!("/imports/{id}/undo"), r#"{"confirm": true}"#, "confirm belongs in the query"),
        (&format!("/imports/{id}/retry?confirm=true"), "", "This call takes: template."),
        ("/pickups?template=People", "dryRun=true", "takes no body"),
        ("/delta?sheet=A", "{}", "sheet belongs in the JSON body"),
        ("/delta", r#"{"keys": "ID"}"#, "keys must be a list"),
        ("/delta", r#"{"keys": ["ID"], "old": {"blb": "a.csv"}}"#, "Did you mean \"blob\"?"),
    ] {
        assert_mentions(&site.call(Method::POST, path, body).await.expect(400).field("message"), &[cause]);
    }
    assert_eq!(stored().await, before);
}

async fn import_with_app(app: &str, key: &str, options: &[&str]) -> (Option<i32>, Value) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rows.csv"), people_with_a_mistake()).unwrap();
    let mut command = tokio::process::Command::from(crate::support::command());
    command.args(["import", "rows.csv", "--template", "People", "--json", "--app", app]).args(options);
    let Output { status, stdout, .. } = command.env("FunctionKey", key).current_dir(&folder).output().await.unwrap();
    (status.code(), serde_json::from_slice(&stdout).unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_import_command_sends_a_file_to_an_app() {
    let site = Site::with(&[]).await;
    for (options, code, succeeded, contacts) in
        [(&["--dry-run"][..], 3, 2, 0), (&["--limit", "1"], 0, 1, 1), (&[], 3, 2, 2)]
    {
        let (exit, summary) = import_with_app(&site.host.url(""), &site.host.key("api"), options).await;
        assert_eq!(
            (exit, &summary["rows"]["succeeded"], site.contacts().len()),
            (Some(code), &json!(succeeded), contacts)
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_import_command_sends_no_dry_run_to_an_app_that_would_ignore_it() {
    let methods = Arc::new(Mutex::new(Vec::new()));
    let seen = methods.clone();
    let old_app = mock(move |request| {
        seen.lock().unwrap().push(request.method().clone());
        async { r#"{"imports": []}"# }
    });
    let (exit, summary) = import_with_app(&old_app.await, "key", &["--dry-run"]).await;
    assert_mentions(summary["message"].as_str().unwrap(), &["older", "would write every row"]);
    assert_eq!((exit, &methods.lock().unwrap()[..]), (Some(1), &[Method::GET][..]));
}

//! The doctor against a sandbox with one thing wrong at a time.

use std::sync::Arc;

use async_trait::async_trait;
use reach_import::http::{Request, Response, Transport, TransportError};
use reach_import::report::doctor::{Diagnosis, Verdict};
use reach_import::sandbox::{Faults, KeyIndex, Options, Unverified};
use serde_json::json;

use crate::support::world::{World, assert_mentions};
use crate::{Desk, PEOPLE};

const COURSES: &str = r#"name = "Courses"
[[record]]
name = "Course"
table = "mshied_course"
key = ["mshied_coursenumber"]
[record.fields]
mshied_coursenumber = "{ID}"
mshied_name = "{Name}"
"#;

async fn examine(world: &World, template: &str) -> Diagnosis {
    let mut diagnosis = Diagnosis::default();
    diagnosis.examine(&world.runs(), &[("file.toml".into(), template.into())]).await;
    assert_eq!(world.sandbox.stats().write_operations, 0);
    assert_eq!(world.store.list("doctor").await.unwrap(), [""; 0]);
    assert!(diagnosis.checks.iter().all(|check| check.remedy.is_some() == (check.verdict != Verdict::Passed)));
    diagnosis
}

fn said(diagnosis: &Diagnosis, verdict: Verdict) -> Vec<String> {
    let checks = diagnosis.checks.iter().filter(|check| check.verdict == verdict);
    checks.map(|check| format!("{}: {} {}", check.area, check.finding, check.remedy.as_deref().unwrap_or(""))).collect()
}

#[track_caller]
fn assert_only(diagnosis: &Diagnosis, verdict: Verdict, each: &[&[&str]]) {
    let said = said(diagnosis, verdict);
    assert_eq!(said.len(), each.len(), "{said:#?}");
    said.iter().zip(each).for_each(|(text, parts)| assert_mentions(text, parts));
}

/// Gives answers that the sandbox has no switch for.
struct Rewording(Arc<dyn Transport>, &'static str, &'static str);

#[async_trait]
impl Transport for Rewording {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        Ok(self.0.send(request).await?.map(|body| String::from_utf8_lossy(&body).replace(self.1, self.2).into()))
    }
}

fn rewording(from: &'static str, to: &'static str) -> World {
    let world = World::new();
    World { transport: Arc::new(Rewording(world.transport.clone(), from, to)), ..world }
}

#[tokio::test(start_paused = true)]
async fn a_sound_set_up_passes_every_check() {
    let diagnosis = examine(&World::new(), COURSES).await;
    let areas: Vec<_> = diagnosis.checks.iter().map(|check| (&*check.area, check.verdict)).collect();
    assert_eq!(
        areas,
        ["Settings", "Storage", "Sign-in", "Template", "Privileges", "Keys", "Bulk"]
            .map(|area| (area, Verdict::Passed))
    );
    assert!(diagnosis.healthy);
}

#[tokio::test(start_paused = true)]
async fn each_pooled_identity_is_checked_by_itself() {
    let world = World { tokens: vec!["good", "gone", "weak", "good"], ..World::new() };
    let faults = json!({"revoked": ["gone"], "denied": [
        {"privilege": "write", "table": "contact", "token": "weak"},
        {"privilege": "read", "table": "account", "token": "weak"},
        {"privilege": "create", "table": "account"},
        {"privilege": "bypass_custom_business_logic", "token": "weak"},
        {"privilege": "delete", "token": "good"},
    ]});
    world.sandbox.set_faults(serde_json::from_value::<Faults>(faults).unwrap());
    let school = "parentcustomerid = { value = \"{School}\", lookup = \"account\", match = \"name\" }\n";
    let diagnosis = examine(&world, &format!("{PEOPLE}{school}[target]\nbypass_plugins = true")).await;
    let lacks = "Identity 3 of 4, for People, lacks prvBypassCustomBusinessLogic, prvReadaccount, prvWritecontact.";
    assert_only(
        &diagnosis,
        Verdict::Failed,
        &[&["Identity 2 of 4", "Register the identity"], &[lacks, "security role"]],
    );
    let warnings: [&[_]; 3] = [
        &["Identity 4 of 4 is the same user as identity 1"],
        &["Identity 1", "prvDeletecontact", "undo"],
        &["contact has no alternate key"],
    ];
    assert_only(&diagnosis, Verdict::Warning, &warnings);
    // Read, Create, Write and Append on contact; Read and Append To on account; and the bypass.
    assert_mentions(&said(&diagnosis, Verdict::Passed).concat(), &["Identity 1 of 4, for People, holds all 7"]);
    assert!(!diagnosis.healthy);
}

#[tokio::test(start_paused = true)]
async fn weak_spots_are_warnings() {
    let unverified = Unverified { key_index: KeyIndex::Pending, ..Unverified::default() };
    let world =
        World::with(Options { unverified, tables_without_bulk: vec!["mshied_course".into()], ..Options::default() });
    let world = world.set("EnableParallelProcessing", "No").set("MaxDegreeOfParallelism", 8).set("RowBatchSize", 20);
    let diagnosis = examine(&world, COURSES).await;
    assert_only(
        &diagnosis,
        Verdict::Warning,
        &[&["is ignored"], &["Row Batch Size", "Unset"], &["is Pending", "Wait"], &["$batch"]],
    );
    assert!(diagnosis.healthy);

    let failed = examine(&rewording("Status\":\"Active", "Status\":\"Failed"), COURSES).await;
    assert_only(&failed, Verdict::Warning, &[&["is Failed", "reactivate"]]);
    let shallow = examine(&rewording("Depth\":\"Global", "Depth\":\"Basic"), COURSES).await;
    assert_only(&shallow, Verdict::Warning, &[&["prvReadmshied_course, prvWritemshied_course", "Organization level"]]);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_template_or_a_silent_service_fails() {
    assert_only(
        &examine(&World::new(), &COURSES.replace("mshied_name", "mshied_nome")).await,
        Verdict::Failed,
        &[&["mshied_nome"]],
    );
    assert_only(&examine(&World::new(), "name =").await, Verdict::Failed, &[&["file.toml"]]);
    let world = World::new();
    world.sandbox.set_faults(serde_json::from_value(json!({"rates": {"hang": 1.0}})).unwrap());
    assert_only(&examine(&world, COURSES).await, Verdict::Failed, &[&["Sign-in", "no reply"]]);
}

#[tokio::test]
async fn the_command_tells_every_fault_at_once() {
    let mut desk = Desk::with(&[("courses.toml", COURSES), ("a-file", "")]);
    assert_mentions(&desk.run("doctor courses.toml --sandbox", 0).await, &["Failed: 0. Warnings: 0."]);
    desk.settings.push(("SafeWindowSeconds", "999".into()));
    let output = desk.run("doctor courses.toml --state-dir a-file", 1).await;
    assert_mentions(&output, &["SafeWindowSeconds is \"999\"", "--state-dir", "DataverseUrl is not set", "Failed: 3."]);
}

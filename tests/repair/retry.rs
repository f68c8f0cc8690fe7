//! Taking an import up again.

use reach_import::run::Status;
use reach_import::sandbox::{Faults, Options, Privilege};
use serde_json::json;

use crate::support::world::{Ended, World, assert_mentions};
use crate::{PEOPLE, SCORES, assert_same, cells, deny, people, snapshot};

pub const SCHOOL: &str = "parentcustomerid = { value = \"{School}\", lookup = \"account\", match = \"name\" }\n";
const KEYLESS: &str = r#"[[record]]
name = "Note"
table = "mshied_previouseducation"
mode = "create-only"
[record.fields]
mshied_name = "{Last}"
"#;

/// An import that a missing privilege stops.
pub async fn stopped(world: &World, template: &str, file: &str, (privilege, table): (Privilege, &str)) -> Ended {
    deny(&world.sandbox, privilege, table);
    let import = world.import_later(template, file).await;
    assert!(import.state.can_resume(), "{}", import.message());
    world.sandbox.set_faults(Faults::default());
    import
}

#[tokio::test(start_paused = true)]
async fn yesterdays_file_never_overwrites_todays() {
    let world = World::new();
    world.import(PEOPLE, people(0..5, "Sunday")).await.succeeded();
    let monday = stopped(&world, PEOPLE, &people(0..5, "Monday"), (Privilege::Write, "contact")).await;
    // Tuesday's file changes one student, and finds another right as it is.
    world.import_later(PEOPLE, "ID,First,Last\nS0,First0,Tuesday0\nS1,First1,Sunday1\n").await.succeeded();
    // Another template changes one, and finds another right.
    world
        .import_later(&PEOPLE.replace("People", "Others"), "ID,First,Last\nS2,First2,Other2\nS3,First3,Sunday3\n")
        .await;
    let retried = world.retry(&monday, None).await;
    let names = [0, 1, 2, 3, 4].map(|n| world.contact(&format!("S{n}"))["lastname"].clone());
    assert_eq!(names, ["Tuesday0", "Sunday1", "Other2", "Sunday3", "Monday4"]);
    assert_eq!((retried.rows(), retried.state.status()), ((1, 0, 4), Status::Succeeded));
    assert_mentions(&retried.warnings(), &["4 rows", "line 2 (S0), line 3 (S1), line 4 (S2)"]);
    let results = world.results(&retried, None).await;
    assert_eq!(cells(&results, "Effect 1"), ["Left alone", "Left alone", "Left alone", "Left alone", "Updated"]);
}

#[tokio::test(start_paused = true)]
async fn failed_rows_run_again_but_never_over_a_later_row() {
    let (world, template) = (World::new(), format!("{PEOPLE}{SCHOOL}"));
    let file = "ID,First,Last,School\nS1,A,One,New\nS2,A,Early,New\nS2,A,Late,\nS3,A,Three,Never\n";
    let import = world.import(&template, file).await;
    assert_eq!(import.rows(), (1, 3, 0));
    world.create("accounts", json!({"name": "New"})).await;
    let retried = world.retry(&import, None).await;
    assert_eq!((retried.rows(), retried.records("contact")), ((2, 1, 1), (2, 0, 0)));
    assert_mentions(&retried.error(), &["Never"]);
    assert_eq!(world.contact("S2")["lastname"], "Late");

    world.create("accounts", json!({"name": "Never"})).await;
    let done = world.retry(&retried, None).await.succeeded();
    assert_eq!((done.rows(), done.state.has_error_file), ((3, 0, 1), false));
    assert_eq!(world.retry(&done, None).await.invocations, []);
}

#[tokio::test(start_paused = true)]
async fn a_failed_row_keeps_what_it_wrote_and_a_corrected_template_completes_it() {
    let world = World::with(Options { reject_containing: Some("Score1".into()), ..Options::default() });
    let template = format!("{PEOPLE}{KEYLESS}{SCORES}");
    let import = world.import(&template, people(0..3, "Last")).await;
    let again = world.retry(&import, None).await;
    assert_mentions(&again.error(), &["Score was refused", "Written: Contact, Note."]);
    assert_eq!((again.rows(), &again.state.tally.records), ((2, 1, 0), &import.state.tally.records));

    let id = import.state.tracking_id;
    let moved = world.runs().retry(id, Some(&format!("{PEOPLE}{SCORES}{KEYLESS}"))).await;
    assert_mentions(&moved.unwrap_err().to_string(), &["Line 3", "has no key"]);
    let done = world.retry(&again, Some(&template.replace("{Score}", "{First}"))).await.succeeded();
    for table in ["contact", "mshied_previouseducation", "mshied_testscore"] {
        assert_eq!((done.records(table), world.count(table)), ((3, 0, 0), 3), "{table}");
    }
}

#[tokio::test(start_paused = true)]
async fn half_written_rows_take_a_template_with_other_drafts_and_one_undo_covers_both_attempts() {
    let world = World::new();
    world.import(PEOPLE, people(0..2, "Old")).await.succeeded();
    let before = snapshot(&world.sandbox);
    let import =
        stopped(&world, &format!("{PEOPLE}{SCORES}"), &people(0..4, "New"), (Privilege::Create, "mshied_testscore"))
            .await;
    assert_eq!((import.rows(), import.records("contact")), ((0, 0, 0), (2, 2, 0)));
    let school = "[[record]]\nname = \"School\"\ntable = \"account\"\nkey = [\"name\"]\n[record.fields]\nname = \"{Score}\"\n[[record]]";
    let corrected = PEOPLE.replace("[[record]]", school).replace("\"{Last}\"", "\"{Last} corrected\"") + SCORES;
    let done = world.retry(&import, Some(&corrected)).await.succeeded();
    assert_eq!(
        ["account", "contact", "mshied_testscore"].map(|it| done.records(it)),
        [(4, 0, 0), (2, 2, 0), (4, 0, 0)]
    );
    assert_eq!(world.contact("S3")["lastname"], "New3 corrected");

    assert_eq!(world.undo(&done).await.message(), "2 records restored, 10 removed.");
    assert_same(&snapshot(&world.sandbox), &before);
}

#[tokio::test(start_paused = true)]
async fn an_import_that_failed_its_checks_is_retried_with_a_corrected_template() {
    let world = World::new();
    let import = world.import(&PEOPLE.replace("{Last}", "{Surname}"), people(0..2, "Last")).await;
    assert_eq!((import.state.status(), import.state.total_rows), (Status::Failed, None));
    let done = world.retry(&import, Some(PEOPLE)).await.succeeded();
    assert_eq!(cells(&world.results(&done, None).await, "Effect 1"), ["Created"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_is_refused_changes_nothing() {
    let world = World::new();
    let import = stopped(&world, PEOPLE, &people(0..2, "Last"), (Privilege::Create, "contact")).await;
    let (runs, id) = (world.runs(), import.state.tracking_id);
    for (from, to, cause) in [
        ("lastname", "surname", "no column \"surname\""),
        ("{Last}", "{Lost}", "lacks the column \"Lost\""),
        ("[[record]]", "[source]\nheader_row = 2\n[[record]]", "header row"),
    ] {
        assert_mentions(&runs.retry(id, Some(&PEOPLE.replace(from, to))).await.unwrap_err().to_string(), &[cause]);
    }
    world.undo(&import).await;
    assert_mentions(&runs.retry(id, None).await.unwrap_err().to_string(), &["has been undone"]);
    runs.resume(id).await.unwrap();
    assert_eq!(runs.state(id).await.unwrap().unwrap().saved_at, import.state.saved_at);
    assert!(runs.unfinished().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_target_that_knows_no_record_ids_refuses_what_it_cannot_do_safely() {
    let (world, file) = (World::new(), "ID,Name\nA,First\n,Keyless\n");
    let template = "name = \"Groups\"\n[target]\nkind = \"finance-operations\"\ncompany = \"USMF\"\n\
        [[record]]\nname = \"Group\"\ntable = \"Customer groups\"\nkey = [\"CUSTOMERGROUPID\"]\n\
        [record.fields]\nCUSTOMERGROUPID = \"{ID}\"\nDESCRIPTION = \"{Name}\"\n";
    let import = world.import(template, file).await;
    assert_eq!(cells(&world.results(&import, None).await, "Outcome"), ["Succeeded", "Failed"]);
    let (runs, id) = (world.runs(), import.state.tracking_id);
    assert_mentions(&runs.undo(id, false).await.unwrap_err().to_string(), &["This target cannot undo"]);
    assert_mentions(&runs.retry(id, None).await.unwrap_err().to_string(), &["Import the error file"]);

    let canceled = world.submit(crate::support::world::submission(template, file)).await;
    let canceled = world.finish(world.cancel(canceled.tracking_id).await).await;
    world.import_later(template, "ID,Name\nA,Later\n").await.succeeded();
    assert_mentions(&world.retry(&canceled, None).await.message(), &["is not known"]);
    let mended = String::from_utf8(import.error_file).unwrap().replace("\n,Keyless", "\nA,Keyless");
    assert_mentions(&world.import(template, mended).await.message(), &["is not known", "without the column"]);
}

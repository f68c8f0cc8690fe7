//! What an undo restores, what it leaves alone, and when it refuses.

use std::sync::Arc;
use std::time::Duration;

use reach_import::app::Services;
use reach_import::cli::sandbox::connection;
use reach_import::http::Connection;
use reach_import::jobs::{Kind, Submission, paths};
use reach_import::run::Status;
use reach_import::sandbox::{Options, Privilege};
use serde_json::json;

use crate::support::world::{World, assert_mentions, submission};
use crate::{PEOPLE, assert_same, cells, costed, deny, people, snapshot};

#[tokio::test(start_paused = true)]
async fn a_wrong_file_of_ten_thousand_rows_is_undone_exactly_except_one_record_edited_since() {
    let world = costed();
    let template =
        format!("{PEOPLE}birthdate = \"{{Born}}\"\ngendercode = \"{{Gender}}\"\ndonotemail = \"{{Quiet}}\"\n");
    let file = |rows: Vec<String>| format!("ID,First,Last,Born,Gender,Quiet\n{}\n", rows.join("\n"));
    let right = (0..8_000).map(|n| format!("S{n},First{n},Last{n},{},Female,No", ["", "2001-02-03"][n % 2]));
    let wrong = (0..10_000).map(|n| format!("S{n},{},Wrong{n},1999-12-31,Male,Yes", ["First", "FIRST"][n % 3 / 2]));
    world.import(&template, file(right.collect())).await.succeeded();
    let mut expected = snapshot(&world.sandbox);
    let import = world.import(&template, file(wrong.collect())).await.succeeded();
    assert_eq!(import.records("contact"), (2_000, 8_000, 0));
    world.edit("S4321", json!({"lastname": "Edited"}));
    let edited = expected.iter_mut().find(|record| record["mshied_externalidentifier"] == "S4321").unwrap();
    (edited["lastname"], edited["fullname"]) = ("Edited".into(), "First4321 Edited".into());

    world.sandbox.reset_stats();
    let preview = world.preview(&import).await;
    assert_eq!(world.sandbox.stats().write_requests, 0);
    world.sandbox.reset_stats();
    let (started, undo) = (tokio::time::Instant::now(), world.undo(&import).await);
    println!("undone in {:?} of simulated time and {} requests", started.elapsed(), world.sandbox.stats().requests);

    for run in [&preview, &undo] {
        assert_eq!((run.fates("contact"), run.state.status()), ([7_999, 2_000, 1, 0, 0, 0], Status::Succeeded));
        let [left] = &run.left()[..] else { panic!("{:?}", run.left()) };
        let listed = ["Import Row", "ID", "Id", "Column", "Before Import", "Imported", "Now"].map(|it| &*left[it]);
        assert_eq!(listed, ["4323", "S4321", &world.id("S4321"), "lastname", "Last4321", "Wrong4321", "Edited"]);
    }
    assert_eq!(undo.message(), "7999 records restored, 2000 removed, 1 restored in part.");
    assert_eq!(world.sandbox.stats().write_operations, 10_000);
    assert!(world.sandbox.stats().requests < 300, "the writes were not batched");
    assert_same(&snapshot(&world.sandbox), &expected);
}

#[tokio::test(start_paused = true)]
async fn several_writes_to_one_record_go_back_to_the_first_value() {
    let world = World::new();
    world.import(PEOPLE, "ID,First,Last\nS1,A,One\nS2,B,Same\n").await.succeeded();
    let before = snapshot(&world.sandbox);
    let file = "ID,First,Last\nS1,,Two\nS2,B,Other\nS3,C,New\nS1,Z,Three\nS2,B,Same\nS3,,Newer\n";
    let undo = world.undo(&world.import(PEOPLE, file).await.succeeded()).await;
    assert_eq!(undo.fates("contact"), [1, 1, 0, 0, 1, 0]);
    assert_same(&snapshot(&world.sandbox), &before);
}

#[tokio::test(start_paused = true)]
async fn a_created_record_that_was_changed_in_any_column_is_kept_even_within_the_second() {
    let world = World::new();
    let import = world.import(PEOPLE, people(0..5, "Last")).await.succeeded();
    world.edit("S0", json!({"lastname": "Edited"}));
    world.edit("S1", json!({"governmentid": "secured"}));
    // The importer's own identity, in the same second, in a column that the first template does not map.
    let titles = PEOPLE.replace("lastname", "jobtitle").replace("People", "Titles");
    world.import(&titles, people(2..3, "Title")).await.succeeded();
    world.sandbox.delete_record("contact", &world.id("S3")).unwrap();
    let undo = world.undo(&import).await;
    assert_eq!((undo.fates("contact"), world.count("contact")), ([0, 1, 0, 3, 1, 0], 3));
    assert_eq!(
        (cells(&undo.left(), "ID"), cells(&undo.left(), "Column")),
        (vec!["S0", "S1", "S2"], vec!["lastname", "", ""])
    );
}

#[tokio::test(start_paused = true)]
async fn an_edit_made_while_the_import_ran_keeps_its_record() {
    let world = World::new().set("RowBatchSize", 1);
    world.sandbox.before_write(1, |sandbox| {
        let id = sandbox.rows("contact")[0]["contactid"].as_str().unwrap().to_owned();
        sandbox.put_record("contact", &id, json!({"jobtitle": "Edited"})).unwrap();
    });
    let undo = world.undo(&world.import(PEOPLE, people(0..3, "Last")).await.succeeded()).await;
    assert_eq!((undo.fates("contact"), cells(&undo.left(), "ID")), ([0, 2, 0, 1, 0, 0], vec!["S0"]));
}

#[tokio::test(start_paused = true)]
async fn an_edit_between_the_look_and_the_delete_keeps_its_record() {
    let world = World::new();
    let import = world.import(PEOPLE, people(0..3, "Last")).await.succeeded();
    let id = world.id("S1");
    world
        .sandbox
        .before_write(0, move |sandbox| sandbox.put_record("contact", &id, json!({"jobtitle": "Quick"})).unwrap());
    let undo = world.undo(&import).await;
    assert_eq!((undo.fates("contact"), &world.contact("S1")["jobtitle"]), ([0, 2, 0, 1, 0, 0], &json!("Quick")));
}

#[tokio::test(start_paused = true)]
async fn secured_and_dropped_columns_and_deleted_records_are_listed() {
    let (world, template) = (World::new(), format!("{PEOPLE}governmentid = \"{{Last}}\"\njobtitle = \"{{Last}}\"\n"));
    world.import(&template, people(0..2, "Right")).await.succeeded();
    let import = world.import(&template, people(0..2, "Wrong")).await.succeeded();
    world.sandbox.drop_column("contact", "jobtitle");
    world.sandbox.delete_record("contact", &world.id("S1")).unwrap();
    let undo = world.undo(&import).await;
    assert_eq!(undo.fates("contact"), [0, 0, 1, 1, 0, 0]);
    assert_eq!(["lastname", "governmentid"].map(|it| world.contact("S0")[it].clone()), ["Right0", "Wrong0"]);
    assert_mentions(&cells(&undo.left(), "Reason").join(" "), &["secured", "column is gone", "deleted since"]);
}

#[tokio::test(start_paused = true)]
async fn a_state_goes_back_with_its_status_even_if_the_template_set_only_the_state() {
    let (world, template) = (World::new(), format!("{PEOPLE}statecode = \"{{State}}\"\n"));
    world.import(&template, "ID,First,Last,State\nS1,A,B,Active\nS2,A,B,Inactive\n").await.succeeded();
    let before = snapshot(&world.sandbox);
    let import =
        world.import(&template, "ID,First,Last,State\nS1,A,B,Inactive\nS2,A,B,Active\nS3,A,B,Inactive\n").await;
    world.sandbox.reset_stats();
    assert_eq!(world.undo(&import.succeeded()).await.fates("contact"), [2, 1, 0, 0, 0, 0]);
    // Left to itself, Dataverse would give each state its default status.
    assert_eq!(world.sandbox.stats().columns_written, 4);
    assert_same(&snapshot(&world.sandbox), &before);
}

#[tokio::test(start_paused = true)]
async fn a_second_undo_writes_nothing_even_after_the_same_file_was_imported_again() {
    let world = World::new();
    world.import(PEOPLE, people(0..2, "Old")).await.succeeded();
    let import = world.import_later(PEOPLE, people(0..4, "New")).await.succeeded();
    assert_eq!(world.undo(&import).await.fates("contact"), [2, 2, 0, 0, 0, 0]);
    world.import_later(PEOPLE, people(0..4, "New")).await.succeeded();
    world.sandbox.reset_stats();
    let again = world.undo(&import).await;
    assert_eq!((&*again.message(), world.sandbox.stats().write_requests), ("There is nothing left to undo.", 0));
}

#[tokio::test(start_paused = true)]
async fn a_refused_record_holds_up_no_other_and_the_next_undo_tries_it_again() {
    let mut world = World::with(Options { reject_containing: Some("Old7!".into()), ..Options::default() });
    let bypassing = PEOPLE.replace("[[record]]", "[target]\nbypass_plugins = true\n[[record]]");
    world.import(&bypassing, people(0..60, "Old").replace("Old7,", "Old7!,")).await.succeeded();
    let import = world.import(PEOPLE, people(0..60, "New")).await.succeeded();
    world = world.set("EnableParallelProcessing", "False");
    let undo = world.undo(&import).await;
    assert_eq!((undo.fates("contact"), undo.state.status()), ([59, 0, 0, 0, 0, 1], Status::PartiallySucceeded));
    assert_mentions(&undo.state.first_errors[0].error, &["S7", "A plug-in refused"]);
    assert_eq!(world.undo(&import).await.fates("contact"), [0, 0, 0, 0, 0, 1]);
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_lacks_a_privilege_stops_and_then_goes_on() {
    for (privilege, table) in [(Privilege::Delete, "contact"), (Privilege::Read, "mshied_testscore")] {
        let world = World::new();
        world.import(PEOPLE, people(0..2, "Old")).await.succeeded();
        let import = world.import(PEOPLE, people(0..4, "New")).await.succeeded();
        deny(&world.sandbox, privilege, table);
        let stopped = world.undo(&import).await;
        assert_mentions(&stopped.message(), &["privilege", "The undo stopped after 2 of 4 records"]);
        assert_eq!(world.count("contact"), 4);
        world.sandbox.set_faults(Default::default());
        let resumed = world.undo(&import).await;
        assert_eq!(
            (resumed.fates("contact"), resumed.state.tracking_id),
            ([2, 2, 0, 0, 0, 0], stopped.state.tracking_id)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_undo_takes_its_place_in_the_templates_line() {
    let world = World::new();
    let import = world.import(PEOPLE, people(0..2, "Wrong")).await.succeeded();
    let undo = world.runs().undo(import.state.tracking_id, true).await.unwrap();
    let next = world.submit(submission(PEOPLE, people(0..2, "Right"))).await;
    let late_undo = async {
        tokio::time::sleep(Duration::from_secs(30)).await;
        world.finish(undo).await
    };
    let (next, undo) = tokio::join!(world.finish(next), late_undo);
    assert_eq!((undo.fates("contact")[1], next.records("contact")), (2, (2, 0, 0)));
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_undone_is_refused_with_the_reason() {
    let world = World::new();
    let refusal = async |id| world.runs().undo(id, true).await.unwrap_err().to_string();
    let import = world.import(PEOPLE, people(0..2, "Last")).await.succeeded();
    let dry_run = world.run(Submission { kind: Kind::DryRun, ..submission(PEOPLE, people(0..2, "Last")) }).await;
    let queued = world.submit(submission(&PEOPLE.replace("People", "Others"), people(0..2, "Last"))).await;
    assert_mentions(&refusal(dry_run.state.tracking_id).await, &["dry run"]);
    assert_mentions(&refusal(queued.tracking_id).await, &["Cancel it"]);
    assert_mentions(&refusal(uuid::Uuid::nil()).await, &["There is no import"]);

    let (mut elsewhere, id) = (world.runs(), import.state.tracking_id);
    let other =
        Connection { url: "https://other.invalid".parse().unwrap(), ..connection(world.transport.clone(), &["a"]) };
    elsewhere.connector = Arc::new(Services::with_dataverse(other, world.clock));
    assert_mentions(&elsewhere.undo(id, true).await.unwrap_err().to_string(), &["sandbox.invalid", "other.invalid"]);

    world.store.delete(&format!("{}/00000000.jsonl", paths::ledger(id))).await.unwrap();
    assert_mentions(&world.undo(&import).await.message(), &["cannot be undone", "expired"]);
    assert_eq!(world.count("contact"), 2);
}

//! What late rows and undos leave alone, case by case.

use std::time::Duration;

use reach_import::jobs::{Kind, Submission, paths};
use reach_import::model::Clock;
use reach_import::run::{Invocation, Step};
use reach_import::sandbox::{Options, Privilege};
use serde_json::json;
use tokio::time::sleep;

use crate::retry::{SCHOOL, stopped};
use crate::support::world::{Ended, World, assert_mentions, submission};
use crate::{PEOPLE, SCORES, cells, people};

const WRITING: (Privilege, &str) = (Privilege::Write, "contact");
const READING: (Privilege, &str) = (Privilege::Read, "contact");

fn addresses(is_delta: bool) -> String {
    PEOPLE.replace("[[record]]", &format!("delta = {is_delta}\n[[record]]"))
        + "address1_city = \"{City}\"\njobtitle = \"{Job}\"\nbirthdate = \"{Born}\"\n"
}

/// Each row is a student's number, city, job and birth date.
fn file(rows: &[&str]) -> String {
    rows.iter().fold("First,Last,ID,City,Job,Born\n".into(), |file, row| format!("{file}Ada,Oak,S{row}\n"))
}

fn titles() -> String {
    PEOPLE.replace("lastname = \"{Last}\"", "jobtitle = \"{Last}\"").replace("People", "Titles")
}

fn mended(import: &Ended) -> String {
    String::from_utf8(import.error_file.clone()).unwrap().replace("someday", "2001-02-03")
}

impl World {
    fn city_and_job(&self, student: &str) -> [String; 2] {
        ["address1_city", "jobtitle"].map(|name| self.contact(student)[name].as_str().unwrap_or_default().into())
    }

    /// Parses a file and writes some rows, as a process does that is then killed.
    async fn begin(&self, template: &str, file: String) -> reach_import::jobs::RunState {
        let id = self.submit(submission(template, file)).await.tracking_id;
        for step in [Step::ParseFile, Step::ImportRowDatas] {
            self.runs().invoke(Invocation::new(id, step)).await.unwrap();
        }
        self.runs().state(id).await.unwrap().unwrap()
    }
}

#[tokio::test(start_paused = true)]
async fn a_row_that_a_later_delta_skipped_is_confirmed() {
    let (world, template) = (World::new(), addresses(true));
    world.import(&template, file(&["1,Oslo,,", "2,Oslo,,"])).await.succeeded();
    // A template that names a column which is not there fails before the baseline is claimed.
    let broken = template.replace("jobtitle", "lost");
    let monday = world.import_later(&broken, file(&["1,Bergen,,", "2,Bergen,,"])).await;
    assert_eq!(world.import_later(&template, file(&["1,Oslo,,"])).await.rows(), (0, 0, 1));
    assert_eq!(world.retry(&monday, Some(&template)).await.rows(), (1, 0, 1));
    assert_eq!([&world.city_and_job("S1")[0], &world.city_and_job("S2")[0]], ["Oslo", "Bergen"]);
}

#[tokio::test(start_paused = true)]
async fn nights_that_are_retried_in_their_order_end_with_the_last() {
    let (world, template) = (World::new(), addresses(false));
    world.import(&template, file(&["1,Oslo,,"])).await.succeeded();
    let monday = stopped(&world, &template, &file(&["1,Bergen,Tutor,"]), WRITING).await;
    let tuesday = stopped(&world, &template, &file(&["1,Bodø,,"]), WRITING).await;
    for night in [monday, tuesday] {
        assert_eq!(world.retry(&night, None).await.rows(), (1, 0, 0));
    }
    assert_eq!(world.city_and_job("S1"), ["Bodø", "Tutor"]);
}

#[tokio::test(start_paused = true)]
async fn a_mended_error_file_is_as_old_as_its_import_and_its_dry_run_says_so() {
    let (world, template) = (World::new(), addresses(false));
    let monday = world.import(&template, file(&["1,Bergen,,someday", "2,Bergen,,someday"])).await;
    world.import_later(&template, file(&["1,Bodø,,2001-02-03"])).await.succeeded();
    let dry_run = world.run(Submission { kind: Kind::DryRun, ..submission(&template, mended(&monday)) }).await;
    let import = world.import_later(&template, mended(&monday)).await;
    assert_eq!([dry_run.rows(), import.rows()], [(1, 0, 1); 2]);
    assert_eq!([&world.city_and_job("S1")[0], &world.city_and_job("S2")[0]], ["Bodø", "Bergen"]);
    assert_mentions(&import.warnings(), &["line 2 (S1)", "without the column Import Tracking Id"]);
    assert_mentions(&world.results(&import, None).await[0]["Import Error"], &["left alone: address1_city."]);

    // The same file, mended once more, is newer than its first mending.
    assert_eq!(world.import_later(&template, mended(&monday).replace("Bergen", "Voss")).await.rows(), (1, 0, 1));
    assert_eq!([&world.city_and_job("S1")[0], &world.city_and_job("S2")[0]], ["Bodø", "Voss"]);
    let as_new_file = mended(&monday).replace("Import Tracking Id", "Origin");
    assert_eq!(world.import_later(&template, as_new_file).await.rows(), (2, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn error_files_that_are_pasted_together_keep_each_rows_age() {
    let (world, template) = (World::new(), addresses(false));
    let monday = world.import(&template, file(&["1,Bergen,,someday", "2,Bergen,,"])).await;
    let tuesday = world.import_later(&template, file(&["1,Bodø,,2001-02-03", "2,Bodø,,someday"])).await;
    let pasted = mended(&monday) + mended(&tuesday).split_once('\n').unwrap().1;
    assert_eq!(world.import_later(&template, pasted).await.rows(), (1, 0, 1));
    assert_eq!([&world.city_and_job("S1")[0], &world.city_and_job("S2")[0]], ["Bodø"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_keeps_a_persons_edit_however_the_import_stopped() {
    for denied in [READING, WRITING] {
        let (world, template) = (World::new(), addresses(false));
        world.import(&template, file(&["1,Oslo,,", "2,Oslo,,"])).await.succeeded();
        world.edit("S2", json!({"description": "Edited before the import"}));
        let monday = stopped(&world, &template, &file(&["1,Bergen,,", "2,Bergen,,"]), denied).await;
        sleep(Duration::from_secs(5)).await;
        world.edit("S1", json!({"address1_city": "Voss"}));
        assert_eq!(world.retry(&monday, None).await.rows(), (1, 0, 1));
        assert_eq!([&world.city_and_job("S1")[0], &world.city_and_job("S2")[0]], ["Voss", "Bergen"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_row_that_saw_its_record_still_writes_the_columns_that_nobody_edited() {
    let (world, template) = (World::new(), addresses(false) + SCHOOL);
    world.import(&addresses(false), file(&["1,Oslo,,"])).await.succeeded();
    let monday = world.import(&template, "First,Last,ID,City,Job,Born,School\nAda,Oak,S1,Bergen,Tutor,,New\n").await;
    // In the same second as the import, which only the version shows.
    world.edit("S1", json!({"address1_city": "Voss"}));
    world.create("accounts", json!({"name": "New"})).await;
    let retried = world.retry(&monday, None).await;
    assert_eq!((retried.rows(), world.city_and_job("S1")), ((1, 0, 0), ["Voss".into(), "Tutor".into()]));
    assert_mentions(&world.results(&retried, None).await[0]["Import Error"], &["left alone: address1_city."]);
}

#[tokio::test(start_paused = true)]
async fn an_undo_of_another_import_does_not_hide_an_edit_from_a_retry() {
    let (world, template) = (World::new(), addresses(false));
    world.import(&template, file(&["1,Oslo,,"])).await.succeeded();
    let sunday = world.import_later(&template, file(&["1,,Wrong,"])).await.succeeded();
    let monday = stopped(&world, &template, &file(&["1,Bergen,,"]), READING).await;
    world.edit("S1", json!({"address1_city": "Voss"}));
    assert_eq!(world.undo(&sunday).await.fates("contact")[0], 1);
    assert_eq!((world.retry(&monday, None).await.rows(), &*world.city_and_job("S1")[0]), ((0, 0, 1), "Voss"));
}

#[tokio::test(start_paused = true)]
async fn a_later_import_counts_after_its_folder_is_deleted_or_the_clock_has_stepped_back() {
    for is_deleted in [true, false] {
        let (mut world, template) = (World::new(), addresses(false));
        world.import(&template, file(&["1,Oslo,,"])).await.succeeded();
        let monday = stopped(&world, &template, &file(&["1,Bergen,,"]), READING).await;
        world.clock = Clock::starting_at(world.clock.now() - Duration::from_secs(if is_deleted { 0 } else { 30 }));
        let tuesday = world.import(&template, file(&["1,Oslo,,"])).await.succeeded().state.tracking_id;
        for path in world.store.list(&paths::folder(tuesday)).await.unwrap().iter().filter(|_| is_deleted) {
            world.store.delete(path).await.unwrap();
        }
        assert_eq!((world.retry(&monday, None).await.rows(), &*world.city_and_job("S1")[0]), ((0, 0, 1), "Oslo"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_damaged_history_is_rebuilt_before_a_retry_trusts_it() {
    for damaged in 0.. {
        let (world, template) = (World::new(), addresses(false));
        world.import(&template, file(&["1,Oslo,,"])).await.succeeded();
        let monday = stopped(&world, &template, &file(&["1,Bergen,,", "2,Bergen,,"]), READING).await;
        world.import_later(&template, file(&["1,Oslo,,"])).await.succeeded();
        let Some(path) = world.store.list("history").await.unwrap().into_iter().nth(damaged) else {
            return assert!(damaged > 4);
        };
        world.store.put(&path, "{".into(), reach_import::store::Condition::Always).await.unwrap();
        assert_eq!(world.retry(&monday, None).await.rows(), (1, 0, 1), "{path}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_import_that_lay_unattended_keeps_what_was_edited_meanwhile() {
    let (world, template) = (World::new().set("RowBatchSize", 1), addresses(false));
    world.import(&template, file(&["1,Oslo,,", "2,Oslo,,"])).await.succeeded();
    let killed = world.begin(&template, file(&["1,Bergen,,", "2,Bergen,,", "1,Bodø,,"])).await;
    world.edit("S2", json!({"address1_city": "Voss"}));
    sleep(Duration::from_secs(3600)).await;
    assert_eq!(world.finish(killed).await.rows(), (2, 0, 1));
    assert_eq!([&world.city_and_job("S1")[0], &world.city_and_job("S2")[0]], ["Bodø", "Voss"]);
}

#[tokio::test(start_paused = true)]
async fn a_created_record_that_another_template_updates_before_the_import_ends_is_kept() {
    for is_canceled in [true, false] {
        let world = World::new().set("RowBatchSize", 2);
        let running = world.begin(PEOPLE, people(0..4, "Last")).await;
        world.import(&titles(), people(0..1, "Title")).await.succeeded();
        let import = world.finish(if is_canceled { world.cancel(running.tracking_id).await } else { running }).await;
        assert_eq!(cells(&world.undo(&import).await.left(), "ID"), ["S0"]);
        assert_eq!(world.count("contact"), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn notes_on_a_half_written_rows_contact_keep_it_through_a_retry() {
    let mut world = World::with(Options { reject_containing: Some("Score1".into()), ..Options::default() });
    // The person imports as themselves, so that only the version shows the edit.
    world.tokens = vec!["a-person"];
    let template = format!("{PEOPLE}{SCORES}");
    let import = world.import(&template, people(0..2, "Last")).await;
    world.call("PATCH", &format!("contacts({})", world.id("S1")), json!({"description": "Notes"})).await;
    let retried = world.retry(&import, Some(&template.replace("{Score}", "{First}"))).await.succeeded();
    assert_eq!(world.undo(&retried).await.fates("contact"), [0, 1, 0, 1, 0, 0]);
    assert_eq!(world.contact("S1")["description"], "Notes");
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_a_retrys_own_write_hides_still_keeps_the_record() {
    let (world, template) = (World::new(), addresses(false) + SCHOOL);
    let rows = "First,Last,ID,City,Job,Born,School\nAda,Oak,S1,Oslo,,,\nAda,Oak,S1,,Tutor,,New\n";
    let import = world.import(&template, rows).await;
    world.edit("S1", json!({"description": "Notes"}));
    world.create("accounts", json!({"name": "New"})).await;
    let retried = world.retry(&import, None).await.succeeded();
    assert_eq!(world.undo(&retried).await.fates("contact"), [0, 0, 0, 1, 0, 0]);
    assert_eq!(world.city_and_job("S1"), ["Oslo", "Tutor"]);
}

#[tokio::test(start_paused = true)]
async fn values_are_taken_back_from_a_record_that_a_later_submitted_import_created_first() {
    let (world, other) = (World::new(), addresses(false).replace("People", "Others"));
    let slow = world.submit(submission(&addresses(false), file(&["1,Bergen,,"]))).await;
    world.import_later(&other, file(&["1,Oslo,,"])).await.succeeded();
    let import = world.finish(slow).await.succeeded();
    assert_eq!((world.undo(&import).await.fates("contact")[0], &*world.city_and_job("S1")[0]), (1, "Oslo"));
}

#[tokio::test(start_paused = true)]
async fn what_a_later_file_lists_too_is_kept_until_that_is_undone_as_well() {
    for is_delta in [false, true] {
        let (world, template) = (World::new(), addresses(is_delta));
        world.import(&template, file(&["1,Oslo,,"])).await.succeeded();
        let tuesday = world.import_later(&template, file(&["1,Bergen,,", "2,Bergen,,", "3,Bergen,,"])).await;
        let wednesday = world.import_later(&template, file(&["1,Bergen,,", "2,Bergen,,"])).await;
        let undo = world.undo(&tuesday).await;
        assert_eq!((undo.fates("contact"), cells(&undo.left(), "ID")), ([0, 1, 0, 2, 0, 0], vec!["S1", "S2"]));
        assert_mentions(&undo.left()[1]["Reason"], &[&wednesday.state.tracking_id.to_string(), "undo that import"]);
        world.undo(&wednesday).await;
        assert_eq!(world.undo(&tuesday).await.fates("contact"), [1, 1, 0, 0, 0, 0]);
        assert_eq!((world.count("contact"), &*world.city_and_job("S1")[0]), (1, "Oslo"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_blank_cell_confirms_nothing() {
    let (world, template) = (World::new(), addresses(false));
    world.import(&template, file(&["1,Oslo,,"])).await.succeeded();
    let wrong = world.import_later(&template, file(&["1,Oslo,Wrong,"])).await;
    world.import_later(&template, file(&["1,Oslo,,"])).await.succeeded();
    assert_eq!((world.undo(&wrong).await.fates("contact")[0], &*world.city_and_job("S1")[1]), (1, ""));
}

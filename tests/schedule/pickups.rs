//! Which files are taken, when, and where they end.

use std::os::unix::fs::FileExt;

use reach_import::run::Status;
use reach_import::schedule::Scheduled;

use crate::desk::{Desk, template, template_text};
use crate::support::files::{PEOPLE, people};
use crate::support::world::{World, assert_mentions};

#[tokio::test(start_paused = true)]
async fn a_file_that_is_being_uploaded_is_left_and_not_overtaken() {
    let (rows, half) = (people(2000), people(1000).len());
    for size_is_set_first in [false, true] {
        let (desk, template) = (Desk::new(World::new()), template(""));
        desk.root.drop_file("b_20270114_020000.csv", "ID,Last\nS0,Newer\n");
        let upload = std::fs::File::create(desk.root.path("people-drop/z_20270114_010000.csv")).unwrap();
        // A share's upload stalls for long, with its end written before its middle. A plain one stalls within a line.
        let (written, minutes) = if size_is_set_first { (half / 2, 25) } else { (half + 4, 4) };
        upload.write_all_at(&rows.as_bytes()[..written], 0).unwrap();
        if size_is_set_first {
            upload.write_all_at(&rows.as_bytes()[half + 4096..], half as u64 + 4096).unwrap();
        }
        desk.ask(&template).await;
        for _ in 0..minutes {
            desk.minute(&template).await;
        }
        assert_eq!((desk.root.names("people-drop").len(), desk.world.count("contact")), (2, 0));
        upload.write_all_at(rows.as_bytes(), 0).unwrap();
        assert_eq!(desk.pick_up(&template).await.message, "2 files picked up.");
        assert_eq!(desk.world.count("contact"), 2000);
        assert_eq!(desk.world.contact("S0")["lastname"], "Newer");
    }
}

#[tokio::test(start_paused = true)]
async fn a_file_that_keeps_growing_by_whole_lines_is_left() {
    let (desk, template) = (Desk::new(World::new()), template(""));
    desk.ask(&template).await;
    for count in 1..=40 {
        desk.root.drop_file("a.csv", people(count));
        assert!(desk.minute(&template).await.imports.is_empty());
    }
    assert_eq!(desk.pick_up(&template).await.files[0].rows.succeeded, 40);
}

#[tokio::test(start_paused = true)]
async fn files_that_cannot_be_imported_end_with_their_cause_and_hold_up_no_other() {
    let (desk, template) = (Desk::new(World::new()), template(""));
    let long_name = format!("{}.csv", "é".repeat(120));
    desk.root.drop_file("empty_20270101_000000.txt", "");
    desk.root.drop_file("huge_20270102_000000.csv", "");
    let huge = std::fs::File::options().write(true).open(desk.root.path("people-drop/huge_20270102_000000.csv"));
    huge.unwrap().set_len(3 << 30).unwrap();
    desk.root.drop_file(&long_name, "ID,Last\nS1,No line end");
    let report = desk.pick_up(&template).await;
    assert_eq!((report.status, &*report.message), (Status::Failed, "3 files picked up, 2 failed."));
    for (file, cause) in report.files.iter().zip(["Nothing was written", "larger than the limit"]) {
        assert_mentions(&desk.root.read(file.cause_file.as_ref().unwrap()), &[cause, &file.tracking_id.to_string()]);
    }
    assert!(report.files.iter().all(|file| desk.root.path(file.processed_file.as_ref().unwrap()).exists()));
    assert_eq!(desk.world.contact("S1")["lastname"], "No line end");
}

#[cfg(target_os = "linux")]
#[tokio::test(start_paused = true)]
async fn a_name_that_is_not_utf8_is_reported_once_by_the_template_that_it_may_be_for() {
    use std::os::unix::ffi::OsStrExt;
    let (desk, template) = (Desk::new(World::new()), template("pattern = \"élèves*.csv\""));
    desk.root.drop_file("élèves 2.csv", people(1));
    let path = |name: &[u8]| desk.root.path("people-drop").join(std::ffi::OsStr::from_bytes(name));
    for name in [&b"\xC9l\xE8ves.csv"[..], b"caf\xE9.csv"] {
        std::fs::write(path(name), people(3)).unwrap();
    }
    let report = desk.pick_up(&template).await;
    assert_eq!((report.status, &*report.message), (Status::Failed, "2 files picked up, 1 failed."));
    let file = report.files.iter().find(|file| file.file_name == r"\xC9l\xE8ves.csv").unwrap();
    assert_mentions(&desk.root.read(file.cause_file.as_ref().unwrap()), &[&file.file_name, "UTF-8", "Rename"]);
    assert_eq!(desk.root.read("people-processed/_C9l_E8ves.csv"), people(3));
    assert_eq!(desk.world.count("contact"), 1);
    assert_eq!(desk.pick_up(&template).await.message, "No file was waiting; 1 file did not match the pattern.");
}

#[tokio::test(start_paused = true)]
async fn a_file_whose_state_was_deleted_is_not_said_to_have_written_nothing() {
    let (desk, template) = (Desk::new(World::new().set("DropQuietSeconds", 0)), template(""));
    desk.root.drop_file("a.csv", people(1));
    desk.ask(&template).await;
    let id = desk.minute(&template).await.imports[0].tracking_id;
    desk.world.store.delete(&reach_import::jobs::paths::state(id)).await.unwrap();
    let message = desk.pick_up(&template).await.files.remove(0).message;
    assert!(message.contains("not known") && !message.contains("Nothing was written"), "{message}");
    assert_eq!(desk.world.count("contact"), 1);
}

#[tokio::test(start_paused = true)]
async fn temporary_files_and_other_names_stay() {
    let (desk, template) = (Desk::new(World::new()), template("pattern = \"*X.*\""));
    for name in ["~$x.xlsx", "x.csv.part", "x.csv.FILEPART", ".~lock.x.csv#", "x.tmp", "y.csv"] {
        desk.root.drop_file(name, people(1));
    }
    assert_eq!(desk.pick_up(&template).await.message, "No file was waiting; 1 file did not match the pattern.");
    desk.root.drop_file("x.csv", people(1));
    assert_eq!(desk.pick_up(&template).await.files.len(), 1);
    assert_eq!(desk.root.names("people-drop").len(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_goes_in_order_and_an_old_report_is_never_taken_for_a_new_files() {
    let (desk, template) = (Desk::new(World::new()), template(""));
    desk.root.write("people-error/p_20270125_000000-Error.csv", "kept");
    for day in (1..=25).rev() {
        desk.root.drop_file(&format!("p_202701{day:02}_000000.csv"), format!("ID,Last\nS1,Day {day}\n"));
    }
    let report = desk.pick_up(&template).await;
    assert!(report.files.len() == 25 && report.files.is_sorted_by_key(|file| &file.file_name));
    assert_eq!(desk.world.contact("S1")["lastname"], "Day 25");
    assert_mentions(report.files[24].processed_file.as_ref().unwrap(), &["p_20270125_000000-20270115T"]);
    assert_eq!(desk.root.read("people-error/p_20270125_000000-Error.csv"), "kept");
}

#[tokio::test(start_paused = true)]
async fn a_file_on_its_way_is_seen_through_when_its_schedule_is_removed() {
    let (desk, template) = (Desk::new(World::new().set("DropQuietSeconds", 0)), template(""));
    desk.root.drop_file("a.csv", people(1));
    desk.ask(&template).await;
    desk.minute(&template).await;
    assert_eq!(desk.root.names("people-processing").len(), 1);
    assert_eq!(desk.minute(&Scheduled::parse(None, PEOPLE.into()).unwrap()).await.open, None);
    assert_eq!(desk.root.names("people-processed"), ["a.csv"]);
}

#[tokio::test(start_paused = true)]
async fn two_templates_share_a_folder_only_if_no_file_can_match_both() {
    let desk = Desk::new(World::new());
    let other = |pattern| {
        let text = template_text(&format!("pattern = \"{pattern}\"")).replace("\"people\"", "\"PEOPLE\"");
        Scheduled::parse(Some("Scores"), text).unwrap()
    };
    desk.with(async |pickups| {
        pickups.claim(&template("pattern = \"people_*.csv\"")).await.unwrap();
        let refusal = pickups.ask(&other("*_scores.csv")).await.unwrap_err().to_string();
        assert_mentions(&refusal, &["\"People\"", "people-drop/people_*.csv"]);
        pickups.claim(&other("scores_*.csv")).await.unwrap();
        assert!(pickups.claim(&template("")).await.is_err());
        pickups.claim(&Scheduled::parse(None, PEOPLE.into()).unwrap()).await.unwrap();
        pickups.claim(&other("*")).await.unwrap();
    })
    .await;
}

#[test]
fn a_wrong_schedule_is_reported_with_its_line() {
    for (lines, expected) in [
        ("prefix = \"../up\"", "The prefix"),
        ("prefix = \"/root\"", "The prefix"),
        ("pattern = \"a/*.csv\"\nprefix = \"a\"", "The pattern"),
        ("cron = \"0 2 * * *\"\nprefix = \"a\"", "time_zone"),
        ("cron = \"0 0 2 * * *\"\nprefix = \"a\"\ntime_zone = \"UTC\"", "minute, hour"),
        ("expect_by = \"0 2 30 2 *\"\nprefix = \"a\"\ntime_zone = \"UTC\"", "never comes"),
        ("time_zone = \"America/Chicgo\"\nprefix = \"a\"", "America/Chicago"),
    ] {
        let error = Scheduled::parse(None, format!("{PEOPLE}[schedule]\n{lines}")).err().unwrap();
        assert_mentions(&error.to_string(), &["line 10", expected]);
    }
}

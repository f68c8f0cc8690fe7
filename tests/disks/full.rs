//! A state folder, or an output, that takes no more.

use std::fs;

use reach_import::sandbox::{Denial, Faults, Privilege};
use serde_json::json;

use crate::support::world::assert_mentions;
use crate::{Desk, IMPORT, PICKUP, Said, people};

const ROWS: usize = 2_000;
/// Every write to the state begins as a file in this folder.
const DRAFTS: &str = ".reach-import/.drafts";

impl Desk {
    /// From the second request that writes, the state can be read but not written.
    fn fill_disk_soon(&self) {
        let drafts = self.path(DRAFTS);
        self.sandbox.before_write(1, move |_| {
            fs::rename(&drafts, drafts.with_extension("aside")).unwrap();
            fs::write(&drafts, "").unwrap();
        });
    }

    fn free_disk(&self) {
        fs::remove_file(self.path(DRAFTS)).unwrap();
        fs::rename(self.path(DRAFTS).with_extension("aside"), self.path(DRAFTS)).unwrap();
    }

    async fn newest_id(&self) -> String {
        self.run("status --json", 0).await.json()["trackingId"].as_str().unwrap().into()
    }

    fn contacts(&self) -> usize {
        self.sandbox.rows("contact").len()
    }
}

#[track_caller]
fn assert_is_honest(said: &Said, id: &str) {
    assert_mentions(&said.error, &[id, "storage failed", "may have written more"]);
    assert!(!said.out.contains("othing was written") && !said.error.contains("othing was written"));
}

#[tokio::test]
async fn an_import_gives_its_id_for_as_long_as_the_disk_is_full_and_then_resumes() {
    let (desk, line) = (Desk::new().await, format!("{IMPORT} --json"));
    desk.write("rows.csv", &people(ROWS));
    desk.fill_disk_soon();
    let first = desk.run(&line, 1).await;
    let (id, written) = (desk.newest_id().await, desk.contacts());
    assert!((1..ROWS).contains(&written));
    assert!((1..=written as u64).contains(&first.json()["rows"]["succeeded"].as_u64().unwrap()), "{}", first.out);
    for said in [first, desk.run(&line, 1).await] {
        assert_is_honest(&said, &id);
        assert_eq!([&said.json()["trackingId"], &said.json()["status"]], [&id, "Failed"]);
    }
    assert_is_honest(&desk.run(IMPORT, 1).await, &id);
    desk.free_disk();
    let resumed = desk.run(&line, 0).await.json();
    assert_eq!([&resumed["trackingId"], &resumed["records"]["contact"]["created"]], [&json!(id), &json!(ROWS)]);
}

#[tokio::test]
async fn an_import_that_never_began_has_no_id() {
    let summary = Desk::new().await.run(&format!("{IMPORT} --json"), 1).await.json();
    assert_eq!([&summary["trackingId"], &summary["status"]], [&json!(null), &json!("Failed")]);
    assert_mentions(summary["message"].as_str().unwrap(), &["rows.csv cannot be read"]);
}

#[tokio::test]
async fn a_retry_and_an_undo_give_their_ids_and_then_resume() {
    let desk = Desk::new().await;
    desk.write("rows.csv", &people(ROWS));
    let denied = vec![Denial { privilege: Privilege::Create, table: Some("contact".into()), token: None }];
    desk.sandbox.set_faults(Faults { denied, ..Faults::default() });
    desk.run(IMPORT, 1).await;
    desk.sandbox.set_faults(Faults::default());
    let import = desk.newest_id().await;
    for (line, contacts) in [(format!("retry {import} --json"), ROWS), (format!("undo {import} --yes --json"), 0)] {
        desk.fill_disk_soon();
        let (stopped, id) = (desk.run(&line, 1).await, desk.newest_id().await);
        assert_is_honest(&stopped, &id);
        assert_eq!(stopped.json()["trackingId"], id);
        desk.free_disk();
        assert_eq!(desk.run(&line, 0).await.json()["trackingId"], id);
        assert_eq!(desk.contacts(), contacts);
    }
}

#[tokio::test]
async fn a_pickup_reports_the_file_that_it_was_at_and_then_resumes() {
    let desk = Desk::new().await;
    desk.write("people-drop/a.csv", &people(ROWS));
    desk.fill_disk_soon();
    let (stopped, id) = (desk.run(&format!("{PICKUP} --json"), 1).await, desk.newest_id().await);
    assert_is_honest(&stopped, &id);
    assert_eq!(stopped.json()["pickups"][0]["files"][0]["trackingId"], id);
    desk.free_disk();
    assert_mentions(&desk.run(PICKUP, 0).await.out, &[&id]);
    assert_eq!(desk.contacts(), ROWS);
}

#[tokio::test]
async fn output_that_is_lost_fails_the_command_unless_its_reader_has_left() {
    let desk = Desk::new().await;
    desk.write("rows.csv", &people(2));
    desk.run(IMPORT, 0).await;
    let results = format!("results {}", desk.newest_id().await);
    let delta = "delta rows.csv rows.csv --key ID --output changes.csv";
    for line in [IMPORT, &results, PICKUP, delta, "status --json", "runs", "report -o -", "completions bash", "--help"]
    {
        assert_mentions(&desk.run(&format!("{line} >/dev/full"), 1).await.error, &["be written", "No space left"]);
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert!(desk.command(line).stdout(writer).status().await.unwrap().success(), "{line}");
    }
}

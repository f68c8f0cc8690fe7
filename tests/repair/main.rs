//! Results, cancel, retry and undo.

#[path = "../support/mod.rs"]
mod support;

mod abandon;
mod cancel;
mod command_line;
mod damage;
mod deltas;
#[cfg(unix)]
mod deployed;
mod gateways;
mod history;
mod newer_data;
mod results;
mod resuming;
mod retry;
mod undo;
mod undo_faults;
mod undo_relations;

use std::time::Duration;

use reach_import::sandbox::{Denial, Faults, Options, Privilege, Sandbox};
use serde_json::Value;
use support::views::{Line, lines};
use support::world::{Ended, Record, World};

const APPLICANTS: &str = include_str!("../../examples/admissions/applicants.toml");
const APPLICANT_ROWS: &str = include_str!("../../examples/admissions/applicants.csv");

const PEOPLE: &str = r#"name = "People"
[[record]]
name = "Contact"
table = "contact"
key = ["mshied_externalidentifier"]
[record.fields]
mshied_externalidentifier = "{ID}"
firstname = { value = "{First}", blank = "clear" }
lastname = "{Last}"
"#;

/// Follows [`PEOPLE`], and reads the column `Score`.
const SCORES: &str = r#"[[record]]
name = "Score"
table = "mshied_testscore"
key = ["mshied_studentid"]
[record.fields]
mshied_studentid = { record = "Contact" }
mshied_name = "{Score}"
"#;

fn cells<'a>(lines: &'a [Line], heading: &str) -> Vec<&'a str> {
    lines.iter().map(|line| line[heading].as_str()).collect()
}

fn people(numbers: std::ops::Range<usize>, last: &str) -> String {
    numbers.fold("ID,First,Last,Score\n".into(), |file, n| file + &format!("S{n},First{n},{last}{n},Score{n}\n"))
}

fn costed() -> World {
    World::with(Options { time_scale: Some(1.0), ..Options::default() })
}

fn deny(sandbox: &Sandbox, privilege: Privilege, table: &str) {
    let denied = vec![Denial { privilege, table: Some(table.into()), token: None }];
    sandbox.set_faults(Faults { denied, ..Faults::default() });
}

/// Every record that imports here can write, without the marks that any write leaves.
fn snapshot(sandbox: &Sandbox) -> Vec<Record> {
    let tables = ["contact", "account", "customeraddress", "mshied_testscore", "mshied_previouseducation"];
    let mut records: Vec<_> = tables.into_iter().flat_map(|table| sandbox.rows(table)).collect();
    for record in &mut records {
        record
            .retain(|name, _| !["@odata.etag", "versionnumber", "modifiedon", "_modifiedby_value"].contains(&&**name));
    }
    records
}

#[track_caller]
fn assert_same(now: &[Record], expected: &[Record]) {
    assert_eq!(now.iter().zip(expected).find(|(now, expected)| now != expected), None);
    assert_eq!(now.len(), expected.len());
}

impl World {
    /// Paused time does not pass by itself.
    async fn import_later(&self, template: &str, file: impl AsRef<[u8]>) -> Ended {
        tokio::time::sleep(Duration::from_secs(60)).await;
        self.import(template, file).await
    }

    async fn undo(&self, import: &Ended) -> Ended {
        self.finish(self.runs().undo(import.state.tracking_id, true).await.unwrap()).await
    }

    async fn preview(&self, import: &Ended) -> Ended {
        self.finish(self.runs().undo(import.state.tracking_id, false).await.unwrap()).await
    }

    async fn retry(&self, import: &Ended, corrected: Option<&str>) -> Ended {
        let retried = self.finish(self.runs().retry(import.state.tracking_id, corrected).await.unwrap()).await;
        self.assert_views_agree(&retried).await;
        retried
    }

    fn id(&self, external_id: &str) -> String {
        self.contact(external_id)["contactid"].as_str().unwrap().into()
    }

    fn edit(&self, external_id: &str, columns: Value) {
        self.sandbox.put_record("contact", &self.id(external_id), columns).unwrap();
    }
}

impl Ended {
    /// Restored, removed, restored in part, left alone, found undone and refused.
    #[track_caller]
    fn fates(&self, table: &str) -> [u32; 6] {
        assert!(self.state.halt().is_none(), "{}", self.message());
        let it = self.state.tally.undone.get(table).copied().unwrap_or_default();
        [it.restored, it.removed, it.partly_restored, it.left_alone, it.already_undone, it.refused]
    }

    fn left(&self) -> Vec<Line> {
        lines(&self.error_file)
    }

    fn warnings(&self) -> String {
        self.state.summary(String::new).warnings.join(" ")
    }
}

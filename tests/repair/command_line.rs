//! The real binary, against a state folder.

use std::process::Stdio;
use std::time::Duration;

use reach_import::sandbox::{FaultKind, Faults, Listening, Options, Privilege, Requests, Sandbox};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::support::world::assert_mentions;
use crate::{PEOPLE, assert_same, cells, deny, lines, people, snapshot};

const ID: &str = "00000000-0000-4000-8000-000000000001";

pub struct Said {
    pub code: Option<i32>,
    pub out: String,
    pub error: String,
}

impl Said {
    pub async fn by(child: Child) -> Self {
        let output = child.wait_with_output().await.unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), out, error }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.error);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// A folder with `people.toml`, and the settings that commands there get.
pub struct Desk {
    folder: TempDir,
    settings: Vec<(&'static str, String)>,
}

impl Desk {
    pub fn new(settings: Vec<(&'static str, String)>) -> Self {
        let desk = Self { folder: TempDir::new().unwrap(), settings };
        desk.write("people.toml", PEOPLE);
        desk
    }

    async fn with_server(time_scale: Option<f64>) -> (Self, Sandbox, Listening) {
        let sandbox = Sandbox::open(Options { time_scale, ..Options::default() }).unwrap();
        let server = sandbox.listen(0, None).await.unwrap();
        let others = [("DataverseAccessToken", "token".into()), ("SettleSeconds", "1".into())];
        (Self::new([("DataverseUrl", server.url.clone())].into_iter().chain(others).collect()), sandbox, server)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.folder.path().join(name), text).unwrap();
    }

    fn start(&self, line: &str) -> Child {
        let mut command = Command::from(crate::support::command());
        command.args(line.split_whitespace()).envs(self.settings.clone()).current_dir(self.folder.path());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap()
    }

    pub async fn run(&self, line: &str) -> Said {
        Said::by(self.start(line)).await
    }

    fn start_import(&self, name: &str, file: &str, options: &str) -> Child {
        self.write(name, file);
        self.start(&format!("import {name} --template people.toml --json {options}"))
    }

    async fn import(&self, name: &str, file: &str, options: &str) -> Said {
        Said::by(self.start_import(name, file, options)).await
    }
}

async fn until(child: &mut Child, is_reached: impl Fn() -> bool) {
    while !is_reached() {
        assert!(child.try_wait().unwrap().is_none(), "the command ended too soon");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

#[tokio::test]
async fn undo_finds_the_embedded_sandbox_and_acts_only_with_yes() {
    let desk = Desk::new(vec![]);
    desk.import("right.csv", &people(0..2, "Right"), "--sandbox --state-dir state").await.expect(0);
    let options = format!("--sandbox --state-dir state --tracking-id {ID}");
    desk.import("wrong.csv", &people(0..3, "Wrong"), &options).await.expect(0);
    desk.import("edit.csv", &people(1..2, "Edited"), "--sandbox --state-dir state").await.expect(0);
    assert_mentions(&desk.run(&format!("undo {ID}")).await.expect(1).error, &["There is no import", "--state-dir"]);

    let preview = desk.run(&format!("undo {ID} --state-dir state")).await.expect(0).out;
    println!("{preview}");
    assert_mentions(
        &preview,
        &["1 record would be restored, 1 removed, 1 left alone.", "(S1)", "\"Edited1\"", "--yes"],
    );
    let undo = desk.run(&format!("undo {ID} --state-dir state --yes --json")).await.expect(0).json();
    assert_eq!(undo["rows"], json!({"total": 3, "succeeded": 2, "failed": 0, "skipped": 1}));
    assert_eq!(cells(&lines(&std::fs::read(undo["errorFile"].as_str().unwrap()).unwrap()), "ID"), ["S1"]);
    let check = desk.import("right.csv", &people(0..3, "Right"), "--sandbox --state-dir state --dry-run").await;
    assert_eq!(check.json()["records"]["contact"], json!({"created": 1, "updated": 1, "unchanged": 1}));

    let results = format!("results {ID} --state-dir state");
    assert_eq!(
        cells(&lines(desk.run(&format!("{results} --key S2")).await.expect(0).out.as_bytes()), "Effect 1"),
        ["Created"]
    );
    for (file, code) in [("results.csv", 0), ("results.csv", 0), ("wrong.csv", 1)] {
        desk.run(&format!("{results} --output {file}")).await.expect(code);
    }
}

#[tokio::test]
async fn an_undo_that_is_killed_resumes_with_exact_counts() {
    let (desk, sandbox, _server) = Desk::with_server(Some(50.0)).await;
    desk.import("right.csv", &people(0..500, "Right"), "").await.expect(0);
    let before = snapshot(&sandbox);
    desk.import("wrong.csv", &people(0..1_000, "Wrong"), &format!("--tracking-id {ID} --row-batch-size 100"))
        .await
        .expect(0);
    assert_mentions(
        &desk.run(&format!("undo {ID} --yes --sandbox")).await.expect(1).error,
        &["began in http://127.0.0.1"],
    );
    sandbox.reset_stats();
    for records in [150, 450, 750] {
        let mut undo = desk.start(&format!("undo {ID} --yes"));
        until(&mut undo, || sandbox.stats().write_operations >= records).await;
        undo.kill().await.unwrap();
    }
    let counts = &desk.run(&format!("undo {ID} --yes --json")).await.expect(0).json()["undo"]["records"]["contact"];
    assert_eq!([&counts["restored"], &counts["removed"]], [500, 500]);
    assert_same(&snapshot(&sandbox), &before);
}

#[tokio::test]
async fn the_same_command_resumes_a_failed_import_without_overwriting_a_later_one() {
    let (desk, sandbox, _server) = Desk::with_server(None).await;
    deny(&sandbox, Privilege::Create, "contact");
    let failed = desk.import("monday.csv", &people(0..2, "Monday"), "").await.expect(1).json();
    sandbox.set_faults(Faults::default());
    desk.import("tuesday.csv", &people(0..1, "Tuesday"), "").await.expect(0);
    let resumed = desk.import("monday.csv", &people(0..2, "Monday"), "").await.expect(0).json();
    assert_eq!((&resumed["trackingId"], &resumed["rows"]["skipped"]), (&failed["trackingId"], &json!(1)));
    assert_mentions(&resumed["warnings"].to_string(), &["line 2 (S0)"]);
    assert!(sandbox.rows("contact").iter().any(|contact| contact["lastname"] == "Tuesday0"));
}

#[tokio::test]
async fn another_command_cancels_an_import_that_is_throttled_and_retry_completes_it() {
    for retry_after_seconds in [200, 2_000] {
        let (desk, sandbox, _server) = Desk::with_server(None).await;
        sandbox.set_faults(Faults {
            retry_after_seconds,
            ..Faults::scripted([(FaultKind::ExecutionLimit, Requests::Write, 1)])
        });
        let mut import = desk.start_import("rows.csv", &people(0..2, "Last"), &format!("--tracking-id {ID}"));
        until(&mut import, || sandbox.stats().throttled > 0).await;
        assert_eq!(desk.run(&format!("cancel {ID} --json")).await.expect(0).json()["status"], "Canceled");
        assert_eq!(Said::by(import).await.expect(1).json()["status"], "Canceled");
        desk.write("corrected.toml", &PEOPLE.replace("{Last}", "{Score}"));
        desk.run(&format!("retry {ID} --template corrected.toml")).await.expect(0);
        assert!(sandbox.rows("contact").iter().any(|contact| contact["lastname"] == "Score1"));
    }
}

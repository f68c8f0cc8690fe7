//! `reach-import pickup`, as cron runs it.

use std::process::Stdio;
use std::time::Duration;

use reach_import::sandbox::{Faults, Listening, Options, Sandbox};
use serde_json::Value;
use tokio::process::Command;

use crate::desk::{Root, template_text};
use crate::support::files::people;
use crate::support::site::people_with_a_mistake;
use crate::support::world::assert_mentions;

const PICKUP: &str = "pickup --template people.toml --folders .";
const IMPORT: &str = "import rows.csv --template people.toml";

struct Server {
    root: Root,
    sandbox: Sandbox,
    listening: Listening,
}

impl Server {
    async fn new(schedule: &str) -> Self {
        let (root, sandbox) = (Root::new(), Sandbox::open(Options::default()).unwrap());
        root.write("people.toml", template_text(schedule));
        Self { root, listening: sandbox.listen(0, None).await.unwrap(), sandbox }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::from(crate::support::command());
        command.args(line.split(' ')).current_dir(self.root.0.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env("DataverseUrl", &self.listening.url).env("DataverseAccessToken", "a-token");
        command.env("DropQuietSeconds", "0").env("SettleSeconds", "0").kill_on_drop(true);
        command
    }

    /// All that it printed.
    async fn run(&self, line: &str, code: i32) -> String {
        let output = self.command(line).output().await.unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{text}");
        text
    }

    /// Kills the command while its first write hangs.
    async fn crash(&self, line: &str) {
        self.sandbox.set_faults(Faults { hang_containing: Some("Last".into()), ..Faults::default() });
        let before = self.sandbox.stats().faults;
        let mut child = self.command(line).spawn().unwrap();
        while self.sandbox.stats().faults == before {
            assert!(child.try_wait().unwrap().is_none(), "it ended before its first write");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        child.kill().await.unwrap();
        self.sandbox.set_faults(Faults::default());
    }

    fn last_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.sandbox.rows("contact").iter().map(|row| row["lastname"].to_string()).collect();
        names.sort();
        names.iter().map(|name| name.trim_matches('"').into()).collect()
    }
}

#[tokio::test]
async fn the_exit_code_says_what_happened() {
    let server = Server::new("").await;
    assert_eq!(server.run(PICKUP, 0).await, "People: No file was waiting.\n");
    assert!(server.root.path("people-drop").is_dir());
    server.root.drop_file("a.csv", people_with_a_mistake());
    assert_mentions(
        &server.run(PICKUP, 3).await,
        &["2 of 3 rows", "people-processed/a.csv", "people-error/a-Error.csv"],
    );
    server.root.drop_file("a.csv", "Other,Columns\n1,2\n");
    let report: Value = serde_json::from_str(&server.run(&format!("{PICKUP} --json"), 1).await).unwrap();
    assert!(server.root.path(report["pickups"][0]["files"][0]["causeFile"].as_str().unwrap()).exists());
}

#[tokio::test]
async fn when_due_follows_the_template() {
    let (server, due) = (Server::new("").await, format!("{PICKUP} --when-due"));
    let every_minute = |key| template_text(&format!("{key} = \"* * * * *\"\ntime_zone = \"UTC\""));
    server.root.write("people.toml", every_minute("expect_by"));
    assert_mentions(&server.run(&due, 4).await, &["No file had come by"]);
    server.root.write("people.toml", template_text(""));
    server.root.drop_file("a.csv", people(1));
    assert_eq!(server.run(&due, 0).await, "");
    server.root.write("people.toml", every_minute("cron"));
    assert_mentions(&server.run(&due, 0).await, &["1 file picked up."]);
}

#[tokio::test]
async fn racing_commands_import_each_file_once() {
    let server = Server::new("").await;
    (0..12).for_each(|number| server.root.drop_file(&format!("{number}.csv"), format!("ID,Last\nS{number},Last\n")));
    tokio::join!(server.run(PICKUP, 0), server.run(PICKUP, 0), server.run(PICKUP, 0));
    let runs = server.root.names(".reach-import/runs").into_iter();
    let imports = runs.filter(|id| server.root.path(&format!(".reach-import/runs/{id}/state.json")).exists()).count();
    assert_eq!((imports, server.root.names("people-processed").len(), server.last_names().len()), (12, 12, 12));
}

#[tokio::test]
async fn an_import_command_finishes_a_scheduled_import_before_its_own() {
    let server = Server::new("").await;
    server.root.drop_file("a.csv", people(2));
    server.crash(PICKUP).await;
    server.root.write("rows.csv", "ID,Last\nS0,By hand\n");
    assert_mentions(&server.run(IMPORT, 0).await, &["Finishing the scheduled import"]);
    assert_mentions(&server.run(PICKUP, 0).await, &["2 of 2 rows imported."]);
    assert_eq!(server.last_names(), ["By hand", "Last1"]);
}

#[tokio::test]
async fn an_abandoned_import_command_does_not_block_a_pickup() {
    let server = Server::new("").await;
    server.root.write("rows.csv", people(2));
    server.crash(IMPORT).await;
    assert!(!server.run(PICKUP, 0).await.contains("canceled"), "with no file, nothing replaces it");
    server.root.drop_file("a.csv", "ID,Last\nS9,Dropped\n");
    assert_mentions(&server.run(PICKUP, 0).await, &["canceled", "1 of 1 row imported."]);
}

#[tokio::test]
async fn the_same_command_does_not_go_past_the_failure_threshold() {
    let server = Server::new("[guards]\nmax_failed_rows = 0").await;
    server.root.write("rows.csv", people_with_a_mistake());
    for _ in 0..2 {
        assert_mentions(&server.run(IMPORT, 1).await, &["max_failed_rows = 0"]);
    }
    assert_eq!(server.last_names(), [""; 0]);
}

#[tokio::test]
async fn a_renamed_template_must_take_its_files_over() {
    let server = Server::new("").await;
    server.run(PICKUP, 0).await;
    server.root.write("people.toml", template_text("").replace("People", "Applicants"));
    assert_mentions(&server.run(PICKUP, 1).await, &["\"People\"", "--take-over"]);
    server.run(&format!("{PICKUP} --take-over"), 0).await;
    server.run(PICKUP, 0).await;
}

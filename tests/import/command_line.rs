//! The real binary, as a user or a scheduler runs it.

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use reach_import::sandbox::{Faults, Listening, Options, Sandbox};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::world::assert_mentions;
use crate::{NAMES, contacts, numbered, people};

const TOKEN: &str = "very-secret-token";

/// A folder with `rows.csv` and `template.toml`, and a sandbox on a port.
struct Desk {
    folder: TempDir,
    sandbox: Sandbox,
    server: Listening,
}

fn reach_import(folder: &Path) -> Command {
    let mut command = Command::from(crate::support::command());
    command.current_dir(folder).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

impl Desk {
    async fn new(options: Options, template: &str, rows: &str) -> Self {
        let (folder, sandbox) = (TempDir::new().unwrap(), Sandbox::open(options).unwrap());
        let desk = Self { folder, server: sandbox.listen(0, None).await.unwrap(), sandbox };
        desk.write("template.toml", template);
        desk.write("rows.csv", rows);
        desk
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.folder.path().join(name), text).unwrap();
    }

    fn import(&self) -> Command {
        let mut command = reach_import(self.folder.path());
        command.args(["import", "rows.csv", "--template", "template.toml", "--json"]);
        command.env("dataverseurl", &self.server.url).env("DataverseAccessToken", TOKEN);
        command
    }

    /// Starts an import, and signals it once it has sent so many more records.
    async fn interrupt(&self, signal: &str, records: u64) -> Output {
        let enough = self.sandbox.stats().write_operations + records;
        let mut child = self.import().arg("--parallel").env("MaxDegreeOfParallelism", "3").spawn().unwrap();
        while self.sandbox.stats().write_operations < enough {
            assert!(child.try_wait().unwrap().is_none(), "the import ended before it could be interrupted");
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        let kill = format!("kill -s {signal} {}", child.id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
        child.wait_with_output().await.unwrap()
    }
}

async fn outcome(command: &mut Command) -> (i32, Value) {
    let output = command.output().await.unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap_or_default())
}

fn slow() -> Options {
    Options { time_scale: Some(50.0), ..Options::default() }
}

#[tokio::test]
async fn the_readmes_command_prints_what_the_readme_says_and_a_second_run_writes_nothing() {
    let (root, state) = (Path::new(env!("CARGO_MANIFEST_DIR")), TempDir::new().unwrap());
    let readme = std::fs::read_to_string(root.join("README.md")).unwrap();
    let arguments = readme.lines().find_map(|line| line.strip_prefix("cargo run -- ")).unwrap();
    let run = async || {
        let output =
            reach_import(root).args(arguments.split(' ')).arg("--state-dir").arg(state.path()).output().await.unwrap();
        assert!(output.status.success());
        (
            String::from_utf8(output.stdout).unwrap(),
            std::fs::read_to_string(state.path().join("sandbox.jsonl")).unwrap(),
        )
    };
    let (first, _) = run().await;
    assert!(readme.contains(first.split("\nTracking id").next().unwrap()), "{first}");
    let (second, _) = run().await;
    let tables: Vec<Vec<_>> = second.lines().skip(3).take(5).map(|line| line.split_whitespace().collect()).collect();
    assert!(tables.len() == 5 && tables.iter().all(|cells| cells[1..3] == ["0", "0"]), "{second}");
}

#[tokio::test]
async fn the_example_sends_no_write_the_second_time_and_its_mistakes_fail_four_rows() {
    let example = |name| {
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/admissions").join(name)).unwrap()
    };
    let desk = Desk::new(Options::default(), &example("applicants.toml"), &example("applicants.csv")).await;
    let (code, first) = outcome(&mut desk.import()).await;
    assert_eq!(
        (code, &first["records"]["contact"], &first["errorFile"]),
        (0, &json!({"created": 200, "updated": 0, "unchanged": 0}), &json!(null))
    );
    desk.sandbox.reset_stats();
    assert_eq!(outcome(&mut desk.import()).await.1["records"]["contact"]["unchanged"], 200);
    assert_eq!(desk.sandbox.stats().write_requests, 0);

    desk.write("rows.csv", &example("applicants-with-mistakes.csv"));
    let (code, summary) = outcome(&mut desk.import()).await;
    assert_eq!((code, &summary["rows"]), (3, &json!({"total": 7, "succeeded": 3, "failed": 4, "skipped": 0})));
    let error_file = Path::new(summary["errorFile"].as_str().unwrap());
    assert!(
        error_file.ends_with("rows-Error.csv") && std::fs::read_to_string(error_file).unwrap().lines().count() == 5
    );
}

#[tokio::test]
async fn exit_codes_tell_failed_rows_from_an_import_that_could_not_run() {
    let desk = Desk::new(Options::default(), &contacts(NAMES), "ID,First,Last\n,No,Key\n").await;
    let (code, summary) = outcome(&mut desk.import()).await;
    assert_eq!((code, summary["status"].as_str()), (3, Some("Failed")));
    assert_eq!(outcome(desk.import().arg("--unknown")).await.0, 2);
    for (name, value) in
        [("MaxDegreeOfParallelism", "many"), ("dataverseurl", ""), ("dataverseurl", "http://dataverse.invalid")]
    {
        let (code, summary) = outcome(desk.import().env(name, value)).await;
        assert_eq!((code, summary["status"].as_str()), (1, Some("Failed")));
        assert_mentions(&summary["message"].as_str().unwrap().to_lowercase(), &[&name.to_lowercase()]);
    }
}

#[tokio::test]
async fn a_tracking_id_replays_its_import_and_refuses_other_content() {
    let (desk, id) =
        (Desk::new(Options::default(), &contacts(NAMES), &people(2)).await, uuid::Uuid::from_u128(7).to_string());
    let first = outcome(desk.import().args(["--tracking-id", &id])).await;
    assert_eq!(outcome(desk.import().args(["--tracking-id", &id])).await, first);
    desk.write("rows.csv", &people(3));
    assert_eq!(
        (outcome(desk.import().args(["--tracking-id", &id])).await.0, desk.sandbox.rows("contact").len()),
        (1, 2)
    );
}

#[tokio::test]
async fn the_same_command_resumes_after_ctrl_c_and_after_kill_upon_kill() {
    let desk = Desk::new(slow(), &contacts(NAMES), &people(20_000)).await;
    let stopped = desk.interrupt("INT", 500).await;
    let summary: Value = serde_json::from_slice(&stopped.stdout).unwrap();
    assert_eq!((stopped.status.code(), summary["status"].as_str()), (Some(1), Some("Running")));
    for records in [1, 700, 300, 1_100, 50, 900] {
        assert_eq!(desk.interrupt("KILL", records).await.status.code(), None);
    }
    let (code, resumed) = outcome(desk.import().arg("--parallel")).await;
    assert_eq!((code, &resumed["trackingId"]), (0, &summary["trackingId"]));
    assert_eq!(resumed["records"]["contact"], json!({"created": 20_000, "updated": 0, "unchanged": 0}));
    assert_eq!(desk.sandbox.rows("contact").len(), 20_000);
}

#[tokio::test]
async fn an_abandoned_import_neither_holds_up_the_next_nor_is_resumed_over_it() {
    let desk = Desk::new(slow(), &contacts(NAMES), &people(5_000)).await;
    let abandoned: Value = serde_json::from_slice(&desk.interrupt("TERM", 1).await.stdout).unwrap();
    desk.write("rows.csv", "ID,First,Last\nS4999,,Night\n");
    assert_eq!(outcome(&mut desk.import()).await.0, 0);
    desk.write("rows.csv", &people(5_000));
    let (code, summary) =
        outcome(desk.import().args(["--tracking-id", abandoned["trackingId"].as_str().unwrap()])).await;
    assert_eq!((code, summary["status"].as_str()), (1, Some("Canceled")));

    // Its own command goes on with it, and the later file's value stays.
    let (code, resumed) = outcome(desk.import().arg("--parallel")).await;
    assert_eq!((code, &resumed["trackingId"], &resumed["rows"]["skipped"]), (0, &abandoned["trackingId"], &json!(1)));
    assert_eq!(desk.sandbox.rows("contact").iter().filter(|contact| contact["lastname"] == "Night").count(), 1);
}

#[tokio::test]
async fn a_command_that_stopped_at_its_first_request_resumes_behind_the_next_nights() {
    let (monday, tuesday) = ("ID,First,Last\nS1,A,Monday\nS2,A,Monday\n", "ID,First,Last\nS1,A,Tuesday\n");
    let desk = Desk::new(Options::default(), &contacts(NAMES), monday).await;
    desk.sandbox.set_faults(Faults { revoked: vec![TOKEN.into()], ..Faults::default() });
    let (code, stopped) = outcome(&mut desk.import()).await;
    assert_eq!((code, &stopped["rows"]["total"]), (1, &json!(0)));
    desk.sandbox.set_faults(Faults::default());
    desk.write("rows.csv", tuesday);
    assert_eq!(outcome(&mut desk.import()).await.0, 0);
    desk.write("rows.csv", monday);
    let (code, resumed) = outcome(&mut desk.import()).await;
    assert_eq!(
        (code, &resumed["trackingId"], &resumed["skipReasons"]),
        (0, &stopped["trackingId"], &json!({"newerData": 1}))
    );
}

#[tokio::test]
async fn the_same_command_resumes_once_the_credentials_are_mended() {
    let desk = Desk::new(Options::default(), &contacts(NAMES), &people(1_000)).await;
    desk.sandbox
        .before_write(1, |sandbox| sandbox.set_faults(Faults { revoked: vec![TOKEN.into()], ..Faults::default() }));
    let (code, failed) = outcome(&mut desk.import()).await;
    assert_eq!((code, failed["status"].as_str()), (1, Some("Failed")));
    let (code, resumed) = outcome(desk.import().env("DataverseAccessToken", "another")).await;
    assert_eq!(
        (code, &resumed["trackingId"], &resumed["records"]["contact"]["created"]),
        (0, &failed["trackingId"], &json!(1_000))
    );
}

#[tokio::test]
async fn the_most_verbose_log_holds_no_token_and_no_cell() {
    let rows = numbered("ID,First,Last", 40, |at| {
        format!("private{at},private,{}", if at % 9 == 0 { "private-refused" } else { "private" })
    });
    let desk = Desk::new(
        Options { reject_containing: Some("private-refused".into()), ..Options::default() },
        &contacts(NAMES),
        &rows,
    )
    .await;
    use reach_import::sandbox::{FaultKind::*, Requests::*};
    desk.sandbox.set_faults(Faults::scripted([
        (LostReply, Write, 1),
        (DroppedMidBody, Read, 1),
        (Deadlock, Write, 1),
        (TokenRefusedOnce, Any, 1),
    ]));
    let output = desk.import().env("LogLevel", "trace").env("RUST_LOG", "trace").output().await.unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(3) && log.contains("status=400"), "{log}");
    assert!(!log.contains(TOKEN) && !log.contains("private"), "{log}");
    assert!(!String::from_utf8(output.stdout).unwrap().contains(TOKEN));
}

#[tokio::test]
async fn a_cell_cannot_send_commands_to_the_terminal() {
    let desk = Desk::new(Options::default(), &contacts("gendercode = \"{G}\""), "ID,G\nS1,\u{1b}[2J\n").await;
    let output = reach_import(desk.folder.path())
        .args(["import", "rows.csv", "--template", "template.toml", "--sandbox"])
        .output()
        .await
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("[2J") && !output.stdout.contains(&0x1b));
}

#[tokio::test]
async fn the_remedy_for_an_unfinished_imports_damaged_state_works() {
    let desk = Desk::new(slow(), &contacts(NAMES), &people(5_000)).await;
    let interrupted: Value = serde_json::from_slice(&desk.interrupt("INT", 1).await.stdout).unwrap();
    let folder = format!("runs/{}", interrupted["trackingId"].as_str().unwrap());
    desk.write(&format!(".reach-import/{folder}/state.json"), "{");
    let refused = desk.import().output().await.unwrap();
    assert_mentions(&String::from_utf8_lossy(&refused.stdout), &[&format!("delete the folder {folder},")]);

    std::fs::remove_dir_all(desk.folder.path().join(".reach-import").join(folder)).unwrap();
    assert!(desk.import().output().await.unwrap().status.success());
    assert_eq!(desk.sandbox.rows("contact").len(), 5_000);
}

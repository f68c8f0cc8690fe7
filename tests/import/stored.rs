//! What an earlier version stored must open whole. Never change a fixture: add one for each new format.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Output;

use base64::prelude::{BASE64_STANDARD, Engine};
use reach_import::sandbox::Options;
use reach_import::store::Condition;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::world::{World, assert_mentions};

#[derive(Deserialize)]
struct Fixture {
    /// The store, as it was when the process died.
    blobs: BTreeMap<String, String>,
    /// Every write that had reached Dataverse: its method, address and body.
    writes: Vec<(String, String, Value)>,
}

#[tokio::test(start_paused = true)]
async fn an_import_left_half_finished_in_format_1_is_resumed() {
    let fixture: Fixture = serde_json::from_str(include_str!("stored/format-1.json")).unwrap();
    let world = World::with(Options { reject_containing: Some("Refused".into()), ..Options::default() });
    for (method, address, body) in fixture.writes {
        world.call(&method, &address, body).await;
    }
    for (path, text) in fixture.blobs {
        world.store.put(&path, text.into(), Condition::Always).await.unwrap();
    }
    let runs = world.runs();
    let state = runs.state(runs.unfinished().await.unwrap()[0].id).await.unwrap().unwrap();
    assert!((1..8).contains(&state.tally.finished()));

    let ended = world.finish(state).await;
    assert_eq!((ended.rows(), ended.records("account"), world.count("account")), ((5, 2, 1), (4, 1, 0), 4));
    assert_mentions(&format!("{:?}", ended.errors()), &["(3, ", "\\\"many\\\"", "(7, ", "Refused"]);
    let (branch, head) = (world.record("account", "accountnumber", "B"), world.record("account", "accountnumber", "H"));
    assert_eq!(
        json!([branch["_parentaccountid_value"], world.record("account", "accountnumber", "A")["name"]]),
        json!([head["accountid"], "Renamed"])
    );
}

/// A working folder with its state folder, by path.
#[derive(Deserialize)]
struct Folders {
    texts: BTreeMap<String, String>,
    base64: BTreeMap<String, String>,
}

impl Folders {
    fn restore(&self) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        // A pickup's state is filed under a digest of where its folders are.
        let place = folder.path().canonicalize().unwrap().join("folders").display().to_string();
        let digest = hex::encode(&Sha256::digest(place)[..8]);
        let bytes = self.base64.iter().map(|(path, text)| (path, BASE64_STANDARD.decode(text).unwrap()));
        for (path, content) in self.texts.iter().map(|(path, text)| (path, text.clone().into_bytes())).chain(bytes) {
            let path = folder.path().join(path.replace("{folders}", &digest));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        folder
    }
}

fn run(folder: &Path, arguments: &str) -> Output {
    let mut command = crate::support::command();
    command.envs([("DropQuietSeconds", "0"), ("SettleSeconds", "0")]).current_dir(folder);
    command.args(arguments.split(' ')).args(["--state-dir", "state"]).output().unwrap()
}

/// The folders that 12ed7f7's `pickup --sandbox` left after one file of a delta template, with one failed row.
#[test]
fn the_folders_of_format_1_keep_their_results_baseline_error_file_and_undo() {
    let folders: Folders = serde_json::from_str(include_str!("stored/format-1-folders.json")).unwrap();
    let id =
        folders.texts.keys().find_map(|path| path.strip_prefix("state/runs/")?.strip_suffix("/state.json")).unwrap();
    let mended = folders.texts["folders/people-error/people-Error.csv"].replace("\n,Ash", "\nS3,Ash");
    for (arguments, expected) in [
        (format!("results {id}"), "3,S2,Succeeded"),
        (format!("retry {id}"), "2 of 3 rows imported, 1 failed."),
        (format!("undo {id} --yes"), "2 removed"),
        ("import people.csv --template people.toml --sandbox".into(), "1 failed, 2 skipped"),
        ("pickup --template people.toml --folders folders --sandbox".into(), "1 of 1 row imported"),
    ] {
        let folder = folders.restore();
        std::fs::create_dir(folder.path().join("folders/people-drop")).unwrap();
        std::fs::write(folder.path().join("folders/people-drop/mended.csv"), &mended).unwrap();
        let output = run(folder.path(), &arguments);
        assert_mentions(&String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), &[expected]);
    }
}

/// What 12ed7f7's binary stored, and what that binary then gave for some commands.
#[derive(Deserialize)]
struct Case {
    about: String,
    #[serde(flatten)]
    folders: Folders,
    /// Each trial begins with the folders as they were stored.
    trials: Vec<Vec<Recorded>>,
}

#[derive(Deserialize)]
struct Recorded {
    arguments: String,
    code: i32,
    /// The statuses, counts and outcomes. A result file is a list of its lines.
    output: Value,
}

/// The members of `actual` that `recorded` has too, since members may be added.
fn cut_down(actual: &Value, recorded: &Value) -> Value {
    match (actual, recorded) {
        (Value::Object(_), Value::Object(members)) => {
            members.iter().map(|(name, member)| (name.clone(), cut_down(&actual[name], member))).collect()
        }
        (Value::Array(items), Value::Array(_)) => {
            items.iter().enumerate().map(|(at, item)| cut_down(item, &recorded[at])).collect()
        }
        _ => actual.clone(),
    }
}

#[test]
fn each_case_of_format_1_lists_resumes_retries_and_undoes_as_it_did() {
    for name in ["failed", "retried", "undone", "pickup", "business-central", "finance-operations"] {
        let path = format!("{}/tests/import/stored/format-1-cases/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let case: Case = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        for trial in &case.trials {
            let folder = case.folders.restore();
            for Recorded { arguments, code, output } in trial {
                let Output { status, stdout, stderr } = run(folder.path(), arguments);
                let actual = if arguments.starts_with("results") {
                    let lines = csv::Reader::from_reader(&*stdout).into_deserialize::<BTreeMap<String, String>>();
                    json!(lines.map(Result::unwrap).collect::<Vec<_>>())
                } else {
                    serde_json::from_slice(&stdout).unwrap_or_default()
                };
                let context = format!("{} {arguments}: {}", case.about, String::from_utf8_lossy(&stderr));
                assert_eq!((status.code(), &cut_down(&actual, output)), (Some(*code), output), "{context}");
            }
        }
    }
}

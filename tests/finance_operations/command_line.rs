//! The real binary.

use std::path::Path;

use reach_import::sandbox::{Options, Sandbox};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{GROUPS, minimal};

/// The exit code, the summary, and all that it printed.
async fn import(folder: &Path, arguments: &[&str], settings: &[(&str, &str)]) -> (i32, Value, String) {
    let mut command = Command::from(crate::support::command());
    command.envs(settings.iter().copied()).current_dir(folder).args(["import", "--json"]).args(arguments);
    let output = command.output().await.unwrap();
    let printed = String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap(), printed)
}

#[tokio::test]
async fn a_minimal_template_needs_only_the_url_and_a_token_also_on_premises() {
    for base in ["", "/namespaces/AXSF"] {
        let options = Options { reject_containing: Some("BAD".into()), keep_log: true, ..Options::default() };
        let (folder, sandbox) = (tempfile::tempdir().unwrap(), Sandbox::open(options).unwrap());
        let server = sandbox.listen(0, None).await.unwrap();
        std::fs::write(folder.path().join("groups.toml"), minimal()).unwrap();
        std::fs::write(folder.path().join("groups.csv"), "ID,Name\nA,One\nB,BAD\n").unwrap();
        let url = format!("{}{base}", server.url);
        let settings =
            [("FinanceOperationsUrl", &*url), ("FinanceOperationsAccessToken", "a-secret"), ("RUST_LOG", "trace")];
        let (code, summary, printed) =
            import(folder.path(), &["groups.csv", "--template", "groups.toml"], &settings).await;
        assert_eq!((code, &summary["rows"]), (3, &json!({"total": 2, "succeeded": 1, "failed": 1, "skipped": 0})));
        assert!(!printed.contains("sig=") && !printed.contains("a-secret"), "{printed}");
        assert!(
            sandbox.log().iter().all(|request| request.target.starts_with(base) || request.target.starts_with("/dmf/"))
        );
    }
}

#[tokio::test]
async fn the_embedded_sandbox_keeps_the_examples_records() {
    let folder = tempfile::tempdir().unwrap();
    let example =
        |ending| format!("{}/examples/finance-operations/student-accounts.{ending}", env!("CARGO_MANIFEST_DIR"));
    for (created, updated) in [(5, 0), (0, 5)] {
        let (code, summary, _) =
            import(folder.path(), &[&example("csv"), "--template", &example("toml"), "--sandbox"], &[]).await;
        assert_eq!(
            (code, &summary["records"]["Customers V3"]),
            (0, &json!({"created": created, "updated": updated, "unchanged": 0}))
        );
        assert_eq!(summary["records"][GROUPS]["created"], if created > 0 { 3 } else { 0 });
    }
}

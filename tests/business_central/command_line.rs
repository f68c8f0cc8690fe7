//! The example, through the real binary.

use std::path::Path;

use reach_import::sandbox::{Options, Sandbox};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

async fn import(folder: &TempDir, name: &str, url: Option<&str>) -> Value {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/business-central").join(name);
    let mut command = Command::from(crate::support::command());
    command.current_dir(folder).arg("import").arg(example.with_extension("csv"));
    command.arg("--json").arg("--template").arg(example.with_extension("toml"));
    match url {
        Some(url) => command.env("BusinessCentralUrl", url).env("BusinessCentralAccessToken", "a,b"),
        None => command.arg("--sandbox"),
    };
    let summary: Value = serde_json::from_slice(&command.output().await.unwrap().stdout).unwrap();
    assert_eq!((&summary["status"], &summary["warnings"]), (&json!("Succeeded"), &json!([])), "{summary}");
    summary["records"].clone()
}

#[tokio::test]
async fn the_built_in_sandbox_keeps_its_records() {
    let folder = TempDir::new().unwrap();
    assert_eq!(import(&folder, "customers", None).await["customers"]["created"], 5);
    assert_eq!(import(&folder, "orders", None).await["salesOrderLines"]["created"], 7);
    assert_eq!(import(&folder, "orders", None).await["salesOrderLines"]["unchanged"], 7);
}

#[tokio::test]
async fn the_url_may_be_the_apis_or_the_environments() {
    let (folder, sandbox) = (TempDir::new().unwrap(), Sandbox::open(Options::default()).unwrap());
    let server = sandbox.listen(0, None).await.unwrap();
    for (path, effect) in [("/v2.0/sandbox/api/v2.0", "created"), ("/v2.0/sandbox/", "unchanged")] {
        assert_eq!(import(&folder, "customers", Some(&format!("{}{path}", server.url))).await["customers"][effect], 5);
    }
}

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use reach_import::sandbox::{Options, Sandbox};
use serde_json::json;

use crate::client::*;

fn open(path: &Path) -> std::io::Result<Api> {
    let options = Options { data_file: Some(path.to_owned()), ..Options::default() };
    Sandbox::open(options).map(Api)
}

#[tokio::test]
async fn records_outlive_the_sandbox_and_old_versions_and_tokens_do_not() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("state/records.jsonl");
    let everything = |api: &Api| {
        ["contact", "account", "customeraddress", "mshied_course", "mshied_testtype"].map(|table| api.0.rows(table))
    };
    let api = open(&path).unwrap();
    let account = api.create("accounts", json!({"name": "Superseded", "revenue": 1.25})).await;
    api.patch(&account, json!({"name": "Elm High"})).await.is(204);
    let contact = json!({"birthdate": "2001-02-03", "parentcustomerid_account@odata.bind": account});
    api.create("contacts", contact).await;
    api.create(COURSES, course("A")).await;
    api.bulk("Create", ["B", "A"].map(course)).await.is(412);
    api.get("customeraddresses").await.is(200);
    let deleted = api.create(COURSES, course("C")).await;
    api.delete(&deleted).await.is(204);
    let before = everything(&api);
    drop(api);

    // The first reopening compacts, and the second reads the result.
    drop(open(&path).unwrap());
    let api = open(&path).unwrap();
    assert_eq!(everything(&api), before);
    api.post(COURSES, course("a")).await.is(412);
    assert!(api.create(COURSES, course("C")).await > deleted);
    let text = fs::read_to_string(&path).unwrap();
    assert!(!text.contains("Superseded") && !text.contains("first-token"));
}

#[tokio::test]
async fn a_request_cut_short_by_a_kill_is_lost_whole() {
    let dir = tempfile::tempdir().unwrap();
    let (path, copy) = (dir.path().join("live"), dir.path().join("copy"));
    let api = open(&path).unwrap();
    api.create(COURSES, course("A")).await;
    let intact = fs::read(&path).unwrap().len();
    api.bulk("Create", ["B", "C"].map(course)).await.is(200);
    let bytes = fs::read(&path).unwrap();

    for cut in [intact + 1, (intact + bytes.len()) / 2, bytes.len() - 1] {
        fs::write(&copy, &bytes[..cut]).unwrap();
        open(&copy).unwrap().create(COURSES, course("D")).await;
        let numbers = open(&copy).unwrap().stored("mshied_course", "mshied_coursenumber");
        assert_eq!(numbers, json!(["A", "D"]));
    }
}

#[test]
fn a_file_that_is_in_use_or_is_something_else_is_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("records");
    let holder = open(&path).unwrap();
    assert_eq!(open(&path).err().unwrap().kind(), ErrorKind::ResourceBusy);
    drop(holder);
    for text in ["Name,City\n", "Name,City"] {
        fs::write(&path, text).unwrap();
        assert_eq!(open(&path).err().unwrap().kind(), ErrorKind::InvalidData);
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

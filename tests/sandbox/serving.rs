use std::time::Duration;

use reach_import::sandbox::{Options, Sandbox};
use serde_json::{Value, json};

use crate::client::*;

#[tokio::test]
async fn a_port_serves_the_api_and_its_statistics_until_dropped() {
    let listening = Api::new().0.listen(0, None).await.unwrap();
    let root = format!("{}/api/data/v9.2/", listening.url);
    let stats = format!("{}/sandbox/stats", listening.url);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let requests = async || {
        let body = client.get(&stats).send().await?.text().await?;
        reqwest::Result::Ok(serde_json::from_str::<Value>(&body).unwrap()["requests"].clone())
    };

    let create = client.post(format!("{root}contacts")).bearer_auth("token");
    let created = create.header("content-type", "application/json").body("{}").send().await.unwrap();
    assert!(created.headers()["odata-entityid"].to_str().unwrap().starts_with(&root));
    assert_eq!(requests().await.unwrap(), 1);
    client.delete(&stats).send().await.unwrap();
    assert_eq!(requests().await.unwrap(), 0);

    drop(listening);
    let closed = async { while requests().await.is_ok() {} };
    tokio::time::timeout(Duration::from_secs(30), closed).await.unwrap();
}

#[tokio::test]
async fn faults_are_set_over_http_and_really_break_the_connection() {
    let api = Api::new();
    let listening = api.0.listen(0, None).await.unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let set = async |faults: Value| {
        let request = client.put(format!("{}/sandbox/faults", listening.url));
        request.body(faults.to_string()).send().await.unwrap().status()
    };
    for wrong in [json!({"rate": {}}), json!({"rates": {"hang": 2}}), json!({"late_commit_seconds": -1})] {
        assert_eq!(set(wrong).await, 400);
    }
    assert_eq!(set(json!({"script": [["lost_reply", "write", 1], ["dropped_mid_body", "read", 1]]})).await, 204);

    let contacts = format!("{}/api/data/v9.2/contacts", listening.url);
    let create = client.post(&contacts).bearer_auth("token").header("content-type", "application/json");
    assert!(create.body("{}").send().await.is_err());
    assert_eq!(api.0.rows("contact").len(), 1);
    let read = async || client.get(&contacts).bearer_auth("token").send().await.unwrap().bytes().await;
    assert!(read().await.is_err());
    assert!(read().await.is_ok());
    assert_eq!(json!(api.0.stats())["faults"], json!({"lost_reply": 1, "dropped_mid_body": 1}));
}

#[tokio::test]
async fn a_certificate_is_made_once() {
    let dir = tempfile::tempdir().unwrap();
    let certificate = async || {
        let listening = Api::new().0.listen(0, Some(dir.path())).await.unwrap();
        assert!(listening.url.starts_with("https://127.0.0.1:"));
        std::fs::read(dir.path().join("cert.pem")).unwrap()
    };
    assert_eq!(certificate().await, certificate().await);
}

#[test]
fn impossible_options_are_errors() {
    let adjustments: [fn(&mut Options); 4] = [
        |options| options.servers = 0,
        |options| options.unverified.duplicate_status = 200,
        |options| options.time_scale = Some(0.0),
        |options| options.tables_without_bulk = vec!["contacts".into()],
    ];
    for adjust in adjustments {
        let mut options = Options::default();
        adjust(&mut options);
        assert!(Sandbox::open(options).is_err());
    }
}

//! Two clients that were written for the real service, and not by us, drive the sandbox over TLS.
//!
//! Both scripts do the same work and print what they saw. They need `python3`, `node` and `npm`.

use serde_json::{Value, json};
use tokio::process::Command;

use crate::client::Api;
use crate::support::outside_clients::{node, python, run, source, trust};

#[tokio::test]
async fn microsoft_s_python_client_upserts_batches_and_pages() {
    exercise(python().await.arg(source("exercise.py"))).await;
}

#[tokio::test]
async fn dynamics_web_api_upserts_batches_and_pages() {
    exercise(&mut node(&source("exercise.mjs")).await).await;
}

async fn exercise(script: &mut Command) {
    let api = Api::with(|options| options.keep_log = true);
    let tls = tempfile::tempdir().unwrap();
    let listening = api.0.listen(0, Some(tls.path())).await.unwrap();
    trust(script.arg(&listening.url), &tls.path().join("cert.pem"));

    let seen: Value = serde_json::from_slice(&run(script).await).unwrap();
    let expected = json!({
        "pages": [["Algebra II", "Biology"], ["Chemistry", "Drama"], ["Economics"]],
        "batchRead": ["Okafor"],
        "refusal": "0x80044331",
    });
    assert_eq!(seen, expected);
    let numbers = json!(["O'K 1", "C2", "C3", "C4", "C5"]);
    assert_eq!(api.stored("mshied_course", "mshied_coursenumber"), numbers);
    assert_eq!(api.stored("account", "name"), json!(["Elm High"]));
    assert_eq!(api.stored("contact", "_parentcustomerid_value"), api.stored("account", "accountid"));
    for route in ["/$batch", ".UpsertMultiple", "(mshied_coursenumber=", "skiptoken"] {
        assert!(api.0.log().iter().any(|request| request.target.contains(route)), "{route}");
    }
}

//! The Azure store's containers and queues, as Microsoft's own clients see them.

use std::time::Duration;

use azure_storage_blob::models::BlobClientBreakLeaseOptions;
use azure_storage_queue::models::QueueClientGetPropertiesResultHeaders;
use base64::prelude::{BASE64_STANDARD, Engine};
use reach_import::store::{Store, StoreError};

use crate::azure_store;
use crate::contract::{content, write};
use crate::support::azurite::Account;

#[tokio::test]
async fn a_message_is_base64_and_hidden_for_its_delay() {
    for connection_string in [Account::connection_string, Account::sas_connection_string] {
        let account = Account::fresh();
        let queues = azure_store(&connection_string(&account)).queues();
        queues.send("parsefile", "in an hour", Duration::from_secs(3600)).await.unwrap();
        queues.send("parsefile", "in a year", Duration::from_secs(365 * 24 * 3600)).await.unwrap();
        queues.send("parsefile", "<now> & é", Duration::ZERO).await.unwrap();

        let queue = account.queue("parsefile");
        let receive = async || queue.receive_messages(None).await.unwrap().into_model().unwrap().items;
        let message = receive().await.unwrap().remove(0);
        assert_eq!(BASE64_STANDARD.decode(message.message_text.unwrap()).unwrap(), "<now> & é".as_bytes());
        assert!(receive().await.unwrap_or_default().is_empty());
        assert_eq!(queue.get_properties(None).await.unwrap().approximate_messages_count().unwrap(), Some(3));
    }
}

#[tokio::test]
async fn only_the_inbox_can_be_read_by_name() {
    let account = Account::fresh();
    let store = azure_store(&account.connection_string());
    assert!(store.open_inbox("no inbox yet.csv").await.unwrap().is_none());
    account.put_in_inbox("fall/100% é.csv", b"a,b").await;
    write(&store, "templates/private", "x").await;

    assert_eq!(content(store.open_inbox("fall/100% é.csv").await.unwrap().unwrap()), b"a,b");
    for name in [
        "",
        "fall/other.csv",
        "templates/private",
        "../imports/templates/private",
        r"..\imports\templates\private",
        "%2e%2e/imports/templates/private",
        ".\t./imports/templates/private",
    ] {
        assert!(store.open_inbox(name).await.unwrap().is_none(), "{name}");
    }
}

#[tokio::test]
async fn a_holder_learns_that_its_lease_has_passed_to_another() {
    let account = Account::fresh();
    let store = azure_store(&account.connection_string());
    let stalled = store.lease("runs/1").await.unwrap().unwrap();
    let at_once = BlobClientBreakLeaseOptions { break_period: Some(0), ..Default::default() };
    account.container("leases").blob_client("runs/1").break_lease(Some(at_once)).await.unwrap();

    let successor = store.lease("runs/1").await.unwrap().unwrap();
    assert!(matches!(stalled.renew().await, Err(StoreError::Conflict(_))));
    stalled.release().await;
    assert!(store.lease("runs/1").await.unwrap().is_none());
    successor.renew().await.unwrap();
}

#[tokio::test]
async fn the_retention_rule_covers_a_runs_blobs_and_nothing_else() {
    let rule = include_str!("../../infra/storage.bicep").lines().find(|line| line.contains("prefixMatch")).unwrap();
    let prefixes: Vec<_> = rule.split('\'').skip(1).step_by(2).collect();
    let account = Account::fresh();
    let store = azure_store(&account.connection_string());
    for path in ["runs/1/state", "templates/a", "index/a"] {
        write(&store, path, "").await;
    }
    store.lease("runs/1").await.unwrap().unwrap();

    for (container, name, expires) in [
        ("imports", "runs/1/state", true),
        ("imports", "templates/a", false),
        ("imports", "index/a", false),
        ("leases", "runs/1", false),
    ] {
        assert!(account.container(container).blob_client(name).exists().await.unwrap(), "{name}");
        assert_eq!(prefixes.iter().any(|prefix| format!("{container}/{name}").starts_with(prefix)), expires, "{name}");
    }
}

#[tokio::test]
async fn refused_credentials_are_a_failure_that_does_not_quote_them() {
    let account = Account::fresh();
    let wrong_key = account.connection_string().replace(crate::support::azurite::KEY, "hush");
    let wrong_signature = account.sas_connection_string().replace("sig=", "sig=hush");
    for connection_string in [wrong_key, wrong_signature] {
        let store = azure_store(&connection_string);
        let queued = store.queues().send("parsefile", "x", Duration::ZERO).await;
        for error in
            [store.get("a").await.err(), store.list("a").await.err(), store.lease("a").await.err(), queued.err()]
        {
            let error = format!("{:?}", error.unwrap());
            assert!(error.starts_with("Failed") && error.contains("403") && !error.contains("hush"), "{error}");
        }
    }
}

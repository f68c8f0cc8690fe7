//! The Azure store behind a relay to Azurite that misbehaves on cue.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{StatusCode, request::Parts};
use axum::response::{IntoResponse, Redirect, Response};
use azure_core::credentials::{AccessToken, TokenCredential, TokenRequestOptions};
use azure_core::time::{Duration, OffsetDateTime};
use reach_import::store::{AzureStore, Condition, Store, StoreError};
use tokio::net::TcpListener;

use crate::azure_store;
use crate::contract::{read, write};
use crate::support::azurite::Account;

enum Fault {
    Refuse(StatusCode),
    LoseReply,
    RedirectTo(String),
}

struct Relay {
    account: Account,
    address: String,
    faults: Mutex<VecDeque<Fault>>,
    authorizations: Mutex<Vec<String>>,
    client: reqwest::Client,
}

impl Relay {
    async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Arc::new(Self {
            account: Account::fresh(),
            address: format!("http://{}", listener.local_addr().unwrap()),
            faults: Mutex::default(),
            authorizations: Mutex::default(),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
        });
        tokio::spawn(
            axum::serve(listener, axum::Router::new().fallback(answer).with_state(relay.clone())).into_future(),
        );
        relay
    }

    fn cue(&self, fault: Fault) {
        self.faults.lock().unwrap().push_back(fault);
    }

    fn store(&self) -> AzureStore {
        azure_store(&format!("AccountName=any;AccountKey=hush;BlobEndpoint={0};QueueEndpoint={0}", self.address))
    }

    fn authorizations(&self) -> Vec<String> {
        self.authorizations.lock().unwrap().clone()
    }
}

/// Notes the caller's credentials and passes its request on under the account's own.
async fn answer(State(relay): State<Arc<Relay>>, mut request: Parts, body: Bytes) -> Response {
    let authorization = request.headers.remove("authorization").map(|value| value.to_str().unwrap().to_owned());
    relay.authorizations.lock().unwrap().push(authorization.unwrap_or_default());
    let fault = relay.faults.lock().unwrap().pop_front();
    match &fault {
        Some(Fault::Refuse(status)) => return status.into_response(),
        Some(Fault::RedirectTo(address)) => return Redirect::temporary(address).into_response(),
        Some(Fault::LoseReply) | None => {}
    }
    request.headers.remove("host");
    let joint = if request.uri.query().is_some() { '&' } else { '?' };
    let url = format!("{}{}{joint}{}", relay.account.blob_endpoint, request.uri, relay.account.sas());
    let reply = relay.client.request(request.method, url).headers(request.headers).body(body).send().await.unwrap();
    match fault {
        Some(_) => StatusCode::GATEWAY_TIMEOUT.into_response(),
        None => axum::http::Response::from(reply).map(Body::new),
    }
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_not_taken_for_a_conflict() {
    let relay = Relay::start().await;
    let store = relay.store();
    write(&store, "other", "").await;

    relay.cue(Fault::LoseReply);
    let first = store.put("state", "first".into(), Condition::Absent).await.unwrap();
    relay.cue(Fault::LoseReply);
    let second = store.put("state", "second".into(), Condition::Unchanged(first.clone())).await.unwrap();
    relay.cue(Fault::LoseReply);
    let stale = store.put("state", "second".into(), Condition::Unchanged(first)).await;
    assert!(matches!(stale, Err(StoreError::Conflict(_))));
    assert_eq!(store.get("state").await.unwrap().unwrap().version, second);
}

#[tokio::test]
async fn a_lease_whose_reply_is_lost_is_still_ours() {
    let relay = Relay::start().await;
    let store = relay.store();
    store.lease("runs/1").await.unwrap().unwrap().release().await;
    relay.cue(Fault::LoseReply);
    let lease = store.lease("runs/1").await.unwrap().unwrap();
    relay.cue(Fault::Refuse(StatusCode::SERVICE_UNAVAILABLE));
    lease.renew().await.unwrap();
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (relay, elsewhere) = (Relay::start().await, Relay::start().await);
    relay.cue(Fault::RedirectTo(elsewhere.address.clone()));
    assert!(relay.store().get("state").await.unwrap_err().to_string().contains("307"));
    assert!(elsewhere.authorizations().is_empty());
}

#[derive(Debug, Default)]
struct Issuer(Mutex<Vec<String>>);

#[async_trait]
impl TokenCredential for Issuer {
    async fn get_token(&self, scopes: &[&str], _: Option<TokenRequestOptions<'_>>) -> azure_core::Result<AccessToken> {
        let mut asked = self.0.lock().unwrap();
        asked.push(scopes.concat());
        Ok(AccessToken::new(format!("token{}", asked.len()), OffsetDateTime::now_utc() + Duration::hours(1)))
    }
}

#[tokio::test]
async fn an_identitys_token_is_fetched_late_and_kept_until_refused() {
    let (relay, issuer) = (Relay::start().await, Arc::new(Issuer::default()));
    let settings = ["AzureWebJobsStorage__blobServiceUri", "AzureWebJobsStorage__queueServiceUri"];
    let environment = settings.into_iter().map(|name| (name, &relay.address)).collect();
    let store = AzureStore::new(&environment, &|_| Ok(issuer.clone())).unwrap();
    assert!(issuer.0.lock().unwrap().is_empty());

    write(&store, "state", "x").await;
    assert!(relay.authorizations().iter().all(|sent| sent == "Bearer token1"));
    relay.cue(Fault::Refuse(StatusCode::UNAUTHORIZED));
    assert!(store.get("state").await.is_err());
    assert_eq!(read(&store, "state").await.unwrap(), "x");
    assert_eq!(relay.authorizations().last().unwrap(), "Bearer token2");
    assert_eq!(*issuer.0.lock().unwrap(), ["https://storage.azure.com/.default"; 2]);
}

fn store_at(listener: &TcpListener) -> AzureStore {
    let address = listener.local_addr().unwrap();
    azure_store(&format!("BlobEndpoint=http://{address};QueueEndpoint=http://{address};SharedAccessSignature=sig=hush"))
}

#[tokio::test(start_paused = true)]
async fn a_service_that_never_answers_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let store = store_at(&silent);
    let queued = store.queues().send("parsefile", "x", std::time::Duration::ZERO).await;
    for error in [store.get("a").await.err(), store.list("a").await.err(), store.lease("a").await.err(), queued.err()] {
        assert!(matches!(&error, Some(StoreError::Failed(cause)) if cause.contains("no reply in")), "{error:?}");
    }
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_broken_connection_leaks_the_signature_to_neither_error_nor_log() {
    let log = Log::default();
    let writer = log.clone();
    // Global, because a subscriber for one thread can miss call sites that another test reached first.
    tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(move || writer.clone()).init();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (store, address) = (store_at(&listener), listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });

    let error = format!("{:?}", store.get("state").await.unwrap_err());
    let log = String::from_utf8_lossy(&log.0.lock().unwrap()).into_owned();
    assert!(log.contains(&format!("{address}/imports/state")));
    assert!(!error.contains("hush") && !log.contains("hush") && !log.contains("SharedKey"), "{error}");
}

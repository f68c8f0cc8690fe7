//! A whole deployment: the unpacked package under the stand-in host, Azurite, and a sandbox on a port.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{HeaderMap, Method};
use reach_import::functions::App;
use reach_import::jobs::{RunState, Runs};
use reach_import::sandbox::{self, Sandbox};
use reach_import::settings::Environment;
use reach_import::store::AzureStore;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use uuid::Uuid;

use super::azurite::Account;
use super::files::{PEOPLE, people};
use super::host::{self, Host, Invocation, Options, Outcome};
use super::world::submission;

pub const TOKEN: &str = "token-of-the-test";

/// Two good rows, and one without its key.
pub fn people_with_a_mistake() -> String {
    people(2) + ",Keyless\n"
}

/// The zip that `REACH_IMPORT_PACKAGE` names, or else one made from this build.
static PACKAGE: LazyLock<PathBuf> = LazyLock::new(|| {
    let unpacked = match std::env::var_os("REACH_IMPORT_PACKAGE") {
        Some(zip) => host::unpacked(zip.as_ref()),
        None => host::unpacked_package(env!("CARGO_BIN_EXE_reach-import").as_ref()),
    };
    // A static is never dropped, so each run replaces the last one's folder.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(concat!(env!("CARGO_CRATE_NAME"), "-package"));
    std::fs::remove_dir_all(&folder).ok();
    std::fs::rename(unpacked.keep(), &folder).unwrap();
    folder
});

/// Serves `answer` on a loopback port until the test ends, and returns its address.
pub async fn mock<Answer: Future<Output: IntoResponse> + Send>(
    answer: impl Fn(http::Request<Bytes>) -> Answer + Clone + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let handler = move |head: Parts, body: Bytes| async move { answer(http::Request::from_parts(head, body)).await };
    let routes = axum::Router::new().fallback(handler).layer(DefaultBodyLimit::disable());
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

pub async fn pass_on(sandbox: Sandbox, request: http::Request<Bytes>) -> Response {
    sandbox.handle(request).await.map(Body::from)
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub async fn to(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().into(), response.headers().clone());
        Self { status, headers, body: response.bytes().await.unwrap() }
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    pub fn json(&self) -> Value {
        assert_eq!(self.header("content-type"), "application/json");
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn field(&self, name: &str) -> String {
        self.json()[name].as_str().unwrap().into()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

pub struct Plan<'a> {
    pub settings: &'a [(&'a str, &'a str)],
    pub host: Options,
    pub storage: Account,
    pub sandbox: Sandbox,
    /// The address of something that stands before the sandbox.
    pub target: Option<String>,
}

impl Default for Plan<'_> {
    fn default() -> Self {
        let sandbox = Sandbox::open(sandbox::Options::default()).unwrap();
        Self { settings: &[], host: Options::default(), storage: Account::fresh(), sandbox, target: None }
    }
}

pub struct Site {
    pub host: Host,
    pub storage: Account,
    pub sandbox: Sandbox,
    pub environment: Environment,
}

impl Plan<'_> {
    /// With no template stored.
    pub async fn start_empty(self) -> Site {
        let Self { settings, host, storage, sandbox, target } = self;
        let served = sandbox.clone();
        let target = match target {
            Some(address) => address,
            None => mock(move |request| pass_on(served.clone(), request)).await,
        };
        let wiring = [("DataverseUrl", target.as_str()), ("DataverseAccessToken", TOKEN)];
        let options = Options { retry_delay: Some(Duration::ZERO), ..host };
        let host = Host::start(&PACKAGE, &storage, &[&wiring, settings].concat(), options).await;
        let environment = wiring.into_iter().chain([("AzureWebJobsStorage", &*storage.connection_string())]).collect();
        Site { host, storage, sandbox, environment }
    }

    pub async fn start(self) -> Site {
        let site = self.start_empty().await;
        site.call(Method::PUT, "/templates/People", PEOPLE).await.expect(200);
        site
    }
}

impl Site {
    pub async fn with(settings: &[(&str, &str)]) -> Self {
        Plan { settings, ..Plan::default() }.start().await
    }

    /// With the function key. `path` is below `/api`.
    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self.host.client().request(method, self.host.url(&format!("/api{path}")));
        request.header("x-functions-key", self.host.key("api"))
    }

    pub async fn call(&self, method: Method, path: &str, body: impl Into<reqwest::Body>) -> Reply {
        Reply::to(self.request(method, path).body(body)).await
    }

    /// Without a key.
    pub async fn open(&self, url: &str) -> Reply {
        Reply::to(self.host.client().get(url)).await
    }

    /// `query` is empty, or starts with `&`.
    pub async fn submit(&self, query: &str, body: impl Into<reqwest::Body>) -> Reply {
        self.call(Method::POST, &format!("/imports?template=People&fileName=people.csv{query}"), body).await
    }

    /// As a flow does, but more often.
    pub async fn poll(&self, mut reply: Reply) -> Reply {
        for _ in 0..900 {
            if reply.status != 202 {
                return reply;
            }
            assert!(reply.header("retry-after").parse::<u32>().unwrap() > 0);
            tokio::time::sleep(Duration::from_millis(200)).await;
            reply = self.open(reply.header("location")).await;
        }
        panic!("the import does not end: {}\n{}", reply.text(), self.host.handler(0).output());
    }

    pub async fn import(&self, body: impl Into<reqwest::Body>) -> Reply {
        self.poll(self.submit("", body).await.expect(202)).await
    }

    pub async fn ending_of(&self, id: Uuid) -> Reply {
        self.poll(self.call(Method::GET, &format!("/imports/{id}"), "").await).await
    }

    /// That the summary and the sandbox both show `people(count)`, each created once.
    #[track_caller]
    pub fn assert_imported(&self, summary: Reply, count: usize) {
        let summary = summary.expect(200).json();
        assert_eq!(summary["status"], "Succeeded");
        assert_eq!(summary["rows"], json!({"total": count, "succeeded": count, "failed": 0, "skipped": 0}));
        assert_eq!(summary["records"], json!({"contact": {"created": count, "updated": 0, "unchanged": 0}}));
        let mut expected: Vec<_> = people(count).lines().skip(1).map(String::from).collect();
        expected.sort();
        assert_eq!(self.contacts(), expected);
    }

    /// As sorted lines of a file.
    pub fn contacts(&self) -> Vec<String> {
        let line = |row: super::world::Record| {
            ["mshied_externalidentifier", "lastname"].map(|column| row[column].as_str().unwrap()).join(",")
        };
        let mut lines: Vec<_> = self.sandbox.rows("contact").into_iter().map(line).collect();
        lines.sort();
        lines
    }

    /// Every invocation of the queue functions, once the queues are empty. All must have succeeded.
    pub async fn steps(&mut self) -> Vec<Invocation> {
        self.host.drain().await;
        let steps: Vec<_> = self.host.invocations().into_iter().filter(|it| it.dequeue_count.is_some()).collect();
        let is_clean = steps.iter().all(|it| it.outcome == Outcome::Succeeded);
        assert!(is_clean, "{steps:#?}\n{}", self.host.handler(0).output());
        steps
    }

    /// The engine over the same storage, to act as a process that dies before it enqueues anything.
    pub fn runs(&self) -> Runs {
        App::new(&self.environment).unwrap().runs
    }

    pub async fn enqueue(&self, queue: &str, text: impl ToString) {
        let store = AzureStore::new(&self.environment, &|_| unreachable!("the account has a key")).unwrap();
        store.queues().send(queue, &text.to_string(), Duration::ZERO).await.unwrap();
    }
}

pub async fn submit_silently(runs: &Runs, file: &str) -> RunState {
    runs.submit(runs.prepare(submission(PEOPLE, file)).await.unwrap()).await.unwrap()
}

/// A queue trigger's envelope, for a test that calls a handler itself.
pub fn envelope(message: &Value, dequeue_count: u32) -> String {
    json!({"Data": {"message": message}, "Metadata": {"DequeueCount": dequeue_count}}).to_string()
}

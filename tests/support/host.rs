//! A stand-in for the Azure Functions host, which cannot be installed where these tests run.
//!
//! It follows the host's source and captured payloads. It needs `azurite.rs` as a module beside it.

#![allow(dead_code, reason = "each test binary uses a part")]

#[path = "host/front.rs"]
mod front;
#[path = "host/handler.rs"]
mod handler;
#[path = "host/package.rs"]
mod package;
#[path = "host/triggers.rs"]
mod triggers;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use azure_storage_queue::models::QueueClientGetPropertiesResultHeaders;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use uuid::Uuid;

use self::handler::{Handler, Launch};
use self::package::{Package, Trigger};
#[allow(unused_imports, reason = "each test binary uses a part")]
pub use self::package::{unpacked, unpacked_package};
use super::azurite::Account;

/// Only keeps a broken test from running for ever.
const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Starts two handler processes, gives every queue message to both at once, and HTTP calls to each in turn.
    pub deliver_twice: bool,
    /// Without this, every invocation gets a new process, as it may in Azure.
    pub keeps_process: bool,
    /// Acts as a host from before `enableProxyingHttpRequest`.
    pub cannot_proxy: bool,
    /// Replaces `visibilityTimeout`, the wait before a failed message comes back.
    pub retry_delay: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// For an HTTP function, any reply.
    Succeeded,
    Failed(String),
    /// The real host would wait for `functionTimeout` and kill the process. This one only retries the message.
    Hung,
    TimedOut,
}

#[derive(Clone, Debug)]
pub struct Invocation {
    pub function: String,
    pub id: Uuid,
    pub process: usize,
    pub dequeue_count: Option<i64>,
    pub duration: Duration,
    pub status: Option<u16>,
    pub outcome: Outcome,
    pub logs: Vec<String>,
}

/// Dropping it stops its listeners and kills its handlers.
pub struct Host {
    runtime: Arc<Runtime>,
    listeners: JoinSet<()>,
}

struct Runtime {
    package: Package,
    options: Options,
    storage: Account,
    /// Where callers reach the HTTP functions, as `host:port`.
    public_host: String,
    handlers: Vec<Handler>,
    turn: AtomicUsize,
    client: reqwest::Client,
    invocations: Mutex<Vec<Invocation>>,
}

impl Host {
    /// Returns once every handler has answered the ping. `AzureWebJobsStorage` is set, unless `settings` do so.
    pub async fn start(folder: &Path, storage: &Account, settings: &[(&str, &str)], options: Options) -> Self {
        let package = Package::read(folder);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let public_host = listener.local_addr().unwrap().to_string();
        let connection_string = storage.connection_string();
        let given = [("AzureWebJobsStorage", connection_string.as_str()), ("WEBSITE_HOSTNAME", &public_host)];
        let client = reqwest::Client::builder().no_proxy().no_gzip().redirect(reqwest::redirect::Policy::none());
        let client = client.build().unwrap();
        let launch = Launch {
            folder: folder.into(),
            executable: package.executable.clone(),
            arguments: package.arguments.clone(),
            settings: given.iter().chain(settings).map(|&(name, value)| (name.into(), value.into())).collect(),
            client: client.clone(),
        };
        let mut handlers = Vec::new();
        for _ in 0..=usize::from(options.deliver_twice) {
            handlers.push(Handler::start(launch.clone()).await);
        }
        let (storage, turn, invocations) = (storage.clone(), AtomicUsize::new(0), Mutex::default());
        let runtime = Arc::new(Runtime { package, options, storage, public_host, handlers, turn, client, invocations });

        let mut listeners = JoinSet::new();
        listeners.spawn(front::serve(runtime.clone(), listener));
        for (function, queue) in runtime.package.queue_functions() {
            listeners.spawn(triggers::listen(runtime.clone(), function.into(), queue.into()));
        }
        Self { runtime, listeners }
    }

    /// The public address of `path`, which starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.runtime.public_host)
    }

    /// A client that uses no proxy and follows no redirect.
    pub fn client(&self) -> &reqwest::Client {
        &self.runtime.client
    }

    /// Opens that one function.
    pub fn key(&self, function: &str) -> String {
        front::key_of(function)
    }

    /// Timers never fire by themselves.
    pub async fn fire_timer(&self, function: &str) -> Invocation {
        let definition = self.runtime.package.function(function);
        assert!(matches!(definition.trigger, Trigger::Timer), "{function} has no timer");
        triggers::fire_timer(&self.runtime, definition).await
    }

    /// Those that have ended, in that order.
    pub fn invocations(&self) -> Vec<Invocation> {
        self.runtime.invocations.lock().unwrap().clone()
    }

    pub fn handler(&self, process: usize) -> &Handler {
        &self.runtime.handlers[process]
    }

    /// Waits until no queue holds a message, whether delayed, waiting or being handled.
    pub async fn drain(&mut self) {
        let start = Instant::now();
        loop {
            if let Some(ended) = self.listeners.try_join_next() {
                panic!("a listener stopped: {ended:?}");
            }
            // A message can move to a queue already counted, but only by an invocation, so look twice.
            let seen = self.invocations().len();
            if self.queues_are_empty().await && self.queues_are_empty().await && seen == self.invocations().len() {
                return;
            }
            assert!(start.elapsed() < PATIENCE, "the queues never emptied: {:#?}", self.invocations());
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    async fn queues_are_empty(&self) -> bool {
        for (_, queue) in self.runtime.package.queue_functions() {
            let properties = triggers::unless_missing(self.runtime.storage.queue(queue).get_properties(None).await);
            if properties.is_some_and(|it| it.approximate_messages_count().unwrap() != Some(0)) {
                return false;
            }
        }
        true
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.runtime.handlers.iter().for_each(Handler::stop);
    }
}

impl Runtime {
    fn next_process(&self) -> usize {
        self.turn.fetch_add(1, Ordering::Relaxed) % self.handlers.len()
    }

    /// Sends `request` to a handler and records the invocation, whose outcome `judge` reads from the reply.
    async fn invoke(
        &self,
        (function, process, dequeue_count): (&str, usize, Option<i64>),
        mut request: http::Request<bytes::Bytes>,
        judge: fn(&http::Response<bytes::Bytes>) -> (Outcome, Vec<String>),
    ) -> (Invocation, Option<http::Response<bytes::Bytes>>) {
        let (id, handler) = (Uuid::new_v4(), &self.handlers[process]);
        request.headers_mut().append("x-azure-functions-invocationid", id.to_string().parse().unwrap());
        request.headers_mut().insert("x-azure-functions-hostversion", "4.1037.0.0".parse().unwrap());
        let keeps_process = self.options.keeps_process || self.options.deliver_twice;
        let own_process = if keeps_process { None } else { handler.start_another().await };
        let address = match &own_process {
            Some(process) => Some(process.lock().unwrap().address.clone()),
            None => handler.address().await,
        };
        let start = Instant::now();
        let exchange = async {
            let url = format!("{}{}", address.ok_or("the handler has stopped for good")?, request.uri());
            let (head, body) = request.into_parts();
            let sent = self.client.request(head.method, url).headers(head.headers).body(body).send().await;
            let (head, body) = http::Response::from(sent.map_err(|_| "no reply")?).into_parts();
            let body = axum::body::to_bytes(axum::body::Body::new(body), usize::MAX).await;
            Ok::<_, &str>(http::Response::from_parts(head, body.map_err(|_| "the reply was cut short")?))
        };
        let ((outcome, logs), reply) = match tokio::time::timeout(self.package.timeout, exchange).await {
            Ok(Ok(reply)) => (judge(&reply), Some(reply)),
            Ok(Err(cause)) => ((Outcome::Failed(cause.into()), Vec::new()), None),
            Err(_) => {
                handler.kill();
                ((Outcome::TimedOut, Vec::new()), None)
            }
        };
        let (function, duration, status) =
            (function.into(), start.elapsed(), reply.as_ref().map(|it| it.status().into()));
        let invocation = Invocation { function, id, process, dequeue_count, duration, status, outcome, logs };
        self.invocations.lock().unwrap().push(invocation.clone());
        (invocation, reply)
    }
}

//! The shipped `host.json` and function definitions, around a handler that only echoes.

use std::fs;
use std::path::Path;
use std::time::Duration;

use reach_import::functions::envelope::{QueueMessage, TimerTick};
use reach_import::settings::{Environment, SettingError, Settings};
use reach_import::store::AzureStore;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::azurite::Account;
use crate::support::host::{Host, Invocation, Options, Outcome, unpacked_package};

struct App {
    host: Host,
    storage: Account,
    _folder: TempDir,
}

fn echo_package() -> TempDir {
    unpacked_package(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/functions/echo-handler.js"))
}

fn store(environment: &Environment) -> AzureStore {
    AzureStore::new(environment, &|_| Err(SettingError::new("identity", "was asked for"))).unwrap()
}

impl App {
    async fn start(folder: TempDir, options: Options) -> Self {
        let storage = Account::fresh();
        let options = Options { retry_delay: Some(Duration::ZERO), ..options };
        Self {
            host: Host::start(folder.path(), &storage, &[("BatchSize", "7")], options).await,
            storage,
            _folder: folder,
        }
    }

    /// The invocations that the message leads to.
    async fn send(&mut self, queue: &str, text: &str) -> Vec<Invocation> {
        let before = self.host.invocations().len();
        let store = store(&Environment::from_iter([("AzureWebJobsStorage", self.storage.connection_string())]));
        store.queues().send(queue, text, Duration::ZERO).await.unwrap();
        self.host.drain().await;
        self.host.invocations().split_off(before)
    }
}

fn echo(invocation: &Invocation) -> Value {
    serde_json::from_str(&invocation.logs[0]).unwrap()
}

fn envelope(invocation: &Invocation) -> Vec<u8> {
    echo(invocation)["body"].as_str().unwrap().into()
}

#[test]
fn the_example_settings_are_valid_as_shipped() {
    let example: Value = serde_json::from_str(include_str!("../../local.settings.example.json")).unwrap();
    let values = example["Values"].as_object().unwrap();
    let environment = values.iter().map(|(name, value)| (name, value.as_str().unwrap())).collect();
    store(&environment);
    let values_of = |environment| Settings::read(environment).map(|read| Settings { numbers: Vec::new(), ..read });
    let unset = Environment::default();
    assert_eq!(
        values_of(&environment),
        values_of(&unset).map(|mut defaults| {
            defaults.tuning.enable_parallel_processing = Some(false);
            defaults
        })
    );
}

#[tokio::test]
async fn a_sent_message_reaches_both_handlers_and_reads_back() {
    let mut app = App::start(echo_package(), Options { deliver_twice: true, ..Options::default() }).await;
    let text = r#"{"trackingId":"é 1"}"#;
    for queue in ["parsefile", "importrowdatas"] {
        let [first, second] = app.send(queue, text).await.try_into().unwrap();
        assert!(first.process != second.process && first.id != second.id);
        let seen = echo(&first);
        assert_eq!([&seen["url"], &seen["arguments"][0], &seen["setting"]], [&format!("/{queue}"), "serve", "7"]);
        assert_eq!(seen["headers"]["x-azure-functions-invocationid"], json!(first.id));

        let raw: Value = serde_json::from_slice(&envelope(&first)).unwrap();
        assert_eq!(raw["Data"]["message"], r#""{\"trackingId\":\"é 1\"}""#);
        assert_eq!([&raw["Metadata"]["DequeueCount"], &raw["Metadata"]["trackingId"]], ["1", "\"é 1\""]);
        let message = QueueMessage::parse(&envelope(&second)).unwrap();
        assert_eq!((message.text.as_str(), message.dequeue_count), (text, Some(1)));
        assert!(message.id.is_some() && message.insertion_time.is_some());
    }
    let tick = app.host.fire_timer("wakestalled").await;
    assert_eq!(TimerTick::parse(&envelope(&tick)), Ok(TimerTick { is_past_due: false }));
}

#[tokio::test]
async fn a_message_that_keeps_failing_reaches_the_poison_function() {
    let mut app = App::start(echo_package(), Options::default()).await;
    for (order, outcome) in [
        ("fail", Outcome::Failed("500".into())),
        ("text", Outcome::Failed("unreadable reply".into())),
        ("empty", Outcome::Hung),
        ("crash", Outcome::Failed("no reply".into())),
    ] {
        let mut invocations = app.send("parsefile", order).await;
        let poison = invocations.pop().unwrap();
        assert_eq!(poison.function, "parsefile-poison");
        assert_eq!(QueueMessage::parse(&envelope(&poison)).unwrap().text, order);
        let attempts: Vec<_> = invocations.into_iter().map(|it| (it.dequeue_count.unwrap(), it.outcome)).collect();
        assert_eq!(attempts, [1, 2, 3, 4, 5].map(|count| (count, outcome.clone())));
    }
}

#[tokio::test]
async fn a_time_out_costs_the_process() {
    let folder = echo_package();
    let file = folder.path().join("host.json");
    let mut host: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    host["functionTimeout"] = "00:00:03".into();
    host["extensions"]["queues"]["maxDequeueCount"] = 1.into();
    fs::write(file, host.to_string()).unwrap();

    let mut app = App::start(folder, Options { keeps_process: true, ..Options::default() }).await;
    let before = app.host.handler(0).process_id();
    assert_eq!(app.send("parsefile", "stall").await[0].outcome, Outcome::TimedOut);
    assert_ne!(app.host.handler(0).process_id(), before);
}

#[tokio::test]
async fn only_status_urls_are_open_without_a_key() {
    let app = App::start(echo_package(), Options::default()).await;
    let (host, key) = (&app.host, app.host.key("api"));
    let status = async |method: &str, path: &str, key: Option<&str>| {
        let request = host.client().request(method.parse().unwrap(), host.url(path));
        key.into_iter().fold(request, |it, key| it.header("x-functions-key", key)).send().await.unwrap().status()
    };
    for (method, path) in [
        ("PUT", "/api/templates/a"),
        ("POST", "/api/imports"),
        ("GET", "/api/imports/1"),
        ("GET", "/api/imports/1/a/2"),
    ] {
        assert_eq!(status(method, path, None).await, 401, "{path}");
        assert_eq!(status(method, path, Some(&key)).await, 200, "{path}");
        assert_eq!(status(method, &format!("{path}?code={key}"), None).await, 200, "{path}");
        assert_eq!(status(method, &format!("{path}?code={key}"), Some(&host.key("status"))).await, 401, "{path}");
    }
    let link = format!("/api/status/{}", uuid::Uuid::nil());
    assert_eq!(status("GET", &format!("{link}?token=t"), None).await, 200);
    assert_eq!(status("GET", &format!("{link}/splits/1"), Some("another function's key")).await, 200);
    // No free text gets through without a key, so nothing that a later hop could read as another path.
    let free_text = format!("{link}/a%20b");
    for (method, path) in
        [("POST", &*link), ("GET", &free_text), ("GET", "/api/status"), ("POST", "/parsefile"), ("GET", "/api/a")]
    {
        assert_eq!(status(method, path, Some(&key)).await, 404, "{path}");
    }
}

#[tokio::test]
async fn an_upload_arrives_raw_on_old_and_new_hosts() {
    for (cannot_proxy, host_header, chunked_body) in [(false, "x-forwarded-host", "a,b"), (true, "host", "")] {
        let app = App::start(echo_package(), Options { cannot_proxy, ..Options::default() }).await;
        let path = format!("/api/imports?template=a%20b&code={}", app.host.key("api"));
        let chunks = reqwest::Body::wrap_stream(futures::stream::iter(["a,", "b"].map(Ok::<_, std::io::Error>)));
        for (body, expected) in [("a,b".into(), "a,b"), (chunks, chunked_body)] {
            let reply = app.host.client().post(app.host.url(&path)).body(body).send().await.unwrap();
            let reply: Value = serde_json::from_slice(&reply.bytes().await.unwrap()).unwrap();
            let seen: Value = serde_json::from_str(reply["Logs"][0].as_str().unwrap()).unwrap();
            assert_eq!([&seen["method"], &seen["url"], &seen["body"]], ["POST", &path, expected]);
            assert_eq!(format!("http://{}", seen["headers"][host_header].as_str().unwrap()), app.host.url(""));
        }
    }
}

//! Whole imports in one process: the sandbox, a store in memory, and tokio's paused time.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use reach_import::cli::sandbox::{InProcess, connection, services};
use reach_import::http::Transport;
use reach_import::jobs::{Kind, RunState, Runs, Submission, paths};
use reach_import::model::Clock;
use reach_import::run::{Invocation, Invoked, StallTimeout};
use reach_import::sandbox::{Options, Sandbox};
use reach_import::settings::{Settings, Tuning};
use reach_import::store::{MemoryStore, Store};
use serde_json::{Map, Value};

pub type Record = Map<String, Value>;

pub struct World {
    pub sandbox: Sandbox,
    pub transport: Arc<dyn Transport>,
    pub store: Arc<dyn Store>,
    pub settings: Vec<(String, String)>,
    pub tokens: Vec<&'static str>,
    pub clock: Clock,
    pub random: std::sync::Mutex<fastrand::Rng>,
}

/// A run that has ended.
pub struct Ended {
    pub state: RunState,
    /// The rows that each invocation took up, and how long it lasted.
    pub invocations: Vec<(u32, Duration)>,
    pub error_file: Vec<u8>,
}

pub fn file(content: impl AsRef<[u8]>) -> std::fs::File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(content.as_ref()).unwrap();
    std::io::Seek::rewind(&mut file).unwrap();
    file
}

pub fn submission(template: &str, content: impl AsRef<[u8]>) -> Submission {
    Submission {
        template: template.into(),
        file_name: "rows.csv".into(),
        file: file(content),
        tracking_id: None,
        tuning: Tuning::default(),
        kind: Kind::Import,
        row_limit: None,
        full: false,
    }
}

impl World {
    /// With parallel processing on.
    pub fn new() -> Self {
        Self::with(Options::default())
    }

    pub fn with(options: Options) -> Self {
        let start = "2027-01-15T02:00:00Z".parse().unwrap();
        let sandbox = Sandbox::open(Options { opened_at: Some(start), ..options }).unwrap();
        Self {
            transport: Arc::new(InProcess(sandbox.clone())),
            sandbox,
            store: Arc::new(MemoryStore::default()),
            settings: vec![("EnableParallelProcessing".into(), "True".into())],
            tokens: vec!["first-identity"],
            clock: Clock::starting_at(start),
            random: fastrand::Rng::with_seed(1).into(),
        }
    }

    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.settings.retain(|(other, _)| other != name);
        self.settings.push((name.into(), value.to_string()));
        self
    }

    /// As a new process would have them.
    pub fn runs(&self) -> Runs {
        let settings = Settings::read(&self.settings.iter().cloned().collect()).unwrap();
        let services = services(connection(self.transport.clone(), &self.tokens), self.clock);
        let random = self.random.lock().unwrap().fork();
        Runs::new(self.store.clone(), settings, Arc::new(services), StallTimeout::UNATTENDED, self.clock, random)
    }

    pub async fn submit(&self, submission: Submission) -> RunState {
        let runs = self.runs();
        runs.submit(runs.prepare(submission).await.unwrap()).await.unwrap()
    }

    pub async fn import(&self, template: &str, content: impl AsRef<[u8]>) -> Ended {
        self.run(submission(template, content)).await
    }

    pub async fn run(&self, submission: Submission) -> Ended {
        self.finish(self.submit(submission).await).await
    }

    pub async fn finish(&self, mut state: RunState) -> Ended {
        let (mut runs, id, mut invocations) = (self.runs(), state.tracking_id, Vec::new());
        while let Some(next) = state.wake_up(self.clock.now()) {
            assert!(invocations.len() < 20_000, "the run does not end: {state:?}");
            tokio::time::sleep(next.delay).await;
            // A command keeps its dry run in memory. Any other invocation may be in a new process.
            if state.job.kind != Kind::DryRun {
                runs = self.runs();
            }
            let started = tokio::time::Instant::now();
            match runs.invoke(Invocation::new(id, next.step)).await.unwrap() {
                Invoked::Worked { state: newer, rows_taken } => {
                    invocations.push((rows_taken, started.elapsed()));
                    state = *newer;
                }
                Invoked::Needless => state = runs.state(id).await.unwrap().unwrap(),
                Invoked::Busy => panic!("nobody else holds the run"),
            }
        }
        let mut error_file = Vec::new();
        if state.has_error_file {
            let mut file = self.store.open(&paths::error_file(id, &state.file_name)).await.unwrap().unwrap();
            file.read_to_end(&mut error_file).unwrap();
        }
        Ended { state, invocations, error_file }
    }

    pub async fn cancel(&self, id: uuid::Uuid) -> RunState {
        let runs = self.runs();
        runs.cancel(runs.state(id).await.unwrap().unwrap()).await.unwrap().state
    }

    /// A request of the test's own, as another user of the environment.
    pub async fn call(&self, method: &str, address: &str, body: Value) -> http::Response<bytes::Bytes> {
        let request = http::Request::builder()
            .method(method)
            .uri(format!("https://sandbox.invalid/api/data/v9.2/{address}"))
            .header("authorization", "Bearer a-person")
            .header("content-type", "application/json");
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let response = self.sandbox.handle(request.body(body.into()).unwrap()).await;
        assert!(response.status().is_success(), "{method} {address}: {:?}", response.body());
        response
    }

    /// Returns the new record's id.
    pub async fn create(&self, collection: &str, record: Value) -> String {
        let response = self.call("POST", collection, record).await;
        let address = response.headers()["odata-entityid"].to_str().unwrap();
        address.rsplit('(').next().unwrap().trim_end_matches(')').into()
    }

    /// The one record with this value.
    pub fn record(&self, table: &str, column: &str, value: &str) -> Record {
        let mut found: Vec<_> = self.sandbox.rows(table).into_iter().filter(|row| row[column] == value).collect();
        assert_eq!(found.len(), 1, "{table} records where {column} is {value}");
        found.remove(0)
    }

    pub fn contact(&self, external_id: &str) -> Record {
        self.record("contact", "mshied_externalidentifier", external_id)
    }

    pub fn count(&self, table: &str) -> usize {
        self.sandbox.rows(table).len()
    }
}

impl Ended {
    /// Succeeded, failed and skipped.
    pub fn rows(&self) -> (u32, u32, u32) {
        (self.state.tally.succeeded, self.state.tally.failed, self.state.tally.skipped)
    }

    /// Created, updated and unchanged.
    pub fn records(&self, table: &str) -> (u64, u64, u64) {
        let counts = self.state.tally.records.get(table).copied().unwrap_or_default();
        (counts.created, counts.updated, counts.unchanged)
    }

    pub fn message(&self) -> String {
        self.state.summary(String::new).message
    }

    /// The `Import Row` and `Import Error` of each row in a CSV error file.
    pub fn errors(&self) -> Vec<(u64, String)> {
        let records = csv::ReaderBuilder::new().flexible(true).from_reader(&self.error_file[..]).into_records();
        let last_two =
            |record: csv::StringRecord| (record[record.len() - 2].parse().unwrap(), record[record.len() - 1].into());
        records.map(|record| last_two(record.unwrap())).collect()
    }

    /// The error of the only row that failed.
    #[track_caller]
    pub fn error(&self) -> String {
        let mut errors = self.errors();
        assert_eq!(errors.len(), 1, "{errors:?} {}", self.message());
        errors.remove(0).1
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.state.halt().is_none() && self.state.tally.failed == 0, "{} {:?}", self.message(), self.errors());
        self
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{text:?} does not mention {part:?}");
    }
}

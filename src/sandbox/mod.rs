//! A strict local stand-in for the Dataverse Web API.
//!
//! Nothing here imports from the rest of the crate: code shared with the importer would hide
//! mistakes shared with it.

mod business_central;
mod dataverse;
mod endpoints;
mod faults;
mod finance_operations;
mod journal;
mod meddling;
mod server;
mod stats;
mod unverified;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::{Request, Response};
use serde_json::{Map, Value};
use tokio::time::Instant;

use business_central::BusinessCentral;
pub use business_central::BusinessCentralOptions;
pub use dataverse::Snapshot;
use dataverse::{Dataverse, Profile};
pub use faults::{ConnectionDropped, Denial, FaultKind, Faults, Privilege, Requests, Step};
use finance_operations::FinanceOperations;
pub use finance_operations::{Execution, PackageFaults};
use meddling::Hook;
pub use server::Listening;
use stats::Recorder;
pub use stats::{LoggedRequest, Stats};
pub use unverified::{
    Commit, EncodedReferences, Folding, Handling, KeyIndex, LaterParts, RepeatedKey, Rounding, ThrottledPart,
    Unverified,
};

#[derive(Clone, Debug)]
pub struct Options {
    /// `None` answers at once, without limits. `Some(n)` runs the cost model `n` times faster
    /// than real time.
    pub time_scale: Option<f64>,
    /// What its clock reads when it opens, if not the time of day.
    pub opened_at: Option<jiff::Timestamp>,
    /// Web servers, each with its own limits.
    pub servers: usize,
    /// Acts as a plug-in that refuses any record holding this text.
    pub reject_containing: Option<String>,
    /// Keeps the records across processes. One sandbox at a time can hold the file.
    pub data_file: Option<PathBuf>,
    /// Tables to deny the bulk messages, besides those that really lack them.
    pub tables_without_bulk: Vec<String>,
    /// Whether `a` and `á` differ, as they do in a Swedish environment but not a US English one.
    pub accent_sensitive: bool,
    /// Whether [`Sandbox::log`] is filled.
    pub keep_log: bool,
    /// A real environment's tables, in place of the stock ones.
    pub snapshot: Option<Arc<Snapshot>>,
    pub unverified: Unverified,
    pub business_central: BusinessCentralOptions,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            time_scale: None,
            opened_at: None,
            servers: 2,
            reject_containing: None,
            data_file: None,
            tables_without_bulk: Vec::new(),
            accent_sensitive: false,
            keep_log: false,
            snapshot: None,
            unverified: Unverified::default(),
            business_central: BusinessCentralOptions::default(),
        }
    }
}

/// One simulated environment. Clones share it.
#[derive(Clone)]
pub struct Sandbox {
    dataverse: Arc<Mutex<Dataverse>>,
    business_central: Arc<Mutex<BusinessCentral>>,
    finance_operations: Arc<Mutex<FinanceOperations>>,
    recorder: Arc<Recorder>,
    hooks: Arc<Mutex<Vec<Hook>>>,
}

impl Sandbox {
    pub fn open(options: Options) -> io::Result<Sandbox> {
        let recorder = Arc::new(Recorder::new(options.keep_log));
        let dataverse = Arc::new(Mutex::new(Dataverse::open(options.clone(), recorder.clone())?));
        let finance_operations = Arc::new(Mutex::new(FinanceOperations::open(&options, recorder.clone())?));
        let business_central = Arc::new(Mutex::new(BusinessCentral::open(options, recorder.clone())?));
        Ok(Sandbox { dataverse, business_central, finance_operations, recorder, hooks: Arc::default() })
    }

    /// Answers a request in-process. Its absolute URI or its `Host` header gives the base URL.
    ///
    /// The request is admitted on the first poll and its reply is delayed on tokio's clock, so
    /// dropping the future loses the reply but not the write. Under [`Faults`] the future may never
    /// end, or its response may be marked [`ConnectionDropped`].
    pub async fn handle(&self, request: Request<Bytes>) -> Response<Bytes> {
        if let Some(response) = endpoints::serve(self, &request) {
            return response;
        }
        if finance_operations::serves(&request) {
            return self.handle_finance_operations(request).await;
        }
        let is_business_central = business_central::is_for(&request);
        self.run_hooks(|| match is_business_central {
            true => business_central::profile(&request).writes,
            // Whether a request writes does not depend on the schema.
            false => Profile::of(&request, &Default::default()).writes,
        });
        let _in_flight = self.recorder.enter();
        let answer = match is_business_central {
            true => self.business_central().answer(request, Instant::now()),
            false => self.dataverse().answer(request, Instant::now()),
        };
        match answer.due {
            Some(due) => tokio::time::sleep_until(due).await,
            None => tokio::task::yield_now().await,
        }
        self.catch_up();
        match answer.response.await {
            Ok(response) => response,
            Err(_hung) => std::future::pending().await,
        }
    }

    /// Replaces the faults, and starts their script and their seed afresh.
    ///
    /// # Panics
    ///
    /// If a rate or delay is impossible, or a table unknown.
    pub fn set_faults(&self, faults: Faults) {
        self.try_set_faults(faults).unwrap_or_else(|reason| panic!("{reason}"));
    }

    /// Each service follows the script by itself.
    fn try_set_faults(&self, faults: Faults) -> Result<(), String> {
        self.dataverse().set_faults(faults.clone())?;
        self.business_central().set_faults(faults.clone())?;
        lock(&self.finance_operations).set_faults(faults)
    }

    pub fn stats(&self) -> Stats {
        self.catch_up();
        self.recorder.stats()
    }

    /// Also clears the log.
    pub fn reset_stats(&self) {
        self.catch_up();
        self.recorder.reset();
    }

    pub fn log(&self) -> Vec<LoggedRequest> {
        self.catch_up();
        self.recorder.log()
    }

    /// Every record of a table in wire format, by id. Secured columns show what was written.
    ///
    /// # Panics
    ///
    /// If no table has this logical name, so that a misspelt one cannot pass for empty.
    pub fn rows(&self, table: &str) -> Vec<Map<String, Value>> {
        let rows = self.dataverse().environment.rows(table);
        rows.unwrap_or_else(|| panic!("the sandbox has no table named {table}"))
    }

    /// Serves on loopback until the result is dropped; port 0 picks a free one. With `tls_dir`
    /// it serves HTTPS, from a `cert.pem` and `key.pem` that it makes there when they are missing.
    pub async fn listen(&self, port: u16, tls_dir: Option<&Path>) -> io::Result<Listening> {
        server::listen(self.clone(), port, tls_dir).await
    }

    /// The service as it is by now.
    fn dataverse(&self) -> MutexGuard<'_, Dataverse> {
        let mut dataverse = lock(&self.dataverse);
        dataverse.catch_up(Instant::now());
        dataverse
    }

    fn catch_up(&self) {
        drop(self.dataverse());
        drop(self.business_central());
    }
}

/// One request's panic should not fail every later request as well.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

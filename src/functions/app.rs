//! What every route works with.

use std::sync::Arc;
use std::time::Duration;

use azure_core::credentials::Secret;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use url::Url;
use uuid::Uuid;

use super::api::origin;
use crate::app::{Services, entra_identity, system_random};
use crate::jobs::{Kind, RunState, Runs};
use crate::model::Clock;
use crate::run::{StallTimeout, Status};
use crate::schedule::Pickups;
use crate::schedule::folders::{self, Folders};
use crate::settings::{Environment, SettingError, Settings};
use crate::store::AzureStore;
use crate::telemetry::{Ending, Event, RowCounts, Telemetry};

const PUBLIC_HOST: &str = "WEBSITE_HOSTNAME";

pub struct App {
    pub runs: Runs,
    pub(super) storage: AzureStore,
    folders: Arc<dyn Folders>,
    pub(super) telemetry: Telemetry,
    pub(super) public_origin: Option<Url>,
    pub(super) signing_key: OnceCell<Secret>,
}

impl App {
    /// Reads the settings. Sends nothing.
    pub fn new(environment: &Environment) -> Result<Self, SettingError> {
        let (clock, settings) = (Clock::System, Settings::read(environment)?);
        let identity = |client: Option<&str>| entra_identity(environment, client);
        let storage = AzureStore::new(environment, &identity)?;
        let public_origin = environment.text(PUBLIC_HOST)?.map(|host| {
            origin(host).ok_or_else(|| SettingError::new(PUBLIC_HOST, "must be a host name, without a scheme or path"))
        });
        Ok(Self {
            runs: Runs::new(
                Arc::new(storage.clone()),
                settings,
                Arc::new(Services::new(environment.clone(), clock).storing_dry_runs(Arc::new(storage.clone()))),
                StallTimeout::UNATTENDED,
                clock,
                system_random(),
            ),
            folders: folders::of_app(environment, &storage)?,
            storage,
            telemetry: Telemetry::new(environment, clock, &identity)?,
            public_origin: public_origin.transpose()?,
            signing_key: OnceCell::new(),
        })
    }

    pub(super) fn pickups(&self) -> Pickups<'_> {
        Pickups { runs: &self.runs, folders: &*self.folders }
    }

    /// Does nothing for a run that has not ended. A dry run must raise no alert, so its end is not reported.
    pub(super) fn record_ending(&self, state: &RunState, invocation: Option<Uuid>) {
        let status = match state.status() {
            _ if state.job.kind == Kind::DryRun => return,
            Status::Queued | Status::Running => return,
            Status::Succeeded => Ending::Succeeded,
            Status::PartiallySucceeded => Ending::PartiallySucceeded,
            Status::Failed => Ending::Failed,
            Status::Canceled => Ending::Canceled,
        };
        let rows = RowCounts {
            total: state.total_rows.unwrap_or(0).into(),
            succeeded: state.tally.succeeded.into(),
            failed: state.tally.failed.into(),
            skipped: state.tally.skipped.into(),
        };
        self.telemetry.record(state.tracking_id, invocation, Event::ImportEnded { status, rows });
    }

    /// When a trigger that begins now must reply, whatever is still undone.
    ///
    /// A step stops well before, which leaves time to enqueue the next and to send telemetry.
    pub(super) fn reply_by(&self) -> Instant {
        let window = self.runs.settings.safe_window;
        Instant::now() + (window - (window / 16).min(Duration::from_secs(2)))
    }
}

//! The options that say where a command keeps its state, and what it talks to.

use std::path::PathBuf;
use std::sync::Arc;

use super::Failure;
use crate::app::{self, Services};
use crate::jobs::{RunState, Runs};
use crate::model::Clock;
use crate::run::StallTimeout;
use crate::settings::{Environment, Settings};
use crate::store::LocalStore;

#[derive(clap::Args)]
pub struct StateFolder {
    /// Use a built-in stand-in for Dataverse, which keeps its records in the state folder
    #[cfg(feature = "sandbox")]
    #[arg(long)]
    sandbox: bool,
    /// Rehearse: give the sandbox this snapshot's tables. Each snapshot has records and imports of its own
    #[cfg(feature = "sandbox")]
    #[arg(long, value_name = "FILE", value_parser = super::sandbox::Rehearsal::read, value_hint = clap::ValueHint::FilePath)]
    snapshot: Option<super::sandbox::Rehearsal>,
    /// Where imports keep their state, ledger and error file
    #[arg(long, value_name = "DIR", default_value = ".reach-import")]
    state_dir: PathBuf,
}

impl StateFolder {
    pub fn folder(&self) -> PathBuf {
        let folder = std::path::absolute(&self.state_dir).unwrap_or_else(|_| self.state_dir.clone());
        #[cfg(feature = "sandbox")]
        if let Some(rehearsal) = &self.snapshot {
            return folder.join("rehearsals").join(&rehearsal.name);
        }
        folder
    }

    pub fn store(&self) -> LocalStore {
        LocalStore::new(self.folder())
    }

    /// For reading what runs have stored, which the reader's own settings have no say in.
    pub fn records_only(&self) -> Result<Runs, Failure> {
        let nothing = Environment::default();
        Ok(self.wire(Settings::read(&nothing)?, Services::new(nothing, Clock::System), StallTimeout::AT_A_TERMINAL))
    }

    /// For a command that needs only the state folder.
    pub fn offline(&self) -> Self {
        Self {
            #[cfg(feature = "sandbox")]
            sandbox: false,
            #[cfg(feature = "sandbox")]
            snapshot: None,
            state_dir: self.folder(),
        }
    }

    /// With the embedded sandbox, if that is where the run went.
    #[cfg_attr(not(feature = "sandbox"), expect(unused_variables))]
    pub fn of_run(&self, run: &RunState) -> Self {
        Self {
            #[cfg(feature = "sandbox")]
            sandbox: self.sandbox || run.destination.split([' ', '/']).nth(2) == Some(super::sandbox::HOST),
            #[cfg(feature = "sandbox")]
            snapshot: self.snapshot.clone(),
            state_dir: self.state_dir.clone(),
        }
    }

    pub async fn runs(&self, environment: Environment) -> Result<Runs, Failure> {
        self.runs_with(environment, StallTimeout::AT_A_TERMINAL).await
    }

    pub async fn runs_with(&self, environment: Environment, patience: StallTimeout) -> Result<Runs, Failure> {
        self.runs_under(Settings::read(&environment)?, environment, patience).await
    }

    pub async fn runs_under(
        &self,
        settings: Settings,
        environment: Environment,
        patience: StallTimeout,
    ) -> Result<Runs, Failure> {
        let services = Services::new(environment, Clock::System);
        #[cfg(feature = "sandbox")]
        let services = match self.sandbox || self.snapshot.is_some() {
            true => super::sandbox::services(
                super::sandbox::embedded(&self.store(), self.snapshot.as_ref()).await?,
                Clock::System,
            ),
            false => services,
        };
        Ok(self.wire(settings, services, patience))
    }

    fn wire(&self, settings: Settings, services: Services, patience: StallTimeout) -> Runs {
        Runs::new(Arc::new(self.store()), settings, Arc::new(services), patience, Clock::System, app::system_random())
    }
}

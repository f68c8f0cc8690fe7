//! Wiring: from settings to credentials and targets.

mod dry_run;
mod sign_in;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub use sign_in::entra_identity;
use url::Url;
use uuid::Uuid;

use self::dry_run::DryRun;
use crate::apply::{RecordTarget, Records, Target};
use crate::http::{Connection, Network, carries_credentials_safely};
use crate::jobs::{Connector, TargetRequest};
use crate::model::Clock;
use crate::settings::{Environment, SettingError};
use crate::store::Store;
use crate::targets::business_central;
use crate::targets::dataverse::Dataverse;
use crate::targets::finance_operations::{self, FinanceOperations};
use crate::template::{TargetKind, TargetOptions};

/// The services that the settings name. Each is connected when a template first needs it.
pub struct Services {
    environment: Environment,
    clock: Clock,
    dataverse: OnceLock<Result<Connection, SettingError>>,
    business_central: OnceLock<Result<business_central::Service, SettingError>>,
    finance_operations: OnceLock<Result<Connection, SettingError>>,
    /// The dry run that this process worked on last.
    dry_run: Mutex<Option<Arc<DryRun>>>,
    dry_run_store: Option<Arc<dyn Store>>,
}

impl Services {
    pub fn new(environment: Environment, clock: Clock) -> Self {
        Self {
            environment,
            clock,
            dataverse: OnceLock::new(),
            business_central: OnceLock::new(),
            finance_operations: OnceLock::new(),
            dry_run: Mutex::default(),
            dry_run_store: None,
        }
    }

    /// Uses this connection for Dataverse and for Finance and Operations, whatever the settings say.
    pub fn with_dataverse(connection: Connection, clock: Clock) -> Self {
        Self {
            finance_operations: Ok(connection.clone()).into(),
            dataverse: Ok(connection).into(),
            ..Self::new(Environment::default(), clock)
        }
    }

    pub fn and_business_central(self, connection: Connection) -> Self {
        Self { business_central: Ok(business_central::Service::new(connection)).into(), ..self }
    }

    /// For a process that shares its dry runs with others, or works on several at once.
    pub fn storing_dry_runs(self, store: Arc<dyn Store>) -> Self {
        Self { dry_run_store: Some(store), ..self }
    }

    fn dataverse(&self) -> Result<&Connection, SettingError> {
        let connect = || self.connect("Dataverse", "https://contoso.crm.dynamics.com");
        self.dataverse.get_or_init(connect).as_ref().map_err(Clone::clone)
    }

    fn business_central(&self) -> Result<&business_central::Service, SettingError> {
        let example = "https://api.businesscentral.dynamics.com/v2.0/contoso.com/Production/api/v2.0";
        let connect = || self.connect("BusinessCentral", example).map(business_central::Service::new);
        self.business_central.get_or_init(connect).as_ref().map_err(Clone::clone)
    }

    fn finance_operations(&self) -> Result<&Connection, SettingError> {
        let connect = || self.connect("FinanceOperations", "https://contoso.operations.dynamics.com");
        self.finance_operations.get_or_init(connect).as_ref().map_err(Clone::clone)
    }

    /// From the settings whose names start with `service`.
    fn connect(&self, service: &str, example: &str) -> Result<Connection, SettingError> {
        let name = format!("{service}Url");
        let url = service_url(&self.environment, &name, example)?;
        let credentials = sign_in::credentials(&self.environment, service, &url, self.clock)?;
        let network =
            Network::to(&url).map_err(|cause| SettingError::new(&name, format!("cannot be used: {cause}")))?;
        Ok(Connection { url, transport: Arc::new(network), credentials })
    }

    fn dry_run(&self, id: Uuid) -> Result<Arc<DryRun>, SettingError> {
        let mut last = self.dry_run.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(dry_run) = last.as_ref().filter(|dry_run| dry_run.id == id) {
            return Ok(dry_run.clone());
        }
        let dry_run = DryRun::new(id).map_err(|error| {
            SettingError::new("TMPDIR", format!("names no folder that a dry run can write in: {error}"))
        })?;
        Ok(last.insert(Arc::new(dry_run)).clone())
    }
}

/// Errors do not quote the value, since a mistaken one may be a secret.
fn service_url(environment: &Environment, name: &str, example: &str) -> Result<Url, SettingError> {
    let wrong = |problem: &str| SettingError::new(name, problem);
    let text = environment
        .text(name)?
        .ok_or_else(|| wrong(&format!("is not set. Give it the environment's address, such as {example}")))?;
    let url =
        Url::parse(text).ok().filter(|url| url.has_host() && url.username().is_empty() && url.password().is_none());
    let url = url.ok_or_else(|| wrong(&format!("is not an address such as {example}")))?;
    if carries_credentials_safely(&url) { Ok(url) } else { Err(wrong("must use HTTPS, unless it is on this computer")) }
}

impl Connector for Services {
    fn dataverse_connection(&self) -> Result<Connection, SettingError> {
        self.dataverse().cloned()
    }

    fn destination(&self, options: &TargetOptions) -> Result<String, SettingError> {
        Ok(match options.kind {
            TargetKind::Dataverse => self.dataverse()?.url.origin().ascii_serialization(),
            TargetKind::BusinessCentral => self.business_central()?.destination(options),
            TargetKind::FinanceOperations => {
                let company = options.company.as_deref().unwrap_or_default().to_uppercase();
                format!("{}/?cmp={company}", finance_operations::base_url(&self.finance_operations()?.url))
            }
        })
    }

    fn target(&self, request: TargetRequest) -> Result<Arc<dyn Target>, SettingError> {
        let TargetRequest { options, ceiling, random, .. } = request;
        let mut records: Arc<dyn Records> = match options.kind {
            TargetKind::Dataverse => {
                Arc::new(Dataverse::new(self.dataverse()?.clone(), options.clone(), ceiling, self.clock, random))
            }
            TargetKind::BusinessCentral => {
                Arc::new(self.business_central()?.records(options, ceiling, self.clock, random))
            }
            TargetKind::FinanceOperations => {
                let (connection, is_dry_run) = (self.finance_operations()?.clone(), request.dry_run.is_some());
                return Ok(Arc::new(FinanceOperations::new(
                    connection,
                    options.clone(),
                    is_dry_run,
                    self.clock,
                    random,
                )));
            }
        };
        if let Some(id) = request.dry_run {
            records = self.dry_run(id)?.records(records, self.dry_run_store.clone());
        }
        Ok(Arc::new(RecordTarget(records)))
    }

    fn reach(&self, random: fastrand::Rng) -> Result<Arc<dyn Records>, SettingError> {
        Ok(Arc::new(Dataverse::new(self.dataverse()?.clone(), TargetOptions::default(), 1, self.clock, random)))
    }
}

/// Seeded from the system, since tracking ids come from it.
pub fn system_random() -> fastrand::Rng {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    fastrand::Rng::with_seed(high ^ low)
}

//! How jobs reach the services.

use std::sync::Arc;

use uuid::Uuid;

use crate::apply::{Records, Target};
use crate::http::Connection;
use crate::settings::SettingError;
use crate::template::TargetOptions;

/// Finds the system that a template writes to.
pub trait Connector: Send + Sync {
    /// Tells environments apart, so that an import begun in one is never finished in another.
    fn destination(&self, options: &TargetOptions) -> Result<String, SettingError>;

    fn target(&self, request: TargetRequest) -> Result<Arc<dyn Target>, SettingError>;

    /// The Dataverse environment that holds Reach's own records, whatever a template writes to.
    fn reach(&self, random: fastrand::Rng) -> Result<Arc<dyn Records>, SettingError>;

    /// That same environment, for tools that ask it about itself.
    fn dataverse_connection(&self) -> Result<Connection, SettingError> {
        Err(SettingError::new("DataverseUrl", "is not set"))
    }
}

pub struct TargetRequest<'a> {
    pub options: &'a TargetOptions,
    /// The most requests in flight.
    pub ceiling: usize,
    /// The dry run that the target serves, if it must not write.
    pub dry_run: Option<Uuid>,
    pub random: fastrand::Rng,
}

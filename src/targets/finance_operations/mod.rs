//! Dynamics 365 Finance and Operations, through the Data management package API.
//!
//! Rows are planned into packages a stretch of the file at a time. Each package is built, kept,
//! uploaded, started, followed and accounted for before the next, and the ledger holds the place.

mod account;
mod api;
mod blobs;
mod collect;
mod contents;
mod describe;
mod driver;
mod execute;
mod manifest;
mod package;
mod place;
mod plan;
mod prepare;
mod reports;

use async_trait::async_trait;

use crate::apply::{ImportWork, Stop, Target};
use crate::http::Connection;
use crate::model::{Clock, Fault, Limits, Needs, Schema};
use crate::template::TargetOptions;
use api::Api;
pub use api::base_url;

pub struct FinanceOperations {
    api: Api,
    options: TargetOptions,
    is_dry_run: bool,
}

impl FinanceOperations {
    pub fn new(
        connection: Connection,
        options: TargetOptions,
        is_dry_run: bool,
        clock: Clock,
        random: fastrand::Rng,
    ) -> Self {
        Self { api: Api::new(connection, clock, random), options, is_dry_run }
    }

    fn company(&self) -> &str {
        self.options.company.as_deref().unwrap_or_default()
    }
}

#[async_trait]
impl Target for FinanceOperations {
    async fn schema(&self, needs: &Needs, limits: Limits) -> Result<Schema, Fault> {
        self.describe(needs, limits).await
    }

    async fn advance(&self, work: &mut ImportWork<'_>) -> Result<(), Stop> {
        driver::Driver::new(self, work)?.run().await
    }
}

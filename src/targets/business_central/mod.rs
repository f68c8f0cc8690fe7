//! Microsoft Dynamics 365 Business Central, through its API v2.0 or a custom API.

mod batch;
mod company;
mod errors;
mod find;
mod metadata;
mod query;
mod standard;
mod values;
mod write;
mod xml;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use company::Companies;
use errors::{ServerError, unreadable_reply};
use http::Method;

use super::odata::{self, set_header};
use crate::apply::{Batch, By, Outcome, Query, Records, Timed};
use crate::http::{Client, Connection, RateLimiter, Request};
use crate::model::key::ConflictKey;
use crate::model::{Clock, Fault, Limits, Needs, Record, Schema};
use crate::template::TargetOptions;

/// The published limits of one identity.
const AT_ONCE: usize = 5;
const REQUESTS_PER_WINDOW: u32 = 6_000;
const WINDOW: Duration = Duration::from_secs(300);
/// A request may wait 8 minutes in the service's queue, and then run for 8 more.
const LONGEST_WRITE: Duration = Duration::from_secs(2 * 480);

const STANDARD_API: &str = "v2.0";

/// One environment. Imports share it, and so its identities' limits.
#[derive(Clone)]
pub struct Service {
    connection: Connection,
    allowance: Arc<RateLimiter>,
}

impl Service {
    pub fn new(connection: Connection) -> Self {
        let allowance = RateLimiter::new(connection.credentials.len(), AT_ONCE, REQUESTS_PER_WINDOW, WINDOW);
        Self { connection, allowance: Arc::new(allowance) }
    }

    /// The root of the API that a template uses, with a final slash. The URL may be an API's or the environment's.
    fn root(&self, options: &TargetOptions) -> String {
        let url = &self.connection.url;
        let path = url.path().trim_end_matches('/');
        let (environment, api) = path.rsplit_once("/api/").unwrap_or((path, STANDARD_API));
        format!("{}{environment}/api/{}/", url.origin().ascii_serialization(), options.api.as_deref().unwrap_or(api))
    }

    /// Tells apart environments, APIs and companies.
    pub fn destination(&self, options: &TargetOptions) -> String {
        format!("{}{}", self.root(options), options.company.as_deref().unwrap_or_default())
    }

    /// `ceiling` is the most requests that may ever be in flight.
    pub fn records(
        &self,
        options: &TargetOptions,
        ceiling: usize,
        clock: Clock,
        random: fastrand::Rng,
    ) -> BusinessCentral {
        let ceiling = ceiling.min(AT_ONCE * self.connection.credentials.len());
        BusinessCentral {
            client: Client::new(self.connection.clone(), errors::signal_of, ceiling, clock, random)
                .within(self.allowance.clone()),
            root: self.root(options),
            company: options.company.clone(),
            clock,
            unsearchable: Mutex::default(),
        }
    }
}

pub struct BusinessCentral {
    client: Client,
    root: String,
    company: Option<String>,
    clock: Clock,
    /// Searches that the service refused for their values, with its words.
    unsearchable: Mutex<HashMap<ConflictKey, String>>,
}

impl BusinessCentral {
    fn unsearchable(&self) -> MutexGuard<'_, HashMap<ConflictKey, String>> {
        self.unsearchable.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read(&self, request: &Request, limits: Limits, took: &mut Duration) -> Result<Bytes, Fault> {
        let reply = odata::fetch(&self.client, request, limits, took).await?;
        if reply.status().is_success() { Ok(reply.into_body()) } else { Err(ServerError::of(&reply).fault()) }
    }
}

#[async_trait]
impl Records for BusinessCentral {
    /// The company's id becomes part of each table's address, so a run never changes company.
    async fn schema(&self, needs: &Needs, limits: Limits) -> Result<Schema, Fault> {
        let took = &mut Duration::default();
        let mut request = odata::request(Method::GET, &format!("{}companies", self.root));
        // A replica's list could lack only a company of the last few seconds.
        set_header(&mut request, "data-access-intent", "ReadOnly");
        let companies = self.read(&request, limits, took).await?;
        let companies: Companies = serde_json::from_slice(&companies).map_err(|_| unreadable_reply())?;
        let company = companies.choose(self.company.as_deref())?;

        let mut request = odata::request(Method::GET, &format!("{}$metadata", self.root));
        set_header(&mut request, "accept", "application/xml");
        let is_standard = self.root.ends_with(&format!("/api/{STANDARD_API}/"));
        metadata::schema(&self.read(&request, limits, took).await?, company, is_standard, needs)
            .ok_or_else(unreadable_reply)
    }

    fn capacity(&self) -> usize {
        self.client.capacity()
    }

    fn stop_waiting(&self) {
        self.client.stop_waiting();
    }

    fn most_writes(&self) -> usize {
        batch::MOST_OPERATIONS
    }

    async fn find(&self, query: &Query, limits: Limits) -> Timed<Result<Vec<Vec<Record>>, Fault>> {
        let mut took = Duration::ZERO;
        let value = match query.by {
            By::Index(index) => self.search(&query.view, index, &query.searches, limits, &mut took).await,
            By::DuplicateRules => Err(Fault::Permanent("Business Central has no duplicate detection rules.".into())),
        };
        Timed { value, took }
    }

    async fn write(&self, batch: &Batch, limits: Limits) -> Timed<Vec<Outcome>> {
        let mut took = Duration::ZERO;
        Timed { value: self.apply(batch, limits, &mut took).await, took }
    }
}

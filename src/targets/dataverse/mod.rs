//! Microsoft Dataverse, through its Web API.

mod api;
mod batch;
mod describe;
mod duplicates;
mod errors;
mod inspect;
mod metadata;
mod query;
mod snapshot;
mod undo;
mod values;
mod write;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use api::{Api, unreadable_reply};
use async_trait::async_trait;
use errors::ServerError;
pub use errors::limit_named;
use http::Method;
pub use inspect::{AlternateKey, Safeguards};
use query::Filter;
use values::RecordReader;

use super::odata::{self, Page, Paging, set_header};
use crate::apply::undo::Undoable;
use crate::apply::{Batch, By, Outcome, Query, Records, Timed};
use crate::http::{Client, Connection, Load, Request, Response};
use crate::model::{Clock, Fault, Limits, Needs, Record, Schema, Value, View};
use crate::template::TargetOptions;

/// A URL that is refused at this length cannot be helped by asking for less.
const SHORTEST_URL_LIMIT: usize = 2_000;

pub struct Dataverse {
    api: Api,
    connection: Connection,
    clock: Clock,
    /// Halved whenever the service, or a gateway before it, finds a URL too long.
    most_filter_characters: AtomicUsize,
}

impl Dataverse {
    /// `ceiling` is the most requests that may ever be in flight.
    pub fn new(
        connection: Connection,
        options: TargetOptions,
        ceiling: usize,
        clock: Clock,
        random: fastrand::Rng,
    ) -> Self {
        // People paste the address of the API, or of an app, as often as the environment's.
        let root = format!("{}/api/data/v9.2/", connection.url.origin().ascii_serialization());
        let client = Client::new(connection.clone(), errors::signal_of, ceiling, clock, random);
        Self {
            api: Api { client, root, options },
            connection,
            clock,
            most_filter_characters: query::MOST_FILTER_CHARACTERS.into(),
        }
    }

    /// The same environment under each of its identities alone.
    pub fn identities(&self) -> Vec<Self> {
        let alone = |credential: &_| {
            let connection = Connection { credentials: vec![Clone::clone(credential)], ..self.connection.clone() };
            Self::new(connection, TargetOptions::default(), 4, self.clock, fastrand::Rng::with_seed(0))
        };
        self.connection.credentials.iter().map(alone).collect()
    }

    async fn get(&self, url: &str, limits: Limits, took: &mut Duration) -> Result<Response, Fault> {
        let mut request = self.api.request(Method::GET, url);
        set_header(
            &mut request,
            "prefer",
            "odata.maxpagesize=5000,odata.include-annotations=\"Microsoft.Dynamics.CRM.lookuplogicalname\"",
        );
        let reply = odata::fetch(&self.api.client, &request, limits, took).await?;
        if reply.status() == http::StatusCode::URI_TOO_LONG && url.len() > SHORTEST_URL_LIMIT {
            self.most_filter_characters.fetch_min(url.len() / 2, Ordering::Relaxed);
            return Err(Fault::Transient("a query's URL was too long".into()));
        }
        if reply.status().is_success() { Ok(reply) } else { Err(ServerError::of(&reply).fault()) }
    }

    async fn search(
        &self,
        view: &View,
        index: usize,
        searches: &[Vec<Value>],
        limits: Limits,
        took: &mut Duration,
    ) -> Result<Vec<Vec<Record>>, Fault> {
        let (reader, mut results) = (RecordReader::new(view), vec![Vec::new(); searches.len()]);
        for filter in Filter::covering(view, index, searches, self.most_filter_characters.load(Ordering::Relaxed)) {
            let mut next = Some(format!("{}{}", self.api.root, filter.address()));
            let mut paging = Paging::default();
            while let Some(url) = next {
                let reply = self.get(&url, limits, took).await?;
                let page: Page = serde_json::from_slice(reply.body()).map_err(|_| unreadable_reply())?;
                let records = page.value.iter().map(|properties| reader.read(properties)).collect::<Result<_, _>>();
                filter.share_out(records.map_err(|column| odata::changed_type(view, column))?, &mut results);
                next = paging.follow(page.next_link)?;
            }
        }
        Ok(results)
    }

    /// Several calls go as one `$batch`, in which a failing one does not stop the rest.
    /// A call of several requests is a transaction.
    async fn send(
        &self,
        calls: &[Vec<Request>],
        load: Load<'_>,
        limits: Limits,
        took: &mut Duration,
    ) -> Result<Vec<Response>, Outcome> {
        if let [call] = calls
            && let [only] = &call[..]
        {
            return Ok(vec![self.api.client.send(only, load, limits, took).await.map_err(odata::unanswered)?]);
        }
        let (content_type, body) = batch::encode(calls);
        let mut request = self.api.write_request(Method::POST, "$batch", body);
        request.headers_mut().insert(http::header::CONTENT_TYPE, content_type);
        set_header(&mut request, "prefer", "odata.continue-on-error");
        let reply = self.api.client.send(&request, load, limits, took).await.map_err(odata::unanswered)?;
        if !reply.status().is_success() && !errors::is_multipart(&reply) {
            let error = ServerError::of(&reply);
            return Err(match error.class_of_write() {
                errors::Class::Denied => Outcome::NotAttempted(error.fault()),
                // Some parts may have run before the whole failed.
                class => Outcome::Unknown {
                    cause: format!("Dataverse answered {}", error.summary()),
                    suspect: class != errors::Class::Unsure { suspect: false },
                },
            });
        }
        // Replies are matched by position, so a short list proves nothing.
        batch::decode(&reply)
            .filter(|parts| parts.len() == calls.len())
            .ok_or_else(|| Outcome::Unknown { cause: "the reply did not cover the whole batch".into(), suspect: true })
    }
}

#[async_trait]
impl Records for Dataverse {
    async fn schema(&self, needs: &Needs, limits: Limits) -> Result<Schema, Fault> {
        describe::schema(&self.api, needs, limits).await
    }

    fn capacity(&self) -> usize {
        self.api.client.capacity()
    }

    async fn find(&self, query: &Query, limits: Limits) -> Timed<Result<Vec<Vec<Record>>, Fault>> {
        let mut took = Duration::ZERO;
        let value = match query.by {
            By::Index(index) => self.search(&query.view, index, &query.searches, limits, &mut took).await,
            By::DuplicateRules => self.duplicates(&query.view, &query.searches, limits, &mut took).await,
        };
        Timed { value, took }
    }

    async fn write(&self, batch: &Batch, limits: Limits) -> Timed<Vec<Outcome>> {
        let calls = write::calls(&self.api, batch);
        let kind = format!("{} {} {}", batch.view.name, batch.creates, calls.len() == 1);
        let mut took = Duration::ZERO;
        let requests: Vec<_> = calls.iter().map(|call| vec![call.request.clone()]).collect();
        let replies =
            self.send(&requests, Load::Write { kind: &kind, records: batch.writes.len() }, limits, &mut took).await;
        let mut value: Vec<_> = batch.writes.iter().map(|write| Outcome::Applied(write.id)).collect();
        for (number, call) in calls.iter().enumerate() {
            let failure = match &replies {
                Ok(replies) => write::failure(&replies[number], call.writes.len(), || {
                    self.api.client.throttled_in_part(&replies[number])
                }),
                Err(outcome) => Some(outcome.clone()),
            };
            failure
                .iter()
                .flat_map(|failure| call.writes.iter().map(move |at| (*at, failure)))
                .for_each(|(at, failure)| value[at] = failure.clone());
        }
        Timed { value, took }
    }

    fn stop_waiting(&self) {
        self.api.client.stop_waiting();
    }

    fn undoable(&self) -> Option<&dyn Undoable> {
        Some(self)
    }
}

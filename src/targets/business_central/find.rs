//! Sends queries in batches, and follows their pages. None goes to a replica, where a new record may be missing.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use http::Method;

use super::batch::{self, MOST_OPERATIONS, Operations, Part};
use super::errors::{Class, ServerError, unreadable_reply};
use super::query::Probe;
use super::{BusinessCentral, values};
use crate::model::{Fault, Limits, Record, Value, View};
use crate::targets::odata::{self, Page, set_header};

/// The default of 20,000 would let one careless key fill the memory, and outlast the request.
const PAGE_SIZE: &str = "odata.maxpagesize=1000";

impl BusinessCentral {
    pub(super) async fn search(
        &self,
        view: &View,
        index: usize,
        searches: &[Vec<Value>],
        limits: Limits,
        took: &mut Duration,
    ) -> Result<Vec<Vec<Record>>, Fault> {
        let mut results = vec![Vec::new(); searches.len()];
        let mut waiting = VecDeque::from(Probe::covering(view, index, searches));
        while !waiting.is_empty() {
            let probes: Vec<_> = waiting.drain(..waiting.len().min(MOST_OPERATIONS)).collect();
            let mut operations = Operations::new();
            probes
                .iter()
                .for_each(|probe| operations.add(Method::GET, &probe.address(), &[("Prefer", PAGE_SIZE)]).end());
            let reply = self.read(&operations.into_request(&self.root), limits, took).await?;
            let parts = batch::parts(&reply, probes.len()).ok_or_else(unreadable_reply)?;
            for (probe, part) in probes.into_iter().zip(parts) {
                let Part::Answered(answer) = part else {
                    waiting.push_back(probe);
                    continue;
                };
                if answer.status().is_success() {
                    let records = self.pages(view, answer.into_body(), limits, took).await?;
                    odata::share_out(view, index, &probe.searches, records, &mut results);
                    continue;
                }
                let error = ServerError::of(&answer);
                match (error.class(), &probe.searches[..]) {
                    (Class::Throttled, _) => return Err(Fault::Throttled(self.client.throttled_in_part(&answer))),
                    // A parent that is gone, or that only a dry run has made, has no children.
                    (Class::Conflict, _) if probe.has_parent && error.status == 404 => {}
                    _ if !error.is_about_a_value() => return Err(error.fault()),
                    (_, [(_, search)]) => {
                        _ = self.unsearchable().insert(view.conflict_key_of_search(index, search), error.words())
                    }
                    _ => waiting.extend(probe.halves()),
                }
            }
        }
        Ok(results)
    }

    async fn pages(
        &self,
        view: &View,
        mut body: Bytes,
        limits: Limits,
        took: &mut Duration,
    ) -> Result<Vec<Record>, Fault> {
        let (mut records, mut paging) = (Vec::new(), odata::Paging::default());
        loop {
            let page: Page = serde_json::from_slice(&body).map_err(|_| unreadable_reply())?;
            for properties in &page.value {
                records.push(values::record(view, properties).map_err(|column| odata::changed_type(view, column))?);
            }
            let Some(link) = paging.follow(page.next_link)? else { return Ok(records) };
            let mut request = odata::request(Method::GET, &link);
            set_header(&mut request, "prefer", PAGE_SIZE);
            body = self.read(&request, limits, took).await?;
        }
    }
}

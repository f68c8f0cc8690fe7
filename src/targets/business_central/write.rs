//! Writes as a batch's operations, and the operations' replies as outcomes.

use std::time::Duration;

use http::Method;
use serde::Deserialize;
use serde_json::Value as Json;

use super::batch::{self, Operations, Part};
use super::errors::{Class, ServerError, unreadable_reply};
use super::query::below_parent;
use super::{BusinessCentral, values};
use crate::apply::{Batch, Outcome, Refusal, Write};
use crate::http::{Load, Response};
use crate::model::{Fault, Limits, View};
use crate::targets::odata;

const JSON: (&str, &str) = ("Content-Type", "application/json");

impl BusinessCentral {
    pub(super) async fn apply(&self, batch: &Batch, limits: Limits, took: &mut Duration) -> Vec<Outcome> {
        let refusals: Vec<_> = batch.writes.iter().map(|write| self.refusal(&batch.view, write)).collect();
        let writes: Vec<_> = batch
            .writes
            .iter()
            .zip(&refusals)
            .filter(|(_, refusal)| refusal.is_none())
            .map(|(write, _)| write)
            .collect();
        let mut outcomes = Vec::new();
        for writes in writes.chunks(batch::MOST_OPERATIONS) {
            match self.send(batch, writes, limits, took).await {
                Ok(parts) => {
                    outcomes.extend(writes.iter().zip(parts).map(|(write, part)| self.outcome(batch, write, part)))
                }
                Err(outcome) => outcomes.extend(vec![outcome; writes.len()]),
            }
        }
        let mut outcomes = outcomes.into_iter();
        refusals.into_iter().filter_map(|refusal| refusal.or_else(|| outcomes.next())).collect()
    }

    /// A record that cannot be searched for would be created again by every import.
    fn refusal(&self, view: &View, write: &Write) -> Option<Outcome> {
        let unsearchable = Some(self.unsearchable()).filter(|known| !known.is_empty() && write.held.is_none())?;
        let mut claims = Vec::new();
        view.conflict_keys_of_record(
            |column| Some(&write.changes.iter().find(|change| change.column == column)?.after),
            &mut claims,
        );
        let words = claims.iter().find_map(|claim| unsearchable.get(claim))?;
        Some(Outcome::Rejected(Refusal {
            message: format!("it cannot search for this key, so mend the cell. {words}").into(),
            among: 1,
        }))
    }

    async fn send(
        &self,
        batch: &Batch,
        writes: &[&Write],
        limits: Limits,
        took: &mut Duration,
    ) -> Result<Vec<Part>, Outcome> {
        let mut operations = Operations::new();
        writes.iter().for_each(|write| add(&mut operations, &batch.view, write));
        let kind = format!("{} {}", batch.view.name, batch.creates);
        let (request, load) = (operations.into_request(&self.root), Load::Write { kind: &kind, records: writes.len() });
        let reply = self.client.send(&request, load, limits, took).await.map_err(odata::unanswered)?;
        if reply.status().is_success() {
            return batch::parts(reply.body(), writes.len()).ok_or_else(unconfirmed);
        }
        let error = ServerError::of(&reply);
        Err(match error.class() {
            Class::Denied | Class::Rejected if error.status < 500 && !error.is_gateways() => {
                Outcome::NotAttempted(error.fault())
            }
            // Some operations may have run before the whole failed.
            class => Outcome::Unknown { cause: error.cause(), suspect: class != Class::Unsure { suspect: false } },
        })
    }

    fn outcome(&self, batch: &Batch, write: &Write, part: Part) -> Outcome {
        let answer = match part {
            Part::Answered(answer) => answer,
            Part::NotReached => return Outcome::NotAttempted(Fault::Throttled(self.clock.now())),
            Part::Missing => return unconfirmed(),
        };
        if answer.status().is_success() {
            let id = if batch.creates { created_id(&batch.view, &answer) } else { Some(write.id) };
            return id.map_or_else(unconfirmed, Outcome::Applied);
        }
        let error = ServerError::of(&answer);
        let refusal = Refusal { message: error.words().into(), among: 1 };
        error.class().outcome(refusal, error.fault(), || self.client.throttled_in_part(&answer))
    }
}

fn unconfirmed() -> Outcome {
    Outcome::Unknown { cause: unreadable_reply().to_string(), suspect: true }
}

fn created_id(view: &View, answer: &Response) -> Option<uuid::Uuid> {
    Deserialize::deserialize(serde_json::from_slice::<Json>(answer.body()).ok()?.get(&view.table.id_column)?).ok()
}

/// A line is written below its document, which then needs no naming in the body.
fn add(operations: &mut Operations, view: &View, write: &Write) {
    let held = write.held.iter().flat_map(|held| held.values.iter().enumerate());
    let mut known = held.chain(write.changes.iter().map(|change| (change.column, &change.after)));
    let below = known.find_map(|(column, value)| Some((column, below_parent(view, column, value)?)));
    let (link, collection) = below.unwrap_or_else(|| (0, view.table.collection.clone()));
    let mut operation = match &write.held {
        None => operations.add(Method::POST, &format!("{collection}?$select={}", view.table.id_column), &[JSON]),
        Some(held) => {
            let condition = ("If-Match", held.etag.as_deref().unwrap_or("*"));
            operations.add(Method::PATCH, &format!("{collection}({})", write.id), &[JSON, condition])
        }
    };
    let mut body = operation.object("body");
    for change in write.changes.iter().filter(|change| ![0, link].contains(&change.column)) {
        values::write(&mut body, view.column(change.column), &change.after);
    }
    body.end();
    operation.end();
}

//! A batch of writes as calls, and the calls' replies as outcomes.

use http::Method;
use http::header::{IF_MATCH, IF_NONE_MATCH};
use jiff::Timestamp;
use serde::Deserialize;
use uuid::Uuid;

use super::api::Api;
use super::errors::ServerError;
use super::values::RecordWriter;
use crate::apply::{Batch, Outcome, Refusal, Write};
use crate::http::{Request, Response};
use crate::model::{Fault, Kind};

/// Some of a batch's writes, which succeed or fail together.
pub struct Call {
    pub writes: Vec<usize>,
    pub request: Request,
}

pub fn calls(api: &Api, batch: &Batch) -> Vec<Call> {
    // Clearing a link and changing state are documented only for a single update.
    let needs_own_call = |write: &Write| {
        write.changes.iter().any(|change| match batch.view.column(change.column).kind {
            Kind::Link(_) => change.after.is_null(),
            Kind::State(_) => true,
            _ => false,
        })
    };
    let (bulk, single): (Vec<_>, Vec<_>) =
        (0..batch.writes.len()).partition(|at| batch.view.table.bulk && !needs_own_call(&batch.writes[*at]));
    let groups = bulk.chunks(batch.group_size.max(1)).chain(single.chunks(1));
    let writer = RecordWriter::new(&batch.view);
    let request = |writes: &[usize]| match writes {
        [only] => single_request(api, &writer, batch, &batch.writes[*only]),
        several => bulk_request(api, &writer, batch, several),
    };
    groups.map(|writes| Call { writes: writes.into(), request: request(writes) }).collect()
}

/// The condition keeps a create from updating, and an update from bringing back a deleted record.
fn single_request(api: &Api, writer: &RecordWriter, batch: &Batch, write: &Write) -> Request {
    let body = writer.body(&write.changes, write.held.as_deref());
    let mut request =
        api.write_request(Method::PATCH, &format!("{}({})", batch.view.table.collection, write.id), body.into());
    request
        .headers_mut()
        .insert(if batch.creates { IF_NONE_MATCH } else { IF_MATCH }, http::HeaderValue::from_static("*"));
    request
}

/// `UpsertMultiple` would not say whether it created or updated.
fn bulk_request(api: &Api, writer: &RecordWriter, batch: &Batch, writes: &[usize]) -> Request {
    let mut body = b"{\"Targets\":[".to_vec();
    for write in writes.iter().map(|at| &batch.writes[*at]) {
        writer.typed(&mut body, Some(write.id), &write.changes, write.held.as_deref());
        body.push(b',');
    }
    body.pop();
    body.extend(b"]}");
    let action = if batch.creates { "CreateMultiple" } else { "UpdateMultiple" };
    api.write_request(
        Method::POST,
        &format!("{}/Microsoft.Dynamics.CRM.{action}", batch.view.table.collection),
        body.into(),
    )
}

/// What happened to all the writes of a call; None when they were applied.
pub fn failure(reply: &Response, among: usize, throttled_until: impl FnOnce() -> Timestamp) -> Option<Outcome> {
    #[derive(Deserialize)]
    struct Created {
        #[serde(rename = "Ids")]
        ids: Vec<Uuid>,
    }
    // A gateway's page can come with a 200 too.
    let is_confirmed =
        || serde_json::from_slice::<Created>(reply.body()).is_ok_and(|created| created.ids.len() == among);
    if reply.status() == 204 || (reply.status() == 200 && is_confirmed()) {
        return None;
    }
    let error = ServerError::of(reply);
    let (class, refusal) = (error.class_of_write(), Refusal { message: error.words().into(), among });
    let fault = if class == error.class() {
        error.fault()
    } else {
        Fault::Transient(format!("a gateway answered {}", error.summary()))
    };
    Some(class.outcome(refusal, fault, throttled_until))
}

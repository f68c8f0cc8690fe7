//! What the OData services have in common: requests, JSON records, and pages of them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::{HashMap, HashMapExt, HashSet};
use http::Method;
use http::header::{HeaderName, HeaderValue};
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::apply::Outcome;
use crate::http::{Client, Failure, Load, Request, Response};
use crate::model::{Fault, Kind, Limits, Record, Value, View, key};

pub fn set_header(request: &mut Request, name: &'static str, value: &'static str) {
    request.headers_mut().insert(HeaderName::from_static(name), HeaderValue::from_static(value));
}

pub fn request(method: Method, url: &str) -> Request {
    let mut request = crate::http::request(method, url);
    set_header(&mut request, "accept", "application/json");
    request
}

/// Any reply to a read, an error too.
pub async fn fetch(client: &Client, request: &Request, limits: Limits, took: &mut Duration) -> Result<Response, Fault> {
    client.send(request, Load::Read, limits, took).await.map_err(|failure| match failure {
        Failure::NotDone(fault) => fault,
        Failure::Lost(cause) => Fault::Transient(cause),
    })
}

/// What became of the writes in a request that got no reply.
pub fn unanswered(failure: Failure) -> Outcome {
    match failure {
        Failure::NotDone(fault) => Outcome::NotAttempted(fault),
        Failure::Lost(cause) => Outcome::Unknown { cause, suspect: true },
    }
}

/// Raw values keep the digits of a decimal.
pub type Properties<'a> = BTreeMap<&'a str, &'a RawValue>;

#[derive(Deserialize)]
pub struct Page<'a> {
    #[serde(borrow)]
    pub value: Vec<Properties<'a>>,
    #[serde(rename = "@odata.nextLink")]
    pub next_link: Option<String>,
}

/// Follows one query's links to further pages, unless they would never end.
#[derive(Default)]
pub struct Paging(HashSet<u128>);

impl Paging {
    const MOST_PAGES: usize = 1_000;

    pub fn follow(&mut self, link: Option<String>) -> Result<Option<String>, Fault> {
        let problem = match &link {
            Some(link) if !self.0.insert(key::fingerprint(link)) => "led back to a page that it had sent".into(),
            Some(_) if self.0.len() >= Self::MOST_PAGES => {
                format!("had more than the limit of {} pages", Self::MOST_PAGES)
            }
            _ => return Ok(link),
        };
        Err(Fault::Permanent(format!(
            "The service's answer to one query {problem}. Check the service's URL setting, and any gateway before it."
        )))
    }
}

pub fn decimal(text: &str) -> Option<Decimal> {
    text.parse().or_else(|_| Decimal::from_scientific(text)).ok().map(|number: Decimal| number.normalize())
}

/// The text of a raw JSON string.
pub fn text(raw: &str) -> Option<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Text<'a>(#[serde(borrow)] Cow<'a, str>);
    serde_json::from_str::<Text>(raw).ok().map(|text| text.0)
}

/// Reads the kinds that OData itself defines.
pub fn primitive(kind: &Kind, raw: &str) -> Option<Value> {
    Some(match kind {
        Kind::Text { .. } => {
            text(raw).map(|text| if text.is_empty() { Value::Null } else { Value::Text(text.into()) })?
        }
        Kind::Number(_) => Value::Number(decimal(raw)?),
        Kind::Flag { .. } => Value::Flag(raw.parse().ok()?),
        Kind::Date => Value::Date(text(raw)?.get(..10)?.parse().ok()?),
        Kind::DateTime { .. } => Value::Moment(text(raw)?.parse().ok()?),
        Kind::Id => Value::Id(text(raw)?.parse().ok()?),
        _ => return None,
    })
}

/// For a value that does not fit its column.
pub fn changed_type(view: &View, column: &str) -> Fault {
    Fault::Permanent(format!("The type of {}.{column} has changed. Run the import again.", view.name))
}

/// Adds each record that one filter found to the results of the numbered searches that it matches.
///
/// Which spellings of a text are equal is the server's to say, so the filter must have asked for only one of them.
pub fn share_out(
    view: &View,
    index: usize,
    searches: &[(usize, &[Value])],
    records: Vec<Record>,
    results: &mut [Vec<Record>],
) {
    if records.is_empty() {
        return;
    }
    let mut by_claim = HashMap::<_, Vec<_>>::with_capacity(searches.len());
    for (number, search) in searches {
        by_claim.entry(view.conflict_key_of_search(index, search)).or_default().push((*number, *search));
    }
    let mut claims = Vec::new();
    for record in records {
        claims.clear();
        view.claims_in_index(index, |column| record.values.get(column), &mut claims);
        let matches = |search: &[Value]| {
            search.iter().zip(&view.indexes[index]).all(|(wanted, column)| match (wanted, &record.values[*column]) {
                (Value::Text(wanted), Value::Text(held)) => key::coarse(wanted) == key::coarse(held),
                (wanted, held) => wanted.is_held(held),
            })
        };
        for (number, _) in
            claims.iter().filter_map(|claim| by_claim.get(claim)).flatten().filter(|(_, search)| matches(search))
        {
            // Pages can overlap when records change between them.
            if results[*number].last().is_none_or(|other| other.id != record.id) {
                results[*number].push(record.clone());
            }
        }
    }
}

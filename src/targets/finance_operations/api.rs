//! Requests to the environment, and the one place that decides what their errors mean.

use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use url::Url;

use crate::http::{self as shared, Client, Connection, Failure, Load, Response, Signal, Throttle, encode};
use crate::model::{Clock, Fault, Limits};
use crate::targets::odata::Paging;

const ACTIONS: &str = "data/DataManagementDefinitionGroups/Microsoft.Dynamics.DataEntities.";
const LONGEST_MESSAGE: usize = 500;
pub const WRITE: Load = Load::Write { kind: "package", records: 1 };

pub struct Api {
    client: Client,
    pub connection: Connection,
    pub base: String,
    pub clock: Clock,
}

/// Why a request brought no value.
#[derive(Debug)]
pub enum CallError {
    NotDone(Fault),
    /// It may have been carried out. The words are the service's, if it had any.
    Unsure {
        cause: String,
        words: Option<String>,
    },
    Refused {
        status: u16,
        words: Option<String>,
    },
}

/// Keeps an on-premises `/namespaces/AXSF`, and forgives the `/data` or the query of a copied address.
pub fn base_url(url: &Url) -> String {
    let path = url.path().trim_end_matches('/');
    format!("{}{}", url.origin().ascii_serialization(), path.strip_suffix("/data").unwrap_or(path))
}

/// Messages may quote the package's URL, whose query is a credential.
pub fn without_signatures(text: &str) -> String {
    let pieces = text.split_inclusive(|letter: char| letter.is_whitespace() || "\"'<>".contains(letter));
    let cleaned = pieces.map(|piece| match piece.to_ascii_lowercase().as_str() {
        lower if lower.contains("sig=") || lower.contains("sig%3d") => {
            let end = piece.trim_end_matches(|letter: char| letter.is_whitespace() || "\"'<>".contains(letter)).len();
            format!("(a signed URL){}", &piece[end..])
        }
        _ => piece.into(),
    });
    cleaned.collect()
}

/// A message of the service as one line, without its full stop.
pub fn quotable(text: &str) -> String {
    let line = without_signatures(text).split_whitespace().collect::<Vec<_>>().join(" ");
    line.trim_end_matches('.').chars().take(LONGEST_MESSAGE).collect()
}

pub fn unreadable_reply() -> Fault {
    Fault::Transient("the reply was not one of Finance and Operations'".into())
}

fn signal_of(response: &Response) -> Signal {
    match response.status().as_u16() {
        429 => Signal::Throttled(Throttle::Everywhere),
        401 => Signal::Expired,
        408 | 500.. => Signal::Strained,
        _ => Signal::Answered { hint: None },
    }
}

impl CallError {
    fn of(response: &Response) -> Self {
        let body: Json = serde_json::from_slice(response.body()).unwrap_or_default();
        let places = ["/error/innererror/message", "/error/message", "/Message"];
        let words = places.iter().find_map(|place| body.pointer(place)?.as_str()).map(quotable);
        match response.status().as_u16() {
            status @ (408 | 500..) => {
                Self::Unsure { cause: format!("Finance and Operations answered HTTP {status}"), words }
            }
            status => Self::Refused { status, words },
        }
    }
}

impl From<CallError> for Fault {
    fn from(trouble: CallError) -> Self {
        let (status, words) = match trouble {
            CallError::NotDone(fault) => return fault,
            CallError::Unsure { cause, .. } => return Self::Transient(cause),
            CallError::Refused { status, words } => (status, words),
        };
        let remedy = match (status, &words) {
            (403, _) => " List the application under Microsoft Entra applications there, with a data management role.",
            (404, _) | (_, None) => " Check that FinanceOperationsUrl is the environment's own address.",
            _ => "",
        };
        let words = words.map(|words| format!(": {words}")).unwrap_or_default();
        Self::Permanent(format!("Finance and Operations refused the import (HTTP {status}){words}.{remedy}"))
    }
}

impl Api {
    pub fn new(connection: Connection, clock: Clock, random: fastrand::Rng) -> Self {
        let client = Client::new(connection.clone(), signal_of, 1, clock, random);
        Self { client, base: base_url(&connection.url), connection, clock }
    }

    async fn send(&self, url: &str, body: Option<Json>, load: Load<'_>, limits: Limits) -> Result<Json, CallError> {
        let mut request = shared::request(if body.is_some() { Method::POST } else { Method::GET }, url);
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static("application/json"));
        if let Some(body) = body {
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            *request.body_mut() = body.to_string().into();
        }
        match self.client.send(&request, load, limits, &mut Duration::default()).await {
            Err(Failure::NotDone(fault)) => Err(CallError::NotDone(fault)),
            Err(Failure::Lost(cause)) => Err(CallError::Unsure { cause, words: None }),
            Ok(reply) if !reply.status().is_success() => Err(CallError::of(&reply)),
            Ok(reply) => serde_json::from_slice(reply.body()).map_err(|_| Self::garbled()),
        }
    }

    fn garbled() -> CallError {
        CallError::Unsure { cause: unreadable_reply().to_string(), words: None }
    }

    pub async fn post(&self, address: &str, body: Json, load: Load<'_>, limits: Limits) -> Result<Json, CallError> {
        self.send(&format!("{}/{address}", self.base), Some(body), load, limits).await
    }

    pub async fn act<T: DeserializeOwned>(
        &self,
        action: &str,
        parameters: Json,
        load: Load<'_>,
        limits: Limits,
    ) -> Result<T, CallError> {
        let reply = self.post(&format!("{ACTIONS}{action}"), parameters, load, limits).await?;
        T::deserialize(&reply["value"]).map_err(|_| Self::garbled())
    }

    /// The members of a collection whose `property` is `text`.
    pub async fn find<T: DeserializeOwned>(
        &self,
        collection: &str,
        (property, text): (&str, &str),
        limits: Limits,
    ) -> Result<Vec<T>, CallError> {
        let filter = encode(&format!("{property} eq '{}'", text.replace('\'', "''")));
        self.list(&format!("{collection}?$filter={filter}"), limits).await
    }

    pub async fn list<T: DeserializeOwned>(&self, address: &str, limits: Limits) -> Result<Vec<T>, CallError> {
        let (mut items, mut next) = (Vec::new(), Some(format!("{}/{address}", self.base)));
        let mut paging = Paging::default();
        while let Some(url) = next {
            let page = self.send(&url, None, Load::Read, limits).await?;
            items.extend(<Vec<T> as serde::Deserialize>::deserialize(&page["value"]).map_err(|_| Self::garbled())?);
            next = paging.follow(page["@odata.nextLink"].as_str().map(Into::into)).map_err(CallError::NotDone)?;
        }
        Ok(items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_base_keeps_only_the_on_premises_path() {
        let base = |url: &str| base_url(&url.parse().unwrap());
        assert_eq!(base("https://erp.example/?cmp=USMF"), "https://erp.example");
        assert_eq!(base("https://erp.example/namespaces/AXSF/data/"), "https://erp.example/namespaces/AXSF");
    }

    #[test]
    fn a_quoted_url_loses_its_signature() {
        let message = "Cannot read 'https://blobs.example/dmf/a?sv=1&SIG=secret&sp=rw'.\nTry again.";
        assert_eq!(quotable(message), "Cannot read '(a signed URL)'. Try again");
    }
}

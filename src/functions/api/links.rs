//! URLs that authorise themselves, since a flow cannot be relied on to repeat its key when it polls.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, Request};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use azure_core::credentials::Secret;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use url::Url;
use uuid::Uuid;

use crate::functions::App;
use crate::functions::reply::Refusal;
use crate::http::carries_credentials_safely;
use crate::jobs::RunState;
use crate::model::is_ahead;
use crate::store::{StoreError, document};

const KEY_PATH: &str = "keys/status-urls.json";
const DAY: Duration = Duration::from_secs(24 * 3600);
/// A flow runs for 30 days at most.
const LEAST_LIFE: Duration = DAY.saturating_mul(31);

/// `host` with or without a port, as an address. Only loopback gets plain HTTP.
pub fn origin(host: &str) -> Option<Url> {
    let with = |scheme| Url::parse(&format!("{scheme}://{host}")).ok().filter(carries_credentials_safely);
    with("http").or_else(|| with("https")).filter(|_| !host.contains(['/', '\\', '@', '?', '#']))
}

/// `<expiry in Unix seconds>.<signature of that and the tracking id>`
#[derive(Clone, Deserialize)]
pub struct Token {
    #[serde(default)]
    token: String,
}

impl Token {
    fn sign(key: &Secret, id: Uuid, expiry: i64) -> Result<Self, StoreError> {
        let signature = azure_core::hmac::hmac_sha256(&format!("{id} {expiry}"), key).ok();
        let signature = signature.and_then(|text| BASE64_STANDARD.decode(text).ok());
        Ok(Self { token: format!("{expiry}.{}", hex::encode(signature.ok_or_else(|| document::damaged(KEY_PATH))?)) })
    }

    fn check(&self, key: &Secret, id: Uuid, now: Timestamp) -> Result<(), Refusal> {
        let expiry = self.token.split('.').next().and_then(|expiry| expiry.parse().ok()).unwrap_or(0);
        let problem = match bool::from(Self::sign(key, id, expiry)?.token.as_bytes().ct_eq(self.token.as_bytes())) {
            true if now.as_second() < expiry => return Ok(()),
            true => "has expired",
            false => "is incomplete, or was not made for this import",
        };
        let remedy = "GET /api/imports/{trackingId} with the function key gives a new one";
        Err(Refusal::new(StatusCode::FORBIDDEN, format!("This link {problem}. {remedy}.")))
    }
}

/// Counted in whole days from the submission, so that a replay gets the same link.
fn expiry(submitted_at: Timestamp, now: Timestamp) -> i64 {
    let submitted_at = if is_ahead(submitted_at, now) { now } else { submitted_at };
    let days_old = now.duration_since(submitted_at).as_hours().max(0) as u32 / 24;
    (submitted_at + DAY * days_old + LEAST_LIFE + DAY).as_second()
}

impl App {
    /// Made by the first instance that needs it.
    async fn signing_key(&self) -> Result<&Secret, StoreError> {
        let fresh = || BASE64_STANDARD.encode([Uuid::new_v4().into_bytes(), Uuid::new_v4().into_bytes()].concat());
        let keep = |key: &mut Option<String>| Secret::new(key.get_or_insert_with(fresh).clone());
        self.signing_key.get_or_try_init(|| document::update(&*self.runs.store, KEY_PATH, keep)).await
    }
}

#[derive(Deserialize)]
pub struct ImportPath {
    pub id: Uuid,
}

pub async fn demand_token(
    Extension(app): Extension<Arc<App>>,
    path: Result<Path<ImportPath>, PathRejection>,
    token: Result<Query<Token>, QueryRejection>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (id, Query(token)) = (path?.id, token?);
    token.check(app.signing_key().await?, id, app.runs.clock.now())?;
    request.extensions_mut().insert(token);
    Ok(next.run(request).await)
}

/// The self-authorising URLs of one import.
pub struct Links {
    status: String,
    token: Token,
}

impl Links {
    /// A caller who came with a token gets links with that token, so that a link cannot renew itself.
    pub async fn new(
        app: &App,
        state: &RunState,
        headers: &HeaderMap,
        presented: Option<Token>,
    ) -> Result<Self, Refusal> {
        Self::of(app, state.tracking_id, state.submitted_at, headers, presented).await
    }

    /// For an import or a pickup.
    pub async fn of(
        app: &App,
        id: Uuid,
        began_at: Timestamp,
        headers: &HeaderMap,
        presented: Option<Token>,
    ) -> Result<Self, Refusal> {
        let header = |name| origin(headers.get(name)?.to_str().ok()?.split(',').next()?.trim());
        let origin = app.public_origin.clone().or_else(|| header("x-forwarded-host")).or_else(|| header("host"));
        let origin = origin.ok_or_else(|| Refusal::bad_request("The request has no usable Host header."))?;
        let expiry = expiry(began_at, app.runs.clock.now());
        let token = match presented {
            Some(token) => token,
            None => Token::sign(app.signing_key().await?, id, expiry)?,
        };
        Ok(Self { status: format!("{origin}api/status/{id}"), token })
    }

    /// `part` is empty, or a route of the import such as `/errors`.
    pub fn to(&self, part: &str) -> String {
        format!("{}{part}?token={}", self.status, self.token.token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_opens_one_import_until_it_expires() {
        let (key, id, at) = (Secret::new("a2V5"), Uuid::from_u128(1), |second| Timestamp::from_second(second).unwrap());
        let token = Token::sign(&key, id, 100).unwrap();
        assert!(token.check(&key, id, at(99)).is_ok());
        assert!(token.check(&key, id, at(100)).is_err());
        assert!(token.check(&key, Uuid::from_u128(2), at(99)).is_err());
        assert!(token.check(&Secret::new("b3RoZXI="), id, at(99)).is_err());
        assert!(Token { token: token.token.replacen("100", "900", 1) }.check(&key, id, at(99)).is_err());
    }

    #[test]
    fn a_new_link_outlasts_a_flow_however_old_the_import() {
        for hours in [0, 1, 23, 24, 2000] {
            let now = Timestamp::UNIX_EPOCH + Duration::from_secs(hours * 3600);
            let life = (expiry(Timestamp::UNIX_EPOCH, now) - now.as_second()) as u64;
            assert!((LEAST_LIFE..=LEAST_LIFE + DAY).contains(&Duration::from_secs(life)), "{hours}");
        }
    }

    #[test]
    fn a_submission_under_a_clock_that_was_ahead_gets_no_longer_link() {
        let now = Timestamp::UNIX_EPOCH;
        assert_eq!(expiry(now + DAY * 365, now), expiry(now, now));
    }

    #[test]
    fn only_loopback_is_reached_by_plain_http() {
        let origin = |host| origin(host).map(String::from);
        assert_eq!(origin("app.example").unwrap(), "https://app.example/");
        assert_eq!(origin("localhost:7071").unwrap(), "http://localhost:7071/");
        assert_eq!([origin("https://app.example"), origin("a@app.example"), origin("")], [None, None, None]);
    }
}

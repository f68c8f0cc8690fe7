//! An import's result file, and the calls that cancel, retry or undo it.

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;

use super::links::Links;
use super::parameters::{NoParameters, Takes};
use super::results::Import;
use super::templates::{self, TemplateName};
use crate::functions::reply::{self, Refusal};
use crate::jobs::{RepairError, RunState, result_file_name};
use crate::run::Cancellation;

impl From<RepairError> for Refusal {
    fn from(error: RepairError) -> Self {
        match error {
            RepairError::Missing(_) => Self::not_found(error),
            RepairError::Refused(_) => Self::new(StatusCode::CONFLICT, error),
            RepairError::Unavailable(_) => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
            RepairError::Template(error) => error.into(),
            RepairError::Setting(error) => error.into(),
            RepairError::Store(error) => error.into(),
        }
    }
}

pub async fn result_file(import: Import, request: Request) -> Result<Response, Refusal> {
    let key = Takes::query(&["key"]).read(request).await?.0.text("key")?;
    let file = import.app.runs.results(import.state.tracking_id, key.as_deref().map(str::trim)).await?;
    reply::download(file, &result_file_name(&import.state.file_name), "application/octet-stream")
}

/// The call has done what it was asked once the import has ended, however that was.
pub async fn cancel(import: Import, _: NoParameters) -> Result<Response, Refusal> {
    let Cancellation { state, has_ended_it } = import.app.runs.cancel(import.state.clone()).await?;
    if has_ended_it {
        import.app.record_ending(&state, None);
        import.app.telemetry.flush().await;
    }
    import.app.wake(&state).await?;
    let import = Import { state, ..import };
    Ok(if import.state.has_ended() { import.summary(StatusCode::OK) } else { import.accepted() })
}

/// A corrected template is the body, or is stored under the name given.
pub async fn retry(import: Import, headers: HeaderMap, request: Request) -> Result<Response, Refusal> {
    let (given, text) = templates::receive(&["template"], request).await?;
    let corrected = match (text, given.text("template")?) {
        (Some(_), Some(_)) => {
            return Err(Refusal::bad_request("The call both holds a template and names one. Leave one out."));
        }
        (None, Some(name)) => Some(TemplateName::new(&name)?.load(&import.app).await?),
        (text, None) => text,
    };
    let state = import.app.runs.retry(import.state.tracking_id, corrected.as_deref()).await?;
    follow(import, state, &headers).await
}

pub async fn undo(import: Import, headers: HeaderMap, request: Request) -> Result<Response, Refusal> {
    let is_confirmed = Takes::query(&["confirm"]).read(request).await?.0.flag("confirm")?;
    let state = import.app.runs.undo(import.state.tracking_id, is_confirmed).await?;
    follow(import, state, &headers).await
}

/// Wakes a run, and tells the caller where to poll.
async fn follow(Import { app, .. }: Import, state: RunState, headers: &HeaderMap) -> Result<Response, Refusal> {
    app.wake(&state).await?;
    let links = Links::new(&app, &state, headers, None).await?;
    Ok(Import { app, state, links }.status())
}

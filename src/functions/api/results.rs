//! What can be read about one import: its summary, its error file and its split files.

use std::sync::Arc;

use axum::Extension;
use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;

use super::links::{ImportPath, Links};
use super::parameters::NoParameters;
use crate::functions::App;
use crate::functions::reply::{self, Refusal};
use crate::jobs::{RunState, paths};
use crate::run::Status;
use crate::source::error_file_name;

/// The import that a route's `{id}` names.
pub struct Import {
    pub app: Arc<App>,
    pub state: RunState,
    pub links: Links,
}

impl<S: Send + Sync> FromRequestParts<S> for Import {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let Extension(app) = Extension::<Arc<App>>::from_request_parts(parts, &()).await.map_err(Refusal::internal)?;
        let Path(ImportPath { id }) = Path::from_request_parts(parts, &()).await?;
        let state = app.runs.state(id).await?;
        let state = state.ok_or_else(|| Refusal::not_found(format!("There is no import {id}, or it has expired.")))?;
        let links = Links::new(&app, &state, &parts.headers, parts.extensions.get().cloned()).await?;
        Ok(Self { app, state, links })
    }
}

/// Tells a flow to poll. Every poll counts against the flow's allowance, so long work is polled less often.
pub fn polling_headers(app: &App, url: String, began_at: jiff::Timestamp) -> [(header::HeaderName, String); 2] {
    let age = app.runs.clock.now().duration_since(began_at).as_secs();
    [(header::LOCATION, url), (header::RETRY_AFTER, (age / 10).clamp(2, 60).to_string())]
}

impl Import {
    pub fn summary(&self, status: StatusCode) -> Response {
        let mut summary = json!(self.state.summary(|| self.links.to("/errors")));
        summary["statusUrl"] = self.links.to("").into();
        if self.state.job.undoes.is_none() {
            summary["resultFile"] = self.links.to("/results").into();
        }
        summary["reportUrl"] = self.links.to("/report").into();
        reply::json(status, summary)
    }

    pub fn accepted(&self) -> Response {
        let headers = polling_headers(&self.app, self.links.to(""), self.state.submitted_at);
        (headers, self.summary(StatusCode::ACCEPTED)).into_response()
    }

    pub fn status(&self) -> Response {
        match self.state.status() {
            Status::Queued | Status::Running => self.accepted(),
            Status::Succeeded | Status::PartiallySucceeded => self.summary(StatusCode::OK),
            // A flow would retry a 5xx.
            Status::Failed | Status::Canceled => self.summary(StatusCode::UNPROCESSABLE_ENTITY),
        }
    }

    async fn download(&self, path: &str, name: &str, content_type: &'static str) -> Result<Response, Refusal> {
        let file = self.app.runs.store.open(path).await?;
        reply::download(file.ok_or_else(|| Refusal::not_found("That file has expired."))?, name, content_type)
    }
}

pub async fn status(import: Import, _: NoParameters) -> Response {
    import.status()
}

pub async fn error_file(import: Import, _: NoParameters) -> Result<Response, Refusal> {
    let RunState { tracking_id, file_name, has_error_file, .. } = &import.state;
    if !has_error_file {
        return Err(Refusal::not_found("There is no error file: no row failed, or the import has not ended."));
    }
    // A flow would decode a text type as UTF-8, which the file need not be.
    let path = paths::error_file(*tracking_id, file_name);
    import.download(&path, &error_file_name(file_name), "application/octet-stream").await
}

#[derive(Deserialize)]
pub struct SplitPath {
    number: usize,
}

pub async fn split_file(
    import: Import,
    path: Result<Path<SplitPath>, PathRejection>,
    _: NoParameters,
) -> Result<Response, Refusal> {
    let (number, count) = (path?.number, import.state.job.import.splits);
    if !(1..=count).contains(&number) {
        return Err(Refusal::not_found(format!("The import has {count} split files, numbered from 1.")));
    }
    let path = paths::split(import.state.tracking_id, number);
    import.download(&path, &format!("split-{number}.json"), "application/json").await
}

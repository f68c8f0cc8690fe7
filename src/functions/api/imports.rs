//! `POST /api/imports`

use std::sync::Arc;

use axum::Extension;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::Response;

use super::links::Links;
use super::parameters::Takes;
use super::results::Import;
use super::templates::TemplateName;
use super::upload;
use crate::functions::App;
use crate::functions::reply::Refusal;
use crate::jobs::{Kind, Submission};
use crate::settings::Tuning;

const NAMES: &[&str] = &["template", "fileName", "trackingId", "blob", "full", "dryRun", "limit"];

fn missing(name: &str) -> Refusal {
    Refusal::bad_request(format!("{name} is missing. Call /api/imports?template=NAME&fileName=NAME."))
}

pub async fn submit(
    Extension(app): Extension<Arc<App>>,
    headers: HeaderMap,
    request: Request,
) -> Result<Response, Refusal> {
    let (given, mut files) = Takes { query: NAMES, body: NAMES, files: 1 }.read(request).await?;
    let name = TemplateName::new(&given.text("template")?.ok_or_else(|| missing("template"))?)?;
    let tracking_id = given.parsed("trackingId", "a GUID. In a flow, guid() makes one", |id| id.parse().ok())?;
    let blob = given.text("blob")?;
    let file_name = given.text("fileName")?.or_else(|| blob.clone());
    given.refuse_blank("dryRun")?;
    given.refuse_blank("limit")?;
    let submission = Submission {
        kind: if given.flag("dryRun")? { Kind::DryRun } else { Kind::Import },
        row_limit: given.parsed("limit", "a whole number of rows, such as 10", |rows| rows.parse().ok())?,
        full: given.flag("full")?,
        template: name.load(&app).await?,
        file_name: file_name.ok_or_else(|| missing("fileName"))?,
        file: upload::choose(&app, files.pop(), blob.as_deref()).await?,
        tracking_id,
        tuning: Tuning::default(),
    };
    let state = app.runs.submit(app.runs.prepare(submission).await?.named(name.as_str())).await?;
    // Also for a replay, since the first call may have failed just here.
    if state.holder.is_nil() {
        app.wake(&state).await?;
    }
    let links = Links::new(&app, &state, &headers, None).await?;
    Ok(Import { app, state, links }.accepted())
}

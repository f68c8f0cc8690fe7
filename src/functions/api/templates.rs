//! `/api/templates/{name}`

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::parameters::{NoParameters, Parameters, Takes};
use crate::app::system_random;
use crate::functions::App;
use crate::functions::reply::{self, Refusal};
use crate::jobs::TargetRequest;
use crate::model::{Fault, Limits};
use crate::schedule::Scheduled;
use crate::store::{Condition, StoreError};
use crate::template::Template;

const FOLDER: &str = "templates";
const LONGEST_NAME: usize = 100;
const MOST_BYTES: u64 = 1 << 20;
const METADATA_LIMIT: Duration = Duration::from_secs(20);

/// The name in the URL. It alone says which imports apply in order, whatever the template calls itself.
pub struct TemplateName(String);

impl TemplateName {
    pub fn new(text: &str) -> Result<Self, Refusal> {
        let name = text.trim();
        let is_barred = |letter: char| letter.is_control() || matches!(letter, '/' | '\\');
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) || name.contains(is_barred) {
            return Err(Refusal::bad_request(format!(
                "A template's name must be one line of 1 to {LONGEST_NAME} characters, without slashes."
            )));
        }
        Ok(Self(name.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Letter case counts here no more than it does for the order of imports.
    fn path(&self) -> String {
        format!("{FOLDER}/{}.toml", self.0.to_lowercase())
    }

    pub async fn read(&self, app: &App) -> Result<Option<String>, StoreError> {
        Ok(app.runs.store.get(&self.path()).await?.map(|blob| String::from_utf8_lossy(&blob.bytes).into()))
    }

    pub async fn load(&self, app: &App) -> Result<String, Refusal> {
        self.read(app).await?.ok_or_else(|| {
            Refusal::not_found(format!(
                "There is no template named \"{}\". Store it with `reach-import template push`.",
                self.0
            ))
        })
    }
}

/// In lower case.
pub async fn stored_names(app: &App) -> Result<Vec<TemplateName>, StoreError> {
    let name = |path: &String| Some(TemplateName(path[FOLDER.len() + 1..].strip_suffix(".toml")?.into()));
    Ok(app.runs.store.list(FOLDER).await?.iter().filter_map(name).collect())
}

type NameInPath = Result<Path<String>, PathRejection>;

pub async fn fetch(
    Extension(app): Extension<Arc<App>>,
    name: NameInPath,
    _: NoParameters,
) -> Result<Response, Refusal> {
    let text = TemplateName::new(&name?)?.load(&app).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], text).into_response())
}

pub async fn store(
    Extension(app): Extension<Arc<App>>,
    name: NameInPath,
    request: Request,
) -> Result<Response, Refusal> {
    let (_, text) = receive(&[], request).await?;
    let text = text.ok_or_else(|| Refusal::bad_request("The body must be the template's TOML."))?;
    let (name, template) = (TemplateName::new(&name?)?, Template::parse(&text)?);
    let (is_checked, mut warnings) = match check_against_target(&app, &template).await? {
        Ok(warnings) => (true, warnings),
        Err(fault) => {
            let cause = fault.to_string();
            let cause = cause.trim_end_matches('.');
            (false, vec![format!("Tables and columns were not checked now; each import checks them. Cause: {cause}.")])
        }
    };
    if name.0.to_lowercase() != template.name.to_lowercase() {
        warnings.push(format!(
            "The template calls itself \"{}\". Imports name it, and take their order, as \"{}\".",
            template.name, name.0
        ));
    }
    app.pickups().claim(&Scheduled::parse(Some(&name.0), text.clone())?).await?;
    app.runs.store.put(&name.path(), text.into(), Condition::Always).await?;
    Ok(reply::json(StatusCode::OK, json!({"name": name.0, "checkedAgainstTarget": is_checked, "warnings": warnings})))
}

/// The parameters of the query, and the template that the body holds, if any.
pub async fn receive(
    query: &'static [&'static str],
    request: Request,
) -> Result<(Parameters, Option<String>), Refusal> {
    let (given, mut files) = Takes { query, body: &[], files: 1 }.read(request).await?;
    let Some(mut file) = files.pop() else { return Ok((given, None)) };
    if file.metadata()?.len() > MOST_BYTES {
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "A template may be 1 MiB at most."));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    String::from_utf8(bytes)
        .map(|text| (given, Some(text)))
        .map_err(|_| Refusal::bad_request("The template is not UTF-8. Save it in that encoding."))
}

/// The warnings, or why the target's metadata could not be had.
async fn check_against_target(app: &App, template: &Template) -> Result<Result<Vec<String>, Fault>, Refusal> {
    let request = TargetRequest { options: &template.target, ceiling: 1, dry_run: None, random: system_random() };
    let target = app.runs.connector.target(request)?;
    Ok(match target.schema(&template.needs(), Limits::until(app.runs.clock.now() + METADATA_LIMIT)).await {
        Ok(schema) => Ok(template.bind(&schema)?.warnings.iter().map(ToString::to_string).collect()),
        Err(fault) => Err(fault),
    })
}

//! `/api/delta`: compares two files while the caller waits, and keeps the result to be fetched.

use std::fs::File;
use std::sync::Arc;

use axum::Extension;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::parameters::{NoParameters, Parameters, Takes};
use super::templates::TemplateName;
use super::upload;
use crate::delta::files::{self, Input, Options};
use crate::functions::App;
use crate::functions::reply::{self, Refusal};
use crate::jobs::paths;
use crate::source::{SourceError, is_workbook};
use crate::template::Template;

/// A comparison's memory follows its files, and imports share the instance.
static ONE_AT_A_TIME: Semaphore = Semaphore::const_new(1);

const TAKES: Takes = Takes { query: &[], body: &["keys", "old", "new", "template", "sheet"], files: 2 };

struct Source {
    /// Its place among the body's files.
    content: Option<String>,
    blob: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Part {
    Changes,
    Vanished,
}

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Changes => "changes",
            Self::Vanished => "vanished",
        }
    }

    /// Beside the imports, so that it expires as they do.
    fn path(self, id: Uuid) -> String {
        format!("{}/{}", paths::folder(id), self.name())
    }
}

impl Source {
    fn read(given: &Parameters, role: &str) -> Result<Self, Refusal> {
        let given = given.within(role, &["$content", "$content-type", "blob"])?;
        Ok(Self { content: given.text("$content")?, blob: given.text("blob")? })
    }

    async fn open(self, app: &App, contents: &[File], role: &str) -> Result<Input, Refusal> {
        let content = self.content.and_then(|place| contents.get(place.parse::<usize>().ok()?));
        let content = content.filter(|file| file.metadata().is_ok_and(|found| found.len() > 0));
        let blob = self.blob;
        if content.is_none() && blob.is_none() {
            return Err(Refusal::bad_request(format!("{role} must hold a file's \"$content\", or name a \"blob\".")));
        }
        let file = upload::choose(app, content.map(File::try_clone).transpose()?, blob.as_deref()).await?;
        Ok(Input { file, name: blob.unwrap_or_else(|| format!("the {role} file")) })
    }
}

pub async fn compare(Extension(app): Extension<Arc<App>>, request: Request) -> Result<Response, Refusal> {
    let reply_by = app.reply_by();
    let (given, contents) = TAKES.read(request).await?;
    let keys: Vec<String> = given.json("keys", "a list of columns")?.unwrap_or_default();
    let (old, new) = (Source::read(&given, "old")?, Source::read(&given, "new")?);
    if keys.is_empty() {
        return Err(Refusal::bad_request(
            "The body must be JSON with \"keys\", a list of columns, \"old\" and \"new\".",
        ));
    }
    let template = match given.text("template")? {
        Some(name) => Some(Template::parse(&TemplateName::new(&name)?.load(&app).await?)?),
        None => None,
    };
    let options = Options::new(keys, template.as_ref(), given.text("sheet")?);
    let work = async {
        let permit = ONE_AT_A_TIME.acquire().await;
        let (old, new) = (old.open(&app, &contents, "old").await?, new.open(&app, &contents, "new").await?);
        let (changes, vanished) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let compare = move || {
            let _permit = permit;
            files::compare(&old, &new, &options, &changes, Some(&vanished)).map(|report| (report, changes, vanished))
        };
        let (report, changes, vanished) = match tokio::task::spawn_blocking(compare).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(SourceError::Refused(cause))) => return Err(Refusal::bad_request(cause)),
            Ok(Err(SourceError::Io(error))) => return Err(error.into()),
            Err(_) => return Err(Refusal::internal(reply::PANICKED)),
        };
        let (id, mut report) = (Uuid::new_v4(), json!(report));
        app.runs.store.put_file(&Part::Changes.path(id), changes).await?;
        app.runs.store.put_file(&Part::Vanished.path(id), vanished).await?;
        report["deltaId"] = json!(id);
        Ok(reply::json(StatusCode::OK, report))
    };
    let too_slow = "The files could not be compared within the safe window. Set delta = true in the template instead.";
    let outcome = tokio::time::timeout_at(reply_by, work).await;
    outcome.unwrap_or_else(|_| Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, too_slow)))
}

#[derive(Deserialize)]
pub struct PartPath {
    id: Uuid,
    part: Part,
}

pub async fn fetch(
    Extension(app): Extension<Arc<App>>,
    path: Result<Path<PartPath>, PathRejection>,
    _: NoParameters,
) -> Result<Response, Refusal> {
    let Path(PartPath { id, part }) = path?;
    let file = app.runs.store.open(&part.path(id)).await?;
    let file = file.ok_or_else(|| Refusal::not_found(format!("There is no delta {id}, or it has expired.")))?;
    let name = format!("{}.{}", part.name(), if is_workbook(&file)? { "xlsx" } else { "csv" });
    reply::download(file, &name, "application/octet-stream")
}

//! Stores a file and a copy of its template under a tracking id.

use std::fs::File;
use std::io::{self, Read, Seek};

use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::jobs::{Details, ImportDetails, Kind, RunState, Runs, history, paths};
use crate::run::{RunQueue, pipeline};
use crate::settings::{SettingError, Tuning};
use crate::source::limits;
use crate::store::{Condition, StoreError, document};
use crate::template::{Template, TemplateError};

const LONGEST_FILE_NAME: usize = 200;

pub struct Submission {
    pub template: String,
    pub file_name: String,
    pub file: File,
    /// Without one, the same template, name and content return the import that is still unfinished.
    pub tracking_id: Option<Uuid>,
    pub tuning: Tuning,
    pub kind: Kind,
    /// Imports only so many rows from the top.
    pub row_limit: Option<u32>,
    /// With a delta template, skips no row as unchanged.
    pub full: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// A sentence about the file or its name.
    #[error("{0}")]
    File(String),
    #[error("The tracking id {0} already belongs to an import of another file or template.")]
    Conflict(Uuid),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A submission that has been checked, and can be compared with earlier ones.
pub struct Prepared {
    submission: Submission,
    template_name: String,
    destination: String,
    pub fingerprint: String,
    is_scheduled: bool,
}

impl Prepared {
    /// Queues it under the name that its template is stored by, in place of the template's own.
    pub fn named(self, template_name: &str) -> Self {
        Self { template_name: template_name.into(), ..self }
    }

    pub fn scheduled(self) -> Self {
        Self { is_scheduled: true, ..self }
    }

    pub fn pipeline(&self) -> String {
        pipeline(&self.destination, &self.template_name)
    }
}

fn fingerprint(submission: &mut Submission, destination: &str) -> io::Result<String> {
    let Submission { template, file_name, kind, row_limit, full, .. } = &submission;
    let particulars = serde_json::to_vec(&(template, file_name, kind, row_limit, full, destination))?;
    content_digest(&particulars, &mut submission.file)
}

/// Of `prefix` and the whole of `file`, whatever its position.
pub fn content_digest(prefix: &[u8], file: &mut File) -> io::Result<String> {
    let mut hash = Sha256::new_with_prefix(prefix);
    let mut buffer = vec![0; 1 << 18];
    file.rewind()?;
    while let length @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..length]);
    }
    Ok(hex::encode(&hash.finalize()[..16]))
}

impl Runs {
    pub async fn prepare(&self, mut submission: Submission) -> Result<Prepared, SubmitError> {
        let template = Template::parse(&submission.template)?;
        let destination = self.connector.destination(&template.target)?;
        // Flows often pass a whole path.
        let name = submission.file_name.rsplit(['/', '\\']).next().unwrap_or_default().trim().to_owned();
        if name.is_empty() || name.chars().count() > LONGEST_FILE_NAME || name.contains(char::is_control) {
            return Err(SubmitError::File(format!(
                "The file's name must be one line of 1 to {LONGEST_FILE_NAME} characters."
            )));
        }
        submission.file_name = name;
        let unreadable = |error: io::Error| SubmitError::File(format!("The file could not be read: {error}."));
        limits::check_file_size(submission.file.metadata().map_err(unreadable)?.len())
            .map_err(|error| SubmitError::File(error.to_string()))?;
        let prepare = move || {
            let fingerprint = fingerprint(&mut submission, &destination)?;
            Ok(Prepared { submission, template_name: template.name, destination, fingerprint, is_scheduled: false })
        };
        tokio::task::spawn_blocking(prepare).await.map_err(io::Error::from).flatten().map_err(unreadable)
    }

    /// Safe to repeat: a replay returns the import that the first call made.
    pub async fn submit(&self, prepared: Prepared) -> Result<RunState, SubmitError> {
        let (pipeline, store, now) = (prepared.pipeline(), &*self.store, self.clock.now());
        let Prepared { submission, template_name, destination, fingerprint, is_scheduled } = prepared;
        let is_import = submission.kind == Kind::Import;
        let fresh_id = submission.tracking_id.unwrap_or_else(|| self.new_id());
        let same = |state: RunState| {
            if state.fingerprint == fingerprint { Ok(state) } else { Err(SubmitError::Conflict(state.tracking_id)) }
        };
        if let Some(state) = self.state(fresh_id).await? {
            return same(state);
        }
        // The place in the queue is taken first, so that order does not depend on how long an upload takes.
        let join = |queue: &mut RunQueue| {
            // An import of other content since then makes this one new again: it must come out on top.
            let last = queue.0.iter().rfind(|entry| entry.pipeline == pipeline);
            let replayed = last.filter(|entry| submission.tracking_id.is_none() && entry.fingerprint == fingerprint);
            let id = replayed.map_or(fresh_id, |entry| entry.id);
            queue.join(id, &pipeline, &fingerprint, now);
            id
        };
        let id = if is_import { self.update_queue(join).await? } else { fresh_id };
        if let Some(state) = self.state(id).await? {
            return same(state);
        }
        let Submission { kind, tuning, row_limit, full, file_name, .. } = submission;
        let import = ImportDetails { row_limit, full, is_scheduled, ..ImportDetails::default() };
        let state = RunState {
            tracking_id: id,
            template_name,
            destination,
            file_name,
            fingerprint: fingerprint.clone(),
            submitted_at: now,
            job: Details { kind, tuning, import, ..Details::default() },
            ..RunState::default()
        };
        if is_import {
            history::enter(self, &state, 0).await?;
            document::save(store, &paths::last_import(&fingerprint), &id).await?;
        }
        store.put_file(&paths::source(id, &fingerprint), submission.file).await?;
        store.put(&paths::template(id, &fingerprint), submission.template.into(), Condition::Always).await?;
        same(self.start(state).await?)
    }

    /// The last import of this very file and template, whatever was imported since.
    pub async fn last_import_of(&self, prepared: &Prepared) -> Result<Option<RunState>, StoreError> {
        // Building a history also notes the imports that could go on.
        history::open(self, &prepared.destination).await?;
        match document::load_cache(&*self.store, &paths::last_import(&prepared.fingerprint)).await? {
            Some(id) => self.state(id).await,
            None => Ok(None),
        }
    }
}

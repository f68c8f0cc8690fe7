//! What a person, a script or a flow is told about a pickup.

use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use super::names::{self, Filing};
use super::state::{Pickup, Taken};
use super::{Pickups, pickup_path, taken_path};
use crate::jobs::RowCounts;
use crate::run::Status;
use crate::store::{StoreError, document};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PickupReport {
    pub pickup_id: Uuid,
    pub template: String,
    /// `Running` until every file is in `-processed`, and then the worst of theirs.
    pub status: Status,
    pub message: String,
    pub asked_at: Timestamp,
    pub files: Vec<FileReport>,
}

/// Paths are below the root of the folders.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileReport {
    pub file_name: String,
    pub tracking_id: Uuid,
    pub status: Status,
    pub message: String,
    pub rows: RowCounts,
    pub warnings: Vec<String>,
    pub processed_file: Option<String>,
    pub error_file: Option<String>,
    /// Set when the import stopped, or never began.
    pub cause_file: Option<String>,
}

fn count_of_files(count: usize) -> String {
    format!("{count} file{}", if count == 1 { "" } else { "s" })
}

fn verdict(pickup: &Pickup, files: &[FileReport]) -> (Status, String) {
    let count = |statuses: &[Status]| files.iter().filter(|file| statuses.contains(&file.status)).count();
    let (failed, partly) = (count(&[Status::Failed, Status::Canceled]), count(&[Status::PartiallySucceeded]));
    let others = [(partly, "with failed rows"), (failed, "failed")].into_iter().filter(|(count, _)| *count > 0);
    let others: String = others.map(|(count, outcome)| format!(", {count} {outcome}")).collect();
    let picked_up = format!("{} picked up{others}.", count_of_files(files.len()));
    match (failed, partly, files.len(), pickup.unmatched) {
        (1.., ..) => (Status::Failed, picked_up),
        (_, 1.., ..) => (Status::PartiallySucceeded, picked_up),
        (_, _, 1.., _) => (Status::Succeeded, picked_up),
        (.., 0) => (Status::Succeeded, "No file was waiting.".into()),
        (.., others) => {
            (Status::Succeeded, format!("No file was waiting; {} did not match the pattern.", count_of_files(others)))
        }
    }
}

impl Pickups<'_> {
    /// None if there is no such pickup, or it has expired.
    pub async fn report(&self, id: Uuid) -> Result<Option<PickupReport>, StoreError> {
        let stored = async || document::load::<Pickup>(&*self.runs.store, &pickup_path(id)).await;
        let Some((announced, _)) = stored().await? else { return Ok(None) };
        let (mut book, _) = self.book(&announced.template).await?;
        // It leaves the book only once its end is stored.
        let pickup = match book.pickup(id) {
            Some(pickup) => pickup.clone(),
            None => stored().await?.map_or(announced, |(pickup, _)| pickup),
        };
        let mut files = Vec::new();
        for id in &pickup.files {
            if let Some((file, _)) = document::load(&*self.runs.store, &taken_path(*id)).await? {
                files.push(self.report_on(&file, true).await?);
            }
        }
        let (status, message) = match book.open.take_if(|open| open.id == id) {
            None => verdict(&pickup, &files),
            Some(_) => {
                for file in book.moving.iter().filter(|file| !file.is_unsubmitted()) {
                    files.push(self.report_on(file, false).await?);
                }
                let (done, moving, due) = (count_of_files(pickup.files.len()), book.moving.len(), book.due.len());
                let message = format!("{done} done, {moving} being imported, {due} waiting to be whole or for a turn.");
                (Status::Running, message)
            }
        };
        let Pickup { template, asked_at, .. } = pickup;
        Ok(Some(PickupReport { pickup_id: id, template, status, message, asked_at, files }))
    }

    async fn report_on(&self, file: &Taken, is_filed: bool) -> Result<FileReport, StoreError> {
        let state = self.outcome(file).await?;
        let summary = state.summary(String::new);
        let filing = file.filed_as.as_ref().filter(|_| is_filed).map(|name| Filing::new(&file.prefix, name));
        Ok(FileReport {
            file_name: names::shown(&file.name),
            tracking_id: file.id,
            status: summary.status,
            message: summary.message,
            rows: summary.rows,
            warnings: summary.warnings,
            processed_file: filing.as_ref().map(|filing| filing.source.clone()),
            error_file: filing.as_ref().filter(|_| state.has_error_file).map(|filing| filing.failed_rows.clone()),
            cause_file: filing.filter(|_| state.halt().is_some()).map(|filing| filing.cause),
        })
    }
}

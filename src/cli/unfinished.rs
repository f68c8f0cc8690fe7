//! What a command says when it cannot see a run through. It claims only what it knows.

use serde_json::{Value, json};

use super::{Failure, output};
use crate::jobs::{Kind, RunState, Summary};
use crate::run::Status;

/// A run that has begun, as it was last seen. It may have written more than its counts show.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Unfinished(pub Summary);

impl Unfinished {
    /// For a run of this command's own, which stops with it.
    pub fn stopped(state: &RunState, cause: &Failure) -> Self {
        let run = match state.job.kind {
            Kind::Import => "Import",
            Kind::DryRun => "Dry run",
            Kind::Undo => "Undo",
            Kind::UndoPreview => "Preview",
        };
        let outlook = match state.job.kind.writes() {
            true => {
                "It may have written more than it has counted. Once that fault is mended, the same command resumes it"
            }
            false => "Once that fault is mended, give the same command again",
        };
        let cause = cause.to_string();
        let message =
            format!("{run} {} could not go on: {}. {outlook}.", state.tracking_id, cause.trim_end_matches('.'));
        Self(Summary { status: Status::Failed, message, error_file: None, ..state.summary(String::new) })
    }

    /// For a run in a deployed app, which goes on without the command.
    pub fn out_of_sight(last_seen: Summary, cause: &Failure) -> Self {
        let id = last_seen.tracking_id;
        let message =
            format!("{cause} The app may still be at work on {id}. `reach-import status --app URL {id}` asks it.");
        Self(Summary { message, ..last_seen })
    }
}

/// A script that asked for JSON gets JSON, also after a failure. Where no run had begun, it gets `unbegun`'s members.
pub fn print_json(failure: &Failure, mut unbegun: Value) {
    (unbegun["status"], unbegun["message"]) = (json!(Status::Failed), json!(failure.to_string()));
    let summary = failure.downcast_ref().map_or(unbegun, |Unfinished(summary)| json!(summary));
    output::print(&format!("{summary:#}"));
}

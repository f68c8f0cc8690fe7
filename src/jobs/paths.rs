//! Where imports and undos keep what. A stored format.

use sha2::{Digest, Sha256};
use uuid::Uuid;

pub use crate::run::paths::*;
use crate::source::error_file_name;

pub const OWED_LOGS: &str = "index/owed-logs.json";

/// Stands for any text in a name.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// The writes of the last day to a destination.
pub fn quota(destination: &str) -> String {
    format!("index/writes/{}.json", digest(destination))
}

/// What a delta template has imported into a destination. It outlives the runs that made it.
pub fn baselines(pipeline: &str) -> String {
    format!("baselines/{}", digest(pipeline))
}

/// By content, so that two submissions that race for one tracking id cannot mix their files.
pub fn source(id: Uuid, fingerprint: &str) -> String {
    format!("runs/{id}/source-{fingerprint}")
}

pub fn template(id: Uuid, fingerprint: &str) -> String {
    format!("runs/{id}/template-{fingerprint}.toml")
}

pub fn schema(id: Uuid) -> String {
    format!("runs/{id}/schema.json")
}

pub fn partial_schema(id: Uuid) -> String {
    format!("runs/{id}/schema-so-far.json")
}

pub fn contents(id: Uuid) -> String {
    format!("runs/{id}/contents.json")
}

/// Split files are numbered from 1.
pub fn split(id: Uuid, number: usize) -> String {
    format!("runs/{id}/splits/{number:06}.json")
}

pub fn delta(id: Uuid) -> String {
    format!("runs/{id}/delta")
}

pub fn correction(id: Uuid, digest: &str) -> String {
    format!("runs/{id}/correction-{digest}.json")
}

pub fn plan(id: Uuid) -> String {
    format!("runs/{id}/plan.json")
}

pub fn plan_part(id: Uuid, number: usize) -> String {
    format!("runs/{id}/plan/{number:06}.json")
}

pub fn relations(id: Uuid) -> String {
    format!("runs/{id}/relations.json")
}

/// A file's name without its extension.
pub fn stem(name: &str) -> &str {
    name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name)
}

pub fn error_file(id: Uuid, source_name: &str) -> String {
    format!("runs/{id}/{}", error_file_name(source_name))
}

pub fn history(destination: &str) -> String {
    format!("history/{}", digest(destination))
}

/// Names the last import of one file with one template.
pub fn last_import(fingerprint: &str) -> String {
    format!("index/files/{fingerprint}.json")
}

/// The lease of the command that is at work in a pipeline.
pub fn command_lease(pipeline: &str) -> String {
    format!("commands/index/latest/{}.json", digest(pipeline))
}

/// Work that outlasts an invocation. It can always be done again.
pub fn draft(id: Uuid, name: &str) -> String {
    format!("runs/{id}/drafts/{name}")
}

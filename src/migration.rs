//! Opens what earlier releases stored. No other code knows an earlier format.
//!
//! A blob is converted as it is read, and keeps its version. It reaches the store in today's format only when its owner
//! next writes it, so a crash or a second instance finds nothing half converted.

use std::fs::File;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::{Map, Value, json};

use crate::store::{Blob, Condition, Lease, Store, StoreError, Version};

const FORMAT_1: &[u8] = br#"{"format":1,"#;
const FORMAT_2: &[u8] = br#"{"format":2,"#;

pub struct Migrating(pub Arc<dyn Store>);

#[async_trait]
impl Store for Migrating {
    async fn get(&self, path: &str) -> Result<Option<Blob>, StoreError> {
        Ok(self.0.get(path).await?.map(|blob| Blob { bytes: from_format_1(path, blob.bytes), ..blob }))
    }

    async fn put(&self, path: &str, bytes: Bytes, condition: Condition) -> Result<Version, StoreError> {
        self.0.put(path, bytes, condition).await
    }

    async fn open(&self, path: &str) -> Result<Option<File>, StoreError> {
        self.0.open(path).await
    }

    async fn put_file(&self, path: &str, file: File) -> Result<(), StoreError> {
        self.0.put_file(path, file).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        self.0.list(folder).await
    }

    async fn delete(&self, path: &str) -> Result<(), StoreError> {
        self.0.delete(path).await
    }

    async fn lease(&self, name: &str) -> Result<Option<Box<dyn Lease>>, StoreError> {
        self.0.lease(name).await
    }
}

fn from_format_1(path: &str, bytes: Bytes) -> Bytes {
    let Some(rest) = bytes.strip_prefix(FORMAT_1) else { return bytes };
    let converted = match path.split('/').collect::<Vec<_>>()[..] {
        // Flows read split files, so their format is public and has its own number.
        ["runs", _, "splits", _] => return bytes,
        ["runs", _, "state.json"] => document(&bytes, state),
        ["runs", _, "plan.json"] => document(&bytes, undo_plan),
        ["runs", _, "contents.json"] => document(&bytes, contents),
        ["runs", _, "ledger", "checkpoint.json"] => document(&bytes, checkpoint),
        ["runs", _, "ledger", _] => segment(&bytes),
        ["index", "unfinished.json"] => document(&bytes, queue),
        _ => Some([FORMAT_2, rest].concat()),
    };
    // What cannot be converted must read as damaged.
    converted.unwrap_or_default().into()
}

fn document(bytes: &[u8], convert: fn(&mut Value) -> Option<()>) -> Option<Vec<u8>> {
    let mut content = serde_json::from_slice::<Value>(bytes).ok()?.get_mut("content")?.take();
    convert(&mut content)?;
    serde_json::to_vec(&json!({"format": 2, "content": content})).ok()
}

/// The members that `defaults` names, moved out of `old` where it has them.
fn moved(old: &mut Map<String, Value>, mut defaults: Value) -> Value {
    for (name, value) in defaults.as_object_mut().into_iter().flatten() {
        *value = old.remove(name).unwrap_or(value.take());
    }
    defaults
}

fn state(state: &mut Value) -> Option<()> {
    let old = state.as_object_mut()?;
    let ending = moved(old, json!({"halt": null, "endedAt": null}));
    old["phase"] = match old.get("phase")?.as_str()? {
        "parsing" => json!("preparing"),
        "importing" => json!("working"),
        "finishing" => json!({"finishing": ending["halt"]}),
        _ => json!({"ended": {"halt": ending["halt"], "at": ending["endedAt"]}}),
    };
    let mut job = moved(
        old,
        json!({"kind": "import", "undoes": null, "tuning": {}, "reachTuning": null, "hasStartedLog": false}),
    );
    job["import"] = moved(
        old,
        json!({
            "rowLimit": null, "full": false, "isScheduled": false, "correction": null, "batchSize": null, "splits": 0,
            "origins": null, "differences": [], "screenedRows": 0, "passedThreshold": false,
        }),
    );
    let added = moved(old, json!({"leftOutRows": 0, "interruptions": 0, "closingNotes": [], "measurements": {}}));
    old.extend(added.as_object()?.clone());
    old.insert("job".into(), job);
    Some(())
}

fn queue(entries: &mut Value) -> Option<()> {
    for entry in entries.as_array_mut()? {
        let entry = entry.as_object_mut()?;
        for (old, new) in [("line", "pipeline"), ("sole", "lock")] {
            let value = entry.remove(old).unwrap_or_default();
            entry.insert(new.into(), value);
        }
    }
    Some(())
}

fn contents(contents: &mut Value) -> Option<()> {
    contents.as_object_mut()?.extend([("lines".into(), Value::Null), ("originRows".into(), json!([]))]);
    Some(())
}

/// Format 1 kept one mark, from the end of the last attempt.
fn undo_plan(stored: &mut Value) -> Option<()> {
    let plan = stored.get_mut("plan")?.as_object_mut()?;
    let end = json!({"at": "1970-01-01T00:00:00Z", "versions": plan.remove("versions")?});
    plan.insert("periods".into(), json!([{"start": null, "end": end}]));
    Some(())
}

/// Format 1 stored each error as its sentences.
fn cause(message: Value) -> Value {
    json!({"kind": "unclassified", "problem": "{}", "details": [message]})
}

fn checkpoint(progress: &mut Value) -> Option<()> {
    progress.as_object_mut()?.insert("periods".into(), json!([{}]));
    for drafts in progress.get_mut("refusals")?.as_object_mut()?.values_mut() {
        drafts.as_object_mut()?.values_mut().for_each(|error| *error = cause(error.take()));
    }
    Some(())
}

fn segment(bytes: &[u8]) -> Option<Vec<u8>> {
    let (header, old) = bytes.split_at(memchr::memchr(b'\n', bytes)?);
    let mut header = serde_json::from_slice::<Value>(header).ok()?.get_mut("content")?.take();
    if header.get("bytes").is_some_and(|bytes| *bytes != old.len()) {
        return None;
    }
    let mut entries = String::with_capacity(old.len());
    for line in std::str::from_utf8(old).ok()?.lines().skip(1) {
        entries.push('\n');
        if [r#"{"failed""#, r#"{"refused""#, r#"{"versions""#].iter().any(|kind| line.starts_with(kind)) {
            entries += &entry(serde_json::from_str(line).ok()?, header.get("at")?)?.to_string();
        } else {
            entries += line;
        }
    }
    header["bytes"] = entries.len().into();
    Some((json!({"format": 2, "content": header}).to_string() + &entries).into())
}

fn entry(old: Map<String, Value>, saved_at: &Value) -> Option<Value> {
    let (kind, mut fields) = old.into_iter().next()?;
    if kind == "versions" {
        return Some(json!({"ended": {"at": saved_at, "versions": fields}}));
    }
    let cause = cause(fields.as_object_mut()?.remove("error")?);
    match &*kind {
        "failed" => fields["failure"] = json!({"causes": [cause]}),
        _ => fields["cause"] = cause,
    }
    Some(json!({kind: fields}))
}

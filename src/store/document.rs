//! JSON blobs that carry the version of their format.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Condition, Store, StoreError, Version};

/// The format of everything that this version stores.
pub const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

pub fn encode<T: Serialize>(content: &T) -> Bytes {
    serde_json::to_vec(&Versioned { format: FORMAT, content }).expect("stored documents are plain data").into()
}

pub fn decode<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T, StoreError> {
    decode_if_whole(path, bytes)?.ok_or_else(|| damaged(path))
}

/// None if it is damaged. A newer format is an error, because it must never be replaced.
pub fn decode_if_whole<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<Option<T>, StoreError> {
    if let Ok(Versioned { format: FORMAT, content }) = serde_json::from_slice(bytes) {
        return Ok(Some(content));
    }
    match serde_json::from_slice::<Versioned<Option<serde::de::IgnoredAny>>>(bytes) {
        Ok(Versioned { format, .. }) if format != FORMAT => Err(StoreError::Unreadable(format!(
            "{path} is in format {format}, and this version of reach-import reads format {FORMAT}; upgrade it"
        ))),
        _ => Ok(None),
    }
}

/// The parser's own message could quote a cell, so it is left out.
pub fn damaged(path: &str) -> StoreError {
    // A run's files make sense only together.
    let remedy = match path.strip_prefix("runs/").and_then(|rest| rest.split('/').next()) {
        Some(id) => format!("give that import up: delete the folder runs/{id}, and import its file again"),
        None => "delete it".into(),
    };
    StoreError::Unreadable(format!("{path} is missing or damaged; restore it from a backup, or {remedy}"))
}

/// For a document that only saves work, so that a damaged one counts as absent.
pub async fn load_cache<T: DeserializeOwned>(store: &dyn Store, path: &str) -> Result<Option<T>, StoreError> {
    store.get(path).await?.map_or(Ok(None), |blob| decode_if_whole(path, &blob.bytes))
}

pub async fn load<T: DeserializeOwned>(store: &dyn Store, path: &str) -> Result<Option<(T, Version)>, StoreError> {
    let Some(blob) = store.get(path).await? else { return Ok(None) };
    Ok(Some((decode(path, &blob.bytes)?, blob.version)))
}

/// For a document that must be there.
pub async fn require<T: DeserializeOwned>(store: &dyn Store, path: &str) -> Result<T, StoreError> {
    Ok(load(store, path).await?.ok_or_else(|| damaged(path))?.0)
}

/// For a document that no other process changes, or that every process would write alike.
pub async fn save<T: Serialize>(store: &dyn Store, path: &str, content: &T) -> Result<(), StoreError> {
    store.put(path, encode(content), Condition::Always).await.map(drop)
}

/// Changes a document that other processes change too. `change` may run several times.
pub async fn update<T, R>(store: &dyn Store, path: &str, mut change: impl FnMut(&mut T) -> R) -> Result<R, StoreError>
where
    T: Serialize + DeserializeOwned + Default,
{
    loop {
        let (mut content, condition) = match load(store, path).await? {
            Some((content, version)) => (content, Condition::Unchanged(version)),
            None => (T::default(), Condition::Absent),
        };
        let before = encode(&content);
        let result = change(&mut content);
        let after = encode(&content);
        if after == before {
            return Ok(result);
        }
        match store.put(path, after, condition).await {
            Err(StoreError::Conflict(_)) => continue,
            stored => return stored.map(|_| result),
        }
    }
}

/// As [`update`], for a document that can be derived from others. `rebuild` is awaited only if it is damaged.
pub async fn update_or_rebuild<T, R>(
    store: &dyn Store,
    path: &str,
    rebuild: impl Future<Output = Result<T, StoreError>>,
    mut change: impl FnMut(&mut T) -> R,
) -> Result<R, StoreError>
where
    T: Serialize + DeserializeOwned + Default,
{
    match update(store, path, &mut change).await {
        Err(StoreError::Unreadable(_)) => {}
        updated => return updated,
    }
    if let Some(blob) = store.get(path).await?
        && decode_if_whole::<T>(path, &blob.bytes)?.is_none()
    {
        let rebuilt = encode(&rebuild.await?);
        match store.put(path, rebuilt, Condition::Unchanged(blob.version)).await {
            // A conflict means that another process has rebuilt it.
            Ok(_) | Err(StoreError::Conflict(_)) => tracing::warn!(path, "a damaged file was rebuilt"),
            Err(error) => return Err(error),
        }
    }
    update(store, path, change).await
}

//! Many small records of one size in a blob.
//!
//! The blob is a line of JSON with the format, the count and a checksum, and then the records, big-endian.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Condition, Store, StoreError, document};

#[derive(PartialEq, Serialize, Deserialize)]
struct Header {
    records: usize,
    checksum: u64,
}

pub trait Packed: Sized {
    const BYTES: usize;
    fn write(&self, bytes: &mut Vec<u8>);
    fn read(bytes: &[u8]) -> Self;
}

pub fn encode<T: Packed>(records: &[T]) -> Bytes {
    let mut body = Vec::with_capacity(records.len() * T::BYTES);
    records.iter().for_each(|record| record.write(&mut body));
    let header = document::encode(&Header { records: records.len(), checksum: xxh3_64(&body) });
    [&header[..], b"\n", &body].concat().into()
}

/// None if it is damaged.
pub fn decode<T: Packed>(bytes: &[u8]) -> Option<Vec<T>> {
    let (header, body) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
    let found = Header { records: body.len() / T::BYTES, checksum: xxh3_64(body) };
    (document::decode::<Header>("", header).ok()? == found).then(|| body.chunks_exact(T::BYTES).map(T::read).collect())
}

pub async fn save<T: Packed>(store: &dyn Store, path: &str, records: &[T]) -> Result<(), StoreError> {
    store.put(path, encode(records), Condition::Always).await.map(drop)
}

/// None if it is missing or damaged.
pub async fn load<T: Packed>(store: &dyn Store, path: &str) -> Result<Option<Vec<T>>, StoreError> {
    Ok(store.get(path).await?.and_then(|blob| decode(&blob.bytes)))
}

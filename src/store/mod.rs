//! Where imports keep their files and state.

mod azure;
pub mod document;
mod local;
mod memory;
pub mod packed;
mod path;
pub mod private;
mod spill;

use std::fs::File;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;

pub use azure::{AzureQueues, AzureStore, BlobFacts, DropContainer};
pub use local::LocalStore;
pub use memory::MemoryStore;
pub use spill::{Resumable, Spill, temporary_file_failed};

/// Never holds a key, a signature or a blob's content.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// A write's [`Condition`] did not hold, or a lease was lost.
    #[error("another process changed {0}")]
    Conflict(String),
    #[error("storage failed: {0}")]
    Failed(String),
    /// What is stored cannot be used, and trying again will not help.
    #[error("{0}")]
    Unreadable(String),
}

/// Changes whenever a blob's content does. Only equality means anything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(pub String);

#[derive(Clone, Debug)]
pub struct Blob {
    pub bytes: Bytes,
    pub version: Version,
}

#[derive(Clone, Debug)]
pub enum Condition {
    Always,
    Absent,
    Unchanged(Version),
}

/// How often the holder of a [`Lease`] must renew it.
pub const RENEW_LEASE_EVERY: Duration = Duration::from_secs(5);

/// The sole right to something, which lapses soon after its holder dies.
///
/// A holder that stalls can lose it without knowing, so writes still need a [`Condition`].
#[async_trait]
pub trait Lease: Send + Sync {
    /// Fails with [`StoreError::Conflict`] once someone else holds it.
    async fn renew(&self) -> Result<(), StoreError>;
    async fn release(self: Box<Self>);
}

/// Named blobs. A path is `/`-separated, and its segments may hold any text but `.` and `..`.
///
/// A write is atomic, and durable when it returns. A write that fails with
/// [`StoreError::Failed`] may have landed.
#[async_trait]
pub trait Store: Send + Sync {
    async fn get(&self, path: &str) -> Result<Option<Blob>, StoreError>;

    async fn put(&self, path: &str, bytes: Bytes, condition: Condition) -> Result<Version, StoreError>;

    /// A blob of any size as a local file, positioned at its start.
    async fn open(&self, path: &str) -> Result<Option<File>, StoreError>;

    /// Stores the whole of `file`, whatever its size and position, in bounded memory.
    async fn put_file(&self, path: &str, file: File) -> Result<(), StoreError>;

    /// The sorted paths of all blobs below `folder`, which has no trailing slash.
    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError>;

    /// Succeeds also when there is no such blob.
    async fn delete(&self, path: &str) -> Result<(), StoreError>;

    /// `None` while someone else holds it. Lease names are paths, apart from those of blobs.
    async fn lease(&self, name: &str) -> Result<Option<Box<dyn Lease>>, StoreError>;
}

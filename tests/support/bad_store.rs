//! A store that is slow, fails before and after it writes, and hands one lease to two holders.

use std::fs::File;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use reach_import::store::{Blob, Condition, Lease, Store, StoreError, Version};
use tokio::sync::Notify;

/// One process's view of the shared store.
pub struct Unreliable {
    pub inner: Arc<dyn Store>,
    pub random: Mutex<fastrand::Rng>,
    pub failure_rate: f64,
    /// The chance that the process dies just before, or just after, any one call.
    pub crash_rate: f64,
    pub crashed: Arc<Notify>,
}

/// Its holder never learns that another has it too.
struct Doubled;

#[async_trait]
impl Lease for Doubled {
    async fn renew(&self) -> Result<(), StoreError> {
        Ok(())
    }

    async fn release(self: Box<Self>) {}
}

impl Unreliable {
    fn roll(&self) -> f64 {
        self.random.lock().unwrap().f64()
    }

    async fn hazard(&self) -> Result<(), StoreError> {
        tokio::time::sleep(Duration::from_secs_f64(0.01 * self.roll())).await;
        if self.roll() < self.crash_rate {
            self.crashed.notify_one();
            std::future::pending::<()>().await;
        }
        if self.roll() < self.failure_rate { Err(StoreError::Failed("a simulated fault".into())) } else { Ok(()) }
    }

    async fn risk<T>(&self, call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        self.hazard().await?;
        let result = call.await;
        self.hazard().await?;
        result
    }
}

#[async_trait]
impl Store for Unreliable {
    async fn get(&self, path: &str) -> Result<Option<Blob>, StoreError> {
        self.risk(self.inner.get(path)).await
    }

    async fn put(&self, path: &str, bytes: Bytes, condition: Condition) -> Result<Version, StoreError> {
        if self.roll() < self.failure_rate {
            // A client library repeats a write whose reply was lost.
            let _ = self.inner.put(path, bytes.clone(), condition.clone()).await;
        }
        self.risk(self.inner.put(path, bytes, condition)).await
    }

    async fn open(&self, path: &str) -> Result<Option<File>, StoreError> {
        self.risk(self.inner.open(path)).await
    }

    async fn put_file(&self, path: &str, file: File) -> Result<(), StoreError> {
        self.risk(self.inner.put_file(path, file)).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        self.risk(self.inner.list(folder)).await
    }

    async fn delete(&self, path: &str) -> Result<(), StoreError> {
        self.risk(self.inner.delete(path)).await
    }

    async fn lease(&self, name: &str) -> Result<Option<Box<dyn Lease>>, StoreError> {
        let lease = self.risk(self.inner.lease(name)).await?;
        Ok(lease.or_else(|| (self.roll() < 0.3).then(|| Box::new(Doubled) as _)))
    }
}

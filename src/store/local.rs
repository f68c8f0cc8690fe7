//! A store in a folder, which several processes may share.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_128;

use super::path::{check, escape, unescape};
use super::{Blob, Condition, Lease, Store, StoreError, Version};

const DRAFTS: &str = ".drafts";
const LEASES: &str = ".leases";
const WRITE_LOCK: &str = ".write-lock";

/// A draft untouched for this long was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// Each blob is a plain file under its own name, so one blob's path cannot be another's folder.
///
/// Nothing is created before the first write or lease. Only the owner may read what is.
#[derive(Clone, Debug)]
pub struct LocalStore {
    root: PathBuf,
    prepared: Arc<OnceLock<()>>,
}

impl LocalStore {
    pub fn new(root: PathBuf) -> Self {
        Self { root, prepared: Arc::default() }
    }

    /// The file that holds a blob. It is below the root, whatever `path` is.
    pub fn path_of(&self, path: &str) -> PathBuf {
        escape(path).split('/').fold(self.root.clone(), |folder, name| folder.join(name))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Self, &Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (store, file) = (self.clone(), self.path_of(check(path)?));
        let outcome = tokio::task::spawn_blocking(move || work(&store, &file)).await;
        outcome
            .unwrap_or_else(|error| Err(error.into()))
            .map_err(|error| StoreError::Failed(format!("{}: {error}", self.path_of(path).display())))
    }

    fn prepare(&self) -> io::Result<()> {
        if self.prepared.get().is_some() {
            return Ok(());
        }
        create_private_folder(&self.root)?;
        // A folder that already holds other things, such as a home folder, is not ours to close.
        #[cfg(unix)]
        if fs::read_dir(&self.root)?.next().is_none() {
            // A mounted volume may refuse; the folders and files inside are private regardless.
            fs::set_permissions(&self.root, std::os::unix::fs::PermissionsExt::from_mode(0o700)).ok();
        }
        create_private_folder(&self.root.join(LEASES))?;
        create_private_folder(&self.root.join(DRAFTS))?;
        for draft in fs::read_dir(self.root.join(DRAFTS))?.flatten() {
            let age = draft.metadata().and_then(|about| about.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > ABANDONED_AFTER) {
                fs::remove_file(draft.path()).ok();
            }
        }
        self.prepared.get_or_init(|| ());
        Ok(())
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        self.prepare()?;
        NamedTempFile::new_in(self.root.join(DRAFTS))
    }

    /// Makes a check and the change that depends on it one step, for all processes.
    fn lock_writes(&self) -> io::Result<Locked> {
        let file = open_lock_file(&self.root.join(WRITE_LOCK))?;
        file.lock()?;
        Ok(Locked(file))
    }

    /// Renames `draft` to `file`, unless `condition` does not hold.
    fn publish(&self, draft: NamedTempFile, file: &Path, condition: &Condition) -> io::Result<bool> {
        draft.as_file().sync_all()?;
        create_private_folder(folder_of(file))?;
        let lock = self.lock_writes()?;
        let holds = match condition {
            Condition::Always => true,
            Condition::Absent => open_blob(file)?.is_none(),
            Condition::Unchanged(version) => read_blob(file)?.is_some_and(|blob| blob.version == *version),
        };
        if holds {
            draft.persist(file)?;
            drop(lock);
            sync_folder(folder_of(file))?;
        }
        Ok(holds)
    }
}

#[async_trait]
impl Store for LocalStore {
    async fn get(&self, path: &str) -> Result<Option<Blob>, StoreError> {
        self.blocking(path, |_, file| read_blob(file)).await
    }

    async fn put(&self, path: &str, bytes: Bytes, condition: Condition) -> Result<Version, StoreError> {
        let written = self.blocking(path, move |store, file| {
            let mut draft = store.draft()?;
            draft.write_all(&bytes)?;
            // The kernel's own stamp is coarse: two quick writes of the same bytes would share a version.
            draft.as_file().set_modified(SystemTime::now())?;
            let version = version_of(draft.as_file(), &bytes)?;
            Ok(store.publish(draft, file, &condition)?.then_some(version))
        });
        written.await?.ok_or_else(|| StoreError::Conflict(path.into()))
    }

    async fn open(&self, path: &str) -> Result<Option<File>, StoreError> {
        self.blocking(path, |_, file| open_blob(file)).await
    }

    async fn put_file(&self, path: &str, mut source: File) -> Result<(), StoreError> {
        self.blocking(path, move |store, file| {
            let mut draft = store.draft()?;
            source.rewind()?;
            io::copy(&mut source, draft.as_file_mut())?;
            store.publish(draft, file, &Condition::Always).map(drop)
        })
        .await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        let escaped = escape(folder);
        self.blocking(folder, move |_, folder| {
            let mut paths = Vec::new();
            collect_paths(folder, &escaped, &mut paths)?;
            paths.sort();
            Ok(paths)
        })
        .await
    }

    async fn delete(&self, path: &str) -> Result<(), StoreError> {
        self.blocking(path, |store, file| {
            if open_blob(file)?.is_none() {
                return Ok(());
            }
            let lock = store.lock_writes()?;
            unless_missing(fs::remove_file(file))?;
            drop(lock);
            sync_folder(folder_of(file))
        })
        .await
    }

    async fn lease(&self, name: &str) -> Result<Option<Box<dyn Lease>>, StoreError> {
        let lock_name = hex::encode(Sha256::digest(name));
        self.blocking(name, move |store, _| {
            store.prepare()?;
            // Never deleted: a process that had just opened it would lock a file nobody else can see.
            let file = open_lock_file(&store.root.join(LEASES).join(lock_name))?;
            match file.try_lock() {
                Ok(()) => Ok(Some(Box::new(Locked(file)) as _)),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        })
        .await
    }
}

/// A file lock, which the system frees the moment its process dies.
struct Locked(File);

#[async_trait]
impl Lease for Locked {
    async fn renew(&self) -> Result<(), StoreError> {
        Ok(())
    }

    async fn release(self: Box<Self>) {}
}

impl Drop for Locked {
    // Closing is not enough while a child process that is starting shares the handle.
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}

fn open_lock_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

fn open_blob(path: &Path) -> io::Result<Option<File>> {
    if path.is_dir() { Ok(None) } else { unless_missing(File::open(path)) }
}

fn read_blob(path: &Path) -> io::Result<Option<Blob>> {
    let Some(mut file) = open_blob(path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(Some(Blob { version: version_of(&file, &bytes)?, bytes: bytes.into() }))
}

fn version_of(file: &File, bytes: &[u8]) -> io::Result<Version> {
    let written = file.metadata()?.modified()?.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    Ok(Version(format!("{}-{:x}", written.as_nanos(), xxh3_128(bytes))))
}

fn collect_paths(folder: &Path, escaped: &str, paths: &mut Vec<String>) -> io::Result<()> {
    for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        // File browsers leave hidden files behind; no blob's name starts with a dot.
        let Some(name) = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.')) else { continue };
        let escaped = format!("{escaped}/{name}");
        if entry.file_type()?.is_dir() {
            collect_paths(&entry.path(), &escaped, paths)?;
        } else {
            paths.push(unescape(&escaped));
        }
    }
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn create_private_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.is_dir()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    missing.into_iter().try_for_each(|created| sync_folder(folder_of(created)))
}

/// A new or removed name survives a power cut only once its folder is synced, which Windows does not offer.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

//! The `file` route.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use tempfile::TempPath;
use tokio::sync::Mutex;
use tokio::task::block_in_place;

use super::append::{Appendable, append};
use super::target::{FileOutlet, FileTarget};
use crate::disk::{folder_of, sync_folder_of};
use crate::model::Problem;
use crate::profiles::{Call, Failure, Loader, Receipt, Section};

const LOCK_PAUSE: Duration = Duration::from_millis(2);

pub struct FileRoute {
    base: PathBuf,
    target: FileTarget,
    /// Its own jobs queue up here, rather than all try the lock.
    turn: Mutex<()>,
}

/// It is unlocked when it is closed, also by a crash.
struct LockedFile(File, PathBuf);

impl FileRoute {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        Ok(Self { base: loader.path(""), target: FileTarget::parse(section, loader)?, turn: Mutex::default() })
    }

    async fn append(&self, path: PathBuf, call: &Call) -> Result<(), Failure> {
        let (header, _turn) = (self.target.header(&call.scope).map_err(Failure::Final)?, self.turn.lock().await);
        let open = || {
            fs::create_dir_all(folder_of(&path))?;
            Ok((File::options().read(true).append(true).create(true).open(&path)?, fs::canonicalize(&path)?))
        };
        let (file, name) = block_in_place(open).map_err(|error| unwritable(&path, error))?;
        while let Err(refusal) = file.try_lock() {
            match refusal {
                TryLockError::WouldBlock => tokio::time::sleep(LOCK_PAUSE).await,
                TryLockError::Error(error) => return Err(unwritable(&path, error)),
            }
        }
        append(&mut LockedFile(file, path), &name.to_string_lossy(), header, call).await
    }
}

impl LockedFile {
    fn work<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> Result<T, Failure> {
        block_in_place(|| work(&self.0)).map_err(|error| unwritable(&self.1, error))
    }
}

impl Appendable for LockedFile {
    async fn size(&mut self) -> Result<u64, Failure> {
        self.work(|file| Ok(file.metadata()?.len()))
    }

    async fn read_from(&mut self, offset: u64, size: u64) -> Result<Vec<u8>, Failure> {
        let mut tail = Vec::new();
        self.work(|mut file| file.seek(SeekFrom::Start(offset)).and(file.take(size - offset).read_to_end(&mut tail)))?;
        Ok(tail)
    }

    async fn add(&mut self, bytes: Bytes) -> Result<(), Failure> {
        self.work(|mut file| {
            file.write_all(&bytes).and_then(|()| file.sync_all()).and_then(|()| sync_folder_of(&self.1))
        })
    }
}

fn unwritable(path: &Path, error: io::Error) -> Failure {
    Failure::Final(format!("cannot write {}: {error}", path.display()))
}

impl FileOutlet for FileRoute {
    async fn write(&self, name: &str, call: &Call) -> Result<Receipt, Failure> {
        let path = self.base.join(name);
        if self.target.appends {
            return self.append(path, call).await.map(|()| Receipt::default());
        }
        let (name, call, overwrites) = (name.to_owned(), call.clone(), self.target.overwrites);
        let written = tokio::task::spawn_blocking(move || write(&path, &name, &call, overwrites));
        written.await.map_err(|error| Failure::Final(error.to_string()))?
    }

    fn target(&self) -> &FileTarget {
        &self.target
    }

    fn server(&self) -> String {
        "file".into()
    }

    /// Only a store that is away, in which appending is noted, gives a passing failure.
    fn retry_for(&self) -> Duration {
        Duration::from_secs(3600)
    }
}

/// The route is recorded as done next, so the file must be on disk by then.
fn write(path: &Path, name: &str, call: &Call, overwrites: bool) -> Result<Receipt, Failure> {
    let failed = |error| unwritable(path, error);
    let temporary = write_beside(path, call).map_err(failed)?;
    match if overwrites { temporary.persist(path) } else { temporary.persist_noclobber(path) } {
        Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => {
            let may_be_own = fs::metadata(path).is_ok_and(|file| FileTarget::may_be_own(file.len(), call));
            FileTarget::require_own(name, may_be_own.then(|| fs::read(path).ok()).flatten().as_deref(), call)?;
            refused.path.persist(path)
        }
        placed => placed,
    }
    .map_err(|refused| failed(refused.error))?;
    sync_folder_of(path).map(|()| FileTarget::receipt(name, call)).map_err(failed)
}

/// The name is the same for each try, so that a crash leaves nothing behind for good.
fn write_beside(path: &Path, call: &Call) -> io::Result<TempPath> {
    fs::create_dir_all(folder_of(path))?;
    let temporary = TempPath::try_from_path(path.with_file_name(format!(".{}.tmp", call.key)))?;
    let mut file = File::create(&temporary)?;
    file.write_all(&call.payload.bytes).and_then(|()| file.sync_all()).map(|()| temporary)
}

//! A watched folder on this machine.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use bstr::{ByteSlice, ByteVec};
use edsn_schemas::MAX_DOCUMENT_BYTES;
use jiff::Timestamp;

use super::{SAME_FOLDER, writers};
use crate::connectors::inputs::pickup::{Entry, Stamp, Tray};
use crate::disk::{folder_of, sync_folder_of};
use crate::model::FileName;
use crate::profiles::Failure;

#[derive(Clone)]
pub struct Disk {
    folder: PathBuf,
    move_to: Option<PathBuf>,
}

impl Disk {
    pub fn new(folder: &Path, move_to: Option<&Path>) -> Self {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
        Self { folder: absolute(folder), move_to: move_to.map(absolute) }
    }

    pub fn move_to(&self) -> Option<FileName> {
        self.move_to.as_deref().map(name_of)
    }

    pub fn moves_to_itself(&self) -> bool {
        self.move_to.as_ref().is_some_and(|folder| resolved(folder) == resolved(&self.folder))
    }

    fn path(&self, name: &FileName) -> PathBuf {
        self.folder.join(name.0.to_path_lossy())
    }

    fn scan(&self) -> io::Result<Vec<(FileName, Entry)>> {
        fs::create_dir_all(&self.folder)?;
        // A link may have been made since the profile was loaded.
        if self.moves_to_itself() {
            return Err(io::Error::other(format!("move_to is {SAME_FOLDER}")));
        }
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let (name, path) = (name_of(entry.file_name().as_ref()), entry.path());
            let listed = match entry.metadata() {
                _ if name.is_temporary() => continue,
                Ok(metadata) if metadata.is_file() => Ok(stamp(&metadata)),
                Ok(_) if path.is_dir() => continue,
                Ok(_) => Err(format!("{} is a link or a device, which is not taken; put a file there", path.display())),
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => Err(format!("cannot look at {}: {error}", path.display())),
            };
            files.push((name, listed));
        }
        Ok(files)
    }

    async fn on_file<T: Send + 'static>(
        &self,
        action: &str,
        name: &FileName,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let path = self.path(name);
        let done = blocking(move || work(&path)).await;
        done.map_err(|error| Failure::Final(format!("cannot {action} {}: {error}", self.path(name).display())))
    }
}

impl Tray for Disk {
    async fn list(&self) -> Result<Vec<(FileName, Entry)>, Failure> {
        let disk = self.clone();
        let scanned = blocking(move || disk.scan()).await;
        scanned.map_err(|error| Failure::passing(format!("cannot read the folder {}: {error}", self.folder.display())))
    }

    async fn stamp(&self, path: &FileName) -> Result<Option<Stamp>, Failure> {
        let look = |path: &Path| match fs::symlink_metadata(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            found => Ok(Some(stamp(&found?))),
        };
        self.on_file("look at", path, look).await
    }

    /// One byte past the limit is enough to be refused for it.
    async fn read(&self, path: &FileName, _: u64) -> Result<Vec<u8>, Failure> {
        let read = |path: &Path| {
            let mut bytes = Vec::new();
            File::open(path)?.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
        };
        self.on_file("read", path, read).await
    }

    async fn put_away(&self, name: &FileName, place: &FileName, spare: &FileName) -> Result<(), Failure> {
        let (place, spare) = (self.path(place), self.path(spare));
        let put_away = move |path: &Path| match rename(path, &place) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                copy(path, &place)?;
                rename(path, &spare).inspect_err(|_| _ = fs::remove_file(&place))
            }
            moved => moved,
        };
        self.on_file("move", name, put_away).await
    }

    async fn delete(&self, path: &FileName) -> Result<(), Failure> {
        self.on_file("delete", path, |path| fs::remove_file(path)).await
    }

    async fn being_written(&self, mut names: Vec<FileName>) -> HashSet<FileName> {
        if !names.is_empty() {
            let paths: Vec<_> = names.iter().map(|name| self.path(name)).collect();
            let open = blocking(move || Ok(writers::open_for_writing(&paths))).await.unwrap_or_default();
            names.retain(|name| open.contains(&self.path(name)));
        }
        names.into_iter().collect()
    }

    fn key(&self, name: &FileName, identity: &str, _: &str) -> String {
        format!("file {} {identity}", name.exactly())
    }
}

fn name_of(path: &Path) -> FileName {
    FileName(Vec::from_path_lossy(path).into_owned())
}

/// Without links and `..`, also where its end does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut known, part| {
        match part {
            Component::ParentDir => _ = known.pop(),
            part => known.push(part),
        }
        known.canonicalize().unwrap_or(known)
    })
}

/// A copy can keep its date of modification, but not the time at which its inode last changed.
fn stamp(metadata: &Metadata) -> Stamp {
    #[cfg(unix)]
    let placed =
        (std::os::unix::fs::MetadataExt::ctime(metadata), std::os::unix::fs::MetadataExt::ctime_nsec(metadata));
    #[cfg(not(unix))]
    let placed = metadata.created().ok();
    let (size, modified) = (metadata.len(), metadata.modified().ok().and_then(|time| Timestamp::try_from(time).ok()));
    Stamp { size, modified, identity: Some(format!("{size} {modified:?} {placed:?}")) }
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(folder_of(to))?;
    fs::rename(from, to)
}

/// Whoever reads that folder never sees half a file.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let copy = tempfile::NamedTempFile::new_in(folder_of(to))?;
    fs::copy(from, copy.path())?;
    copy.as_file().sync_all()?;
    copy.persist_noclobber(to)?;
    sync_folder_of(to)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

//! The `folder` input.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use edsn_schemas::MAX_DOCUMENT_BYTES;
use futures_util::future::BoxFuture;

use super::Source;
use super::settling::{PATIENCE, is_temporary};
use crate::config::Period;
use crate::digest::digest;
use crate::engine::Offer;
use crate::engine::inputs::Inlet;
use crate::engine::profile::{Loader, Section};
use crate::error::Problem;
use crate::store::Format;

const SCAN_INTERVAL: Duration = Duration::from_millis(200);

pub struct Folder {
    path: PathBuf,
    settle: Duration,
    move_to: Option<PathBuf>,
}

/// A file as it was last seen.
#[derive(Clone)]
struct Sighting {
    path: PathBuf,
    stamp: String,
    unchanged_since: Instant,
    was_unreadable: bool,
    /// The key and digest of its job, while it cannot be put away. Mending its permissions changes its stamp.
    stuck: Option<(String, String)>,
}

impl Folder {
    pub fn parse(section: &mut Section, loader: &Loader) -> Result<Self, Problem> {
        let path = loader.path(section.require::<PathBuf>("path")?.value);
        let move_to = section.take::<PathBuf>("move_to")?;
        if let Some(same) = move_to.as_ref().filter(|folder| loader.path(&folder.value) == path) {
            return Err(same.problem("this is the watched folder itself; choose another, such as a subfolder"));
        }
        let settle = section.get::<Period>("settle")?.map_or(Duration::from_secs(1), Into::into);
        Ok(Self { path, settle, move_to: move_to.map(|folder| loader.path(folder.value)) })
    }

    async fn watch(&self, inlet: &Inlet) -> Result<(), String> {
        let mut seen = Vec::new();
        loop {
            let folder = self.path.clone();
            let scanned = blocking(move || scan(&folder, seen)).await;
            seen = scanned.map_err(|error| format!("cannot read the folder {}: {error}", self.path.display()))?;
            // One at a time, so that the jobs are in the order of the files.
            let mut problem = None;
            for file in &mut seen {
                if file.unchanged_since.elapsed() >= self.settle * if file.was_unreadable { PATIENCE } else { 1 } {
                    // One file that cannot be taken must not keep the others out.
                    problem = problem.or(self.take(inlet, file).await.err());
                }
            }
            inlet.report(problem).await;
            tokio::time::sleep(SCAN_INTERVAL.min(self.settle)).await;
        }
    }

    async fn take(&self, inlet: &Inlet, file: &mut Sighting) -> Result<(), String> {
        let (path, sighting) = (file.path.clone(), file.clone());
        let failed = |action, error| format!("cannot {action} {}: {error}", path.display());
        let read = blocking(move || sighting.if_unchanged(read_start)).await;
        let Some(bytes) = read.map_err(|error| failed("read", error))? else { return Ok(()) };
        let name = path.file_name().unwrap_or_default().display().to_string();
        let move_to =
            if bytes.len() > MAX_DOCUMENT_BYTES { Some(self.path.join("refused")) } else { self.move_to.clone() };
        // The key makes a crash before the file is gone, or a second node, harmless.
        let content = digest(&bytes);
        let stuck = file.stuck.take().filter(|(_, stored)| *stored == content);
        let key = Some(stuck.map_or_else(|| format!("file {name} {}", file.stamp), |(key, _)| key));
        file.stuck = key.clone().map(|key| (key, content));
        let offer =
            Offer { bytes: bytes.into(), format: Format::of_file(&name), source: Some(name), key, ..Offer::default() };
        if !file.was_unreadable && !inlet.can_read(&offer).await? {
            file.was_unreadable = true;
            return Ok(());
        }
        let (job, sighting) = (inlet.store(&offer).await?, file.clone());
        let put_away = move |path: &Path| {
            let Some(folder) = move_to else { return fs::remove_file(path) };
            let name = path.file_name().unwrap_or_default();
            let taken = folder.join(name).exists();
            fs::create_dir_all(&folder)?;
            let target = if taken { folder.join(format!("{job}-{}", name.display())) } else { folder.join(name) };
            match fs::rename(path, &target) {
                Err(error) if error.kind() == ErrorKind::CrossesDevices => fs::copy(path, &target)
                    .and_then(|_| fs::remove_file(path))
                    .inspect_err(|_| _ = fs::remove_file(&target)),
                moved => moved,
            }
        };
        let gone = blocking(move || sighting.if_unchanged(put_away)).await;
        if gone.map_err(|error| failed("move or delete", error))?.is_some() {
            file.stuck = None;
        }
        Ok(())
    }
}

impl Source for Folder {
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(self.watch(inlet))
    }

    fn takes_while_suspended(&self) -> bool {
        true
    }
}

impl Sighting {
    /// `None` when the file has changed, or another node has taken it.
    fn if_unchanged<T>(&self, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<Option<T>> {
        let acted =
            fs::metadata(&self.path).and_then(|now| (stamp(&now) == self.stamp).then(|| act(&self.path)).transpose());
        acted.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
    }
}

/// Oldest first.
fn scan(folder: &Path, earlier: Vec<Sighting>) -> io::Result<Vec<Sighting>> {
    fs::create_dir_all(folder)?;
    let mut earlier: HashMap<_, _> = earlier.into_iter().map(|file| (file.path.clone(), file)).collect();
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let Some(metadata) = entry.metadata().ok().filter(Metadata::is_file) else { continue };
        if !is_temporary(&entry.file_name().to_string_lossy()) {
            let (path, stamp) = (entry.path(), stamp(&metadata));
            let known = earlier.remove(&path);
            let stuck = known.as_ref().and_then(|known| known.stuck.clone());
            let known = known.filter(|known| known.stamp == stamp);
            let new = || Sighting { path, stamp, unchanged_since: Instant::now(), was_unreadable: false, stuck };
            files.push((metadata.modified().ok(), known.unwrap_or_else(new)));
        }
    }
    files.sort_by(|(time, file), (other_time, other)| (time, &file.path).cmp(&(other_time, &other.path)));
    Ok(files.into_iter().map(|(_, file)| file).collect())
}

/// A copy can keep its date of modification, but not the time at which its inode last changed.
fn stamp(metadata: &Metadata) -> String {
    #[cfg(unix)]
    let placed =
        (std::os::unix::fs::MetadataExt::ctime(metadata), std::os::unix::fs::MetadataExt::ctime_nsec(metadata));
    #[cfg(not(unix))]
    let placed = metadata.created().ok();
    format!(
        "{} {:?} {placed:?}",
        metadata.len(),
        metadata.modified().ok().and_then(|time| jiff::Timestamp::try_from(time).ok())
    )
}

/// One byte past the limit is enough to be refused for it.
fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

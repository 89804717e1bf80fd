//! The `file` route.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use futures_util::future::BoxFuture;
use tempfile::TempPath;

use super::target::FileTarget;
use crate::disk::{folder_of, sync_folder_of};
use crate::model::Problem;
use crate::profiles::{Call, Failure, Loader, Outlet, Receipt, Section};

pub struct FileRoute {
    base: PathBuf,
    target: FileTarget,
}

impl FileRoute {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        Ok(Self { base: loader.path(""), target: FileTarget::parse(section, loader)? })
    }
}

impl Outlet for FileRoute {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Receipt> {
        let written = async {
            let (name, call, overwrites) = (self.target.path(call)?, call.clone(), self.target.overwrites);
            let path = self.base.join(&name);
            let written = tokio::task::spawn_blocking(move || write(&path, &name, &call, overwrites));
            written.await.map_err(|error| Failure::Final(error.to_string()))?
        };
        Box::pin(async { written.await.unwrap_or_else(Receipt::from) })
    }

    fn server(&self) -> String {
        "file".into()
    }
}

/// The route is recorded as done next, so the file must be on disk by then.
fn write(path: &Path, name: &str, call: &Call, overwrites: bool) -> Result<Receipt, Failure> {
    let failed = |error: io::Error| Failure::Final(format!("cannot write {}: {error}", path.display()));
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

//! The `file` route.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use futures_util::future::BoxFuture;
use minijinja::Value;

use super::{Failure, Outlet, Payload, Receipt};
use crate::disk::{folder_of, sync_folder_of};
use crate::engine::expression::{Escape, Template};
use crate::engine::profile::{Loader, Section};
use crate::error::Problem;

pub struct FileRoute {
    base: PathBuf,
    path: Template,
}

impl FileRoute {
    pub fn parse(section: &mut Section, loader: &Loader) -> Result<Self, Problem> {
        Ok(Self { base: loader.path(""), path: loader.inline(&section.require("path")?, Escape::Path)? })
    }
}

impl Outlet for FileRoute {
    fn send<'a>(&'a self, payload: Payload, scope: &'a Value, key: &'a str) -> BoxFuture<'a, Receipt> {
        let written = async move {
            let path = self.base.join(self.path.render(scope)?);
            let temporary = path.with_file_name(format!(".{key}.tmp"));
            let write = move || {
                replace(&path, &temporary, &payload.bytes).map_err(|error| {
                    _ = fs::remove_file(&temporary);
                    format!("cannot write {}: {error}", path.display())
                })
            };
            tokio::task::spawn_blocking(write).await.map_err(|error| error.to_string())?
        };
        Box::pin(async { written.await.map_err(Failure::Final).into() })
    }
}

/// The route is recorded as done next, so the file must be on disk by then.
fn replace(path: &Path, temporary: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder_of(path))?;
    let mut file = File::create(temporary)?;
    file.write_all(bytes).and_then(|()| file.sync_all())?;
    drop(file);
    fs::rename(temporary, path)?;
    sync_folder_of(path)
}

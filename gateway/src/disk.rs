//! Makes a new file's name as durable as its content.

use std::fs::File;
use std::path::Path;

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Only Unix can open a folder to sync it.
pub fn sync_folder_of(file: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(folder_of(file))?.sync_all() } else { Ok(()) }
}

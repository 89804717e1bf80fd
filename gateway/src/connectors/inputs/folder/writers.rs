//! Finds out which files are open for writing. Linux shows that for the processes that we may inspect.

use std::collections::HashSet;
use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub fn open_for_writing(paths: &[PathBuf]) -> HashSet<PathBuf> {
    use std::collections::HashMap;
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    let by_name: HashMap<_, _> = paths.iter().filter_map(|path| Some((path.file_name()?, path))).collect();
    let identity = |path: &PathBuf| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let written = |descriptor: PathBuf| {
        // By name first, because looking at a file on a dead network share would hang.
        let path = *by_name.get(fs::read_link(&descriptor).ok()?.file_name()?)?;
        let may_write = fs::symlink_metadata(&descriptor).ok()?.mode() & 0o200 != 0;
        (may_write && identity(&descriptor)? == identity(path)?).then(|| path.clone())
    };
    entries("/proc".into()).flat_map(|process| entries(process.join("fd"))).filter_map(written).collect()
}

#[cfg(not(target_os = "linux"))]
pub fn open_for_writing(_: &[PathBuf]) -> HashSet<PathBuf> {
    HashSet::new()
}

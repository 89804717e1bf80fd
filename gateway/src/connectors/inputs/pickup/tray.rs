//! What a folder, on a disk or on a server, must offer to have its files picked up.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::model::{FileName, JobId};
use crate::profiles::Failure;

/// Where taken files wait, in case they are still growing.
pub const SET_ASIDE: &str = ".taken";
const MAX_NAME_BYTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    pub modified: Option<Timestamp>,
    /// Tells this file from an earlier one with its name, where the tray can.
    pub identity: Option<String>,
}

/// A file's stamp, or why it has none.
pub type Entry = Result<Stamp, String>;

/// A `Final` failure is about one file, and a `Passing` one about all.
pub trait Tray: Sync {
    /// Without folders, and without what `is_temporary`.
    fn list(&self) -> impl Future<Output = Result<Vec<(FileName, Entry)>, Failure>> + Send;

    /// `None` when there is no such file.
    fn stamp(&self, path: &FileName) -> impl Future<Output = Result<Option<Stamp>, Failure>> + Send;

    /// Of a file over the limit, only a part or nothing.
    fn read(&self, path: &FileName, size: u64) -> impl Future<Output = Result<Vec<u8>, Failure>> + Send;

    /// Renames a file, making folders. If `place` is out of a renaming's reach it gets a copy, and `spare` the file.
    fn put_away(
        &self,
        name: &FileName,
        place: &FileName,
        spare: &FileName,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    fn delete(&self, path: &FileName) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Those that are open for writing, as far as the system tells.
    fn being_written(&self, _paths: Vec<FileName>) -> impl Future<Output = HashSet<FileName>> + Send {
        async { HashSet::new() }
    }

    /// The key of its job.
    fn key(&self, name: &FileName, identity: &str, digest: &str) -> String;
}

impl FileName {
    /// Names under which writers keep a file until it is whole, and those that file managers leave behind.
    pub fn is_temporary(&self) -> bool {
        const ENDINGS: [&str; 12] = [
            ".tmp",
            ".temp",
            ".part",
            ".partial",
            ".filepart",
            ".crdownload",
            ".download",
            ".upload",
            ".uploading",
            ".swp",
            ".lock",
            "~",
        ];
        let name = self.to_string().to_lowercase();
        name.starts_with(['.', '~'])
            || ENDINGS.iter().any(|ending| name.ends_with(ending))
            || ["thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"].contains(&name.as_str())
    }

    /// As text that no other name has.
    pub fn exactly(&self) -> String {
        String::from_utf8(self.0.clone()).unwrap_or_else(|_| self.0.escape_ascii().to_string())
    }

    pub(super) fn inside(&self, folder: &FileName) -> Self {
        Self([&folder.0[..], b"/", &self.0].concat())
    }

    /// A name that no other file has. A long one loses its start, since file systems have a limit.
    pub(super) fn of_job(&self, job: JobId) -> Self {
        let excess = self.0.len().saturating_sub(MAX_NAME_BYTES);
        let is_inside_character = |byte: &&u8| excess > 0 && (0x80..0xc0).contains(*byte);
        let end = self.0[excess..].iter().skip_while(is_inside_character).copied();
        Self(format!("{job}-").bytes().chain(end).collect())
    }

    pub(super) fn set_aside(&self, job: JobId) -> Self {
        self.of_job(job).inside(&SET_ASIDE.into())
    }

    pub(super) fn is_set_aside(&self) -> bool {
        self.0.strip_prefix(SET_ASIDE.as_bytes()).is_some_and(|rest| rest.starts_with(b"/job"))
    }
}

impl From<&str> for FileName {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

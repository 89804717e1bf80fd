//! Remembers why the store could not be written, until it takes a message again.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::{Backend, Store, StoreError};

/// A gateway that is failing keeps trying, and renews its note each time.
const NOTE_STANDS_FOR: Duration = Duration::from_secs(5);

impl Store {
    /// Fails when the store cannot be read, or this process cannot write it.
    pub async fn check_health(&self) -> Result<(), StoreError> {
        self.living_nodes().await?;
        self.failure().map_or(Ok(()), Err)
    }

    pub fn failure(&self) -> Option<StoreError> {
        self.failure.lock().clone()
    }

    /// This process's, or that of another on the same file, which may have a quota or limit of its own.
    pub fn failure_of_any(&self) -> Option<String> {
        self.failure().map(|failure| failure.to_string()).or_else(|| {
            let note = self.note()?;
            let age = fs::metadata(&note).ok()?.modified().ok()?.elapsed().unwrap_or_default();
            let text = fs::read_to_string(note).ok().filter(|_| age < NOTE_STANDS_FOR)?;
            Some(if text.is_empty() { "its disk is full; free some space".into() } else { text })
        })
    }

    pub(super) fn set_failure(&self, failure: Option<StoreError>) {
        let earlier = std::mem::replace(&mut *self.failure.lock(), failure.clone());
        match (failure, earlier) {
            (Some(failure), _) => _ = self.note().map(|note| fs::write(note, failure.to_string())),
            (None, Some(_)) => _ = self.note().map(fs::remove_file),
            (None, None) => {}
        }
    }

    fn note(&self) -> Option<PathBuf> {
        let Backend::Sqlite(sqlite) = &*self.backend else { return None };
        let mut name = sqlite.path.clone().into_os_string();
        name.push("-failure");
        Some(name.into())
    }
}

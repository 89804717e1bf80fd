//! Folds the log into the file beside the writer, so that the writer's own checkpoints find little to do.

use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::thread::Scope;

use super::open;

/// A larger checkpoint holds up the writer's sync for longer; a smaller one copies the same pages more often.
const PAGES_PER_CHECKPOINT: usize = 1000;
/// However few its writes, a group changes a page of most indexes.
const PAGES_PER_GROUP: usize = 30;

pub(super) struct Checkpoints {
    wanted: SyncSender<()>,
    pages: usize,
}

impl Checkpoints {
    pub(super) fn start<'scope>(scope: &'scope Scope<'scope, '_>, path: PathBuf) -> Self {
        let (wanted, requests) = mpsc::sync_channel(1);
        scope.spawn(move || {
            let mut connection = None;
            for () in requests {
                // A failure here also fails the writer, which reports it.
                connection = connection.or_else(|| open::connect(&path).ok());
                let checkpoint = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_checkpoint(PASSIVE)";
                connection.iter().for_each(|connection| _ = connection.execute_batch(checkpoint));
            }
        });
        Self { wanted, pages: 0 }
    }

    /// Counts a group, at about a page for each write.
    pub(super) fn count(&mut self, writes: usize) {
        self.pages += PAGES_PER_GROUP + writes;
        if self.pages >= PAGES_PER_CHECKPOINT {
            self.pages = 0;
            _ = self.wanted.try_send(());
        }
    }
}

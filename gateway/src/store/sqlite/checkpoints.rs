//! Folds the log into the file beside the writer, so that the writer's own checkpoints find little to do.

use std::path::PathBuf;
use std::sync::mpsc;
use std::sync::mpsc::SyncSender;
use std::thread::JoinHandle;

use super::open;

/// A larger checkpoint holds up the writer's sync for longer; a smaller one copies the same pages more often.
const PAGES_PER_CHECKPOINT: usize = 1000;
/// However few its writes, a group changes a page of most indexes.
const PAGES_PER_GROUP: usize = 30;

pub(super) struct Checkpoints {
    running: Option<(SyncSender<()>, JoinHandle<()>)>,
    pages: usize,
}

impl Checkpoints {
    pub(super) fn start(path: PathBuf) -> Self {
        let (wanted, requests) = mpsc::sync_channel(1);
        let thread = std::thread::spawn(move || {
            let mut connection = None;
            for () in requests {
                // A failure here also fails the writer, which reports it.
                connection = connection.or_else(|| open::connect(&path).ok());
                let checkpoint = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_checkpoint(PASSIVE)";
                connection.iter().for_each(|connection| _ = connection.execute_batch(checkpoint));
            }
        });
        Self { running: Some((wanted, thread)), pages: 0 }
    }

    /// Counts a group, at about a page for each write.
    pub(super) fn count(&mut self, writes: usize) {
        self.pages += PAGES_PER_GROUP + writes / 2;
        if self.pages >= PAGES_PER_CHECKPOINT {
            self.pages = 0;
            self.running.iter().for_each(|(wanted, _)| _ = wanted.try_send(()));
        }
    }
}

/// The connection that closes last folds the log into the file, so none may outlive the writer.
impl Drop for Checkpoints {
    fn drop(&mut self) {
        if let Some((wanted, thread)) = self.running.take() {
            drop(wanted);
            _ = thread.join();
        }
    }
}

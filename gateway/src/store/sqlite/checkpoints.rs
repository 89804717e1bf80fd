//! Folds the log into the file beside the writer, so that the writer's own checkpoints find little to do.

use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::thread::Scope;

use super::open;

const WRITES_PER_CHECKPOINT: usize = 1000;

pub(super) struct Checkpoints {
    wanted: SyncSender<()>,
    writes: usize,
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
        Self { wanted, writes: 0 }
    }

    pub(super) fn count(&mut self, writes: usize) {
        self.writes += writes;
        if self.writes >= WRITES_PER_CHECKPOINT {
            self.writes = 0;
            _ = self.wanted.try_send(());
        }
    }
}

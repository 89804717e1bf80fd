//! Folds the log into the file beside the writer, so that the writer's own checkpoints find little to do.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::sync::mpsc::SyncSender;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::open;

/// A larger checkpoint holds up the writer's sync for longer; a smaller one copies the same pages more often.
const PAGES_PER_CHECKPOINT: usize = 1000;
/// However few its writes, a group changes a page of most indexes.
const PAGES_PER_GROUP: usize = 30;

/// While reads overlap without a gap, the log never starts over by itself. It then holds up writers until they are through.
const PAGES_BEFORE_RESTART: i64 = 20_000;
/// A read that lasts longer, such as a backup, is not waited for.
const RESTART_WAIT: Duration = Duration::from_millis(250);

pub(super) struct Checkpoints {
    running: Option<(SyncSender<()>, JoinHandle<()>)>,
    pages: usize,
}

impl Checkpoints {
    pub(super) fn start(path: PathBuf) -> Self {
        let (wanted, requests) = mpsc::sync_channel(1);
        let thread = std::thread::spawn(move || {
            let (mut connection, mut next_restart) = (None, Instant::now());
            for () in requests {
                // A failure here also fails the writer, which reports it.
                connection = connection.or_else(|| connect(&path).ok());
                let Some(connection) = &connection else { continue };
                let pages = connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get(1)).unwrap_or(0);
                if pages > PAGES_BEFORE_RESTART && Instant::now() >= next_restart {
                    _ = connection.execute_batch("PRAGMA wal_checkpoint(RESTART)");
                    next_restart = Instant::now() + RESTART_WAIT * 10;
                }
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

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let mut connection = open::connect(path)?;
    connection.busy_handler(Some(|tries| open::waits_on(tries, RESTART_WAIT)))?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON").map(|()| connection)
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

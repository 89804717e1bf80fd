//! Copies a store whole or not at all: to a backup, and from SQLite to PostgreSQL.

use std::path::Path;

use tokio::sync::mpsc;

use super::row::{Table, Value};
use super::sqlite::{Archive, Departure};
use super::{Backend, Store, StoreError};

const ROWS_PER_PART: usize = 2000;
const BYTES_PER_PART: usize = 8 << 20;

/// A copy comes in parts. One that stops before its end is not kept.
pub(super) enum Part {
    Rows(&'static Table, Vec<Vec<Value>>),
    End,
}

/// Gathers rows into parts, on a thread that may block.
pub(super) struct Export {
    parts: mpsc::Sender<Part>,
    rows: Option<(&'static Table, Vec<Vec<Value>>)>,
    bytes: usize,
}

impl Store {
    /// Writes one moment of the store to an empty file, while others go on using it.
    pub async fn back_up(&self, file: &Path) -> Result<(), StoreError> {
        match &*self.backend {
            Backend::Sqlite(sqlite) => sqlite.back_up(file),
            Backend::Postgres(postgres) => {
                let mut archive = Archive::create(file)?;
                postgres.back_up(&mut archive).await?;
                archive.finish()
            }
        }
    }

    /// Makes a store of `copy`, which is a copy of the backup `original`.
    pub fn unseal(copy: &Path, original: &Path) -> Result<(), StoreError> {
        Archive::unseal(copy, original)
    }

    /// Fills this store, which must be empty, from `file`. The file cannot be used afterwards.
    pub async fn move_in(&self, file: &Path) -> Result<(), StoreError> {
        let Backend::Postgres(postgres) = &*self.backend else {
            return Err(StoreError::Refused("`store` is a file; set it to the postgres:// URL to move to".into()));
        };
        let departure = Departure::begin(file)?;
        let (parts, arriving) = mpsc::channel(2);
        let reading = tokio::task::spawn_blocking(move || {
            let mut export = Export { parts, rows: None, bytes: 0 };
            (departure.read(&mut export).map(|()| export.finish()), departure)
        });
        let loaded = postgres.load(arriving).await;
        let (read, departure) = reading.await.map_err(|error| StoreError::Unavailable(error.to_string()))?;
        match read.and(loaded) {
            Ok(()) => departure.finish(),
            // After a lost connection or an earlier try, the copy may be there.
            Err(error)
                if departure.is_resumed || matches!(error, StoreError::Unavailable(_) | StoreError::InDoubt(_)) =>
            {
                Err(error)
            }
            Err(error) => departure.cancel().and(Err(error)),
        }
    }
}

impl Export {
    pub fn add(&mut self, table: &'static Table, row: Vec<Value>) {
        let is_full = |(of, rows): &(&Table, Vec<_>)| of.name != table.name || rows.len() >= ROWS_PER_PART;
        if self.rows.as_ref().is_some_and(is_full) || self.bytes >= BYTES_PER_PART {
            self.flush();
        }
        self.bytes += row.iter().map(Value::size).sum::<usize>();
        self.rows.get_or_insert((table, Vec::new())).1.push(row);
    }

    fn finish(mut self) {
        self.flush();
        _ = self.parts.blocking_send(Part::End);
    }

    /// A receiver that has gone reports its own failure.
    fn flush(&mut self) {
        self.bytes = 0;
        _ = self.rows.take().map(|(table, rows)| self.parts.blocking_send(Part::Rows(table, rows)));
    }
}

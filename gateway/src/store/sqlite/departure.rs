//! A store file on its way to PostgreSQL. Once it has left it refuses to open, or its pending tasks would go out twice.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode};

use super::open::{self, APPLICATION_ID, MOVED, MOVING};
use super::{explain, values};
use crate::store::StoreError;
use crate::store::tables::TABLES;
use crate::store::transfer::Export;

pub struct Departure {
    connection: Connection,
    path: PathBuf,
    /// Whether an earlier move was broken off, and so may have arrived.
    pub is_resumed: bool,
}

impl Departure {
    /// Fails while any other process has the file open.
    pub fn begin(path: &Path) -> Result<Self, StoreError> {
        let failed = |error: rusqlite::Error| match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => {
                StoreError::Refused(format!("{} is in use; stop every gateway on it first", path.display()))
            }
            Some(ErrorCode::CannotOpen) => {
                StoreError::Refused(format!("{} cannot be opened; check its path and permissions", path.display()))
            }
            _ => explain(path, error),
        };
        let mark =
            open::connect(path).and_then(|file| file.pragma_query_value(None, "application_id", |row| row.get(0)));
        let is_resumed = Some(MOVING) == mark.map_err(failed)?;
        if !is_resumed {
            open::for_writing(path)?;
        }
        let mut connection = open::connect(path).map_err(failed)?;
        open::upgrade(&mut connection, path)?;
        connection.busy_timeout(Duration::from_secs(1)).map_err(failed)?;
        let lock =
            format!("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; PRAGMA application_id = {MOVING}");
        connection.execute_batch(&lock).map_err(failed)?;
        Ok(Self { connection, path: path.to_owned(), is_resumed })
    }

    /// Blocks until `export` has taken every row.
    pub fn read(&self, export: &mut Export) -> Result<(), StoreError> {
        let read_all = |export: &mut Export| {
            for table in TABLES {
                let mut all =
                    self.connection.prepare(&format!("SELECT {} FROM {}", table.columns.join(", "), table.name))?;
                for row in all.query_map([], values)? {
                    export.add(table, row?);
                }
            }
            Ok(())
        };
        read_all(export).map_err(|error| explain(&self.path, error))
    }

    pub fn finish(self) -> Result<(), StoreError> {
        self.mark(MOVED)
    }

    /// Only when the copy has certainly not arrived.
    pub fn cancel(self) -> Result<(), StoreError> {
        self.mark(APPLICATION_ID)
    }

    fn mark(self, id: u32) -> Result<(), StoreError> {
        self.connection.pragma_update(None, "application_id", id).map_err(|error| explain(&self.path, error))
    }
}

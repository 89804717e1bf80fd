//! A backup is a SQLite file, whichever back end it comes from.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, params_from_iter};

use super::open::{self, APPLICATION_ID, BACKUP};
use super::{Sqlite, explain};
use crate::store::StoreError;
use crate::store::row::{Row, Table};

/// A backup that is being filled from another back end.
pub struct Archive {
    connection: Connection,
    path: PathBuf,
}

impl Sqlite {
    /// Copies one moment of the store into an empty file, while writers go on.
    pub(in crate::store) fn back_up(&self, file: &Path) -> Result<(), StoreError> {
        let copied =
            open::connect(&self.path).and_then(|store| store.execute("VACUUM INTO ?1", [file.to_string_lossy()]));
        copied.and_then(|_| mark(&open::connect(file)?, BACKUP)).map_err(|error| explain(file, error))
    }
}

impl Archive {
    pub fn create(path: &Path) -> Result<Self, StoreError> {
        let connection = open::for_writing(path)?;
        connection.execute_batch("PRAGMA journal_mode = DELETE; BEGIN").map_err(|error| explain(path, error))?;
        Ok(Self { connection, path: path.to_owned() })
    }

    pub fn add(&mut self, table: &Table, row: &Row) -> Result<(), StoreError> {
        let places = vec!["?"; table.columns.len()].join(", ");
        let sql = format!("INSERT INTO {} ({}) VALUES ({places})", table.name, table.columns.join(", "));
        let added =
            self.connection.prepare_cached(&sql).and_then(|mut insert| insert.execute(params_from_iter(&row.0)));
        added.map(drop).map_err(|error| explain(&self.path, error))
    }

    pub fn finish(self) -> Result<(), StoreError> {
        mark(&self.connection, BACKUP)
            .and_then(|()| self.connection.execute_batch("COMMIT"))
            .map_err(|error| explain(&self.path, error))
    }

    /// Makes a store of `copy`, which is a copy of the backup `original`.
    pub fn unseal(copy: &Path, original: &Path) -> Result<(), StoreError> {
        let failed = |error| explain(original, error);
        let connection = open::connect(copy).map_err(failed)?;
        let pragma = "SELECT application_id, quick_check FROM pragma_application_id, pragma_quick_check";
        let header = match connection.query_row(pragma, [], |row| <(u32, String)>::try_from(row)) {
            Err(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::NotADatabase) => Default::default(),
            header => header.map_err(failed)?,
        };
        match header {
            (BACKUP, verdict) if verdict == "ok" => connection
                .execute_batch("DELETE FROM nodes")
                .and_then(|()| mark(&connection, APPLICATION_ID))
                .map_err(failed),
            (BACKUP, verdict) => Err(StoreError::Damaged(format!("{}: {verdict}", original.display()))),
            _ => Err(StoreError::Refused(format!(
                "{} is not a backup; make one with `edsn-gateway backup`",
                original.display()
            ))),
        }
    }
}

fn mark(connection: &Connection, id: u32) -> rusqlite::Result<()> {
    connection.pragma_update(None, "application_id", id)
}

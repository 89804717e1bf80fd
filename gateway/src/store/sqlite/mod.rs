//! The SQLite back end: one connection for writing, and a few for reading.

mod backup;
mod checkpoints;
mod departure;
mod open;
mod writer;

use std::path::{Path, PathBuf};

pub use backup::Archive;
use bytes::Bytes;
pub use departure::Departure;
use parking_lot::Mutex;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, ErrorCode, params_from_iter};
use tokio::sync::Semaphore;
pub use writer::SqliteWriter;

use super::StoreError;
use super::format::Dialect;
use super::row::{Query, Row, Value};
use crate::model::{file_name, fold};

const READERS: usize = 4;
pub(super) const DIALECT: Dialect = Dialect {
    now: "CAST(unixepoch('subsec') * 1000000 AS INTEGER)",
    find: "instr",
    folded_term: "fold(term)",
    folded_source: "fold(file_name(data ->> '$.source'))",
    as_bytes: "",
    holds_bytes: "",
};

pub(super) struct Sqlite {
    pub(super) path: PathBuf,
    idle_readers: Mutex<Vec<Connection>>,
    reader_turns: Semaphore,
}

impl Sqlite {
    pub(super) fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), idle_readers: Mutex::default(), reader_turns: Semaphore::new(READERS) }
    }

    /// Deleting overwrites a row, but moving one within the file may have left its bytes behind.
    pub(super) fn scrub(&self) -> Result<(), StoreError> {
        let failed = |error| explain(&self.path, error);
        let connection = open::connect(&self.path).map_err(failed)?;
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; VACUUM").map_err(failed)?;
        let is_held: bool =
            connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).map_err(failed)?;
        let cause = "the records are gone, but a long read keeps their bytes in the store's log; erase again once a backup or export has ended";
        if is_held { Err(StoreError::Unavailable(cause.into())) } else { Ok(()) }
    }

    pub(super) async fn query(&self, query: Query) -> Result<Vec<Row>, StoreError> {
        let _turn = self.reader_turns.acquire().await;
        let idle = || self.idle_readers.lock();
        let reader = idle().pop();
        let reader =
            reader.map_or_else(|| open::connect(&self.path), Ok).map_err(|error| explain(&self.path, error))?;
        let read = tokio::task::spawn_blocking(move || (select(&reader, &query), reader));
        let (rows, reader) = read.await.map_err(|error| StoreError::Unavailable(error.to_string()))?;
        idle().push(reader);
        rows.map_err(|error| explain(&self.path, error))
    }
}

/// Those that a migration needs.
pub(super) fn add_functions(connection: &Connection) -> rusqlite::Result<()> {
    let reverse: fn(&str) -> String = |text| text.chars().rev().collect();
    [("reverse", reverse), ("fold", fold), ("file_name", |source| file_name(source).to_owned())]
        .into_iter()
        .try_for_each(|(name, change)| {
            connection.create_scalar_function(name, 1, FunctionFlags::SQLITE_UTF8, move |call| {
                Ok(call.get::<Option<String>>(0)?.as_deref().map(change))
            })
        })
}

fn select(connection: &Connection, query: &Query) -> rusqlite::Result<Vec<Row>> {
    let mut statement = connection.prepare_cached(&query.text)?;
    let rows = statement.query_map(params_from_iter(&query.values), |row| values(row).map(Row))?.collect();
    #[cfg(test)]
    super::cost_test::note(connection, &query.text, statement.reset_status(rusqlite::StatementStatus::VmStep));
    rows
}

fn values(row: &rusqlite::Row) -> rusqlite::Result<Vec<Value>> {
    (0..row.as_ref().column_count()).map(|column| owned(row.get_ref(column)?)).collect()
}

fn owned(value: ValueRef) -> rusqlite::Result<Value> {
    Ok(match value {
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Text(_) => Value::Text(value.as_str()?.to_owned()),
        ValueRef::Blob(bytes) => Value::Blob(Bytes::copy_from_slice(bytes)),
        _ => Value::Null,
    })
}

impl ToSql for Value {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        let borrowed = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(integer) => ValueRef::Integer(*integer),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        borrowed.to_sql(place)
    }
}

fn explain(path: &Path, error: rusqlite::Error) -> StoreError {
    let cause = format!("{}: {error}", path.display());
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => StoreError::Damaged(cause),
        // What was written may be found when the log is next read back.
        _ if error
            .sqlite_error()
            .is_some_and(|error| error.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_FSYNC) =>
        {
            StoreError::InDoubt(cause + "; check that disk")
        }
        Some(ErrorCode::DatabaseBusy) => StoreError::Unavailable(cause + "; look for a frozen process that holds it"),
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            StoreError::Unavailable(cause + "; check the rights to it and its folder, and the disk space")
        }
        _ => StoreError::Unavailable(cause + "; check that its disk is not full"),
    }
}

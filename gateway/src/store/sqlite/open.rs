//! Opens a store file, and brings its format up to date.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::{DIALECT, explain};
use crate::store::StoreError;
use crate::store::format::{FORMAT_VERSION, in_use};

pub(super) const APPLICATION_ID: u32 = u32::from_be_bytes(*b"EDSN");
/// A file has this ID while it is moved to PostgreSQL, and the next one afterwards.
pub(super) const MOVING: u32 = u32::from_be_bytes(*b"EDS>");
pub(super) const MOVED: u32 = u32::from_be_bytes(*b"EDS.");
/// A backup must not be used as a store: what was pending in it would go out again, unmarked.
pub(super) const BACKUP: u32 = u32::from_be_bytes(*b"EDSb");
/// How long to wait for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn for_writing(path: &Path) -> Result<Connection, StoreError> {
    create_privately(path)
        .map_err(|error| StoreError::Unavailable(format!("{}: {error}; check `store`", path.display())))?;
    let failed = |error| explain(path, error);
    let mut connection = connect(path).map_err(failed)?;
    // Nothing is written to a file before it is known to be ours and not too new.
    let outdated = format_version(&connection, path)? < FORMAT_VERSION;
    use_write_ahead_log(&connection).map_err(failed)?;
    connection
        .execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON; \
             PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 100000000; PRAGMA cache_size = -4000",
        )
        .map_err(failed)?;
    if outdated {
        upgrade(&mut connection, path)?;
    }
    Ok(connection)
}

/// In one transaction, so that a kill leaves the older format whole.
pub(super) fn upgrade(connection: &mut Connection, path: &Path) -> Result<(), StoreError> {
    let failed = |error| explain(path, error);
    super::add_functions(connection).map_err(failed)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
    // Read under the lock: another process may have been first.
    let script = match transaction.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)? {
        FORMAT_VERSION.. => return Ok(()),
        0 => DIALECT.upgrade_from(0) + &format!("PRAGMA application_id = {APPLICATION_ID};"),
        _ if transaction.prepare(&DIALECT.living_node()).and_then(|mut node| node.exists([])).map_err(failed)? => {
            return Err(in_use(path.display()));
        }
        found => DIALECT.upgrade_from(found),
    };
    let script = format!("{script} PRAGMA user_version = {FORMAT_VERSION}");
    transaction.execute_batch(&script).and_then(|()| transaction.commit()).map_err(failed)
}

pub(super) fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let mut connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_handler(Some(|tries| waits_on(tries, BUSY_TIMEOUT)))?;
    connection.set_prepared_statement_cache_capacity(256);
    Ok(connection)
}

/// SQLite's own handler looks so seldom that it would miss the pauses of a busy writer.
pub(super) fn waits_on(tries: i32, patience: Duration) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    u128::from(tries.unsigned_abs()) < patience.as_millis()
}

/// Messages hold personal data, so a new store is for its owner alone.
fn create_privately(path: &Path) -> std::io::Result<()> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn format_version(connection: &Connection, path: &Path) -> Result<u32, StoreError> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) \
               FROM pragma_application_id, pragma_user_version";
    let header = connection.query_row(sql, [], |row| <(i64, i64, i64)>::try_from(row));
    let (application, version, objects) = header.map_err(|error| explain(path, error))?;
    let store = path.display().to_string();
    match (application as u32, version as u32) {
        (MOVED, _) => {
            Err(StoreError::Refused(format!("{store} was moved to PostgreSQL; set `store` to that database")))
        }
        (BACKUP, _) => {
            Err(StoreError::Refused(format!("{store} is a backup; make a store of it with `edsn-gateway restore`")))
        }
        (MOVING, _) => Err(StoreError::Refused(format!(
            "the move of {store} to PostgreSQL was broken off; finish it with `edsn-gateway migrate`"
        ))),
        (other, _) if objects > 0 && other != APPLICATION_ID => Err(StoreError::Foreign(store)),
        (_, found) if found > FORMAT_VERSION => Err(StoreError::Newer { store, found }),
        (_, version) => Ok(version),
    }
}

/// When processes start together, SQLite refuses this switch at once instead of waiting.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(fastrand::u64(1..20)));
            }
            result => return result,
        }
    }
}
